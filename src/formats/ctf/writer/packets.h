/*
 * One stream file being filled with packets. Readers place a loss by the packets around it, so
 * packets are also cut where a loss begins and ends.
 */
#ifndef SPUR_FORMATS_CTF_WRITER_PACKETS_H
#define SPUR_FORMATS_CTF_WRITER_PACKETS_H

#include "formats/ctf/writer/backlog.h"
#include "formats/ctf/writer/encode.h"

enum {
    PACKET_BYTES = 256 << 10
};

/* What all the streams of an output share. */
struct packet_supplies {
    struct seal_key key;
    struct buffer sealed;
    size_t held_bytes; /* by open packets */
    struct backlog backlog;
};

struct written_loss {
    bool of_packets;
    bool has_times;
    bool is_missing; /* the manifest has a record of it */
    uint64_t count;  /* 0 if unknown */
    uint64_t begin_ticks;
    uint64_t end_ticks;
};

/* Set the first four members and the file, and zero the rest. */
struct packet_writer {
    struct head_form form;
    struct packet_supplies *supplies;
    struct head_values head; /* with the UUID and the IDs; the rest follows the packets */
    struct stream_file file;

    struct buffer context; /* the fields after those with roles */
    struct buffer events;
    size_t held_bytes; /* its part of those of the supplies */
    bool is_open;
    bool follows_loss; /* so it ends at loss_end_ticks */
    unsigned context_spare_bits;
    unsigned spare_bits;  /* of the latest event */
    uint64_t clock_ticks; /* of the latest event, or the packet's start */
    uint64_t event_ticks; /* of the latest event */
    uint64_t highest_ticks;
    uint64_t earliest_ticks; /* at which the packet may start: the end of the one before */
    uint64_t loss_end_ticks;
    uint64_t stand_in_counts[STAND_IN_KINDS]; /* in the open packet */
};

/* Sets the context and the process of what is added next. */
bool packets_set_context(struct packet_writer *packets, const struct encoder *context,
                         uint32_t process_instance, struct spur_error *error);

/* Leaves a packet open that suits an event of that time. */
bool packets_prepare(struct packet_writer *packets, uint64_t ticks, struct spur_error *error);

/* Stores the header, and returns where in `events` the rest goes, or NULL. */
static ALWAYS_INLINE char *packets_start_event(struct packet_writer *packets,
                                               const struct event_head *head, uint64_t ticks,
                                               struct spur_error *error)
{
    struct buffer *events = &packets->events;
    if (UNLIKELY(!packets->is_open || packets->follows_loss || events->size >= PACKET_BYTES) &&
        !packets_prepare(packets, ticks, error))
        return NULL;
    size_t room = EVENT_HEAD_ROOM + head->missing.size + COPY_BYTES;
    if (UNLIKELY(events->capacity - events->size < room) && !buffer_reserve(events, room)) {
        error_set(error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    char *out = head_store_event(&packets->form, head, ticks, packets->clock_ticks,
                                 events->data + events->size);
    packets->clock_ticks = packets->event_ticks = ticks;
    packets->highest_ticks = MAX(packets->highest_ticks, ticks);
    return out;
}

/* An end of NULL means that memory ran out. */
static ALWAYS_INLINE bool packets_end_event(struct packet_writer *packets, const char *end,
                                            unsigned spare_bits, struct spur_error *error)
{
    if (UNLIKELY(packets->held_bytes != packets->events.capacity)) {
        packets->supplies->held_bytes += packets->events.capacity - packets->held_bytes;
        packets->held_bytes = packets->events.capacity;
    }
    packets->spare_bits = spare_bits;
    return output_finish(&packets->events, end) || fail_memory(error);
}

bool packets_add_loss(struct packet_writer *packets, const struct written_loss *loss,
                      struct spur_error *error);

/* Writes the events that are held, and gives up their memory. More may follow. */
bool packets_release(struct packet_writer *packets, struct spur_error *error);

/* Writes all that is left, at the end. */
bool packets_flush(struct packet_writer *packets, struct spur_error *error);

void packets_free(struct packet_writer *packets);

#endif
