#include "server/api/description.h"

#include "export/page.h"
#include "server/http/context.h"

extern const struct td_page_file td_openapi[]; /* server/openapi.json, compiled in */

/* Without `servers`, tools take the paths from the root of the host, and miss a prefix. */
struct td_response *td_api_description(struct td_request *request,
                                       G_GNUC_UNUSED struct td_error *err)
{
    cJSON *description = cJSON_Parse(td_openapi[0].text);
    const char *public_url = request->context->public_url;
    if (public_url) {
        cJSON *server = td_json_append_object(cJSON_AddArrayToObject(description, "servers"));
        cJSON_AddStringToObject(server, "url", public_url);
    }
    return td_response_json(200, description);
}
