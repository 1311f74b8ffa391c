/* network-plugin: one record per poll. The one name carries two messages: NetworkDatas, with
 * running totals, and from release 5.1 NetworkFlowData, with differences. Both give the same
 * columns. */
#include "base/map.h"
#include "base/wire.h"
#include "codec/core/tasks.h"
#include "codec/formats/htrace/plugins/bridge.h"
#include "codec/formats/htrace/plugins/polls.h"

#include <config.pb-c.h>
#include <glib.h>
#include <network.pb-c.h>

#define POLL_COLUMNS(X) \
    X(I64, ts)          \
    X(I64, interval_ns) \
    X(I64, ipid)        \
    X(TEXT, bundle)
#define TRAFFIC_COLUMNS(X)   \
    X(I64, rx_bytes)         \
    X(I64, tx_bytes)         \
    X(I64, rx_packets)       \
    X(I64, tx_packets)       \
    X(I64, total_rx_bytes)   \
    X(I64, total_tx_bytes)   \
    X(I64, total_rx_packets) \
    X(I64, total_tx_packets)
#define NETWORK_USAGE_COLUMNS(X) POLL_COLUMNS(X) TRAFFIC_COLUMNS(X)
TD_TABLE(network_usage, TD_BLOCKS, NETWORK_USAGE_COLUMNS);

#define NETWORK_INTERFACE_USAGE_COLUMNS(X) \
    POLL_COLUMNS(X) X(TEXT, interface)     \
    TRAFFIC_COLUMNS(X)
TD_TABLE(network_interface_usage, TD_BLOCKS, NETWORK_INTERFACE_USAGE_COLUMNS);

struct traffic {
    int64_t rx_bytes, tx_bytes, rx_packets, tx_packets;
};

static const struct traffic unknown = {TD_NULL, TD_NULL, TD_NULL, TD_NULL};

/* What one row tells: of the device or a process, over one interface or all. */
struct reading {
    int64_t ts, interval_ns, ipid;
    struct td_bytes bundle;
    struct traffic moved, total;
};

struct network {
    struct td_trace *trace;
    struct td_bridge bridge;
    struct td_bytes bundle;    /* the application that flows are filtered by, if by name */
    struct td_dict interfaces; /* numbers their names */
    struct td_map latest;      /* ipid, 0 or interface number + 1 -> struct reading */
};

static int64_t figure(const struct network *network, uint64_t value)
{
    return td_trace_quantity(network->trace, "network_usage", value);
}

/* Several message types have these fields. */
#define BYTES_OF(network, message)                                                                \
    ((struct traffic){figure(network, (message)->rx_bytes), figure(network, (message)->tx_bytes), \
                      TD_NULL, TD_NULL})
#define TRAFFIC_OF(network, message)                                                              \
    ((struct traffic){figure(network, (message)->rx_bytes), figure(network, (message)->tx_bytes), \
                      figure(network, (message)->rx_packets),                                     \
                      figure(network, (message)->tx_packets)})

/* `interface` is NULL for the sum over all of them. */
static void add_row(struct td_trace *trace, const struct reading *reading,
                    const ProtobufCBinaryData *interface)
{
#define CELLS                                                                                 \
    .ts = reading->ts, .interval_ns = reading->interval_ns, .ipid = reading->ipid,            \
    .bundle = reading->bundle, .rx_bytes = reading->moved.rx_bytes,                           \
    .tx_bytes = reading->moved.tx_bytes, .rx_packets = reading->moved.rx_packets,             \
    .tx_packets = reading->moved.tx_packets, .total_rx_bytes = reading->total.rx_bytes,       \
    .total_tx_bytes = reading->total.tx_bytes, .total_rx_packets = reading->total.rx_packets, \
    .total_tx_packets = reading->total.tx_packets
    if (interface)
        TD_ADD_ROW(trace, network_interface_usage, CELLS, .interface = td_pb(*interface));
    else
        TD_ADD_ROW(trace, network_usage, CELLS);
#undef CELLS
}

static struct reading start_reading(struct network *network, const struct td_record *record,
                                    int32_t pid, uint64_t time)
{
    struct td_trace *trace = network->trace;
    td_bridge_anchor(&network->bridge, trace, record, time);
    int64_t ts = td_bridge_ts(&network->bridge, trace, record, time);
    struct td_process *process = pid > 0 ? td_tasks_process_at(trace->tasks, pid, ts) : NULL;
    return (struct reading){.ts = ts, .ipid = td_process_id(process), .total = unknown};
}

/* Makes `now` the latest reading of its series, and returns the one before. */
static struct reading swap_latest(struct network *network, const struct reading *now,
                                  const ProtobufCBinaryData *interface)
{
    uint64_t series =
        interface ? 1 + td_dict_id(td_dict_put(&network->interfaces, td_pb(*interface), NULL)) : 0;
    const struct reading *latest = td_map_find(&network->latest, (uint64_t)now->ipid, series);
    struct reading before = latest ? *latest : (struct reading){.ts = TD_NULL, .total = unknown};
    *(struct reading *)td_map_put(&network->latest, (uint64_t)now->ipid, series) = *now;
    return before;
}

