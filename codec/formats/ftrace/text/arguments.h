/* The arguments of an event, as the kernel prints them. Safe on any thread. */
#ifndef TD_TEXT_ARGUMENTS_H
#define TD_TEXT_ARGUMENTS_H

#include "codec/model/kernel/event.h"

/* Fills the union of `event`. False if a number is missing or unreadable. */
bool td_text_arguments_parse(const struct td_event_type *type, struct td_bytes text,
                             struct td_event *event);

#endif
