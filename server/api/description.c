#include "server/api/description.h"

#include "export/page.h"

extern const struct td_page_file td_openapi[]; /* server/openapi.json, compiled in */

struct td_response *td_api_description(G_GNUC_UNUSED struct td_request *request,
                                       G_GNUC_UNUSED struct td_error *err)
{
    return td_response_text(200, "application/json", g_strdup(td_openapi[0].text));
}
