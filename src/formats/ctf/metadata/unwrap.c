/*
 * From the bytes of a metadata file to its text. A metadata packet has this header, in the byte
 * order of its magic number:
 *
 *      0  magic      24  content length in bits    32  compression, encryption, checksum schemes
 *      4  UUID       28  total length in bits      35  major and minor version
 *     20  checksum
 *
 * The text follows at byte 37. Version 2.0 may instead have three reserved bytes and the header's
 * length in bits, with the text at byte 44. In 1.8 the text may be sealed as a data packet's
 * content is (seal.h), but with no cipher.
 *
 * A packet of CTF 1.6 has the magic number of data packets, a stream ID in place of the checksum,
 * and lengths in bytes. Null-terminated strings follow at byte 32.
 */
#include "formats/ctf/metadata/metadata.h"

#include "base/bits.h"
#include "base/encoding.h"
#include "formats/ctf/metadata/firmware.h"
#include "formats/ctf/seal.h"
#include "model/limits.h"

enum {
    PACKET_MAGIC = 0x75D11D57,
    OLD_HEADER_BYTES = 32,
    UUID_AT = 4,
    CHECKSUM_AT = 20,
    CONTENT_BITS_AT = 24,
    TOTAL_BITS_AT = 28,
    SCHEMES_AT = 32,
    MAJOR_AT = 35,
    MINOR_AT = 36,
    HEADER_BYTES = 37,
    HEADER_BITS_AT = 40,
    LONG_HEADER_BYTES = 44,
};

#define OLD_PACKET_MAGIC UINT32_C(0xC1FC1FC1)

struct packets {
    const char *path;
    const uint8_t *data;
    size_t size;
    size_t at; /* the start of the present packet */
    bool big_endian;
    bool is_old; /* of CTF 1.6 */
    struct notices *warnings;
    struct spur_error *error;
};

