/*
 * Spans that a file tells as two marks on a track. They pair in order of time, by the rule of
 * Chrome and Perfetto, and each pair is stored as one event. Where times are equal, the way that
 * the marks would pair in the file's order decides.
 *
 * Many files have each track's marks in such an order that they can pair as they come. At the first
 * sign that one does not, the import fails with `needs_sorted_marks`, to be made again.
 */
#ifndef SPUR_IMPORT_SLICES_H
#define SPUR_IMPORT_SLICES_H

#include "import/import.h"

/* A writer whose losses are known by their times, and not by their place in the file. */
#define TIMED_WRITER UINT32_MAX

enum slice_mark_kind {
    SLICE_BEGIN,
    SLICE_END,
    GAP_BEGIN,
    GAP_END,
};

/* An end takes the latest open begin of its track that has its name and category, if it has any. */
struct __attribute__((packed, may_alias)) slice_mark {
    uint64_t track;
    uint32_t name, category; /* hashes, or 0 */
    uint32_t writer;         /* whose marks are lost together */
    uint32_t gaps;           /* how often some of that writer's may have gone missing before */
    uint8_t kind;            /* an enum slice_mark_kind */
    /* Threads may use the track's ID for work of their own, so an end prefers the nearest begin. */
    bool is_shared;
    uint32_t partner; /* for slices.c: the number of an end's begin in the file's order, or 0 */
};

/* These take the draft. */
bool slices_add_mark(struct import *import, const struct slice_mark *mark);
bool slices_add_unended(struct import *import);

/* Of TIMED_WRITER. */
bool slices_add_gap(struct import *import, struct time_range gap);

/* Pairs what is left. Another call does nothing. */
bool slices_finish(struct import *import);
void slices_free(struct slices *slices);

#endif
