/* The trace of a sender that knows nothing of frames: Heph's packets, or raw CTF. */
#ifndef SPUR_TRANSPORT_UNFRAMED_H
#define SPUR_TRANSPORT_UNFRAMED_H

#include "transport/packet_files.h"

enum {
    HEPH_PREFIX_BYTES = 8
};

struct unframed;

/* Returns NULL after telling why. Heph's datagrams are put back in order, and repeats dropped. */
struct unframed *unframed_open(struct store *store, const char *origin, bool is_heph);

/* The size of the Heph packet that starts with these HEPH_PREFIX_BYTES, or 0 if none does. */
size_t heph_packet_bytes(const uint8_t *prefix);

/* Any number of whole packets, from a link that keeps their order. */
void unframed_add_heph(struct unframed *trace, const uint8_t *packets, size_t size);
void unframed_add_heph_datagram(struct unframed *trace, const uint8_t *packet, size_t size);

void unframed_add_packet(struct unframed *trace, uint8_t *bytes, const struct packet_head *head);

/* For CTF whose packets have no size. */
void unframed_add_bytes(struct unframed *trace, const uint8_t *bytes, size_t size);

/* Does what is due, and returns when to call it again. */
int64_t unframed_tick(struct unframed *trace);

/* Completes the trace, which is cut if its link broke inside a packet. Accepts NULL. */
void unframed_close(struct unframed *trace, const char *ending, bool is_cut);

#endif
