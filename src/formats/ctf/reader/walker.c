#include "formats/ctf/reader/walker.h"

#include <inttypes.h>

#include "base/bits.h"
#include "model/limits.h"

enum {
    HEAD_GUESS_BYTES = 512,
    CHUNK_BYTES = 64 << 10,
    /* Below this, reading whole packets costs less than a system call for each head. */
    SMALL_PACKET_BYTES = 4 << 10,
    MAGIC_BYTES = 4,
    SMALLEST_GUESSED_BYTES = 32,
};

/* The file and the bounds of one examination. */
struct walk {
    struct walker *walker;
    const struct data_file *file;
    uint64_t limit;
    struct spur_error *finding;
    bool broken; /* reading failed, and finding says why */
};

/* Gives at least `least` bytes from offset, or all up to the limit. NULL if reading fails. */
static const uint8_t *view(struct walk *walk, uint64_t offset, size_t least, size_t wanted,
                           size_t *size)
{
    struct walker *walker = walk->walker;
    struct buffer *window = &walker->window;
    least = MIN(least, walk->limit - offset);
    if (walker->window_file != walk->file || offset < walker->window_offset ||
        offset + least > walker->window_offset + window->size) {
        wanted = MIN(MAX(wanted, least), walk->limit - offset);
        window->size = 0;
        if (!buffer_reserve(window, wanted + READ_SLACK_BYTES))
            walk->broken = !fail_memory(walk->finding);
        else
            walk->broken = !data_handle_read(&walker->handle, walk->file, offset,
                                             (uint8_t *)window->data, wanted, walk->finding);
        if (walk->broken)
            return NULL;
        window->size = wanted;
        walker->window_file = walk->file;
        walker->window_offset = offset;
    }
    *size = MIN(walker->window_offset + window->size, walk->limit) - offset;
    return (const uint8_t *)window->data + (offset - walker->window_offset);
}

static size_t usual_view_bytes(const struct walker *walker)
{
    if (walker->leaps)
        return HEAD_GUESS_BYTES;
    return walker->last_step_bytes && walker->last_step_bytes < SMALL_PACKET_BYTES
               ? CHUNK_BYTES
               : HEAD_GUESS_BYTES;
}

static enum head_status read_head(struct walk *walk, uint64_t offset, struct packet_head *head,
                                  struct spur_error *cause)
{
    struct walker *walker = walk->walker;

    struct head_request request = {.program = walker->program, .slots = walker->slots};
    for (size_t least = 1; least <= LIMIT_EVENT_BYTES; least = request.size * 2) {
        request.bytes = view(walk, offset, least, usual_view_bytes(walker), &request.size);
        if (!request.bytes)
            return HEAD_BAD;
        enum head_status status = packet_read_head(&request, head, cause);
        if (status != HEAD_SHORT || offset + request.size == walk->limit)
            return status;
    }
    error_set(cause, SPUR_ELIMIT, "a packet's header and context are past the limit of %d MiB",
              LIMIT_EVENT_BYTES >> 20);
    return HEAD_BAD;
}

bool stretch_from_head(struct stretch *stretch, uint64_t offset, uint64_t limit)
{
    struct packet_head *head = &stretch->head;
    if (head->total_bytes == UNTIL_FILE_END) {
        if (head->content_bits == UNTIL_FILE_END)
            head->content_bits = (limit - offset) * 8;
        head->total_bytes = MAX(limit - offset, (head->content_bits + 7) / 8);
    }
    stretch->kind = STRETCH_PACKET;
    stretch->is_cut = false;
    stretch->end_offset = offset + head->total_bytes;
    return head->total_bytes <= limit - offset;
}

static const struct ctf_type *magic_field(const struct program *program)
{
    const struct ctf_type *type = program->schema->packet_header.root;
    while (type && type->layout == CTF_STRUCT && type->member_count)
        type = type->members[0].type;
    return type && type->roles & CTF_ROLE_BIT(CTF_ROLE_MAGIC) ? type : NULL;
}

static uint32_t stored_magic(const struct ctf_type *field)
{
    return field && field->big_endian ? htobe32(CTF_MAGIC) : htole32(CTF_MAGIC);
}

/* Returns where the next sound head starts before `end`, or that. */
static uint64_t find_by_magic(struct walk *walk, uint64_t offset, uint64_t end)
{
    const struct ctf_type *field = magic_field(walk->walker->program);
    uint32_t magic = stored_magic(field);
    uint64_t chunk_bytes = walk->walker->leaps ? HEAD_GUESS_BYTES : CHUNK_BYTES;
    for (; field && !walk->broken && offset + MAGIC_BYTES <= end;
         chunk_bytes = MIN(4 * chunk_bytes, (uint64_t)CHUNK_BYTES)) {
        size_t size;
        const uint8_t *bytes =
            view(walk, offset, MAGIC_BYTES, MIN(end - offset, chunk_bytes), &size);
        size = bytes ? MIN(size, end - offset) : 0;
        const uint8_t *found = bytes ? memmem(bytes, size, &magic, MAGIC_BYTES) : NULL;
        if (!found) {
            offset += bytes ? size - (MAGIC_BYTES - 1) : 0;
            continue;
        }
        offset += (uint64_t)(found - bytes);
        struct packet_head head;
        if (read_head(walk, offset, &head, NULL) == HEAD_OK)
            return offset;
        offset++;
    }
    return end;
}

