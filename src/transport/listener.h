/* Opens what a receiver reads from: a socket, a device, a file or standard input. */
#ifndef SPUR_TRANSPORT_LISTENER_H
#define SPUR_TRANSPORT_LISTENER_H

#include "tracer/linux/address.h"
#include "transport/intake.h"

struct listener {
    int fd;
    enum intake_medium medium;
    struct link_address address;
    bool made_socket_file;
    char name[sizeof(struct link_address) + 16];
};

/* It must be closed in any case. */
bool listener_open(struct listener *listener, const char *source, bool may_leave_loopback,
                   struct spur_error *error);
void listener_close(struct listener *listener);

/* Spells the address of a sender. */
void listener_name_peer(const struct listener *listener, const struct endpoint *peer,
                        char name[ORIGIN_BYTES]);

#endif
