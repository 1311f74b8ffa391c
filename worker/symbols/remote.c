#include "worker/symbols/remote.h"

#include "base/dict.h"
#include "base/spool.h"
#include "codec/symbols/answer.h"

#include <unistd.h>

enum {
    RECORDED_DIGITS = 40,
    HEADERS_MEMORY = 64 << 20,
};

/* DWARF compresses about 4 to 1. Far more would let a server fill the spool. */
static const struct td_limits limits = {.max_expansion = 20};

enum copy {
    EXECUTABLE,
    DEBUGINFO,
    COPIES
};
static const char *const copy_names[] = {[EXECUTABLE] = "executable", [DEBUGINFO] = "debuginfo"};

struct td_remote {
    struct td_debuginfod_config config;
    struct td_debuginfod *client;
    struct td_file_cache *cache;
    GHashTable *open; /* what this trace has used, by the cache's names */
};

/* What the servers have of one build id. */
struct copies {
    const char *build_id;
    struct td_bytes bytes[COPIES]; /* no value if there is no such copy */
    struct td_symbol_file files[COPIES];
};

struct td_remote *td_remote_new(const struct td_debuginfod_config *config,
                                struct td_file_cache *cache, struct td_error *err)
{
    struct td_debuginfod *client = td_debuginfod_new(config, err);
    if (!client)
        return NULL;
    struct td_remote *remote = g_new(struct td_remote, 1);
    *remote = (struct td_remote){*config, client, cache,
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                       (GDestroyNotify)g_mapped_file_unref)};
    return remote;
}

void td_remote_free(struct td_remote *remote)
{
    if (!remote)
        return;
    td_debuginfod_free(remote->client);
    g_hash_table_unref(remote->open);
    g_free(remote);
}

/* Recorders pad an id of 8 or 16 bytes with zeros, and servers know it without. */
static char *unpadded(struct td_bytes build_id)
{
    char *id = g_ascii_strdown((const char *)build_id.data, (gssize)build_id.size);
    for (size_t digits = 16; build_id.size == RECORDED_DIGITS && digits <= 32; digits *= 2) {
        if (strspn(id + digits, "0") == RECORDED_DIGITS - digits) {
            id[digits] = '\0';
            break;
        }
    }
    return id;
}

static bool check_answer(const struct td_debuginfod_request *request, GMappedFile *answer,
                         struct td_error *err)
{
    struct td_heap *heap = td_heap_new(HEADERS_MEMORY);
    struct td_symbol_file file = td_symbol_file_make(heap);
    bool ok = td_elf_read_binary(td_mapped_bytes(answer), &limits, &file, err) &&
              ((file.build_id && strncmp(file.build_id, request->build_id, RECORDED_DIGITS) == 0) ||
               td_fail(err, TD_E_MALFORMED, "its answer has another build id"));
    td_heap_free(heap);
    return ok;
}

/* Takes over the reference, and keeps the file until the trace ends. */
static struct td_bytes keep(struct td_remote *remote, const char *name, GMappedFile *file)
{
    if (!file)
        return TD_NO_BYTES;
    td_file_cache_put(remote->cache, name, file);
    g_hash_table_insert(remote->open, g_strdup(name), file);
    return td_mapped_bytes(file);
}

static struct td_bytes recall(struct td_remote *remote, const char *name)
{
    GMappedFile *file = g_hash_table_lookup(remote->open, name);
    return file ? td_mapped_bytes(file)
                : keep(remote, name, td_file_cache_get(remote->cache, name));
}

static void get_copy(struct td_remote *remote, struct copies *copies, enum copy copy)
{
    g_autofree char *name = g_strdup_printf("debuginfod/%s/%s", copies->build_id, copy_names[copy]);
    struct td_debuginfod_request request = {copies->build_id, copy_names[copy], check_answer};
    struct td_bytes bytes = recall(remote, name);
    if (!bytes.data)
        bytes = keep(remote, name, td_debuginfod_fetch(remote->client, &request));
    struct td_error checked_before;
    if (bytes.data && td_elf_read_binary(bytes, &limits, &copies->files[copy], &checked_before))
        copies->bytes[copy] = bytes;
}

/* Where nothing was stripped, both names give the same file, and one is enough. */
static struct copies get_copies(struct td_remote *remote, const char *build_id, enum copy first,
                                struct td_heap *heap)
{
    struct copies copies = {build_id,
                            .files = {td_symbol_file_make(heap), td_symbol_file_make(heap)}};
    get_copy(remote, &copies, first);
    const struct td_binary *binary = &copies.files[first].binary;
    if (!binary->has_exact_offsets || !td_binary_has(binary, TD_DEBUG_PART))
        get_copy(remote, &copies, first == EXECUTABLE ? DEBUGINFO : EXECUTABLE);
    return copies;
}

