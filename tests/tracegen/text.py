"""ftrace events as the kernel prints them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tracegen.ftrace import HARD_INTERRUPT, SOFT_INTERRUPT, Event

HEADER = "# tracer: nop\n#\n#           TASK-PID    TGID   CPU#  ||||    TIMESTAMP  FUNCTION\n"
STATES = {0: "R", 1: "S", 2: "D", 4: "T", 8: "t", 0x10: "X", 0x20: "Z", 0x40: "P", 0x80: "I", 0x82: "D|K", 0x100: "R+"}

WAKEUP = "comm={comm} pid={pid} prio={prio} target_cpu={target_cpu:03}"
CPU_STATE = "state={state} cpu_id={cpu_id}"
BLOCK_REQUEST = "{dev} {rwbs} {bytes} () {sector} + {nr_sector} [a (b) c]"
PRINT_FORMATS = {
    "print": "{buf}",
    "sched_switch": "prev_comm={prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} prev_state={prev_state} ==> "
    "next_comm={next_comm} next_pid={next_pid} next_prio={next_prio}",
    "sched_wakeup": WAKEUP,
    "sched_wakeup_new": WAKEUP,
    "sched_waking": WAKEUP,
    "sched_blocked_reason": "pid={pid} iowait={io_wait} caller={caller}+0x10/0x80",
    "suspend_resume": "{action}[{val}] {start}",
    "task_newtask": "pid={pid} comm={comm} clone_flags={clone_flags:x} oom_score_adj=0",
    "task_rename": "pid={pid} oldcomm=old name newcomm={newcomm} oom_score_adj=0",
    "sched_process_fork": "comm=parent pid=1 child_comm={child_comm} child_pid={child_pid}",
    "sched_process_exit": "comm={comm} pid={pid} prio=120",
    "sched_process_free": "comm={comm} pid={pid} prio=120",
    "cpu_frequency": CPU_STATE,
    "cpu_idle": CPU_STATE,
    "cpu_frequency_limits": "min={min_freq} max={max_freq} cpu_id={cpu_id}",
    "clock_set_rate": "{name} state={state} cpu_id={cpu_id}",
    "clock_enable": "{name} state=1 cpu_id={cpu_id}",
    "clock_disable": "{name} state=0 cpu_id={cpu_id}",
    "clk_set_rate": "{name} {rate}",
    "clk_enable": "{name}",
    "clk_disable": "{name}",
    "irq_handler_entry": "irq={irq} name={name}",
    "irq_handler_exit": "irq={irq} ret=handled",
    "softirq_entry": "vec={vec} [action=ANY]",
    "softirq_exit": "vec={vec} [action=ANY]",
    "ipi_entry": "({reason})",
    "ipi_exit": "({reason})",
    "binder_transaction": "transaction={debug_id} dest_node={target_node} dest_proc={to_proc} "
    "dest_thread={to_thread} reply={reply} flags={flags:#x} code={code:#x}",
    "binder_transaction_received": "transaction={debug_id}",
    "sys_enter": "NR {id} (3, 7ffc, 0, 0, 0, 0)",
    "sys_exit": "NR {id} = {ret}",
    "block_rq_insert": BLOCK_REQUEST,
    "block_rq_issue": BLOCK_REQUEST,
    "block_rq_complete": "{dev} {rwbs} () {sector} + {nr_sector} [{error}]",
    "workqueue_execute_start": "work struct 0000000012345678: function {function}",
    "workqueue_execute_end": "work struct 0000000012345678",
}


@dataclass(frozen=True)
class Layout:
    flags: str = "d..3"
    tgid: bool = True
    digits: int = 6  # of a second
    marker: str = "tracing_mark_write"
    numeric_states: bool = False
    vendor_arguments: str = ""  # after those of a switch


USUAL = Layout()


def line(event: Event, layout: Layout = USUAL, symbols: Mapping[int, str] | None = None) -> str:
    values = dict(event.arguments)
    states = None if layout.numeric_states else STATES
    for key, names in [
        ("prev_state", states),
        ("start", {0: "end", 1: "begin"}),
        ("caller", symbols),
        ("function", symbols),
    ]:
        if key in values and names:
            values[key] = names[values[key]]
    if "dev" in values:
        values["dev"] = "{},{}".format(*divmod(values["dev"], 2**20))
    arguments = PRINT_FORMATS[event.kind].format(**values).removesuffix("\n")
    arguments += layout.vendor_arguments if event.kind == "sched_switch" else ""

    task = event.emitter
    name = (task.name or "<...>") if task.tid else "<idle>"
    tgid = f"({task.pid or '-----':>5}) " if layout.tgid else ""
    fraction = f"{event.ts % 10**9:09}"[: layout.digits]
    kind = layout.marker if event.kind == "print" else event.kind
    flags = {HARD_INTERRUPT: "d.h3", SOFT_INTERRUPT: "..s1"}.get(event.flags, layout.flags)
    columns = f"{name!s:>16}-{task.tid:<5} {tgid}[{event.cpu:03}] {flags} {event.ts // 10**9}.{fraction}"
    return f"{columns}: {kind}: {arguments}\n"


def encode(events: Iterable[Event], layout: Layout = USUAL, symbols: Mapping[int, str] | None = None) -> bytes:
    return (HEADER + "".join(line(event, layout, symbols) for event in events)).encode()
