/* The options about time and lost events. The others that we know change no row. */
#include "codec/formats/tracedat/file.h"

#include <glib.h>

enum {
    NS_PER_US = 1000,
};

struct td_bytes td_dat_chosen_clock(struct td_bytes list)
{
    struct td_bytes other;
    if (td_bytes_split(list, "[", &other, &list))
        td_bytes_split(list, "]", &list, &other);
    return td_bytes_trim(list);
}

static bool add_offset(struct td_dat *dat, struct td_bytes text, int64_t unit_ns)
{
    int64_t number = 0, *offset = &dat->recording.clock.offset;
    return td_parse_int_or_hex(text, &number) &&
           !__builtin_mul_overflow(number, unit_ns, &number) &&
           !__builtin_add_overflow(*offset, number, offset) && *offset >= -TD_MAX_TIME &&
           *offset <= TD_MAX_TIME;
}

/* "CPU: 0" and that CPU's `stats` file. Those of an instance come after "Buffer: name". */
static void read_statistics(struct td_dat *dat, struct td_bytes text)
{
    int64_t cpu = -1, number = 0;
    while (text.size && !td_heap_exceeded(dat->trace->heap, 0)) {
        struct td_bytes key, value;
        if (!td_bytes_split(td_bytes_take_line(&text), ": ", &key, &value))
            continue;
        if (td_bytes_is(key, "Buffer"))
            dat->buffer_of_losses = value;
        else if (!td_parse_int(value, &number))
            continue;
        else if (td_bytes_is(key, "CPU"))
            cpu = number;
        else if ((td_bytes_ends(key, "overrun") || td_bytes_is(key, "dropped events")) &&
                 number > 0 && cpu >= 0 && cpu < TD_MAX_CPUS)
            TD_VEC_PUSH(dat->trace->heap, &dat->losses) =
                (struct td_dat_loss){dat->buffer_of_losses, (uint32_t)cpu, (uint64_t)number};
    }
}

/* The third number, an offset, is one that trace-cmd's own report leaves out too. */
static bool read_tsc(struct td_dat *dat, struct td_reader in)
{
    struct td_raw_clock *clock = &dat->recording.clock;
    clock->multiplier = td_read_u32(&in);
    clock->shift = td_read_u32(&in);
    return !in.failed && clock->shift < 64;
}

/* KVM gives a ratio with 32 bits of fraction on AMD, and 48 on Intel. */
static bool is_unscaled(uint64_t ratio)
{
    return ratio <= 1 || ratio == UINT64_C(1) << 32 || ratio == UINT64_C(1) << 48;
}

/* A guest's corrections to its host's clock. They serve to lay two files side by side, and differ
 * by CPU, so they could reorder events. A guest stays on its own clock. */
static bool read_time_shift(struct td_dat *dat, struct td_reader in)
{
    td_read_u64(&in); /* the host's id */
    td_read_u32(&in); /* flags */
    for (uint32_t cpus = td_read_u32(&in); cpus && !in.failed; cpus--) {
        size_t count = td_reader_count(&in, td_read_u32(&in), 3 * sizeof(uint64_t));
        td_read_bytes(&in, 2 * count * sizeof(uint64_t)); /* times and offsets */
        while (count--)
            dat->is_scaled_guest |= !is_unscaled(td_read_u64(&in));
    }
    td_trace_count(dat->trace, TD_Q_SKIPPED_RECORDS, "time shift to the host", 1);
    return !in.failed;
}

static bool read_option(struct td_dat *dat, unsigned id, struct td_reader in)
{
    struct td_bytes text = td_bytes_until_nul(td_reader_rest(&in));
    switch (id) {
    case TD_DAT_DATE:
        return add_offset(dat, text, NS_PER_US);
    case TD_DAT_OFFSET:
        return add_offset(dat, text, 1);
    case TD_DAT_TSC:
        return read_tsc(dat, in);
    case TD_DAT_TIME_SHIFT:
        return read_time_shift(dat, in);
    case TD_DAT_CPU_STATISTICS:
        read_statistics(dat, text);
        return true;
    case TD_DAT_CLOCK:
        dat->has_clock = true;
        dat->clock = td_dat_chosen_clock(text);
        return true;
    default:
        return true;
    }
}

bool td_dat_read_option(struct td_dat *dat, unsigned id, struct td_reader in, struct td_error *err)
{
    if (id > TD_DAT_TEXT_BUFFER)
        td_tally_printf(&dat->trace->tally, TD_Q_SKIPPED_RECORDS, 1, "trace-cmd option %u", id);
    if (!read_option(dat, id, in))
        return td_fail(err, TD_E_MALFORMED, "option %u of the trace-cmd file is damaged", id);
    return td_trace_check_memory(dat->trace, 0, err);
}
