#include "tracer/linux/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "tracer/linux/system.h"

/* Or else every static program with the tracer would need glibc's name services, and be told so. */
#pragma weak getaddrinfo
#pragma weak freeaddrinfo

#define SPEED_KEY "?baud="

static const char *const schemes[LINK_KIND_COUNT] = {"tcp://", "udp://", "unix://", "serial://"};

static const struct {
    uint32_t baud;
    speed_t code;
} speeds[] = {
    {1200, B1200},       {2400, B2400},       {4800, B4800},       {9600, B9600},
    {19200, B19200},     {38400, B38400},     {57600, B57600},     {115200, B115200},
    {230400, B230400},   {460800, B460800},   {500000, B500000},   {576000, B576000},
    {921600, B921600},   {1000000, B1000000}, {1152000, B1152000}, {1500000, B1500000},
    {2000000, B2000000}, {2500000, B2500000}, {3000000, B3000000}, {3500000, B3500000},
    {4000000, B4000000},
};

static speed_t speed_of(unsigned long baud)
{
    for (size_t i = 0; i < sizeof speeds / sizeof *speeds; i++)
        if (speeds[i].baud == baud)
            return speeds[i].code;
    return B0;
}

bool spur_address_is_url(const char *text)
{
    size_t letters = strspn(text, "abcdefghijklmnopqrstuvwxyz");
    return letters && strncmp(text + letters, "://", 3) == 0;
}

enum link_kind spur_address_kind(const char *text)
{
    enum link_kind kind = 0;
    while (kind < LINK_KIND_COUNT && strncmp(text, schemes[kind], strlen(schemes[kind])) != 0)
        kind++;
    return kind;
}

/* ULONG_MAX or so for anything but digits. */
static unsigned long whole_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")] ? strtoul(text, NULL, 10) : -1ul;
}

static const char *parse_host(struct link_address *address)
{
    char *host = address->place;
    char *colon = strrchr(host, ':');
    unsigned long port = colon ? whole_number(colon + 1) : -1ul;
    if (port > UINT16_MAX)
        return "it needs a port up to 65535 after the host, as in tcp://localhost:5400";
    address->port = (uint16_t)port;
    *colon = '\0';
    if (*host == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        memmove(host, host + 1, strlen(host));
    }
    if (!*host || strcmp(host, "localhost") == 0)
        memcpy(host, "127.0.0.1", sizeof "127.0.0.1");
    return NULL;
}

static const char *parse_speed(struct link_address *address)
{
    char *query = strchr(address->place, '?');
    if (!query)
        return NULL;
    bool is_speed = strncmp(query, SPEED_KEY, strlen(SPEED_KEY)) == 0;
    unsigned long baud = is_speed ? whole_number(query + strlen(SPEED_KEY)) : 0;
    if (speed_of(baud) == B0)
        return "it needs a standard speed, as in serial:///dev/ttyUSB0?baud=115200";
    address->baud = (uint32_t)baud;
    *query = '\0';
    return NULL;
}

const char *spur_address_parse(const char *text, struct link_address *address)
{
    *address = (struct link_address){.kind = spur_address_kind(text)};
    if (address->kind == LINK_KIND_COUNT)
        return "there is no such kind of link; use tcp://, udp://, unix:// or serial://";
    text += strlen(schemes[address->kind]);
    size_t room_bytes =
        address->kind == LINK_UNIX ? sizeof(struct sockaddr_un){0}.sun_path : sizeof address->place;
    if (strlen(text) >= room_bytes)
        return "it is too long; use a shorter name";
    memcpy(address->place, text, strlen(text));
    if (address->kind == LINK_TCP || address->kind == LINK_UDP)
        return parse_host(address);
    if (!*text)
        return "it needs a path after the two slashes";
    return address->kind == LINK_SERIAL ? parse_speed(address) : NULL;
}

static size_t look_up(const char *host, struct endpoint endpoints[MOST_ENDPOINTS])
{
    struct addrinfo *all;
    if (!getaddrinfo ||
        getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all) != 0)
        return 0;
    size_t count = 0;
    for (const struct addrinfo *one = all; one && count < MOST_ENDPOINTS; one = one->ai_next) {
        if (one->ai_family != AF_INET && one->ai_family != AF_INET6)
            continue;
        endpoints[count].size_bytes = one->ai_addrlen;
        memcpy(&endpoints[count++].ipv6, one->ai_addr, one->ai_addrlen);
    }
    freeaddrinfo(all);
    return count;
}

size_t spur_address_resolve(const struct link_address *address,
                            struct endpoint endpoints[MOST_ENDPOINTS])
{
    struct endpoint *first = memset(endpoints, 0, sizeof *endpoints);
    size_t count = 1;
    if (address->kind == LINK_UNIX) {
        first->size_bytes = sizeof first->local;
        first->local.sun_family = AF_UNIX;
        memcpy(first->local.sun_path, address->place, strlen(address->place));
        return count;
    }
    if (inet_pton(AF_INET, address->place, &first->ipv4.sin_addr) == 1) {
        first->size_bytes = sizeof first->ipv4;
        first->ipv4.sin_family = AF_INET;
    } else if (inet_pton(AF_INET6, address->place, &first->ipv6.sin6_addr) == 1) {
        first->size_bytes = sizeof first->ipv6;
        first->ipv6.sin6_family = AF_INET6;
    } else {
        count = look_up(address->place, endpoints);
    }
    /* Both families have the port in the same place. */
    for (size_t i = 0; i < count; i++)
        endpoints[i].ipv4.sin_port = htons(address->port);
    return count;
}

int spur_address_open_socket(const struct link_address *address, const struct endpoint *endpoint)
{
    int type = address->kind == LINK_UDP ? SOCK_DGRAM : SOCK_STREAM;
    return spur_avoid_standard_streams(
        socket(endpoint->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int spur_address_open_device(const char *path, uint32_t baud, int access)
{
    int fd = spur_open(AT_FDCWD, path, access | O_NOCTTY | O_NONBLOCK, 0);
    struct termios modes;
    if (fd < 0 || tcgetattr(fd, &modes) != 0)
        return fd;
    cfmakeraw(&modes);
    modes.c_iflag &= ~(tcflag_t)IXOFF;
    modes.c_cflag |= CLOCAL | CREAD;
    if ((!baud || cfsetspeed(&modes, speed_of(baud)) == 0) && tcsetattr(fd, TCSANOW, &modes) == 0)
        return fd;
    int cause = errno;
    spur_close(fd);
    errno = cause;
    return -1;
}
