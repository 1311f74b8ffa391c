/* The features of hiperf whose numbers have changed between its versions, found by their shape. */
#ifndef TD_PERF_HIPERF_H
#define TD_PERF_HIPERF_H

#include "codec/formats/perf/header.h"

/* The feature that holds the deduplicated stacks; 0 if there is none. */
unsigned td_hiperf_stack_table(const struct td_perf_header *header);

/* The HongMeng kernel runs parts of itself as processes. Zeroed, there are none. */
struct td_hiperf_services {
    int32_t sysmgr, devhost;
};

struct td_hiperf_services td_hiperf_services(const struct td_perf_header *header);

static inline bool td_hiperf_is_service(struct td_hiperf_services services, int32_t pid)
{
    return pid > 0 && (pid == services.sysmgr || pid == services.devhost);
}

#endif
