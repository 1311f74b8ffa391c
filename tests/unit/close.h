/* Compares doubles; cmocka's assert_float_equal rounds them to floats, and lets NaN pass. */
#ifndef TD_TEST_CLOSE_H
#define TD_TEST_CLOSE_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <cmocka.h>

/* To nine digits. An expected 0, infinity or NaN must be met exactly. */
static inline bool is_close(double actual, double expected)
{
    bool close = isfinite(expected) ? fabs(actual - expected) <= 1e-9 * fabs(expected)
                                    : actual == expected || (isnan(actual) && isnan(expected));
    if (!close)
        print_error("%.17g is not %.17g\n", actual, expected);
    return close;
}

#define assert_close(actual, expected) assert_true(is_close(actual, expected))

/* A struct td_group of the given values. */
#define GROUP(...) \
    ((struct td_group){(double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)})

#endif
