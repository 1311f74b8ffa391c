/* Names for processes whose main thread a trace never shows: "[process of THREAD]".
 *
 * The name must be the same in the next run, so it depends on no id. Nor can it be that of the
 * busiest thread, which a regression would change, or of one that seldom runs. THREAD is the first
 * in the alphabet of those that did a fair share of the work. One thread. */
#ifndef TD_STAND_INS_H
#define TD_STAND_INS_H

#include "base/dict.h"
#include "base/map.h"

struct td_stand_ins {
    struct td_arena arena;
    struct td_dict threads;  /* process and thread name -> work */
    struct td_map processes; /* process -> its work, and its name */
};

struct td_stand_ins td_stand_ins_make(struct td_heap *heap);

/* `process` is any number that tells processes apart, and `thread` a stable name. */
void td_stand_ins_add(struct td_stand_ins *stand_ins, uint64_t process, struct td_bytes thread,
                      double work);

/* After the last addition, and before the first look-up. */
void td_stand_ins_choose(struct td_stand_ins *stand_ins);

/* TD_UNKNOWN_NAME if the process has no thread with a name. */
struct td_bytes td_stand_in(const struct td_stand_ins *stand_ins, uint64_t process);

#endif
