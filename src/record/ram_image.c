#include "record/ram_image.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"
#include "base/output_file.h"
#include "formats/ctf/metadata/elf_file.h"
#include "formats/ctf/metadata/firmware.h"
#include "model/limits.h"
#include "spur/bare-abi.h"

#define HEAD(packet, member) FOREIGN_MEMBER(packet, struct packet_header, member)
#define SET_HEAD(stream, at, member, value) \
    set_number(stream, (at) + offsetof(struct packet_header, member), value)

enum {
    MOST_IMAGE_BYTES = 1 << 30,
    /* Of a struct spur_bare_ring, on any processor. */
    MOST_RING_HEAD_BYTES = 128,
};

struct found_packet {
    uint64_t sequence_number;
    struct foreign_bytes bytes; /* up to the end of its content */
};

struct found_ring {
    size_t label_offset;
    uint32_t core;
    uint32_t lost; /* the low bits of the total */
    VECTOR(struct found_packet) packets;
};

struct search {
    const char *path;
    struct foreign_bytes image;
    struct firmware firmware;
    VECTOR(struct found_ring) rings;
    bool saw_other_firmware;
    struct spur_error fault; /* the first that leaves something to write */
};

static void note_fault(struct search *search, const uint8_t *place, const char *cause)
{
    if (!search->fault.code)
        error_set(&search->fault, SPUR_EINVALID, "%s: byte %td: %s", search->path,
                  place - search->image.data, cause);
}

/* Finding */

static bool is_ours(const struct search *search, struct foreign_bytes slot)
{
    return slot.size >= sizeof(struct packet_header) &&
           memcmp(slot.data + offsetof(struct packet_header, uuid), search->firmware.build_id,
                  UUID_BYTES) == 0;
}

static int compare_packets(const void *left, const void *right)
{
    const struct found_packet *a = left, *b = right;
    return (a->sequence_number > b->sequence_number) - (a->sequence_number < b->sequence_number);
}

/* Returns false without memory. */
static bool take_slots(struct search *search, size_t offset, struct found_ring *ring)
{
    const struct firmware *firmware = &search->firmware;
    uint64_t newest = 0;
    for (uint32_t i = 0; i < firmware->packet_count; i++, offset += firmware->packet_bytes) {
        struct foreign_bytes slot = foreign_part(search->image, offset, firmware->packet_bytes);
        if (!slot.data) {
            note_fault(search, search->image.data + search->image.size,
                       "the image ends inside a buffer, whose newest events may be missing; dump "
                       "all of the RAM");
            break;
        }
        /* It was never used, or was being set up. */
        if (!HEAD(slot, magic))
            continue;
        uint64_t bits = HEAD(slot, content_bits);
        struct found_packet packet = {HEAD(slot, sequence_number), foreign_part(slot, 0, bits / 8)};
        if (HEAD(slot, magic) != PACKET_MAGIC || bits % 8 || !is_ours(search, packet.bytes) ||
            HEAD(slot, cpu) >= firmware->core_count ||
            packet.sequence_number % firmware->packet_count != i) {
            note_fault(search, slot.data,
                       "a packet was overwritten, and its events are missing; look for a stray "
                       "store in the firmware");
            continue;
        }
        ring->core = HEAD(slot, cpu);
        newest = MAX(newest, packet.sequence_number);
        if (!VECTOR_PUSH(&ring->packets, packet))
            return false;
    }
    VECTOR_SORT(&ring->packets, compare_packets);
    if (ring->packets.count) {
        const struct found_packet *oldest = ring->packets.items;
        uint64_t count = newest - oldest->sequence_number + 1;
        /* Only the oldest can be away, while its slot becomes the newest. */
        if (count != ring->packets.count || count < MIN(newest + 1, firmware->packet_count - 1))
            note_fault(search, oldest->bytes.data,
                       "packets are missing from a buffer; stop the target before dumping its RAM");
    }
    return true;
}

