/* One trace on its way over a link, as docs/protocol.md has it. Functions fail with errno. */
#ifndef SPUR_TRACER_LINUX_SENDER_H
#define SPUR_TRACER_LINUX_SENDER_H

#include "tracer/linux/link.h"

struct sender {
    struct link *link; /* NULL if the trace goes to a directory */
    uint64_t identity;
    uint32_t sequence;
    char *metadata;
    size_t metadata_bytes;
    uint32_t metadata_hash;

    /* How much of the metadata has gone out since the link last came up. */
    uint32_t epoch;
    size_t sent_bytes;
    int64_t repeat_ns;
};

bool spur_sender_open(struct sender *sender, struct link *link);
void spur_sender_close(struct sender *sender);

/* The offset is the size so far, or 0 to start again before anything has been sent. */
bool spur_sender_put_metadata(struct sender *sender, size_t offset_bytes, const char *text,
                              size_t size_bytes);

/* Brings the link up if it can, and sends the metadata that is due. The rest need this first. */
bool spur_sender_prepare(struct sender *sender);

/* Its number is used up even if this fails. Returns the bytes that it took, or 0. */
size_t spur_sender_send_packet(struct sender *sender, uint16_t stream, const struct iovec parts[2],
                               uint32_t event_count);

bool spur_sender_send_mark(struct sender *sender, uint64_t time_ns);

/* On a connection it waits until the collector has stored everything. */
bool spur_sender_send_end(struct sender *sender, uint64_t time_ns);

#endif
