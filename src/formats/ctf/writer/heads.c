#include "formats/ctf/writer/heads.h"

#include "formats/ctf/decoder/program.h"
#include "tracer/metadata/crc32c.h"

enum presence {
    ALWAYS,
    WITH_CLOCK,
    WITH_SEAL,
    WITH_CHECKSUM,
    IN_1_6,
    NOT_IN_1_6,
    WITH_PADDING,
    WITH_PADDING_IN_1_6,
};

enum {
    ESCAPE_ID_1_6 = UINT16_MAX,
    /* In place of a role: the CRCs and the process instance, which the alignment of the next field
     * makes room for. */
    PADDING = CTF_ROLE_COUNT,
    MOST_PADDING_BYTES = 40,
};

static const struct head_field {
    const char *name;
    uint8_t scope;
    uint8_t role;
    uint8_t size_bytes;
    uint8_t presence;
} fields[] = {
    {"magic", CTF_PACKET_HEADER, CTF_ROLE_MAGIC, 4, ALWAYS},
    {"uuid", CTF_PACKET_HEADER, CTF_ROLE_UUID, CTF_UUID_BYTES, IN_1_6},
    {"stream_id", CTF_PACKET_HEADER, CTF_ROLE_STREAM_CLASS_ID, 4, ALWAYS},
    {NULL, CTF_PACKET_HEADER, PADDING, 0, WITH_PADDING},
    {"stream_instance_id", CTF_PACKET_HEADER, CTF_ROLE_STREAM_ID, 8, NOT_IN_1_6},
    {NULL, CTF_PACKET_CONTEXT, PADDING, 0, WITH_PADDING_IN_1_6},
    {"timestamp_begin", CTF_PACKET_CONTEXT, CTF_ROLE_CLOCK, 8, WITH_CLOCK},
    {"timestamp_end", CTF_PACKET_CONTEXT, CTF_ROLE_END_TICKS, 8, WITH_CLOCK},
    {"content_size", CTF_PACKET_CONTEXT, CTF_ROLE_CONTENT_BITS, 8, ALWAYS},
    {"packet_size", CTF_PACKET_CONTEXT, CTF_ROLE_TOTAL_BITS, 8, ALWAYS},
    {"packet_seq_num", CTF_PACKET_CONTEXT, CTF_ROLE_SEQUENCE_NUMBER, 8, ALWAYS},
    {"events_discarded", CTF_PACKET_CONTEXT, CTF_ROLE_DISCARDED_EVENTS, 8, ALWAYS},
    {"compression_scheme", CTF_PACKET_CONTEXT, CTF_ROLE_COMPRESSION, 1, WITH_SEAL},
    {"encryption_scheme", CTF_PACKET_CONTEXT, CTF_ROLE_CIPHER, 1, WITH_SEAL},
    {"checksum_scheme", CTF_PACKET_CONTEXT, CTF_ROLE_CHECKSUM_SCHEME, 1, WITH_SEAL},
    {"checksum", CTF_PACKET_CONTEXT, CTF_ROLE_CHECKSUM, SEAL_DIGEST_BYTES, WITH_CHECKSUM},
    /* As head_store_event has them. CTF 1.6 has headers of its own. */
    {"id", CTF_EVENT_HEADER, CTF_ROLE_EVENT_CLASS_ID, 4, ALWAYS},
    {"timestamp", CTF_EVENT_HEADER, CTF_ROLE_CLOCK, 8, WITH_CLOCK},
};

static bool has_padding(struct head_form form)
{
    return form.has_crcs || form.has_process;
}

static bool is_present(struct head_form form, const struct head_field *field)
{
    const bool answers[] = {
        [ALWAYS] = true,
        [WITH_CLOCK] = form.has_clock,
        [WITH_SEAL] = seal_is_used(form.seal),
        [WITH_CHECKSUM] = form.seal.checksum,
        [IN_1_6] = form.dialect == CTF_DIALECT_1_6,
        [NOT_IN_1_6] = form.dialect != CTF_DIALECT_1_6,
        [WITH_PADDING] = has_padding(form) && form.dialect != CTF_DIALECT_1_6,
        [WITH_PADDING_IN_1_6] = has_padding(form) && form.dialect == CTF_DIALECT_1_6,
    };
    return answers[field->presence];
}

static struct ctf_type plain_type(enum ctf_layout layout, enum spur_kind kind)
{
    return (struct ctf_type){.shown = {.kind = kind, .base = 10},
                             .layout = layout,
                             .align_bits = 8,
                             .save_slot = CTF_NO_SLOT,
                             .source_slot = CTF_NO_SLOT};
}

static unsigned padding_at(struct head_form form)
{
    unsigned at = 0;
    for (const struct head_field *field = fields;
         !(field->role == PADDING && is_present(form, field)); field++)
        at += is_present(form, field) ? field->size_bytes : 0;
    return at;
}

/* The CRCs end at a power of two, and the process instance takes it to the next. */
static unsigned padding_end(struct head_form form)
{
    return (padding_at(form) + CRCS_BYTES) << form.has_process;
}