static bool has_core(const struct search *search, uint32_t core)
{
    for (size_t i = 0; i < search->rings.count; i++)
        if (search->rings.items[i].core == core)
            return true;
    return false;
}

/* The label's magic number is among the firmware's constants too, so a packet must bear it out. */
static bool try_label(struct search *search, size_t offset)
{
    struct foreign_bytes label =
        foreign_part(search->image, offset, sizeof(struct spur_bare_label));
    bool is_ring = false;
    offset += label.size;
    /* Either of the first two may be damaged. */
    for (size_t i = 0; i < 2; i++) {
        struct foreign_bytes head =
            foreign_part(search->image, offset + i * search->firmware.packet_bytes,
                         sizeof(struct packet_header));
        is_ring |= is_ours(search, head);
        search->saw_other_firmware |= HEAD(head, magic) == PACKET_MAGIC && !is_ours(search, head);
    }
    if (!is_ring)
        return true;
    struct found_ring ring = {.label_offset = offset - label.size,
                              .lost = FOREIGN_MEMBER(label, struct spur_bare_label, dropped) +
                                      FOREIGN_MEMBER(label, struct spur_bare_label, refused)};
    bool has_memory = take_slots(search, offset, &ring);
    bool is_new = ring.packets.count && !has_core(search, ring.core);
    if (ring.packets.count && !is_new)
        note_fault(
            search, label.data,
            "a core's buffer is in the image again, and is left out; dump the RAM only once");
    if (has_memory && is_new && (has_memory = VECTOR_PUSH(&search->rings, ring)))
        return true;
    VECTOR_FREE(&ring.packets);
    return has_memory;
}

/* A core with no event has no label. But the rings lie in a row, so its place is known. */
static void check_other_cores(struct search *search)
{
    const struct firmware *firmware = &search->firmware;
    const struct found_ring *ring = search->rings.items;
    uint64_t slots_bytes = (uint64_t)firmware->packet_count * firmware->packet_bytes;
    for (uint32_t core = 0; core < firmware->core_count; core++) {
        bool is_covered =
            core < ring->core
                ? (ring->core - core) * (slots_bytes + sizeof(struct spur_bare_label)) <=
                      ring->label_offset
                : (core - ring->core) * (slots_bytes + MOST_RING_HEAD_BYTES) <=
                      search->image.size - ring->label_offset;
        if (!is_covered && !has_core(search, core))
            note_fault(search, search->image.data + (core < ring->core ? 0 : search->image.size),
                       "a core's buffer lies outside the image; dump all of the RAM");
    }
}

static bool find_rings(struct search *search, const char *firmware_path, struct spur_error *error)
{
    uint32_t magic[2] = {SPUR_BARE_LABEL, ~SPUR_BARE_LABEL};
    struct foreign_bytes image = search->image;
    for (size_t i = 0; image.is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) && i < 2;
         i++)
        magic[i] = __builtin_bswap32(magic[i]);
    for (size_t at = 0; at < image.size; at++) {
        const uint8_t *found = memmem(image.data + at, image.size - at, magic, sizeof magic);
        if (!found)
            break;
        at = found - image.data;
        if (!try_label(search, at))
            return fail_memory(error);
    }
    if (search->rings.count) {
        check_other_cores(search);
        return true;
    }
    if (search->fault.code)
        return fail(error, SPUR_EINVALID, "%s", search->fault.message);
    if (search->saw_other_firmware)
        return fail(error, SPUR_EINVALID,
                    "%s: its buffers are not from %s; give the file that the target was running",
                    search->path, firmware_path);
    return fail(error, SPUR_EINVALID,
                "%s: there are no trace buffers in it; dump all of the RAM as raw bytes, after the "
                "first event",
                search->path);
}

/* Writing */

struct stream {
    struct buffer bytes;
    bool is_big_endian;
};

static void set_number(struct stream *stream, size_t offset, uint64_t number)
{
    for (size_t i = 0; offset + i < stream->bytes.size && i < sizeof number; i++, number >>= 8)
        stream->bytes.data[offset + (stream->is_big_endian ? 7 - i : i)] = (char)number;
}

