#include "codec/core/quality.h"

#include <glib.h>

enum {
    MAX_SUBJECTS = 2000, /* later ones are counted together */
};

const char *td_quality_name(enum td_quality quality)
{
#define QUALITY_NAME(code, name) [code] = (name),
    static const char *const names[] = {TD_QUALITIES(QUALITY_NAME)};
    return names[quality];
}

struct td_tally td_tally_make(struct td_heap *heap)
{
    return (struct td_tally){.subjects = td_dict_make(heap, sizeof(struct td_tally_entry))};
}

/* Counts come from the input too, and must still fit a bigint. */
static uint64_t add_capped(uint64_t total, uint64_t count)
{
    return count > INT64_MAX - total ? INT64_MAX : total + count;
}

/* A key is the kind in one byte, then the subject. */
static struct td_bytes make_key(uint8_t *key, enum td_quality quality, struct td_bytes subject)
{
    subject = td_bytes_head(subject, TD_MAX_SUBJECT);
    key[0] = (uint8_t)quality;
    if (subject.size)
        memcpy(key + 1, subject.data, subject.size);
    return td_bytes(key, 1 + subject.size);
}

void td_tally_add(struct td_tally *tally, enum td_quality quality, struct td_bytes subject,
                  uint64_t count)
{
    if (!count)
        return;
    uint8_t key[1 + TD_MAX_SUBJECT];
    struct td_tally_entry *entry = td_dict_find(&tally->subjects, make_key(key, quality, subject));
    if (!entry) {
        if (td_dict_count(&tally->subjects) >= MAX_SUBJECTS)
            subject = td_str("(other)");
        entry = td_dict_put(&tally->subjects, make_key(key, quality, subject), NULL);
        entry->quality = quality;
    }
    entry->count = add_capped(entry->count, count);
    tally->totals[quality] = add_capped(tally->totals[quality], count);
}

void td_tally_printf(struct td_tally *tally, enum td_quality quality, uint64_t count,
                     const char *format, ...)
{
    char subject[TD_MAX_SUBJECT + 1];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    td_tally_add(tally, quality, td_str(subject), count);
}

bool td_tally_has(const struct td_tally *tally, enum td_quality quality, struct td_bytes subject)
{
    uint8_t key[1 + TD_MAX_SUBJECT];
    return td_dict_find(&tally->subjects, make_key(key, quality, subject)) != NULL;
}

void td_tally_move(struct td_tally *to, struct td_tally *from)
{
    size_t count = td_dict_count(&from->subjects);
    for (size_t i = 0; i < count; i++) {
        const struct td_tally_entry *entry = td_dict_at(&from->subjects, i);
        td_tally_add(to, entry->quality, td_tally_subject(entry), entry->count);
    }
    /* Emptied, not zeroed: what a task counts must not depend on which tasks came before it. */
    if (count) {
        td_dict_clear(&from->subjects);
        memset(from->totals, 0, sizeof from->totals);
    }
}

struct td_bytes td_tally_subject(const struct td_tally_entry *entry)
{
    return td_bytes_skip(td_dict_key(entry), 1);
}
