#include "codec/model/cpu_usage.h"

TD_TABLE(cpu_usage, TD_BLOCKS, TD_CPU_USAGE_COLUMNS);
TD_TABLE(cpu_core_usage, TD_BLOCKS, TD_CPU_CORE_USAGE_COLUMNS);

void td_cpu_usage_add(struct td_trace *trace, const struct td_cpu_usage *row)
{
    td_writer_add(&trace->writer, cpu_usage_table(), row);
}

void td_cpu_usage_add_core(struct td_trace *trace, const struct td_cpu_core_usage *row)
{
    td_writer_add(&trace->writer, cpu_core_usage_table(), row);
}
