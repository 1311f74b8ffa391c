-- What hiebpf records.

CALL store.declare_table('file_io', 'blocks', 'One row per system call on a file.', ARRAY[
    ['ts', 'bigint', 'When it began, ns.'],
    ['dur', 'bigint', 'Until it returned, ns.'],
    ['itid', 'thread', 'The calling thread.'],
    ['ipid', 'process', 'Its process.'],
    ['kind', 'text', 'openat2, close, read, write, pread64, pwrite64, readv, writev, preadv or pwritev.'],
    ['callchain_id', 'integer', 'The user stack; joins to io_frame. NULL if not recorded.'],
    ['fd', 'integer', 'The file descriptor; NULL if an open failed.'],
    ['path', 'text', 'The file; recorded for openat2 and close only.'],
    ['size', 'integer', 'Bytes read or written; NULL for other calls and for failures.'],
    ['file_offset', 'bigint', 'Where in the file, for the calls that begin with p.'],
    ['error', 'integer', 'The errno; NULL if it succeeded.']]);

CALL store.declare_table('page_fault', 'blocks', 'One row per paging event.', ARRAY[
    ['ts', 'bigint', 'When it began, ns.'],
    ['dur', 'bigint', 'Until the kernel had handled it, ns.'],
    ['itid', 'thread', 'The faulting thread.'],
    ['ipid', 'process', 'Its process.'],
    ['kind', 'text', 'file_backed_in, page_cache_hit, swap_from_zram, swap_from_disk, '
                     'zero_fill_page, fake_zero_page or copy_on_write.'],
    ['callchain_id', 'integer', 'The user stack; joins to io_frame. NULL if not recorded.'],
    ['addr', 'bigint', 'The faulting address, as two''s complement.'],
    ['pages', 'integer', 'Pages that it got: 1, or 0.']]);

CALL store.declare_table('block_io', 'blocks', 'One row per request to a block device.', ARRAY[
    ['ts', 'bigint', 'When it was issued, ns.'],
    ['dur', 'bigint', 'Until it completed, ns.'],
    ['itid', 'thread', 'The thread that issued it, often a kernel worker.'],
    ['ipid', 'process', 'Its process.'],
    ['kind', 'text', 'data_read, data_write, metadata_read, metadata_write, page_in or page_out.'],
    ['callchain_id', 'integer', 'The kernel stack at completion; joins to io_frame.'],
    ['path', 'text', 'The file; NULL if the recorder found none.'],
    ['size', 'bigint', 'Bytes of the request''s first bio.'],
    ['sector', 'bigint', 'Where on the device, in units of 512 bytes.'],
    ['priority', 'integer', 'The kernel''s I/O priority.']]);

CALL store.declare_view('tracedock.io_frame', $$
SELECT trace_id, callchain_id, depth, is_leaf, ip, name, path, file_offset, symbol_offset,
       build_id, inlined, source_file, line
FROM store.stack_row WHERE source = 'hiebpf'
$$);

CALL store.describe_view('io_frame',
    'The frames of each distinct stack of file_io, page_fault and block_io.', ARRAY[
    ['callchain_id', 'The stack.'],
    ['depth', '0 is the outermost caller.'],
    ['is_leaf', 'Whether it is the innermost frame.'],
    ['ip', 'Its address, as two''s complement.'],
    ['name', 'The function; NULL if unknown.'],
    ['path', 'The file that holds it, or [kernel.kallsyms]; NULL if unknown.'],
    ['file_offset', 'Its offset in that file; for the kernel, ip.'],
    ['symbol_offset', 'Its offset in the function.'],
    ['build_id', 'The file''s build id in hex; NULL if unknown.'],
    ['inlined', 'Whether the function was inlined into the frame before, whose address it shares.'],
    ['source_file', 'Its source file; NULL without stored debug information.'],
    ['line', 'The line there: of the address, or of the call to the next frame. NULL if unknown.']]);
