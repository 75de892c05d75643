/* The URLs of links, which senders and receivers spell alike. */
#ifndef SPUR_TRACER_LINUX_ADDRESS_H
#define SPUR_TRACER_LINUX_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

enum link_kind {
    LINK_TCP,
    LINK_UDP,
    LINK_UNIX,
    LINK_SERIAL,
    LINK_KIND_COUNT,
};

enum {
    MOST_ENDPOINTS = 4
};

struct link_address {
    enum link_kind kind;
    char place[256]; /* a host or a path */
    uint16_t port;
    uint32_t baud; /* or 0 to keep the device's */
};

struct endpoint {
    socklen_t size_bytes;
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
};

static inline bool link_is_connection(enum link_kind kind)
{
    return kind == LINK_TCP || kind == LINK_UNIX;
}

/* Whether it starts with any scheme at all, and so is not meant as a path. */
bool spur_address_is_url(const char *text);

/* LINK_KIND_COUNT if it starts with none of ours. */
enum link_kind spur_address_kind(const char *text);

/* Returns NULL, or what is wrong and the remedy. */
const char *spur_address_parse(const char *text, struct link_address *address);

/* Returns how many there are: 0 if the host is unknown. It may wait for a name server. */
size_t spur_address_resolve(const struct link_address *address,
                            struct endpoint endpoints[MOST_ENDPOINTS]);

/* These two return a descriptor that does not block, or -1 with errno. */
int spur_address_open_socket(const struct link_address *address, const struct endpoint *endpoint);
/* A terminal is set to pass all 8 bits of every byte unchanged. */
int spur_address_open_device(const char *path, uint32_t baud, int access);

#endif
