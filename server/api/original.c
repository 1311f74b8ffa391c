#include "base/files/wrappers/unpack.h"
#include "base/source.h"
#include "server/api/lanes.h"
#include "server/api/uploads.h"
#include "server/http/context.h"
#include "store/receipts.h"
#include "worker/archive/fetch.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 4096, /* enough to tell a wrapper by */
};

/* What the recorders call their files. */
static const char *extension_of(const char *format)
{
    static const struct {
        const char *format, *extension;
    } known[] = {
        {"htrace", ".htrace"},    {"perf", ".perf.data"},        {"raw", ".sys"},
        {"text", ".systrace"},    {"google_benchmark", ".json"}, {"csv", ".csv"},
        {"perfetto", ".pftrace"}, {"tracedat", ".dat"},          {"json", ".json"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_str_equal(format, known[i].format))
            return known[i].extension;
    return ".txt";
}

/* It holds nothing that an uploader chose. */
static char *name_file(int64_t trace_id, const struct td_trace_file *file, int fd,
                       struct td_error *err)
{
    uint8_t head[HEAD_SIZE];
    struct td_source start = td_source_of_file(fd, MIN(file->size, sizeof head));
    if (!td_source_read(start, head, err))
        return NULL;
    return g_strdup_printf("trace-%" PRId64 "%s%s", trace_id, extension_of(file->format),
                           td_wrapper_extension(td_bytes(head, start.size)));
}

/* Gives a spool file that has proved to be the original, or -1. */
static int fetch(struct td_request *request, const struct td_trace_file *file, struct td_error *err)
{
    struct td_server_context *context = request->context;
    td_request_release_store(request);
    int fd = -1;
    if (context->archive) {
        int lane = td_lanes_enter(context->downloads, request, file->size, err);
        if (lane < 0)
            return -1;
        fd = td_archive_fetch_file(context->archive, &file->sha256, file->size, err);
        td_lanes_leave(context->downloads, lane);
    } else {
        td_fail(err, TD_E_ARCHIVE_UNAVAILABLE, "the server was started without --archive");
    }
    if (fd < 0 && td_request_take_store(request, err))
        td_explain_failed_fetch(td_store_db(request->store), &file->sha256, err);
    return fd;
}

struct td_response *td_api_original(struct td_request *request, struct td_error *err)
{
    int64_t trace_id;
    struct td_trace_file file;
    if (!td_request_id(request, &trace_id, err) ||
        !td_trace_file_find(request->store, trace_id, request->project, &file, err))
        return NULL;
    int fd = fetch(request, &file, err);
    if (fd < 0)
        return NULL;
    g_autofree char *name = name_file(trace_id, &file, fd, err);
    if (!name) {
        close(fd);
        return NULL;
    }
    return td_response_file(fd, file.size, name);
}
