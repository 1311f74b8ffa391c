/* Lists of strings. */
#ifndef TD_TEXTS_H
#define TD_TEXTS_H

#include <glib.h>
#include <string.h>

static inline int td_compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* By their bytes, whatever the locale. */
static inline void td_sort_texts(GPtrArray *texts)
{
    g_ptr_array_sort(texts, td_compare_texts);
}

#endif
