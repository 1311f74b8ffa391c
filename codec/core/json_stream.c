#include "codec/core/json_stream.h"

#include <glib.h>
#include <yajl/yajl_parse.h>

enum {
    MAX_DEPTH = 16, /* what lies deeper has no path */
    MAX_PATH = 128,
};

#define UNLISTED SIZE_MAX

/* Where a value is: the first `length` bytes of the parser's path. */
struct place {
    size_t length, path;
};

struct td_json {
    struct td_heap *heap;
    struct td_json_reader reader;
    yajl_handle parser;
    bool failed;

    struct td_bytes *paths; /* the reader's */
    TD_VEC(uint8_t) key;    /* the latest that a ".*" matched */
    char path[MAX_PATH];
    struct place here, containers[MAX_DEPTH];
    size_t depth;

    /* yajl scans an unfinished value again with each piece. Holding pieces back until they match
     * its length keeps the time linear. */
    size_t unfinished;
    TD_VEC(uint8_t) held;
};

/* Moves to a member or to the items of the innermost container. */
static void step(struct td_json *json, struct td_bytes mark, struct td_bytes key)
{
    size_t start = json->depth > MAX_DEPTH ? MAX_PATH : json->containers[json->depth - 1].length;
    json->here = (struct place){MIN(start + mark.size + key.size, MAX_PATH), UNLISTED};
    if (json->here.length == MAX_PATH)
        return;
    memcpy(json->path + start, mark.data, mark.size);
    memcpy(json->path + start + mark.size, key.data, key.size);
    for (size_t i = 0; i < json->reader.path_count; i++)
        if (td_bytes_equal(td_bytes(json->path, json->here.length), json->paths[i]))
            json->here.path = i;
}

static int report(struct td_json *json, struct td_json_value value)
{
    json->unfinished = 0;
    value.path = json->here.path;
    value.key = td_bytes(json->key.items, json->key.count);
    return value.path == UNLISTED || json->reader.take(json->reader.context, &value);
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return report(context,
                  (struct td_json_value){.kind = TD_JSON_STRING, .text = td_bytes(text, size)});
}

static int on_boolean(void *context, int is_true)
{
    const struct td_json *json = context;
    struct td_bytes word = td_str(is_true ? "true" : "false");
    return !json->reader.all_as_text || on_string(context, word.data, word.size);
}

static int on_number(void *context, const char *text, size_t size)
{
    struct td_json *json = context;
    if (json->reader.all_as_text)
        return on_string(json, (const unsigned char *)text, size);
    struct td_json_value value = {.kind = TD_JSON_NUMBER};
    if (json->here.path != UNLISTED && !td_parse_int(td_bytes(text, size), &value.number)) {
        g_autofree char *copy = g_strndup(text, size);
        double real = g_ascii_strtod(copy, NULL);
        if (ABS(real) >= 0x1p63)
            return false;
        value.number = (int64_t)real;
    }
    return report(json, value);
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    struct td_json *json = context;
    struct td_bytes key = td_bytes(text, size), any = td_str("*");
    step(json, td_str("."), key);
    if (json->here.path != UNLISTED && !td_bytes_equal(key, any))
        return true;
    step(json, td_str("."), any);
    if (json->here.path == UNLISTED) {
        step(json, td_str("."), key); /* a listed path may lead through it */
        return true;
    }
    json->key.count = 0;
    TD_VEC_APPEND(json->heap, &json->key, text, size);
    return true;
}

static int on_object(void *context)
{
    struct td_json *json = context;
    if (json->depth < MAX_DEPTH)
        json->containers[json->depth] = json->here;
    json->depth++;
    return true;
}

static int on_array(void *context)
{
    on_object(context);
    step(context, td_str("[]"), td_str(""));
    return true;
}

static int on_end(void *context)
{
    struct td_json *json = context;
    json->depth--;
    json->here = json->depth < MAX_DEPTH ? json->containers[json->depth]
                                         : (struct place){MAX_PATH, UNLISTED};
    return report(json, (struct td_json_value){.kind = TD_JSON_END});
}

static void *resize(void *heap, void *memory, size_t size)
{
    return td_heap_resize(heap, memory, size);
}

static void *allocate(void *heap, size_t size)
{
    return resize(heap, NULL, size);
}

static void release(void *heap, void *memory)
{
    td_heap_release(heap, memory);
}

struct td_json *td_json_open(struct td_heap *heap, struct td_json_reader reader)
{
    static const yajl_callbacks callbacks = {.yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_end};
    struct td_json *json = td_heap_zeroed(heap, sizeof *json);
    *json = (struct td_json){.heap = heap, .reader = reader, .here.path = UNLISTED};
    json->paths = td_heap_zeroed(heap, reader.path_count * sizeof *json->paths);
    for (size_t i = 0; i < reader.path_count; i++)
        json->paths[i] = td_str(reader.paths[i]);
    json->parser =
        yajl_alloc(&callbacks, &(yajl_alloc_funcs){allocate, resize, release, heap}, json);
    /* Text is cleaned when it is stored, and a piece can end inside a character. */
    yajl_config(json->parser, yajl_dont_validate_strings, 1);
    return json;
}

static void parse(struct td_json *json, struct td_bytes text)
{
    json->unfinished += text.size;
    if (!json->failed && text.size)
        json->failed = yajl_parse(json->parser, text.data, text.size) != yajl_status_ok;
}

static void parse_held(struct td_json *json)
{
    parse(json, td_bytes(json->held.items, json->held.count));
    json->held.count = 0;
}

void td_json_feed(struct td_json *json, struct td_bytes text)
{
    if (!json->unfinished || json->failed) {
        parse(json, text);
        return;
    }
    TD_VEC_APPEND(json->heap, &json->held, text.data, text.size);
    if (json->held.count >= json->unfinished)
        parse_held(json);
}

bool td_json_close(struct td_json *json)
{
    parse_held(json);
    bool whole = !json->failed && yajl_complete_parse(json->parser) == yajl_status_ok;
    yajl_free(json->parser);
    td_heap_release(json->heap, json->held.items);
    td_heap_release(json->heap, json->key.items);
    td_heap_release(json->heap, json->paths);
    td_heap_release(json->heap, json);
    return whole;
}
