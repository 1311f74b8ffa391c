#include "codec/formats/trace_event/plain_ids.h"

#include <xxhash.h>

/* Of one id: there is an entry for each process, and one under NULL for all of them. */
struct begins {
    uint64_t count;
    const struct td_process *latest;
};

struct td_map td_plain_ids_make(struct td_heap *heap)
{
    return td_map_make(heap, sizeof(struct begins));
}

static struct begins open_in(const struct td_map *open, uint64_t id,
                             const struct td_process *process)
{
    const struct begins *begins = td_map_find(open, id, (uintptr_t)process);
    return begins ? *begins : (struct begins){0};
}

static void add_begin(struct td_map *open, uint64_t id, const struct td_process *under,
                      const struct td_process *process)
{
    struct begins *begins = td_map_put(open, id, (uintptr_t)under);
    *begins = (struct begins){begins->count + 1, process};
}

static void remove_begin(struct td_map *open, uint64_t id, const struct td_process *under)
{
    struct begins *begins = td_map_find(open, id, (uintptr_t)under);
    if (!--begins->count)
        td_map_remove(open, begins);
}

static void place_end(struct td_map *open, uint64_t id, struct td_phase_event *event)
{
    struct begins all = open_in(open, id, NULL);
    if (!all.count)
        return;
    if (open_in(open, id, all.latest).count == all.count)
        event->process = all.latest;
    if (open_in(open, id, event->process).count) {
        remove_begin(open, id, event->process);
        remove_begin(open, id, NULL);
    }
}

void td_plain_ids_place(struct td_map *open, struct td_phase_event *event)
{
    /* The seed is random, so no input can aim at a collision, and 64 bits make none by chance. */
    uint64_t id =
        XXH3_64bits_withSeed(event->id_text.data, event->id_text.size, open->seed) + event->id;
    event->id_is_local = true;
    if (event->phase == 'b' || event->phase == 'S') {
        add_begin(open, id, event->process, event->process);
        add_begin(open, id, NULL, event->process);
    } else if (event->phase == 'e' || event->phase == 'F') {
        place_end(open, id, event);
    }
}
