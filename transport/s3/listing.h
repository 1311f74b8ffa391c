/* Lists the objects, or the unfinished multipart uploads, under a prefix: a page at a time. */
#ifndef TD_S3_LISTING_H
#define TD_S3_LISTING_H

#include "transport/s3/config.h"

#include <glib.h>

struct td_s3_entry {
    char *key;
    char *upload_id; /* NULL for an object */
    uint64_t size;
    int64_t time; /* when it was written or begun, in seconds since 1970 */
};

/* The caller sets the first three, and clears it at the end. */
struct td_s3_listing {
    const struct td_s3_config *config;
    struct td_s3_object under; /* its key is the prefix */
    bool of_uploads;

    GArray *entries; /* of td_s3_entry: the latest page */
    bool is_done;
    char *position, *upload_position;
};

bool td_s3_list_next(struct td_s3_listing *listing, struct td_error *err);

void td_s3_listing_clear(struct td_s3_listing *listing);
typedef struct td_s3_listing td_s3_listing;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(td_s3_listing, td_s3_listing_clear)

#endif
