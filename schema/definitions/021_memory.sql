-- Polls of /proc by the memory plugin.

CALL store.declare_table('process_memory', 'blocks',
    'One row per process and poll. Sizes are KiB, and NULL if they were not recorded.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['ipid', 'process', 'The process.'],
    ['vm_size_kb', 'bigint', 'Virtual size (VmSize).'],
    ['vm_rss_kb', 'bigint', 'Resident size (VmRSS).'],
    ['rss_anon_kb', 'bigint', 'Resident anonymous memory (RssAnon).'],
    ['rss_file_kb', 'bigint', 'Resident file mappings (RssFile).'],
    ['rss_shmem_kb', 'bigint', 'Resident shared memory (RssShmem).'],
    ['vm_swap_kb', 'bigint', 'Swapped out (VmSwap).'],
    ['vm_locked_kb', 'bigint', 'Locked (VmLck).'],
    ['vm_hwm_kb', 'bigint', 'Peak resident size since the process began (VmHWM).'],
    ['oom_score_adj', 'integer', 'From -1000 to 1000; the highest is killed first.'],
    ['purgeable_kb', 'bigint', 'Purgeable memory.'],
    ['purgeable_pinned_kb', 'bigint', 'Purgeable memory that is pinned.'],
    ['gl_pss_kb', 'bigint', 'Its share of GPU memory.'],
    ['graph_pss_kb', 'bigint', 'Its share of graphics buffers.']]);

CALL store.declare_table('system_memory', 'blocks', 'One row per system counter and poll.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['name', 'text', 'As in /proc, such as MemFree or nr_free_pages; or zram.'],
    ['value', 'bigint', 'KiB for meminfo and zram; for vmstat, pages or a running count.'],
    ['source', 'text', 'meminfo, vmstat or zram.']]);

CALL store.declare_table('smaps', 'blocks',
    'One row per mapping of the first chosen process and poll. Sizes are KiB.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['ipid', 'process', 'The process.'],
    ['start_addr', 'bigint', 'Its first address; NULL if the device hides it.'],
    ['end_addr', 'bigint', 'One past its last.'],
    ['permissions', 'text', 'Such as r-x.'],
    ['path', 'text', 'The mapped file, or a name such as [anon:native_heap].'],
    ['category', 'text', 'The recorder''s grouping, such as native heap or .so.'],
    ['size_kb', 'bigint', 'Virtual size.'],
    ['rss_kb', 'bigint', 'Resident size.'],
    ['pss_kb', 'bigint', 'Resident size, with each shared page divided among its users.'],
    ['dirty_kb', 'bigint', 'Private and shared dirty pages.'],
    ['private_clean_kb', 'bigint', 'Unchanged pages that only this process maps.'],
    ['private_dirty_kb', 'bigint', 'Changed pages that only this process maps.'],
    ['shared_clean_kb', 'bigint', 'Unchanged pages that others map too.'],
    ['shared_dirty_kb', 'bigint', 'Changed pages that others map too.'],
    ['swap_kb', 'bigint', 'Swapped out.'],
    ['swap_pss_kb', 'bigint', 'Its share of that.'],
    ['anonymous_kb', 'bigint', 'Anonymous pages; up to release 3.2 only.']]);

CALL store.declare_table('app_memory', 'blocks',
    'One row per poll: the recorder''s summary of the first chosen process''s smaps, in KiB.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['ipid', 'process', 'The process.'],
    ['java_heap_kb', 'bigint', 'Private pages of a virtual machine''s heap.'],
    ['native_heap_kb', 'bigint', 'Private dirty pages of the native heap.'],
    ['code_kb', 'bigint', 'Private pages of code and fonts.'],
    ['stack_kb', 'bigint', 'Private dirty pages of stacks.'],
    ['graphics_kb', 'bigint', 'Private pages of graphics mappings.'],
    ['private_other_kb', 'bigint', 'The other private pages. A difference, so it can be negative.'],
    ['system_kb', 'bigint', 'PSS less all private pages. It can be negative too.']]);

CALL store.declare_table('ashmem', 'blocks',
    'One row per poll and open descriptor of a purgeable ashmem region.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['ipid', 'process', 'The process that has it open.'],
    ['fd', 'integer', 'Its descriptor there.'],
    ['name', 'text', 'The region''s name.'],
    ['size', 'bigint', 'Bytes.'],
    ['region_id', 'integer', 'With created, the same in all rows of one region.'],
    ['created', 'bigint', 'When the region was made, as the kernel prints it; not on the timeline.'],
    ['ref_count', 'bigint', 'How often it is pinned.'],
    ['purged', 'boolean', 'Whether the kernel has taken its pages back.'],
    ['oom_score_adj', 'integer', 'Of the process.']]);

CALL store.declare_table('dma_buffer', 'blocks',
    'One row per poll and open descriptor of a DMA buffer.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['ipid', 'process', 'The process that has it open.'],
    ['fd', 'integer', 'Its descriptor there.'],
    ['name', 'text', 'The buffer''s name.'],
    ['size', 'bigint', 'Bytes.'],
    ['inode', 'bigint', 'The same in all rows of one buffer.'],
    ['exporter', 'text', 'The driver or heap that it came from.'],
    ['exporter_pid', 'integer', 'The process that allocated it.'],
    ['exporter_thread', 'text', 'The name of the thread that did.']]);

CALL store.declare_table('graphics_memory', 'blocks',
    'One row per poll and figure from the GPU driver or the render service.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['kind', 'text', 'What it measures. Kinds overlap, so never add sizes across them.'],
    ['size', 'bigint', 'Bytes.'],
    ['ipid', 'process', 'The owner of a gpu_context, gpu_channel or image.'],
    ['itid', 'thread', 'The thread of a gpu_context.'],
    ['name', 'text', 'The GPU, channel, window or surface.'],
    ['window_id', 'bigint', 'The render service''s id of a window.'],
    ['module', 'text', 'The part of the renderer that a cache belongs to.'],
    ['category', 'text', 'What a cache holds, an image''s type, or a gpu_context''s address.'],
    ['entries', 'integer', 'How many items a cache holds.']]);

CALL store.declare_table('window_owner', 'blocks', 'One row per poll and window.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['ipid', 'process', 'The process that owns it.'],
    ['name', 'text', 'The window; joins to graphics_memory.name.']]);