static void add_total(struct network *network, struct reading reading,
                      const ProtobufCBinaryData *interface, struct traffic total)
{
    reading.total = total;
    struct reading before = swap_latest(network, &reading, interface);
    reading.interval_ns = td_interval(before.ts, reading.ts);
    reading.moved = (struct traffic){td_growth(before.total.rx_bytes, total.rx_bytes),
                                     td_growth(before.total.tx_bytes, total.tx_bytes),
                                     td_growth(before.total.rx_packets, total.rx_packets),
                                     td_growth(before.total.tx_packets, total.tx_packets)};
    add_row(network->trace, &reading, interface);
}

static void add_process(struct network *network, const struct td_record *record,
                        const Pb__NetworkData *data)
{
    struct reading reading = start_reading(network, record, data->pid, TD_TIME_OF(data));
    add_total(network, reading, NULL, BYTES_OF(network, data));
    for (size_t i = 0; i < data->n_details; i++)
        add_total(network, reading, &data->details[i]->type, BYTES_OF(network, data->details[i]));
}

static void add_system(struct network *network, const struct td_record *record,
                       const Pb__NetworkSystemData *data)
{
    struct reading reading = start_reading(network, record, 0, TD_TIME_OF(data));
    add_total(network, reading, NULL, TRAFFIC_OF(network, data));
    for (size_t i = 0; i < data->n_details; i++)
        add_total(network, reading, &data->details[i]->type, TRAFFIC_OF(network, data->details[i]));
}

static void add_flow(struct network *network, const struct td_record *record,
                     const Pb__NetworkFlowData *flow)
{
    struct reading reading = start_reading(network, record, flow->pid, TD_TIME_OF(flow));
    int64_t before = swap_latest(network, &reading, NULL).ts;
    reading.interval_ns = td_interval(before, reading.ts);
    reading.bundle = network->bundle;
    /* A recording opens with zeros that measure nothing; a later part of a split one does not. */
    bool is_opening = before == TD_NULL && !flow->rx_bytes && !flow->tx_bytes && !flow->n_details;
    reading.moved = is_opening ? unknown : TRAFFIC_OF(network, flow);
    add_row(network->trace, &reading, NULL);
    for (size_t i = 0; i < flow->n_details; i++) {
        reading.moved = TRAFFIC_OF(network, flow->details[i]);
        add_row(network->trace, &reading, &flow->details[i]->type);
    }
}

/* Fields 1 and 2 are numbers in a flow and messages in the other, which has no further fields. */
static bool is_flow(struct td_bytes data)
{
    struct td_reader in = td_reader(data);
    for (struct td_field field; td_next_field(&in, &field);)
        if (td_field_number(&field) <= 2)
            return field.tag == TD_TAG(td_field_number(&field), VARINT);
    return data.size > 0;
}

static void *read_poll(G_GNUC_UNUSED const void *context, const struct td_record *record,
                       struct td_scratch *scratch, struct td_error *err)
{
    const ProtobufCMessageDescriptor *type =
        is_flow(record->data) ? &pb__network_flow_data__descriptor : &pb__network_datas__descriptor;
    return td_unpack(scratch, type, record->data, err);
}

static bool use_poll(void *context, const struct td_record *record, const void *message,
                     G_GNUC_UNUSED struct td_error *err)
{
    struct network *network = context;
    network->trace->summary->events++;
    if (((const ProtobufCMessage *)message)->descriptor == &pb__network_flow_data__descriptor) {
        add_flow(network, record, message);
        return true;
    }
    const Pb__NetworkDatas *totals = message;
    for (size_t i = 0; i < totals->n_networkinfo; i++)
        add_process(network, record, totals->networkinfo[i]);
    if (totals->network_system_info)
        add_system(network, record, totals->network_system_info);
    return true;
}

bool td_network_plugin(struct td_trace *trace, const struct td_recording *recording,
                       struct td_error *err)
{
    const Pb__NetworkConfig *config =
        td_recording_config(trace, recording, &pb__network_config__descriptor, err);
    if (!config)
        return false;
    struct network network = {.trace = trace,
                              .bridge.clock = TD_CLOCK_REALTIME,
                              .bundle = td_pb(config->startup_process_name.len
                                                  ? config->startup_process_name
                                                  : config->restart_process_name),
                              .interfaces = td_dict_make(trace->heap, 0),
                              .latest = td_map_make(trace->heap, sizeof(struct reading))};
    struct td_record_pass pass = {.read = read_poll, .use = use_poll, .context = &network};
    return td_records_pass(trace, recording, &pass, err);
}
