/* What a trace lacks, counted while it is decoded. Lost events make a build look faster, so
 * nothing is dropped without a count. Totals go to the summary, details to table `quality`. */
#ifndef TD_QUALITY_H
#define TD_QUALITY_H

#include "base/dict.h"

#define TD_QUALITIES(X)                                                                         \
    X(TD_Q_LOST_EVENTS, "lost_events")               /* dropped on the device */                \
    X(TD_Q_UNMATCHED_SLICES, "unmatched_slices")     /* a begin or an end alone */              \
    X(TD_Q_UNCOUNTED_TIME, "uncounted_time")         /* ns that no thread is given */           \
    X(TD_Q_UNMATCHED_RELEASES, "unmatched_releases") /* a free of an unseen allocation */       \
    X(TD_Q_UNRESOLVED_FRAMES, "unresolved_frames")   /* stack frames without a symbol */        \
    X(TD_Q_CUT_STACKS, "cut_stacks")                 /* samples that lack outer callers */      \
    X(TD_Q_DOUBTFUL_FRAMES, "doubtful_frames")       /* of unsure deadline or sender */         \
    X(TD_Q_ABSURD_PERIODS, "absurd_periods")         /* samples that outweigh all others */     \
    X(TD_Q_NO_EVENTS, "no_events")                   /* 1, under the reason why */              \
    X(TD_Q_SKIPPED_RECORDS, "skipped_records")       /* of a plugin or type we don't read */    \
    X(TD_Q_SKIPPED_EVENTS, "skipped_events")         /* of a kind we don't read */              \
    X(TD_Q_SKIPPED_FIELDS, "skipped_fields")         /* from a newer recorder */                \
    X(TD_Q_SKIPPED_BYTES, "skipped_bytes")           /* after the last whole record */          \
    X(TD_Q_CLEANED_TEXT, "cleaned_text")             /* invalid UTF-8, a NUL, or too long */    \
    X(TD_Q_BAD_VALUES, "bad_values")                 /* out of range, stored as NULL */         \
    X(TD_Q_MISSING_VALUES, "missing_values")         /* named by a result file, not measured */ \
    X(TD_Q_ESTIMATED_VALUES, "estimated_values")     /* counted for a part of the time */       \
    X(TD_Q_UNOWNED_CPU_TIME, "unowned_cpu_time")     /* ns, of threads with no process */       \
    X(TD_Q_OWNER_CONFLICTS, "owner_conflicts")       /* threads whose evidence disagrees */

enum td_quality {
#define TD_QUALITY_CODE(code, name) code,
    TD_QUALITIES(TD_QUALITY_CODE)
#undef TD_QUALITY_CODE
    TD_QUALITY_COUNT
};

enum {
    TD_MAX_SUBJECT = 200, /* bytes; a longer one is cut */
};

const char *td_quality_name(enum td_quality quality);

/* Counts by kind and subject, such as (skipped_events, "block_rq_issue"). One thread at a time:
 * a parallel task keeps a tally of its own, which is moved into the trace's in task order. */
struct td_tally {
    struct td_dict subjects;
    uint64_t totals[TD_QUALITY_COUNT];
};

struct td_tally_entry {
    enum td_quality quality;
    uint64_t count;
};

struct td_tally td_tally_make(struct td_heap *heap);
void td_tally_add(struct td_tally *tally, enum td_quality quality, struct td_bytes subject,
                  uint64_t count);

/* The same for a subject that has to be put together. */
void td_tally_printf(struct td_tally *tally, enum td_quality quality, uint64_t count,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));

bool td_tally_has(const struct td_tally *tally, enum td_quality quality, struct td_bytes subject);

/* Adds the counts of `from` to `to` and empties it. */
void td_tally_move(struct td_tally *to, struct td_tally *from);

/* The subject of an entry of `subjects`. */
struct td_bytes td_tally_subject(const struct td_tally_entry *entry);

#endif
