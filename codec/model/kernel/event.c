#include "codec/model/kernel/event.h"

#include <glib.h>

/* clang-format off */
#define SIZES(name, alias, ...) {sizeof(name) - 1, sizeof(alias) - 1}
#define FIELD(form, member, ...) \
    {offsetof(struct td_event, member), TD_FORM_##form, {__VA_ARGS__}, SIZES(__VA_ARGS__, "", "")}
#define NUMBER(...) FIELD(NUMBER, __VA_ARGS__)
#define OPTIONAL(...) FIELD(OPTIONAL, __VA_ARGS__)
#define TEXT(...) FIELD(TEXT, __VA_ARGS__)

#define TASK_FIELDS NUMBER(task.tid, "pid"), TEXT(task.comm, "comm", "pname")
#define WAKEUP_FIELDS \
    TEXT(task.comm, "comm", "pname"), NUMBER(task.tid, "pid"), OPTIONAL(task.target_cpu, "target_cpu")
#define CPU_STATE_FIELDS NUMBER(power.value, "state"), NUMBER(power.cpu, "cpu_id")
#define SYSCALL_NUMBER NUMBER(syscall.number, "id", "__syscall_nr")
#define BLOCK_FIELDS NUMBER(block.device, "dev"), NUMBER(block.sector, "sector"), \
    NUMBER(block.sectors, "nr_sector"), TEXT(block.rwbs, "rwbs")
#define CLOCK_FIELDS TEXT(power.name, "name"), OPTIONAL(power.cpu, "cpu_id")

const struct td_event_type td_event_types[] = {
    {"print", TD_EV_MARKER, {TEXT(text, "buf", "buffer")}},

    {"sched_switch", TD_EV_SWITCH, {
        TEXT(context_switch.prev_comm, "prev_comm", "pname"),
        NUMBER(context_switch.prev_tid, "prev_pid", "prev_tid"),
        FIELD(STATE, context_switch.prev_state, "prev_state", "pstate"),
        TEXT(context_switch.next_comm, "next_comm", "nname"),
        NUMBER(context_switch.next_tid, "next_pid", "next_tid"),
        NUMBER(context_switch.next_priority, "next_prio", "nprio")}},
    {"sched_wakeup", TD_EV_WAKEUP, {WAKEUP_FIELDS}},
    {"sched_wakeup_new", TD_EV_WAKEUP_NEW, {WAKEUP_FIELDS}},
    {"sched_waking", TD_EV_WAKING, {WAKEUP_FIELDS}},
    {"sched_blocked_reason", TD_EV_BLOCKED_REASON, {
        NUMBER(blocked.tid, "pid"), NUMBER(blocked.io_wait, "io_wait", "iowait"),
        FIELD(FUNCTION, blocked.caller, "caller"),
        TEXT(blocked.caller_name, "caller_str", "func_name")}},
    {"suspend_resume", TD_EV_SUSPEND, {
        TEXT(suspend.action, "action"), NUMBER(suspend.begins, "start")}},

    {"task_newtask", TD_EV_NEW_TASK, {TASK_FIELDS, FIELD(HEX, task.clone_flags, "clone_flags")}},
    {"sched_process_fork", TD_EV_FORK, {
        NUMBER(task.tid, "child_pid"), TEXT(task.comm, "child_comm")}},
    {"task_rename", TD_EV_RENAME, {NUMBER(task.tid, "pid"), TEXT(task.comm, "newcomm")}},
    {"sched_process_exit", TD_EV_EXIT, {TASK_FIELDS}},
    {"sched_process_free", TD_EV_FREE, {TASK_FIELDS}},

    {"cpu_frequency", TD_EV_CPU_FREQUENCY, {CPU_STATE_FIELDS}},
    {"cpu_idle", TD_EV_CPU_IDLE, {CPU_STATE_FIELDS}},
    {"cpu_frequency_limits", TD_EV_CPU_FREQUENCY_LIMITS, {
        NUMBER(power.value, "min_freq", "min"), NUMBER(power.max, "max_freq", "max"),
        NUMBER(power.cpu, "cpu_id")}},
    {"clock_set_rate", TD_EV_CLOCK_RATE, {CLOCK_FIELDS, NUMBER(power.value, "state")}},
    {"clk_set_rate", TD_EV_CLOCK_RATE, {CLOCK_FIELDS, NUMBER(power.value, "rate")}},
    {"clock_enable", TD_EV_CLOCK_ENABLE, {CLOCK_FIELDS}},
    {"clk_enable", TD_EV_CLOCK_ENABLE, {CLOCK_FIELDS}},
    {"clock_disable", TD_EV_CLOCK_DISABLE, {CLOCK_FIELDS}},
    {"clk_disable", TD_EV_CLOCK_DISABLE, {CLOCK_FIELDS}},

    {"irq_handler_entry", TD_EV_IRQ_ENTRY, {NUMBER(irq.number, "irq"), TEXT(irq.name, "name")}},
    {"irq_handler_exit", TD_EV_IRQ_EXIT, {NUMBER(irq.number, "irq")}},
    {"softirq_entry", TD_EV_SOFTIRQ_ENTRY, {NUMBER(irq.number, "vec")}},
    {"softirq_exit", TD_EV_SOFTIRQ_EXIT, {NUMBER(irq.number, "vec")}},
    {"ipi_entry", TD_EV_IPI_ENTRY, {TEXT(irq.name, "reason")}},
    {"ipi_exit", TD_EV_IPI_EXIT, {TEXT(irq.name, "reason")}},

    {"binder_transaction", TD_EV_BINDER_SEND, {
        NUMBER(binder.id, "debug_id", "transaction"),
        OPTIONAL(binder.dest_node, "target_node", "dest_node"),
        OPTIONAL(binder.dest_proc, "to_proc", "dest_proc"),
        OPTIONAL(binder.dest_thread, "to_thread", "dest_thread"), NUMBER(binder.is_reply, "reply"),
        NUMBER(binder.flags, "flags"), NUMBER(binder.code, "code")}},
    {"binder_transaction_received", TD_EV_BINDER_RECEIVE, {
        NUMBER(binder.id, "debug_id", "transaction")}},

    {"workqueue_execute_start", TD_EV_WORK_START, {FIELD(FUNCTION, work.function, "function")}},
    {"workqueue_execute_end", TD_EV_WORK_END, {{0}}},

    {"sys_enter", TD_EV_SYSCALL_ENTER, {SYSCALL_NUMBER}},
    {"sys_exit", TD_EV_SYSCALL_EXIT, {SYSCALL_NUMBER, NUMBER(syscall.ret, "ret")}},

    {"block_rq_insert", TD_EV_BLOCK_INSERT, {BLOCK_FIELDS, OPTIONAL(block.bytes, "bytes")}},
    {"block_rq_issue", TD_EV_BLOCK_ISSUE, {BLOCK_FIELDS, OPTIONAL(block.bytes, "bytes")}},
    {"block_rq_complete", TD_EV_BLOCK_COMPLETE, {
        BLOCK_FIELDS, OPTIONAL(block.error, "error", "errors")}},
};
/* clang-format on */

const size_t td_event_type_count = G_N_ELEMENTS(td_event_types);

struct td_bytes td_event_syscall_name(struct td_bytes event_name)
{
    if (td_bytes_starts(event_name, "sys_enter_"))
        return td_bytes_skip(event_name, strlen("sys_enter_"));
    if (td_bytes_starts(event_name, "sys_exit_"))
        return td_bytes_skip(event_name, strlen("sys_exit_"));
    return TD_NO_BYTES;
}

const struct td_event_type *td_event_type_find(struct td_bytes name)
{
    /* The kernel prints a marker under the name of the function that wrote it. */
    if (td_bytes_starts(name, "tracing_mark_write"))
        return td_event_types;
    struct td_bytes syscall = td_event_syscall_name(name);
    if (syscall.size)
        name.size -= strlen("_") + syscall.size;
    for (size_t i = 0; i < td_event_type_count; i++)
        if (name.size && name.data[0] == (uint8_t)td_event_types[i].name[0] &&
            td_bytes_is(name, td_event_types[i].name))
            return &td_event_types[i];
    return NULL;
}
