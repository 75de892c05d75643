/*
 * The bytes of one link: a connection, a line, a pipe or one source of datagrams. It finds out by
 * content whether they are frames, Heph's packets or raw CTF, and steps over everything else.
 */
#ifndef SPUR_TRANSPORT_INTAKE_H
#define SPUR_TRANSPORT_INTAKE_H

#include "transport/admission.h"
#include "transport/senders.h"
#include "transport/unframed.h"

enum intake_medium {
    MEDIUM_CONNECTION,
    MEDIUM_LINE,
    MEDIUM_DATAGRAMS,
};

enum intake_content {
    CONTENT_UNSEEN,
    CONTENT_NOISE, /* so far */
    CONTENT_FRAMES,
    CONTENT_HEPH,
    CONTENT_RAW_PACKETS,
    CONTENT_RAW_BYTES,
};

enum {
    ECHO_FRAME_BYTES = FRAME_HEADER_BYTES + FRAME_ECHO_BYTES + FRAME_CHECKSUM_BYTES
};

/* Set the first four, and zero the rest. It must not move. */
struct intake {
    struct senders *senders;
    struct admission *admission; /* NULL unless each frame must prove a key */
    enum intake_medium medium;
    char origin[ORIGIN_BYTES];

    bool has_echo; /* for the user to send back, and to clear */
    uint8_t echo[ECHO_FRAME_BYTES];
    int64_t heard_ms;

    enum intake_content content;
    struct buffer bytes;
    int64_t stuck_ms; /* since when the first of them have waited for more */
    bool was_overdue;
    struct unframed *unframed;
    uint64_t noise_bytes;
    bool has_refused;
    bool has_seen_replay;
};

/* Returns where to put up to so many bytes, or NULL without memory. */
uint8_t *intake_room(struct intake *intake, size_t size);
/* Takes those that were put there. A datagram comes in one call. */
void intake_take(struct intake *intake, size_t size);

/* Does what is due, and returns when to call it again. */
int64_t intake_tick(struct intake *intake);

bool intake_has_trace(const struct intake *intake);

void intake_close(struct intake *intake, const char *ending);

#endif