static void log_unusable(const struct td_remote *remote, const char *build_id,
                         const struct td_error *err)
{
    td_log(&remote->config.log, TD_LOG_WARNING, "cannot use debuginfod's copy of %s: %s", build_id,
           err->message);
}

/* Parts. */

static bool write_to_spool(void *fd, struct td_bytes bytes, struct td_error *err)
{
    return td_spool_write(*(int *)fd, bytes, err);
}

static GMappedFile *write_part(const struct td_remote *remote, const struct td_binary *binary,
                               const char *build_id, enum td_binary_part part)
{
    struct td_error err;
    GMappedFile *file = NULL;
    int fd = td_spool_open(remote->config.spool_dir, &err);
    if (fd >= 0) {
        if (td_binary_write(binary, build_id, part, (struct td_binary_sink){write_to_spool, &fd},
                            &err))
            file = td_spool_map(fd, &err);
        close(fd);
    }
    if (!file)
        log_unusable(remote, build_id, &err);
    return file;
}

static struct td_bytes make_part(struct td_remote *remote, struct copies *copies,
                                 enum td_binary_part part)
{
    struct td_binary *program = &copies->files[EXECUTABLE].binary;
    struct td_binary *debug = &copies->files[DEBUGINFO].binary;
    bool has_program = copies->bytes[EXECUTABLE].data, has_debug = copies->bytes[DEBUGINFO].data;
    struct td_binary *binary = td_binary_has(debug, part) ? debug : program;
    if (part == TD_UNWIND_PART)
        td_binary_complete(binary, program);
    if (!td_binary_has(binary, part))
        return TD_NO_BYTES;
    /* A copy that was missing may have come since. */
    g_autofree char *name =
        g_strdup_printf("debuginfod/%s/%d/%d%d", copies->build_id, part, has_program, has_debug);
    struct td_bytes elf = recall(remote, name);
    return elf.data ? elf : keep(remote, name, write_part(remote, binary, copies->build_id, part));
}

static bool open_part(void *context, struct td_bytes build_id, enum td_binary_part part,
                      struct td_bytes *elf, G_GNUC_UNUSED struct td_error *err)
{
    *elf = TD_NO_BYTES;
    if (!td_is_hex_id(build_id))
        return true;
    g_autofree char *id = unpadded(build_id);
    struct td_heap *heap = td_heap_new(HEADERS_MEMORY);
    struct copies copies =
        get_copies(context, id, part == TD_UNWIND_PART ? EXECUTABLE : DEBUGINFO, heap);
    *elf = make_part(context, &copies, part);
    td_heap_free(heap);
    return true;
}

/* Names. */

typedef TD_VEC(struct td_lookup *) lookup_list;

static void name_lookups(struct td_remote *remote, struct td_bytes build_id,
                         const lookup_list *lookups, struct td_arena *arena)
{
    g_autofree char *id = unpadded(build_id);
    struct td_heap *heap = td_heap_new(td_heap_left(arena->heap));
    struct copies copies = get_copies(remote, id, DEBUGINFO, heap);
    struct td_symbol_file whole = td_symbol_file_make(heap);
    for (int copy = 0; copy < COPIES; copy++) {
        struct td_error err;
        struct td_symbol_file file = td_symbol_file_make(heap);
        if (!copies.bytes[copy].data)
            continue;
        if (td_elf_read(copies.bytes[copy], &limits, &file, &err))
            td_symbol_file_complete(&whole, &file);
        else
            log_unusable(remote, id, &err);
    }
    TD_VEC_EACH(lookup, lookups)
        td_symbol_file_answer(&whole, *lookup, arena);
    td_heap_free(heap);
}

static bool find_names(void *context, struct td_lookup *lookups, size_t count,
                       struct td_arena *arena, G_GNUC_UNUSED struct td_error *err)
{
    struct td_dict by_id = td_dict_make(arena->heap, sizeof(lookup_list));
    for (size_t i = 0; i < count; i++) {
        if (!td_is_hex_id(lookups[i].build_id))
            continue;
        lookup_list *list = td_dict_put(&by_id, lookups[i].build_id, NULL);
        TD_VEC_PUSH(arena->heap, list) = &lookups[i];
    }
    for (size_t i = 0; i < td_dict_count(&by_id); i++)
        name_lookups(context, td_dict_key(td_dict_at(&by_id, i)), td_dict_at(&by_id, i), arena);
    return true;
}

static void end_trace(void *context)
{
    struct td_remote *remote = context;
    g_hash_table_remove_all(remote->open);
    td_debuginfod_reset(remote->client);
}

struct td_symbol_source td_remote_source(struct td_remote *remote)
{
    if (!remote)
        return (struct td_symbol_source){0};
    return (struct td_symbol_source){
        .find = find_names, .open = open_part, .end = end_trace, .context = remote};
}
