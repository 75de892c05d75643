#include "transport/intake.h"

#include <inttypes.h>

#include "base/bits.h"
#include "transport/bounds.h"

/* The bytes from some place on. Each step returns how many it has dealt with, or 0 to wait. */
struct rest {
    uint8_t *bytes;
    size_t size;
    bool is_final;   /* no more can follow */
    bool is_overdue; /* they have waited long for more */
};

static struct store *store_of(const struct intake *intake)
{
    return intake->senders->store;
}

static size_t skip(struct intake *intake, size_t size)
{
    intake->noise_bytes += size;
    return size;
}

static bool begin_unframed(struct intake *intake, enum intake_content content)
{
    if (intake->content != content)
        intake->unframed = unframed_open(store_of(intake), intake->origin, content == CONTENT_HEPH);
    intake->content = content;
    return intake->unframed;
}

/* Frames */

static size_t take_frame(struct intake *intake, struct frame *frame, uint8_t *bytes)
{
    struct spur_error cause;
    enum admission_result result = admit_frame(intake->admission, frame, bytes, &cause);
    if (result == REFUSED && !intake->has_refused)
        store_tell(store_of(intake), RECEIVER_ERROR, "%s: frames are refused, since %s",
                   intake->origin, cause.message);
    if (result == DROPPED_REPLAY && !intake->has_seen_replay)
        store_tell(store_of(intake), RECEIVER_WARNING,
                   "%s: frames are dropped, since they are replayed or far too late; %s has had "
                   "them or later ones",
                   intake->origin, store_of(intake)->options.directory);
    intake->has_refused |= result == REFUSED;
    intake->has_seen_replay |= result == DROPPED_REPLAY;
    if (result != ADMITTED || frame->header.kind < FRAME_PACKET || frame->header.kind > FRAME_ECHO)
        return frame->size_bytes;
    intake->content = CONTENT_FRAMES;
    frame->is_from_datagram = intake->medium == MEDIUM_DATAGRAMS;
    if (senders_take(intake->senders, frame, intake, intake->origin) &&
        intake->medium == MEDIUM_CONNECTION && frame->size_bytes == sizeof intake->echo) {
        memcpy(intake->echo, frame->start, sizeof intake->echo);
        intake->has_echo = true;
    }
    return frame->size_bytes;
}

/* A frame that has lost bytes, or whose size is damaged, must not hold up those behind it. */
static size_t skip_short_frame(struct intake *intake, struct rest rest)
{
    bool is_trusted = intake->medium == MEDIUM_CONNECTION && rest.size >= FRAME_HEADER_BYTES &&
                      rest.bytes[offsetof(struct frame_header, flags)] & FRAME_HEAD_CHECKED;
    if (is_trusted)
        return rest.is_final ? skip(intake, rest.size) : 0;
    if (rest.is_final)
        return skip(intake, 1);
    size_t next = rest.is_overdue ? frame_find(rest.bytes, rest.size) : rest.size;
    return next < rest.size ? skip(intake, next) : 0;
}

/* Raw CTF */

/*
 * A packet may also be the payload of a frame whose start was missed. So the first counts only if
 * another comes right behind it, or else if neither a frame nor a lone checksum follows.
 */
static size_t take_raw_packet(struct intake *intake, struct rest rest)
{
    const struct description *description = &store_of(intake)->given.description;
    struct packet_head head;
    struct packet_head next;
    enum head_status status =
        description_read_head(description, rest.bytes, rest.size, &head, NULL);
    if (status == HEAD_BAD)
        return skip(intake, 1);
    bool is_first = intake->content != CONTENT_RAW_PACKETS;
    size_t frame_at = is_first ? frame_find(rest.bytes, rest.size) : rest.size;
    if (frame_at < rest.size)
        return skip(intake, frame_at);
    if (status == HEAD_SHORT || head.total_bytes > rest.size)
        return rest.is_final ? skip(intake, 1) : 0;

    size_t left = rest.size - head.total_bytes;
    if (is_first && description_read_head(description, rest.bytes + head.total_bytes, left, &next,
                                          NULL) != HEAD_OK) {
        if (!rest.is_final && !rest.is_overdue)
            return 0;
        if (left == FRAME_CHECKSUM_BYTES && intake->noise_bytes)
            return skip(intake, rest.size);
    }
    if (begin_unframed(intake, CONTENT_RAW_PACKETS))
        unframed_add_packet(intake->unframed, rest.bytes, &head);
    return head.total_bytes;
}

static size_t take_raw_bytes(struct intake *intake, struct rest rest)
{
    if (begin_unframed(intake, CONTENT_RAW_BYTES))
        unframed_add_bytes(intake->unframed, rest.bytes, rest.size);
    return rest.size;
}

/* Heph */

static size_t take_heph(struct intake *intake, struct rest rest)
{
    bool is_open = begin_unframed(intake, CONTENT_HEPH);
    size_t at = 0;
    size_t size = SIZE_MAX;
    while (rest.size - at >= HEPH_PREFIX_BYTES && (size = heph_packet_bytes(rest.bytes + at)) &&
           size <= rest.size - at) {
        if (is_open && intake->medium == MEDIUM_DATAGRAMS)
            unframed_add_heph_datagram(intake->unframed, rest.bytes + at, size);
        at += size;
    }
    if (!at)
        return !size || rest.is_final ? skip(intake, 1) : 0;
    if (is_open && intake->medium != MEDIUM_DATAGRAMS)
        unframed_add_heph(intake->unframed, rest.bytes, at);
    return at;
}

