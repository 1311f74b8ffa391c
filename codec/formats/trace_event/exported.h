/* The ids that the timeline export gives its display tracks, by which they are known again. */
#ifndef TD_TRACE_EVENT_EXPORTED_H
#define TD_TRACE_EVENT_EXPORTED_H

enum {
    /* The format has no CPUs, so they are the threads of a process whose id no kernel gives out. */
    TD_CPUS_PID = 10000000,
    /* Slices on a track must nest, which a thread's states and markers do not. So its states are a
     * thread of their own, as are its samples: these are added to its id. */
    TD_STATE_TIDS = 20000000,
    TD_SAMPLE_TIDS = 30000000,
};

#define TD_CPUS_NAME "CPUs"

#endif
