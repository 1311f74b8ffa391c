#include "codec/formats/perfetto/service.h"

#include "codec/core/unpack.h"
#include "codec/model/buffer_losses.h"

#include <glib.h>
#include <perfetto_service.pb-c.h>

enum {
    FLUSH_FAILED = 2,
};

/* A file that is cut between two packets looks whole, but for the steps that it lacks. */
enum stage {
    NOT_STARTED, /* or the service notes no steps */
    RECORDING,
    STOPPED,  /* what the buffers still hold comes after this */
    READ_OUT, /* older services say so after each batch, but write their statistics last */
};

struct service {
    struct td_trace *trace;
    struct td_scratch scratch;
    double events_per_byte;
    enum stage stage;
    bool has_stats;
    struct td_buffer_losses losses; /* so far in this recording */
};

static void end_recording(struct service *service)
{
    struct td_trace *trace = service->trace;
    td_buffer_losses_count(trace, &service->losses, service->events_per_byte);
    service->losses = (struct td_buffer_losses){0};
    trace->summary->unfinished |=
        service->stage != NOT_STARTED && !(service->stage == READ_OUT && service->has_stats);
    service->stage = NOT_STARTED;
    service->has_stats = false;
}

static struct td_buffer_counts counts_of(const Pb__PerfettoBufferStats *buffer)
{
    return (struct td_buffer_counts){
        .bytes_written = (double)buffer->bytes_written,
        .bytes_overwritten = (double)buffer->bytes_overwritten,
        .chunks_written = (double)buffer->chunks_written,
        .chunks_overwritten = (double)buffer->chunks_overwritten,
        .chunks_discarded = (double)buffer->chunks_discarded,
        .trace_writer_packet_loss = (double)buffer->trace_writer_packet_loss,
        .abi_violations = (double)buffer->abi_violations,
        .patches_failed = (double)buffer->patches_failed,
    };
}

/* The counts run from the start of the recording, so the last ones hold. */
static bool take_stats(struct service *service, struct td_bytes body, struct td_error *err)
{
    const Pb__PerfettoTraceStats *stats =
        td_unpack_uncounted(&service->scratch, &pb__perfetto_trace_stats__descriptor, body, err);
    if (!stats)
        return false;
    service->has_stats = true;
    service->losses =
        (struct td_buffer_losses){.broken = (double)stats->invalid_packets,
                                  .flush_failed = stats->final_flush_outcome == FLUSH_FAILED};
    for (size_t i = 0; i < stats->n_buffer_stats; i++)
        td_buffer_losses_add(&service->losses, counts_of(stats->buffer_stats[i]));
    return true;
}

static bool take_event(struct service *service, struct td_bytes body, struct td_error *err)
{
    const Pb__PerfettoServiceEvent *event =
        td_unpack_uncounted(&service->scratch, &pb__perfetto_service_event__descriptor, body, err);
    if (!event)
        return false;
    if (event->tracing_started)
        service->stage = RECORDING;
    else if (event->all_data_sources_started && service->stage == NOT_STARTED)
        service->stage = READ_OUT; /* the oldest services note no other step */
    else if (event->tracing_disabled && service->stage == RECORDING)
        service->stage = STOPPED;
    else if (event->read_tracing_buffers_completed && service->stage == STOPPED)
        service->stage = READ_OUT;
    /* Its content went to a bug report instead. */
    service->trace->summary->unfinished |= event->seized_for_bugreport != 0;
    return true;
}

static bool take_packet(void *context, const struct td_packet *packet, struct td_error *err)
{
    struct service *service = context;
    td_arena_reset(&service->scratch.arena);
    if (packet->kind == TD_PACKET_TRACE_STATS)
        return take_stats(service, packet->body, err);
    if (packet->kind == TD_PACKET_SERVICE_EVENT)
        return take_event(service, packet->body, err);
    end_recording(service); /* a configuration starts the next */
    return true;
}

bool td_perfetto_read_service(struct td_trace *trace, struct td_packets *packets,
                              struct td_error *err)
{
    struct service service = {.trace = trace,
                              .scratch = td_scratch_make(trace),
                              .events_per_byte = (double)trace->summary->events /
                                                 (double)MAX(td_packets_size(packets), 1)};
    if (!td_packets_each(
            packets,
            TD_KINDS(TD_PACKET_TRACE_CONFIG, TD_PACKET_TRACE_STATS, TD_PACKET_SERVICE_EVENT),
            take_packet, &service, err))
        return false;
    end_recording(&service);
    td_arena_free(&service.scratch.arena);
    return true;
}
