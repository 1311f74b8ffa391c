/* A snapshot is one JSON object. Its header names the fields of a node; `nodes` is then a flat list
 * of those fields, and a node's name is an index into `strings`, which comes last. */
#include "codec/formats/htrace/plugins/arkts/heap_snapshot.h"

#include "base/map.h"
#include "codec/core/json_stream.h"
#include "codec/core/tasks.h"

#include <glib.h>

#define SNAPSHOT_COLUMNS(X) \
    X(I32, snapshot_id)     \
    X(I64, ts)              \
    X(I64, dur)             \
    X(I64, ipid)            \
    X(I64, objects)         \
    X(I64, size)
TD_TABLE(js_heap_snapshot, TD_ROWS, SNAPSHOT_COLUMNS);

#define CLASS_COLUMNS(X) \
    X(I32, snapshot_id)  \
    X(TEXT, class)       \
    X(I64, objects)      \
    X(I64, size)
TD_TABLE(js_heap_class, TD_BUNDLES, CLASS_COLUMNS);

enum path {
    FIELD_NAME,
    TYPE_NAME,
    NODE_COUNT,
    NODE_NUMBER,
    STRING,
    ALLOCATION_NUMBER,
};

static const char *const paths[] = {
    [FIELD_NAME] = ".snapshot.meta.node_fields[]",
    [TYPE_NAME] = ".snapshot.meta.node_types[][]",
    [NODE_COUNT] = ".snapshot.node_count",
    [NODE_NUMBER] = ".nodes[]",
    [STRING] = ".strings[]",
    [ALLOCATION_NUMBER] = ".trace_tree[]",
};

enum field {
    TYPE,
    NAME,
    SIZE,
    OTHER_FIELD,
};

static const char *const field_names[] = {[TYPE] = "type", [NAME] = "name", [SIZE] = "self_size"};

struct sum {
    int64_t objects, size;
};

struct td_heap_snapshot {
    struct td_trace *trace;
    struct td_json *json;
    int64_t first_ts, last_ts;

    TD_VEC(enum field) fields;
    unsigned fields_seen;       /* a bit for each enum field */
    TD_VEC(struct sum *) types; /* each one's class; NULL where a node's name is its class */
    int64_t stated_node_count;
    bool has_allocation_stacks;

    int64_t node[OTHER_FIELD + 1]; /* the one being read */
    size_t next_field, next_string;
    struct td_map unnamed; /* sums that wait for their string, by its index */
    struct td_dict classes;
    struct sum total;
};

static struct sum *class_of(struct td_heap_snapshot *snapshot, struct td_bytes name)
{
    /* Names that would be stored alike must count as one. */
    struct td_trace *trace = snapshot->trace;
    struct sum *known = td_dict_find(&snapshot->classes, name);
    if (known)
        return known;
    name = td_clean_text(&snapshot->classes.arena, &trace->tally, "js_heap_class", name);
    return td_dict_put(&snapshot->classes, name, NULL);
}

static void add_field(struct td_heap_snapshot *snapshot, struct td_bytes name)
{
    enum field field = TYPE;
    while (field < OTHER_FIELD && !td_bytes_is(name, field_names[field]))
        field++;
    TD_VEC_PUSH(snapshot->trace->heap, &snapshot->fields) = field;
    snapshot->fields_seen |= 1U << field;
}

/* The name of any other node is its content, such as a string's text. */
static void add_type(struct td_heap_snapshot *snapshot, struct td_bytes name)
{
    g_autofree char *class = g_strdup_printf("(%.*s)", TD_BYTES_ARG(name));
    bool named = td_bytes_is(name, "object") || td_bytes_is(name, "native");
    TD_VEC_PUSH(snapshot->trace->heap, &snapshot->types) =
        named ? NULL : class_of(snapshot, td_str(class));
}

static void add_sum(struct sum *sum, struct sum more)
{
    sum->objects += more.objects;
    sum->size += more.size;
}

static bool add_node(struct td_heap_snapshot *snapshot)
{
    const int64_t *node = snapshot->node;
    if (node[SIZE] < 0 || node[SIZE] > INT64_MAX - snapshot->total.size)
        return false;
    struct sum *sum = (uint64_t)node[TYPE] < snapshot->types.count
                          ? snapshot->types.items[node[TYPE]]
                          : class_of(snapshot, td_str("(other)"));
    if (!sum)
        sum = td_map_put(&snapshot->unnamed, (uint64_t)node[NAME], 0);
    add_sum(sum, (struct sum){1, node[SIZE]});
    add_sum(&snapshot->total, (struct sum){1, node[SIZE]});
    return true;
}