#define fail_packet(packets, code, format, ...)                                           \
    fail((packets)->error, code, "%s: byte %zu: " format, (packets)->path, (packets)->at, \
         ##__VA_ARGS__)

static uint32_t header_word(const struct packets *packets, size_t offset)
{
    const uint8_t *bytes = packets->data + packets->at + offset;
    return packets->big_endian ? load_be32(bytes) : load_le32(bytes);
}

static struct seal header_seal(const struct packets *packets)
{
    const uint8_t *schemes = packets->data + packets->at + SCHEMES_AT;
    return (struct seal){.compression = schemes[0], .cipher = schemes[1], .checksum = schemes[2]};
}

static bool check_version(const struct packets *packets)
{
    const uint8_t *header = packets->data + packets->at;
    unsigned major = header[MAJOR_AT], minor = header[MINOR_AT];
    struct spur_error line;
    error_set(&line, 0, "%s: byte %zu: the metadata packet has version %u.%u, not 1.8 or 2.0",
              packets->path, packets->at, major, minor);
    if (major != 1 && major != 2)
        return fail(packets->error, SPUR_EUNSUPPORTED, "%s", line.message);
    if (minor != (major == 1 ? 8 : 0) && (!packets->at || minor != packets->data[MINOR_AT])) {
        struct notice breach = notice_of_line(&line, "a wrong version");
        breach.is_breach = true;
        notices_add(packets->warnings, &breach);
    }
    struct seal seal = header_seal(packets);
    if (seal.cipher)
        return fail_packet(packets, SPUR_EUNSUPPORTED,
                           "the metadata packet uses encryption scheme %u, which is not supported",
                           seal.cipher);
    if (major == 2 && seal_is_used(seal))
        return fail_packet(packets, SPUR_EUNSUPPORTED,
                           "a metadata packet of CTF 2 cannot be compressed or checksummed");
    return true;
}

static bool check_header(const struct packets *packets)
{
    uint32_t magic = packets->is_old ? OLD_PACKET_MAGIC : PACKET_MAGIC;
    if (header_word(packets, 0) != magic)
        return fail_packet(packets, SPUR_EINVALID,
                           "the metadata packet has the magic number 0x%08X, not 0x%08X",
                           header_word(packets, 0), magic);
    if (!packets->is_old && !check_version(packets))
        return false;
    if (memcmp(packets->data + packets->at + UUID_AT, packets->data + UUID_AT, CTF_UUID_BYTES) != 0)
        return fail_packet(packets, SPUR_EINVALID,
                           "the metadata packet has another UUID than the first one");
    return true;
}

/* Moves past a packet whose text has been taken, as far as the file has it. */
static bool leave_packet(struct packets *packets, uint32_t content_bytes, uint32_t total_bytes)
{
    size_t left_bytes = packets->size - packets->at;
    if (content_bytes > left_bytes)
        return fail_packet(packets, SPUR_EINVALID,
                           "the file ends after %zu of the metadata packet's %u bytes", left_bytes,
                           content_bytes);
    if (total_bytes > left_bytes)
        notices_warn(packets->warnings, "%s: byte %zu: the last metadata packet lacks its padding",
                     packets->path, packets->at);
    packets->at += MIN(total_bytes, left_bytes);
    return true;
}

static bool take_old_packet(struct packets *packets, struct buffer *out)
{
    uint32_t content_bytes = header_word(packets, CONTENT_BITS_AT);
    uint32_t total_bytes = header_word(packets, TOTAL_BITS_AT);
    if (content_bytes < OLD_HEADER_BYTES || content_bytes > total_bytes)
        return fail_packet(packets, SPUR_EINVALID,
                           "the metadata packet cannot have %u bytes of content in %u",
                           content_bytes, total_bytes);
    const char *packet = (const char *)packets->data + packets->at;
    size_t end = MIN(content_bytes, packets->size - packets->at);
    for (size_t at = OLD_HEADER_BYTES, size; at < end; at += size + 1) {
        size = strnlen(packet + at, end - at);
        buffer_append(out, packet + at, size);
    }
    return leave_packet(packets, content_bytes, total_bytes);
}

static bool unseal(const struct packets *packets, size_t stored_bytes, struct buffer *out,
                   struct spur_error *cause)
{
    const uint8_t *stored = packets->data + packets->at + HEADER_BYTES;
    struct seal seal = header_seal(packets);
    struct seal_digest digest;
    if (!seal_digest_of(seal.checksum, stored, stored_bytes, &digest, cause))
        return false;
    if (seal.checksum && header_word(packets, CHECKSUM_AT) != seal_digest_number(&digest, 32))
        return fail(cause, SPUR_EINVALID, "its checksum does not match its content");
    /* Only a cipher would write to the stored bytes. */
    if (!seal_restore(seal, NULL, (uint8_t *)stored, stored_bytes, false, out, cause))
        return false;
    return out->size <= LIMIT_METADATA_BYTES ||
           fail(cause, SPUR_ELIMIT, "the metadata grows past the limit of %d MiB",
                LIMIT_METADATA_BYTES >> 20);
}

/* Part of a sealed packet cannot be trusted, so it gives all of its text or none. */
static bool take_sealed_text(const struct packets *packets, size_t content_bytes,
                             struct buffer *out)
{
    size_t size_before = out->size;
    struct spur_error cause;
    if (content_bytes > packets->size - packets->at ||
        unseal(packets, content_bytes - HEADER_BYTES, out, &cause))
        return true;
    out->size = size_before;
    return fail_packet(packets, cause.code, "cannot read the metadata packet: %s", cause.message);
}

static bool take_packet(struct packets *packets, struct buffer *out)
{
    uint32_t content_bits = header_word(packets, CONTENT_BITS_AT);
    uint32_t total_bits = header_word(packets, TOTAL_BITS_AT);
    const char *fault = content_bits % 8 || total_bits % 8 ? "is not whole bytes"
                        : content_bits < HEADER_BYTES * 8  ? "is less than its header"
                        : content_bits > total_bits        ? "is more than it can hold"
                                                           : NULL;
    if (fault)
        return fail_packet(packets, SPUR_EINVALID,
                           "the metadata packet has %u bits of content in %u, which %s",
                           content_bits, total_bits, fault);

    const uint8_t *packet = packets->data + packets->at;
    size_t left_bytes = packets->size - packets->at;
    size_t content_bytes = MIN(content_bits / 8, left_bytes);
    /* JSON text has no zero byte, so it cannot be mistaken for the long header's length. */
    bool is_long = packet[MAJOR_AT] == 2 && content_bytes >= LONG_HEADER_BYTES &&
                   header_word(packets, HEADER_BITS_AT) == LONG_HEADER_BYTES * 8;
    size_t header_bytes = is_long ? LONG_HEADER_BYTES : HEADER_BYTES;
    if (!seal_is_used(header_seal(packets)))
        buffer_append(out, packet + header_bytes, content_bytes - header_bytes);
    else if (!take_sealed_text(packets, content_bits / 8, out))
        return false;
    return leave_packet(packets, content_bits / 8, total_bits / 8);
}

static bool take_packets(struct packets *packets, struct buffer *out)
{
    while (packets->size - packets->at >= (packets->is_old ? OLD_HEADER_BYTES : HEADER_BYTES))
        if (!check_header(packets) ||
            !(packets->is_old ? take_old_packet : take_packet)(packets, out))
            return false;
    size_t left_bytes = packets->size - packets->at;
    if (left_bytes == 0)
        return true;
    if (memcmp(packets->data + packets->at, packets->data, MIN(left_bytes, (size_t)UUID_AT)) == 0)
        return fail_packet(packets, SPUR_EINVALID,
                           "the file ends inside the header of a metadata packet");
    notices_warn(packets->warnings, "%s: byte %zu: ignoring what follows the last metadata packet",
                 packets->path, packets->at);
    return true;
}

bool ctf_metadata_unwrap(const char *path, const void *data, size_t size, struct buffer *out,
                         struct notices *warnings, struct spur_error *error)
{
    if (size > LIMIT_METADATA_BYTES)
        return fail(error, SPUR_ELIMIT, "%s: the metadata is larger than the limit of %d MiB", path,
                    LIMIT_METADATA_BYTES >> 20);
    if (firmware_recognise(data, size))
        return firmware_describe(path, data, size, FIRMWARE_CHECKING, out, NULL, error);
    uint32_t magic = size >= 4 ? load_be32(data) : 0;
    bool big_endian = magic == PACKET_MAGIC || magic == OLD_PACKET_MAGIC;
    magic = big_endian ? magic : __builtin_bswap32(magic);
    if (magic == PACKET_MAGIC || magic == OLD_PACKET_MAGIC) {
        struct packets packets = {path,     data, size, 0, big_endian, magic == OLD_PACKET_MAGIC,
                                  warnings, error};
        if (!take_packets(&packets, out))
            return false;
    } else if (!text_decode(path, data, size, out, error)) {
        return false;
    }
    return !out->failed || fail_memory(error);
}
