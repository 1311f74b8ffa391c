#include "transport/kafka/manifest.h"

#include "store/outcome.h"

#include <inttypes.h>

enum {
    VERSION = 1,
    MAX_MANIFEST_SIZE = 64 * 1024,
};

/* As a string, since JSON parsers round numbers past 2^53. */
static void add_integer(cJSON *object, const char *name, int64_t value)
{
    g_autofree char *text = g_strdup_printf("%" PRId64, value);
    cJSON_AddStringToObject(object, name, text);
}

static void add_object(cJSON *json, const struct td_s3_object *object)
{
    cJSON *s3 = cJSON_AddObjectToObject(json, "s3");
    cJSON_AddStringToObject(s3, "bucket", object->bucket);
    cJSON_AddStringToObject(s3, "key", object->key);
}

static void add_range(cJSON *json, const struct td_chunk_range *range)
{
    cJSON *chunks = cJSON_AddObjectToObject(json, "chunks");
    cJSON_AddStringToObject(chunks, "key", range->key);
    cJSON_AddNumberToObject(chunks, "partition", range->partition);
    add_integer(chunks, "first_offset", range->first_offset);
    add_integer(chunks, "last_offset", range->last_offset);
    cJSON_AddNumberToObject(chunks, "count", (double)range->count);
    if (range->listed)
        cJSON_AddItemToObject(chunks, "relative_offsets",
                              cJSON_CreateIntArray(range->offsets, (int)range->count));
}

char *td_manifest_print(const struct td_manifest *manifest)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "version", VERSION);
    cJSON_AddStringToObject(json, "sha256", manifest->sha256.hex);
    add_integer(json, "size", manifest->size);
    if (manifest->in_s3)
        add_object(json, &manifest->object);
    else
        add_range(json, &manifest->chunks);
    return cJSON_PrintUnformatted(json);
}

/* NULL also for a repeated name, which other parsers would resolve differently. */
static const cJSON *only_member(const cJSON *object, const char *name)
{
    const cJSON *member, *found = NULL;
    cJSON_ArrayForEach(member, object) {
        if (g_strcmp0(member->string, name) != 0)
            continue;
        if (found)
            return NULL;
        found = member;
    }
    return found;
}

static struct td_bytes text_member(const cJSON *object, const char *name)
{
    return td_str(cJSON_GetStringValue(only_member(object, name)));
}

static bool read_integer(const cJSON *object, const char *name, int64_t min, int64_t max,
                         int64_t *out, struct td_error *err)
{
    double number = cJSON_GetNumberValue(only_member(object, name)); /* NaN if it is none */
    bool exact = number >= 0 && number < 0x1p53 && (double)(int64_t)number == number;
    if (exact)
        *out = (int64_t)number;
    if ((exact || td_parse_int(text_member(object, name), out)) && *out >= min && *out <= max)
        return true;
    return td_fail(err, TD_E_BAD_MESSAGE,
                   "the manifest needs one \"%s\", a whole number from %" PRId64 " to %" PRId64,
                   name, min, max);
}

/* The list only saves reading, so one that does not fit the range is left aside. */
static bool read_offsets(const cJSON *list, struct td_chunk_range *range)
{
    if (!cJSON_IsArray(list) || range->count > TD_MAX_LISTED_CHUNKS ||
        cJSON_GetArraySize(list) != range->count)
        return false;
    const cJSON *item;
    int32_t *next = range->offsets, previous = -1;
    cJSON_ArrayForEach(item, list) {
        double number = cJSON_GetNumberValue(item);
        if (!(number >= previous + 1 && number < INT32_MAX))
            return false;
        *next++ = previous = (int32_t)number;
    }
    return range->offsets[0] == 0 && previous == range->last_offset - range->first_offset;
}

static bool read_range(const cJSON *chunks, struct td_chunk_range *range, struct td_error *err)
{
    struct td_bytes key = text_member(chunks, "key");
    if (!key.size || key.size >= sizeof range->key)
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "the manifest needs one \"chunks\", with a \"key\" of 1 to %zu bytes",
                       sizeof range->key - 1);
    memcpy(range->key, key.data, key.size);

    int64_t partition = 0;
    bool ok = read_integer(chunks, "partition", 0, INT32_MAX, &partition, err) &&
              read_integer(chunks, "first_offset", 0, INT64_MAX - 1, &range->first_offset, err) &&
              read_integer(chunks, "last_offset", range->first_offset, INT64_MAX - 1,
                           &range->last_offset, err) &&
              read_integer(chunks, "count", 1,
                           MIN(range->last_offset - range->first_offset + 1, INT32_MAX),
                           &range->count, err);
    range->partition = (int32_t)partition;
    range->listed = ok && read_offsets(only_member(chunks, "relative_offsets"), range);
    return ok;
}

static bool read_object(const cJSON *json, struct td_manifest *manifest, struct td_error *err)
{
    if (cJSON_GetObjectItemCaseSensitive(json, "chunks"))
        return td_fail(err, TD_E_BAD_MESSAGE, "the manifest has both \"chunks\" and \"s3\"");
    const cJSON *s3 = only_member(json, "s3");
    if (!td_s3_object_init(&manifest->object, text_member(s3, "bucket"), text_member(s3, "key"),
                           err))
        return td_fail_within(err, "the manifest's \"s3\"");
    return read_integer(json, "size", 1, INT64_MAX, &manifest->size, err);
}

static cJSON *parse_object(struct td_bytes text, struct td_error *err)
{
    if (text.size > MAX_MANIFEST_SIZE) {
        td_fail(err, TD_E_BAD_MESSAGE, "the manifest has %zu bytes, and may have %d", text.size,
                MAX_MANIFEST_SIZE);
        return NULL;
    }
    const char *start = (const char *)text.data;
    if (text.size && g_utf8_validate_len(start, text.size, NULL)) {
        g_autofree char *terminated = g_strndup(start, text.size);
        cJSON *json = cJSON_ParseWithOpts(terminated, NULL, true);
        if (cJSON_IsObject(json))
            return json;
        cJSON_Delete(json);
    }
    td_fail(err, TD_E_BAD_MESSAGE, "the manifest is not one JSON object in UTF-8");
    return NULL;
}

bool td_manifest_parse(struct td_bytes text, struct td_manifest *manifest, struct td_error *err)
{
    *manifest = (struct td_manifest){0};
    g_autoptr(cJSON) json = parse_object(text, err);
    int64_t version;
    if (!json || !read_integer(json, "version", VERSION, VERSION, &version, err))
        return false;
    if (!td_parse_sha256(text_member(json, "sha256"), &manifest->sha256))
        return td_fail(err, TD_E_BAD_MESSAGE,
                       "the manifest needs one \"sha256\" of 64 hexadecimal digits");
    manifest->in_s3 = cJSON_GetObjectItemCaseSensitive(json, "s3");
    if (manifest->in_s3)
        return read_object(json, manifest, err);
    return read_range(only_member(json, "chunks"), &manifest->chunks, err) &&
           read_integer(json, "size", 1, manifest->chunks.count * TD_CHUNK_SIZE, &manifest->size,
                        err);
}
