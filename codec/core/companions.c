#include "codec/core/companions.h"

#include <glib.h>

/* Each name is a prefix and a number. */
static const struct {
    const char *prefix;
    enum td_companion_kind kind;
} names[] = {
    {"data.", TD_PERF_PART},
};

struct td_companion td_companion_named(struct td_bytes name)
{
    g_autofree char *text = g_strdup_printf("%.*s", TD_BYTES_ARG(name));
    guint64 number = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_str_has_prefix(text, names[i].prefix) &&
            g_ascii_string_to_unsigned(text + strlen(names[i].prefix), 10, 0, INT32_MAX, &number,
                                       NULL))
            return (struct td_companion){.kind = names[i].kind, .number = number, .name = name};
    return (struct td_companion){.kind = TD_NO_COMPANION, .name = name};
}

bool td_is_companion(struct td_bytes name)
{
    return td_companion_named(name).kind != TD_NO_COMPANION;
}
