#include "server/routes.h"

#include "server/api/uploads.h"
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
    {"POST", "/api/v1/uploads", TD_SCOPE_UPLOAD, td_api_upload, .max_body = TD_ANY_BLOB,
     .precheck = td_api_check_upload, .takes_own_store = true,
     .parameters = TD_NAMES("build", "scenario", "device", "model", "branch", "commit", "run", "parts",
                            "recorded_at", "label", "metric", "sha256", "wait", "wait_timeout")},
    {"GET", "/api/v1/uploads/{upload_id}", TD_SCOPE_UPLOAD | TD_SCOPE_READ, td_api_upload_state,
     TD_OBJECT_UPLOAD, .parameters = TD_NAMES("wait", "wait_timeout")},
    {"GET", "/api/v1/traces/{trace_id}/file", TD_SCOPE_READ, td_api_original, TD_OBJECT_TRACE,
     .parameters = TD_NAMES(NULL)},

    /* Gates, symbols and commits */

    /* History */

    /* Verdicts */

    /* Traces */

    {0},
};
// clang-format on
