/* The types that CTF 1.6 metadata need not declare, and the headers that are built from them. */
#include "base/bits.h"
#include "formats/ctf/metadata/ctf16.h"

enum {
    WORD_SIZED = 0,
    MOST_HEADER_FIELDS = 3,
};

static const struct scalar_name {
    const char *name;
    enum spur_kind kind;
    unsigned size_bits;
} scalar_names[] = {
    {"char", SPUR_KIND_SIGNED, 8},
    {"unsigned char", SPUR_KIND_UNSIGNED, 8},
    {"short", SPUR_KIND_SIGNED, 16},
    {"unsigned short", SPUR_KIND_UNSIGNED, 16},
    {"int", SPUR_KIND_SIGNED, 32},
    {"unsigned int", SPUR_KIND_UNSIGNED, 32},
    {"unsigned", SPUR_KIND_UNSIGNED, 32},
    {"uint", SPUR_KIND_UNSIGNED, 32},
    {"unsigned uint", SPUR_KIND_UNSIGNED, 32},
    {"long", SPUR_KIND_SIGNED, WORD_SIZED},
    {"unsigned long", SPUR_KIND_UNSIGNED, WORD_SIZED},
    {"float", SPUR_KIND_FLOAT, 32},
    {"double", SPUR_KIND_FLOAT, 64},
};

struct header_field {
    const char *name;
    unsigned size_bits;
    const struct value *length; /* of an array, else NULL */
};

struct header {
    const char *name;
    struct header_field fields[MOST_HEADER_FIELDS];
};

static const struct value field_count = {.kind = VALUE_NAME, .text = "NR_FIELDS"};
static const struct value uuid_length = {.kind = VALUE_NUMBER, .number = CTF_UUID_BYTES};

static const struct header event_headers[] = {
    {"struct event_header_1", {{"id", 5, NULL}, {"timestamp", 27, NULL}}},
    {"struct event_header_2", {{"timestamp", 32, NULL}, {"id", 16, NULL}}},
    {"struct event_header_1_ext",
     {{"id", 32, NULL}, {"timestamp", 64, NULL}, {"missing_fields", 1, &field_count}}},
    {"struct event_header_2_ext",
     {{"timestamp", 64, NULL}, {"id", 32, NULL}, {"missing_fields", 1, &field_count}}},
};

static const struct draft *make_scalar(struct builder *builder, uint32_t at, enum spur_kind kind,
                                       uint64_t size_bits)
{
    struct draft *draft =
        check_scalar_size(builder, at, size_bits) ? draft_new(builder, at, CTF_FIXED, kind) : NULL;
    if (!draft)
        return NULL;
    draft->type.shown.size_bits = (uint16_t)size_bits;
    draft->type.align_bits = size_bits % 8 ? 1 : 8;
    draft->native_order = true;
    return draft;
}

static const struct draft *make_header(struct ctf16 *parser, uint32_t at,
                                       const struct header *header)
{
    struct builder *builder = parser->tsdl.builder;
    struct draft *draft = draft_new(builder, at, CTF_STRUCT, SPUR_KIND_STRUCT);
    if (!draft)
        return NULL;
    draft->type.align_bits = 8;
    for (size_t i = 0; i < MOST_HEADER_FIELDS && header->fields[i].name; i++) {
        const struct header_field *field = &header->fields[i];
        struct draft_member member = {
            .name = builder_intern(builder, field->name, strlen(field->name)),
            .type = make_scalar(builder, at, SPUR_KIND_UNSIGNED, field->size_bits),
            .at = at,
        };
        if (member.type && field->length)
            member.type = ctf16_make_array(parser, member.type, field->length);
        if (!member.name || !member.type || !ctf16_add_member(builder, draft, member))
            return NULL;
    }
    return draft;
}

/* Returns the N of "intN_t", or 0. */
static unsigned size_in_name(const char *name)
{
    if (strncmp(name, "int", strlen("int")) != 0)
        return 0;
    const char *digits = name + strlen("int");
    if (*digits < '1' || *digits > '9')
        return 0;
    char *rest;
    unsigned long size_bits = strtoul(digits, &rest, 10);
    return size_bits <= 64 && strcmp(rest, "_t") == 0 ? (unsigned)size_bits : 0;
}

