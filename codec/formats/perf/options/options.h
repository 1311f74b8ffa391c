/* The options of the recorders, as tables, and the reading of a command line by them.
 *
 * The tables are constant. Safe on any thread. */
#ifndef TD_OPTIONS_H
#define TD_OPTIONS_H

#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>

/* Numbers follow the other single values, and lists come last. */
enum td_option_kind {
    TD_OPTION_SWITCH,   /* true or false */
    TD_OPTION_TEXT,     /* one word */
    TD_OPTION_OPTIONAL, /* true, or text that is attached to the flag */
    TD_OPTION_INTEGER,
    TD_OPTION_DECIMAL,
    TD_OPTION_SIZE,     /* bytes; written with K, M or G, which are powers of 1024 */
    TD_OPTION_INTEGERS, /* a set: separated by commas, ranges such as 0-3 allowed */
    TD_OPTION_WORDS,    /* a list, separated by commas */
    TD_OPTION_REPEATED, /* a list with one text for each use of the flag */
};

/* Lists of keys and choices are separated by spaces. */
struct td_option {
    const char *flag, *alias; /* alias: another spelling, or NULL */
    const char *key;
    enum td_option_kind kind;
    const char *fallback; /* the default, as it would be typed; it yields to a conflicting key */
    const char *fallback_unless; /* a key that it also yields to */
    bool compared;               /* it changes the numbers, and the events' attrs do not show it */

    /* What the recorder accepts. A stored command line is not held to it: versions differ. */
    double min, max; /* of a number or each of a set; no limit if max is 0 */
    bool power_of_two;
    const char *choices;   /* of a text or each of a list */
    const char *pattern;   /* a regular expression for all of the value */
    const char *conflicts; /* keys that must not be set with it; listed on both sides */
    const char *needs;     /* keys of which one must be set with it */
    bool global;           /* it stands before the word "record" */
};

struct td_recorder {
    const char *name;
    const struct td_option *options;
    size_t option_count;
    bool git_style; /* takes -ag, -F99, --freq=99, --fre 99 and --no-FLAG */
};

extern const struct td_recorder td_hiperf, td_linux_perf, td_simpleperf;

/* Gives an object with a member for every key: null where there is neither a value nor a default,
 * and the text as typed where it is not of the option's kind. "command" lists what was launched,
 * and "other_options" the words that the table does not explain.
 * `arguments` is valid UTF-8 and ends with NULL. The caller deletes the result. */
cJSON *td_options_parse(const struct td_recorder *recorder, char *const *arguments);

/* Whether the member is there, and not null, false or an empty list. */
bool td_option_is_set(const cJSON *settings, const char *key);

#endif