static bool has_packet_of_size(struct walk *walk, uint64_t offset, uint64_t size)
{
    struct packet_head head;
    return !walk->broken && offset < walk->limit &&
           read_head(walk, offset, &head, NULL) == HEAD_OK && head.total_bytes == size;
}

/* With no magic number, all that shows a packet is that it lies where one of its size would. */
static uint64_t find_by_size(struct walk *walk, uint64_t bad_offset)
{
    uint64_t usual = walk->walker->last_packet_bytes;
    for (uint64_t at = bad_offset + usual; usual && at < walk->limit; at += usual)
        if (has_packet_of_size(walk, at, usual))
            return at;
    for (uint64_t size = SMALLEST_GUESSED_BYTES; bad_offset == 0 && size < walk->limit; size *= 2)
        if (has_packet_of_size(walk, size, size))
            return size;
    return walk->limit;
}

/* The packet after a bad one, not before `from`; or the limit. */
static uint64_t find_next_packet(struct walk *walk, uint64_t bad_offset, uint64_t from)
{
    return magic_field(walk->walker->program) ? find_by_magic(walk, from, walk->limit)
                                              : find_by_size(walk, bad_offset);
}

static bool is_text_byte(uint8_t byte)
{
    return byte >= ' ' ? byte != 0x7F && byte < 0xF8 : byte >= '\t' && byte <= '\r';
}

/* Tells harmless leftovers at the end of a file from damage. */
static enum stretch_kind classify_rest(struct walk *walk, uint64_t offset)
{
    bool zeros = offset > 0, ones = offset > 0;
    bool text = offset == 0 && magic_field(walk->walker->program);
    for (size_t size = 0; (zeros || ones || text) && offset < walk->limit; offset += size) {
        const uint8_t *bytes = view(walk, offset, 1, CHUNK_BYTES, &size);
        if (!bytes)
            return STRETCH_DAMAGE;
        for (size_t i = 0; i < size; i++) {
            zeros &= bytes[i] == 0;
            ones &= bytes[i] == 0xFF;
            text &= is_text_byte(bytes[i]);
        }
    }
    return zeros || ones ? STRETCH_FILL : text ? STRETCH_TEXT : STRETCH_DAMAGE;
}

static void examine_non_packet(struct walk *walk, uint64_t offset, struct stretch *stretch)
{
    struct spur_error *finding = walk->finding;
    const char *path = walk->file->path;
    stretch->end_offset = find_next_packet(walk, offset, offset + 1);
    uint64_t size = stretch->end_offset - offset;
    bool is_last = stretch->end_offset == walk->file->size_bytes;
    stretch->kind = is_last && !walk->broken ? classify_rest(walk, offset) : STRETCH_DAMAGE;
    if (walk->broken)
        return;
    if (stretch->kind == STRETCH_FILL)
        error_set(finding, 0, "%s: byte %" PRIu64 ": ignored %" PRIu64 " bytes of fill", path,
                  offset, size);
    else if (stretch->kind == STRETCH_TEXT)
        error_set(finding, 0, "%s: ignored, since it is text and not a stream", path);
    else
        error_set(finding, finding->code, "%s: byte %" PRIu64 ": %s; skipped %s%" PRIu64 " bytes",
                  path, offset, finding->message, is_last ? "the last " : "", size);
}

/* Either the file was cut, or the size is wrong and more packets follow. */
static void examine_long_packet(struct walk *walk, uint64_t offset, uint64_t next,
                                struct stretch *stretch)
{
    struct packet_head *head = &stretch->head;
    uint64_t room_bits = (next - offset) * 8;
    /* One of the usual size has lost bytes, and as much of its padding may now pass for content. */
    if (next < walk->file->size_bytes && head->total_bytes == walk->walker->last_packet_bytes)
        room_bits =
            MIN(room_bits,
                MAX(head->content_bits - MIN(head->content_bits, head->total_bytes * 8 - room_bits),
                    head->head_bits));
    stretch->end_offset = next;
    stretch->kind = STRETCH_DAMAGED_PACKET;
    stretch->has_all_content = head->content_bits <= room_bits && next < walk->file->size_bytes;

