/* The begins that are open on a track, and which of them an end closes. */
#ifndef SPUR_IMPORT_OPEN_SLICES_H
#define SPUR_IMPORT_OPEN_SLICES_H

#include "import/slices.h"

/* Of an end to a begin. */
enum nearness {
    OTHER_PROCESS,
    SAME_PROCESS,
    SAME_THREAD,
};

/* One of a track's stack. */
struct open_slice {
    struct open_slice *below;
    uint64_t order;
    uint64_t gap_ends; /* before it */
    uint32_t record_bytes;
    /* Where marks pair as they come, one that is closed stays, since later ones may lie in it. */
    bool is_closed;
    /* Once an end that suited it has taken another, only a nearer end bears that choice out. */
    uint8_t needed_nearness;
    bool needs_end;     /* since that end was no nearer to the other */
    int64_t passed_ns;  /* the time of the first such end */
    int64_t reached_ns; /* no later mark may be earlier */
    int64_t limit_ns;   /* its end, or else that of the nearest closed one below */
    char record[];      /* a mark, and then its event */
};

static inline const struct slice_mark *mark_of(const char *record)
{
    return (const struct slice_mark *)record;
}

static inline const struct packed_head *head_of(const char *record)
{
    return (const struct packed_head *)(record + sizeof(struct slice_mark));
}

static inline bool suits(const struct slice_mark *end, const struct slice_mark *begin)
{
    return (!end->name || !begin->name || end->name == begin->name) &&
           (!end->category || end->category == begin->category);
}

static inline uint32_t number_of(const struct open_slice *begin)
{
    return (uint32_t)begin->order + 1;
}

/* The latest of the nearest that suit, or NULL. Of several of one time, it is the end's partner. */
struct open_slice *open_slices_find(const struct import *import, struct open_slice *slice,
                                    const char *end);

/* Whether the end could as well mean a begin of another thread, below this one. */
bool open_slices_have_rival(const struct slice_mark *end, const struct open_slice *begin);

/* Judges the earlier ends that passed this begin over, and notes those that this end passes. */
void open_slices_weigh_choice(struct import *import, struct open_slice *other, const char *end,
                              const struct open_slice *begin);

#endif
