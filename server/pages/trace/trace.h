/* The routes of a trace's page. */
#ifndef TD_SERVER_TRACE_H
#define TD_SERVER_TRACE_H

#include "server/jobs/answer.h"

td_handler td_trace_page;

/* Each handler runs the job after it, which reads all of a trace's events. */
td_handler td_trace_restore;
td_answer_writer td_trace_restore_job;

td_handler td_trace_timeline;
td_answer_writer td_trace_timeline_job;

#endif
