/* One function per parser. Each takes any bytes, and must return without a finding. */
#ifndef TD_FUZZ_TARGETS_H
#define TD_FUZZ_TARGETS_H

#include "base/bytes.h"

typedef void fuzz_target(struct td_bytes input);

/* traces.c */
fuzz_target fuzz_container, fuzz_plugins, fuzz_hiebpf, fuzz_perf, fuzz_text, fuzz_raw,
    fuzz_tracedat, fuzz_results;
fuzz_target fuzz_perfetto, fuzz_json;

/* others.c */
fuzz_target fuzz_symbols, fuzz_jit_map, fuzz_jit_dump, fuzz_message, fuzz_user_files;

/* unwind.c */
fuzz_target fuzz_unwind;

/* Runs the target that the variable FUZZ_TARGET names. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); /* NOLINT: libFuzzer's name */

#endif
