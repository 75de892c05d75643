#include "transport/relay_link.h"

#include <endian.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bits.h"

enum {
    MAJOR = 2,
    HIGHEST_MINOR = 15,
    COMMAND_LINK = 1,
    PATIENCE_S = 30,
};

static const char *after_scheme(const char *text)
{
    size_t size = strncmp(text, "net", 3) ? 0 : 3 + (text[3] == '4' || text[3] == '6');
    return size && strncmp(text + size, "://", 3) == 0 ? text + size + 3 : NULL;
}

bool relay_takes_url(const char *text)
{
    return after_scheme(text) != NULL;
}

static bool connect_to(struct relay_link *link, const char *host, const char *port,
                       struct spur_error *error)
{
    struct addrinfo hints = {.ai_family = link->url[3] == '6'   ? AF_INET6
                                          : link->url[3] == '4' ? AF_INET
                                                                : AF_UNSPEC,
                             .ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_NUMERICSERV},
                    *found;
    int code = getaddrinfo(host, port, &hints, &found);
    if (code)
        return fail(error, SPUR_EIO, "%s: %s", link->url, gai_strerror(code));
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    for (const struct addrinfo *address = found; address && link->fd < 0;
         address = address->ai_next) {
        link->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (link->fd >= 0 &&
            setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
            setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
            connect(link->fd, address->ai_addr, address->ai_addrlen) == 0)
            break;
        error_set(error, SPUR_EIO, "%s: %s; is lttng-relayd running there?", link->url,
                  strerror(errno));
        relay_link_close(link);
    }
    freeaddrinfo(found);
    return link->fd >= 0;
}

bool relay_link_open(struct relay_link *link, const char *url, struct spur_error *error)
{
    const char *origin = after_scheme(url);
    int size = (int)strcspn(origin, "/");
    *link = (struct relay_link){url, (size_t)(origin - url) + (size_t)size, -1, 0};
    char text[NI_MAXHOST + 8], *host = text + (*origin == '[');
    snprintf(text, sizeof text, "%.*s", size, origin);
    char *host_end = strchrnul(host, *origin == '[' ? ']' : ':');
    const char *colon = host_end + (*host_end == ']'), *port = *colon == ':' ? colon + 1 : "5344";
    if (host == host_end || (*colon && *colon != ':') || !*port ||
        port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX)
        return fail(error, SPUR_EUSAGE, "%s: write net://HOST[:PORT]/host/TARGET/SESSION", url);
    *host_end = '\0';
    uint8_t reply[20];
    struct relay_request hello = {RELAY_CONNECT, 20, UINT64_MAX,
                                  (uint64_t)MAJOR << 32 | HIGHEST_MINOR, COMMAND_LINK};
    if (!connect_to(link, host, port, error) || !relay_ask(link, hello, reply, sizeof reply, error))
        return false;
    link->minor = MIN(load_be32(reply + 12), (uint32_t)HIGHEST_MINOR);
    return load_be32(reply + 8) == MAJOR ||
           fail(error, SPUR_EUNSUPPORTED,
                "%s: what answers there is no LTTng relay daemon of version 2", url);
}

bool relay_receive(const struct relay_link *link, void *data, size_t size_bytes,
                   struct spur_error *error)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t got = recv(link->fd, (char *)data + done, size_bytes - done, 0);
        if (got == 0)
            return fail(error, SPUR_EIO, "%s: the relay closed the connection", link->url);
        if (got < 0 && errno == EAGAIN)
            return fail(error, SPUR_EIO, "%s: the relay has not answered for %d s", link->url,
                        PATIENCE_S);
        if (got < 0 && errno != EINTR)
            return fail_errno(error, "%s", link->url);
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

bool relay_ask(const struct relay_link *link, struct relay_request request, void *reply,
               size_t size_bytes, struct spur_error *error)
{
    enum {
        HEADER_BYTES = 16
    };
    const uint64_t words[] = {htobe64(request.size_bytes), htobe64((uint64_t)request.command << 32),
                              htobe64(request.first), htobe64(request.second),
                              htobe64((uint64_t)request.third << 32)};
    /* In one piece, or each exchange would wait for a delayed acknowledgement. */
    if (send(link->fd, words, HEADER_BYTES + request.size_bytes, MSG_NOSIGNAL) < 0)
        return fail_errno(error, "%s", link->url);
    return relay_receive(link, reply, size_bytes, error);
}

void relay_link_close(struct relay_link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
}
