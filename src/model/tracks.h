/*
 * Tracks: the processes, threads, CPUs and streams on which events happen. This is the one place
 * that decides when two events have the same thread.
 *
 * A thread is known by its trace, its process and its number. Processes that share a number, in two
 * PID namespaces or one after the other, are told apart by what the tracer knows of them. A number
 * that comes to mean another thread of the same process gets a further track from that time on.
 * Beside a kernel's events, a thread is known by that kernel and by the number that it has there.
 *
 * Programs in containers tell other numbers than the kernel's. So if two processes claim one of the
 * kernel's threads, each gets a stand-in, whose successor is that thread from the start of time. A
 * pass then shows whether they had it in turn. If not, each stand-in becomes a thread of its own.
 *
 * Tracks outlast the inputs that they were found in, and any thread may use the table.
 */
#ifndef SPUR_MODEL_TRACKS_H
#define SPUR_MODEL_TRACKS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/table.h"
#include "model/coverage.h"
#include "model/place.h"
#include "model/source.h"

#define NO_NUMBER_TOLD INT64_MIN

enum {
    TRACK_CHUNK = 4096,
    MOST_TRACK_CHUNKS = 1 << 14,
    RECENT_THREAD_BITS = 10,
};

enum track_kind {
    TRACK_PROCESS, /* also stands for a whole trace, whose events name no process */
    TRACK_THREAD,
    TRACK_CPU,    /* for the events of a CPU whose thread is not known */
    TRACK_STREAM, /* likewise, where they name no CPU or there are no switches */
};

struct track_name {
    int64_t since_ns;
    const char *text;
};

enum claims {
    CLAIMS_AGREE,
    CLAIMS_DIFFER, /* as was found in this pass */
    CLAIMS_STAND_IN,
    CLAIMS_INTERLEAVE, /* as was found in this pass */
    CLAIMS_VOID,
};

struct track {
    enum track_kind kind;
    uint32_t index;       /* from 1, in no fixed order */
    uint64_t fingerprint; /* tells it from the others of its trace, and is the same in every run */
    int64_t number;       /* or NO_NUMBER_TOLD */
    bool is_scheduled;    /* a scheduler's events know the thread by that number */
    const char *trace_name;
    const char *stream_name;       /* of TRACK_STREAM */
    struct track *_Atomic process; /* of any other kind */
    /* Otherwise the process may be that of another thread which had this number. */
    bool is_process_sure;
    int64_t since_ns;
    struct track *_Atomic successor; /* the next thread with this number, or NULL */
    VECTOR(struct track_name) names; /* in order of time; whole only once a pass has ended */
    struct thread_coverage coverage; /* likewise, and only with tells_fates */
    /* Whether its process may be a child whose events are all in the trace, and since when. */
    _Atomic bool may_inherit;
    int64_t process_start_ns;
    /* Of the first thread to have had a number of the kernel's. */
    enum claims claims;
    int64_t claimant;
    struct track *_Atomic claimed; /* of a stand-in, that first thread; else NULL */
    _Atomic bool is_apart;         /* its number is not the kernel's, as its rivals have shown */
    /* Only a process has these. */
    const char *program; /* or NULL */
    int64_t instance;
};

/* A zeroed one is empty and ready. */
struct track_table {
    pthread_mutex_t mutex;
    struct table by_key;
    struct table texts;
    struct arena arena;
    uint32_t count;
    _Atomic bool has_rival_claims;
    int64_t void_number; /* the lowest whose claims are void, or 0 */
    struct track *chunks[MOST_TRACK_CHUNKS];
};

/* Where a class's events tell who made them. */
struct owner_places {
    struct place parts[OWNER_PARTS];
};

struct owner_places owner_places_of(const struct event_class *class);

/* What an event tells. Any number may be NO_NUMBER_TOLD. */
struct owner {
    const struct stream *stream;
    int64_t thread;
    int64_t process;
    int64_t instance; /* what tells processes of one number apart */
};

/* Whether its numbers are those of a kernel's events, which name no process. */
bool owner_is_numbered_by_kernel(const struct owner *owner);

/* A cache for one thread and one set of inputs. Set the table and zero the rest. */
struct track_finder {
    struct track_table *table;
    struct table texts;
    struct table
        known; /* by owner: those that `recent` has no room for would else need the mutex */
    struct recent_thread {
        struct owner owner;
        struct track *track;
    } recent[1 << RECENT_THREAD_BITS];
};

