/* Hands the buffers' pages to the raw reader. Compressed ones are unpacked to a spool file. */
#include "base/spool.h"
#include "codec/formats/tracedat/file.h"

#include <glib.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_BUFFERS = 64,
    SMALLEST_PAGE = 256,
    LONGEST_BUFFER_NAME = 255, /* it is that of a folder */
    LONGEST_NAME = 40,         /* in a message */
};

struct spooled {
    struct td_raw_pages pages; /* with a size, but no address yet */
    uint64_t offset;
};

struct gathering {
    struct td_dat *dat;
    uint64_t taken; /* of the file; more than its size means that CPUs share pages */
    struct td_arena scratch;
    int spool; /* -1 until it is needed */
    uint64_t spool_size;
    TD_VEC(struct spooled) spooled;
};

bool td_dat_refuse_latency(struct td_error *err)
{
    return td_fail(err, TD_E_UNKNOWN_FORMAT,
                   "the trace-cmd file holds a latency tracer's report, not events; "
                   "record events with -e, and without -p");
}

bool td_dat_check_buffer_count(size_t count, struct td_error *err)
{
    return count <= MAX_BUFFERS ||
           td_fail(err, TD_E_TOO_LARGE, "the trace-cmd file has more than %d buffers", MAX_BUFFERS);
}

bool td_dat_add_buffer(struct td_dat *dat, struct td_dat_buffer buffer, struct td_error *err)
{
    if (buffer.cpus.count && buffer.page_size < SMALLEST_PAGE)
        return td_fail(err, TD_E_MALFORMED, "the trace-cmd file claims pages of %" PRIu32 " bytes",
                       buffer.page_size);
    if (buffer.name.size > LONGEST_BUFFER_NAME)
        return td_fail(err, TD_E_MALFORMED,
                       "a buffer of the trace-cmd file has a name of %zu bytes", buffer.name.size);
    TD_VEC_PUSH(dat->trace->heap, &dat->buffers) = buffer;
    return td_dat_check_buffer_count(dat->buffers.count, err);
}

/* Old files name none, and were recorded on the kernel's default. */
static struct td_bytes clock_of(const struct td_dat *dat, const struct td_dat_buffer *buffer)
{
    return buffer->clock.size ? buffer->clock : dat->clock.size ? dat->clock : td_str("local");
}

/* Times on different clocks cannot be merged, so the buffer with the most data decides. */
static struct td_bytes main_clock(const struct td_dat *dat)
{
    struct td_bytes clock = TD_NO_BYTES;
    uint64_t most = 0;
    TD_VEC_EACH(buffer, &dat->buffers) {
        uint64_t size = 0;
        TD_VEC_EACH(cpu, &buffer->cpus)
            size += MIN(cpu->size, dat->file.left);
        if (size > most)
            clock = clock_of(dat, buffer);
        most = MAX(most, size);
    }
    return clock;
}

