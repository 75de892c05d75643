/* A connection to LTTng's relay daemon: its URL, and requests and replies in the viewer protocol.
 */
#ifndef SPUR_TRANSPORT_RELAY_LINK_H
#define SPUR_TRANSPORT_RELAY_LINK_H

#include "base/compiler.h"
#include "base/error.h"

enum relay_command {
    RELAY_CONNECT = 1,
    RELAY_LIST_SESSIONS,
    RELAY_ATTACH_SESSION,
    RELAY_GET_NEXT_INDEX,
    RELAY_GET_PACKET,
    RELAY_GET_METADATA,
    RELAY_GET_NEW_STREAMS,
    RELAY_CREATE_SESSION,
};

struct relay_link {
    const char *url;
    size_t origin_size; /* of the URL, up to its path */
    int fd;
    uint32_t minor; /* of the version that both speak */
};

bool relay_takes_url(const char *text);

/* Connects and agrees on a version. Close it even if this fails. A wrong URL gives SPUR_EUSAGE. */
bool relay_link_open(struct relay_link *link, const char *url, struct spur_error *error);

/* A request's payload is up to two numbers of 64 bits and one of 32, in that order. */
struct relay_request {
    enum relay_command command;
    size_t size_bytes; /* 0, 8 or 20 */
    uint64_t first;
    uint64_t second;
    uint32_t third;
};

/* Sends it, and receives the first bytes of the reply. */
bool relay_ask(const struct relay_link *link, struct relay_request request, void *reply,
               size_t size_bytes, struct spur_error *error);
bool relay_receive(const struct relay_link *link, void *data, size_t size_bytes,
                   struct spur_error *error);

void relay_link_close(struct relay_link *link);

#endif
