#include "tests/fuzz/targets.h"

#include <glib.h>

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {
    {"container", fuzz_container}, {"plugins", fuzz_plugins},
    {"hiebpf", fuzz_hiebpf},       {"perf", fuzz_perf},
    {"text", fuzz_text},           {"raw", fuzz_raw},
    {"tracedat", fuzz_tracedat},   {"symbols", fuzz_symbols},
    {"message", fuzz_message},     {"user_files", fuzz_user_files},
    {"jit_map", fuzz_jit_map},     {"jit_dump", fuzz_jit_dump},
    {"unwind", fuzz_unwind},       {"perfetto", fuzz_perfetto},
    {"results", fuzz_results},     {"json", fuzz_json},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) /* NOLINT: libFuzzer's name */
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        if (g_strcmp0(targets[i].name, g_getenv("FUZZ_TARGET")) == 0) {
            targets[i].run(td_bytes(data, size));
            return 0;
        }
    }
    g_error("FUZZ_TARGET names no target");
}
