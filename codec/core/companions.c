#include "codec/core/companions.h"

#include <glib.h>

/* Each name is a number between a prefix and a suffix. */
static const struct {
    const char *prefix, *suffix;
    enum td_companion_kind kind;
} names[] = {
    {"data.", "", TD_PERF_PART},
    {"perf-", ".map", TD_JIT_MAP},
    {"jit-", ".dump", TD_JIT_DUMP},
};

struct td_companion td_companion_named(struct td_bytes name)
{
    if (td_bytes_is(name, "build-ids.txt"))
        return (struct td_companion){.kind = TD_BUILD_ID_LIST, .name = name};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct td_bytes rest = td_bytes_skip(name, strlen(names[i].prefix));
        if (!td_bytes_starts(name, names[i].prefix) || !td_bytes_ends(rest, names[i].suffix))
            continue;
        g_autofree char *digits =
            g_strndup((const char *)rest.data, rest.size - strlen(names[i].suffix));
        guint64 number = 0;
        if (g_ascii_string_to_unsigned(digits, 10, 0, INT32_MAX, &number, NULL))
            return (struct td_companion){.kind = names[i].kind, .number = number, .name = name};
    }
    return (struct td_companion){.kind = TD_NO_COMPANION, .name = name};
}

bool td_is_companion(struct td_bytes name)
{
    return td_companion_named(name).kind != TD_NO_COMPANION;
}
