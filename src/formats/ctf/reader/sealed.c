#include "formats/ctf/reader/sealed.h"

#include <inttypes.h>

#include "base/bits.h"
#include "formats/ctf/decoder/scalar.h"
#include "model/limits.h"

/* An integer of more than 64 bits holds the digest's leading bytes as a big-endian number. */
static bool wide_number_matches(const struct spur_value *number, const struct seal_digest *digest)
{
    unsigned field_bits = number->type->size_bits, used_bits = MIN(field_bits, digest->size * 8u);
    for (unsigned bit = 0; bit < field_bits; bit++) {
        unsigned from_top = used_bits - 1 - bit;
        bool expected = bit < used_bits && digest->bytes[from_top / 8] << from_top % 8 & 0x80;
        if ((number->as.bytes[bit / 8] >> bit % 8 & 1) != expected)
            return false;
    }
    return true;
}

static bool bytes_match(const struct ctf_type *field, uintptr_t origin, uint64_t position,
                        const struct seal_digest *digest)
{
    const struct ctf_type *byte = field->layout == CTF_ARRAY ? field->members[0].type : field;
    uint64_t stride_bits = byte == field ? 8 : MAX(byte->align_bits, 8);
    for (size_t i = 0; i < MIN(field->length, digest->size); i++, position += stride_bits)
        if (load_bits(byte_at(origin, position), position % 8, 8, byte->big_endian) !=
            digest->bytes[i])
            return false;
    return true;
}

static bool check_digest(const struct packet_head *head, const uint8_t *packet,
                         const struct seal_digest *digest, struct spur_error *cause)
{
    const struct ctf_type *field = head->stream->checksum_field;
    if (!field)
        return fail(cause, SPUR_EINVALID, "it has a checksum scheme, but no field 'checksum'");
    unsigned size_bits = field->shown.size_bits;
    bool matches;
    if (field->layout != CTF_FIXED) {
        matches = bytes_match(field, (uintptr_t)packet, head->checksum, digest);
    } else if (size_bits <= 64) {
        matches = (head->checksum & bit_mask(size_bits)) == seal_digest_number(digest, size_bits);
    } else {
        struct arena arena = {0};
        struct spur_value number;
        if (!scalar_load_fixed(field, (uintptr_t)packet, head->checksum, &arena, &number))
            return fail_memory(cause);
        matches = wide_number_matches(&number, digest);
        arena_free(&arena);
    }
    return matches || fail(cause, SPUR_EINVALID, "its checksum does not match its content");
}

static bool unseal(const struct packet_head *head, const struct seal_key *key, uint8_t *packet,
                   size_t size, bool is_cut, struct buffer *restored, struct spur_error *cause)
{
    size_t head_bytes = (head->head_bits + 7) / 8;
    struct seal_digest digest;
    if (head->seal.checksum && !is_cut &&
        (!seal_digest_of(head->seal.checksum, packet + head_bytes, size - head_bytes, &digest,
                         cause) ||
         !check_digest(head, packet, &digest, cause)))
        return false;
    if (!seal_changes_bytes(head->seal))
        return true;
    restored->size = 0;
    buffer_append(restored, packet, head_bytes);
    if (restored->failed)
        return fail_memory(cause);
    return seal_restore(head->seal, key, packet + head_bytes, size - head_bytes, is_cut, restored,
                        cause);
}

bool sealed_packet_open(struct walker *walker, const struct data_file *file, uint64_t offset,
                        const struct packet_head *head, bool is_cut, struct buffer *restored,
                        struct spur_error *error)
{
    uint64_t size = (head->content_bits + 7) / 8;
    uint8_t *packet = NULL;
    struct spur_error cause;
    bool opened;
    if (size - (head->head_bits + 7) / 8 > LIMIT_SEALED_BYTES)
        opened = seal_fail_size(&cause);
    else if (!(packet = malloc(size + READ_SLACK_BYTES)))
        opened = fail_memory(&cause);
    else
        opened = data_handle_read(&walker->handle, file, offset, packet, size, &cause) &&
                 unseal(head, walker->program->key, packet, size, is_cut, restored, &cause);
    free(packet);
    return opened || fail(error, cause.code, "%s: byte %" PRIu64 ": skipped a packet: %s",
                          file->path, offset, cause.message);
}