static size_t size_of(struct head_form form, const struct head_field *field)
{
    return !is_present(form, field) ? 0
           : field->role == PADDING ? padding_end(form) - padding_at(form)
                                    : field->size_bytes;
}

unsigned head_crcs_at(struct head_form form)
{
    return form.has_crcs ? padding_at(form) : 0;
}

unsigned head_process_at(struct head_form form)
{
    return form.has_process ? padding_at(form) + CRCS_BYTES : 0;
}

struct ctf_type *head_declare(struct head_form form, enum ctf_scope_id scope,
                              const struct layout *more, struct arena *arena)
{
    uint32_t more_count = more ? more->type.member_count : 0;
    struct ctf_type *types = ARENA_ARRAY(arena, struct ctf_type, 1 + COUNT_OF(fields)),
                    *root = types;
    struct ctf_member *members =
        ARENA_ARRAY(arena, struct ctf_member, COUNT_OF(fields) + more_count);
    if (!types || !members)
        return NULL;
    *root = plain_type(CTF_STRUCT, SPUR_KIND_STRUCT);
    root->members = members;
    uint32_t next_align_bits = 8;
    for (const struct head_field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (field->scope != scope || !is_present(form, field))
            continue;
        if (field->role == PADDING) {
            root->align_bits = next_align_bits = 8 * padding_end(form);
            continue;
        }
        struct ctf_type *type = ++types;
        if (field->size_bytes > 8) {
            *type = plain_type(CTF_BYTES, SPUR_KIND_BLOB);
            type->length = field->size_bytes;
        } else {
            *type = plain_type(CTF_FIXED, SPUR_KIND_UNSIGNED);
            type->shown.size_bits = (uint16_t)(8 * field->size_bytes);
        }
        type->align_bits = next_align_bits;
        next_align_bits = 8;
        type->roles = CTF_ROLE_BIT(field->role);
        members[root->member_count++] = (struct ctf_member){.name = field->name, .type = type};
    }
    for (uint32_t i = 0; i < more_count; i++)
        members[root->member_count++] = more->type.members[i];
    return root;
}

size_t head_size_bytes(struct head_form form)
{
    size_t size = 0;
    for (const struct head_field *field = fields; field->scope < CTF_EVENT_HEADER; field++)
        size += size_of(form, field);
    return size;
}

void head_store(struct head_form form, const struct head_values *values, char *out)
{
    struct head_values all = *values;
    all.numbers[CTF_ROLE_MAGIC] = CTF_MAGIC;
    all.numbers[CTF_ROLE_COMPRESSION] = form.seal.compression;
    all.numbers[CTF_ROLE_CIPHER] = form.seal.cipher;
    all.numbers[CTF_ROLE_CHECKSUM_SCHEME] = form.seal.checksum;
    if (form.dialect == CTF_DIALECT_1_6) {
        all.numbers[CTF_ROLE_CONTENT_BITS] = (all.numbers[CTF_ROLE_CONTENT_BITS] + 7) / 8;
        all.numbers[CTF_ROLE_TOTAL_BITS] /= 8;
    }
    for (const struct head_field *field = fields; field->scope < CTF_EVENT_HEADER; field++) {
        uint8_t word[MOST_PADDING_BYTES] = {0};
        if (field->role == PADDING)
            store_le64(word + CRCS_BYTES, all.process_instance);
        else
            store_le64(word, all.numbers[field->role]);
        const uint8_t *bytes = field->role == CTF_ROLE_UUID       ? all.uuid
                               : field->role == CTF_ROLE_CHECKSUM ? all.digest.bytes
                                                                  : word;
        if (is_present(form, field))
            out = mempcpy(out, bytes, size_of(form, field));
    }
}

void head_store_crcs(struct head_form form, char *head, const struct buffer *context,
                     const struct buffer *content)
{
    unsigned at = head_crcs_at(form);
    uint8_t *bytes = (uint8_t *)head;
    crc_store(bytes, at, CRC_OF_CONTENT, spur_crc32c(0, content->data, content->size));
    uint32_t crc = crc32c_of_head(bytes, head_size_bytes(form), at);
    crc_store(bytes, at, CRC_OF_HEAD, spur_crc32c(crc, context->data, context->size));
}

char *head_store_type_2(const struct event_head *head, uint64_t ticks, uint64_t previous_ticks,
                        char *out)
{
    bool is_compact = head->id < ESCAPE_ID_1_6 && !head->has_missing && ticks >= previous_ticks &&
                      ticks - previous_ticks <= UINT32_MAX;
    /* The compact time comes first even so, and must not make the reader's clock wrap. */
    store_le64(out, (uint32_t)(is_compact ? ticks : previous_ticks) |
                        (uint64_t)(is_compact ? head->id : ESCAPE_ID_1_6) << 32);
    if (is_compact)
        return out + 6;
    store_le64(out + 6, ticks);
    store_le64(out + 14, head->id);
    return put_literal(out + 18, head->missing);
}
