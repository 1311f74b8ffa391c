/* What both recorders' settings share: the spelling of names, and the limits in a td_option.
 * Lists of names are separated by spaces. */
#ifndef TD_RECIPE_CHECK_H
#define TD_RECIPE_CHECK_H

#include "base/json.h"
#include "codec/formats/perf/options/options.h"

#include <glib.h>

#define TD_BAD_RECIPE(err, ...) td_fail(err, TD_E_BAD_RECIPE, __VA_ARGS__)

/* The device's kernel, on which some limits depend. */
enum td_kernel {
    TD_KERNEL_LINUX,
    TD_KERNEL_HONGMENG,
};

/* Ends a message about a limit that only Linux has. */
#define TD_OR_HONGMENG ", or give the recipe \"kernel\": \"hongmeng\" if that is the device's"

/* The one of `names` that `given` spells, whatever its case, underscores and dashes; the caller
 * frees it. An entry "name=other" gives `name` for either. Fails by naming the nearest. */
char *td_recipe_name(const char *given, const char *names, const char *what, struct td_error *err);

/* A copy of `object` with its keys spelt as in `names`, and without nulls. */
cJSON *td_recipe_members(const cJSON *object, const char *names, struct td_error *err);

/* A copy of a list, or a list of the one value. */
cJSON *td_recipe_list(const cJSON *value);

/* Text as it is and anything else as JSON. The caller frees it. */
char *td_recipe_text(const cJSON *value);

/* These hold one value to an option's range, or to its choices and pattern. */
bool td_check_number(const struct td_option *option, const char *text, double *number,
                     struct td_error *err);
bool td_check_word(const struct td_option *option, const char *text, struct td_error *err);

/* Whether one of `keys` has a value other than false, zero or empty. */
bool td_any_is_set(const cJSON *settings, const char *keys);

/* Holds `settings` to an option's conflicts and needs. Without a key, these always apply. */
bool td_check_relations(const struct td_option *option, const cJSON *settings,
                        struct td_error *err);

#endif
