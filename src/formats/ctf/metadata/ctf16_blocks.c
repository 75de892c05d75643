/* The top level of CTF 1.6: its trace, stream and event blocks, and the roles of special names. */
#include "formats/ctf/metadata/compile.h"
#include "formats/ctf/metadata/ctf16.h"
#include "formats/ctf/metadata/dialects.h"
#include "formats/ctf/metadata/properties.h"

#include <inttypes.h>

static bool parse_trace(struct ctf16 *parser, uint32_t at)
{
    enum {
        MAJOR,
        MINOR,
        UUID,
        WORD_SIZE,
        COUNT
    };
    static const char *const names[COUNT] = {"major", "minor", "uuid", "word_size"};
    struct tsdl *tsdl = &parser->tsdl;
    struct ctf_schema *schema = tsdl->builder->schema;
    struct value values[COUNT];
    uint64_t major = 1, minor = 6;
    if (tsdl->has_trace)
        return reject(tsdl->builder, at, "there is already a trace block");
    tsdl->has_trace = true;
    if (!ctf16_parse_block(parser, names, COUNT, values) ||
        !value_unsigned(tsdl, &values[MAJOR], &major) ||
        !value_unsigned(tsdl, &values[MINOR], &minor) ||
        !value_unsigned(tsdl, &values[WORD_SIZE], &parser->word_bits) ||
        !check_scalar_size(tsdl->builder, values[WORD_SIZE].at, parser->word_bits))
        return false;
    if (major != 1 || minor != 6)
        builder_warn(tsdl->builder, at,
                     "the trace has version %" PRIu64 ".%" PRIu64 ", but the syntax of 1.6", major,
                     minor);
    schema->has_uuid = values[UUID].kind != VALUE_ABSENT;
    return value_uuid(tsdl, &values[UUID], schema->uuid, &schema->identity);
}

static bool read_scope(struct ctf16 *parser, const struct value *value, const struct draft **out)
{
    *out = value->type;
    return value->kind == VALUE_ABSENT || (*out && (*out)->type.layout == CTF_STRUCT) ||
           reject(parser->tsdl.builder, value->at, "'%s' must be a structure", value->subject);
}

static bool require_size(struct ctf16 *parser, const struct draft_stream *stream, const char *text)
{
    struct builder *builder = parser->tsdl.builder;
    const struct symbol *name = builder_intern(builder, text, strlen(text));
    const struct draft *context = stream->packet_context;
    return (name && context && members_find(builder, context->members, name) != NO_MEMBER) ||
           reject(builder, stream->at, "the stream's packet context lacks '%s'", text);
}

static bool parse_stream(struct ctf16 *parser, uint32_t at)
{
    enum {
        ID,
        HEADER,
        EXTENDED_HEADER,
        EVENT_CONTEXT,
        PACKET_CONTEXT,
        COUNT
    };
    static const char *const names[COUNT] = {"id", "event.header_type", "event.header_type_ext",
                                             "event.context_type", "packet.context_type"};
    struct builder *builder = parser->tsdl.builder;
    struct value values[COUNT];
    struct draft_stream stream = {.at = at};
    return ctf16_parse_block(parser, names, COUNT, values) &&
           value_unsigned(&parser->tsdl, &values[ID], &stream.class.id) &&
           read_scope(parser, &values[EVENT_CONTEXT], &stream.common_context) &&
           read_scope(parser, &values[PACKET_CONTEXT], &stream.packet_context) &&
           require_size(parser, &stream, "content_size") &&
           require_size(parser, &stream, "packet_size") && builder_add_stream(builder, &stream) &&
           (VECTOR_PUSH(&parser->headers,
                        (struct header_names){values[HEADER], values[EXTENDED_HEADER]}) ||
            reject_memory(builder));
}

static bool parse_event(struct ctf16 *parser, uint32_t at)
{
    enum {
        NAME,
        ID,
        STREAM,
        FIELDS,
        COUNT
    };
    static const char *const names[COUNT] = {"name", "id", "stream", "fields"};
    struct tsdl *tsdl = &parser->tsdl;
    struct value values[COUNT];
    struct draft_event event = {.at = at, .class.log_level = CTF_NO_LOG_LEVEL};
    if (!ctf16_parse_block(parser, names, COUNT, values))
        return false;
    event.has_stream_id = values[STREAM].kind != VALUE_ABSENT;
    return value_text(tsdl, &values[NAME], &event.class.identity.name) &&
           value_unsigned(tsdl, &values[ID], &event.class.id) &&
           value_unsigned(tsdl, &values[STREAM], &event.stream_id) &&
           read_scope(parser, &values[FIELDS], &event.payload) &&
           builder_add_event(tsdl->builder, &event);
}