static ALWAYS_INLINE int64_t number_told(struct place place, const struct packet *packet,
                                         const struct spur_value *frame)
{
    if (!place.type)
        return NO_NUMBER_TOLD;
    const struct spur_value *value = &(place.in_packet ? packet->context : frame)[place.index];
    return LIKELY(value->kind == SPUR_KIND_SIGNED || value->kind == SPUR_KIND_UNSIGNED)
               ? value->as.i64
               : owner_number(place_value(place, packet->context, frame), NO_NUMBER_TOLD);
}

static ALWAYS_INLINE struct owner owner_of(const struct owner_places *places,
                                           const struct packet *packet,
                                           const struct spur_value *frame)
{
    const struct place *parts = places->parts;
    return (struct owner){packet->stream, number_told(parts[OWNER_THREAD], packet, frame),
                          number_told(parts[OWNER_PROCESS], packet, frame),
                          parts[OWNER_NAMESPACE].type
                              ? number_told(parts[OWNER_NAMESPACE], packet, frame)
                              : packet->process_instance};
}

/* All that return a track or a text give NULL without memory. */

struct track *tracks_find_slowly(struct track_finder *finder, const struct owner *owner);

static ALWAYS_INLINE struct recent_thread *tracks_recent(struct track_finder *finder,
                                                         const struct owner *owner)
{
    uint64_t mix = (uint64_t)owner->thread + (owner->stream->index << 22) +
                   ((uint64_t)owner->instance << 32) + ((uint64_t)owner->process << 44);
    return &finder->recent[mix * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_THREAD_BITS)];
}

/* The first thread to have had that number, or with none the stream's track. See track_at(). */
static ALWAYS_INLINE struct track *tracks_find(struct track_finder *finder,
                                               const struct owner *owner)
{
    const struct recent_thread *recent = tracks_recent(finder, owner);
    /* With a copy, the owner can stay in registers. */
    return LIKELY(recent->owner.stream == owner->stream && recent->owner.thread == owner->thread &&
                  recent->owner.process == owner->process &&
                  recent->owner.instance == owner->instance)
               ? recent->track
               : tracks_find_slowly(finder, &(struct owner){owner->stream, owner->thread,
                                                            owner->process, owner->instance});
}

/* It tells the owner's thread nothing. It takes the mutex each time. */
struct track *tracks_find_process(struct track_table *table, const struct owner *owner);

/* With NO_NUMBER_TOLD it is the stream's track. */
struct track *tracks_find_cpu(struct track_finder *finder, const struct stream *stream,
                              int64_t cpu);

/* Returns a copy that lasts as long as the table, and the same one for the same text. */
const char *tracks_keep_text(struct track_finder *finder, const char *text, size_t size);

void track_finder_free(struct track_finder *finder);

static inline struct track *track_at(struct track *track, int64_t time_ns)
{
    for (struct track *next; UNLIKELY(next = track->successor) && next->since_ns <= time_ns;)
        track = next;
    return track;
}

/* Takes the process that an event of the track tells, if any. Where the kernel numbers threads, a
 * later process may have had the track's number. */
static inline int64_t track_process_told(const struct track *track, int64_t told)
{
    return told > 0 ? told : track->process->number;
}

/* For an index that a track has had. */
static inline struct track *tracks_get(const struct track_table *table, uint32_t index)
{
    return &table->chunks[index / TRACK_CHUNK][index % TRACK_CHUNK];
}

/* These two are for one thread at a time, in order of time, and may be repeated by a later pass. */

/* Returns the thread that has the track's number from that time on. */
struct track *tracks_renew(struct track_table *table, struct track *track, int64_t time_ns);
bool tracks_name(struct track_table *table, struct track *track, int64_t time_ns, const char *kept);

/* For a stand-in that has had its thread at the same time as another. */
void tracks_refute_claim(struct track_table *table, const struct track *stand_in);

/* After a pass. Returns whether events have other tracks from now on, so that it was in vain. */
bool tracks_settle_claims(struct track_table *table);

/* The name that it had then, or else its first. NULL if none is known. */
const char *track_name_at(const struct track *track, int64_t time_ns);

void track_table_free(struct track_table *table);

#endif
