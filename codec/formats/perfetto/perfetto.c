#include "codec/formats/perfetto/perfetto.h"

#include "codec/formats/perfetto/config.h"
#include "codec/formats/perfetto/frames.h"
#include "codec/formats/perfetto/ftrace/ftrace.h"
#include "codec/formats/perfetto/packets/file.h"
#include "codec/formats/perfetto/packets/packets.h"
#include "codec/formats/perfetto/polls/polls.h"
#include "codec/formats/perfetto/profiles/profiles.h"
#include "codec/formats/perfetto/service.h"
#include "codec/formats/perfetto/tracks/events.h"

/* In this order, since each may use the threads that those before it found. */
static td_packet_reader *const readers[] = {
    td_perfetto_read_ftrace,    td_perfetto_read_tracks, td_perfetto_read_frames,
    td_perfetto_read_samples,   td_perfetto_read_heaps,  td_perfetto_read_process_stats,
    td_perfetto_read_sys_stats, td_perfetto_read_config, td_perfetto_read_service,
    td_packets_count_unread,
};

static bool run_readers(struct td_trace *trace, struct td_packets *packets, struct td_error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
        if (!readers[i](trace, packets, err))
            return false;
    return true;
}

bool td_perfetto_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    return td_perfetto_file_read(trace, file, run_readers, err);
}
