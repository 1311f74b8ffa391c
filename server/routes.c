#include "server/routes.h"

#include "base/files/user_file.h"
#include "gate/ancestry/add.h"
#include "server/api/commits.h"
#include "server/api/description.h"
#include "server/api/gate.h"
#include "server/api/symbols.h"
#include "server/api/uploads.h"
#include "server/api/verdicts.h"
#include "server/http/sign_in.h"
#include "server/monitor/health.h"
#include "server/pages/history.h"
#include "server/pages/overview.h"
#include "server/pages/trace/trace.h"
#include "server/pages/verdict.h"

/* The first that matches is taken. server/openapi.json describes each. */
// clang-format off
const struct td_route td_routes[] = {
    {"GET", "/healthz", .handler = td_answer_healthz},
    {"GET", "/readyz", .handler = td_answer_readyz},
    {"GET", "/sign-in", .handler = td_sign_in, .parameters = TD_NAMES("not", "next")},

    /* Uploads */
    {"POST", "/api/v1/uploads", TD_SCOPE_UPLOAD, td_api_upload, .max_body = TD_ANY_BLOB,
     .precheck = td_api_upload_check, .takes_own_store = true, .reads_source = true,
     .parameters = TD_NAMES("build", "scenario", "device", "model", "branch", "commit", "run", "parts",
                            "recorded_at", "label", "metric", "sha256", "wait", "wait_timeout")},
    {"GET", "/api/v1/uploads/{upload_id}", TD_SCOPE_UPLOAD | TD_SCOPE_READ, td_api_upload_state,
     TD_OBJECT_UPLOAD, .parameters = TD_NAMES("wait", "wait_timeout")},
    {"GET", "/api/v1/traces/{trace_id}/file", TD_SCOPE_READ, td_api_original, TD_OBJECT_TRACE,
     .parameters = TD_NAMES(NULL)},

    /* Gates, symbols and commits */
    {"GET", "/api/v1/openapi.json", .handler = td_api_description},
    {"POST", "/api/v1/gate", TD_SCOPE_WRITE, td_api_gate, .max_body = TD_LARGEST_JSON,
     .precheck = td_api_gate_check, .takes_own_store = true,
     .parameters = TD_NAMES("candidate", "baseline", "baseline_branch", "baseline_builds", "scenario",
                            "model", "runs", "baseline_runs", "max_runs", "wait", "wait_timeout",
                            "calibrate", "format")},
    {"GET", "/api/v1/verdicts/{verdict_id}", TD_SCOPE_READ | TD_SCOPE_WRITE, td_api_verdict,
     TD_OBJECT_VERDICT, .parameters = TD_NAMES("format")},
    {"POST", "/api/v1/symbols", TD_SCOPE_WRITE, td_api_symbols, .max_body = TD_ANY_BLOB,
     .precheck = td_api_symbols_check, .takes_own_store = true,
     .parameters = TD_NAMES("name", "kernel_build_id")},
    {"POST", "/api/v1/commits", TD_SCOPE_WRITE, td_api_commits, .max_body = TD_LARGEST_COMMIT_LIST,
     .takes_own_store = true, .parameters = TD_NAMES("branch")},

    /* History */
    {"GET", "/", TD_SCOPE_READ, td_overview_page,
     .parameters = TD_NAMES("build", "list", "search", "skip")},
    {"GET", "/metrics/", TD_SCOPE_READ, td_metrics_page,
     .parameters = TD_NAMES("build", "search", "skip")},
    {"GET", "/metrics/{metric}", TD_SCOPE_READ, td_history_page,
     .parameters = TD_NAMES("branch", "scenario", "model", "build", "skip")},

    /* Verdicts */
    {"GET", "/verdicts/{id}", TD_SCOPE_READ, td_verdict_page, .object = TD_OBJECT_VERDICT, .parameters = TD_NAMES("scenario")},

    /* Traces */
    {"GET", "/traces/{trace_id}", TD_SCOPE_READ, td_trace_page, TD_OBJECT_TRACE,
     .parameters = TD_NAMES("metrics", "skip")},
    {"POST", "/traces/{trace_id}/restore", TD_SCOPE_READ, td_trace_restore, TD_OBJECT_TRACE,
     .parameters = TD_NAMES(NULL)},
    {"GET", "/api/v1/traces/{trace_id}/timeline", TD_SCOPE_READ, td_trace_timeline, TD_OBJECT_TRACE,
     .parameters = TD_NAMES("from_ts", "to_ts")},

    {0},
};
// clang-format on

const struct td_job_kind td_job_kinds[] = {
    {"commits", td_commits_job},
    {"gate", td_gate_job},
    {"policy", td_policy_job},
    {"restore", td_trace_restore_job},
    {"symbols", td_symbols_job},
    {"timeline", td_trace_timeline_job},
    {0},
};
