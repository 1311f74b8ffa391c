/* Mapped spool files by name, up to a total size; those unused for longest go first.
 * One thread at a time. NULL is a cache that keeps nothing. */
#ifndef TD_FILE_CACHE_H
#define TD_FILE_CACHE_H

#include <glib.h>
#include <stdint.h>

struct td_file_cache *td_file_cache_new(uint64_t max_size);
void td_file_cache_free(struct td_file_cache *cache);

/* A reference, which the caller drops and which outlives the entry; or NULL. */
GMappedFile *td_file_cache_get(struct td_file_cache *cache, const char *name);

/* Takes a reference of its own, unless the file is larger than the whole cache. */
void td_file_cache_put(struct td_file_cache *cache, const char *name, GMappedFile *file);

#endif
