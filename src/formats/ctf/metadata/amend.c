#include "formats/ctf/metadata/amend.h"

#include "formats/ctf/metadata/draft.h"

static bool is_fixed_integer(const struct ctf_type *type)
{
    return type->layout == CTF_FIXED && type->shown.flavor != FLAVOR_BIT_MAP &&
           (type->shown.kind == SPUR_KIND_UNSIGNED || type->shown.kind == SPUR_KIND_SIGNED);
}

static bool can_hold_digest(const struct ctf_type *type)
{
    if (type->layout != CTF_BYTES && type->layout != CTF_ARRAY)
        return is_fixed_integer(type);
    if (type->source_slot != CTF_NO_SLOT || type->length == 0)
        return false;
    if (type->layout == CTF_BYTES)
        return true;
    const struct ctf_type *element = type->members[0].type;
    return is_fixed_integer(element) && element->shown.size_bits == 8 && !element->unit_bits;
}

static struct ctf_type *find_plain_member(const struct ctf_type *root, const char *name)
{
    for (uint32_t i = 0; root && i < root->member_count; i++)
        if (strcmp(root->members[i].name, name) == 0 && !root->members[i].type->roles)
            return root->members[i].type;
    return NULL;
}

static bool mark_number(const struct ctf_type *root, const char *name, enum ctf_role role)
{
    struct ctf_type *type = find_plain_member(root, name);
    if (!type || !type_is_integer(type) || type->shown.size_bits > 64)
        return false;
    type->roles = CTF_ROLE_BIT(role);
    return true;
}

void schema_find_named_fields(struct ctf_schema *schema)
{
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        struct ctf_stream_class *class = &schema->stream_classes[i];
        const struct ctf_type *root = class->packet_context.root;
        mark_number(root, "cpu_id", CTF_ROLE_CPU);
        mark_number(root, "compression_scheme", CTF_ROLE_COMPRESSION);
        mark_number(root, "encryption_scheme", CTF_ROLE_CIPHER);
        bool is_checked = mark_number(root, "checksum_scheme", CTF_ROLE_CHECKSUM_SCHEME);
        struct ctf_type *digest = find_plain_member(root, "checksum");
        if (digest && (is_checked || schema->dialect == CTF_DIALECT_1_6) && can_hold_digest(digest))
            digest->roles = CTF_ROLE_BIT(CTF_ROLE_CHECKSUM);
        if (ctf_is_older_dialect(schema))
            schema_hide_seal_fields(class);
    }
}

bool schema_hide_seal_fields(struct ctf_stream_class *class)
{
    struct ctf_type *root = class->packet_context.root;
    if (!root)
        return false;
    struct member *shown = (struct member *)root->shown.members;
    uint32_t count_before = root->shown.member_count;
    root->shown.member_count = 0;
    for (uint32_t i = 0; i < root->member_count; i++) {
        const struct ctf_member *member = &root->members[i];
        member->type->hidden |= (member->type->roles & CTF_SEAL_ROLES) != 0;
        if (!member->type->hidden)
            shown[root->shown.member_count++] = (struct member){member->name, &member->type->shown};
    }
    return root->shown.member_count < count_before;
}

static void set_order(struct ctf_type *type, bool big_endian)
{
    if (!type)
        return;
    if (type->native_order)
        type->big_endian = big_endian;
    set_order(type->inline_length, big_endian);
    for (uint32_t i = 0; i < type->member_count; i++)
        set_order(type->members[i].type, big_endian);
}

void schema_set_native_order(struct ctf_schema *schema, bool big_endian)
{
    set_order(schema->packet_header.root, big_endian);
    for (size_t i = 0; i < schema->stream_class_count; i++) {
        const struct ctf_stream_class *stream = &schema->stream_classes[i];
        set_order(stream->packet_context.root, big_endian);
        set_order(stream->event_header.root, big_endian);
        set_order(stream->common_context.root, big_endian);
        for (size_t j = 0; j < stream->event_class_count; j++)
            set_order(stream->event_classes[j].payload.root, big_endian);
    }
}