static bool parse_top_level(struct ctf16 *parser)
{
    static bool (*const blocks[KEYWORD_COUNT])(struct ctf16 *,
                                               uint32_t) = {[KEYWORD_TRACE] = parse_trace,
                                                            [KEYWORD_STREAM] = parse_stream,
                                                            [KEYWORD_EVENT] = parse_event};
    struct lexer *lexer = &parser->tsdl.lexer;
    for (struct token first; (first = lexer->token).kind != TOKEN_END;) {
        if (lexer_accept(lexer, ';'))
            continue;
        if (blocks[first.keyword])
            lexer_advance(lexer);
        if (blocks[first.keyword]
                ? !blocks[first.keyword](parser, first.at) || !lexer_expect(lexer, ';')
                : !ctf16_parse_declaration(parser))
            return false;
    }
    return parser->tsdl.builder->streams.count || parser->tsdl.builder->events.count == 0 ||
           reject(parser->tsdl.builder, lexer->token.at, "the metadata has no stream block");
}

/* A header is named by a typedef, or as a structure without the word "struct". */
static bool find_header(struct ctf16 *parser, struct value value, const struct draft **out)
{
    struct tsdl *tsdl = &parser->tsdl;
    if (value.kind == VALUE_NAME) {
        const struct symbol *name = tsdl_join(tsdl, NULL, "", value.text);
        const struct symbol *keyword = tsdl_join(tsdl, NULL, "", "struct");
        const struct symbol *tagged = keyword ? tsdl_join(tsdl, keyword, " ", value.text) : NULL;
        if (!name || !tagged)
            return false;
        value.type = name->alias ? name->alias : ctf16_find_type(parser, value.at, tagged);
        if (!value.type)
            return reject(tsdl->builder, value.at, "there is no structure '%s'", value.text);
    }
    return read_scope(parser, &value, out);
}

/* The two standard headers reserve their highest ID, even if the stream names no extended one. */
static void imply_extended_header(struct header_names *names)
{
    static const char *const pairs[][2] = {{"event_header_1", "event_header_1_ext"},
                                           {"event_header_2", "event_header_2_ext"}};
    if (names->extended.kind != VALUE_ABSENT || names->compact.kind != VALUE_NAME)
        return;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (strcmp(names->compact.text, pairs[i][0]) == 0) {
            names->extended = names->compact;
            names->extended.text = pairs[i][1];
        }
    }
}

static bool make_headers(struct ctf16 *parser)
{
    struct builder *builder = parser->tsdl.builder;
    for (size_t i = 0; i < parser->headers.count; i++) {
        struct header_names *names = &parser->headers.items[i];
        struct draft_stream *stream = &builder->streams.items[i];
        const struct draft *compact, *extended;
        imply_extended_header(names);
        if (!find_header(parser, names->compact, &compact) ||
            !find_header(parser, names->extended, &extended))
            return false;
        if (extended && !compact)
            return reject(builder, names->extended.at, "'header_type_ext' needs a 'header_type'");
        if (compact && !(stream->event_header = ctf16_event_header(parser, compact, extended)))
            return false;
    }
    builder->packet_header = ctf16_packet_header(parser);
    return builder->packet_header != NULL;
}

static bool is_in_extended_header(const struct compiler *compiler)
{
    return compiler->depth == 3 && compiler->frames[1].type->layout == CTF_VARIANT;
}

/* Returns CTF_ROLE_COUNT for an ordinary field. */
static enum ctf_role find_role(const struct compiler *compiler)
{
    static const struct {
        enum ctf_scope_id scope;
        enum ctf_role role;
        const char *name;
    } names[] = {
        {CTF_PACKET_HEADER, CTF_ROLE_MAGIC, "magic"},
        {CTF_PACKET_HEADER, CTF_ROLE_UUID, "trace_uuid"},
        {CTF_PACKET_HEADER, CTF_ROLE_STREAM_CLASS_ID, "stream_id"},
        {CTF_PACKET_CONTEXT, CTF_ROLE_CLOCK, "timestamp_begin"},
        {CTF_PACKET_CONTEXT, CTF_ROLE_END_TICKS, "timestamp_end"},
        {CTF_PACKET_CONTEXT, CTF_ROLE_SEQUENCE_NUMBER, "stream_packet_count"},
        {CTF_PACKET_CONTEXT, CTF_ROLE_SEQUENCE_BITS, "stream_packet_count_bits"},
        {CTF_PACKET_CONTEXT, CTF_ROLE_DISCARDED_EVENTS, "events_discarded"},
        {CTF_PACKET_CONTEXT, CTF_ROLE_CONTENT_BITS, "content_size"},
        {CTF_PACKET_CONTEXT, CTF_ROLE_TOTAL_BITS, "packet_size"},
        {CTF_EVENT_HEADER, CTF_ROLE_EVENT_CLASS_ID, "id"},
        {CTF_EVENT_HEADER, CTF_ROLE_CLOCK, "timestamp"},
    };
    if (compiler->depth != 1 && !is_in_extended_header(compiler))
        return CTF_ROLE_COUNT;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].scope == compiler->scope_id &&
            strcmp(names[i].name, compiler_member(compiler)->shown_name) == 0)
            return names[i].role;
    return CTF_ROLE_COUNT;
}

