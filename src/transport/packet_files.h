/*
 * The stream files of one received CTF trace, and the losses that they show.
 *
 * Readers find a lost packet by the gap that it leaves in its stream's sequence numbers. Two kinds
 * of loss leave none, and get one from an empty packet that is made here:
 *
 *   - Before a stream's first packet. The empty one goes in front, and the others move up by one.
 *   - After its last, where nothing tells which stream it was. These go into `stream_lost`.
 */
#ifndef SPUR_TRANSPORT_PACKET_FILES_H
#define SPUR_TRANSPORT_PACKET_FILES_H

#include "base/table.h"
#include "transport/store.h"

/* Set the first two, and zero the rest. */
struct packet_files {
    struct folder *folder;
    const struct description *description;
    uint64_t packet_count;
    uint64_t lost_count;

    struct table streams;
    VECTOR(struct manifest_file) listings; /* of those, and of stream_lost */
    struct arena arena;
    uint64_t unshown_count; /* of the lost ones, those that no gap has shown yet */
    uint64_t sound_ticks;   /* those are not from before this */
    uint64_t latest_ticks;
    uint64_t highest_stream_id;
    struct {
        uint8_t *bytes; /* NULL if there is none yet */
        uint64_t size_bits;
        uint64_t stream_class_id;
        uint8_t sequence_bits;
    } model; /* a head to make empty packets from */
};

/* The bytes are the whole packet, with its padding, and may be changed. A failure counts as a loss.
 */
bool packet_files_add(struct packet_files *files, uint32_t stream_number, uint8_t *bytes,
                      const struct packet_head *head);

void packet_files_lose(struct packet_files *files, uint64_t count);

/* Notes that the sender has sent all events up to this time. */
void packet_files_reach(struct packet_files *files, uint64_t time_ticks);

/*
 * Writes the remaining losses, concludes the folder, tells the totals after these words, and frees
 * it. It fills in the conclusion's files.
 */
void packet_files_finish(struct packet_files *files, const char *ending,
                         struct conclusion conclusion);

#endif
