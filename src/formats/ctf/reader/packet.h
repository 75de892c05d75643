/* A packet's head (its header and context): reading it, and what it says of the packets around. */
#ifndef SPUR_FORMATS_CTF_READER_PACKET_H
#define SPUR_FORMATS_CTF_READER_PACKET_H

#include "formats/ctf/decoder/program.h"

#define UNTIL_FILE_END (UINT64_MAX >> 4)

/* What neighbouring packets are compared by. */
struct packet_marks {
    uint64_t begin_ticks;
    uint64_t end_ticks;
    uint64_t discarded_events;
    uint64_t sequence_number;
    uint8_t discarded_bits; /* the counters' widths, or 0 where there is none */
    uint8_t sequence_bits;
    bool has_begin;
    bool has_end;
    /* The packet's own time cannot be true, and this one is only a bound: see packet_times.h. */
    bool has_false_begin;
    bool has_false_end;
    bool never_restarts; /* a sequence number that fell has wrapped, however far */
    bool precedes_loss;  /* of an unknown number of events, which no counter shows */
};

/* Replaces a clock's low bits, and carries if they went down. A mask of 0 changes nothing. */
struct clock_update {
    uint64_t ticks;
    uint64_t mask;
};

static inline uint64_t clock_after(uint64_t ticks, struct clock_update update)
{
    return ticks + ((update.ticks - ticks) & update.mask);
}

struct packet_head {
    const struct stream_program *stream;
    bool has_stream_id;
    bool last_big_endian;
    bool fails_crc;  /* only if the program keeps damaged packets */
    bool is_unsized; /* it has no size that can be true, so it reaches to the file's end */
    uint32_t process_instance; /* as it is stored, or 0 */
    uint64_t stream_id;        /* or else the CPU, or 0 */
    uint64_t head_bits;
    uint64_t content_bits; /* UNTIL_FILE_END if the packet does not say */
    uint64_t total_bytes;  /* likewise */
    struct packet_marks marks;
    /* Only where the clock carries over between packets. */
    struct clock_update at_start;
    struct clock_update at_end;
    struct seal seal;
    uint64_t checksum; /* or its position, if it is not one number of up to 64 bits */
    const struct spur_value *context; /* if it was asked for */
};

enum head_status {
    HEAD_OK,
    HEAD_SHORT, /* it goes on past the bytes given */
    HEAD_BAD,
    HEAD_UNSIZED, /* sound, but for a lone size that cannot be true; it is taken to have none */
};

static inline bool head_is_readable(enum head_status status)
{
    return status == HEAD_OK || status == HEAD_UNSIZED;
}

struct head_request {
    const struct program *program;
    const uint8_t *bytes;
    size_t size;
    struct slot *slots;  /* program->packet_slot_count of them */
    struct arena *arena; /* for the context's values, or NULL to step over them */
};

/* For the last two, cause says why, without the place. It may be NULL. */
enum head_status packet_read_head(const struct head_request *request, struct packet_head *head,
                                  struct spur_error *cause);

/*
 * Changes the signature to that of the packet at bytes, if that has another UUID or its magic
 * number in the other byte order. Returns what differed, or NULL.
 */
const char *packet_adopt_signature(struct program *program, const uint8_t *bytes, size_t size,
                                   struct slot *slots);

/* A crash leaves the end unwritten, and a counter that wraps puts it before the start. */
static inline bool packet_end_is_sound(const struct packet_marks *marks)
{
    return marks->has_end && marks->end_ticks &&
           (!marks->has_begin || marks->end_ticks >= marks->begin_ticks);
}

/* A time that is known to have passed at its end. */
static inline uint64_t packet_reached_ticks(const struct packet_marks *marks)
{
    if (marks->has_false_end)
        return marks->has_false_begin && marks->begin_ticks == marks->end_ticks
                   ? 0
                   : marks->begin_ticks;
    return packet_end_is_sound(marks) ? marks->end_ticks : marks->begin_ticks;
}

struct packet_losses {
    uint64_t events;
    uint64_t packets;
    bool maybe_events;  /* some were lost, but perhaps before the first packet that was kept */
    bool maybe_packets; /* their counter either wrapped over a long gap, or was restarted */
};

/* previous is NULL for a stream's first packet. */
struct packet_losses packet_losses_between(const struct packet_marks *previous,
                                           const struct packet_marks *next);

/*
 * A packet of the wrong size may have lost bytes of its head, and its counters would then tell of
 * losses that never were. This gives it those of a packet that lost nothing; they count from the
 * stream's start, so the next packet still shows every real loss. The last packet of a file has no
 * next one and was more likely cut, so it keeps counters that are possible.
 */
void packet_mend_counters(const struct packet_marks *previous, struct packet_marks *damaged,
                          bool ends_file);

#endif
