/*
 * MODMED generic traces 1.2: a sequence of events, each a record of named items, in one of four
 * encodings. Reading goes window -> read_*.c -> builder -> scanner, and writing goes
 * writer (and foreign.c) -> write_*.c. Both meet an event as a list of items.
 */
#ifndef SPUR_FORMATS_MODMED_MODMED_H
#define SPUR_FORMATS_MODMED_MODMED_H

#include "model/writer.h"

extern const struct source_format modmed_source;
extern const struct sink_format modmed_sink;

#endif
