/* What is stored of a result. A small one is stored as it is printed. A large one is abridged to
 * about 1 MB, in a way that still lets its report be drawn: docs/gate.md, "Stored verdicts". */
#ifndef TD_GATE_STORED_H
#define TD_GATE_STORED_H

#include "gate/result/result.h"
#include "store/verdicts.h"

/* Borrows from the result. */
typedef struct td_stored_result {
    char *json;
    GArray *briefs;          /* of struct td_brief_metric */
    GPtrArray *flame_graphs; /* as in struct td_verdict_record */
} td_stored_result;

struct td_stored_result *td_stored_result_new(const struct td_gate_result *result);
void td_stored_result_free(struct td_stored_result *stored);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(td_stored_result, td_stored_result_free)

#endif
