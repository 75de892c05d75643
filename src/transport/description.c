#include "transport/description.h"

#include <zlib.h>

#include "base/bits.h"
#include "base/file.h"
#include "formats/ctf/metadata/firmware.h"
#include "formats/ctf/metadata/metadata.h"
#include "tracer/metadata/crc32c.h"
#include "transport/bounds.h"

bool description_parse(struct description *description, const char *name, const void *text,
                       size_t size, struct spur_error *error)
{
    description_free(description);
    /* Whoever reads the trace is warned. */
    struct notices warnings = {0};
    description->schema = ctf_metadata_parse(name, text, size, &warnings, error);
    notices_free(&warnings);
    if (!description->schema)
        return false;
    if (program_compile(description->schema, &description->trace, &description->arena,
                        &description->program) &&
        (description->slots = ARENA_ARRAY(&description->arena, struct slot,
                                          description->program.packet_slot_count + 1)))
        return true;
    description_free(description);
    return fail_memory(error);
}

void description_free(struct description *description)
{
    ctf_schema_free(description->schema);
    arena_free(&description->arena);
    *description = (struct description){0};
}

static bool has_role(const struct ctf_type *type, uint32_t roles)
{
    for (uint32_t i = 0; type && i < type->member_count; i++)
        if (has_role(type->members[i].type, roles))
            return true;
    return type && type->roles & roles;
}

bool description_has_sizes(const struct description *description)
{
    const struct ctf_schema *schema = description->schema;
    for (size_t i = 0; i < schema->stream_class_count; i++)
        if (!has_role(schema->stream_classes[i].packet_context.root,
                      CTF_ROLE_BIT(CTF_ROLE_TOTAL_BITS) | CTF_ROLE_BIT(CTF_ROLE_CONTENT_BITS)))
            return false;
    return schema->stream_class_count;
}

enum head_status description_read_head(const struct description *description, const uint8_t *bytes,
                                       size_t size, struct packet_head *head,
                                       struct spur_error *cause)
{
    struct head_request request = {.program = &description->program,
                                   .bytes = bytes,
                                   .size = MIN(size, MOST_HEAD_BYTES),
                                   .slots = description->slots};
    enum head_status status = packet_read_head(&request, head, cause);
    if (status == HEAD_BAD || (status == HEAD_OK && head->total_bytes <= MOST_PACKET_BYTES))
        return status;
    error_set(cause, SPUR_EINVALID, "a packet's head is cut short, or gives no size up to %d MiB",
              MOST_PACKET_BYTES >> 20);
    return status == HEAD_SHORT && size < MOST_HEAD_BYTES ? HEAD_SHORT : HEAD_BAD;
}

/* Changing a head */

struct search {
    enum ctf_role role;
    uint64_t position_bits;
    const struct ctf_type *found;
};

/* Returns false where it stops: at the field, or at one whose size depends on the data. */
static bool step_over(const struct ctf_type *type, struct search *search)
{
    if (!type)
        return true;
    search->position_bits += -search->position_bits & (type->align_bits - 1);
    bool is_static = type->source_slot == CTF_NO_SLOT && type->length <= MOST_HEAD_BYTES;
    if (type->layout == CTF_FIXED && type->roles & CTF_ROLE_BIT(search->role)) {
        search->found = type;
        return false;
    }
    if (type->layout == CTF_FIXED || (type->layout == CTF_BYTES && is_static)) {
        search->position_bits +=
            type->layout == CTF_FIXED ? type->shown.size_bits : type->length * 8;
        return true;
    }
    bool is_array =
        type->layout == CTF_ARRAY && is_static && type->members[0].type->layout == CTF_FIXED;
    if (type->layout != CTF_STRUCT && !is_array)
        return false;
    for (uint64_t i = 0; i < (is_array ? type->length : type->member_count); i++)
        if (!step_over(type->members[is_array ? 0 : i].type, search))
            return false;
    return true;
}

bool description_set(const struct description *description, uint64_t stream_class_id,
                     uint8_t *bytes, enum ctf_role role, uint64_t value)
{
    const struct ctf_schema *schema = description->schema;
    if (!schema || ctf_is_older_dialect(schema))
        return false;
    struct search search = {.role = role};
    if (step_over(schema->packet_header.root, &search))
        for (size_t i = 0; i < schema->stream_class_count; i++)
            if (schema->stream_classes[i].id == stream_class_id)
                step_over(schema->stream_classes[i].packet_context.root, &search);
    const struct ctf_type *field = search.found;
    if (!field || field->reversed_bits || search.position_bits % 8 || field->shown.size_bits % 8)
        return false;
    size_t size = field->shown.size_bits / 8;
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[search.position_bits / 8 + (field->big_endian ? size - 1 - i : i)] = (uint8_t)value;
    return true;
}

void description_renew_crcs(const struct description *description, uint8_t *bytes,
                            uint64_t head_bits, bool is_emptied)
{
    size_t at = description->schema ? description->schema->crcs_at : 0;
    if (!at)
        return;
    if (is_emptied)
        crc_store(bytes, at, CRC_OF_CONTENT, spur_crc32c(0, bytes, 0));
    crc_store(bytes, at, CRC_OF_HEAD, crc32c_of_head(bytes, (head_bits + 7) / 8, at));
}

bool given_metadata_load(struct given_metadata *given, const char *path, struct spur_error *error)
{
    given->path = path;
    if (!file_load(path, MOST_METADATA_BYTES, &given->text, error) ||
        !description_parse(&given->description, path, given->text.data, given->text.size, error))
        return false;
    given->hash = (uint32_t)crc32_z(0, (const uint8_t *)given->text.data, given->text.size);
    if (!firmware_recognise(given->text.data, given->text.size))
        return true;
    struct buffer file = given->text;
    struct firmware firmware = {0};
    given->text = (struct buffer){0};
    bool is_described = firmware_describe(path, file.data, file.size, FIRMWARE_STORING,
                                          &given->text, &firmware, error);
    given->hash = load_le32(firmware.build_id);
    buffer_free(&file);
    return is_described;
}

void given_metadata_free(struct given_metadata *given)
{
    buffer_free(&given->text);
    description_free(&given->description);
}
