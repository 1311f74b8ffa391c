#include "store/loader.h"

#include "store/copy.h"

#include <pthread.h>

enum {
    BATCH_SIZE = 1 << 20,   /* a table's stream is sent once it has this much */
    MAX_QUEUED = 8 << 20,   /* the caller waits while this much is queued */
    PIECE_SIZE = 128 << 10, /* both ends buffer a whole protocol message */
};

/* One COPY. */
struct batch {
    const struct td_table *table;
    GString *stream;
};

struct td_loader {
    PGconn *db;
    int64_t trace_id;
    GPtrArray *filling; /* at most one batch per table; the caller's alone */
    pthread_t thread;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    GPtrArray *queue;
    size_t queued_size;
    bool is_held, sending, closed;
    struct td_error error;
    int64_t copy_us;
};

static void free_batch(void *data)
{
    struct batch *batch = data;
    g_string_free(batch->stream, true);
    g_free(batch);
}

static bool send_stream(PGconn *db, const GString *stream)
{
    for (size_t sent = 0; sent < stream->len; sent += PIECE_SIZE)
        if (PQputCopyData(db, stream->str + sent, (int)MIN(PIECE_SIZE, stream->len - sent)) != 1)
            return false;
    return PQputCopyEnd(db, NULL) == 1;
}

/* All the statements go in one query, which saves a round trip for each table. */
static bool send_batches(PGconn *db, const GPtrArray *batches, struct td_error *err)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (size_t i = 0; i < batches->len; i++)
        td_copy_statement(sql, ((const struct batch *)batches->pdata[i])->table);
    if (!PQsendQuery(db, sql->str))
        return td_db_fail(db, NULL, err);

    /* The server's errors show only in the results, so all of them are read. */
    size_t done = 0;
    bool ok = true;
    for (PGresult *result; (result = PQgetResult(db)); PQclear(result)) {
        const struct batch *batch = batches->pdata[MIN(done, batches->len - 1)];
        if (PQresultStatus(result) == PGRES_COMMAND_OK) {
            done++;
        } else if (PQresultStatus(result) != PGRES_COPY_IN) {
            if (ok && !td_db_fail(db, result, err))
                ok = td_fail_within(err, "table %s", batch->table->name);
        } else if (!send_stream(db, batch->stream) && PQstatus(db) != CONNECTION_OK) {
            PQclear(result);
            return td_db_fail(db, NULL, err);
        }
    }
    return ok;
}

/* Waits for batches and takes them all. NULL once there will be no more. */
static GPtrArray *take_queue(struct td_loader *loader)
{
    GPtrArray *taken = NULL;
    pthread_mutex_lock(&loader->mutex);
    while ((!loader->queue->len || loader->is_held) && !loader->closed)
        pthread_cond_wait(&loader->changed, &loader->mutex);
    if (loader->queue->len) {
        taken = loader->queue;
        loader->queue = g_ptr_array_new_with_free_func(free_batch);
        loader->queued_size = 0;
        loader->sending = true;
        pthread_cond_broadcast(&loader->changed);
    }
    pthread_mutex_unlock(&loader->mutex);
    return taken;
}

static void *run_sender(void *context)
{
    struct td_loader *loader = context;
    struct td_error error = {0};
    GPtrArray *batches;
    while (error.code == TD_OK && (batches = take_queue(loader))) {
        int64_t start = g_get_monotonic_time();
        send_batches(loader->db, batches, &error);
        g_ptr_array_unref(batches);

        pthread_mutex_lock(&loader->mutex);
        loader->sending = false;
        loader->error = error;
        loader->copy_us += g_get_monotonic_time() - start;
        pthread_cond_broadcast(&loader->changed);
        pthread_mutex_unlock(&loader->mutex);
    }
    return NULL;
}