static bool give_role(struct compiler *compiler, enum ctf_role role, struct ctf_type *type)
{
    struct builder *builder = compiler->builder;
    const struct draft_member *member = compiler_member(compiler);
    type->roles = CTF_ROLE_BIT(role);
    if (role == CTF_ROLE_UUID) {
        type_make_uuid(type);
        return true;
    }
    if (!type_is_integer(type) || type->shown.size_bits > 64)
        return reject(builder, member->at, "'%s' must be an integer of up to 64 bits",
                      member->shown_name);
    type->shown.kind = SPUR_KIND_UNSIGNED;
    if (role != CTF_ROLE_CLOCK && role != CTF_ROLE_END_TICKS)
        return true;
    compiler->stream_class->clock =
        builder->clocks.count ? builder->clocks.items[0] : builder_imply_clock(builder, member->at);
    return compiler->stream_class->clock != NULL;
}

static bool check_bitmap(const struct compiler *compiler, const struct draft *draft)
{
    const struct ctf_type *bit = &draft->members->items[0].type->type;
    const struct frame *owner = &compiler->frames[compiler->depth - 1];
    if (is_in_extended_header(compiler) && owner->position + 1 == owner->type->member_count &&
        type_is_integer(bit) && bit->shown.size_bits == 1 && bit->align_bits == 1)
        return true;
    return reject(compiler->builder, draft->at,
                  "NR_FIELDS can only be the length of a packed array of bits that ends an "
                  "extended event header");
}

static bool prepare(struct compiler *compiler, const struct draft *draft, struct ctf_type *type)
{
    type->native_order = draft->native_order;
    if (!tsdl_check_float(compiler->builder, draft) ||
        (type->roles && !check_bitmap(compiler, draft)))
        return false;
    enum ctf_role role = find_role(compiler);
    return role == CTF_ROLE_COUNT || give_role(compiler, role, type);
}

/* The text is a run of null-terminated strings, even outside packets. */
static void drop_zeros(struct ctf_schema *schema)
{
    char *text = (char *)schema->text;
    size_t size = 0;
    for (size_t i = 0; i < schema->text_size; i++)
        if (text[i])
            text[size++] = text[i];
    text[size] = '\0';
    schema->text_size = size;
}

static bool read_environment_comment(struct builder *builder)
{
    const char *text = builder->schema->text, *start = strstr(text, CTF16_ENVIRONMENT_START);
    const char *end = start ? strstr(start, "*/") : NULL;
    if (!end)
        return true;
    struct json_fault fault;
    start += strlen(CTF16_ENVIRONMENT_START);
    const struct json_value *entries = json_parse(&builder->scratch, text, (uint32_t)(start - text),
                                                  (uint32_t)(end - text), &fault);
    if (!entries)
        return reject_as(builder, fault.code, fault.at, "%s", fault.cause);
    if (!expect_kind(builder, entries, JSON_OBJECT))
        return false;
    for (const struct json_value *entry = entries->first; entry; entry = entry->next)
        if (!read_environment_entry(builder, entry))
            return false;
    return true;
}

bool ctf16_parse(struct builder *builder, uint64_t word_bits)
{
    static const struct dialect dialect = {.prepare = prepare};
    struct ctf16 parser = {.tsdl.builder = builder, .word_bits = word_bits};
    builder->schema->dialect = CTF_DIALECT_1_6;
    builder->schema->format = "ctf1.6";
    drop_zeros(builder->schema);
    bool parsed = lexer_start(&parser.tsdl.lexer, builder) && parse_top_level(&parser) &&
                  make_headers(&parser) && read_environment_comment(builder) &&
                  (builder->streams.count == 0 || tsdl_assign_streams(builder)) &&
                  compile_schema(builder, &dialect) && tsdl_check_ids(builder);
    tsdl_free(&parser.tsdl);
    VECTOR_FREE(&parser.headers);
    return parsed && !builder->failed;
}
