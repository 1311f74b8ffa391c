/* One upload's way through a worker: fetch, load, publish.
 *
 * Bad input is rejected, an outage is waited out, and a failure that is probably the trace's fault
 * gets a few attempts. All on one thread, which owns the tools. */
#ifndef TD_JOB_H
#define TD_JOB_H

#include "transport/kafka/cursor.h"
#include "transport/kafka/producer.h"
#include "worker/job/child.h"
#include "worker/job/queue.h"
#include "worker/monitor/stats.h"

/* What jobs are done with. None of it remembers an upload. */
struct td_job_tools {
    struct td_logger log;
    struct td_stats *stats;
    const struct td_decode_options *decode;
    const char *public_url;      /* or NULL */
    struct td_archive *archive;  /* or NULL */
    const atomic_bool *stopping; /* once set, nothing is retried */
    struct td_queue *queue;

    struct td_store *store;
    struct td_attempts *attempts;
    struct td_child child;
    struct td_cursor *chunks;
    struct td_producer *producer;
};

/* Waits until the database, the topics, the archive, the spool directory and the loader are ready.
 */
bool td_job_prepare(struct td_job_tools *tools, struct td_error *err);

/* True once the outcome is stored and published, so that the offset may be committed. False with
 * TD_E_NO_OUTCOME if it keeps failing while others wait, and should run again later. Otherwise the
 * worker has to end: with TD_E_CANCELLED when it was told to. */
bool td_job_run(struct td_job_tools *tools, const rd_kafka_message_t *record, struct td_error *err);

#endif
