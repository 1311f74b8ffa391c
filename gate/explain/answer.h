/* Explains the metrics that got worse in one place. One thread at a time per connection. */
#ifndef TD_EXPLAIN_ANSWER_H
#define TD_EXPLAIN_ANSWER_H

#include "gate/explain/question.h"

/* `questions` are one or more struct td_question, the worst first. The explanation is of the first
 * that can be explained best, whose index goes to `chosen`. It has no typical runs or flame graph,
 * and the caller frees it. NULL after a failure. */
struct td_explanation *td_answer(const struct td_inquiry *inquiry, const GPtrArray *questions,
                                 guint *chosen);

#endif
