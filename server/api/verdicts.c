#include "server/api/verdicts.h"

#include "gate/report/load.h"
#include "server/api/judgement.h"

static bool write_verdict(const struct td_request *request, FILE *body, cJSON *headers,
                          struct td_error *err)
{
    const struct td_answer_format *format = td_answer_format_of(request, err);
    int64_t id;
    if (!format || !td_request_id(request, &id, err))
        return false;
    g_autoptr(td_gate_result) result =
        td_load_result(td_store_db(request->store), request->project, id, request->public_url, err);
    if (result)
        td_write_judgement(format, result, body, headers);
    return result != NULL;
}

struct td_response *td_api_verdict(struct td_request *request, struct td_error *err)
{
    g_autoptr(cJSON) headers = cJSON_CreateObject();
    int body = td_answer_write(request, write_verdict, headers, err);
    return body < 0 ? NULL : td_answer_response(body, headers);
}
