#include "codec/formats/htrace/plugins/records.h"

#include "codec/core/pipeline.h"

#include <glib.h>

struct job {
    struct td_trace *trace;
    const struct td_recording *recording;
    const struct td_record_pass *pass;
    TD_VEC(size_t) task_starts; /* in records, and one past the last */
};

struct read_record {
    struct td_record record;
    const void *result;
};

struct task {
    struct td_scratch scratch;
    struct read_record *records;
    size_t count;
    uint64_t bytes;
};

static bool read_task(void *context, size_t index, void *result, struct td_error *err)
{
    const struct job *job = context;
    const struct td_record_pass *pass = job->pass;
    struct task *task = result;
    if (!task->scratch.trace)
        task->scratch = td_scratch_make(job->trace);
    td_arena_reset(&task->scratch.arena);

    size_t start = job->task_starts.items[index];
    task->count = job->task_starts.items[index + 1] - start;
    task->records = td_arena_alloc(&task->scratch.arena, task->count * sizeof *task->records);
    task->bytes = 0;
    for (size_t i = 0; i < task->count; i++) {
        struct read_record *read = &task->records[i];
        td_record_read(job->recording->records.items[start + i], &read->record);
        task->bytes += read->record.data.size;
        read->result = pass->read ? pass->read(pass->context, &read->record, &task->scratch, err)
                                  : td_unpack(&task->scratch, pass->type, read->record.data, err);
        if (!read->result)
            return false;
    }
    return true;
}

static bool use_task(void *context, G_GNUC_UNUSED size_t index, void *result, struct td_error *err)
{
    const struct job *job = context;
    const struct td_record_pass *pass = job->pass;
    struct task *task = result;
    td_tally_move(&job->trace->tally, &task->scratch.tally);
    for (size_t i = 0; i < task->count; i++)
        if (!pass->use(pass->context, &task->records[i].record, task->records[i].result, err))
            return false;
    return td_trace_check(job->trace, pass->preliminary ? 0 : task->bytes, err);
}

static void release_task(G_GNUC_UNUSED void *context, void *result)
{
    td_arena_free(&((struct task *)result)->scratch.arena);
}

bool td_records_pass(struct td_trace *trace, const struct td_recording *recording,
                     const struct td_record_pass *pass, struct td_error *err)
{
    struct job job = {.trace = trace, .recording = recording, .pass = pass};
    size_t bytes = TD_TASK_BYTES;
    for (size_t i = 0; i < recording->records.count; i++) {
        if (bytes >= TD_TASK_BYTES) {
            TD_VEC_PUSH(trace->heap, &job.task_starts) = i;
            bytes = 0;
        }
        bytes += recording->records.items[i].size;
    }
    TD_VEC_PUSH(trace->heap, &job.task_starts) = recording->records.count;

    struct td_pipeline pipeline = {.task_count = job.task_starts.count - 1,
                                   .result_size = sizeof(struct task),
                                   .context = &job,
                                   .produce = read_task,
                                   .consume = use_task,
                                   .release = release_task};
    return td_pipeline_run(&pipeline, trace->options->threads, err);
}

const void *td_recording_config(struct td_trace *trace, const struct td_recording *recording,
                                const ProtobufCMessageDescriptor *type, struct td_error *err)
{
    struct td_scratch scratch = td_scratch_make(trace);
    struct td_bytes bytes =
        recording->config.data ? recording->config : td_bytes(trace->file.data, 0);
    return td_unpack_uncounted(&scratch, type, bytes, err); /* td_configs_write counts */
}
