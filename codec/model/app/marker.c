/*           older                 newer                             Android
 * begin     B|pid|H:name          B|pid|H:name|M62[|args]           B|pid|name
 * end       E|pid|                E|pid|M62                         E[|pid]
 * async     S|pid|H:name id       S|pid|H:name|id|M62[|args]        S|pid|name|id; F ends each
 *                                                                   G|pid|track|name|id; H ends it
 * counter   C|pid|H:name value    C|pid|H:name|value|M62            C|pid|name|value
 * instant                                                           I|pid|name, N|pid|track|name
 *
 * Names contain bars and blanks, so the pid is taken from the left and the rest from the right. */
#include "codec/model/app/marker.h"

#include "codec/model/decimal.h"

#include <float.h>
#include <glib.h>
#include <math.h>

static const struct phase {
    enum td_marker_kind kind;
    bool has_track, has_number;
} phases[128] = {
    ['B'] = {TD_MARKER_BEGIN, false, false},      ['E'] = {TD_MARKER_END, false, false},
    ['S'] = {TD_MARKER_ASYNC_BEGIN, false, true}, ['F'] = {TD_MARKER_ASYNC_END, false, true},
    ['G'] = {TD_MARKER_ASYNC_BEGIN, true, true},  ['H'] = {TD_MARKER_ASYNC_END, true, true},
    ['I'] = {TD_MARKER_INSTANT, false, false},    ['N'] = {TD_MARKER_INSTANT, true, false},
    ['C'] = {TD_MARKER_COUNTER, false, true},
};

/* A level letter, then two digits for each tag. */
static bool is_level_and_tags(struct td_bytes part)
{
    if (part.size < 3 || part.size % 2 == 0 || !part.data[0] || !strchr("DICM", part.data[0]))
        return false;
    for (size_t i = 1; i < part.size; i++)
        if (!g_ascii_isdigit(part.data[i]))
            return false;
    return true;
}

/* Without this, one slice would have a different name on each OS version. */
static struct td_bytes strip_suffix(struct td_bytes body, struct td_marker *marker)
{
    struct td_bytes before = body, part;
    while (td_bytes_split_last(before, '|', &before, &part)) {
        if (is_level_and_tags(part)) {
            struct td_bytes rest = td_bytes_skip(body, before.size + 1 + part.size + 1);
            marker->level_and_tags = part;
            marker->args = rest.size ? rest : TD_NO_BYTES;
            return td_bytes_trim_end(before);
        }
    }
    return body;
}

/* "60.000000" and "1e+06" are whole numbers. Any other keeps its digits, so none is rounded. */
static bool parse_decimal(struct td_bytes text, struct td_marker *marker)
{
    double value = td_decimal_value(text);
    if (isnan(value))
        return false;
    struct td_bytes trimmed = text, whole, fraction;
    while (td_bytes_ends(trimmed, "0"))
        trimmed.size--;
    if (td_bytes_split(trimmed, ".", &whole, &fraction) && !fraction.size &&
        td_parse_int(whole, &marker->number))
        return true;
    if (text.size <= DBL_DIG && fabs(value) < 0x1p53 && value == trunc(value))
        marker->number = (int64_t)value;
    else
        marker->decimal = text;
    return true;
}

/* The number follows the last bar or blank; with neither, it is all there is. */
static bool take_number(struct td_bytes *body, struct td_marker *marker)
{
    size_t start = body->size;
    while (start && body->data[start - 1] != '|' && body->data[start - 1] != ' ')
        start--;
    struct td_bytes digits = td_bytes_skip(*body, start);
    *body = td_bytes_trim_end(td_bytes_head(*body, start ? start - 1 : 0));
    return td_parse_int(digits, &marker->number) ||
           (marker->kind == TD_MARKER_COUNTER && parse_decimal(digits, marker));
}

/* Cuts "[chain,span,parent]#", all in hex, out of "H:[...]#name". */
static void cut_chain_id(struct td_marker *marker)
{
    struct td_bytes ids, rest;
    if (!td_bytes_starts(marker->name, "H:[") ||
        !td_bytes_split(td_bytes_skip(marker->name, 3), "]#", &ids, &rest))
        return;
    size_t commas = 0;
    for (size_t i = 0; i < ids.size; i++) {
        if (ids.data[i] == ',')
            commas++;
        else if (!g_ascii_isxdigit(ids.data[i]))
            return;
    }
    if (commas == 2) {
        marker->prefix = td_bytes_head(marker->name, 2);
        marker->name = rest;
    }
}

static bool parse_body(struct td_bytes body, const struct phase *phase, struct td_marker *marker)
{
    if (phase->has_track && !td_bytes_split(body, "|", &marker->track, &body))
        return false;
    if (td_bytes_starts(body, "H:"))
        body = strip_suffix(body, marker);
    if (phase->has_number && !take_number(&body, marker))
        return false;
    marker->name = body;
    cut_chain_id(marker);
    return true;
}

static struct td_marker parse_clock_sync(struct td_bytes text)
{
    struct td_marker marker = {.kind = TD_MARKER_CLOCK_SYNC};
    struct td_bytes before, ms;
    if (!td_bytes_split(text, "realtime_ts=", &before, &ms) || !td_parse_int(ms, &marker.number))
        marker.number = 0;
    return marker;
}

struct td_marker td_marker_parse(struct td_bytes text)
{
    static const struct td_marker unreadable = {.kind = TD_MARKER_UNREADABLE};
    text = td_bytes_trim_end(text);
    if (!text.size || text.data[0] >= G_N_ELEMENTS(phases))
        return unreadable;
    if (text.size > 1 && text.data[1] != '|')
        return td_bytes_starts(text, "trace_event_clock_sync:") ? parse_clock_sync(text)
                                                                : unreadable;

    const struct phase *phase = &phases[text.data[0]];
    struct td_marker marker = {.kind = phase->kind};
    struct td_bytes pid_text = td_bytes_skip(text, 2), body = TD_NO_BYTES;
    bool has_body = td_bytes_split(pid_text, "|", &pid_text, &body);
    int64_t pid = 0;
    bool has_pid = td_parse_int(pid_text, &pid) && pid >= 0 && pid <= INT32_MAX;
    marker.pid = has_pid ? (int32_t)pid : 0;
    if (phase->kind == TD_MARKER_END)
        return marker;
    return has_pid && has_body && parse_body(body, phase, &marker) ? marker : unreadable;
}