static bool has_wrapped(const struct found_ring *ring)
{
    return ring->packets.items[0].sequence_number > 0;
}

/* Readers find a loss by a gap in the numbers, so an empty packet stands for the start of time. */
static void put_empty_in_front(const struct found_ring *ring, struct stream *stream)
{
    buffer_append(&stream->bytes, ring->packets.items[0].bytes.data, sizeof(struct packet_header));
    SET_HEAD(stream, 0, content_bits, sizeof(struct packet_header) * 8);
    SET_HEAD(stream, 0, packet_bits, sizeof(struct packet_header) * 8);
    SET_HEAD(stream, 0, begin_ns, 0);
    SET_HEAD(stream, 0, end_ns, 0);
    SET_HEAD(stream, 0, sequence_number, 0);
    SET_HEAD(stream, 0, lost, 0);
}

/* Returns how many events were lost. */
static uint64_t join_packets(const struct found_ring *ring, struct stream *stream)
{
    struct foreign_bytes packet = {0};
    size_t at = 0;
    if (has_wrapped(ring))
        put_empty_in_front(ring, stream);
    for (size_t i = 0; i < ring->packets.count; i++) {
        packet = ring->packets.items[i].bytes;
        at = stream->bytes.size;
        buffer_append(&stream->bytes, packet.data, packet.size);
        SET_HEAD(stream, at, packet_bits, packet.size * 8);
        SET_HEAD(stream, at, sequence_number, HEAD(packet, sequence_number) + has_wrapped(ring));
    }
    uint64_t lost = HEAD(packet, lost) + (uint32_t)(ring->lost - HEAD(packet, lost));
    SET_HEAD(stream, at, lost, lost);
    return lost;
}

static bool write_file(int directory_fd, const char *directory, const char *name, const char *data,
                       size_t size, struct spur_error *error)
{
    int fd = spur_private_open_file(directory_fd, name, O_EXCL);
    bool is_written = fd >= 0 && file_write_all(fd, data, size);
    is_written &= fd >= 0 && close(fd) == 0;
    return is_written || fail_errno(error, "%s/%s", directory, name);
}

struct totals {
    uint64_t packet_count;
    uint64_t earlier_count;
    uint64_t lost;
};

static bool write_streams(const struct search *search, int directory_fd, const char *directory,
                          struct manifest_printer *manifest, struct totals *totals,
                          struct spur_error *error)
{
    bool is_written = true;
    for (size_t i = 0; is_written && i < search->rings.count; i++) {
        const struct found_ring *ring = &search->rings.items[i];
        struct stream stream = {.is_big_endian = search->image.is_big_endian};
        char name[sizeof OUTPUT_STREAM_PREFIX "4294967295"];
        snprintf(name, sizeof name, OUTPUT_STREAM_PREFIX "%" PRIu32, ring->core);
        totals->lost += join_packets(ring, &stream);
        totals->packet_count += ring->packets.count;
        totals->earlier_count += ring->packets.items[0].sequence_number;
        is_written = stream.bytes.failed ? fail_memory(error)
                                         : write_file(directory_fd, directory, name,
                                                      stream.bytes.data, stream.bytes.size, error);
        spur_manifest_print_file(
            manifest, &(struct manifest_file){
                          name, HEAD(ring->packets.items[0].bytes, stream_instance),
                          ring->packets.count + has_wrapped(ring), stream.bytes.size, NULL, 0});
        buffer_free(&stream.bytes);
    }
    return is_written;
}