/* Telling them apart */

static size_t step(struct intake *intake, struct rest rest)
{
    const struct given_metadata *given = &store_of(intake)->given;
    /* What is not in frames cannot prove a key. */
    bool may_be_raw = given->path && !intake->admission && intake->content != CONTENT_FRAMES;
    if (intake->content == CONTENT_UNSEEN) {
        if (rest.size < HEPH_PREFIX_BYTES && !rest.is_final)
            return 0;
        if (rest.size >= HEPH_PREFIX_BYTES && !intake->admission && heph_packet_bytes(rest.bytes))
            return take_heph(intake, rest);
        intake->content = CONTENT_NOISE;
    }
    if (intake->content == CONTENT_HEPH)
        return take_heph(intake, rest);
    if (intake->content == CONTENT_RAW_BYTES)
        return take_raw_bytes(intake, rest);

    struct frame frame;
    enum frame_status status = frame_parse(rest.bytes, rest.size, &frame);
    if (status == FRAME_IS_WHOLE)
        return take_frame(intake, &frame, rest.bytes);
    if (may_be_raw && !description_has_sizes(&given->description))
        return status == FRAME_IS_SHORT && !rest.is_final ? 0 : take_raw_bytes(intake, rest);
    if (status == FRAME_IS_SHORT && (intake->content != CONTENT_RAW_PACKETS || !rest.is_overdue))
        return skip_short_frame(intake, rest);
    return may_be_raw ? take_raw_packet(intake, rest) : skip(intake, 1);
}

static void digest(struct intake *intake, bool is_final)
{
    struct buffer *bytes = &intake->bytes;
    int64_t now_ms = store_of(intake)->now_ms;
    intake->was_overdue = now_ms - intake->stuck_ms >= CUT_FRAME_WAIT_MS;
    struct rest rest = {(uint8_t *)bytes->data, bytes->size, is_final, intake->was_overdue};
    for (size_t taken; rest.size && (taken = step(intake, rest));) {
        rest.bytes += taken;
        rest.size -= taken;
        rest.is_overdue = intake->was_overdue = false;
        intake->stuck_ms = now_ms;
    }
    if (rest.size && rest.size < bytes->size) {
        memmove(bytes->data, rest.bytes, rest.size);
        memset(bytes->data + rest.size, 0, READ_SLACK_BYTES);
    }
    bytes->size = rest.size;
}

uint8_t *intake_room(struct intake *intake, size_t size)
{
    struct buffer *bytes = &intake->bytes;
    return buffer_reserve(bytes, size + READ_SLACK_BYTES) ? (uint8_t *)bytes->data + bytes->size
                                                          : NULL;
}

void intake_take(struct intake *intake, size_t size)
{
    intake->heard_ms = store_of(intake)->now_ms;
    if (!intake->bytes.size)
        intake->stuck_ms = intake->heard_ms;
    intake->bytes.size += size;
    memset(intake->bytes.data + intake->bytes.size, 0, READ_SLACK_BYTES);
    bool is_datagram = intake->medium == MEDIUM_DATAGRAMS;
    if (is_datagram && intake->content == CONTENT_NOISE)
        intake->content = CONTENT_UNSEEN;
    digest(intake, is_datagram);
}

int64_t intake_tick(struct intake *intake)
{
    if (intake->bytes.size && !intake->was_overdue &&
        store_of(intake)->now_ms >= intake->stuck_ms + CUT_FRAME_WAIT_MS)
        digest(intake, false);
    int64_t due_ms = intake->unframed ? unframed_tick(intake->unframed) : NEVER_MS;
    bool is_waiting = intake->bytes.size && !intake->was_overdue;
    return is_waiting ? MIN(due_ms, intake->stuck_ms + CUT_FRAME_WAIT_MS) : due_ms;
}

bool intake_has_trace(const struct intake *intake)
{
    return intake->unframed || senders_use(intake->senders, intake);
}

void intake_close(struct intake *intake, const char *ending)
{
    bool is_cut = intake->bytes.size && intake->medium == MEDIUM_CONNECTION;
    digest(intake, true);
    if (intake->noise_bytes && intake->content > CONTENT_NOISE)
        store_tell(store_of(intake), RECEIVER_WARNING,
                   "%s: skipped %" PRIu64 " bytes of noise, text or damaged data", intake->origin,
                   intake->noise_bytes);
    else if (intake->noise_bytes)
        store_tell(store_of(intake),
                   intake->medium == MEDIUM_LINE ? RECEIVER_ERROR : RECEIVER_WARNING,
                   "%s: found no trace in %" PRIu64
                   " bytes; both ends need the same key and speed, and raw CTF its --metadata",
                   intake->origin, intake->noise_bytes);
    unframed_close(intake->unframed, ending, is_cut);
    senders_forget_link(intake->senders, intake, intake->medium == MEDIUM_CONNECTION, ending);
    buffer_free(&intake->bytes);
}