/* Moves `count` batches from `filling` to the queue, once that has room. */
static bool enqueue(struct td_loader *loader, guint first, guint count, struct td_error *err)
{
    pthread_mutex_lock(&loader->mutex);
    while (loader->queued_size >= MAX_QUEUED && loader->error.code == TD_OK)
        pthread_cond_wait(&loader->changed, &loader->mutex);
    bool ok = loader->error.code == TD_OK;
    if (!ok)
        *err = loader->error;
    for (guint i = 0; ok && i < count; i++) {
        struct batch *batch = g_ptr_array_steal_index(loader->filling, first);
        td_copy_trailer(batch->stream);
        loader->queued_size += batch->stream->len;
        g_ptr_array_add(loader->queue, batch);
    }
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->mutex);
    return ok;
}

static guint find_or_start_batch(struct td_loader *loader, const struct td_block *block)
{
    for (guint i = 0; i < loader->filling->len; i++)
        if (((const struct batch *)loader->filling->pdata[i])->table == block->table)
            return i;

    /* After a full block more are likely, and growing the stream would copy it. */
    size_t expected = block->row_count == TD_BLOCK_ROWS ? BATCH_SIZE * 3 / 2 : 0;
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){block->table, g_string_sized_new(expected)};
    td_copy_header(batch->stream);
    g_ptr_array_add(loader->filling, batch);
    return loader->filling->len - 1;
}

static bool write_block(void *context, const struct td_block *block, struct td_error *err)
{
    struct td_loader *loader = context;
    guint index = find_or_start_batch(loader, block);
    struct batch *batch = loader->filling->pdata[index];
    td_copy_block(batch->stream, loader->trace_id, block);
    return batch->stream->len < BATCH_SIZE || enqueue(loader, index, 1, err);
}

struct td_loader *td_loader_new(PGconn *db, int64_t trace_id, struct td_error *err)
{
    struct td_loader *loader = g_new(struct td_loader, 1);
    *loader = (struct td_loader){.db = db,
                                 .trace_id = trace_id,
                                 .filling = g_ptr_array_new_with_free_func(free_batch),
                                 .mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .queue = g_ptr_array_new_with_free_func(free_batch)};
    int failure = pthread_create(&loader->thread, NULL, run_sender, loader);
    if (!failure)
        return loader;
    loader->closed = true;
    td_loader_free(loader);
    td_fail(err, TD_E_SYSTEM, "cannot start a thread: %s", g_strerror(failure));
    return NULL;
}

struct td_sink td_loader_sink(struct td_loader *loader)
{
    return (struct td_sink){write_block, loader};
}

void td_loader_hold(struct td_loader *loader, bool is_held)
{
    pthread_mutex_lock(&loader->mutex);
    loader->is_held = is_held;
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->mutex);
}

bool td_loader_is_full(struct td_loader *loader)
{
    pthread_mutex_lock(&loader->mutex);
    bool is_full = loader->queued_size >= MAX_QUEUED;
    pthread_mutex_unlock(&loader->mutex);
    return is_full;
}

bool td_loader_wait(struct td_loader *loader, struct td_error *err)
{
    pthread_mutex_lock(&loader->mutex);
    while (!loader->is_held && (loader->sending || loader->queue->len) &&
           loader->error.code == TD_OK)
        pthread_cond_wait(&loader->changed, &loader->mutex);
    *err = loader->error;
    pthread_mutex_unlock(&loader->mutex);
    return err->code == TD_OK;
}

static void stop_sender(struct td_loader *loader, bool drop_queue)
{
    pthread_mutex_lock(&loader->mutex);
    if (drop_queue)
        g_ptr_array_set_size(loader->queue, 0);
    loader->closed = true;
    pthread_cond_broadcast(&loader->changed);
    pthread_mutex_unlock(&loader->mutex);
    pthread_join(loader->thread, NULL);
}

bool td_loader_finish(struct td_loader *loader, int64_t *copy_us, struct td_error *err)
{
    if (!enqueue(loader, 0, loader->filling->len, err))
        return false;
    stop_sender(loader, false);
    *copy_us = loader->copy_us;
    *err = loader->error;
    return err->code == TD_OK;
}

void td_loader_free(struct td_loader *loader)
{
    if (!loader->closed)
        stop_sender(loader, true);
    g_ptr_array_unref(loader->filling);
    g_ptr_array_unref(loader->queue);
    g_free(loader);
}
