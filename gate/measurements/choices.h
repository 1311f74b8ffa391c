/* Which builds the baseline of each scenario and model is, and why. One thread at a time. */
#ifndef TD_CHOICES_H
#define TD_CHOICES_H

#include <glib.h>

enum td_basis {
    TD_BASIS_NONE,
    TD_BASIS_NAMED,
    TD_BASIS_ANCESTRY,
    TD_BASIS_TIME,
    TD_BASIS_ACCEPTANCE,
};

/* As the JSON has it. */
const char *td_basis_name(enum td_basis basis);

/* It borrows its text. */
struct td_baseline_choice {
    const char *scenario, *model;
    const char *metric; /* NULL, unless an acceptance gives this one a baseline of its own */
    GPtrArray *builds;  /* their names, nearest first */
    enum td_basis basis;
    const char *reason;
    int unmeasured_commits; /* of the branch, from there to the branch point; -1 if not known */
};

/* An array of struct td_baseline_choice, which the caller unrefs. */
GPtrArray *td_baseline_choices_new(void);

/* Appends one without builds, for the caller to fill. */
struct td_baseline_choice *td_baseline_choice_add(GPtrArray *choices, const char *scenario,
                                                  const char *model);

/* Appends copies of all, with their text in `texts`. */
void td_baseline_choices_copy(GPtrArray *copies, const GPtrArray *choices, GStringChunk *texts);

#endif
