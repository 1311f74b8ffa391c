/* What `reload` and `dlq` look up.
 *
 * Each list is oldest first, and owns all that its elements point to. The caller unrefs it. */
#ifndef TD_STORE_REPAIR_H
#define TD_STORE_REPAIR_H

#include "base/json.h"
#include "store/labels.h"
#include "store/store.h"

/* Where an upload's blob may still be. */
struct td_origin {
    const char *upload_id;
    const char *source;   /* a file name or a message's coordinates; may be NULL */
    const char *manifest; /* NULL if the message itself held the blob */
};

struct td_stored_trace {
    int64_t trace_id;
    const char *sha256;
    int decoder_version;
    uint64_t size;
    bool expired;
    bool on_demand;  /* how it was loaded */
    GArray *origins; /* of struct td_origin, newest first */
    cJSON *json;     /* all of it, for output */
};

/* Of struct td_stored_trace. `key` is an upload id, a trace id, or a SHA-256 or its start. */
GArray *td_store_find_traces(struct td_store *store, const char *key, struct td_error *err);

/* Those from an older decoder than ours or with a binary that came too late for unwinding, with an
 * upload that has all the labels. */
GArray *td_store_outdated_traces(struct td_store *store, const struct td_labels *labels,
                                 struct td_error *err);

enum td_letter_state {
    TD_LETTER_OPEN,
    TD_LETTER_QUEUED,   /* a replay was sent, and has no outcome yet */
    TD_LETTER_REPLAYED, /* its replay has an outcome */
    TD_LETTER_RESENT,   /* another upload has loaded the file since */
    TD_LETTER_DISMISSED,
};

const char *td_letter_state_name(enum td_letter_state state);

/* Whether it needs no more attention. */
bool td_letter_is_settled(enum td_letter_state state);

struct td_dead_letter {
    struct td_origin origin;
    enum td_letter_state state;
    const char *replayed_as; /* an upload id, or NULL */
    const char *code, *message;
    const char *finished_at; /* ISO 8601 */
    bool file_is_loaded;
    const cJSON *labels; /* for td_labels_from_json */
    cJSON *json;         /* all of it, for output */
};

struct td_letter_filter {
    const char *topic;     /* that the uploads came from */
    const char *upload_id; /* or NULL */
    const char *code;      /* or NULL */
    const struct td_labels *labels;
    uint64_t max_age_ms; /* 0 for any */
    bool with_settled;   /* also those that were replayed, resent or dismissed */
};

/* Of struct td_dead_letter. */
GArray *td_store_dead_letters(struct td_store *store, const struct td_letter_filter *filter,
                              struct td_error *err);

bool td_store_note_replay(struct td_store *store, const char *upload_id, const char *replayed_as,
                          struct td_error *err);

bool td_store_dismiss_letter(struct td_store *store, const char *upload_id, const char *who,
                             const char *reason, struct td_error *err);

#endif