const struct draft *ctf16_find_type(struct ctf16 *parser, uint32_t at, const struct symbol *name)
{
    struct builder *builder = parser->tsdl.builder;
    if (name->alias)
        return name->alias;
    bool is_unsigned = name->text[0] == 'u';
    unsigned size_bits = size_in_name(name->text + is_unsigned);
    if (size_bits)
        return make_scalar(builder, at, is_unsigned ? SPUR_KIND_UNSIGNED : SPUR_KIND_SIGNED,
                           size_bits);
    for (size_t i = 0; i < COUNT_OF(scalar_names); i++) {
        const struct scalar_name *scalar = &scalar_names[i];
        if (strcmp(scalar->name, name->text) == 0)
            return make_scalar(builder, at, scalar->kind,
                               scalar->size_bits == WORD_SIZED ? parser->word_bits
                                                               : scalar->size_bits);
    }
    for (size_t i = 0; i < COUNT_OF(event_headers); i++)
        if (strcmp(event_headers[i].name, name->text) == 0)
            return make_header(parser, at, &event_headers[i]);
    return NULL;
}

const struct draft *ctf16_packet_header(struct ctf16 *parser)
{
    static const struct header header = {
        NULL, {{"magic", 32, NULL}, {"trace_uuid", 8, &uuid_length}, {"stream_id", 32, NULL}}};
    return make_header(parser, 0, &header);
}

/* A variant whose option for every ID below the escape is empty, as CTF 1.8 would write it. */
static const struct draft *make_extension(struct builder *builder, const struct draft_member *id,
                                          const struct draft *extended)
{
    uint64_t escape = bit_mask(id->type->type.shown.size_bits);
    struct draft *variant = draft_new(builder, id->at, CTF_VARIANT, SPUR_KIND_VARIANT);
    struct location *source = SCRATCH_NEW(builder, struct location);
    const struct symbol **names = SCRATCH_NEW(builder, const struct symbol *);
    struct draft_member nothing = {.type = draft_new(builder, id->at, CTF_NULL, SPUR_KIND_NULL)};
    struct draft_member more = {.type = extended, .at = extended->at};
    if (!variant || !source || !names || !nothing.type)
        return NULL;
    *names = id->name;
    *source = (struct location){
        .start = START_AT_STRUCTURE, .at = id->at, .name_count = 1, .names = names};
    variant->source = source;
    bool made = member_add_range(builder, &nothing, (struct range){0, escape - 1}) &&
                member_add_range(builder, &more, (struct range){escape, escape}) &&
                draft_add_member(builder, variant, nothing) &&
                draft_add_member(builder, variant, more);
    return made ? variant : NULL;
}

const struct draft *ctf16_event_header(struct ctf16 *parser, const struct draft *compact,
                                       const struct draft *extended)
{
    struct builder *builder = parser->tsdl.builder;
    if (!extended)
        return compact;
    struct draft *header = draft_new(builder, compact->at, CTF_STRUCT, SPUR_KIND_STRUCT);
    if (!header)
        return NULL;
    header->type.align_bits = compact->type.align_bits;
    const struct draft_member *id = NULL;
    for (uint32_t i = 0; i < compact->type.member_count; i++) {
        const struct draft_member *member = &compact->members->items[i];
        if (strcmp(member->shown_name, "id") == 0)
            id = member;
        if (!draft_add_member(builder, header, *member))
            return NULL;
    }
    if (!id || !type_is_integer(&id->type->type) || id->type->type.shown.size_bits > 64) {
        builder_report(builder, SPUR_EINVALID, compact->at,
                       "an event header with an extended form needs an integer 'id'");
        return NULL;
    }
    struct draft_member extension = {
        .shown_name = "extended", .type = make_extension(builder, id, extended), .at = id->at};
    return extension.type && draft_add_member(builder, header, extension) ? header : NULL;
}
