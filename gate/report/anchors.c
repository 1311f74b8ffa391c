#include "gate/report/anchors.h"

#include <inttypes.h>

/* As percent-encoding, but with "~", which no browser or chat program decodes on the way. */
static const char *encoded(GPtrArray *pool, const char *name)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        if (g_ascii_isalnum(*at) || strchr("-_./", *at))
            g_string_append_c(text, *at);
        else
            g_string_append_printf(text, "~%02X", (guchar)*at);
    }
    return td_say(pool, "%s", text->str);
}

static const char *anchor_of(GPtrArray *pool, const char *kind,
                             const struct td_metric_result *metric)
{
    return td_say(pool, "%s:%s:%s", kind, encoded(pool, metric->scenario),
                  encoded(pool, metric->name));
}

const char *td_metric_anchor(GPtrArray *pool, const struct td_metric_result *metric)
{
    return anchor_of(pool, "metric", metric);
}

const char *td_plot_anchor(GPtrArray *pool, const struct td_metric_result *metric)
{
    return anchor_of(pool, "plot", metric);
}

const char *td_scenario_anchor(GPtrArray *pool, const char *scenario)
{
    return td_say(pool, "scenario:%s", encoded(pool, scenario));
}

const char *td_run_anchor(GPtrArray *pool, int64_t run_id)
{
    return td_say(pool, "run:%" PRId64, run_id);
}

const char *td_heading_anchor(GPtrArray *pool, const char *phrase)
{
    g_autofree char *words = g_strdup(td_unquoted(pool, phrase));
    words[0] = g_ascii_tolower(words[0]);
    return encoded(pool, g_strdelimit(words, " ", '-'));
}

const char *td_say_link_to(GPtrArray *pool, const char *anchor, const char *phrase)
{
    return td_say_link(pool, td_say(pool, "#%s", anchor), phrase);
}
