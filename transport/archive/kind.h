/* What a folder and a bucket each do for the archive. For this folder alone. */
#ifndef TD_ARCHIVE_KIND_H
#define TD_ARCHIVE_KIND_H

#include "transport/archive.h"

struct td_archive {
    const struct td_archive_kind *kind;
    const char *location, *spool_dir;
    atomic_bool is_marked;

    /* Of a bucket. */
    struct td_s3_config s3;
    char *prefix; /* empty, or with a slash at its end */
};

struct td_draft {
    struct td_archive *archive;
    int fd;
    char *path; /* NULL if the file has no name to remove */
    uint64_t size;
};

/* A `name` is as td_archive_name gives it, or a mark's. */
struct td_archive_kind {
    bool (*prepare)(struct td_archive *archive, struct td_error *err);

    /* A descriptor of the object, or -1. One of more than `max_size` may be refused as corrupt. */
    int (*open)(struct td_archive *archive, const char *name, uint64_t max_size,
                struct td_error *err);

    bool (*begin_draft)(struct td_draft *draft, struct td_error *err);
    bool (*write_draft)(struct td_draft *draft, struct td_bytes piece, struct td_error *err);
    bool (*end_draft)(struct td_draft *draft, struct td_error *err);    /* may be NULL */
    bool (*rehearse)(struct td_archive *archive, struct td_error *err); /* likewise */
    bool (*publish)(struct td_draft *draft, const char *name, struct td_error *err);

    bool (*remove)(struct td_archive *archive, const char *name, struct td_error *err);
    bool (*list)(struct td_archive *archive, td_archived_user *use, void *context,
                 struct td_error *err);
    bool (*list_marks)(struct td_archive *archive, GPtrArray *marks, struct td_error *err);
    bool (*sweep)(struct td_archive *archive, int64_t before, bool dry_run, int64_t *count,
                  struct td_error *err);
};

extern const struct td_archive_kind td_folder_archive, td_bucket_archive;

/* Reads the location, and takes over the credentials. */
bool td_bucket_archive_init(struct td_archive *archive, const struct td_s3_config *s3,
                            struct td_error *err);

/* "ab/ab12...ef.zst", which the caller frees. The first part keeps folders small. */
char *td_archive_name(const struct td_sha256 *sha256);

/* False unless td_archive_name could have given it. */
bool td_archive_parse_name(const char *name, struct td_sha256 *sha256);

#endif
