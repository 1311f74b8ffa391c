#include "base/files/wrappers/wrapper.h"

#include <glib.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    LONGEST_PROGRESS = 4096,
};

static bool is_gzip(struct td_bytes file)
{
    return td_bytes_starts(file, "\x1f\x8b");
}

static bool is_zlib(struct td_bytes file)
{
    return td_bytes_starts(file, "\x78\x01") || td_bytes_starts(file, "\x78\x5e") ||
           td_bytes_starts(file, "\x78\x9c") || td_bytes_starts(file, "\x78\xda");
}

static bool inflate_all(z_stream *stream, struct td_bytes file, struct td_expansion *out,
                        struct td_error *err)
{
    for (struct td_bytes rest = file;;) {
        stream->next_in = rest.data;
        stream->avail_in = (uInt)MIN(rest.size, UINT_MAX);
        stream->next_out = out->buffer;
        stream->avail_out = TD_EXPANSION_STEP;
        int status = inflate(stream, Z_NO_FLUSH);
        rest = td_bytes_skip(rest, (size_t)(stream->next_in - rest.data));
        size_t consumed = file.size - rest.size;

        if (status == Z_BUF_ERROR)
            return td_fail(err, TD_E_TRUNCATED, "it ends early, after %zu bytes", consumed);
        if (status != Z_OK && status != Z_STREAM_END)
            return td_fail(err, TD_E_MALFORMED, "%s at byte %zu",
                           stream->msg ? stream->msg : "unreadable", consumed);
        if (!td_expansion_add(out, TD_EXPANSION_STEP - stream->avail_out, consumed, err))
            return false;
        if (status == Z_STREAM_END && !is_gzip(rest) && !is_zlib(rest) &&
            td_expansion_skip_tail(out, rest))
            return true;
        if (status == Z_STREAM_END) /* streams can be concatenated */
            inflateReset(stream);
    }
}

static bool expand_deflate(struct td_bytes file, struct td_expansion *out, struct td_error *err)
{
    z_stream stream = {0};
    if (inflateInit2(&stream, MAX_WBITS + 32 /* a gzip or a zlib header */) != Z_OK)
        return td_fail(err, TD_E_SYSTEM, "cannot start zlib");
    bool ok = inflate_all(&stream, file, out, err);
    inflateEnd(&stream);
    return ok;
}

/* On standard output, `hitrace -z` and `atrace -z` print their progress before the stream. */
static struct td_bytes after_progress(struct td_bytes file, const char *last_line)
{
    struct td_bytes progress, rest;
    if (!td_bytes_split(td_bytes_head(file, LONGEST_PROGRESS), last_line, &progress, &rest) ||
        !g_utf8_validate_len((const char *)progress.data, progress.size, NULL))
        return TD_NO_BYTES;
    return td_bytes_skip(file, (size_t)(rest.data - file.data));
}

static bool is_console_zlib(struct td_bytes file)
{
    return is_zlib(after_progress(file, "TRACE:\n"));
}

static bool expand_console_zlib(struct td_bytes file, struct td_expansion *out,
                                struct td_error *err)
{
    return expand_deflate(after_progress(file, "TRACE:\n"), out, err);
}

/* A terminal, as in `adb shell` before Android 7, puts a CR before each LF, even inside the
 * stream. Windows adds a second, which comes off as another layer. */
static bool is_terminal_zlib(struct td_bytes file)
{
    return is_zlib(after_progress(file, "TRACE:\r\n")) ||
           is_zlib(after_progress(file, "TRACE:\r\r\n"));
}

static bool remove_returns(struct td_bytes file, struct td_expansion *out, struct td_error *err)
{
    for (size_t at = 0; at < file.size;) {
        size_t size = 0;
        for (; at < file.size && size < TD_EXPANSION_STEP; at++)
            if (!td_bytes_starts(td_bytes_skip(file, at), "\r\n"))
                out->buffer[size++] = file.data[at];
        if (!td_expansion_add(out, size, at, err))
            return false;
    }
    return true;
}

const struct td_wrapper td_gzip_wrapper = {"gzip", ".gz", is_gzip, expand_deflate};
const struct td_wrapper td_zlib_wrapper = {"zlib", "", is_zlib, expand_deflate};
const struct td_wrapper td_console_zlib_wrapper = {"zlib", "", is_console_zlib,
                                                   expand_console_zlib};
const struct td_wrapper td_terminal_wrapper = {"CRLF", "", is_terminal_zlib, remove_returns};
