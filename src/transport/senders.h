/*
 * Tells the senders of frames apart. One with a unique identity is the same on any link, so it may
 * reconnect. Any other belongs to its link.
 */
#ifndef SPUR_TRANSPORT_SENDERS_H
#define SPUR_TRANSPORT_SENDERS_H

#include "transport/frames.h"
#include "transport/store.h"

/* Set the store, and zero the rest. */
struct senders {
    struct store *store;
    VECTOR(struct known_sender *) all;
    bool was_full;
};

/* Any pointer stands for the link. Returns true for an echo that is to be sent back. */
bool senders_take(struct senders *senders, const struct frame *frame, const void *link,
                  const char *origin);

/* Whether closing the link would end a trace, or cut its sender off. */
bool senders_use(const struct senders *senders, const void *link);

void senders_forget_link(struct senders *senders, const void *link, bool is_connection,
                         const char *ending);

/* Does what is due, and returns when to call it again. */
int64_t senders_tick(struct senders *senders);

/* Completes every trace, and leaves it empty. */
void senders_finish(struct senders *senders, const char *ending);

#endif
