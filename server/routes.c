#include "server/routes.h"

#include "server/http/sign_in.h"
#include "server/pages/frame.h"

static struct td_response *health(G_GNUC_UNUSED struct td_request *request,
                                  G_GNUC_UNUSED struct td_error *err)
{
    return td_response_text(200, "text/plain", g_strdup("ok\n"));
}

struct td_response *td_show_error(const struct td_request *request, unsigned status,
                                  const struct td_error *error)
{
    return td_frame_error(request->root, request->project, status, error);
}

/* The first that matches is taken. server/openapi.json describes each. */
// clang-format off
const struct td_route td_routes[] = {
    {"GET", "/healthz", .handler = health},
    {"GET", "/sign-in", .handler = td_sign_in, .parameters = TD_NAMES("not", "next")},

    /* Uploads */

    /* Gates, symbols and commits */

    /* History */

    /* Verdicts */

    /* Traces */

    {0},
};
// clang-format on
