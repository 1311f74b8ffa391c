/* Tells a refusal that belongs to one object from one that would befall every upload alike. The
 * first must not hold up a partition, and the second must not make dead letters of them all. */
#ifndef TD_S3_REFUSAL_H
#define TD_S3_REFUSAL_H

#include "transport/s3/request.h"

/* Remembers, for the whole process, that this object could be read. */
void td_s3_note_readable(const struct td_s3_object *object);

/* The code for a GET that was refused: TD_E_S3_MISCONFIGURED unless the object is to blame. Where
 * the reply leaves that open, this finds out whether other objects of the bucket can be read. */
enum td_code td_s3_judge_refusal(const struct td_s3_config *config,
                                 const struct td_s3_request *request,
                                 const struct td_s3_reply *reply);

#endif
