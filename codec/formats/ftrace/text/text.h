/* ftrace as text, from hitrace, bytrace, atrace or the kernel's own `trace` file. */
#ifndef TD_TEXT_H
#define TD_TEXT_H

#include "codec/core/trace.h"

bool td_text_recognise(struct td_bytes file);
bool td_text_decode(struct td_trace *trace, struct td_bytes file, struct td_error *err);

#endif
