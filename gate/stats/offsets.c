/* A two-way analysis of variance without interaction. The devices are eliminated from its normal
 * equations, which leaves one equation for each build however large the farm is. */
#include "gate/stats/offsets.h"

#include "gate/stats/student.h"

#include <glib.h>
#include <math.h>

#define ZERO_PIVOT 1e-7     /* the matrix holds numbers of runs, so less is rounding */
#define ZERO_RESIDUAL 1e-10 /* of the value; a device's only run is always fitted exactly */
#define CLIP_QUARTILES 3.0  /* about 3.5 deviations: only a stalled run is clipped */

enum {
    CLIP_ROUNDS = 12,
};

struct fit {
    const struct td_device_sample *sample;
    double *cell_runs; /* devices by builds */
    double *device_runs, *build_runs;
    double *matrix; /* builds by builds; its lower triangle becomes Cholesky's factor */
    double trace;   /* what the devices' variance counts for in their sum of squares */
    size_t *family; /* of each build: the first one that it is linked with */
    size_t *device_family;
    double *values; /* with stalled runs clipped */
    double *levels, *offsets;
};

static void link_builds(struct fit *fit, size_t a, size_t b)
{
    size_t kept = MIN(fit->family[a], fit->family[b]), gone = MAX(fit->family[a], fit->family[b]);
    for (size_t i = 0; kept != gone && i < fit->sample->builds; i++)
        if (fit->family[i] == gone)
            fit->family[i] = kept;
}

static void eliminate_device(struct fit *fit, size_t device)
{
    size_t builds = fit->sample->builds;
    const double *runs = fit->cell_runs + device * builds;
    for (size_t a = 0; a < builds; a++) {
        if (runs[a] == 0)
            continue;
        fit->trace += runs[a] - runs[a] * runs[a] / fit->build_runs[a];
        fit->matrix[a * builds + a] += runs[a];
        for (size_t b = 0; b <= a; b++) {
            fit->matrix[a * builds + b] -= runs[a] * runs[b] / fit->device_runs[device];
            if (runs[b] > 0)
                link_builds(fit, a, b);
        }
    }
}

static void set_up(struct fit *fit)
{
    const struct td_device_sample *sample = fit->sample;
    for (size_t i = 0; i < sample->count; i++) {
        const struct td_device_value *run = &sample->values[i];
        fit->cell_runs[run->device * sample->builds + run->build]++;
        fit->device_runs[run->device]++;
        fit->build_runs[run->build]++;
        fit->values[i] = run->value;
    }
    for (size_t build = 0; build < sample->builds; build++)
        fit->family[build] = build;
    for (size_t device = 0; device < sample->devices; device++)
        eliminate_device(fit, device);
    for (size_t i = 0; i < sample->count; i++)
        fit->device_family[sample->values[i].device] = fit->family[sample->values[i].build];
}

/* Only differences within a family are determined, so one pivot of each is zero. Making it 1 pins
 * that build's level at 0. */
static void factorise(double *matrix, size_t size)
{
    for (size_t row = 0; row < size; row++) {
        for (size_t column = 0; column <= row; column++) {
            double rest = matrix[row * size + column];
            for (size_t k = 0; k < column; k++)
                rest -= matrix[row * size + k] * matrix[column * size + k];
            if (column < row)
                matrix[row * size + column] = rest / matrix[column * size + column];
            else
                matrix[row * size + row] = rest > ZERO_PIVOT ? sqrt(rest) : 1;
        }
    }
}

/* In place. */
static void solve(const double *factor, size_t size, double *x)
{
    for (size_t row = 0; row < size; row++) {
        for (size_t k = 0; k < row; k++)
            x[row] -= factor[row * size + k] * x[k];
        x[row] /= factor[row * size + row];
    }
    for (size_t row = size; row-- > 0;) {
        for (size_t k = row + 1; k < size; k++)
            x[row] -= factor[k * size + row] * x[k];
        x[row] /= factor[row * size + row];
    }
}

static void fit_offsets_to_levels(struct fit *fit)
{
    memset(fit->offsets, 0, fit->sample->devices * sizeof *fit->offsets);
    for (size_t i = 0; i < fit->sample->count; i++) {
        const struct td_device_value *run = &fit->sample->values[i];
        fit->offsets[run->device] +=
            (fit->values[i] - fit->levels[run->build]) / fit->device_runs[run->device];
    }
}

static void fit_least_squares(struct fit *fit)
{
    const struct td_device_sample *sample = fit->sample;
    memset(fit->levels, 0, sample->builds * sizeof *fit->levels);
    fit_offsets_to_levels(fit); /* so far the devices' means */
    for (size_t i = 0; i < sample->count; i++)
        fit->levels[sample->values[i].build] +=
            fit->values[i] - fit->offsets[sample->values[i].device];
    solve(fit->matrix, sample->builds, fit->levels);
    fit_offsets_to_levels(fit);
}

static double fitted(const struct fit *fit, size_t index)
{
    const struct td_device_value *run = &fit->sample->values[index];
    return fit->levels[run->build] + fit->offsets[run->device];
}

/* Huber's method, so that one stalled run does not make its device a slow one. False if none is. */
static bool clip_stalled_runs(struct fit *fit)
{
    const struct td_device_sample *sample = fit->sample;
    g_autofree double *distances = g_new(double, sample->count);
    size_t count = 0;
    for (size_t i = 0; i < sample->count; i++) {
        double distance = fabs(sample->values[i].value - fitted(fit, i));
        if (distance > ZERO_RESIDUAL * fabs(sample->values[i].value))
            distances[count++] = distance;
    }
    td_sort_values(distances, count);
    double clip = count ? CLIP_QUARTILES * distances[count * 3 / 4] : 0;
    if (!count || distances[count - 1] <= clip)
        return false;
    for (size_t i = 0; i < sample->count; i++)
        fit->values[i] =
            CLAMP(sample->values[i].value, fitted(fit, i) - clip, fitted(fit, i) + clip);
    return true;
}

