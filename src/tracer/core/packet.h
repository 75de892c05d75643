/* The layout of a packet in a trace, the same from Linux and from bare metal. */
#ifndef SPUR_TRACER_CORE_PACKET_H
#define SPUR_TRACER_CORE_PACKET_H

#include "spur/tracer-abi.h"
#include "tracer/core/hints.h"

#define PACKET_MAGIC 0xC1FC1FC1

enum {
    UUID_BYTES = 16,
    /* In a snapshot, that many after a ring's stream comes one for events that it had overwritten.
     */
    RESCUED_STREAMS = 8192,
};

/*
 * What comes before the events. On bare metal its times are in the clock's own ticks. On Linux the
 * recorder stores it with two checksums before the stream's instance.
 */
struct packet_header {
    uint32_t magic;
    uint8_t uuid[UUID_BYTES];
    uint32_t stream_class;
    union {
        uint64_t stream_instance;
        struct { /* on Linux; release 1.0 had the above there too */
            uint32_t ring_index;
            uint32_t process_instance;
        };
    };
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t content_bits;
    uint64_t packet_bits;
    uint64_t sequence_number;
    uint64_t lost;
    int32_t cpu;
    int32_t process_id;
};

/*
 * A process instance tells apart the processes of a recording, whatever their numbers. It counts
 * from 1, and has this bit if the numbers are not those of the kernel's first PID namespace.
 * Metadata declares its place as the padding before the context, since Babeltrace warns of a
 * header's unknown fields and prints a context's.
 */
#define PROCESS_IN_NAMESPACE (UINT32_C(1) << 31)

_Static_assert(sizeof(struct packet_header) == 88, "the metadata declares no padding");

/*
 * An event starts with one word: its ID, the low bits of its time, and its thread. When the ID or
 * the time since the previous event does not fit, it starts with two: the escape ID, a bit of
 * padding, the whole time, the ID and the thread.
 */
enum {
    EVENT_ID_BITS = SPUR_ID_BITS,
    EVENT_TIME_BITS = SPUR_TIME_BITS,
    EVENT_THREAD_BITS = SPUR_THREAD_BITS,
    EVENT_WIDE_ID_BITS = 26,
    EVENT_ESCAPE_ID = (1 << EVENT_ID_BITS) - 1,
    EVENT_HEADER_BYTES = 8,
    EVENT_WIDE_HEADER_BYTES = 16,
};

SPUR_HOT_INLINE void event_wide_header(uint64_t header[2], uint32_t id, uint64_t time_ns,
                                       uint32_t thread_id)
{
    header[0] = header[1] = 0;
    size_t at = spur_pack_bits(header, 0, EVENT_ESCAPE_ID, EVENT_ID_BITS) + 1;
    at = spur_pack_bits(header, at, time_ns, 64);
    at = spur_pack_bits(header, at, id, EVENT_WIDE_ID_BITS);
    spur_pack_bits(header, at, thread_id, EVENT_THREAD_BITS);
}

#endif
