/* What a receiver allows its senders. docs/limits.md lists these. */
#ifndef SPUR_TRANSPORT_BOUNDS_H
#define SPUR_TRANSPORT_BOUNDS_H

#include <stdint.h>

enum {
    MOST_LINKS = 256,
    MOST_SENDERS = 256,
    MOST_HEPH_STREAMS = 1024,
    MOST_PACKET_BYTES = 16 << 20,
    MOST_METADATA_BYTES = 64 << 20,
    MOST_HEAD_BYTES = 4096,
    /* Of packets that wait for earlier ones or for metadata. */
    MOST_WAITING_PACKETS = 8192,
    MOST_WAITING_BYTES = 32 << 20,
    MOST_HELD_BYTES = 512 << 20, /* for all senders, with their metadata */

    REORDER_WAIT_MS = 40,
    CUT_FRAME_WAIT_MS = 200,
    RECONNECT_WAIT_MS = 5000,
    /* When there is no room for a new sender, one that has been silent this long gives way. */
    SILENCE_MS = 60 * 1000,
};

#define NEVER_MS INT64_MAX

#endif
