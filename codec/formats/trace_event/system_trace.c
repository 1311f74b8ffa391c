/* The string can be most of the file. So it is unescaped some lines at a time, into a spool file.
 */
#include "codec/formats/trace_event/system_trace.h"

#include "base/spool.h"
#include "codec/core/json_stream.h"
#include "codec/core/scratch.h"
#include "codec/formats/ftrace/text/text.h"

#include <inttypes.h>
#include <unistd.h>

/* Up to an escaped newline or the closing quote; empty if there is neither. */
static struct td_bytes first_lines(struct td_bytes text)
{
    size_t end = 0;
    for (size_t at = 0; at < text.size && end < TD_TASK_BYTES; at++) {
        if (text.data[at] == '"')
            return td_bytes_head(text, at);
        if (text.data[at] == '\\' && ++at < text.size && text.data[at] == 'n')
            end = at + 1;
    }
    return td_bytes_head(text, end);
}

struct output {
    int fd;
    struct td_error error;
};

static bool write_text(void *context, const struct td_json_value *value)
{
    struct output *output = context;
    return td_spool_write(output->fd, value->text, &output->error);
}

static bool unescape(struct td_trace *trace, struct td_bytes lines, int fd, struct td_error *err)
{
    static const char *const paths[] = {"[]"};
    struct output output = {.fd = fd};
    struct td_json *json =
        td_json_open(trace->heap, (struct td_json_reader){paths, 1, write_text, &output, false});
    td_json_feed(json, td_str("[\""));
    td_json_feed(json, lines);
    td_json_feed(json, td_str("\"]"));
    if (td_json_close(json))
        return td_trace_check(trace, 0, err);
    if (output.error.code == TD_OK)
        return td_fail(err, TD_E_MALFORMED,
                       "systemTraceEvents is not a JSON string, somewhere after byte %" PRIu64,
                       td_trace_offset(trace, lines.data));
    *err = output.error;
    return false;
}

static GMappedFile *spool_text(struct td_trace *trace, struct td_bytes string, struct td_error *err)
{
    int fd = td_spool_open(trace->options->spool_dir, err);
    if (fd < 0)
        return NULL;
    bool ok = true;
    for (struct td_bytes rest = td_bytes_skip(string, 1), lines;
         ok && (lines = first_lines(rest)).size; rest = td_bytes_skip(rest, lines.size))
        ok = unescape(trace, lines, fd, err);
    GMappedFile *text = ok ? td_spool_map(fd, err) : NULL;
    close(fd);
    return text;
}

bool td_system_trace_decode(struct td_trace *trace, struct td_bytes string, struct td_error *err)
{
    g_autoptr(GMappedFile) file = spool_text(trace, string, err);
    if (!file)
        return false;
    struct td_bytes text = td_mapped_bytes(file);
    if (td_text_recognise(text))
        return td_text_decode(trace, text, err);
    td_trace_count(trace, TD_Q_SKIPPED_RECORDS, "systemTraceEvents", text.size > 0);
    return true;
}
