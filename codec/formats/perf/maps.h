/* The memory maps of the kernel and of each process, as MMAP and FORK records change them, and the
 * rules that turn an address into a place in a file.
 *
 * Everything lives on the trace's heap and never moves. One thread. */
#ifndef TD_PERF_MAPS_H
#define TD_PERF_MAPS_H

#include "codec/formats/perf/hiperf.h"
#include "codec/formats/perf/records.h"
#include "codec/formats/perf/symbols.h"
#include "codec/model/stacks/space.h"

/* How a file's symbols are addressed. */
enum td_perf_addressing {
    TD_PERF_BY_ELF_VADDR,
    TD_PERF_BY_IP,
    TD_PERF_BY_EXACT_IP, /* scripts: a symbol per sampled address, whose size means nothing */
    TD_PERF_BY_MAP_START,
    TD_PERF_BY_LIBRARY_START,
};

/* One per distinct path and build id. */
struct td_perf_binary {
    struct td_bytes path, basename;
    struct td_bytes build_id; /* hex text; no value if unknown */
    enum td_perf_addressing addressing;
    const struct td_perf_symbol_file *symbols; /* or NULL */
    bool is_anonymous;                         /* memory that may hold JIT code */
};

/* Added to an address, modulo 2^64, the two give its offset in the file and its vaddr. */
struct td_perf_mapping {
    const struct td_perf_binary *binary;
    bool executable;
    uint64_t to_offset, to_vaddr;
    const struct td_perf_symbol *jit_symbol; /* if it is one function of JIT code */
};

struct td_perf_maps {
    const struct td_perf_symbols *symbols;
    enum td_perf_dialect dialect;
    struct td_hiperf_services services;
    struct td_space_pool pool;
    struct td_dict binaries;
    struct td_dict processes; /* pid to space */
    struct td_map library_starts;
    struct td_perf_jit *jit;
    uint64_t version; /* of what no process's space holds: modules and JIT code */
    struct td_space modules;
    struct td_perf_mapping kernel; /* holds every kernel address that no module does */
    enum td_anchor kernel_anchor;
    uint64_t kernel_anchor_address; /* at run time; 0 if the recording does not say */
};

void td_perf_maps_init(struct td_perf_maps *maps, struct td_heap *heap,
                       const struct td_perf_header *header, const struct td_perf_symbols *symbols);

/* Applies a record, whose body fails if it is too short. */
void td_perf_maps_mmap(struct td_perf_maps *maps, struct td_perf_record *record);

/* A FORK gives the child its parent's maps, and an exec drops a process's. */
void td_perf_maps_follow(struct td_perf_maps *maps, struct td_perf_record record);

/* Empty for a process that has mapped nothing. */
struct td_space *td_perf_maps_process(struct td_perf_maps *maps, int32_t pid);

/* What a process has at an address, JIT functions included; NULL if nothing. */
const struct td_perf_mapping *td_perf_maps_user(const struct td_space *process, uint64_t address);

/* Never NULL. */
const struct td_perf_mapping *td_perf_maps_kernel(const struct td_perf_maps *maps,
                                                  uint64_t address);

/* NULL if no embedded symbol holds the address. */
const struct td_perf_symbol *td_perf_mapping_symbol(const struct td_perf_mapping *mapping,
                                                    uint64_t address);

#endif
