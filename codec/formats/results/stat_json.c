/* Read as pairs, not as JSON: perf's versions leave braces open, lose commas, and write the
 * locale's decimal comma. */
#include "codec/formats/results/stat_fields.h"
#include "codec/formats/results/stat_text.h"

static const char token_pattern[] =
    "\\{|^" TD_STAT_HEADER "|\"([\\w-]++)\" *+: *+(?|\"([^\"\\n]*+)\"|(\\d++(?:[.,]\\d++)?))";

static const struct {
    const char *key;
    enum td_stat_field field;
} keys[] = {
    {"interval", TD_STAT_INTERVAL},
    {"timestamp", TD_STAT_INTERVAL},
    {"cpu", TD_STAT_PLACE},
    {"core", TD_STAT_PLACE},
    {"cache", TD_STAT_PLACE},
    {"cluster", TD_STAT_PLACE},
    {"die", TD_STAT_PLACE},
    {"socket", TD_STAT_PLACE},
    {"node", TD_STAT_PLACE},
    {"thread", TD_STAT_PLACE},
    {"counter-value", TD_STAT_VALUE},
    {"unit", TD_STAT_UNIT},
    {"event", TD_STAT_EVENT},
    {"cgroup", TD_STAT_CGROUP},
    {"event-runtime", TD_STAT_RUNNING},
    {"runtime", TD_STAT_RUNNING},
    {"pcnt-running", TD_STAT_PERCENT},
};

bool td_stat_json_recognise(const char *head)
{
    return strstr(head, "\"counter-value\"");
}

/* An object without a count holds a derived metric, or is the workload's. */
static bool end_object(struct td_counts *counts, char *fields[TD_STAT_FIELDS], struct td_error *err)
{
    if (fields[TD_STAT_VALUE])
        return td_stat_take_fields(counts, fields, err);
    for (int field = 0; field < TD_STAT_FIELDS; field++)
        g_clear_pointer(&fields[field], g_free);
    return true;
}

static bool read_token(struct td_counts *counts, char *fields[TD_STAT_FIELDS],
                       const GMatchInfo *match, struct td_error *err)
{
    g_autofree char *token = g_match_info_fetch(match, 0);
    if (*token != '"')
        return end_object(counts, fields, err) &&
               (*token == '{' || td_stat_take_header(counts, err));
    g_autofree char *key = g_match_info_fetch(match, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        char **field = &fields[keys[i].field];
        if (!g_str_equal(key, keys[i].key))
            continue;
        if (*field && keys[i].field == TD_STAT_VALUE && !end_object(counts, fields, err))
            return false; /* the brace is missing */
        if (!*field)
            *field = g_match_info_fetch(match, 2);
    }
    return true;
}

bool td_stat_json_read(const char *text, struct td_results *out, struct td_error *err)
{
    g_autoptr(GRegex) token = g_regex_new(token_pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_auto(td_counts) counts = td_counts_make(out);
    char *fields[TD_STAT_FIELDS] = {0};
    for (g_regex_match(token, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        if (!read_token(&counts, fields, match, err))
            return false;
    if (!end_object(&counts, fields, err))
        return false;
    const char *last_object = strrchr(text, '{');
    if (last_object && !strpbrk(last_object, "}\n"))
        return td_fail(err, TD_E_TRUNCATED, "the last line is cut off");
    return td_counts_flush(&counts, err) &&
           (counts.runs ||
            td_fail(err, TD_E_MALFORMED, "no count can be read; send the file as perf wrote it"));
}
