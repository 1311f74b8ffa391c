/* A stored verdict as the result that it was. Nothing is judged again.
 * One thread at a time per connection. */
#ifndef TD_GATE_LOAD_H
#define TD_GATE_LOAD_H

#include "gate/result/result.h"

/* The caller frees it. Its warnings say what was not stored, and what is gone since. `links_root`
 * is as in base/links.h. Fails with TD_E_NOT_FOUND, also for another project's verdict. */
struct td_gate_result *td_load_result(PGconn *db, const char *project, int64_t verdict_id,
                                      const char *links_root, struct td_error *err);

#endif
