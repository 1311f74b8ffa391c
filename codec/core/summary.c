#include "codec/core/summary.h"

const char *td_header_digest_name(enum td_header_digest digest)
{
    static const char *const names[] = {[TD_DIGEST_UNVERIFIABLE] = "unverifiable",
                                        [TD_DIGEST_ABSENT] = "absent",
                                        [TD_DIGEST_VERIFIED] = "verified"};
    return names[digest];
}
