/* What the program exits with. The server tells a gate's to its client. */
#ifndef TD_EXIT_STATUS_H
#define TD_EXIT_STATUS_H

enum td_exit {
    TD_EXIT_DONE,
    TD_EXIT_REJECTED, /* or a regression */
    TD_EXIT_USAGE,
    TD_EXIT_UNREACHABLE,
    TD_EXIT_INCONCLUSIVE,
    TD_EXIT_MISSING,
};

#endif
