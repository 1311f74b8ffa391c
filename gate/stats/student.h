/* Student's t distribution. `df`, its degrees of freedom, may be fractional or infinite.
 *
 * Both functions give NaN if an argument is NaN or out of its range. Safe on any thread. */
#ifndef TD_STUDENT_H
#define TD_STUDENT_H

#ifdef __cplusplus
extern "C" {
#endif

/* The chance of a value above `t`. It keeps its precision far out in the tail. */
double td_student_tail(double t, double df);

/* The value that is exceeded with that chance. Beyond about 1e100 it may be given as infinite. */
double td_student_critical_value(double chance, double df);

#ifdef __cplusplus
}
#endif

#endif
