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

static void keep_quality(GArray *details, const struct td_block *block, size_t row)
{
    struct td_quality_detail detail = {.kind = copy_text(cell_named(block, row, "kind")),
                                       .subject = copy_text(cell_named(block, row, "subject")),
                                       .count = *(const int64_t *)cell_named(block, row, "count")};
    g_array_append_val(details, detail);
}

static void keep_samples(td_gaps *gaps, const struct td_block *block, size_t row, bool is_gap)
{
    g_autofree char *process = copy_text(cell_named(block, row, "process"));
    g_autofree char *cause = is_gap ? copy_text(cell_named(block, row, "cause")) : NULL;
    g_autofree char *path = is_gap ? copy_text(cell_named(block, row, "path")) : NULL;
    td_gaps_add(gaps, &(struct td_gap){process, cause, path,
                                       *(const int64_t *)cell_named(block, row, "samples")});
}

/* A sink that keeps only what the trace lacks. */
static bool keep_rows(void *context, const struct td_block *block,
                      G_GNUC_UNUSED struct td_error *err)
{
    struct td_inspection *found = context;
    const char *table = block->table->name;
    bool is_gap = g_str_equal(table, "profile_gap");
    if (g_str_equal(table, "quality"))
        for (size_t row = 0; row < block->row_count; row++)
            keep_quality(found->details, block, row);
    else if (is_gap || g_str_equal(table, "profile_process"))
        for (size_t row = 0; row < block->row_count; row++)
            keep_samples(found->gaps, block, row, is_gap);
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
    struct td_sink sink = {keep_rows, job->found};
    if (!td_decode(job->blob, job->options, sink, &job->found->summary, err))
        return false;
    td_gaps_add_format(job->found->gaps, job->found->summary.format);
    return true;
}

bool td_inspect(struct td_bytes blob, const char *expected_sha256,
                const struct td_decode_options *options, struct td_inspection *found,
                struct td_error *err)
{
    *found = (struct td_inspection){
        .size = blob.size,
        .gaps = td_gaps_new(),
        .details = g_array_new(false, false, sizeof(struct td_quality_detail))};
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
    g_clear_pointer(&found->gaps, td_gaps_free);
}
