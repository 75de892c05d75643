/* What the rows of tracks and of the state are called, and their keys. */
#ifndef SPUR_VIEWER_NAMING_H
#define SPUR_VIEWER_NAMING_H

#include "model/source.h"
#include "model/tracks.h"
#include "viewer/roster.h"

/* A hash that is the same in every run. */
uint64_t name_key(const char *text);

/* The slot is 0, or from 1 for a row of the track's tasks. */
uint64_t row_key_of(const struct track *track, uint32_t slot);

/* The event is one of the track's, or NULL. False without memory. */
bool row_facts_of(const trace_list *traces, const struct track *track, uint32_t slot,
                  const struct event *event, struct row_facts *facts);

struct row_facts row_facts_of_path(const char *path);

#endif
