/* The plugins whose records we decode. A new one is a file in plugins/ and a row in this table. */
#ifndef TD_PLUGIN_TABLE_H
#define TD_PLUGIN_TABLE_H

#include "codec/formats/htrace/plugins/plugin.h"

struct td_plugin {
    const char *name;
    const char *old_name; /* may be NULL */
    td_plugin_decoder *decode;
};

/* In the order in which they run. */
extern const struct td_plugin td_plugins[];
extern const size_t td_plugin_count;

bool td_plugin_find(struct td_bytes name, size_t *index);

bool td_plugin_has_input(const struct td_plugin *plugin, const struct td_recording *recording);

#endif
