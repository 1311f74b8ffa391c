#include "codec/metrics/stand_ins.h"

#include "codec/metrics/names.h"

#include <glib.h>

#define FAIR_SHARE 0.1 /* of the busiest thread's work */

struct thread {
    uint64_t process;
    struct td_bytes name;
    double work;
};

struct process {
    double most_work;
    struct td_bytes thread, name;
};

struct td_stand_ins td_stand_ins_make(struct td_heap *heap)
{
    return (struct td_stand_ins){td_arena_make(heap), td_dict_make(heap, sizeof(struct thread)),
                                 td_map_make(heap, sizeof(struct process))};
}

/* Pools number their threads as they make them: "OS_FFRT_2_346". `out` has room for the name. */
static struct td_bytes without_serial_numbers(struct td_bytes name, uint8_t *out)
{
    size_t size = 0;
    for (size_t at = 0, end = 1; at < name.size; at = end++) {
        while (g_ascii_isdigit(name.data[at]) && end < name.size && g_ascii_isdigit(name.data[end]))
            end++;
        out[size++] = end - at > 1 ? '#' : name.data[at];
    }
    return td_bytes(out, size);
}

/* Many processes have a pool with numbered threads, so any other name tells more. */
static bool is_better(struct td_bytes name, struct td_bytes than)
{
    bool is_numbered = td_bytes_contains(name, "#");
    if (is_numbered != td_bytes_contains(than, "#"))
        return !is_numbered;
    return td_bytes_compare(name, than) < 0;
}

void td_stand_ins_add(struct td_stand_ins *stand_ins, uint64_t process, struct td_bytes thread,
                      double work)
{
    if (td_bytes_is(thread, TD_UNKNOWN_NAME))
        return;
    uint8_t *key = td_arena_alloc(&stand_ins->arena, sizeof process + thread.size);
    memcpy(key, &process, sizeof process);
    struct td_bytes name = without_serial_numbers(thread, key + sizeof process);
    struct thread *sum =
        td_dict_put(&stand_ins->threads, td_bytes(key, sizeof process + name.size), NULL);
    *sum = (struct thread){process, name, sum->work + work};

    struct process *owner = td_map_put(&stand_ins->processes, process, 0);
    if (sum->work > owner->most_work)
        owner->most_work = sum->work;
}

void td_stand_ins_choose(struct td_stand_ins *stand_ins)
{
    for (size_t i = 0; i < td_dict_count(&stand_ins->threads); i++) {
        const struct thread *thread = td_dict_at(&stand_ins->threads, i);
        struct process *process = td_map_find(&stand_ins->processes, thread->process, 0);
        if (thread->work < FAIR_SHARE * process->most_work ||
            (process->thread.data && !is_better(thread->name, process->thread)))
            continue;
        process->thread = thread->name;
        process->name =
            td_arena_printf(&stand_ins->arena, "[process of %.*s]", TD_BYTES_ARG(thread->name));
    }
}

struct td_bytes td_stand_in(const struct td_stand_ins *stand_ins, uint64_t process)
{
    const struct process *found = td_map_find(&stand_ins->processes, process, 0);
    return found ? found->name : td_str(TD_UNKNOWN_NAME);
}
