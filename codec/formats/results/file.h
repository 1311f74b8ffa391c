/* Result files, as the codec's entrance sees them, and table `result`. On the trace's thread. */
#ifndef TD_RESULT_FILE_H
#define TD_RESULT_FILE_H

#include "codec/core/trace.h"
#include "codec/formats/results/results.h"

/* For all kinds that are text. Decoding sets the summary's format. */
bool td_result_file_recognise(struct td_bytes file);
bool td_result_file_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

/* Writes the values, and counts in `quality` what is left out or estimated. */
bool td_results_write(struct td_trace *trace, const struct td_results *results,
                      struct td_error *err);

#endif
