/* The parts of every kind whose cost changed most. One thread at a time per connection. */
#ifndef TD_EXPLAIN_PARTS_H
#define TD_EXPLAIN_PARTS_H

#include "gate/explain/question.h"

/* Fills in the explanation's causes, in which its renames are merged. */
bool td_add_parts(const struct td_inquiry *inquiry, const GArray *runs,
                  struct td_explanation *explanation);

/* "ns" or "count" */
const char *td_unit_of_event(const char *event);

#endif
