/* Offline symbolization: the recorder sends bare addresses, with each process's executable
 * mappings and the raw ELF symbol table of each mapped file. The decoding thread only. */
#ifndef TD_HOOK_OFFLINE_H
#define TD_HOOK_OFFLINE_H

#include "codec/model/stacks/space.h"
#include "codec/model/stacks/stacks.h"

#include <nativehook.pb-c.h>

struct td_offline *td_offline_new(struct td_trace *trace);
void td_offline_add_mapping(struct td_offline *offline, const Pb__MapsInfo *info);
void td_offline_add_symbols(struct td_offline *offline, const Pb__SymbolTable *table);

/* The process's mappings so far. Later ones can put another library at the same address. */
struct td_space td_offline_snapshot(struct td_offline *offline, int32_t pid);

/* Fills in the frame's symbol and offsets from its ip. The file comes from `snapshot`, or from the
 * latest mappings where that has none. False if nothing is mapped there. */
bool td_offline_resolve(struct td_offline *offline, int32_t pid, const struct td_space *snapshot,
                        struct td_reported_frame *frame, uint32_t *file_id);

#endif
