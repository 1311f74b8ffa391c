#include "base/files/wrappers/unpack.h"

#include "base/files/wrappers/wrapper.h"
#include "base/spool.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_LAYERS = 4,
};

static const struct td_wrapper *const wrappers[] = {
    &td_tar_wrapper, /* first: it starts with a name, which can look like anything */
    &td_gzip_wrapper,  &td_zlib_wrapper,         &td_zstd_wrapper,     &td_zip_wrapper,
    &td_utf16_wrapper, &td_console_zlib_wrapper, &td_terminal_wrapper,
};

static void clear_member(void *member)
{
    g_free(((struct td_member *)member)->name);
}

GArray *td_members_new(void)
{
    GArray *members = g_array_new(false, false, sizeof(struct td_member));
    g_array_set_clear_func(members, clear_member);
    return members;
}

static bool check_capacity(const struct td_expansion *out, struct td_error *err)
{
    uint64_t capacity = td_spool_capacity(out->fd);
    return out->packed_size + out->size <= capacity ||
           td_fail(err, TD_E_TOO_LARGE,
                   "packed and unpacked, it needs more than the %" PRIu64
                   " bytes that the whole disk of --spool-dir holds",
                   capacity);
}

/* A full disk is waited out, but no wait makes it larger. So after a failed write the rest is still
 * counted, to tell the two apart. */
static bool keep(struct td_expansion *out, struct td_bytes piece, struct td_error *err)
{
    return (out->unwritten.code == TD_OK && td_spool_write(out->fd, piece, &out->unwritten)) ||
           check_capacity(out, err);
}

bool td_expansion_add(struct td_expansion *out, size_t size, uint64_t consumed,
                      struct td_error *err)
{
    const struct td_unpack_options *options = out->options;
    out->size += size;
    return options->check(options->context, MIN(consumed, out->outer_size), out->size, err) &&
           keep(out, td_bytes(out->buffer, size), err);
}

static bool is_console_text(struct td_bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' && !g_ascii_isspace(text.data[i]) && text.data[i] != '\033')
            return false;
    return g_utf8_validate_len((const char *)text.data, text.size, NULL);
}

bool td_expansion_skip_tail(struct td_expansion *out, struct td_bytes rest)
{
    struct td_bytes text = td_bytes_trim_end(rest);
    if (!text.size)
        return true;
    if (!out->options->skipped_bytes || !is_console_text(text))
        return false;
    *out->options->skipped_bytes += rest.size;
    return true;
}

static const struct td_wrapper *wrapper_of(struct td_bytes file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++)
        if (wrappers[i]->recognise(file))
            return wrappers[i];
    return NULL;
}

const char *td_wrapper_extension(struct td_bytes head)
{
    const struct td_wrapper *wrapper = wrapper_of(head);
    return wrapper ? wrapper->extension : "";
}

static int open_destination(const char *spool_dir, struct td_error *err)
{
    if (spool_dir)
        return td_spool_open(spool_dir, err);
    int fd = memfd_create("tracedock", MFD_CLOEXEC);
    if (fd < 0)
        td_fail(err, TD_E_SYSTEM, "cannot create a file in memory: %s", g_strerror(errno));
    return fd;
}

static GMappedFile *expand(const struct td_wrapper *wrapper, struct td_bytes file,
                           struct td_bytes outer, const struct td_unpack_options *options,
                           struct td_error *err)
{
    int fd = open_destination(options->spool_dir, err);
    if (fd < 0)
        return NULL;
    g_autofree uint8_t *buffer = g_malloc(TD_EXPANSION_STEP);
    struct td_expansion out = {.options = options,
                               .fd = fd,
                               .outer_size = outer.size,
                               .packed_size =
                                   outer.size + (file.data == outer.data ? 0 : file.size),
                               .buffer = buffer};
    GMappedFile *content = NULL;
    bool ok = wrapper->expand(file, &out, err);
    if (ok && out.unwritten.code != TD_OK)
        ok = td_fail(err, out.unwritten.code, "%s", out.unwritten.message);
    if (ok)
        content = td_spool_map(fd, err);
    else
        td_fail_within(err, "the %s wrapper", wrapper->name);
    close(fd);
    return content;
}

GMappedFile *td_wrapper_expand(const struct td_wrapper *wrapper, struct td_bytes file,
                               const struct td_unpack_options *options, struct td_error *err)
{
    return expand(wrapper, file, file, options, err);
}

bool td_unpack_wrappers(struct td_bytes file, const struct td_unpack_options *options,
                        GMappedFile **content, struct td_error *err)
{
    g_autoptr(GMappedFile) mapped = NULL;
    struct td_bytes layer = file;
    const struct td_wrapper *wrapper = NULL;
    for (int layers = 0; (wrapper = wrapper_of(layer)); layers++) {
        if (layers == MAX_LAYERS)
            return td_fail(err, TD_E_TOO_LARGE, "it is over the limit of %d nested wrappers",
                           MAX_LAYERS);
        GMappedFile *inner = expand(wrapper, layer, file, options, err);
        if (!inner)
            return false;
        g_clear_pointer(&mapped, g_mapped_file_unref);
        mapped = inner;
        layer = td_mapped_bytes(mapped);
        if (options->members && options->members->len > 1)
            break;
        if (options->members)
            g_array_set_size(options->members, 0);
    }
    *content = g_steal_pointer(&mapped);
    return true;
}
