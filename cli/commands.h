/* The table of commands. Each is a file of its name in commands/, which defines td_command_NAME. */
#ifndef TD_COMMANDS_H
#define TD_COMMANDS_H

#include "base/exit_status.h"
#include "cli/settings.h"

/* X(name, operands, groups, summary). `operands` is also checked: "" takes none, brackets make
 * them optional, and "..." or several words allow several. A command with TD_FOR_DATABASE is only
 * run once --database-url is set. */
// clang-format off
#define TD_COMMANDS(X) \
    X(inspect, "FILE...", TD_FOR_OUTPUT | TD_FOR_FILES | TD_FOR_SPOOL | TD_FOR_DECODING, \
      "Verify and summarise traces; needs no service") \
    X(migrate, "", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_LINKS, \
      "Create or upgrade the database schema") \
    X(ingest, "[FILE...]", TD_FOR_VALUES | TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_LABELS | TD_FOR_FILES | TD_FOR_SPOOL | TD_FOR_DECODING | TD_FOR_DETAIL | TD_FOR_ARCHIVE | TD_FOR_LINKS, \
      "Load traces and results straight into PostgreSQL") \
    X(symbols, "add PATH... | list", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_SPOOL | TD_FOR_SYMBOLS | TD_FOR_DECODING | TD_FOR_ARCHIVE, \
      "Store the symbols of ELF files, folders and kallsyms, or list them") \
    X(topics, "", TD_FOR_OUTPUT | TD_FOR_KAFKA, \
      "Create the Kafka topics that are missing") \
    X(upload, "[FILE...]", TD_FOR_VALUES | TD_FOR_OUTPUT | TD_FOR_KAFKA | TD_FOR_LABELS | TD_FOR_FILES | TD_FOR_SPOOL | TD_FOR_UPLOAD, \
      "Send traces and results through Kafka to the workers") \
    X(worker, "", TD_FOR_DATABASE | TD_FOR_KAFKA | TD_FOR_SPOOL | TD_FOR_DECODING | TD_FOR_WORKER | TD_FOR_LOG | TD_FOR_DETAIL | TD_FOR_ARCHIVE | TD_FOR_LINKS, \
      "Load uploads from Kafka into PostgreSQL until stopped") \
    X(serve, "", TD_FOR_SERVER | TD_FOR_LINKS | TD_FOR_DATABASE | TD_FOR_KAFKA | TD_FOR_SPOOL | TD_FOR_DECODING | TD_FOR_LOG | TD_FOR_ARCHIVE, \
      "Take uploads, judge builds and show pages over HTTP until stopped") \
    X(token, "add NAME | remove NAME | list", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_PROJECT | TD_FOR_TOKEN, \
      "Make and revoke the tokens that the server accepts") \
    X(export, "[UPLOAD_ID|TRACE_ID|SHA256|FILE]", TD_FOR_DATABASE | TD_FOR_LABELS | TD_FOR_EXPORT | TD_FOR_DECODING | TD_FOR_ARCHIVE, \
      "Write the CPU profile of a trace or a build as folded stacks, pprof or a flame graph, a timeline, or any view as CSV") \
    X(fetch, "UPLOAD_ID|TRACE_ID|SHA256|FILE", TD_FOR_DATABASE | TD_FOR_PROJECT | TD_FOR_ARCHIVE | TD_FOR_FETCH, \
      "Get a trace's original file back from the archive") \
    X(recipe, "FILE", TD_FOR_RECIPE | TD_FOR_SPOOL, \
      "Turn a JSON recording recipe into a configuration for hiprofiler or Perfetto, or a hiperf command") \
    X(gate, "", TD_FOR_OUTPUT | TD_FOR_GATE | TD_FOR_MEASUREMENTS | TD_FOR_LINKS, \
      "Judge a build against a baseline, and say what got slower") \
    X(commits, "add [FILE]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_PROJECT | TD_FOR_SPOOL | TD_FOR_COMMITS, \
      "Store ancestry, from the lines of `git rev-list --parents`") \
    X(metrics, "add FILE | list | remove NAME | backfill | try FILE TRACE_ID", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_PROJECT | TD_FOR_SPOOL | TD_FOR_DECODING | TD_FOR_ARCHIVE, \
      "Define metrics of your own, and compute them for loaded traces") \
    X(accept, "[BUILD [METRIC...]]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_PROJECT | TD_FOR_ACCEPT, \
      "Declare a build's change intended, so that gates pass it") \
    X(detect, "", TD_FOR_OUTPUT | TD_FOR_DETECT | TD_FOR_MEASUREMENTS | TD_FOR_LINKS, \
      "Find steps and drift in the metrics' history, and rank devices") \
    X(pin, "add BUILD | remove BUILD | list", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_PROJECT, \
      "Choose the builds that drift is measured against") \
    X(quarantine, "add DEVICE | release DEVICE | remove DEVICE | list", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_QUARANTINE, \
      "Leave a device's runs out of gate and detect") \
    X(maintain, "", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_MAINTAIN | TD_FOR_ARCHIVE, \
      "Drop what is past retention, make partitions ahead and refresh statistics") \
    X(dlq, "list | replay [UPLOAD_ID...] | dismiss [UPLOAD_ID...]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_KAFKA | TD_FOR_LABELS | TD_FOR_DLQ, \
      "List the uploads that workers rejected, send them again, or dismiss them") \
    X(skip, "[UPLOAD_ID...]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_SKIP, \
      "Find an upload that workers are stuck on, and make it a dead letter") \
    X(reload, "[UPLOAD_ID|TRACE_ID|SHA256|FILE...]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_KAFKA | TD_FOR_LABELS | TD_FOR_SPOOL | TD_FOR_DECODING | TD_FOR_RELOAD | TD_FOR_DETAIL | TD_FOR_ARCHIVE, \
      "Decode loaded traces again, and replace their rows") \
    X(relabel, "[UPLOAD_ID|TRACE_ID|SHA256|FILE]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_LABELS | TD_FOR_RELABEL, \
      "Correct the labels of uploads, and rebuild their runs") \
    X(delete, "[UPLOAD_ID|TRACE_ID|SHA256|FILE]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_LABELS | TD_FOR_DELETE | TD_FOR_ARCHIVE, \
      "Remove uploads, and the traces that only they refer to") \
    X(status, "[UPLOAD_ID|TRACE_ID|SHA256|FILE]", TD_FOR_OUTPUT | TD_FOR_DATABASE | TD_FOR_LABELS | TD_FOR_STATUS | TD_FOR_LINKS, \
      "Show what became of uploads, newest first")
// clang-format on

#define TD_COMMAND_FUNCTION(name, operands, groups, summary) \
    enum td_exit td_command_##name(const struct td_settings *settings);
TD_COMMANDS(TD_COMMAND_FUNCTION)
#undef TD_COMMAND_FUNCTION

#endif
