/*
 * The bytes of a link, as far as the files of a collector. The first byte chooses the kind of link,
 * whether there is --metadata, whether checksums are mended, and the size of the pieces. One
 * kind of link has a key, and gets its bytes again after a restart, which must store nothing.
 */
#include <zlib.h>

#include "harness.h"
#include "transport/intake.h"

static void check_line(void *context, enum receiver_news news, const char *line)
{
    (void)context;
    (void)news;
    harness_check_line(line);
}

/* Or else hardly any changed frame would get past the parser. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        struct frame frame = {0};
        if (frame_parse(bytes + at, size - at, &frame) != FRAME_IS_NOISE || !frame.size_bytes)
            continue;
        size_t end = frame.size_bytes - FRAME_CHECKSUM_BYTES;
        size_t checked = frame.header.flags & FRAME_HEAD_CHECKED ? FRAME_HEADER_BYTES : end;
        uint32_t checksum = FRAME_32(crc32_z(0, bytes + at, checked));
        memcpy(bytes + at + end, &checksum, sizeof checksum);
        require(frame_find(bytes + at, size - at) == 0);
    }
}

/* Encrypts those whose flag says so, or else none would get past its tag. */
static void encrypt_frames(struct security *security, uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        struct frame frame;
        if (frame_parse(bytes + at, size - at, &frame) != FRAME_IS_WHOLE ||
            !(frame.header.flags & FRAME_ENCRYPTED) ||
            frame.header.payload_bytes < FRAME_TRAILER_BYTES)
            continue;
        size_t end = frame.size_bytes - FRAME_CHECKSUM_BYTES;
        require(security_encrypt(security, bytes + at, end - FRAME_TRAILER_BYTES));
        mend_checksums(bytes + at, frame.size_bytes);
        at += end;
    }
}

static void feed(struct intake *intake, const uint8_t *bytes, size_t size, size_t piece_bytes)
{
    for (size_t at = 0; at < size; at += piece_bytes) {
        size_t count = MIN(piece_bytes, size - at);
        uint8_t *room = intake_room(intake, count);
        require(room);
        memcpy(room, bytes + at, count);
        intake_take(intake, count);
        int64_t now_ms = intake->senders->store->now_ms += bytes[at];
        require(intake_tick(intake) > now_ms && senders_tick(intake->senders) > now_ms);
    }
}

static void collect(struct store *store, struct security *security, const uint8_t *bytes,
                    size_t size)
{
    struct admission admission = {.security = security, .takes_signed = true};
    require(replays_open(&admission.replays, store->fd, "out", NULL));
    struct senders senders = {.store = store};
    struct intake intake = {.senders = &senders,
                            .admission = security ? &admission : NULL,
                            .medium = security ? MEDIUM_LINE : bytes[0] & 3,
                            .origin = "link"};
    feed(&intake, bytes + 1, size - 1, (size_t)16 << (bytes[0] >> 5));
    intake_close(&intake, "closed");
    senders_finish(&senders, "closed");
    require(store->held_bytes == 0 && store->sender_count == 0);
    replays_close(&admission.replays);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct security *security;
    require(security || (security = security_open("key", NULL)));
    uint8_t *bytes = size ? malloc(size) : NULL;
    if (!bytes)
        return 0;
    memcpy(bytes, data, size);
    bool has_key = (data[0] & 3) > MEDIUM_DATAGRAMS;
    if (data[0] & 0x0c)
        mend_checksums(bytes, size);
    if (data[0] & 0x0c && has_key)
        encrypt_frames(security, bytes, size);
    struct store store = {
        .options = {.directory = "out", .most_disk_bytes = 1 << 20, .tell = check_line}};
    require(store_open(&store, NULL));
    require(!(data[0] & 0x10) || given_metadata_load(&store.given, "given", NULL));
    collect(&store, has_key ? security : NULL, bytes, size);
    if (has_key) {
        store.had_sender = false;
        collect(&store, security, bytes, size);
        require(!store.had_sender);
    }
    store_close(&store);
    given_metadata_free(&store.given);
    directory_remove("out");
    free(bytes);
    return 0;
}
