/* Finds an event's row, name and duration, decoding nothing else. */
#ifndef SPUR_VIEWER_PLACING_H
#define SPUR_VIEWER_PLACING_H

#include "model/standing.h"
#include "model/word_place.h"
#include "query/expression/probe.h"
#include "query/inputs.h"
#include "viewer/roster.h"

enum {
    RECENT_ROWS = 256
};

/* Shared by all threads. */
struct placing {
    const struct inputs *inputs;
    struct track_table *tracks;
    struct roster *roster;
    struct class_cache classes;
};

struct placed_class {
    int32_t name;
    bool is_of_kernel;
    /* Which of the two words it has, from 1; or 0 if more than those and the packet tell its row.
     */
    uint8_t form;
    struct word_place thread, process;
    struct standing_places places;
    const struct event_class *decoder; /* NULL if nothing needs decoding */
};

/* One for each thread. Zero it first. */
struct placer {
    struct probing probing;
    struct track_finder finder;
    VECTOR(int32_t) rows; /* by track; NO_NUMBER where it has not asked */
    const struct packet *packet;
    uint64_t packet_count;
    struct recent_row {
        uint64_t packet_and_form, thread, process;
        int32_t row;
    } recent[RECENT_ROWS];
};

struct placed {
    int32_t name;
    int32_t row;
    enum span_state state;
    uint64_t duration_ns;
    bool is_of_kernel;
};

/* False without memory; free its classes all the same. */
bool placing_init(struct placing *placing, const struct inputs *inputs, struct track_table *tracks,
                  struct roster *roster);

/* An event that cannot be decoded goes to its stream's row. False without memory. */
bool placing_place(struct placing *placing, struct placer *placer, const struct event *event,
                   struct placed *placed);

/* It comes before each batch that placing_place_quickly() gets, since packets share addresses. */
static inline void placer_begin_batch(struct placer *placer)
{
    placer->packet = NULL;
}

/* Gives only the row, and returns the class. NULL without memory. */
static ALWAYS_INLINE const struct placed_class *placing_place_quickly(struct placing *placing,
                                                                      struct placer *placer,
                                                                      const struct event *event,
                                                                      int32_t *row)
{
    const struct placed_class *class =
        class_cache_get(&placing->classes, event->class, &placer->probing.own_arena);
    if (UNLIKELY(!class))
        return NULL;
    uint64_t thread = word_place_read(&class->thread, event),
             process = word_place_read(&class->process, event);
    placer->packet_count += event->packet != placer->packet;
    placer->packet = event->packet;
    uint64_t packet_and_form = placer->packet_count << 8 | class->form;
    struct recent_row *recent = &placer->recent[thread % RECENT_ROWS];
    if (UNLIKELY(!class->form || recent->packet_and_form != packet_and_form ||
                 recent->thread != thread || recent->process != process)) {
        struct placed placed;
        if (!placing_place(placing, placer, event, &placed))
            return NULL;
        *recent = (struct recent_row){packet_and_form, thread, process, placed.row};
        class = class_cache_get(&placing->classes, event->class, &placer->probing.own_arena);
    }
    *row = recent->row;
    return class;
}

/* The row of a track, or of a slot of its tasks. NO_NUMBER without memory. */
int32_t placing_find_row(struct placing *placing, struct placer *placer, const struct track *track);
int32_t placing_find_tasks(struct placing *placing, const struct track *home, uint32_t slot);

/* Gives the rows the names and processes that a pass has found. False without memory. */
bool placing_refresh(struct placing *placing);

void placer_free(struct placer *placer);

#endif
