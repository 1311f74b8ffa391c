/* What the pid in a marker is worth. A program in a container writes the pid that it has there,
 * which outside belongs to nobody, or to a stranger. These ask about resolved threads. */
#ifndef TD_NAMESPACES_H
#define TD_NAMESPACES_H

#include "base/map.h"
#include "codec/core/tasks.h"

struct td_namespaces {
    struct td_tasks *tasks;
    struct td_map contained; /* inner pid -> struct td_process *, or NULL if several may have it */
};

/* Learns from the threads that have both a process and a marker. */
struct td_namespaces td_namespaces_learn(struct td_heap *heap, struct td_tasks *tasks);

/* The process that `writer` means by `pid`, whether or not its own is known; NULL if in doubt. */
struct td_process *td_namespaces_translate(const struct td_namespaces *namespaces,
                                           const struct td_thread *writer, int32_t pid, int64_t ts);

/* The main thread of the process that a writer without one is in, if `named` is what the pid in its
 * markers stands for outside any container. NULL if in doubt. */
struct td_thread *td_namespaces_leader(const struct td_namespaces *namespaces,
                                       const struct td_thread *writer, struct td_thread *named);

#endif
