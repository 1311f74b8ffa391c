/* Table `library_load`, from the dynamic linker's markers. */
#ifndef TD_LIBRARIES_H
#define TD_LIBRARIES_H

#include "codec/model/slices.h"

struct td_libraries *td_libraries_new(struct td_trace *trace);

/* Takes every marker that has just begun; returns whether it is a load. */
bool td_libraries_begin(struct td_libraries *libraries, struct td_slice *slice);

#endif
