#include "tracer/linux/link.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tracer/linux/checksum.h"
#include "tracer/linux/system.h"

enum {
    RETRY_MS = 250,
    /* How long nothing may move before the link counts as broken. */
    STALL_MS = 10 * 1000,
    SHORT_STALL_MS = 2000,
    MEANWHILE_MS = 50,
    /* With its header and trailer it fits the smallest MTU of IPv6. */
    SMALL_PAYLOAD_BYTES = 1152,
    LARGE_PAYLOAD_BYTES = 63 << 10,
    /* Nothing else slows datagrams down, and a burst would overflow the collector's socket. */
    DATAGRAM_BYTE_NS = 30,
    DATAGRAM_BURST_NS = MILLISECOND_NS,
    FRAME_PARTS = 4,
};

/* The payload of an echo, which only we read. */
struct question {
    uint64_t number;
    uint64_t event_count;
};

static struct link_extras no_extras;

const char *spur_link_init(struct link *link, const char *url, struct link_extras *extras)
{
    *link = (struct link){.url = url, .extras = extras ? extras : &no_extras, .fd = -1};
    return spur_address_parse(url, &link->address);
}

static bool is_connection(const struct link *link)
{
    return link_is_connection(link->address.kind);
}

static bool has_tls(const struct link *link)
{
    return link->extras->begin && is_connection(link);
}

size_t spur_link_payload_bytes(const struct link *link)
{
    return is_connection(link) ? LARGE_PAYLOAD_BYTES : SMALL_PAYLOAD_BYTES;
}

static bool await_events(struct link *link, short events, int most_ms)
{
    for (int waited_ms = 0;; waited_ms += MEANWHILE_MS) {
        enum link_mood mood = link->meanwhile(link->context);
        errno = mood == LINK_GIVING_UP ? ECANCELED : ETIMEDOUT;
        if (mood == LINK_GIVING_UP || waited_ms >= (mood == LINK_ENDING ? SHORT_STALL_MS : most_ms))
            return false;
        if (poll(&(struct pollfd){.fd = link->fd, .events = events}, 1, MEANWHILE_MS) > 0)
            return true;
    }
}

/* Coming up and going down */

/* Takes what has come back. False if the collector has gone. */
static bool read_echoes(struct link *link)
{
    for (;;) {
        uint8_t *room = link->answer + link->answer_bytes;
        size_t room_bytes = sizeof link->answer - link->answer_bytes;
        ssize_t size = has_tls(link) ? link->extras->read(link->extras, room, room_bytes)
                                     : read(link->fd, room, room_bytes);
        if (size == 0)
            errno = ECONNRESET;
        if (size <= 0)
            return errno == EAGAIN || errno == EINTR;
        link->answer_bytes = (link->answer_bytes + size) % sizeof link->answer;
        if (link->answer_bytes)
            continue;
        struct question echo;
        memcpy(&echo, link->answer + FRAME_HEADER_BYTES, sizeof echo);
        errno = EPROTO;
        if (link->answer[offsetof(struct frame_header, kind)] != FRAME_ECHO ||
            echo.number <= link->answered || echo.number > link->asked ||
            echo.event_count < link->confirmed_events || echo.event_count > link->sent_events)
            return false;
        link->answered = echo.number;
        link->confirmed_events = echo.event_count;
    }
}

/* Keeps errno, and returns false. */
static bool go_down(struct link *link)
{
    link->cause = errno;
    if (link->fd >= 0 && link->answered != link->asked)
        read_echoes(link);
    if (has_tls(link))
        link->extras->end(link->extras);
    spur_close(link->fd);
    link->fd = -1;
    link->unconfirmed_events += link->sent_events - link->confirmed_events;
    link->confirmed_events = link->sent_events;
    link->answered = link->asked;
    link->answer_bytes = 0;
    link->retry_ns = spur_clock_ns(CLOCK_MONOTONIC) + (int64_t)RETRY_MS * MILLISECOND_NS;
    errno = link->cause;
    return false;
}

