#include "transport/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/linux/system.h"

enum {
    /* The system grants as much of this as net.core.rmem_max allows. */
    DATAGRAM_BUFFER_BYTES = 16 << 20
};

static bool is_loopback(const struct endpoint *endpoint)
{
    if (endpoint->any.sa_family == AF_INET)
        return ntohl(endpoint->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return endpoint->any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&endpoint->ipv6.sin6_addr);
}

void listener_name_peer(const struct listener *listener, const struct endpoint *peer,
                        char name[ORIGIN_BYTES])
{
    if (listener->address.kind == LINK_UNIX) {
        snprintf(name, ORIGIN_BYTES, "%.*s", ORIGIN_BYTES - 1, listener->name);
        return;
    }
    bool is_ipv6 = peer->any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(peer->any.sa_family,
              is_ipv6 ? (const void *)&peer->ipv6.sin6_addr : (const void *)&peer->ipv4.sin_addr,
              host, sizeof host);
    snprintf(name, ORIGIN_BYTES, "%s://%s%s%s:%u",
             listener->address.kind == LINK_TCP ? "tcp" : "udp", is_ipv6 ? "[" : "", host,
             is_ipv6 ? "]" : "", ntohs(peer->ipv4.sin_port));
}

/* A collector that was killed leaves its socket behind. */
static void remove_dead_socket(const struct link_address *address, const struct endpoint *endpoint)
{
    struct stat status;
    if (lstat(address->place, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int fd = spur_address_open_socket(address, endpoint);
    if (fd >= 0 && connect(fd, &endpoint->any, endpoint->size_bytes) != 0 && errno == ECONNREFUSED)
        unlink(address->place);
    spur_close(fd);
}

static bool open_socket(struct listener *listener, struct endpoint *endpoint)
{
    enum link_kind kind = listener->address.kind;
    int fd = listener->fd = spur_address_open_socket(&listener->address, endpoint);
    if (fd < 0)
        return false;
    if (kind == LINK_TCP)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int));
    else if (kind == LINK_UDP)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){DATAGRAM_BUFFER_BYTES}, sizeof(int));
    else
        remove_dead_socket(&listener->address, endpoint);
    if (bind(fd, &endpoint->any, endpoint->size_bytes) != 0)
        return false;
    listener->made_socket_file = kind == LINK_UNIX;
    if (kind != LINK_UNIX && getsockname(fd, &endpoint->any, &endpoint->size_bytes) == 0)
        listener_name_peer(listener, endpoint, listener->name);
    return kind == LINK_UDP || listen(fd, SOMAXCONN) == 0;
}

bool listener_open(struct listener *listener, const char *source, bool may_leave_loopback,
                   struct spur_error *error)
{
    *listener = (struct listener){.fd = -1, .medium = MEDIUM_LINE};
    struct link_address *address = &listener->address;
    bool is_input = strcmp(source, "-") == 0;
    bool is_url = spur_address_is_url(source);
    snprintf(listener->name, sizeof listener->name, "%s", is_input ? "standard input" : source);
    const char *mistake = is_url ? spur_address_parse(source, address) : NULL;
    if (mistake)
        return fail(error, SPUR_EUSAGE, "%s: %s", source, mistake);
    if (!is_url || address->kind == LINK_SERIAL) {
        listener->fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                : spur_address_open_device(is_url ? address->place : source,
                                                           address->baud, O_RDONLY);
        return listener->fd >= 0 || fail_errno(error, "%s: cannot open it", listener->name);
    }
    listener->medium = address->kind == LINK_UDP ? MEDIUM_DATAGRAMS : MEDIUM_CONNECTION;
    struct endpoint endpoints[MOST_ENDPOINTS];
    if (!spur_address_resolve(address, endpoints))
        return fail(error, SPUR_EIO, "%s: the host is unknown; give an address of this machine",
                    source);
    if (!may_leave_loopback && !is_loopback(endpoints))
        return fail(error, SPUR_EUSAGE,
                    "%s: other machines could send to it; give --key-file FILE, or --insecure",
                    source);
    return open_socket(listener, endpoints) || fail_errno(error, "%s: cannot listen there", source);
}

void listener_close(struct listener *listener)
{
    if (listener->made_socket_file)
        unlink(listener->address.place);
    spur_close(listener->fd);
    listener->made_socket_file = false;
    listener->fd = -1;
}
