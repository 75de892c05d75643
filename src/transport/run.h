/* One run of one sender of frames, which becomes one trace. */
#ifndef SPUR_TRANSPORT_RUN_H
#define SPUR_TRANSPORT_RUN_H

#include "transport/metadata_blocks.h"
#include "transport/packet_files.h"
#include "transport/sequencer.h"

/* It must not move. After its end it still tells repeats from a new run. */
struct run {
    struct store *store;
    struct folder folder;
    struct sequencer sequencer;
    struct metadata_blocks blocks;
    struct description description;
    struct packet_files files;
    struct buffer expanded;

    bool sends_metadata;
    uint32_t first_hash;
    bool is_unique;          /* its sender, which then tells of its end */
    uint64_t metadata_bytes; /* of the sender's, in the file */
    uint64_t parsed_bytes;
    uint64_t mark_ticks; /* in the file */
    struct promise {
        bool is_made;
        uint64_t packet_count; /* it holds once so many have been dealt with */
        uint64_t time_ticks;
    } marks[2], end; /* the oldest and the newest mark that wait */
    struct frame_header end_header;
    bool is_refused;
    bool lacked_metadata;
    bool had_bad_packet;
};

/*
 * For a run that is zeroed, or has been finished and whose metadata may serve again. The frame is
 * still to be taken. False if there are too many senders.
 */
bool run_begin(struct run *run, struct store *store, const struct frame *first, const char *origin);

static inline bool run_is_over(const struct run *run)
{
    return !run->folder.store;
}

/* For a sender whose identity is not unique. */
bool run_is_succeeded_by(const struct run *run, const struct frame *frame);

/* Returns true for an echo that is to be sent back. */
bool run_take(struct run *run, const struct frame *frame);

/* Gives up the packets that are overdue, and returns when to call it again. */
int64_t run_tick(struct run *run);

/* Completes the trace, unless the run is over. The words say why it ends without being told to. */
void run_finish(struct run *run, const char *ending);

/* For one that is over. */
void run_free(struct run *run);

#endif
