-- Polls by the cpu, process, diskio, network, gpu and hidump plugins.

CALL store.declare_table('cpu_usage', 'blocks',
    'One row per poll of the cpu plugin. Loads are percentages of all cores.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['interval_ns', 'bigint', 'Time since the poll before; NULL in the first.'],
    ['load', 'double precision', 'Busy since the poll before; NULL in the first.'],
    ['cpu_time_ms', 'bigint', 'Busy time since boot, summed over the cores.'],
    ['capacity_ms', 'bigint', 'Busy and idle time since boot, summed over the cores.'],
    ['process_count', 'integer', 'Processes on the device; NULL if not recorded.'],
    ['ipid', 'process', 'The process that the plugin watched, if any.'],
    ['process_load', 'double precision', 'Its load since the poll before.'],
    ['process_cpu_time_ms', 'bigint', 'Its CPU time since it began.'],
    ['reported_load', 'double precision',
     'The recorder''s own figure. Old ones average it since boot.'],
    ['reported_user_load', 'double precision', 'The same, for user mode.'],
    ['reported_system_load', 'double precision', 'The same, for kernel mode.'],
    ['monotonic_ts', 'bigint', 'The poll''s own time on the monotonic clock, ns.']]);

CALL store.declare_table('cpu_core_usage', 'blocks',
    'One row per core and poll of the cpu plugin.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['cpu', 'smallint', 'The core.'],
    ['load', 'double precision', 'Percent busy since the poll before; NULL in the first.'],
    ['cpu_time_ms', 'bigint', 'Busy time since boot.'],
    ['capacity_ms', 'bigint', 'Busy and idle time since boot.'],
    ['frequency_khz', 'integer', 'At the poll; NULL if it could not be read.'],
    ['min_frequency_khz', 'integer', 'The lowest that it supports.'],
    ['max_frequency_khz', 'integer', 'The highest that it supports.'],
    ['is_little', 'boolean', 'The recorder''s view: true for all but at most one fastest core.']]);

CALL store.declare_table('cpu_thread_usage', 'blocks',
    'One row per thread of the watched process and poll of the cpu plugin.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['itid', 'thread', 'The thread.'],
    ['ipid', 'process', 'Its process.'],
    ['state', 'text', 'R, S, T or D at the poll; NULL for any other.'],
    ['load', 'double precision',
     'Percent of all cores since the poll before; NULL in the first.'],
    ['cpu_delta_ms', 'bigint', 'CPU time since the poll before.'],
    ['cpu_time_ms', 'bigint', 'CPU time since it began.']]);

CALL store.declare_table('process_usage', 'blocks',
    'One row per process and poll of the process plugin. What was not recorded is NULL.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['ipid', 'process', 'The process.'],
    ['name', 'text', 'Its name at this poll.'],
    ['ppid', 'integer', 'Its parent''s pid.'],
    ['uid', 'integer', 'Its user id.'],
    ['pss_kb', 'bigint', 'Proportional set size, KiB.'],
    ['thread_count', 'integer', 'Its threads.'],
    ['load', '= CASE WHEN cpu_delta_ms < cpu_time_ms OR cpu_delta_ms = 0
              THEN reported_load END',
     'Percent of all cores since its poll before; NULL if the recorder had no baseline.'],
    ['cpu_delta_ms', 'bigint', 'CPU time since its poll before; NULL in its first.'],
    ['cpu_time_ms', 'bigint',
     'CPU time since it began, with that of the children it waited for.'],
    ['reported_load', 'double precision', 'As load, but averaged since boot where that is NULL.'],
    ['rchar', 'bigint',
     'Bytes read by any call, since it began. This and the rest: /proc/PID/io.'],
    ['wchar', 'bigint', 'Bytes written by any call.'],
    ['syscr', 'bigint', 'Read calls.'],
    ['syscw', 'bigint', 'Write calls.'],
    ['read_bytes', 'bigint', 'Bytes read from storage.'],
    ['write_bytes', 'bigint', 'Bytes sent to storage.'],
    ['cancelled_write_bytes', 'bigint', 'Bytes of those that were never written.']]);

CALL store.declare_table('disk_usage', 'blocks',
    'One row per poll of the diskio plugin, for all storage.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['interval_ns', 'bigint', 'Time since the poll before; NULL in the first.'],
    ['read_kb', 'bigint', 'KiB read in the interval.'],
    ['written_kb', 'bigint', 'KiB written in the interval.'],
    ['read_kb_per_s', '= read_kb * 1e9::float8 / interval_ns',
     'KiB read a second, over the interval.'],
    ['written_kb_per_s', '= written_kb * 1e9::float8 / interval_ns',
     'KiB written a second, over the interval.'],
    ['total_read_kb', 'bigint', 'KiB read since boot (pgpgin).'],
    ['total_written_kb', 'bigint', 'KiB written since boot (pgpgout).'],
    ['monotonic_ts', 'bigint', 'The poll''s own time on the monotonic clock, ns.']]);