static bool counts_nanoseconds(struct td_bytes clock)
{
    static const char *const names[] = {"local",    "global", "perf", "mono",
                                        "mono_raw", "boot",   "tai"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (td_bytes_is(clock, names[i]))
            return true;
    return false;
}

/* NULL if the clock's times can be had in nanoseconds. */
static const char *fault_of_clock(const struct td_dat *dat, struct td_bytes name)
{
    bool has_rate = dat->recording.clock.multiplier;
    if (counts_nanoseconds(name))
        return has_rate ? "counts nanoseconds, yet the file gives it the TSC's rate" : NULL;
    if (!has_rate || td_bytes_is(name, "counter") || td_bytes_is(name, "uptime"))
        return "does not count nanoseconds";
    return dat->is_scaled_guest ? "is a guest's, and runs at another rate than its host's" : NULL;
}

static bool set_clock(struct td_dat *dat, struct td_bytes name, struct td_error *err)
{
    struct td_raw_clock *clock = &dat->recording.clock;
    clock->kind = clock->offset ? TD_CLOCK_UNKNOWN : td_clock_from_name(name, TD_CLOCK_UNKNOWN);
    const char *fault = fault_of_clock(dat, name);
    struct td_bytes shown = td_bytes_head(name, LONGEST_NAME);
    return !fault || td_fail(err, TD_E_UNKNOWN_FORMAT,
                             "the trace clock \"%.*s\" %s; record with -C boot or -C tsc2nsec",
                             TD_BYTES_ARG(td_is_plain_text(shown) ? shown : td_str("?")), fault);
}

static bool take(struct gathering *gathering, uint64_t size, struct td_error *err)
{
    gathering->taken += size;
    return gathering->taken <= gathering->dat->file.left ||
           td_fail(err, TD_E_MALFORMED, "the CPUs' pages overlap in the trace-cmd file");
}

static bool add_plain(struct gathering *gathering, const struct td_dat_cpu *cpu,
                      struct td_raw_pages pages, struct td_error *err)
{
    struct td_dat *dat = gathering->dat;
    struct td_reader in = td_dat_at(dat, cpu->offset);
    pages.bytes = td_bytes_head(td_reader_rest(&in), cpu->size);
    if (pages.bytes.size < cpu->size) {
        size_t part = pages.bytes.size % pages.page_size;
        pages.bytes.size -= part;
        dat->trace->summary->unfinished = true;
        td_trace_count(dat->trace, TD_Q_SKIPPED_BYTES, "cut page", part);
        td_tally_printf(&dat->trace->tally, TD_Q_LOST_EVENTS, 1, "cut-off cpu %" PRIu32, cpu->cpu);
    }
    td_raw_recording_add_pages(&dat->recording, pages);
    return take(gathering, pages.bytes.size, err);
}

/* A count, and that many blocks of whole pages. */
static bool add_compressed(struct gathering *gathering, const struct td_dat_cpu *cpu,
                           struct td_raw_pages pages, struct td_error *err)
{
    struct td_dat *dat = gathering->dat;
    if (gathering->spool < 0 &&
        (gathering->spool = td_spool_open(dat->trace->options->spool_dir, err)) < 0)
        return false;
    struct td_reader in = td_dat_at(dat, cpu->offset);
    uint32_t count = td_read_u32(&in);
    if (in.failed)
        return td_fail(err, TD_E_MALFORMED,
                       "the pages of CPU %" PRIu32 " lie outside the trace-cmd file", cpu->cpu);
    for (struct td_bytes block; count; count--) {
        size_t left = in.left;
        td_arena_reset(&gathering->scratch);
        if (!td_dat_unpack(dat, &in, &gathering->scratch, &block, err) ||
            !take(gathering, left - in.left, err) ||
            !td_spool_write(gathering->spool, block, err) || !td_trace_check(dat->trace, 0, err))
            return false;
        pages.bytes.size += block.size;
    }
    TD_VEC_PUSH(dat->trace->heap, &gathering->spooled) =
        (struct spooled){pages, gathering->spool_size};
    gathering->spool_size += pages.bytes.size;
    return true;
}

static bool add_buffer(struct gathering *gathering, const struct td_dat_buffer *buffer,
                       struct td_error *err)
{
    struct td_dat *dat = gathering->dat;
    TD_VEC_EACH(loss, &dat->losses)
        if (td_bytes_equal(loss->buffer, buffer->name))
            td_raw_recording_add_losses(&dat->recording, loss->cpu, loss->count);
    TD_VEC_EACH(cpu, &buffer->cpus) {
        struct td_raw_pages pages = {.page_size = buffer->page_size,
                                     .cpu = cpu->cpu,
                                     .buffer = (uint16_t)(buffer - dat->buffers.items)};
        if (!(buffer->is_compressed ? add_compressed : add_plain)(gathering, cpu, pages, err))
            return false;
    }
    return true;
}

static bool add_buffers(struct gathering *gathering, struct td_bytes clock, struct td_error *err)
{
    struct td_dat *dat = gathering->dat;
    TD_VEC_EACH(buffer, &dat->buffers) {
        if (!buffer->cpus.count)
            continue;
        if (!td_bytes_equal(clock_of(dat, buffer), clock))
            td_trace_count(dat->trace, TD_Q_SKIPPED_RECORDS, "buffer on another clock", 1);
        else if (!add_buffer(gathering, buffer, err))
            return false;
    }
    return true;
}

static bool run_gathered(struct gathering *gathering, struct td_error *err)
{
    struct td_raw_recording *recording = &gathering->dat->recording;
    g_autoptr(GMappedFile) mapped = NULL;
    if (gathering->spool_size) {
        mapped = td_spool_map(gathering->spool, err);
        if (!mapped)
            return false;
        recording->unpacked = td_mapped_bytes(mapped);
    }
    TD_VEC_EACH(spooled, &gathering->spooled) {
        spooled->pages.bytes.data = td_bytes_skip(recording->unpacked, spooled->offset).data;
        td_raw_recording_add_pages(recording, spooled->pages);
    }
    return td_raw_recording_run(recording, err);
}

bool td_dat_run(struct td_dat *dat, struct td_error *err)
{
    struct td_bytes clock = main_clock(dat);
    if (clock.size && !set_clock(dat, clock, err))
        return false;
    struct gathering gathering = {
        .dat = dat, .scratch = td_arena_make(dat->trace->heap), .spool = -1};
    bool ok = add_buffers(&gathering, clock, err);
    td_arena_free(&gathering.scratch);
    ok = ok && run_gathered(&gathering, err);
    if (gathering.spool >= 0)
        close(gathering.spool);
    return ok;
}