    if (walk->broken) {
        stretch->kind = STRETCH_DAMAGE;
    } else if (next == walk->file->size_bytes) {
        error_set(walk->finding, SPUR_EINVALID,
                  "%s: byte %" PRIu64 ": the file ends inside the packet at byte %" PRIu64
                  ", which should have %" PRIu64 " bytes%s",
                  walk->file->path, next, offset, head->total_bytes,
                  head->content_bits > room_bits ? "; its last events are missing" : "");
        stretch->is_cut = head->content_bits > room_bits;
        head->content_bits = MIN(head->content_bits, room_bits);
    } else {
        /* Sizes that are far out cannot be trusted, and padding would be taken for events. Near
         * ones more likely tell of lost bytes. */
        if (head->content_bits > room_bits &&
            (head->total_bytes / 2 > MAX(next - offset, walk->walker->last_packet_bytes) ||
             head->head_bits > room_bits))
            stretch->kind = STRETCH_DAMAGE;
        head->content_bits = MIN(head->content_bits, room_bits);
        error_set(walk->finding, SPUR_EINVALID,
                  "%s: byte %" PRIu64 ": a packet claims %" PRIu64
                  " bytes, but the next one starts after %" PRIu64 "%s",
                  walk->file->path, offset, head->total_bytes, next - offset,
                  stretch->kind == STRETCH_DAMAGE ? "; skipped it" : "");
    }
}

static void examine_padding(struct walk *walk, uint64_t offset, struct stretch *stretch)
{
    uint64_t usual = walk->walker->last_packet_bytes, next = stretch->end_offset;
    uint64_t content_bytes = (stretch->head.content_bits + 7) / 8;
    if (magic_field(walk->walker->program))
        next =
            find_by_magic(walk, offset + content_bytes, MIN(next + MAGIC_BYTES - 1, walk->limit));
    else if (content_bytes <= usual && usual < stretch->head.total_bytes &&
             has_packet_of_size(walk, offset + usual, usual))
        next = offset + usual;
    if (next < stretch->end_offset || walk->broken)
        examine_long_packet(walk, offset, next, stretch);
}

/* Nothing shows where a second packet would start, and one size alone means that there is no
 * padding. */
static void examine_unsized_file(struct walk *walk, struct stretch *stretch)
{
    stretch_from_head(stretch, 0, walk->limit);
    stretch->has_all_content = true;
    stretch->kind = STRETCH_DAMAGED_PACKET;
    error_set(walk->finding, SPUR_EINVALID, "%s: byte 0: %s; read the whole file as one packet",
              walk->file->path, walk->finding->message);
}

static bool has_slots(struct walker *walker)
{
    if (!walker->slots)
        walker->slots = calloc(walker->program->packet_slot_count + 1, sizeof *walker->slots);
    return walker->slots;
}

void walker_examine(struct walker *walker, const struct data_file *file, uint64_t offset,
                    uint64_t limit, struct stretch *stretch, struct spur_error *finding)
{
    struct walk walk = {walker, file, limit, finding, false};
    if (!has_slots(walker))
        walk.broken = !fail_memory(finding);
    enum head_status status =
        walk.broken ? HEAD_BAD : read_head(&walk, offset, &stretch->head, finding);
    if (status == HEAD_SHORT)
        error_set(finding, SPUR_EINVALID, "the file ends inside a packet's header or context");
    if (status == HEAD_UNSIZED && offset == 0 && !magic_field(walker->program))
        examine_unsized_file(&walk, stretch);
    else if (status != HEAD_OK)
        examine_non_packet(&walk, offset, stretch);
    else if (!stretch_from_head(stretch, offset, limit))
        examine_long_packet(
            &walk, offset,
            find_next_packet(&walk, offset, offset + (stretch->head.head_bits + 7) / 8), stretch);
    else if (may_hide_packets(&stretch->head, walker->last_packet_bytes))
        examine_padding(&walk, offset, stretch);
    walker->last_step_bytes = stretch->end_offset - offset;
    if (stretch_has_packet(stretch))
        walker->last_packet_bytes = walker->last_step_bytes;
}

bool walker_has_magic(const struct walker *walker)
{
    return magic_field(walker->program) != NULL;
}

uint64_t walker_find_packet(struct walker *walker, const struct data_file *file, uint64_t offset,
                            uint64_t limit)
{
    struct spur_error finding;
    struct walk walk = {walker, file, file->size_bytes, &finding, !has_slots(walker)};
    return find_by_magic(&walk, offset, limit);
}

uint64_t walker_find_end(struct walker *walker, const struct data_file *file, uint64_t offset,
                         uint64_t claimed_end)
{
    struct spur_error finding;
    struct walk walk = {walker, file, file->size_bytes, &finding, false};
    const struct ctf_type *field = magic_field(walker->program);
    if (!field || claimed_end == file->size_bytes)
        return claimed_end;
    size_t size;
    uint32_t magic = stored_magic(field);
    const uint8_t *bytes =
        view(&walk, claimed_end, HEAD_GUESS_BYTES, usual_view_bytes(walker), &size);
    if (!bytes || (size >= MAGIC_BYTES && memcmp(bytes, &magic, MAGIC_BYTES) == 0))
        return claimed_end;
    return MIN(find_by_magic(&walk, offset + 1, MIN(claimed_end + MAGIC_BYTES - 1, walk.limit)),
               claimed_end);
}

void walker_close(struct walker *walker)
{
    data_handle_close(&walker->handle);
    free(walker->slots);
    buffer_free(&walker->window);
    *walker = (struct walker){.program = walker->program};
}
