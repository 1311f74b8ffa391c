/* The gate's flags as a request's parameters. None names a file or a service. No state. */
#ifndef TD_SERVER_API_GATE_PARAMETERS_H
#define TD_SERVER_API_GATE_PARAMETERS_H

#include "gate/options.h"
#include "server/http/request.h"

/* The options borrow from the request. They are not checked against each other yet. */
bool td_read_gate_parameters(const struct td_request *request, struct td_gate_options *options,
                             struct td_error *err);

#endif
