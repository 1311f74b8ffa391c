/* What nativehook sends once and then refers to by id: strings, frames and stacks, per process.
 * An entry can come after its first use, so all are added before any is looked up. An id that is
 * never defined, as in the later parts of a split recording, is counted once as unresolved.
 * The decoding thread only. */
#ifndef TD_HOOK_DICTIONARY_H
#define TD_HOOK_DICTIONARY_H

#include "codec/formats/htrace/plugins/nativehook/event.h"
#include "codec/model/stacks/stacks.h"

/* A walk along frame pointers gives return addresses. The DWARF unwinder has already stepped back
 * into each call. */
struct td_hook_dictionary *td_hook_dictionary_new(struct td_trace *trace, bool by_frame_pointers);

/* Copies what it keeps. */
void td_hook_dictionary_add(struct td_hook_dictionary *dictionary, const Pb__NativeHookData *entry);

/* No value if the id is not defined. */
struct td_bytes td_hook_thread_name(const struct td_hook_dictionary *dictionary, int32_t pid,
                                    uint32_t id);

/* The event's stack, in whichever form it came; TD_NULL if it has none. */
int64_t td_hook_callchain(struct td_hook_dictionary *dictionary, const struct td_hook_event *event);

#endif
