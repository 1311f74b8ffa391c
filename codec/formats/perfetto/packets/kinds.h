/* The kinds of packet: the fields of TracePacket that hold its content, by Perfetto's names. */
#ifndef TD_PERFETTO_KINDS_H
#define TD_PERFETTO_KINDS_H

#include <stdint.h>

#define TD_PACKET_KINDS(X)                     \
    X(1, FTRACE_EVENTS)                        \
    X(2, PROCESS_TREE)                         \
    X(4, INODE_FILE_MAP)                       \
    X(5, CHROME_EVENTS)                        \
    X(6, CLOCK_SNAPSHOT)                       \
    X(7, SYS_STATS)                            \
    X(9, PROCESS_STATS)                        \
    X(11, TRACK_EVENT)                         \
    X(33, TRACE_CONFIG)                        \
    X(34, FTRACE_STATS)                        \
    X(35, TRACE_STATS)                         \
    X(36, SYNCHRONIZATION_MARKER)              \
    X(37, PROFILE_PACKET)                      \
    X(38, BATTERY)                             \
    X(39, ANDROID_LOG)                         \
    X(40, POWER_RAILS)                         \
    X(43, PROCESS_DESCRIPTOR)                  \
    X(44, THREAD_DESCRIPTOR)                   \
    X(45, SYSTEM_INFO)                         \
    X(46, TRIGGER)                             \
    X(47, PACKAGES_LIST)                       \
    X(48, CHROME_BENCHMARK_METADATA)           \
    X(49, PERFETTO_METATRACE)                  \
    X(50, COMPRESSED_PACKETS)                  \
    X(51, CHROME_METADATA)                     \
    X(52, GPU_COUNTER_EVENT)                   \
    X(53, GPU_RENDER_STAGE_EVENT)              \
    X(54, STREAMING_PROFILE_PACKET)            \
    X(55, PROFILED_FRAME_SYMBOLS)              \
    X(56, HEAP_GRAPH)                          \
    X(57, GRAPHICS_FRAME_EVENT)                \
    X(60, TRACK_DESCRIPTOR)                    \
    X(61, MODULE_SYMBOLS)                      \
    X(62, VULKAN_MEMORY_EVENT)                 \
    X(63, GPU_LOG)                             \
    X(64, DEOBFUSCATION_MAPPING)               \
    X(65, VULKAN_API_EVENT)                    \
    X(66, PERF_SAMPLE)                         \
    X(67, CPU_INFO)                            \
    X(68, SMAPS_PACKET)                        \
    X(69, SERVICE_EVENT)                       \
    X(70, INITIAL_DISPLAY_STATE)               \
    X(71, GPU_MEM_TOTAL_EVENT)                 \
    X(72, EXTENSION_DESCRIPTOR)                \
    X(73, MEMORY_TRACKER_SNAPSHOT)             \
    X(74, STREAMING_ALLOCATION)                \
    X(75, STREAMING_FREE)                      \
    X(76, FRAME_TIMELINE_EVENT)                \
    X(77, ANDROID_ENERGY_ESTIMATION_BREAKDOWN) \
    X(78, UI_STATE)                            \
    X(80, ANDROID_CAMERA_FRAME_EVENT)          \
    X(81, ANDROID_CAMERA_SESSION_STATS)        \
    X(82, TRANSLATION_TABLE)                   \
    X(83, ANDROID_GAME_INTERVENTION_LIST)      \
    X(84, STATSD_ATOM)                         \
    X(86, ANDROID_SYSTEM_PROPERTY)             \
    X(88, NETWORK_PACKET)                      \
    X(89, TRACE_UUID)                          \
    X(90, TRACK_EVENT_RANGE_OF_INTEREST)       \
    X(91, ENTITY_STATE_RESIDENCY)              \
    X(92, NETWORK_PACKET_BUNDLE)               \
    X(93, SURFACEFLINGER_LAYERS_SNAPSHOT)      \
    X(94, SURFACEFLINGER_TRANSACTIONS)         \
    X(95, ETW_EVENTS)                          \
    X(96, SHELL_TRANSITION)                    \
    X(97, SHELL_HANDLER_MAPPINGS)              \
    X(99, V8_JS_CODE)                          \
    X(100, V8_INTERNAL_CODE)                   \
    X(101, V8_WASM_CODE)                       \
    X(102, V8_REG_EXP_CODE)                    \
    X(103, V8_CODE_MOVE)                       \
    X(104, PROTOLOG_MESSAGE)                   \
    X(105, PROTOLOG_VIEWER_CONFIG)             \
    X(106, ANDROID_INPUT_EVENT)                \
    X(107, REMOTE_CLOCK_SYNC)                  \
    X(109, CHROME_TRIGGER)                     \
    X(110, PIXEL_MODEM_EVENTS)                 \
    X(111, PIXEL_MODEM_TOKEN_DATABASE)         \
    X(112, WINSCOPE_EXTENSIONS)                \
    X(113, CLONE_SNAPSHOT_TRIGGER)             \
    X(114, BLUETOOTH_TRACE_EVENT)              \
    X(115, KERNEL_WAKELOCK_DATA)               \
    X(116, APP_WAKELOCK_BUNDLE)                \
    X(117, GENERIC_KERNEL_TASK_STATE_EVENT)    \
    X(118, GENERIC_KERNEL_CPU_FREQ_EVENT)      \
    X(119, CPU_PER_UID_DATA)                   \
    X(120, GENERIC_KERNEL_TASK_RENAME_EVENT)   \
    X(121, EVDEV_EVENT)                        \
    X(122, GENERIC_KERNEL_PROCESS_TREE)        \
    X(123, USER_LIST)                          \
    X(124, TRACE_PROVENANCE)                   \
    X(125, PROTOVMS)                           \
    X(126, TRACE_ATTRIBUTES)                   \
    X(127, ANDROID_AFLAGS)                     \
    X(128, GPU_INFO)                           \
    X(129, GENERIC_GPU_FREQUENCY_EVENT)        \
    X(130, INTERRUPT_INFO)                     \
    X(131, ART_PROCESS_METADATA)               \
    X(132, JOURNALD_EVENT)                     \
    X(133, ZSTD_COMPRESSED_PACKETS)            \
    X(134, CONCURRENT_SESSION_EVENT)           \
    X(135, STACK_SAMPLE)

enum td_packet_kind {
    TD_PACKET_NONE, /* it has only incremental state, or nothing */
#define TD_PACKET_KIND(number, name) TD_PACKET_##name = (number),
    TD_PACKET_KINDS(TD_PACKET_KIND)
#undef TD_PACKET_KIND
};

#endif
