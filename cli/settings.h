/* The one table of settings, which gives the flags, the TRACEDOCK_* variables and --help.
 * A flag beats a variable, which beats the default. */
#ifndef TD_SETTINGS_H
#define TD_SETTINGS_H

#include "base/log.h"
#include "codec/decode.h"
#include "store/labels.h"

#include <glib.h>

/* A command takes the settings of its groups. They are too many for an enum. */
typedef uint64_t td_setting_groups;
#define TD_FOR_OUTPUT (UINT64_C(1) << 0)
#define TD_FOR_DATABASE (UINT64_C(1) << 1)
#define TD_FOR_DECODING (UINT64_C(1) << 2)
#define TD_FOR_LABELS (UINT64_C(1) << 3)
#define TD_FOR_FILES (UINT64_C(1) << 4)
#define TD_FOR_SPOOL (UINT64_C(1) << 5)
#define TD_FOR_STATUS (UINT64_C(1) << 6)
#define TD_FOR_LOG (UINT64_C(1) << 7)
#define TD_FOR_KAFKA (UINT64_C(1) << 8)
#define TD_FOR_UPLOAD (UINT64_C(1) << 9)
#define TD_FOR_WORKER (UINT64_C(1) << 10)
#define TD_FOR_EXPORT (UINT64_C(1) << 11)
#define TD_FOR_SYMBOLS (UINT64_C(1) << 12)
#define TD_FOR_RECIPE (UINT64_C(1) << 13)
#define TD_FOR_GATE (UINT64_C(1) << 14)
#define TD_FOR_MEASUREMENTS (UINT64_C(1) << 15)
#define TD_FOR_DETECT (UINT64_C(1) << 16)
#define TD_FOR_QUARANTINE (UINT64_C(1) << 17)
#define TD_FOR_ARCHIVE (UINT64_C(1) << 18)
#define TD_FOR_DETAIL (UINT64_C(1) << 19)
#define TD_FOR_VALUES (UINT64_C(1) << 20)
#define TD_FOR_SKIP (UINT64_C(1) << 21)
#define TD_FOR_COMMITS (UINT64_C(1) << 22)
#define TD_FOR_ACCEPT (UINT64_C(1) << 23)
#define TD_FOR_MAINTAIN (UINT64_C(1) << 24)
#define TD_FOR_DLQ (UINT64_C(1) << 25)
#define TD_FOR_RELOAD (UINT64_C(1) << 26)
#define TD_FOR_PROJECT (UINT64_C(1) << 27)
#define TD_FOR_RELABEL (UINT64_C(1) << 28)
#define TD_FOR_DELETE (UINT64_C(1) << 29)
#define TD_FOR_FETCH (UINT64_C(1) << 30)
#define TD_FOR_SERVER (UINT64_C(1) << 31)
#define TD_FOR_TOKEN (UINT64_C(1) << 32)
#define TD_FOR_LINKS (UINT64_C(1) << 33)

typedef bool td_setting_FLAG;
typedef const char *td_setting_TEXT;   /* NULL if not given */
typedef const char *td_setting_CHOICE; /* one of the words in the placeholder, "a|b" */
typedef uint64_t td_setting_COUNT;
typedef uint64_t td_setting_SIZE;     /* bytes */
typedef uint64_t td_setting_DURATION; /* milliseconds */
typedef GPtrArray *td_setting_LIST;   /* of strings, never NULL; the flag may be repeated */

/* X(groups, kind, name, placeholder, default, help). The flag is the name with dashes, and the
 * variable is TRACEDOCK_ and the name in capitals. A one-letter name is a short flag.
 * An underscore that ends a name, to keep it from being a C keyword, is left out. */
