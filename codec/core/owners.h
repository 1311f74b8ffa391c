/* Decides which process each thread is in. Decoders hand in evidence as they meet it, and it is
 * weighed once, at the end, so its order does not matter.
 *
 * Rows that name a process are written before then. Where the evidence so far leaves any doubt,
 * they get the answer of a survey: a decode of the whole file that keeps only its threads.
 * The decoding thread only. */
#ifndef TD_OWNERS_H
#define TD_OWNERS_H

#include "codec/core/tasks.h"

/* `thread` is in process `pid` at `ts`, by this evidence. A pid below 1 says nothing. */
void td_owners_claim(struct td_trace *trace, struct td_thread *thread, int32_t pid,
                     enum td_evidence evidence, int64_t ts);

/* Whether that claim has been made, so that it would change nothing. */
static inline bool td_owners_know(const struct td_thread *thread, int32_t pid,
                                  enum td_evidence evidence)
{
    return thread->leaders[evidence] && thread->leaders[evidence]->tid == pid;
}

/* `parent` has made `child` as another thread of its process. */
void td_owners_share(struct td_thread *parent, struct td_thread *child);

/* Makes `thread->process` final, for a row that cannot wait. */
void td_owners_settle(struct td_trace *trace, struct td_thread *thread, int64_t ts);

/* The process that `writer` means by `pid` in a marker: as a rule its own, under whatever pid it
 * knows itself. NULL if that cannot be told. It settles the writer. */
struct td_process *td_owners_meant(struct td_trace *trace, struct td_thread *writer, int32_t pid,
                                   int64_t ts);

/* Weighs all evidence, settles every thread, and counts the disagreements. Once. */
void td_owners_resolve(struct td_trace *trace);

#endif
