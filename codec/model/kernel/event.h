/* The one model of a kernel event. Every form of ftrace data is decoded into it, and one set of
 * state machines (timeline.h) turns it into tables. */
#ifndef TD_EVENT_H
#define TD_EVENT_H

#include "codec/core/table.h"
#include "codec/model/app/marker.h"

enum td_event_kind {
    TD_EV_SKIPPED, /* of a kind we don't read; it still tells of its thread */
    TD_EV_LOSS,    /* not a kernel event: this CPU's buffer dropped some just before */
    TD_EV_MARKER,
    TD_EV_SWITCH,
    TD_EV_WAKEUP,
    TD_EV_WAKEUP_NEW,
    TD_EV_WAKING,
    TD_EV_BLOCKED_REASON,
    TD_EV_SUSPEND,
    TD_EV_NEW_TASK,
    TD_EV_FORK,
    TD_EV_RENAME,
    TD_EV_EXIT,
    TD_EV_FREE,
    TD_EV_CPU_FREQUENCY,
    TD_EV_CPU_FREQUENCY_LIMITS,
    TD_EV_CPU_IDLE,
    TD_EV_CLOCK_RATE,
    TD_EV_CLOCK_ENABLE,
    TD_EV_CLOCK_DISABLE,
    TD_EV_IRQ_ENTRY,
    TD_EV_IRQ_EXIT,
    TD_EV_SOFTIRQ_ENTRY,
    TD_EV_SOFTIRQ_EXIT,
    TD_EV_IPI_ENTRY,
    TD_EV_IPI_EXIT,
    TD_EV_BINDER_SEND,
    TD_EV_BINDER_RECEIVE,
    TD_EV_WORK_START,
    TD_EV_WORK_END,
    TD_EV_SYSCALL_ENTER,
    TD_EV_SYSCALL_EXIT,
    TD_EV_BLOCK_INSERT,
    TD_EV_BLOCK_ISSUE,
    TD_EV_BLOCK_COMPLETE,
    TD_EV_RESIDENT,
    TD_EV_COUNT,
};

/* Text is borrowed. The union holds only int64_t and td_bytes, so that a table can fill it. */
struct td_event {
    int64_t ts;
    enum td_event_kind kind : 8; /* narrow, since every event is copied several times */
    bool in_interrupt;           /* its flags say so: the thread only happened to be on the CPU */
    bool omits_emitter; /* which is the thread that the CPU's last switch put there, if any */
    uint8_t stream;     /* which of several readers of the kernel's buffers passed it on */
    uint32_t cpu;
    int32_t tid, tgid;    /* of the emitting thread; tgid is 0 if unknown */
    struct td_bytes comm; /* its name; may be empty */
    union {
        struct td_bytes text;    /* a marker's, until td_event_complete */
        struct td_marker marker; /* after it */
        struct {
            int64_t prev_tid, prev_state, next_tid, next_priority;
            struct td_bytes prev_comm, next_comm;
        } context_switch;
        struct { /* the thread that is woken, made, renamed or ended */
            int64_t tid, clone_flags, target_cpu;
            struct td_bytes comm;
        } task;
        struct {
            int64_t tid, io_wait, caller;
            struct td_bytes caller_name;
        } blocked;
        struct {
            int64_t begins;
            struct td_bytes action;
        } suspend;
        struct { /* frequency, idle state, clock; `value` is the lower one of two limits */
            int64_t cpu, value, max;
            struct td_bytes name;
        } power;
        struct {
            int64_t number;
            struct td_bytes name;
        } irq;
        struct {
            int64_t id, is_reply, flags, code, dest_node, dest_proc, dest_thread;
        } binder;
        struct {
            int64_t function;
            struct td_bytes function_name;
        } work;
        struct {
            int64_t number, ret;
            struct td_bytes name; /* "read", if the event is that call's own; else empty */
        } syscall;
        struct {
            int64_t device, sector, sectors, bytes, error;
            struct td_bytes rwbs;
        } block;
        struct { /* one part of an address space's memory has a new size */
            int64_t space, is_emitters, part, bytes;
        } resident;
    };
};

/* Of a new task's clone_flags: Linux's CLONE_VM and CLONE_THREAD. */
enum {
    TD_CLONE_SHARING_MEMORY = 0x100,
    TD_CLONE_AS_THREAD = 0x10000,
};

/* Of an event's common_flags: TRACE_FLAG_HARDIRQ, TRACE_FLAG_SOFTIRQ and TRACE_FLAG_NMI. */
static inline bool td_flags_show_interrupt(uint64_t flags)
{
    return flags & (0x08 | 0x10 | 0x40);
}

/* How a text trace prints a field. In the other forms all but the first are integers. */
enum td_field_form {
    TD_FORM_TEXT,
    TD_FORM_NUMBER,   /* decimal, or hex after 0x */
    TD_FORM_OPTIONAL, /* a number that some kernels lack; it is then TD_NULL */
    TD_FORM_HEX,      /* without the 0x */
    TD_FORM_STATE,    /* letters, or a number */
    TD_FORM_FUNCTION, /* an address, or a name, which goes to the td_bytes that follows */
};

/* Where a kernel event's fields go. */
struct td_event_field {
    size_t offset; /* in td_event */
    enum td_field_form form;
    /* Linux's name, which the protobuf form shares; then those in text traces and on HongMeng.
     * NULL ends the list of names, and an empty list that of fields. */
    const char *names[3];
    size_t name_sizes[3];
};

enum {
    TD_MAX_EVENT_FIELDS = 7,
};

struct td_event_type {
    const char *name;
    enum td_event_kind kind;
    struct td_event_field fields[TD_MAX_EVENT_FIELDS + 1];
};

extern const struct td_event_type td_event_types[];
extern const size_t td_event_type_count;

/* NULL if it is of a kind that we don't read. */
const struct td_event_type *td_event_type_find(struct td_bytes name);

/* "read" of the events sys_enter_read and sys_exit_read. Empty for events of other kinds. */
struct td_bytes td_event_syscall_name(struct td_bytes event_name);

static inline void td_event_set_number(struct td_event *event, const struct td_event_field *field,
                                       int64_t value)
{
    memcpy((char *)event + field->offset, &value, sizeof value);
}

static inline void td_event_set_text(struct td_event *event, const struct td_event_field *field,
                                     struct td_bytes text)
{
    memcpy((char *)event + field->offset, &text, sizeof text);
}

/* Call once the fields are set. It does the parsing that needs no state, so on any thread. */
static inline void td_event_complete(struct td_event *event)
{
    if (event->kind == TD_EV_MARKER)
        event->marker = td_marker_parse(event->text);
    else if (event->kind == TD_EV_RENAME && !event->task.tid) /* some kernels leave it out */
        event->task.tid = event->tid;
}

#endif
