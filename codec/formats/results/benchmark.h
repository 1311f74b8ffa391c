/* Google Benchmark's JSON. Text is valid UTF-8. No state. */
#ifndef TD_RESULT_BENCHMARK_H
#define TD_RESULT_BENCHMARK_H

#include "codec/formats/results/results.h"

bool td_benchmark_recognise(const char *head);

/* The nth repetitions of all benchmarks are one run. Several reports may follow each other. */
bool td_benchmark_read(const char *text, struct td_results *out, struct td_error *err);

#endif
