/* perf quotes nothing, and its separator can also be the decimal mark or stand in an event's name.
 * So a line is matched whole, by the shapes of its fields, and not split. */
#include "codec/formats/results/stat_fields.h"
#include "codec/formats/results/stat_text.h"

enum {
    LONGEST_LINE = 2048, /* a longer one is the workload's */
    MAX_SEPARATORS = 32, /* that are tried */
};

/* In these, ~ stands for the separator. The groups are in the order of enum td_stat_field. */
static const char line_shape[] =
    "^ *(?:(\\d+\\.\\d{9}|summary)~)?"
    "(?:(CPU\\d+|[SN]\\d+(?:-[A-Z]+\\d+)*(?:~\\d+)?|.{1,32}?-\\d+)~)??"
    "(<not counted>|<not supported>|\\d+(?:[.,]\\d\\d)?)~((?:(?!~)\\D)*)~"
    "%s"
    "(?:~\\d+[.,]\\d\\d%%)?~(\\d+)~(\\d{1,3}[.,]\\d\\d)(?:~|$)";
static const char event_and_cgroup_shape[] = "([\\w.-]+/[^/]*/(?:(?!~).)*|(?:(?!~).)+)(?:~(.*?))??";
/* Where the separator stands in events' names, no cgroup can be told from them. */
static const char event_shape[] = "(.+?)()";
/* What is left of a damaged count: its end, or its value, unit and event. */
static const char remnant_shape[] = "~\\d{4,}~\\d{1,3}[.,]\\d\\d(?:~|$)|"
                                    "\\d(?! )~(?:msec|ns|Joules|MiB|)~[A-Za-z][\\w:/-]*~.*~";
static const char separator_shape[] = "(\\D{1,8}?)\\d++\\1\\d{1,3}[.,]\\d\\d(?:\\1|$)";

static GRegex *compile(const char *shape, const char *separator)
{
    g_autofree char *escaped = g_regex_escape_string(separator, -1);
    g_auto(GStrv) parts = g_strsplit(shape, "~", -1);
    g_autofree char *pattern = g_strjoinv(escaped, parts);
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

static GRegex *compile_line(const char *separator)
{
    bool is_in_names = strlen(separator) == 1 && strchr(":-_./", *separator);
    g_autofree char *shape =
        g_strdup_printf(line_shape, is_in_names ? event_shape : event_and_cgroup_shape);
    return compile(shape, separator);
}

/* Without its line end. The caller frees it. */
static char *take_line(struct td_bytes *rest)
{
    struct td_bytes line = td_bytes_trim_end(td_bytes_take_line(rest));
    return g_strndup((const char *)line.data, line.size <= LONGEST_LINE ? line.size : 0);
}

/* That of the first count, or NULL. The caller frees it. */
static char *find_separator(const char *text)
{
    g_autoptr(GRegex) shape = g_regex_new(separator_shape, G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) tried =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_regex_unref);
    for (struct td_bytes rest = td_str(text);
         rest.size && g_hash_table_size(tried) < MAX_SEPARATORS;) {
        g_autofree char *line = take_line(&rest);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(shape, line, 0, &match))
            continue;
        g_autofree char *separator = g_match_info_fetch(match, 1);
        if (!g_utf8_validate(separator, -1, NULL))
            continue;
        if (!g_hash_table_contains(tried, separator))
            g_hash_table_insert(tried, g_strdup(separator), compile_line(separator));
        if (g_regex_match(g_hash_table_lookup(tried, separator), line, 0, NULL))
            return g_steal_pointer(&separator);
    }
    return NULL;
}

bool td_stat_csv_recognise(const char *head)
{
    g_autofree char *separator = find_separator(head);
    return separator;
}

struct reader {
    struct td_counts *counts;
    const char *separator;
    const GRegex *count, *remnant;
};

/* Other lines are derived metrics, or the workload's. But a damaged count must not pass for one of
 * those, since a sum would then lack a part. */
static bool read_line(const struct reader *reader, const char *line, bool is_cut,
                      struct td_error *err)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (g_str_has_prefix(line, TD_STAT_HEADER))
        return td_stat_take_header(reader->counts, err);
    if (g_regex_match(reader->count, line, 0, &match)) {
        char *fields[TD_STAT_FIELDS];
        for (int field = 0; field < TD_STAT_FIELDS; field++)
            fields[field] = g_match_info_fetch(match, field + 1);
        return td_stat_take_fields(reader->counts, fields, err);
    }
    if (is_cut && strstr(line, reader->separator) && strchr(" 0123456789<CSN", *line) &&
        !g_str_has_prefix(line, reader->separator))
        return td_fail(err, TD_E_TRUNCATED, "it is cut off");
    return !g_regex_match(reader->remnant, line, 0, NULL) ||
           td_fail(err, TD_E_MALFORMED,
                   "the count cannot be read; did the workload write into it, or a spreadsheet "
                   "save it? "
                   "Send what `perf stat -o FILE` writes");
}

bool td_stat_csv_read(const char *text, struct td_results *out, struct td_error *err)
{
    g_autofree char *separator = find_separator(text);
    if (!separator)
        return td_fail(err, TD_E_MALFORMED, "no line is a count");
    g_autoptr(GRegex) count = compile_line(separator);
    g_autoptr(GRegex) remnant = compile(remnant_shape, separator);
    g_auto(td_counts) counts = td_counts_make(out);
    const struct reader reader = {&counts, separator, count, remnant};
    struct td_bytes rest = td_str(text);
    for (size_t number = 1; rest.size; number++) {
        g_autofree char *line = take_line(&rest);
        if (!read_line(&reader, line, !rest.size && !g_str_has_suffix(text, "\n"), err))
            return td_fail_within(err, "line %zu", number);
    }
    return td_counts_flush(&counts, err);
}