CALL store.declare_table('disk_device_usage', 'blocks',
    'One row per block device and poll. A disk includes its partitions.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['interval_ns', 'bigint', 'Time since the poll before; NULL in the first.'],
    ['device', 'text', 'As in /proc/diskstats.'],
    ['read_kb', 'bigint', 'KiB read in the interval.'],
    ['written_kb', 'bigint', 'KiB written in the interval.'],
    ['discarded_kb', 'bigint', 'KiB discarded in the interval.'],
    ['read_kb_per_s', '= read_kb * 1e9::float8 / interval_ns',
     'KiB read a second, over the interval.'],
    ['written_kb_per_s', '= written_kb * 1e9::float8 / interval_ns',
     'KiB written a second, over the interval.'],
    ['total_read_kb', 'bigint', 'KiB read since boot.'],
    ['total_written_kb', 'bigint', 'KiB written since boot.'],
    ['total_discarded_kb', 'bigint', 'KiB discarded since boot.'],
    ['mean_requests_per_s', 'double precision', 'The recorder''s average since boot.'],
    ['mean_read_kb_per_s', 'double precision', 'The same, for KiB read.'],
    ['mean_written_kb_per_s', 'double precision', 'The same, for KiB written.'],
    ['mean_discarded_kb_per_s', 'double precision', 'The same, for KiB discarded.']]);

CALL store.declare_table('disk_cpu_share', 'blocks',
    'How CPU time was spent since boot, at each poll of the diskio plugin.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['cpu', 'smallint', 'The core; NULL for all together.'],
    ['user_percent', 'double precision', 'In user mode.'],
    ['nice_percent', 'double precision', 'In user mode at low priority.'],
    ['system_percent', 'double precision', 'In the kernel, soft interrupts included.'],
    ['irq_percent', 'double precision', 'In interrupts; the recorder calls it steal.'],
    ['iowait_percent', 'double precision', 'Idle with I/O outstanding.'],
    ['idle_percent', 'double precision', 'Otherwise idle.']]);

CALL store.declare_table('network_usage', 'blocks',
    'One row per poll, for the device or for each watched process.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['interval_ns', 'bigint', 'Time since the poll before; NULL in the first.'],
    ['ipid', 'process',
     'The process whose user id the traffic is counted for; NULL if none was given.'],
    ['bundle', 'text',
     'The application, if it was chosen by name. With pid NULL too: the whole device.'],
    ['rx_bytes', 'bigint', 'Received in the interval.'],
    ['tx_bytes', 'bigint', 'Sent in the interval.'],
    ['rx_packets', 'bigint', 'Received in the interval; NULL for a process with running totals.'],
    ['tx_packets', 'bigint', 'Sent in the interval; the same.'],
    ['rx_bytes_per_s', '= rx_bytes * 1e9::float8 / interval_ns',
     'Bytes received a second, over the interval.'],
    ['tx_bytes_per_s', '= tx_bytes * 1e9::float8 / interval_ns',
     'Bytes sent a second, over the interval.'],
    ['total_rx_bytes', 'bigint', 'Running total; NULL if the recorder sent differences.'],
    ['total_tx_bytes', 'bigint', 'Running total, or NULL.'],
    ['total_rx_packets', 'bigint', 'Running total, or NULL.'],
    ['total_tx_packets', 'bigint', 'Running total, or NULL.']]);

CALL store.declare_table('network_interface_usage', 'blocks',
    'The rows of network_usage, split by interface.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['interval_ns', 'bigint', 'Time since the poll before; NULL in the first.'],
    ['ipid', 'process',
     'The process whose user id the traffic is counted for; NULL if none was given.'],
    ['bundle', 'text',
     'The application, if it was chosen by name. With pid NULL too: the whole device.'],
    ['interface', 'text', 'Such as wlan0.'],
    ['rx_bytes', 'bigint', 'Received in the interval.'],
    ['tx_bytes', 'bigint', 'Sent in the interval.'],
    ['rx_packets', 'bigint', 'Received in the interval; NULL for a process with running totals.'],
    ['tx_packets', 'bigint', 'Sent in the interval; the same.'],
    ['rx_bytes_per_s', '= rx_bytes * 1e9::float8 / interval_ns',
     'Bytes received a second, over the interval.'],
    ['tx_bytes_per_s', '= tx_bytes * 1e9::float8 / interval_ns',
     'Bytes sent a second, over the interval.'],
    ['total_rx_bytes', 'bigint', 'Running total; NULL if the recorder sent differences.'],
    ['total_tx_bytes', 'bigint', 'Running total, or NULL.'],
    ['total_rx_packets', 'bigint', 'Running total, or NULL.'],
    ['total_tx_packets', 'bigint', 'Running total, or NULL.']]);

CALL store.declare_table('gpu_usage', 'blocks',
    'One row per reading of the gpu plugin.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['utilisation', 'integer', 'As the vendor''s driver reports it.'],
    ['boot_ts', 'bigint', 'The time as recorded, on the boot clock, ns.']]);

CALL store.declare_table('fps', 'blocks',
    'One row per reading of the frame rate by the hidump plugin.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['fps', 'integer', 'Frames a second.']]);
