/* Which project a command is about. Projects keep apart the builds, branches and runs of teams that
 * share a database. One thread at a time per connection. */
#ifndef TD_STORE_PROJECTS_H
#define TD_STORE_PROJECTS_H

#include "store/labels.h"
#include "store/store.h"

#define TD_DEFAULT_PROJECT "default"

/* The project of `build`, which the caller frees: `given`, unless that is NULL; else the one that
 * has the build; else "". It fails with TD_E_USAGE if several have it. `build` may be NULL. */
char *td_project_of_build(PGconn *db, const char *given, const char *build, struct td_error *err);

/* The same for a command that names up to two builds. The first that any project has decides, and
 * with none it is the default project. */
char *td_resolve_project(PGconn *db, const char *given, const char *build, const char *other_build,
                         struct td_error *err);

/* For labels that choose uploads: as td_labels_text(), with the project of the build they name. */
char *td_store_choice_text(struct td_store *store, const struct td_labels *labels,
                           struct td_error *err);

#endif
