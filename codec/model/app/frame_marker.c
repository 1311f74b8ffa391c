#include "codec/model/app/frame_marker.h"

#include <glib.h>

/* Inlined, so that the comparison is one of a fixed size: every marker in a trace comes here. */
static inline bool starts_with_word(struct td_bytes name, const char *word)
{
    size_t size = strlen(word);
    return name.size >= size && memcmp(name.data, word, size) == 0 &&
           (name.size == size || !g_ascii_isalnum(name.data[size]));
}

enum td_frame_marker td_frame_marker_of(struct td_bytes name)
{
    if (starts_with_word(name, "H:ReceiveVsync"))
        return TD_RECEIVE_VSYNC;
    if (starts_with_word(name, "H:OnVsyncEvent"))
        return TD_ON_VSYNC_EVENT;
    if (starts_with_word(name, "H:UIVsyncTask"))
        return TD_UI_VSYNC_TASK;
    if (starts_with_word(name, "H:MarshRSTransactionData"))
        return TD_SEND_COMMANDS;
    if (starts_with_word(name, "H:RSMainThread::ProcessCommandUni"))
        return TD_PROCESS_COMMANDS;
    if (starts_with_word(name, "H:RSMainThread::DoComposition"))
        return TD_COMPOSITION;
    return TD_NOT_A_FRAME_MARKER;
}

static bool take_char(struct td_bytes *text, char wanted)
{
    bool found = text->size && text->data[0] == (uint8_t)wanted;
    *text = td_bytes_skip(*text, found);
    return found;
}

/* Digits, after any blanks. */
static bool take_number(struct td_bytes *text, int64_t *number)
{
    while (take_char(text, ' '))
        continue;
    size_t size = 0;
    while (size < text->size && g_ascii_isdigit(text->data[size]))
        size++;
    struct td_bytes digits = td_bytes_head(*text, size);
    *text = td_bytes_skip(*text, size);
    return td_parse_int(digits, number);
}

int64_t td_marker_number(struct td_bytes name, const char *key)
{
    int64_t number = 0;
    for (struct td_bytes before; td_bytes_split(name, key, &before, &name);)
        if (!before.size || !g_ascii_isalnum(before.data[before.size - 1]))
            return take_number(&name, &number) ? number : 0;
    return 0;
}

bool td_take_transaction(struct td_bytes *text, struct td_transaction *transaction)
{
    int64_t tid = 0, sequence = 0;
    for (struct td_bytes before; td_bytes_split(*text, "[", &before, text);) {
        if (td_bytes_ends(before, "cache "))
            continue;
        if (take_number(text, &tid) && take_char(text, ',') && take_number(text, &sequence) &&
            take_char(text, ']')) {
            *transaction = (struct td_transaction){(uint64_t)tid, (uint64_t)sequence};
            return true;
        }
    }
    return false;
}
