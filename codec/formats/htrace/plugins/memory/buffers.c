#include "codec/formats/htrace/plugins/memory/buffers.h"

#include "codec/core/owners.h"
#include "codec/core/unpack.h"

#define ASHMEM_COLUMNS(X) \
    X(I64, ts)            \
    X(I64, ipid)          \
    X(I32, fd)            \
    X(TEXT, name)         \
    X(I64, size)          \
    X(I32, region_id)     \
    X(I64, created)       \
    X(I64, ref_count)     \
    X(BOOL, purged)       \
    X(I32, oom_score_adj)
TD_TABLE(ashmem, TD_BLOCKS, ASHMEM_COLUMNS);

#define DMA_COLUMNS(X)   \
    X(I64, ts)           \
    X(I64, ipid)         \
    X(I32, fd)           \
    X(TEXT, name)        \
    X(I64, size)         \
    X(I64, inode)        \
    X(TEXT, exporter)    \
    X(I32, exporter_pid) \
    X(TEXT, exporter_thread)
TD_TABLE(dma_buffer, TD_BLOCKS, DMA_COLUMNS);

#define GRAPHICS_COLUMNS(X) \
    X(I64, ts)              \
    X(TEXT, kind)           \
    X(I64, size)            \
    X(I64, ipid)            \
    X(I64, itid)            \
    X(TEXT, name)           \
    X(I64, window_id)       \
    X(TEXT, module)         \
    X(TEXT, category)       \
    X(I32, entries)
TD_TABLE(graphics_memory, TD_BLOCKS, GRAPHICS_COLUMNS);

#define WINDOW_COLUMNS(X) \
    X(I64, ts)            \
    X(I64, ipid)          \
    X(TEXT, name)
TD_TABLE(window_owner, TD_BLOCKS, WINDOW_COLUMNS);

struct poll {
    struct td_trace *trace;
    int64_t ts;
};

/* These lists have names cut to 15 bytes, which must not replace a whole one. */
static int64_t process_id(struct poll poll, int32_t pid, struct td_bytes short_name)
{
    if (pid <= 0)
        return TD_NULL;
    struct td_tasks *tasks = poll.trace->tasks;
    struct td_process *process = td_tasks_process_at(tasks, pid, poll.ts);
    if (!td_process_name(process).size)
        td_tasks_name_thread(tasks, process->main, short_name, TD_FROM_LOOKUP, poll.ts);
    return td_process_id(process);
}

static void write_ashmem(struct poll poll, const Pb__AshmemInfo *region)
{
    struct td_trace *trace = poll.trace;
    TD_ADD_ROW(trace, ashmem, .ts = poll.ts,
               .ipid = process_id(poll, region->pid, td_pb(region->name)), .fd = region->fd,
               .name = td_pb(region->ashmem_name),
               .size = td_trace_quantity(trace, "ashmem", region->size), .region_id = region->id,
               .created = td_trace_quantity(trace, "ashmem", region->time),
               .ref_count = td_trace_quantity(trace, "ashmem", region->ref_count),
               .purged = region->purged != 0, .oom_score_adj = region->adj);
}

static void write_dma(struct poll poll, const Pb__DmaInfo *buffer)
{
    TD_ADD_ROW(poll.trace, dma_buffer, .ts = poll.ts,
               .ipid = process_id(poll, buffer->pid, td_pb(buffer->name)), .fd = buffer->fd,
               .name = td_pb(buffer->buf_name),
               .size = td_trace_quantity(poll.trace, "dma_buffer", buffer->size),
               .inode = (uint32_t)buffer->ino, .exporter = td_pb(buffer->exp_name),
               .exporter_pid = buffer->exp_pid ? buffer->exp_pid : TD_NULL,
               .exporter_thread = td_pb(buffer->exp_task_comm));
}

static struct graphics_memory_row figure(struct poll poll, const char *kind, struct td_bytes name,
                                         uint64_t size)
{
    return (struct graphics_memory_row){.ts = poll.ts,
                                        .kind = td_str(kind),
                                        .size =
                                            td_trace_quantity(poll.trace, "graphics_memory", size),
                                        .ipid = TD_NULL,
                                        .itid = TD_NULL,
                                        .name = name,
                                        .window_id = TD_NULL,
                                        .entries = TD_NULL};
}

static void write_figure(struct poll poll, struct graphics_memory_row row)
{
    td_writer_add(&poll.trace->writer, graphics_memory_table(), &row);
}