static bool connect_to(struct link *link, const struct endpoint *endpoint)
{
    if ((link->fd = spur_address_open_socket(&link->address, endpoint)) < 0)
        return false;
    if (link->address.kind == LINK_TCP)
        setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    if (connect(link->fd, &endpoint->any, endpoint->size_bytes) != 0) {
        int cause = 0;
        if (errno != EINPROGRESS || !await_events(link, POLLOUT, SHORT_STALL_MS) ||
            getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause}) != 0)
            return false;
        if ((errno = cause))
            return false;
    }
    return !has_tls(link) || link->extras->begin(link->extras, link->fd);
}

static bool open_link(struct link *link)
{
    const struct link_address *address = &link->address;
    if (address->kind == LINK_SERIAL) {
        link->fd = spur_address_open_device(address->place, address->baud, O_WRONLY | O_APPEND);
        return link->fd >= 0 || go_down(link);
    }
    struct endpoint endpoints[MOST_ENDPOINTS];
    size_t count = spur_address_resolve(address, endpoints);
    errno = EHOSTUNREACH;
    for (size_t i = 0; i < count; i++)
        if (connect_to(link, &endpoints[i]) || go_down(link))
            return true;
    return go_down(link);
}

/*
 * Whether a link that is up still seems to have its collector. The refusal of a datagram would
 * otherwise fail the next one, and so cost a packet even if the collector is back by then.
 */
static bool is_sound(struct link *link)
{
    if (is_connection(link))
        return read_echoes(link);
    int cause = 0;
    if (link->address.kind == LINK_UDP)
        getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    errno = cause;
    return !cause;
}

bool spur_link_come_up(struct link *link)
{
    if (link->fd >= 0) {
        if (is_sound(link))
            return true;
        go_down(link);
    }
    errno = link->cause;
    if (spur_clock_ns(CLOCK_MONOTONIC) < link->retry_ns || !open_link(link))
        return false;
    link->epoch++;
    return true;
}

void spur_link_retry_now(struct link *link)
{
    /* A break that is noticed only now must not put the attempt off. */
    if (link->fd >= 0 && !is_sound(link))
        go_down(link);
    link->retry_ns = 0;
}

void spur_link_close(struct link *link)
{
    if (link->fd >= 0)
        go_down(link);
    free(link->copy);
    link->copy = NULL;
}

void spur_link_explain(const struct link *link, int cause, char *text, size_t size_bytes)
{
    const char *remedy = link->address.kind == LINK_SERIAL ? "check the device"
                         : has_tls(link) || cause == ECONNRESET || cause == EPIPE
                             ? "is spur collect running there, with the same key?"
                             : "is spur collect running there?";
    snprintf(text, size_bytes, "%s: cannot send the trace: %s%s%s", link->url, strerror(cause),
             cause == ECANCELED ? "" : "; ", cause == ECANCELED ? "" : remedy);
}

/* Sending */

static void pace(struct link *link, size_t size_bytes)
{
    int64_t now_ns = spur_clock_ns(CLOCK_MONOTONIC);
    link->paced_ns = (link->paced_ns > now_ns ? link->paced_ns : now_ns) +
                     (int64_t)size_bytes * DATAGRAM_BYTE_NS;
    if (link->paced_ns - now_ns > DATAGRAM_BURST_NS)
        nanosleep(&(struct timespec){.tv_nsec = DATAGRAM_BURST_NS}, NULL);
}

static bool write_parts(struct link *link, struct iovec *parts, size_t count, bool has_more)
{
    while (count) {
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
        ssize_t written =
            has_tls(link) ? link->extras->write(link->extras, parts->iov_base, parts->iov_len)
            : link->address.kind == LINK_SERIAL
                ? writev(link->fd, parts, (int)count)
                : sendmsg(link->fd, &message, MSG_NOSIGNAL | (has_more ? MSG_MORE : 0));
        if (written < 0) {
            short events = has_tls(link) ? link->extras->wants(link->extras) : POLLOUT;
            if ((errno != EAGAIN && errno != EINTR) || !await_events(link, events, STALL_MS))
                return false;
            continue;
        }
        for (; count && (size_t)written >= parts->iov_len; count--)
            written -= parts++->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + written, parts->iov_len - written};
    }
    return true;
}

