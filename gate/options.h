/* What a user asks of a gate, by flags or over HTTP. Complaints name the flags. No state. */
#ifndef TD_GATE_OPTIONS_H
#define TD_GATE_OPTIONS_H

#include "base/exit_status.h"
#include "gate/gate.h"

struct td_gate_options {
    struct td_gate_query query;
    const char *database_url, *public_url;
    const char *format;
    uint64_t runs, baseline_runs, max_runs; /* or 0 */
    uint64_t wait_timeout_ms;
    bool wait, calibrate;
    bool has_policy, has_table, wants_page; /* --policy, --csv, --report */
};

/* What can be refused before any file is read. Fails with TD_E_USAGE. */
bool td_gate_check_options(const struct td_gate_options *options, struct td_error *err);

/* Fits the policy to the checked options. The gate borrows from both, and has no table yet. */
bool td_gate_set_up(const struct td_gate_options *options, struct td_policy *policy,
                    struct td_gate *gate, struct td_error *err);

enum td_exit td_gate_exit_status(enum td_verdict verdict);

#endif