/* The upper tail of Fisher's F, by Paulson's approximation (1942). */
static double chance_of_ratio(double ratio, double df_above, double df_below)
{
    double above = 2 / (9 * df_above), below = 2 / (9 * df_below), root = cbrt(ratio);
    if (isinf(ratio))
        return 0;
    return td_student_tail(((1 - below) * root - (1 - above)) / sqrt(below * root * root + above),
                           INFINITY);
}

/* By Henderson's third method: from how much the offsets reduce the sum of squares. */
static void estimate_variances(const struct fit *fit, struct td_offsets *out)
{
    const struct td_device_sample *sample = fit->sample;
    g_autofree double *means = g_new0(double, sample->builds);
    for (size_t i = 0; i < sample->count; i++)
        means[sample->values[i].build] += fit->values[i] / fit->build_runs[sample->values[i].build];
    double left = 0, explained = 0;
    for (size_t i = 0; i < sample->count; i++) {
        left += pow(fit->values[i] - fitted(fit, i), 2);
        explained += pow(fitted(fit, i) - means[sample->values[i].build], 2);
    }
    double device_df = (double)sample->devices, run_df = (double)sample->count;
    for (size_t build = 0; build < sample->builds; build++) {
        device_df -= fit->build_runs[build] > 0 && fit->family[build] == build;
        run_df -= fit->build_runs[build] > 0;
    }
    run_df -= device_df;
    out->device.df = device_df;
    if (run_df < 1)
        return;
    out->run = (struct td_variance){left / run_df, run_df};
    if (device_df < 1 || explained == 0)
        return;
    out->device.value = fmax(explained - device_df * out->run.value, 0) / fit->trace;
    out->chance_if_equal =
        chance_of_ratio(explained / device_df / out->run.value, device_df, run_df);
}

/* A device that only the candidate has must not move the baseline's level. */
static double median_offset(const struct fit *fit, size_t family)
{
    const struct td_device_sample *sample = fit->sample;
    g_autofree double *known = g_new(double, sample->devices);
    g_autofree double *fresh = g_new(double, sample->devices);
    size_t known_count = 0, fresh_count = 0;
    for (size_t device = 0; device < sample->devices; device++) {
        if (fit->device_family[device] != family)
            continue;
        if (fit->cell_runs[device * sample->builds + 1] < fit->device_runs[device])
            known[known_count++] = fit->offsets[device];
        else
            fresh[fresh_count++] = fit->offsets[device];
    }
    return td_median_of(known_count ? (struct td_group){known, known_count}
                                    : (struct td_group){fresh, fresh_count});
}

static void centre_offsets(const struct fit *fit, struct td_offsets *out)
{
    const struct td_device_sample *sample = fit->sample;
    g_autofree double *centres = g_new(double, sample->builds);
    for (size_t build = 0; build < sample->builds; build++)
        centres[build] = median_offset(fit, build);
    for (size_t device = 0; device < sample->devices; device++) {
        size_t family = fit->device_family[device];
        out->of_device[device] = fit->offsets[device] - centres[family];
        for (size_t side = 0; side < TD_COMPARED_GROUPS; side++)
            out->linked_devices[side] += family == fit->family[side];
    }
}

static double variance_of_sides(const struct fit *fit)
{
    g_autofree double *contrast = g_new0(double, fit->sample->builds);
    contrast[0] = -1;
    contrast[1] = 1;
    solve(fit->matrix, fit->sample->builds, contrast);
    return contrast[1] - contrast[0];
}

static void clear_fit(struct fit *fit)
{
    g_free(fit->cell_runs);
    g_free(fit->device_runs);
    g_free(fit->build_runs);
    g_free(fit->matrix);
    g_free(fit->family);
    g_free(fit->device_family);
    g_free(fit->values);
    g_free(fit->levels);
    g_free(fit->offsets);
}

struct td_offsets td_fit_offsets(const struct td_device_sample *sample)
{
    size_t builds = sample->builds, devices = sample->devices;
    g_assert(builds >= TD_COMPARED_GROUPS && devices > 0);
    struct fit fit = {.sample = sample,
                      .cell_runs = g_new0(double, devices *builds),
                      .device_runs = g_new0(double, devices),
                      .build_runs = g_new0(double, builds),
                      .matrix = g_new0(double, builds *builds),
                      .family = g_new0(size_t, builds),
                      .device_family = g_new0(size_t, devices),
                      .values = g_new0(double, sample->count),
                      .levels = g_new0(double, builds),
                      .offsets = g_new0(double, devices)};
    set_up(&fit);
    factorise(fit.matrix, builds);
    fit_least_squares(&fit);
    for (int round = 0; round < CLIP_ROUNDS && clip_stalled_runs(&fit); round++)
        fit_least_squares(&fit);

    struct td_offsets offsets = {.of_device = g_new(double, devices),
                                 .links_sides = fit.family[0] == fit.family[1],
                                 .side_variance = variance_of_sides(&fit),
                                 .chance_if_equal = 1};
    estimate_variances(&fit, &offsets);
    centre_offsets(&fit, &offsets);
    clear_fit(&fit);
    return offsets;
}
