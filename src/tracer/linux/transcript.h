/*
 * Turns a session's classes and packets into a trace, for a recording, a snapshot or a recovery. It
 * goes on after a fault, and counts what it cannot write as lost. It prints nothing itself.
 */
#ifndef SPUR_TRACER_LINUX_TRANSCRIPT_H
#define SPUR_TRACER_LINUX_TRANSCRIPT_H

#include "tracer/linux/output.h"
#include "tracer/linux/rescue.h"
#include "tracer/linux/thread_table.h"

#define TRANSCRIPT_DAMAGED "the program has overwritten its trace buffers; some events are missing"

struct transcript_stream {
    uint64_t end_ns;        /* of the last packet in the file */
    uint64_t ring_lost;     /* the ring's count, as of the last packet taken */
    uint64_t output_lost;   /* events that were committed, and are not in the file */
    uint64_t reported_lost; /* the sum of the two, as of the last packet in the file */
    struct output_stream file;
};

/* The tracer cannot read symbols, so the command lends it this. See hooks.h. */
struct class_namer {
    /* As spur_class_table_read(), after it has given a name to a class that has none. */
    char *(*read)(struct class_namer *namer, struct class_table *table, uint32_t id,
                  struct class_description *class);
    bool has_failed; /* so nobody may wait for a name */
};

static inline char *class_namer_read(struct class_namer *namer, struct class_table *table,
                                     uint32_t id, struct class_description *class)
{
    return namer ? namer->read(namer, table, id, class) : spur_class_table_read(table, id, class);
}

struct transcript {
    struct class_namer *namer; /* or NULL; set it once it is open */
    const char *directory;
    struct output output;
    struct session_header *header;
    struct settings settings;
    struct transcript_stream *streams; /* by their instance: each ring's, one for events that had
                                          none, and rescued ones */
    uint8_t described[CLASS_TABLE_IDS / 8];
    uint32_t first_undescribed;
    uint32_t class_count;
    uint64_t threads_bytes; /* of the metadata */

    uint64_t event_count;
    uint64_t lost_count;
    uint64_t forgotten_count; /* those of the lost that had left the buffers */
    bool had_failed_write;
    char fault[SESSION_LINE_BYTES];   /* the first thing that went wrong, or empty */
    char missing[SESSION_LINE_BYTES]; /* why events are missing that no packet counts, or empty */
};

typedef void transcript_speaker(const char *format, ...) SPUR_PRINTF(1, 2);

/* The directory's name must last. On failure it sets fault and errno (see spur_output_open). */
bool spur_transcript_open(struct transcript *transcript, const char *directory);

/* The same for a directory in another's. The path is its name in messages, and must last. */
bool spur_transcript_open_within(struct transcript *transcript, const struct transcript *parent,
                                 const char *name, const char *path);

bool spur_transcript_open_link(struct transcript *transcript, struct link *link);

/* Starts the metadata, or starts it again if no class has been described. */
bool spur_transcript_begin(struct transcript *transcript, struct session_header *header,
                           const struct settings *settings);

/* The trace then says that events may be missing. Keeps errno. */
SPUR_PRINTF(2, 3)
void spur_transcript_note_fault(struct transcript *transcript, const char *format, ...);

/* For a fault that has cost no event, or only such as are counted. */
void spur_transcript_note_counted_fault(struct transcript *transcript, const char *text);

/*
 * Says, before the trace is finished, that events are missing and nobody knows how many. It is no
 * fault: readers report a loss of unknown size, with the first reason given.
 */
void spur_transcript_note_missing(struct transcript *transcript, const char *reason);

/* Returns whether the metadata now describes every event that was committed before the call. */
bool spur_transcript_add_classes(struct transcript *transcript);

/*
 * These name threads in the metadata, the newest first, until those have their share of it or of a
 * limit on disk use, which may be 0. The second takes only what it has not taken before.
 */
void spur_transcript_add_threads(struct transcript *transcript, const struct thread_table *table,
                                 uint64_t most_disk_bytes);
void spur_transcript_add_new_threads(struct transcript *transcript, struct thread_table *table);

/* Claims the directory of that name for this trace, if it holds the trace of that UUID. */
void spur_transcript_add_snapshot(struct transcript *transcript, const char *name,
                                  const char *uuid);

/* For a packet whose size has been checked. Returns whether its events were written. */
bool spur_transcript_add_packet(struct transcript *transcript, uint32_t index,
                                const struct ring_packet *packet, const char *events);

/* What spur_ring_copy() gave. */
struct ring_copy {
    uint32_t index;
    uint32_t packet_count;
    size_t slot_bytes;
    char *slots;
};

/* Notes a fault if the ring is damaged or memory is short. Free copy->slots in any case. */
void spur_transcript_copy_ring(struct transcript *transcript, const struct ring *ring,
                               uint32_t index, uint32_t group, struct ring_copy *copy);

static inline struct ring_packet *ring_copy_packet(const struct ring_copy *copy, uint32_t age)
{
    return (struct ring_packet *)(copy->slots + age * copy->slot_bytes);
}

/* If the stream has no events yet, the events before the copy are reported as lost. */
void spur_transcript_add_copy(struct transcript *transcript, const struct ring_copy *copy,
                              uint64_t end_ns);

/* Give them in order of time. */
void spur_transcript_add_rescued(struct transcript *transcript, const struct rescued_event *event);

/* Reports the losses that no packet has told of yet, and ends the trace with its closing record. */
void spur_transcript_finish(struct transcript *transcript, uint64_t end_ns);

/* Says what went wrong, if anything, and then the closing line of events, losses and size. */
void spur_transcript_summarize(const struct transcript *transcript, const char *verb,
                               transcript_speaker *say);

/* Removes a trace that has no packets. It must still be closed. */
void spur_transcript_remove(struct transcript *transcript);

/* It may be called twice. The counts stay. */
void spur_transcript_close(struct transcript *transcript);

#endif
