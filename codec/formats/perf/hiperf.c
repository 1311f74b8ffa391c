#include "codec/formats/perf/hiperf.h"

#include <glib.h>

enum {
    /* The stack table, devhost's pid and the added counters' names, in some order. */
    FIRST_MOVING_FEATURE = 196,
    LAST_MOVING_FEATURE = 198,
    SYSMGR_PID = 2,
};

/* No value unless the section is exactly one string. */
static struct td_bytes as_text(struct td_reader in)
{
    struct td_bytes text = td_perf_read_text(&in);
    return in.failed || in.left ? TD_NO_BYTES : text;
}

unsigned td_hiperf_stack_table(const struct td_perf_header *header)
{
    for (unsigned feature = FIRST_MOVING_FEATURE; feature <= LAST_MOVING_FEATURE; feature++)
        if (header->features[feature].left && !as_text(header->features[feature]).data)
            return feature;
    return 0;
}

struct td_hiperf_services td_hiperf_services(const struct td_perf_header *header)
{
    struct td_hiperf_services services = {0};
    if (header->dialect != TD_PERF_HIPERF ||
        !td_bytes_contains(td_reader_rest(&header->features[TD_PERF_OS_RELEASE]), "HongMeng"))
        return services;
    services.sysmgr = SYSMGR_PID;
    for (unsigned feature = FIRST_MOVING_FEATURE; feature <= LAST_MOVING_FEATURE; feature++) {
        struct td_bytes text = as_text(header->features[feature]);
        g_autofree char *digits = g_strndup((const char *)text.data, text.size);
        gint64 pid = 0;
        if (digits && g_ascii_string_to_signed(digits, 10, 1, INT32_MAX, &pid, NULL))
            services.devhost = (int32_t)pid;
    }
    return services;
}