// clang-format off
#define TD_SETTINGS(X) \
    X(TD_FOR_OUTPUT, FLAG, json, NULL, NULL, "Print results as JSON, one object per line") \
    X(TD_FOR_DATABASE | TD_FOR_MEASUREMENTS, TEXT, database_url, "URL", NULL, "PostgreSQL, as postgresql://user:password@host/database") \
    X(TD_FOR_DATABASE | TD_FOR_MEASUREMENTS, TEXT, database_url_file, "FILE", NULL, "Read that URL from a file") \
    X(TD_FOR_DATABASE | TD_FOR_MEASUREMENTS, TEXT, database_password_file, "FILE", NULL, "Read the password for PostgreSQL from a file") \
    X(TD_FOR_LABELS | TD_FOR_MEASUREMENTS | TD_FOR_PROJECT, TEXT, project, "NAME", NULL, "The project that builds and branches belong to (default: that of the build named; for an upload, default)") \
    X(TD_FOR_LABELS, TEXT, build, "TEXT", NULL, "The build that was tested") \
    X(TD_FOR_LABELS | TD_FOR_MEASUREMENTS | TD_FOR_ACCEPT, TEXT, scenario, "TEXT", NULL, "The test that was recorded") \
    X(TD_FOR_LABELS, TEXT, device, "TEXT", NULL, "The device's serial number or name") \
    X(TD_FOR_LABELS | TD_FOR_MEASUREMENTS, TEXT, model, "TEXT", NULL, "The device's model") \
    X(TD_FOR_LABELS | TD_FOR_DETECT | TD_FOR_COMMITS, TEXT, branch, "TEXT", NULL, "The build's branch") \
    X(TD_FOR_LABELS, TEXT, commit, "TEXT", NULL, "The build's commit") \
    X(TD_FOR_LABELS, TEXT, run, "TEXT", NULL, "Traces that share it, a build, a scenario and a device are one run") \
    X(TD_FOR_LABELS, TEXT, parts, "N", NULL, "How many traces that run has; it counts once all are loaded") \
    X(TD_FOR_LABELS, TEXT, recorded_at, "TIME", NULL, "When it was recorded: ISO 8601 or seconds since 1970") \
    X(TD_FOR_LABELS, LIST, label, "NAME=VALUE", NULL, "Any other label; may be repeated") \
    X(TD_FOR_VALUES, LIST, metric, "NAME=VALUE", NULL, "What the harness measured in this run, such as launch=412ms; may be repeated") \
    X(TD_FOR_FILES, TEXT, sha256, "HEX", NULL, "Reject the file unless this is its SHA-256") \
    X(TD_FOR_SPOOL | TD_FOR_ARCHIVE, TEXT, spool_dir, "DIR", NULL, "Where piped, copied, fetched and unpacked input is kept meanwhile (default: TMPDIR or /var/tmp)") \
    X(TD_FOR_DECODING, COUNT, threads, "N", "0", "Decoding threads; 0 is one per core, up to 8") \
    X(TD_FOR_DECODING, FLAG, require_header_digest, NULL, NULL, "Reject an .htrace whose header digest is not verified") \
    X(TD_FOR_DECODING | TD_FOR_UPLOAD, SIZE, max_blob_size, "SIZE", "8GiB", "Largest trace") \
    X(TD_FOR_DECODING, COUNT, max_expansion, "N", "200", "How many times compressed data may grow, beyond its first 64 MiB") \
    X(TD_FOR_DECODING, SIZE, max_record_size, "SIZE", "256MiB", "Largest record in a trace") \
    X(TD_FOR_DECODING, SIZE, max_memory, "SIZE", "2GiB", "Memory for decoding one file") \
    X(TD_FOR_SYMBOLS, TEXT, kernel_build_id, "HEX", NULL, "The kernel that a kallsyms file is from") \
    X(TD_FOR_DECODING, SIZE, binary_cache, "SIZE", "1GiB", "Room in --spool-dir for binaries that are kept from trace to trace, for each job") \
    X(TD_FOR_DECODING, TEXT, debuginfod_urls, "URL,...", NULL, "debuginfod servers to ask for binaries that are not stored (default: none)") \
    X(TD_FOR_DECODING, DURATION, debuginfod_timeout, "TIME", "1m", "How long they may take in all, for one trace") \
    X(TD_FOR_DECODING, SIZE, debuginfod_max_size, "SIZE", "1GiB", "How much they may send in all, for one trace") \
    X(TD_FOR_DECODING, COUNT, max_stack_depth, "N", "4096", "Deepest call stack") \
    X(TD_FOR_LABELS | TD_FOR_WORKER | TD_FOR_SERVER, COUNT, max_labels, "N", "64", "Most labels of an upload, up to 256") \
    X(TD_FOR_ARCHIVE, TEXT, archive, "DIR|s3://BUCKET/PREFIX", NULL, "Where the originals of traces are kept (default: nowhere)") \
    X(TD_FOR_DETAIL, CHOICE, detail, "keep|on-demand", NULL, "Whether a load stores events, or leaves them in --archive until they are asked for (default: keep; reload --outdated: as each trace was loaded)") \
    X(TD_FOR_KAFKA, TEXT, brokers, "HOST:PORT,...", NULL, "Kafka's bootstrap servers") \
    X(TD_FOR_KAFKA, TEXT, topic_prefix, "NAME", "tracedock", "The topics are NAME.uploads, .chunks, .completed, .dead and .notifications") \
    X(TD_FOR_KAFKA, TEXT, kafka_config, "FILE", NULL, "librdkafka properties, one KEY=VALUE a line: TLS, SASL, tuning") \
    X(TD_FOR_KAFKA, TEXT, kafka_password_file, "FILE", NULL, "Read sasl.password from a file") \
    TD_KAFKA_PROPERTY_SETTING(X) \
    X(TD_FOR_KAFKA, DURATION, broker_timeout, "TIME", "5s", "How long a broker may take to answer") \
    X(TD_FOR_KAFKA, COUNT, partitions, "N", "12", "Partitions of new upload and chunk topics; the most workers that can share the load") \
    X(TD_FOR_KAFKA, COUNT, replication_factor, "N", "0", "Replicas of new topics; 0 is 3, or one a broker if fewer") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_endpoint, "URL", NULL, "The S3 service that holds blobs or the archive, as https://HOST[:PORT]") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_region, "NAME", "us-east-1", "The region that requests are signed for") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, LIST, s3_bucket, "NAME,...", NULL, "A bucket that manifests may name; upload writes to the first; may be repeated") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_access_key_id, "ID", NULL, "The access key for S3; without one, requests are unsigned") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_secret_access_key_file, "FILE", NULL, "Read that key's secret from a file") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_access_key_id_file, "FILE", NULL, "Read the access key from a file, for one that rotates") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_session_token_file, "FILE", NULL, "Read a temporary key's session token from a file") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_credentials_file, "FILE", NULL, "Read the key, its secret and its token from an AWS credentials file, JSON or variables") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, FLAG, s3_aws_credentials, NULL, NULL, "Take them from the AWS_* variables, or else ~/.aws/credentials") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_profile, "NAME", NULL, "The profile in the credentials file (default: default)") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, CHOICE, s3_addressing, "path|virtual", "path", "Whether the bucket's name goes into the path or before the host's name") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, SIZE, s3_part_size, "SIZE", "64MiB", "A bigger file goes to S3 in parts of this size") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, TEXT, s3_ca_file, "FILE", NULL, "The certificates that vouch for the endpoint (default: the system's)") \
    X(TD_FOR_KAFKA | TD_FOR_ARCHIVE, DURATION, s3_timeout, "TIME", "30s", "How long S3 may take to connect, or stall") \
    X(TD_FOR_UPLOAD | TD_FOR_GATE, FLAG, wait, NULL, NULL, "Wait: upload for a worker's outcome, gate for --runs") \
    X(TD_FOR_UPLOAD | TD_FOR_GATE, DURATION, wait_timeout, "TIME", "10m", "How long --wait waits") \
    X(TD_FOR_WORKER, TEXT, group, "NAME", "tracedock", "The consumer group; its workers share the uploads") \
    X(TD_FOR_WORKER | TD_FOR_SERVER, COUNT, jobs, "N", "2", "worker: traces at a time, within one --max-memory; big ones leave one place to small ones. serve: gates, additions, restores and timelines at a time, each within --max-memory") \
    X(TD_FOR_WORKER, DURATION, stall_timeout, "TIME", "2m", "How long work may make no progress before the probes say so") \
    X(TD_FOR_WORKER | TD_FOR_SERVER, DURATION, job_timeout, "TIME", "15m", "How long one try at decoding and loading a trace, or one of the server's jobs, may take") \
    X(TD_FOR_WORKER, DURATION, stop_grace, "TIME", "5s", "How long a job may go on after SIGTERM before it is rolled back") \
    X(TD_FOR_WORKER | TD_FOR_SERVER, TEXT, listen, "HOST:PORT", NULL, "worker: serve /healthz, /readyz and /metrics here (default: no port). serve: the API and the pages (default: 127.0.0.1:8080)") \
    X(TD_FOR_SERVER, TEXT, monitor_listen, "HOST:PORT", NULL, "Serve /healthz, /readyz and /metrics here (default: no port)") \
    X(TD_FOR_SERVER, TEXT, tls_cert_file, "FILE", NULL, "Speak HTTPS with this certificate chain, in PEM (default: plain HTTP)") \
    X(TD_FOR_SERVER, TEXT, tls_key_file, "FILE", NULL, "That certificate's private key, in PEM") \
    X(TD_FOR_SERVER, LIST, anonymous_read, "PROJECT,...", NULL, "Projects that anyone may read without a token; may be repeated") \
    X(TD_FOR_SERVER, TEXT, webhook_url, "URL", NULL, "Also post red verdicts and new change points here (default: to Kafka alone)") \
    X(TD_FOR_SERVER, TEXT, webhook_secret_file, "FILE", NULL, "Sign them with each whsec_ secret in this file") \
    X(TD_FOR_SERVER, COUNT, max_connections, "N", "256", "Clients at a time") \
    X(TD_FOR_SERVER, COUNT, database_connections, "N", "8", "The most connections to PostgreSQL that requests share") \
    X(TD_FOR_SERVER, DURATION, client_timeout, "TIME", "30s", "How long a client may be silent, or take over its headers") \
    X(TD_FOR_SERVER, SIZE, min_transfer_rate, "SIZE", "4KiB", "Bytes a second that a body must average, after --client-timeout") \
    X(TD_FOR_SERVER, COUNT, max_requests, "N", "60000", "Requests a minute for each token, or without one for each address") \
    X(TD_FOR_SERVER, COUNT, max_failed_logins, "N", "600", "Wrong tokens a minute from one address, after which they get 429") \
    X(TD_FOR_SERVER, SIZE, spool_room, "SIZE", "16GiB", "Room in --spool-dir for the bodies of all requests in flight") \
    X(TD_FOR_SERVER, TEXT, perfetto_url, "URL", "https://ui.perfetto.dev", "The UI that \"Open in Perfetto\" hands a trace to") \
    X(TD_FOR_SERVER, DURATION, drain_timeout, "TIME", "25s", "How long requests in flight may go on after SIGTERM") \
    X(TD_FOR_TOKEN, LIST, scope, "upload|read|write,...", NULL, "What a new token may do; may be repeated") \
    X(TD_FOR_TOKEN, TEXT, token_file, "FILE", NULL, "Add the token in this file, which is made if it is missing, and print none; safe to repeat") \
    X(TD_FOR_LINKS, TEXT, public_url, "URL", NULL, "Where users reach `tracedock serve`, for links to its pages (default: no links)") \
    X(TD_FOR_EXPORT | TD_FOR_FETCH, TEXT, output, "FILE", NULL, "Where to write (default: standard output)") \
    X(TD_FOR_EXPORT | TD_FOR_GATE | TD_FOR_DETECT, TEXT, format, "FORMAT", NULL, "export: folded, pprof, html, json or csv (default: by --output's extension). gate: text, json, markdown or junit. detect: text or json") \
    X(TD_FOR_EXPORT, TEXT, view, "NAME", NULL, "Write this view's rows as CSV, such as slice or run_metric") \
    X(TD_FOR_EXPORT, TEXT, event, "NAME", NULL, "Only this event (default: all; for folded, the first)") \
    X(TD_FOR_EXPORT, TEXT, process, "PATTERN", NULL, "Only processes of this name; * and ? are wildcards") \
    X(TD_FOR_RECIPE, CHOICE, for_, "hiprofiler|hiperf|perfetto", NULL, "The recorder to write for") \
    X(TD_FOR_EXPORT | TD_FOR_GATE | TD_FOR_DETECT, TEXT, baseline, "BUILD", NULL, "The build to compare with") \
    X(TD_FOR_GATE, TEXT, candidate, "BUILD", NULL, "The build to judge") \
    X(TD_FOR_GATE, FLAG, calibrate, NULL, NULL, "Compare halves of one build, to measure false alarms") \
    X(TD_FOR_GATE, TEXT, baseline_branch, "BRANCH", NULL, "Compare with the candidate's nearest measured ancestors on this branch instead") \
    X(TD_FOR_GATE, COUNT, baseline_builds, "N", "1", "How many of them") \
    X(TD_FOR_GATE, COUNT, runs, "N", "0", "How many runs the candidate has in all; with --calibrate, the most a side") \
    X(TD_FOR_GATE, COUNT, baseline_runs, "N", "0", "How many runs --baseline has in all") \
    X(TD_FOR_GATE, COUNT, max_runs, "N", "0", "Ask for up to N runs a side where the result is doubtful") \
    X(TD_FOR_GATE, TEXT, report, "FILE", NULL, "Also write the result as one HTML page") \
    X(TD_FOR_MEASUREMENTS, TEXT, policy, "FILE", NULL, "Which metrics count and how strictly, as JSON") \
    X(TD_FOR_MEASUREMENTS, TEXT, csv, "FILE", NULL, "Read build,scenario,model,metric,value from here, not from the database") \
    X(TD_FOR_DETECT, COUNT, builds, "N", "200", "How many of the latest builds of each history to read from the database") \
    X(TD_FOR_ACCEPT | TD_FOR_SKIP, FLAG, list, NULL, NULL, "accept: show what is accepted, of all builds or of one. skip: show what workers are loading or retrying") \
    X(TD_FOR_ACCEPT | TD_FOR_SKIP, FLAG, undo, NULL, NULL, "Take the acceptance or the skip back") \
    X(TD_FOR_ACCEPT, TEXT, merged_as, "COMMIT", NULL, "The commit that a squash or a rebase made of the build's") \
    X(TD_FOR_QUARANTINE | TD_FOR_RELABEL | TD_FOR_DELETE | TD_FOR_ACCEPT | TD_FOR_DLQ | TD_FOR_SKIP, TEXT, reason, "TEXT", NULL, "Why; it is kept on record") \
    X(TD_FOR_QUARANTINE | TD_FOR_DLQ, DURATION, since, "TIME", "0", "How far back the device's runs are left out, or dlq looks, such as 3d; 0 is all the way") \
    X(TD_FOR_DLQ, TEXT, code, "CODE", NULL, "Only dead letters with this error code") \
    X(TD_FOR_RELOAD, FLAG, outdated, NULL, NULL, "Reload the traces that an older decoder loaded, or whose binaries came too late to unwind them") \
    X(TD_FOR_DLQ | TD_FOR_RELOAD, FLAG, all, NULL, NULL, "dlq list: settled letters too. dlq replay, dlq dismiss: whatever their code. reload --outdated: expired traces too") \
    X(TD_FOR_MAINTAIN, COUNT, detail_days, "N", "14", "Whole days, before today (UTC), whose events are kept") \
    X(TD_FOR_MAINTAIN, COUNT, rollup_days, "N", "400", "The same for metrics, profiles, runs and uploads; pinned builds keep theirs") \
    X(TD_FOR_MAINTAIN, COUNT, verdict_days, "N", NULL, "The same for the gate's verdicts; by default as long as roll-ups") \
    X(TD_FOR_MAINTAIN, COUNT, symbol_days, "N", NULL, "The same for symbols, from their last use; by default as long as roll-ups") \
    X(TD_FOR_MAINTAIN, COUNT, archive_days, "N", NULL, "The same for archived originals, from their last upload; by default as long as roll-ups") \
    X(TD_FOR_MAINTAIN, DURATION, lock_wait, "TIME", "1m", "How long to retry work that is in use, before leaving it to the next run") \
    X(TD_FOR_MAINTAIN | TD_FOR_DLQ | TD_FOR_RELOAD | TD_FOR_RELABEL | TD_FOR_DELETE, FLAG, dry_run, NULL, NULL, "Say what would be done, and change nothing") \
    X(TD_FOR_RELABEL, LIST, set, "NAME=VALUE", NULL, "The label to give them; an empty value removes it; may be repeated") \
    X(TD_FOR_DELETE, FLAG, yes, NULL, NULL, "Delete without asking") \
    X(TD_FOR_STATUS, COUNT, limit, "N", "20", "Show at most this many uploads") \
    X(TD_FOR_LOG, CHOICE, log_level, "debug|info|warning|error", "info", "The least that is logged") \
    X(TD_FOR_LOG, CHOICE, log_format, "text|json", "text", "How log lines look")

