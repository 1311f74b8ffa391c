/* What a route's handler gives back. Each function takes over the memory or file that it is given.
 */
#ifndef TD_SERVER_RESPONSE_H
#define TD_SERVER_RESPONSE_H

#include "base/json.h"
#include "server/http/request.h"

struct td_response;

/* NULL and `err` become JSON or a page, with the status that the error's code stands for. */
typedef struct td_response *td_handler(struct td_request *request, struct td_error *err);

/* Optional, and called before the body is read, so that a wrong parameter wastes no transfer. */
typedef bool td_precheck(const struct td_request *request, struct td_error *err);

struct td_response *td_response_json(unsigned status, cJSON *json);
struct td_response *td_response_text(unsigned status, const char *content_type, char *text);

/* A 200 with the file's first `size` bytes. */
struct td_response *td_response_stream(const char *content_type, int fd, uint64_t size);

/* A download of the file's first `size` bytes, which browsers save as `name`. */
struct td_response *td_response_file(int fd, uint64_t size, const char *name);

/* "See other", after a form. */
struct td_response *td_response_redirect(char *location);

/* The status that an error stands for. */
unsigned td_status_of(enum td_code code);

/* Copies both. */
void td_response_add_header(struct td_response *response, const char *name, const char *value);

#endif
