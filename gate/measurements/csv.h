/* Plain measurements from a table with the columns build, metric and value, and optionally
 * scenario, model and device. No state. */
#ifndef TD_GATE_CSV_H
#define TD_GATE_CSV_H

#include "base/bytes.h"
#include "base/error.h"
#include "gate/measurements/measurements.h"

/* Every run is history. The nth rows of the metrics of one build, scenario, model and device are
 * one run. Fails with TD_E_USAGE, naming the line. */
struct td_measurements *td_csv_read(struct td_bytes file, struct td_error *err);

#endif
