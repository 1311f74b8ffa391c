#include "codec/formats/perfetto/perfetto.h"

#include "codec/formats/perfetto/ftrace/ftrace.h"
#include "codec/formats/perfetto/packets/framing.h"
#include "codec/formats/perfetto/packets/packets.h"

typedef bool reader(struct td_trace *trace, struct td_packets *packets, struct td_error *err);

/* In this order, since each may use the threads that those before it found. */
static reader *const readers[] = {
    /* Process trees and the kernel's events. */
    td_perfetto_ftrace,

    /* Track events. */

    /* The frame timeline. */

    /* Samples and heap profiles. */

    /* Memory. */

    td_packets_count_unread,
};

bool td_perfetto_recognise(struct td_bytes file)
{
    return td_framing_recognise(file);
}

bool td_perfetto_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err)
{
    struct td_packets *packets = td_packets_index(trace, file, err);
    bool ok = packets != NULL;
    for (size_t i = 0; ok && i < G_N_ELEMENTS(readers); i++)
        ok = readers[i](trace, packets, err);
    return ok;
}