static bool add_node_number(struct td_heap_snapshot *snapshot, int64_t number)
{
    const unsigned needed = (1U << OTHER_FIELD) - 1;
    if ((snapshot->fields_seen & needed) != needed)
        return false;
    snapshot->node[snapshot->fields.items[snapshot->next_field++]] = number;
    if (snapshot->next_field < snapshot->fields.count)
        return true;
    snapshot->next_field = 0;
    return add_node(snapshot);
}

static void add_string(struct td_heap_snapshot *snapshot, struct td_bytes text)
{
    struct sum *sum = td_map_find(&snapshot->unnamed, snapshot->next_string++, 0);
    if (!sum)
        return;
    add_sum(class_of(snapshot, text.size ? text : td_str("(anonymous)")), *sum);
    td_map_remove(&snapshot->unnamed, sum);
}

static bool take_value(void *context, const struct td_json_value *value)
{
    struct td_heap_snapshot *snapshot = context;
    switch ((enum path)value->path) {
    case FIELD_NAME:
        add_field(snapshot, value->text);
        break;
    case TYPE_NAME:
        add_type(snapshot, value->text);
        break;
    case NODE_COUNT:
        snapshot->stated_node_count = value->number;
        break;
    case NODE_NUMBER:
        return value->kind == TD_JSON_NUMBER && add_node_number(snapshot, value->number);
    case STRING:
        add_string(snapshot, value->text);
        break;
    case ALLOCATION_NUMBER:
        snapshot->has_allocation_stacks = true;
        break;
    }
    return true;
}

static struct td_heap_snapshot *open_snapshot(struct td_trace *trace, int64_t ts)
{
    struct td_heap_snapshot *snapshot = td_heap_zeroed(trace->heap, sizeof *snapshot);
    *snapshot = (struct td_heap_snapshot){
        .trace = trace,
        .json = td_json_open(trace->heap, (struct td_json_reader){paths, G_N_ELEMENTS(paths),
                                                                  take_value, snapshot, false}),
        .first_ts = ts,
        .stated_node_count = -1,
        .unnamed = td_map_make(trace->heap, sizeof(struct sum)),
        .classes = td_dict_make(trace->heap, sizeof(struct sum))};
    return snapshot;
}

void td_heap_snapshots_add(struct td_heap_snapshots *snapshots, int64_t ts, struct td_bytes chunk)
{
    if (td_bytes_starts(chunk, "{\"snapshot\""))
        td_heap_snapshots_end(snapshots);
    if (!snapshots->open)
        snapshots->open = open_snapshot(snapshots->trace, ts);
    snapshots->open->last_ts = MAX(ts, snapshots->open->first_ts);
    td_json_feed(snapshots->open->json, chunk);
}

static void write_snapshot(struct td_heap_snapshots *snapshots)
{
    struct td_trace *trace = snapshots->trace;
    const struct td_heap_snapshot *snapshot = snapshots->open;
    int32_t id = ++snapshots->count;
    int64_t ts = snapshot->first_ts;
    struct td_process *process =
        snapshots->pid ? td_tasks_process_at(trace->tasks, snapshots->pid, ts) : NULL;
    TD_ADD_ROW(trace, js_heap_snapshot, .snapshot_id = id, .ts = ts, .dur = snapshot->last_ts - ts,
               .ipid = td_process_id(process), .objects = snapshot->total.objects,
               .size = snapshot->total.size);
    for (size_t i = 0; i < td_dict_count(&snapshot->classes); i++) {
        const struct sum *sum = td_dict_at(&snapshot->classes, i);
        if (sum->objects)
            TD_ADD_ROW(trace, js_heap_class, .snapshot_id = id, .class = td_dict_key(sum),
                       .objects = sum->objects, .size = sum->size);
    }
    td_trace_count(trace, TD_Q_SKIPPED_FIELDS, "arkts allocation stacks",
                   snapshot->has_allocation_stacks);
    trace->summary->events++;
}

void td_heap_snapshots_end(struct td_heap_snapshots *snapshots)
{
    struct td_heap_snapshot *snapshot = snapshots->open;
    if (!snapshot)
        return;
    /* A recording can start or stop inside a snapshot, and a full buffer drops chunks. Without a
     * chunk the rest can still be valid JSON, hence the counts. */
    if (td_json_close(snapshot->json) && !snapshot->next_field && !snapshot->unnamed.count &&
        snapshot->total.objects == snapshot->stated_node_count)
        write_snapshot(snapshots);
    else
        td_trace_count(snapshots->trace, TD_Q_SKIPPED_EVENTS, "incomplete arkts heap snapshot", 1);
    td_dict_clear(&snapshot->classes);
    snapshots->open = NULL;
}
