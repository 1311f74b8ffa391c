#include "schema/schema.h"

const struct td_schema td_own_schema = {
    /* Rises once a release, not with each edit. The upgrade test fails if it is left behind. */
    .version = 2,
    /* Rises only with a change that would break an older program, or make it answer wrongly. */
    .oldest_program = 2,
    .definitions = td_definitions,
    .migrations = td_migrations,
};
