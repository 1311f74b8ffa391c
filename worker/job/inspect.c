#include "worker/job/inspect.h"

#include "codec/core/pipeline.h"

struct job {
    struct td_bytes blob;
    const char *expected_sha256;
    const struct td_decode_options *options;
    struct td_inspection *found;
};

static const void *cell_named(const struct td_block *block, size_t row, const char *name)
{
    const struct td_column *column = block->table->columns;
    while (!g_str_equal(column->name, name))
        column++;
    return td_block_cell(block, row, column);
}

static char *copy_text(const struct td_bytes *cell)
{
    return g_strdup_printf("%.*s", TD_BYTES_ARG(*cell));
}

/* A sink that keeps only the rows of table `quality`. */
static bool keep_quality(void *details, const struct td_block *block,
                         G_GNUC_UNUSED struct td_error *err)
{
    if (!g_str_equal(block->table->name, "quality"))
        return true;
    for (size_t row = 0; row < block->row_count; row++) {
        struct td_quality_detail detail = {.kind = copy_text(cell_named(block, row, "kind")),
                                           .subject = copy_text(cell_named(block, row, "subject")),
                                           .count =
                                               *(const int64_t *)cell_named(block, row, "count")};
        g_array_append_val(details, detail);
    }
    return true;
}

static void clear_detail(void *element)
{
    struct td_quality_detail *detail = element;
    g_free(detail->kind);
    g_free(detail->subject);
}

static bool identify(void *context, struct td_error *err)
{
    const struct job *job = context;
    return td_identify(job->blob, &job->options->limits, job->expected_sha256, &job->found->sha256,
                       err);
}

static bool decode(void *context, struct td_error *err)
{
    const struct job *job = context;
    struct td_sink sink = {keep_quality, job->found->details};
    return td_decode(job->blob, job->options, sink, &job->found->summary, err);
}

bool td_inspect(struct td_bytes blob, const char *expected_sha256,
                const struct td_decode_options *options, struct td_inspection *found,
                struct td_error *err)
{
    *found = (struct td_inspection){
        .size = blob.size, .details = g_array_new(false, false, sizeof(struct td_quality_detail))};
    g_array_set_clear_func(found->details, clear_detail);
    struct job job = {blob, expected_sha256, options, found};
    /* The size comes first, so that a file over the limit is not decoded meanwhile. */
    return td_check_blob_size(blob.size, &options->limits, err) &&
           td_check_beside((struct td_step){identify, &job}, (struct td_step){decode, &job},
                           options->threads, err);
}

void td_inspection_clear(struct td_inspection *found)
{
    g_clear_pointer(&found->details, g_array_unref);
}
