/*
 * Puts numbered packets together from their parts and back in order, and drops repeats. A packet
 * that is missing is given up a moment after anything later has shown that it was sent.
 */
#ifndef SPUR_TRANSPORT_SEQUENCER_H
#define SPUR_TRANSPORT_SEQUENCER_H

#include "base/buffer.h"
#include "transport/frames.h"

enum {
    SEQUENCER_HISTORY = 1024
};

struct parcel {
    uint64_t sequence;
    struct frame_header header; /* of the first part to arrive */
    struct buffer data;         /* once it is whole: in order, and with READ_SLACK_BYTES after it */

    VECTOR(struct parcel_part) parts; /* by rising number */
    uint32_t part_count;              /* 0 until the last has come */
    uint32_t fingerprint;             /* the checksum of part 0 */
    bool is_shuffled;
    bool is_whole;
    size_t held_bytes;
    struct parcel *earlier;
    struct parcel *later;
};

/* Set all_held_bytes, which sequencers share, and zero the rest. */
struct sequencer {
    size_t *all_held_bytes;
    uint64_t next;        /* every packet before it has been taken or given up */
    uint64_t known_count; /* so many have been sent in full */
    uint64_t lost_count;  /* the user may reset it */
    bool has_begun;
    bool has_seen_disorder;
    uint64_t next_place; /* after the latest part: its packet's number, and then its own */

    uint64_t due_count; /* those before this are given up at due_ms */
    int64_t due_ms;
    struct parcel *first;
    struct parcel *last;
    size_t parcel_count;
    size_t held_bytes;
    struct {
        uint32_t fingerprint;
        uint32_t time_ms;
        bool was_taken;
    } history[SEQUENCER_HISTORY];
};

/* The number in full that is nearest to those so far. Negative ones are from before the first. */
int64_t sequencer_widen(const struct sequencer *sequencer, uint32_t sequence);

/*
 * Whether this part of a packet shows that its sender has started to count again. Only datagrams
 * repeat by themselves; other bytes are taken for a capture of datagrams once they show disorder.
 */
bool sequencer_sees_restart(const struct sequencer *sequencer, const struct frame *part,
                            int64_t now_ms);

/* A part that cannot be kept is dropped, so that its packet comes to count as lost. */
void sequencer_add(struct sequencer *sequencer, const struct frame *part);

/* Notes that so many packets have been sent. */
void sequencer_expect(struct sequencer *sequencer, uint64_t count);

/*
 * Returns the next packet if it is whole, after giving up those that are overdue. With is_urgent
 * all are. The packet stays until sequencer_pass().
 */
struct parcel *sequencer_peek(struct sequencer *sequencer, int64_t now_ms, bool is_urgent);
void sequencer_pass(struct sequencer *sequencer, int64_t now_ms);

/* Whether too much is waiting, so that the next packet must be passed. */
bool sequencer_is_full(const struct sequencer *sequencer);

/* When to peek again, or NEVER_MS. */
int64_t sequencer_deadline(const struct sequencer *sequencer);

/* Leaves it as new. */
void sequencer_clear(struct sequencer *sequencer);

#endif
