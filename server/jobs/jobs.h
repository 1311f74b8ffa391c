/* Work that parses untrusted files or takes much memory. Each job has a process of its own, so
 * that a crash costs one request, and the memory goes back to the system. Safe on any thread. */
#ifndef TD_SERVER_JOBS_H
#define TD_SERVER_JOBS_H

#include "server/jobs/answer.h"
#include "server/jobs/waiting_line.h"

/* In its process, a request has only its project, subject, parameters, public URL, body and a store
 * that is yet to be checked. The context has no Kafka. */
struct td_job_kind {
    const char *name;
    td_answer_writer *write;
};

struct td_jobs {
    struct td_waiting_line running; /* and those that wait for a turn */
    struct td_waiting_line waiting; /* gates whose runs are still to come, which hold no process */
    struct td_waiting_line for_pages; /* before `running` */
    int64_t timeout_ms;
};

struct td_jobs td_jobs_make(unsigned at_a_time, unsigned max_connections, int64_t timeout_ms);

/* Gives the request's store back, waits for a turn, and runs the job of this name. The job is
 * killed when its client has gone, or with TD_E_WORKER_CRASHED when it is out of time or
 * memory. */
struct td_response *td_run_job(struct td_request *request, const char *name, struct td_error *err);

/* The same without its answer. */
bool td_run_job_for_effect(struct td_request *request, const char *name, struct td_error *err);

/* Around a job that a page's reader asks for. Such jobs leave a turn to the others, if there are
 * several, so that no reader holds up a gate. */
bool td_begin_page_job(struct td_request *request, struct td_error *err);
void td_end_page_job(const struct td_request *request);

/* The whole work of a job's process. `kinds` ends with a zeroed row. */
void td_job_serve(struct td_server_context *context, const struct td_job_kind *kinds);

#endif
