#include "gate/measurements/csv.h"

#include "base/files/user_file.h"
#include "codec/formats/results/table.h"

#include <math.h>

enum {
    LARGEST_FILE = 1 << 30,
};

static struct td_measurements *measurements_of(const struct td_results *results)
{
    struct td_measurements *all = td_measurements_new();
    all->chosen = true;
    for (guint i = 0; i < results->runs->len; i++) {
        const struct td_result_run *run = &g_array_index(results->runs, struct td_result_run, i);
        td_measurements_add_run(all, &(struct td_run){.build = run->build,
                                                      .scenario = run->scenario,
                                                      .model = run->model,
                                                      .device = run->device,
                                                      .label = run->label,
                                                      .role = TD_ROLE_HISTORY,
                                                      .id = i + 1});
    }
    for (guint i = 0; i < results->values->len; i++) {
        const struct td_result *value = &g_array_index(results->values, struct td_result, i);
        const struct td_run *run = all->runs->pdata[value->run];
        struct td_series *series = td_measurements_series(all, run->scenario, value->name);
        if (!isnan(value->value))
            td_series_add(series, run, value->value);
    }
    return all;
}

struct td_measurements *td_csv_read(struct td_bytes file, struct td_error *err)
{
    g_autofree char *text = td_user_file_text(file, LARGEST_FILE, err);
    g_autoptr(td_results) results = td_results_new();
    if (!text)
        return NULL;
    if (td_table_read(text, results, err))
        return measurements_of(results);
    err->code = TD_E_USAGE; /* the class of rejections is for uploads */
    return NULL;
}