static bool write_files(const struct search *search, const struct buffer *metadata,
                        int directory_fd, const char *directory, struct totals *totals,
                        struct spur_error *error)
{
    char *text = NULL;
    size_t size = 0;
    struct manifest_printer manifest = {.out = open_memstream(&text, &size)};
    if (!manifest.out)
        return fail_memory(error);
    fwrite(metadata->data, 1, metadata->size, manifest.out);
    spur_manifest_print_open(&manifest);
    if (search->fault.code)
        spur_manifest_print_missing(&manifest, search->fault.message);
    spur_manifest_begin_closed(&manifest);
    bool is_written = write_streams(search, directory_fd, directory, &manifest, totals, error);
    spur_manifest_end_list(&manifest);
    bool is_printed = !ferror(manifest.out);
    is_printed &= fclose(manifest.out) == 0 && text && !metadata->failed;
    is_written = is_written && (is_printed || fail_memory(error)) &&
                 write_file(directory_fd, directory, OUTPUT_METADATA, text, size, error);
    free(text);
    return is_written;
}

static bool write_directory(const struct search *search, const struct buffer *metadata,
                            const char *directory, bool replace, struct totals *totals,
                            struct spur_error *error)
{
    struct output_file output;
    struct output_terms terms = {replace, {.kind = AUDIENCE_OWNER}};
    if (!output_directory_open(&output, directory, terms, error))
        return false;
    struct tenure tenure;
    int fd = spur_private_open_directory(AT_FDCWD, output.draft_path, &tenure);
    tenure.was_made = true;
    bool is_written =
        (fd >= 0 || fail_errno(error, "%s", directory)) &&
        (!output.replaces || !search->fault.code ||
         fail(error, SPUR_EINVALID, "%s; %s was not replaced", search->fault.message, directory)) &&
        write_files(search, metadata, fd, directory, totals, error);
    if (is_written)
        is_written = output_file_commit(&output, error);
    else
        output_file_abandon(&output);
    spur_private_hand_over(fd, &tenure);
    spur_close(fd);
    return is_written;
}

static bool write_trace(const struct search *search, const struct buffer *metadata,
                        const char *directory, bool replace, transcript_speaker *say,
                        struct spur_error *error)
{
    struct totals totals = {0};
    if (!write_directory(search, metadata, directory, replace, &totals, error))
        return false;
    say("%s: recovered %" PRIu64 " packet%s; %" PRIu64
        " earlier ones had been overwritten, and %" PRIu64 " other event%s lost",
        directory, totals.packet_count, totals.packet_count == 1 ? "" : "s", totals.earlier_count,
        totals.lost, totals.lost == 1 ? " was" : "s were");
    return true;
}

static bool load_firmware(const char *path, struct firmware *firmware, struct buffer *metadata,
                          struct spur_error *error)
{
    struct buffer file = {0};
    bool is_loaded =
        file_load(path, LIMIT_METADATA_BYTES, &file, error) &&
        (elf_file_recognise(file.data, file.size) ||
         fail(error, SPUR_EINVALID, "%s: it is no ELF file; give the linked firmware", path)) &&
        firmware_describe(path, file.data, file.size, FIRMWARE_STORING, metadata, firmware, error);
    buffer_free(&file);
    return is_loaded;
}

bool ram_image_recover(const char *image_path, const char *firmware_path, const char *directory,
                       bool replace, transcript_speaker *say, struct spur_error *error)
{
    struct search search = {.path = image_path};
    struct buffer metadata = {0}, image = {0};
    bool is_whole = load_firmware(firmware_path, &search.firmware, &metadata, error) &&
                    file_load(image_path, MOST_IMAGE_BYTES, &image, error);
    search.image = (struct foreign_bytes){(const uint8_t *)image.data, image.size,
                                          search.firmware.is_big_endian};
    is_whole = is_whole && find_rings(&search, firmware_path, error) &&
               write_trace(&search, &metadata, directory, replace, say, error) &&
               (!search.fault.code || fail(error, SPUR_EINVALID, "%s", search.fault.message));
    for (size_t i = 0; i < search.rings.count; i++)
        VECTOR_FREE(&search.rings.items[i].packets);
    VECTOR_FREE(&search.rings);
    buffer_free(&metadata);
    buffer_free(&image);
    return is_whole;
}
