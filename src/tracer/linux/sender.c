#include "tracer/linux/sender.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/linux/checksum.h"
#include "tracer/linux/settings.h"
#include "tracer/linux/system.h"

enum {
    /* So that repeating the metadata takes at most a tenth of a serial line. */
    REPEAT_BITS_A_BYTE = 100,
    USUAL_BAUD = 115200,
    DATAGRAM_BAUD = 100 * 1000 * 1000,
    END_REPEATS = 3,
};

#define MOST_METADATA_BYTES ((size_t)FRAME_METADATA_BLOCK_BYTES << 16)

bool spur_sender_open(struct sender *sender, struct link *link)
{
    struct trace_identity random;
    *sender = (struct sender){.link = link};
    if (!spur_identity_renew_uuid(&random))
        return false;
    for (size_t i = 0; i < UUID_BYTES; i++)
        sender->identity ^= (uint64_t)random.uuid[i] << i % 8 * 8;
    return true;
}

void spur_sender_close(struct sender *sender)
{
    free(sender->metadata);
    sender->metadata = NULL;
}

bool spur_sender_put_metadata(struct sender *sender, size_t offset_bytes, const char *text,
                              size_t size_bytes)
{
    errno = EFBIG;
    char *all = offset_bytes + size_bytes <= MOST_METADATA_BYTES
                    ? realloc(sender->metadata, offset_bytes + size_bytes)
                    : NULL;
    if (!all)
        return false;
    memcpy(all + offset_bytes, text, size_bytes);
    sender->metadata = all;
    sender->metadata_bytes = offset_bytes + size_bytes;
    sender->metadata_hash =
        spur_checksum(offset_bytes ? sender->metadata_hash : 0, text, size_bytes);
    return true;
}

static struct frame_header header_of(const struct sender *sender, enum frame_kind kind)
{
    return (struct frame_header){.sync = FRAME_SYNC,
                                 .version = FRAME_VERSION,
                                 .kind = kind,
                                 .flags = FRAME_UNIQUE,
                                 .sender = FRAME_64(sender->identity),
                                 .sequence = FRAME_32(sender->sequence),
                                 .metadata_hash = FRAME_32(sender->metadata_hash),
                                 .metadata_bytes = FRAME_32(sender->metadata_bytes)};
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool send_metadata(struct sender *sender)
{
    size_t most_bytes = spur_link_payload_bytes(sender->link);
    most_bytes -= most_bytes % FRAME_METADATA_BLOCK_BYTES;
    while (sender->sent_bytes < sender->metadata_bytes) {
        size_t block = sender->sent_bytes / FRAME_METADATA_BLOCK_BYTES;
        size_t at = block * FRAME_METADATA_BLOCK_BYTES;
        size_t size_bytes = smaller(sender->metadata_bytes - at, most_bytes);
        struct frame_header header = header_of(sender, FRAME_METADATA);
        header.part = FRAME_16(block);
        if (!spur_link_send(sender->link, header,
                            (struct iovec[2]){{sender->metadata + at, size_bytes}}))
            return false;
        sender->sent_bytes = at + size_bytes;
    }
    return true;
}

static int64_t repeat_interval_ns(const struct sender *sender)
{
    const struct link_address *address = &sender->link->address;
    int64_t baud = address->kind == LINK_UDP ? DATAGRAM_BAUD
                   : address->baud           ? address->baud
                                             : USUAL_BAUD;
    return (1 + (int64_t)sender->metadata_bytes * REPEAT_BITS_A_BYTE / baud) * SECOND_NS;
}

bool spur_sender_prepare(struct sender *sender)
{
    struct link *link = sender->link;
    if (!spur_link_come_up(link))
        return false;
    int64_t now_ns = spur_clock_ns(CLOCK_MONOTONIC);
    if (sender->epoch != link->epoch ||
        (!link_is_connection(link->address.kind) && now_ns >= sender->repeat_ns)) {
        sender->epoch = link->epoch;
        sender->sent_bytes = 0;
        sender->repeat_ns = now_ns + repeat_interval_ns(sender);
    }
    return send_metadata(sender);
}

size_t spur_sender_send_packet(struct sender *sender, uint16_t stream, const struct iovec parts[2],
                               uint32_t event_count)
{
    struct link *link = sender->link;
    struct frame_header header = header_of(sender, FRAME_PACKET);
    struct iovec rest[2] = {parts[0], parts[1]};
    struct iovec packed =
        link->extras->compress ? link->extras->compress(link->extras, parts) : (struct iovec){0};
    if (packed.iov_len && packed.iov_len < parts[0].iov_len + parts[1].iov_len) {
        rest[0] = packed;
        rest[1].iov_len = 0;
        header.flags |= FRAME_COMPRESSED;
    }
    header.stream = FRAME_16(stream);
    sender->sequence++;
    size_t total_bytes = rest[0].iov_len + rest[1].iov_len;
    for (size_t part = 0, left_bytes = total_bytes; left_bytes; part++) {
        struct iovec payload[2];
        size_t room_bytes = spur_link_payload_bytes(link);
        for (int i = 0; i < 2; i++) {
            size_t size_bytes = smaller(rest[i].iov_len, room_bytes);
            payload[i] = (struct iovec){rest[i].iov_base, size_bytes};
            if (size_bytes)
                rest[i] = (struct iovec){(char *)rest[i].iov_base + size_bytes,
                                         rest[i].iov_len - size_bytes};
            room_bytes -= size_bytes;
            left_bytes -= size_bytes;
        }
        header.part = FRAME_16(part);
        header.flags = (header.flags & ~FRAME_MORE) | (left_bytes ? FRAME_MORE : 0);
        if (!spur_link_send(link, header, payload))
            return 0;
    }
    /* If this fails, the link counts the events as unconfirmed. */
    spur_link_ask(link, header_of(sender, FRAME_ECHO), event_count);
    return total_bytes;
}

static bool send_time(struct sender *sender, enum frame_kind kind, uint64_t time_ns)
{
    time_ns = FRAME_64(time_ns);
    return spur_link_send(sender->link, header_of(sender, kind),
                          (struct iovec[2]){{&time_ns, sizeof time_ns}});
}

bool spur_sender_send_mark(struct sender *sender, uint64_t time_ns)
{
    return send_time(sender, FRAME_MARK, time_ns);
}

bool spur_sender_send_end(struct sender *sender, uint64_t time_ns)
{
    struct link *link = sender->link;
    if (link_is_connection(link->address.kind))
        return send_time(sender, FRAME_END, time_ns) &&
               spur_link_ask(link, header_of(sender, FRAME_ECHO), 0) && spur_link_await_echo(link);
    /* It is the last chance for the metadata. The collector may leave after any of the ends. */
    for (int i = 1; i < END_REPEATS; i++) {
        sender->sent_bytes = 0;
        if (!send_metadata(sender))
            return false;
    }
    bool is_sent = false;
    for (int i = 0; i < END_REPEATS; i++)
        is_sent |= send_time(sender, FRAME_END, time_ns);
    return is_sent;
}
