#include "transport/admission.h"

#include "base/bits.h"

#define WRONG_KEY "they were not made with this key; give the sender the same --key-file"

static enum admission_result refuse(struct spur_error *cause, const char *clause)
{
    error_set(cause, SPUR_EINVALID, "%s", clause);
    return REFUSED;
}

static enum admission_result result_of(enum replay_verdict verdict, struct spur_error *cause)
{
    if (verdict != FRAME_IS_UNNOTED)
        return verdict == FRAME_IS_NEW        ? ADMITTED
               : verdict == FRAME_IS_REPEATED ? DROPPED_REPEAT
                                              : DROPPED_REPLAY;
    error_set_errno(cause, "they cannot be noted in " REPLAYS_FILE);
    return REFUSED;
}

static enum admission_result admit_encrypted(struct admission *admission, struct frame *frame,
                                             uint8_t *bytes, struct spur_error *cause)
{
    if (!admission)
        return refuse(cause, "they are encrypted; give the sender's --key-file");
    if (frame->header.payload_bytes < FRAME_TRAILER_BYTES)
        return refuse(cause, WRONG_KEY);
    size_t payload_bytes = frame->header.payload_bytes - FRAME_TRAILER_BYTES;
    if (!security_decrypt(admission->security, bytes, FRAME_HEADER_BYTES + payload_bytes))
        return refuse(cause, WRONG_KEY);
    frame->header = frame_read_header(bytes);
    frame->header.payload_bytes = (uint16_t)payload_bytes;
    const uint8_t *trailer = frame->payload + payload_bytes;
    return result_of(
        replays_take(&admission->replays, trailer, load_le64(trailer + FRAME_SERIES_BYTES)), cause);
}

/* Only its packets are numbered, and only if its identity is unique do those numbers ever end. */
static enum admission_result admit_signed(struct admission *admission, const struct frame *frame,
                                          struct spur_error *cause)
{
    const struct frame_header *header = &frame->header;
    if (!security_verify(admission->security, frame->start,
                         FRAME_HEADER_BYTES + header->payload_bytes))
        return refuse(cause, WRONG_KEY);
    if (!admission->takes_signed)
        return refuse(cause, "they are only signed, so anyone can read and replay them; upgrade "
                             "the sender, or use spur collect --accept-signed");
    if (!(header->flags & FRAME_UNIQUE))
        return ADMITTED;
    uint8_t identity[FRAME_SERIES_BYTES] = {0};
    memcpy(identity, frame->start + offsetof(struct frame_header, sender), sizeof header->sender);
    return result_of(replays_take_shared(&admission->replays, identity, header->sequence), cause);
}

enum admission_result admit_frame(struct admission *admission, struct frame *frame, uint8_t *bytes,
                                  struct spur_error *cause)
{
    struct frame_header *header = &frame->header;
    if (header->version != FRAME_VERSION || header->flags & FRAME_RESERVED)
        return refuse(cause, "they are of a later protocol; use a newer spur");
    if (header->flags & FRAME_ENCRYPTED)
        return admit_encrypted(admission, frame, bytes, cause);
    bool is_signed = header->flags & FRAME_SIGNED && header->payload_bytes >= FRAME_SIGNATURE_BYTES;
    header->payload_bytes -= is_signed ? FRAME_SIGNATURE_BYTES : 0;
    if (!admission)
        return ADMITTED;
    return is_signed ? admit_signed(admission, frame, cause) : refuse(cause, WRONG_KEY);
}