/* Joins header and payload into the first part. */
static bool gather(struct link *link, struct iovec parts[FRAME_PARTS])
{
    if (!link->copy && !(link->copy = malloc(FRAME_HEADER_BYTES + FRAME_MOST_PAYLOAD_BYTES)))
        return false;
    size_t size_bytes = 0;
    for (struct iovec *part = parts; part < parts + FRAME_PARTS - 1; part++) {
        if (part->iov_len)
            memcpy(link->copy + size_bytes, part->iov_base, part->iov_len);
        size_bytes += part->iov_len;
        part->iov_len = 0;
    }
    parts[0] = (struct iovec){link->copy, size_bytes};
    return true;
}

bool spur_link_send(struct link *link, struct frame_header header, const struct iovec payload[2])
{
    errno = link->cause;
    if (link->fd < 0)
        return false;
    bool is_encrypted = link->extras->encrypt && !is_connection(link);
    bool is_copied = is_encrypted || has_tls(link);
    size_t payload_bytes =
        payload[0].iov_len + payload[1].iov_len + (is_encrypted ? FRAME_TRAILER_BYTES : 0);
    header.payload_bytes = FRAME_16(payload_bytes);
    header.flags |=
        (is_encrypted ? FRAME_ENCRYPTED : 0) | (is_connection(link) ? FRAME_HEAD_CHECKED : 0);
    uint32_t checksum = 0;
    struct iovec parts[FRAME_PARTS] = {
        {&header, sizeof header}, payload[0], payload[1], {&checksum, sizeof checksum}};
    if ((is_copied && !gather(link, parts)) ||
        (is_encrypted && !link->extras->encrypt(link->extras, link->copy, parts[0].iov_len)))
        return go_down(link);
    parts[0].iov_len += is_encrypted ? FRAME_TRAILER_BYTES : 0;

    if (is_connection(link))
        checksum = spur_checksum(0, &header, sizeof header);
    for (size_t i = 0; !is_connection(link) && i < FRAME_PARTS - 1; i++)
        checksum = spur_checksum(checksum, parts[i].iov_base, parts[i].iov_len);
    checksum = FRAME_32(checksum);
    if (is_copied) {
        memcpy(link->copy + parts[0].iov_len, &checksum, sizeof checksum);
        parts[0].iov_len += sizeof checksum;
    }
    if (link->address.kind == LINK_UDP)
        pace(link, sizeof header + payload_bytes);
    /* An echo follows these. */
    bool has_more =
        link->address.kind == LINK_TCP && (header.kind == FRAME_PACKET || header.kind == FRAME_END);
    return write_parts(link, parts, is_copied ? 1 : FRAME_PARTS, has_more) || go_down(link);
}

bool spur_link_send_unframed(struct link *link, const void *data, size_t size_bytes)
{
    errno = link->cause;
    if (link->fd < 0)
        return false;
    /* A small datagram takes as much of the receiver's buffer as a full one. */
    if (link->address.kind == LINK_UDP)
        pace(link, size_bytes > SMALL_PAYLOAD_BYTES ? size_bytes : SMALL_PAYLOAD_BYTES);
    return write_parts(link, &(struct iovec){(void *)data, size_bytes}, 1, false) || go_down(link);
}

bool spur_link_ask(struct link *link, struct frame_header header, uint32_t event_count)
{
    _Static_assert(sizeof(struct question) == FRAME_ECHO_BYTES, "");
    if (!is_connection(link))
        return true;
    struct question question = {++link->asked, link->sent_events += event_count};
    header.kind = FRAME_ECHO;
    return spur_link_send(link, header, (struct iovec[2]){{&question, sizeof question}});
}

bool spur_link_await_echo(struct link *link)
{
    while (link->answered != link->asked) {
        /* The collector may close the connection right behind its last echo. */
        bool is_open = await_events(link, POLLIN, STALL_MS) && read_echoes(link);
        if (!is_open && link->answered != link->asked)
            return go_down(link);
    }
    return true;
}