static void write_gpu(struct poll poll, const Pb__GpuMemoryInfo *gpu)
{
    struct td_tasks *tasks = poll.trace->tasks;
    write_figure(poll, figure(poll, "gpu_total", td_pb(gpu->gpu_name), gpu->all_gpu_size));
    for (size_t i = 0; i < gpu->n_gpu_process_info; i++) {
        const Pb__GpuMemoryInfo__GpuProcessInfo *context = gpu->gpu_process_info[i];
        struct graphics_memory_row row =
            figure(poll, "gpu_context", td_pb(gpu->gpu_name), context->used_gpu_size);
        row.category = td_pb(context->addr);
        row.ipid = process_id(poll, context->pid, TD_NO_BYTES);
        if (context->tid > 0) {
            struct td_thread *thread = td_tasks_thread_at(tasks, context->tid, poll.ts);
            td_owners_claim(poll.trace, thread, context->pid, TD_BY_POLL, poll.ts);
            row.itid = thread->itid;
        }
        write_figure(poll, row);
    }
}

static void write_window_cache(struct poll poll, const Pb__GpuDumpInfo *window)
{
    struct td_bytes name = td_pb(window->window_name);
    struct graphics_memory_row row =
        figure(poll, "cache_purgeable", name, window->gpu_purgeable_size);
    row.window_id = (int64_t)window->id;
    write_figure(poll, row);
    for (size_t i = 0; i < window->n_gpu_detail_info; i++) {
        const Pb__GpuDumpInfo__GpuDetailInfo *module = window->gpu_detail_info[i];
        for (size_t j = 0; j < module->n_gpu_sub_info; j++) {
            const Pb__GpuDumpInfo__GpuDetailInfo__GpuSubInfo *part = module->gpu_sub_info[j];
            row = figure(poll, "cache", name, part->size);
            row.window_id = (int64_t)window->id;
            row.module = td_pb(module->module_name);
            row.category = td_pb(part->category_name);
            row.entries = part->entry_num;
            write_figure(poll, row);
        }
    }
}

static void write_image(struct poll poll, const Pb__RSImageDumpInfo *image)
{
    struct graphics_memory_row row = figure(poll, "image", td_pb(image->surface_name), image->size);
    row.category = td_pb(image->type);
    row.ipid = process_id(poll, image->pid, TD_NO_BYTES);
    write_figure(poll, row);
}

static void write_render_service(struct poll poll, const Pb__MemoryData *data)
{
    for (size_t i = 0; i < data->n_gpudumpinfo; i++)
        write_window_cache(poll, data->gpudumpinfo[i]);
    for (size_t i = 0; i < data->n_rsdumpinfo; i++)
        write_image(poll, data->rsdumpinfo[i]);
    for (size_t i = 0; i < data->n_cpudumpinfo; i++)
        write_figure(poll, figure(poll, "cpu_cache", TD_NO_BYTES,
                                  data->cpudumpinfo[i]->total_cpu_memory_size));
    /* They are read together, and a zero is left out of the message. */
    if (data->has_gpu_limit_size || data->has_gpu_used_size) {
        write_figure(poll, figure(poll, "cache_limit", TD_NO_BYTES, data->gpu_limit_size));
        write_figure(poll, figure(poll, "cache_used", TD_NO_BYTES, data->gpu_used_size));
    }
    for (size_t i = 0; i < data->n_windowinfo; i++)
        TD_ADD_ROW(poll.trace, window_owner, .ts = poll.ts,
                   .ipid = process_id(poll, data->windowinfo[i]->pid, TD_NO_BYTES),
                   .name = td_pb(data->windowinfo[i]->window_name));
}

void td_buffers_write(struct td_trace *trace, int64_t ts, const Pb__MemoryData *data,
                      int32_t only_pid)
{
    struct poll poll = {trace, ts};
    for (size_t i = 0; i < data->n_ashmeminfo; i++)
        write_ashmem(poll, data->ashmeminfo[i]);
    for (size_t i = 0; i < data->n_dmainfo; i++)
        write_dma(poll, data->dmainfo[i]);
    for (size_t i = 0; i < data->n_gpumemoryinfo; i++)
        write_gpu(poll, data->gpumemoryinfo[i]);
    for (size_t i = 0; i < data->n_profilememinfo; i++) {
        const Pb__ProfileMemInfo *channel = data->profilememinfo[i];
        struct graphics_memory_row row =
            figure(poll, "gpu_channel", td_pb(channel->channel), channel->total_memory_size);
        row.ipid = process_id(poll, only_pid, TD_NO_BYTES);
        write_figure(poll, row);
    }
    write_render_service(poll, data);
}
