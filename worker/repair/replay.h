/* Sends a dead letter again, as a new upload. Its id follows from the old one's, so however often
 * a replay is sent, it is one upload.
 *
 * Connections are made when first needed. One thread at a time. */
#ifndef TD_WORKER_REPAIR_REPLAY_H
#define TD_WORKER_REPAIR_REPLAY_H

#include "transport/kafka/producer.h"
#include "worker/repair/origin.h"

/* Set the store, `origins.kafka` and `dry_run`, and zero the rest. The store is borrowed. */
struct td_replayer {
    struct td_store *store;
    struct td_origin_reader origins;
    bool dry_run;
    struct td_producer *producer;
};

void td_replayer_close(struct td_replayer *replayer);

enum td_replay_status {
    TD_REPLAY_QUEUED,
    TD_REPLAY_POSSIBLE,       /* in a dry run */
    TD_REPLAY_ALREADY_DONE,   /* as the letter's `replayed_as` */
    TD_REPLAY_ALREADY_LOADED, /* by another upload */
};

struct td_replay {
    enum td_replay_status status;
    struct td_upload_id id; /* if queued */
};

/* Fails if the message or its chunks are gone. */
bool td_replay_letter(struct td_replayer *replayer, const struct td_dead_letter *letter,
                      struct td_replay *replay, struct td_error *err);

#endif
