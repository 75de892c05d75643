/*
 * The sending end of a link. It connects when it is needed, and again after a break.
 *
 * It waits for a slow collector, which holds up only the recorder: meanwhile the rings take the
 * events, or count them as lost. On a connection it also learns from echoes which of the events
 * that it has written have been stored. Functions fail with errno.
 */
#ifndef SPUR_TRACER_LINUX_LINK_H
#define SPUR_TRACER_LINUX_LINK_H

#include <sys/uio.h>

#include "tracer/core/frame.h"
#include "tracer/linux/address.h"

/* The tracer has neither cryptography nor compression, so the command lends it this. */
struct link_extras {
    /* TLS, with read and write as the system's. NULL without it. */
    bool (*begin)(struct link_extras *extras, int fd);
    ssize_t (*read)(struct link_extras *extras, void *data, size_t size_bytes);
    ssize_t (*write)(struct link_extras *extras, const void *data, size_t size_bytes);
    short (*wants)(struct link_extras *extras);
    void (*end)(struct link_extras *extras);
    /* Encrypts a frame in place, and puts the trailer behind it. It may be NULL. */
    bool (*encrypt)(struct link_extras *extras, uint8_t *frame, size_t size_bytes);
    /* The result lasts until the next call, and is empty without memory. It may be NULL. */
    struct iovec (*compress)(struct link_extras *extras, const struct iovec parts[2]);
};

enum link_mood {
    LINK_RECORDING,
    LINK_ENDING,
    LINK_GIVING_UP,
};

struct link {
    const char *url;
    struct link_address address;
    struct link_extras *extras;
    /* Called often during a wait, for work that cannot be put off. */
    enum link_mood (*meanwhile)(void *context);
    void *context;

    uint64_t unconfirmed_events; /* on connections that broke, or were closed */
    uint32_t epoch;              /* counts the times that it has come up */

    int fd;
    int cause; /* of its being down */
    int64_t retry_ns;
    int64_t paced_ns;
    uint64_t sent_events;
    uint64_t confirmed_events;
    uint64_t asked;
    uint64_t answered;
    size_t answer_bytes;
    uint8_t answer[FRAME_HEADER_BYTES + FRAME_ECHO_BYTES + FRAME_CHECKSUM_BYTES];
    uint8_t *copy; /* of a frame, for the extras */
};

/* The size of packets that suits a link, or 0 for any. One lost part loses the whole packet. */
static inline size_t link_packet_bytes(enum link_kind kind)
{
    return kind == LINK_UDP ? 16 << 10 : kind == LINK_SERIAL ? 4 << 10 : 0;
}

/* Opens nothing yet. Returns NULL, or what is wrong with the URL. The extras may be NULL. */
const char *spur_link_init(struct link *link, const char *url, struct link_extras *extras);

/* It does not try again too soon after a failure, unless it is told to. */
bool spur_link_come_up(struct link *link);
void spur_link_retry_now(struct link *link);

/* The largest payload for one frame. */
size_t spur_link_payload_bytes(const struct link *link);

/* The header's numbers are little-endian, and its size is filled in. A failure takes the link down.
 */
bool spur_link_send(struct link *link, struct frame_header header, const struct iovec payload[2]);

/* For a format that has packets of its own. It has no TLS. A failure takes the link down. */
bool spur_link_send_unframed(struct link *link, const void *data, size_t size_bytes);

/* On a connection, asks for an echo, which will confirm so many more events. */
bool spur_link_ask(struct link *link, struct frame_header header, uint32_t event_count);
/* Waits for the latest one. */
bool spur_link_await_echo(struct link *link);

void spur_link_close(struct link *link);

/* The cause of a failure, with its remedy. */
void spur_link_explain(const struct link *link, int cause, char *text, size_t size_bytes);

#endif
