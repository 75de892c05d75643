/* Reads the events in which LTTng tells of a program's modules, so that addresses get names. */
#ifndef SPUR_QUERY_STATE_DUMPS_H
#define SPUR_QUERY_STATE_DUMPS_H

#include "query/inputs.h"
#include "symbols/modules.h"

/*
 * Gives `modules` to each trace that has a dump and the calls of functions or, with of_all, that
 * has a dump. That takes a pass over those, the first time. False without memory.
 */
bool state_dumps_read(struct inputs *inputs, struct symbol_options options, bool of_all,
                      unsigned threads);

/* Warns of the first binary of each trace that was needed, and gave no names. */
void state_dumps_warn(const struct inputs *inputs, struct notices *notices);

#endif
