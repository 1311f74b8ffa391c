/* Amounts as reports print them. */
#include "gate/measurements/units.h"

#include "tests/unit/close.h"

#include <glib.h>

static void an_amount_has_its_unit(G_GNUC_UNUSED void **state)
{
    static const struct {
        double value;
        const char *unit, *text;
    } cases[] = {
        {7888847, "ns", "7.889 ms"}, {-3145728, "bytes/s", "-3 MiB/s"}, {59.94, "/s", "59.94/s"},
        {2500000, "/s", "2.5 M/s"},  {1.5, "mAh", "1.5 mAh"},           {12, "count", "12"},
        {0.25, "ratio", "0.25"},     {7888847, "", "7888847"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = td_amount_text(cases[i].value, cases[i].unit);
        assert_string_equal(text, cases[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_amount_has_its_unit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
