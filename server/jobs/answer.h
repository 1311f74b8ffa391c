/* A 200 whose body may be too large for memory, and is written to a spool file. No state. */
#ifndef TD_SERVER_ANSWER_H
#define TD_SERVER_ANSWER_H

#include "server/http/response.h"

#include <stdio.h>

/* `headers` is an object of strings. The answer is JSON unless it gets a Content-Type. */
typedef bool td_answer_writer(const struct td_request *request, FILE *body, cJSON *headers,
                              struct td_error *err);

/* Gives the body's descriptor, which the caller closes, or -1. */
int td_answer_write(const struct td_request *request, td_answer_writer *write, cJSON *headers,
                    struct td_error *err);

/* Takes over the descriptor. */
struct td_response *td_answer_response(int body, const cJSON *headers);

/* For writers. */
void td_answer_print_json(FILE *body, const cJSON *json);

#endif
