/* The program's only C++, because Boost.Math has no C interface for this distribution. */
#include "gate/stats/student.h"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace policies = boost::math::policies;

/* An overflow gives infinity, and every other error throws. Boost would compute in long double,
 * which is slow and differs between processors. */
using student = boost::math::students_t_distribution<
    double, policies::policy<policies::overflow_error<policies::ignore_error>,
                             policies::promote_double<false>>>;

double td_student_tail(double t, double df)
{
    try {
        return cdf(complement(student(df), t));
    } catch (...) { /* an exception must not unwind through C */
        return NAN;
    }
}

double td_student_critical_value(double chance, double df)
{
    try {
        /* Where Boost overflows, at chances such as 1e-300, its infinity has the wrong sign. */
        return std::copysign(quantile(complement(student(df), chance)), 0.5 - chance);
    } catch (...) {
        return NAN;
    }
}
