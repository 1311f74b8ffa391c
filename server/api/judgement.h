/* A gate's result as an answer: its report in the format that was asked for, and in headers what a
 * shell script needs of it. No state. */
#ifndef TD_SERVER_API_JUDGEMENT_H
#define TD_SERVER_API_JUDGEMENT_H

#include "gate/judge/calibrate.h"
#include "gate/result/result.h"
#include "server/jobs/answer.h"

struct td_answer_format;

/* By the parameter `format`. Fails with TD_E_USAGE. */
const struct td_answer_format *td_answer_format_of(const struct td_request *request,
                                                   struct td_error *err);

void td_write_judgement(const struct td_answer_format *format, const struct td_gate_result *result,
                        FILE *body, cJSON *headers);

/* The format is JSON or text. */
void td_write_calibration(const struct td_answer_format *format,
                          const struct td_calibration *calibration, FILE *body, cJSON *headers);

#endif
