/* The feature sections that are lists about the machine, and their tables: perf_cpu,
 * perf_cpu_siblings, perf_numa_node, perf_pmu and perf_group. One thread.
 *
 * Each function takes a section that is not empty, and fails `in` if it is too short. */
#ifndef TD_PERF_TOPOLOGY_H
#define TD_PERF_TOPOLOGY_H

#include "codec/formats/perf/header.h"

/* `cpu_count` is the number of available CPUs, which the section does not repeat; 0 if unknown. */
void td_perf_read_cpus(struct td_trace *trace, struct td_reader *in, uint32_t cpu_count);

void td_perf_read_numa_nodes(struct td_trace *trace, struct td_reader *in);
void td_perf_read_groups(struct td_trace *trace, struct td_reader *in);

/* Also adds each PMU's name, a td_bytes, to `names` under its attr type. */
void td_perf_read_pmus(struct td_trace *trace, struct td_reader *in, struct td_map *names);

#endif