/* Apart, because its name is that of the table's parameter. */
#define TD_KAFKA_PROPERTY_SETTING(ROW) \
    ROW(TD_FOR_KAFKA, LIST, X, "KEY=VALUE", NULL, "A librdkafka property, which beats the file's; may be repeated")
// clang-format on

/* Text is borrowed from argv and the environment. */
struct td_settings {
#define TD_SETTING_FIELD(groups, kind, name, placeholder, fallback, help) td_setting_##kind name;
    TD_SETTINGS(TD_SETTING_FIELD)
#undef TD_SETTING_FIELD
    GPtrArray *operands;     /* of strings */
    struct td_labels labels; /* the label settings, checked */
    GStringChunk *secrets;   /* the text that is not borrowed */
    struct td_file_cache *binaries;
    struct td_remote *remote; /* NULL without --debuginfod-urls */
    bool has_label_flag;      /* a flag gave a label, and not only variables */
    bool has_empty_label; /* one was given with no value, as an unset shell variable leaves it */
    bool help;
};

/* `args` ends with NULL. Whatever the result, the caller clears the settings. */
bool td_settings_parse(struct td_settings *settings, td_setting_groups groups, char **args,
                       struct td_error *err);
void td_settings_clear(struct td_settings *settings);

void td_settings_print_help(td_setting_groups groups);

/* The names in a LIST, for the caller to free. A variable cannot be repeated, so each value may be
 * a list with commas too. */
char **td_settings_split_lists(const GPtrArray *values);

struct td_decode_options td_settings_decode_options(const struct td_settings *settings);
const char *td_settings_spool_dir(const struct td_settings *settings);
struct td_logger td_settings_logger(const struct td_settings *settings);

#endif
