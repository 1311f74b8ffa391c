#include "server/jobs/answer.h"

#include "base/spool.h"
#include "server/http/context.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool fail_to_write(struct td_error *err)
{
    return td_fail(err, TD_E_SYSTEM, "cannot write the answer to --spool-dir: %s",
                   g_strerror(errno));
}

static bool write_to(int fd, const struct td_request *request, td_answer_writer *write,
                     cJSON *headers, struct td_error *err)
{
    FILE *body = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!body)
        return fail_to_write(err);
    bool ok = write(request, body, headers, err) &&
              ((fflush(body) == 0 && !ferror(body)) || fail_to_write(err));
    fclose(body);
    return ok;
}

int td_answer_write(const struct td_request *request, td_answer_writer *write, cJSON *headers,
                    struct td_error *err)
{
    int fd = td_spool_open(request->context->decode.spool_dir, err);
    if (fd < 0 || write_to(fd, request, write, headers, err))
        return fd;
    close(fd);
    return -1;
}

struct td_response *td_answer_response(int body, const cJSON *headers)
{
    const char *type = td_json_text(headers, "Content-Type");
    struct td_response *response = td_response_stream(type ? type : "application/json", body,
                                                      (uint64_t)lseek(body, 0, SEEK_END));
    const cJSON *header = NULL;
    cJSON_ArrayForEach(header, headers)
        if (header->valuestring != type)
            td_response_add_header(response, header->string, header->valuestring);
    return response;
}

void td_answer_print_json(FILE *body, const cJSON *json)
{
    g_autofree char *text = cJSON_PrintUnformatted(json);
    fprintf(body, "%s\n", text);
}
