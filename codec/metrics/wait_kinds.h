/* What time is split into, and what can end a wait, as docs/waits.md describes them. */
#ifndef TD_WAIT_KINDS_H
#define TD_WAIT_KINDS_H

/* In the order of their columns in `wait_split`. */
enum td_wait_part {
    TD_PART_RUNNING,
    TD_PART_RUNNABLE,
    TD_PART_IO,
    TD_PART_BLOCKED, /* uninterruptible, and not known to be for I/O */
    TD_PART_SLEEPING,
    TD_PART_GPU,
    TD_PART_NOT_RECORDED, /* what the others leave of the whole */
    TD_WAIT_PARTS,
};

/* Stored as these numbers; store.waker_name() has the names in the same order. */
enum td_waker_kind {
    TD_WAKER_NONE,
    TD_WAKER_UNSEEN, /* no wake-up was recorded */
    TD_WAKER_THREAD,
    TD_WAKER_THREAD_OR_INTERRUPT, /* the trace does not tell them apart */
    TD_WAKER_BINDER,              /* the thread that replied */
    TD_WAKER_INTERRUPT,
    /* Only as an origin: what held the waker up. */
    TD_WAKER_IO,
    TD_WAKER_CPU,
    TD_WAKER_KINDS,
};

/* What a row of `wait_split` is about. Stored as these numbers; see store.wait_subject_name(). */
enum td_wait_subject {
    TD_SUBJECT_NONE,
    TD_SUBJECT_TRACE,
    TD_SUBJECT_SLICE,
    TD_SUBJECT_STARTUP,
    TD_SUBJECT_FRAME,
    TD_SUBJECT_FRAME_P50,
    TD_SUBJECT_FRAME_P90,
    TD_SUBJECT_FRAME_P99,
    TD_SUBJECT_DEFINED, /* the time between two markers, which SQL splits */
};

#endif
