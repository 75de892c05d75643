/* What the parts of the reader of Perfetto's traces share. */
#ifndef SPUR_FORMATS_PERFETTO_READER_H
#define SPUR_FORMATS_PERFETTO_READER_H

#include "formats/perfetto/fields.h"
#include "formats/perfetto/messages.h"
#include "import/trace_events.h"

enum {
    MOST_SEQUENCES = 100000,
    MOST_STATE_BYTES = 64 << 20, /* of what all sequences have interned at one time */
    MOST_CPUS = 8192,
    MOST_SEQUENCE_CLOCKS = 4,
    FIRST_NAMES = 64, /* have a place by their ID */
};

/* They need the schemas of the program that wrote them. */
#define TYPED_ARGUMENTS "typed arguments"

/* A clock of one sequence, and what another showed when it was last read. */
struct sequence_clock {
    uint32_t id; /* or 0 */
    uint32_t other_id;
    bool is_incremental;
    uint32_t gaps; /* the sequence's, then */
    uint64_t unit_ns, reading, latest;
    int64_t other_ns;
};

/* The packets of one writer, which later ones need to be understood. */
struct sequence {
    uint32_t id;
    uint32_t number; /* from 0, in order of appearance */
    uint32_t losses;
    uint32_t skipped_count; /* of its events */
    uint32_t whole_since;   /* its gaps when its state was last cleared */
    bool is_after_loss;     /* which has not been stored yet */
    bool has_kernel_events;
    int64_t latest_ns;  /* or NOT_TOLD */
    struct table state; /* interned data and counters' sums, by kind and ID */
    size_t state_bytes;
    const struct literal *(*first_names)[FIRST_NAMES]; /* of events and annotations; or NULL */
    uint32_t default_clock_id;
    uint64_t default_track;
    struct literal event_defaults;
    struct sequence_clock clocks[MOST_SEQUENCE_CLOCKS];
    /* From the descriptor that older writers have in place of a track. */
    uint32_t thread;
    int64_t time_us;
};

struct track_info {
    uint64_t parent;
    const char *name;
    int64_t process, thread; /* or NOT_TOLD */
    bool is_second;          /* of a thread that has a track already, or has another's numbers */
    bool is_described, is_counter, is_incremental;
    uint8_t counter_type;
    int64_t multiplier;
    /* What its events have been given. */
    unsigned pass;
    uint32_t row;
};

/* What outlasts a pass over the file. */
struct knowledge {
    unsigned pass;     /* from 1 */
    bool came_late;    /* so that another pass will do better */
    uint32_t clock_id; /* of the trace */
    bool is_clock_told;
    struct table offsets; /* of the other clocks, by ID */
    size_t offset_count;
    struct table tracks;       /* of processes, threads and counters */
    struct table first_tracks; /* IDs, by process and thread */
    struct table other_tracks; /* the latest of the rest */
    size_t track_bytes, other_track_bytes;
    bool has_forgotten_tracks;
    bool lacks_parent; /* of some track that has had events */
};

struct perfetto_reader {
    struct import *import;
    struct knowledge *known;
    struct trace_events events;
    uint32_t damages;
    uint32_t kernel_gaps; /* those, and the losses of the writer of ftrace's events */
    bool is_damaged;      /* the present packet */
    struct table sequences;
    /* Packets in a row tend to share these. */
    struct sequence *sequence;
    uint64_t track_id;
    const struct track_info *track; /* or NULL */
    size_t state_bytes;
    struct table cpus;
    struct table cpu_drops;        /* by CPU, also for those that have no stream */
    struct table atrace_processes; /* by thread */
    uint64_t skipped_count;        /* of events that lack their sequence's state */
    uint32_t unrelated_clock_id;   /* one whose times were taken as they are; or 0 */
    /* How often writers lost packets: by the marks on their next ones, and by the statistics. */
    uint64_t marked_losses, counted_losses;
    bool uses_own_clock, has_remote_packets;
    struct buffer text;
};

static inline uint32_t sequence_gaps(const struct perfetto_reader *reader,
                                     const struct sequence *sequence)
{
    return reader->damages + sequence->losses;
}

/* All that return bool give false after filling the import's error. */

/* clocks.c */
bool clocks_take_snapshot(struct perfetto_reader *reader, struct sequence *sequence,
                          struct message snapshot);
/* Gives NOT_TOLD if the time cannot be known. The sequence is only for a clock of its own. */
int64_t clocks_convert(struct perfetto_reader *reader, struct sequence *sequence, uint32_t clock_id,
                       uint64_t reading);
void clocks_free(struct knowledge *known);

/* descriptors.c */
bool descriptors_take_track(struct perfetto_reader *reader, struct message descriptor);
bool descriptors_take_process(struct perfetto_reader *reader, struct message process);
bool descriptors_take_thread(struct perfetto_reader *reader, struct sequence *sequence,
                             struct message thread);
bool descriptors_take_tree(struct perfetto_reader *reader, struct message tree, int64_t time_ns);
/* Its row is set. It lasts until the next call of any of these. */
const struct track_info *descriptors_find(struct perfetto_reader *reader, uint64_t id);

/* sequences.c */
struct sequence *sequences_find(struct perfetto_reader *reader, uint32_t id);
void sequence_clear(struct perfetto_reader *reader, struct sequence *sequence);
bool sequence_take_defaults(struct perfetto_reader *reader, struct sequence *sequence,
                            struct message defaults);
bool sequence_intern(struct perfetto_reader *reader, struct sequence *sequence,
                     struct message data);
/* Zeroed at first, and NULL on failure. */
void *sequence_find_sum(struct perfetto_reader *reader, struct sequence *sequence, uint64_t track,
                        size_t size);
void sequences_free(struct perfetto_reader *reader);

/* A text, or for a source its message. NULL if there is none. */
static ALWAYS_INLINE const struct literal *sequence_find(const struct sequence *sequence,
                                                         unsigned kind, uint64_t id)
{
    if ((kind == INTERNED_EVENT_NAMES || kind == INTERNED_ANNOTATION_NAMES) && id < FIRST_NAMES)
        return sequence->first_names ? sequence->first_names[kind - INTERNED_EVENT_NAMES][id]
                                     : NULL;
    void **slot = table_find_pair(&sequence->state, kind, id);
    return slot ? *slot : NULL;
}

/* arguments.c: adds an annotation to the draft. False if it needs something that is not interned.
 */
bool arguments_add(struct perfetto_reader *reader, const struct sequence *sequence,
                   struct literal annotation);

/* track_events.c */
bool track_events_take(struct perfetto_reader *reader, struct sequence *sequence,
                       struct literal event, int64_t time_ns);

/* kernel_events.c */
bool kernel_events_take(struct perfetto_reader *reader, struct message bundle);
bool kernel_events_take_stats(struct perfetto_reader *reader, struct message stats);
/* Adds the losses that only the statistics tell of. */
bool kernel_events_finish(struct perfetto_reader *reader);

#endif
