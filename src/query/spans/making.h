/* What the two files share that make records: records.c, and thread_records.c for the scheduler. */
#ifndef SPUR_QUERY_SPANS_MAKING_H
#define SPUR_QUERY_SPANS_MAKING_H

#include "model/word_place.h"
#include "query/spans/thinning.h"

enum {
    /* Besides those of its roles: its own, the names of two threads, and a process. */
    MOST_RECORDS_AN_EVENT = MOST_ROLES + 5,
    PLAIN_CLASSES = 1024,
    RECENT_NAMES = 1024,
    RECENT_CPUS = 256,
    RECENT_OWNERS = 64,
};

#define TOUCHES_ALL UINT64_MAX

/* The commonest events: one record of a span, whose numbers are all at fixed offsets. */
struct plain_class {
    const struct event_class *class;
    const struct span_class *compiled; /* NULL if its events give no record at all */
    struct word_place thread;
    struct word_place process;
    struct word_place scope; /* the substream, or the key */
    struct word_place number;
    uint64_t touched; /* whatever its track */
    struct span_record like;
};

struct record_maker {
    const struct pass_request *request;
    struct folding *folding;
    bool wants_extras;
    struct decoding decoding;
    struct probing probing;
    struct arena own_arena;
    struct buffer key;
    struct table numbered; /* by class and number */
    struct table names;    /* of whole spans, by class */
    bool ends_have_fields;
    struct track_finder finder;
    struct plain_class plains[PLAIN_CLASSES]; /* by class index */
    struct thinner thinner;
    uint32_t batch_count;
    struct recent_owner {
        const struct packet *packet; /* whose address lasts for a batch */
        uint64_t thread, process;
        struct track *track;
        uint32_t batch;
        bool has_thread;
    } recent_owners[RECENT_OWNERS]; /* by thread */
    struct recent_cpu {
        const struct stream *stream;
        int64_t number;
        struct track *track;
    } recent_cpus[RECENT_CPUS]; /* by number */
    /* By track. A name gets a record when it changes, and once in each batch. */
    struct recent_name {
        const char *text;
        uint32_t size_bytes, track, batch;
    } recent_names[RECENT_NAMES];
};

/* One event on its way. */
struct making {
    struct record_maker *maker;
    struct record_block *block;
    struct batch_place *place;
    const struct event *event;
    const struct span_class *class;
    const struct spur_value *frame;
    struct span_record like; /* what its records share */
    struct track *track;
};

static ALWAYS_INLINE struct span_record *making_add(const struct making *making,
                                                    enum record_kind kind)
{
    struct record_block *block = making->block;
    if (block->extras)
        block->extras[block->count] = kind == RECORD_END ? 0 : (uint32_t)making->place->event_count;
    struct span_record *record = &block->records[block->count++];
    *record = making->like;
    record->kind = kind;
    return record;
}

static ALWAYS_INLINE int64_t making_number(const struct making *making, struct place place)
{
    return number_told(place, making->event->packet, making->frame);
}

static ALWAYS_INLINE struct track *making_find_cpu_numbered(const struct making *making,
                                                            int64_t number)
{
    const struct stream *stream = making->event->packet->stream;
    struct recent_cpu *recent = &making->maker->recent_cpus[(uint64_t)number % RECENT_CPUS];
    if (UNLIKELY(recent->stream != stream || recent->number != number || !recent->track))
        *recent = (struct recent_cpu){stream, number,
                                      tracks_find_cpu(&making->maker->finder, stream, number)};
    return recent->track;
}

static ALWAYS_INLINE struct track *making_find_cpu(const struct making *making)
{
    return making_find_cpu_numbered(making,
                                    making_number(making, making->class->owner.parts[OWNER_CPU]));
}

/* A switch is left for the caller to add last, since its own event is still the old thread's. */
bool making_add_meaning(const struct making *making, struct span_record *pending_switch);

#endif
