#include "codec/formats/wrappers/unwrap.h"

#include "base/spool.h"
#include "codec/formats/wrappers/wrapper.h"

#include <glib.h>
#include <unistd.h>

enum {
    MAX_LAYERS = 4,
};

static const struct td_wrapper *const wrappers[] = {
    &td_gzip_wrapper, &td_zlib_wrapper,  &td_zstd_wrapper,         &td_zip_wrapper,
    &td_tar_wrapper,  &td_utf16_wrapper, &td_console_zlib_wrapper,
};

bool td_expansion_add(struct td_expansion *out, size_t size, uint64_t consumed,
                      struct td_error *err)
{
    out->size += size;
    return td_trace_check_expansion(out->trace, MIN(consumed, out->outer_size), out->size, err) &&
           td_spool_write(out->fd, td_bytes(out->buffer, size), err) &&
           td_trace_check(out->trace, 0, err);
}

static const struct td_wrapper *wrapper_of(struct td_bytes file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++)
        if (wrappers[i]->recognise(file))
            return wrappers[i];
    return NULL;
}

static GMappedFile *expand(struct td_trace *trace, const struct td_wrapper *wrapper,
                           struct td_bytes file, uint64_t outer_size, struct td_error *err)
{
    int fd = td_spool_open(trace->options->spool_dir, err);
    if (fd < 0)
        return NULL;
    g_autofree uint8_t *buffer = g_malloc(TD_EXPANSION_STEP);
    struct td_expansion out = {
        .trace = trace, .fd = fd, .outer_size = outer_size, .buffer = buffer};
    GMappedFile *content = NULL;
    if (wrapper->expand(file, &out, err))
        content = td_spool_map(fd, err);
    else
        td_fail_within(err, "the %s wrapper", wrapper->name);
    close(fd);
    return content;
}

/* Offsets and progress count in the content while it is decoded. */
static bool decode_content(struct td_trace *trace, struct td_bytes content, td_file_decoder *decode,
                           struct td_error *err)
{
    struct td_bytes outer = trace->file;
    uint64_t outer_done = trace->bytes_done;
    trace->file = content;
    trace->bytes_done = 0;
    bool ok = decode(trace, content, err);
    trace->file = outer;
    trace->bytes_done = outer_done;
    return ok;
}

bool td_unwrap(struct td_trace *trace, struct td_bytes file, td_file_decoder *decode,
               struct td_error *err)
{
    g_autoptr(GMappedFile) mapped = NULL;
    struct td_bytes content = file;
    const struct td_wrapper *wrapper = NULL;
    for (int layers = 0; (wrapper = wrapper_of(content)); layers++) {
        if (layers == MAX_LAYERS)
            return td_fail(err, TD_E_TOO_LARGE, "it is over the limit of %d nested wrappers",
                           MAX_LAYERS);
        GMappedFile *inner = expand(trace, wrapper, content, file.size, err);
        if (!inner)
            return false;
        g_clear_pointer(&mapped, g_mapped_file_unref);
        mapped = inner;
        content = td_mapped_bytes(mapped);
    }
    return mapped ? decode_content(trace, content, decode, err) : decode(trace, file, err);
}
