/* The uploads that a command line chooses by an operand and labels. */
#ifndef TD_CHOICE_H
#define TD_CHOICE_H

#include "cli/commands.h"
#include "store/corrections.h"
#include "store/store.h"

/* Their outcomes, newest first, as a JSON array that the caller deletes. It fails with
 * TD_E_NOT_FOUND if something was asked for and nothing matches. */
cJSON *td_find_uploads(const struct td_settings *settings, struct td_store *store, uint64_t limit,
                       struct td_error *err);

/* Two lines about one of them. */
void td_print_upload(const cJSON *upload);

/* What `relabel` and `delete` work on. */
struct td_choice {
    struct td_store *store;
    cJSON *uploads; /* all that match */
    GPtrArray *ids; /* theirs */
    char *who;
    struct td_correction correction;
};

/* Refuses a choice that may be wider than was meant: none at all, one with an empty label, or one
 * that spans projects. Whatever the result, the caller clears it. */
bool td_choice_open(struct td_choice *choice, const struct td_settings *settings,
                    struct td_error *err);
void td_choice_clear(struct td_choice *choice);
typedef struct td_choice td_choice;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_choice, td_choice_clear)

void td_choice_print(const struct td_choice *choice);

/* {dry_run, uploads}, with the outcomes from before the correction. The caller deletes it. */
cJSON *td_choice_json(const struct td_choice *choice, bool dry_run);

#endif
