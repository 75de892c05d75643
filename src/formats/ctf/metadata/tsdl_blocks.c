/* The top level of TSDL: the trace, env, clock, stream and event blocks. */
#include "formats/ctf/metadata/dialects.h"
#include "formats/ctf/metadata/tsdl.h"

#include <inttypes.h>

static bool read_scope(struct tsdl *parser, const struct value *value, const struct draft **out)
{
    *out = value->type;
    return value->kind == VALUE_ABSENT ||
           (value->kind == VALUE_TYPE && value->type->type.layout == CTF_STRUCT) ||
           reject(parser->builder, value->at, "'%s' must be a structure, given with ':='",
                  value->subject);
}

bool value_uuid(struct tsdl *parser, const struct value *value, uint8_t uuid[CTF_UUID_BYTES],
                struct identity *identity)
{
    if (value->kind == VALUE_ABSENT)
        return true;
    if (value->kind != VALUE_STRING || !uuid_from_text(value->text, uuid))
        return reject(parser->builder, value->at,
                      "'uuid' must be a string of 8-4-4-4-12 hexadecimal digits");
    identity->uid = builder_uuid_text(parser->builder, uuid);
    return identity->uid != NULL;
}

static bool parse_trace(struct tsdl *parser, uint32_t at)
{
    enum {
        MAJOR,
        MINOR,
        ORDER,
        UUID,
        HEADER,
        COUNT
    };
    static const char *const names[COUNT] = {"major", "minor", "byte_order", "uuid",
                                             "packet.header"};
    struct builder *builder = parser->builder;
    struct value values[COUNT];
    uint64_t major = 1, minor = 8;
    int order = ORDER_NATIVE;
    if (parser->has_trace)
        return reject(builder, at, "there is already a trace block");
    parser->has_trace = true;
    if (!tsdl_parse_attributes(parser, names, COUNT, values))
        return false;
    if (!value_required(parser, &values[ORDER], at, "the trace block") ||
        !value_unsigned(parser, &values[MAJOR], &major) ||
        !value_unsigned(parser, &values[MINOR], &minor) ||
        !value_byte_order(parser, &values[ORDER], &order))
        return false;
    if (major != 1)
        return reject_as(builder, SPUR_EUNSUPPORTED, values[MAJOR].at,
                         "the trace has version %" PRIu64 ".%" PRIu64 ", not 1.8", major, minor);
    if (minor != 8)
        builder_note_breach(builder, values[MINOR].at,
                            "the trace has version 1.%" PRIu64 "; it is read as 1.8", minor);
    else if (values[MAJOR].kind == VALUE_ABSENT || values[MINOR].kind == VALUE_ABSENT)
        builder_note_breach(builder, at,
                            "the trace block lacks 'major' or 'minor'; it is read as version 1.8");
    if (order == ORDER_NATIVE)
        return reject(builder, values[ORDER].at, "the trace's byte order must be le or be");
    parser->big_endian = order == ORDER_BIG;
    builder->schema->has_uuid = values[UUID].kind != VALUE_ABSENT;
    return value_uuid(parser, &values[UUID], builder->schema->uuid, &builder->schema->identity) &&
           read_scope(parser, &values[HEADER], &builder->packet_header);
}

static bool add_entry(struct tsdl *parser, uint32_t at, const struct value *value, void *context)
{
    (void)context;
    struct symbol *name = builder_intern(parser->builder, value->subject, strlen(value->subject));
    const char *text = NULL;
    if (!name)
        return false;
    if (value->kind == VALUE_NUMBER)
        return builder_set_integer(parser->builder, at, name, value->number);
    return value_text(parser, value, &text) && builder_set_text(parser->builder, at, name, text);
}

static bool read_offset(struct tsdl *parser, const struct value *offset, struct clock *clock)
{
    if (offset->kind == VALUE_ABSENT)
        return true;
    if (offset->kind != VALUE_NUMBER)
        return reject(parser->builder, offset->at, "'offset' must be an integer");
    return builder_offset_clock(parser->builder, offset->at, clock, offset->number);
}

static bool parse_clock(struct tsdl *parser, uint32_t at)
{
    enum {
        NAME,
        UUID,
        DESCRIPTION,
        FREQUENCY,
        PRECISION,
        SECONDS,
        TICKS,
        ABSOLUTE,
        COUNT
    };
    static const char *const names[COUNT] = {"name",      "uuid",     "description", "freq",
                                             "precision", "offset_s", "offset",      "absolute"};
    struct builder *builder = parser->builder;
    struct value values[COUNT];
    struct clock clock = {.identity.name = "", .frequency_hz = NS_PER_S};
    uint8_t uuid[CTF_UUID_BYTES];
    if (!tsdl_parse_attributes(parser, names, COUNT, values) ||
        !value_required(parser, &values[NAME], at, "the clock") ||
        !value_text(parser, &values[NAME], &clock.identity.name) ||
        !value_uuid(parser, &values[UUID], uuid, &clock.identity) ||
        !value_text(parser, &values[DESCRIPTION], &clock.description) ||
        !value_unsigned(parser, &values[FREQUENCY], &clock.frequency_hz) ||
        !value_unsigned(parser, &values[PRECISION], &clock.precision_ticks) ||
        !value_signed(parser, &values[SECONDS], &clock.offset_s) ||
        !value_boolean(parser, &values[ABSOLUTE], &clock.from_epoch))
        return false;
    if (clock.frequency_hz == 0)
        return reject(builder, values[FREQUENCY].at, "'freq' must be above 0");
    struct symbol *key = builder_intern(builder, clock.identity.name, strlen(clock.identity.name));
    if (!key || !read_offset(parser, &values[TICKS], &clock))
        return false;
    if (!key->clock)
        return builder_add_clock(builder, at, key, &clock);
    builder_warn(builder, at, "ignoring a second clock named '%s'", key->text);
    return true;
}

static bool parse_stream(struct tsdl *parser, uint32_t at)
{
    enum {
        ID,
        PACKET_CONTEXT,
        EVENT_HEADER,
        EVENT_CONTEXT,
        COUNT
    };
    static const char *const names[COUNT] = {"id", "packet.context", "event.header",
                                             "event.context"};
    struct value values[COUNT];
    struct draft_stream stream = {.at = at};
    return tsdl_parse_attributes(parser, names, COUNT, values) &&
           value_unsigned(parser, &values[ID], &stream.class.id) &&
           read_scope(parser, &values[PACKET_CONTEXT], &stream.packet_context) &&
           read_scope(parser, &values[EVENT_HEADER], &stream.event_header) &&
           read_scope(parser, &values[EVENT_CONTEXT], &stream.common_context) &&
           builder_add_stream(parser->builder, &stream);
}

static bool parse_event(struct tsdl *parser, uint32_t at)
{
    enum {
        NAME,
        ID,
        STREAM_ID,
        FIELDS,
        LOG_LEVEL,
        CONTEXT,
        EMF_URI,
        COUNT
    };
    static const char *const names[COUNT] = {"name",     "id",      "stream_id",    "fields",
                                             "loglevel", "context", "model.emf.uri"};
    struct value values[COUNT];
    struct draft_event event = {.at = at, .class.log_level = CTF_NO_LOG_LEVEL};
    int64_t level = CTF_NO_LOG_LEVEL;
    if (!tsdl_parse_attributes(parser, names, COUNT, values) ||
        !value_text(parser, &values[NAME], &event.class.identity.name) ||
        !value_unsigned(parser, &values[ID], &event.class.id) ||
        !value_unsigned(parser, &values[STREAM_ID], &event.stream_id) ||
        !value_signed(parser, &values[LOG_LEVEL], &level) ||
        !value_text(parser, &values[EMF_URI], &event.class.emf_uri) ||
        !builder_annotate(parser->builder, NULL, &event.class) ||
        !read_scope(parser, &values[CONTEXT], &event.specific_context) ||
        !read_scope(parser, &values[FIELDS], &event.payload))
        return false;
    event.has_stream_id = values[STREAM_ID].kind != VALUE_ABSENT;
    if (level >= 0 && level <= CTF_HIGHEST_LOG_LEVEL)
        event.class.log_level = (int)level;
    else if (values[LOG_LEVEL].kind != VALUE_ABSENT)
        builder_warn(parser->builder, values[LOG_LEVEL].at, "ignoring a log level outside 0 to %d",
                     CTF_HIGHEST_LOG_LEVEL);
    return builder_add_event(parser->builder, &event);
}

static bool parse_env(struct tsdl *parser, uint32_t at)
{
    (void)at;
    return tsdl_parse_body(parser, add_entry, NULL);
}

static bool parse_top_level(struct tsdl *parser)
{
    static bool (*const blocks[KEYWORD_COUNT])(struct tsdl *, uint32_t) = {
        [KEYWORD_TRACE] = parse_trace, [KEYWORD_ENV] = parse_env,
        [KEYWORD_CLOCK] = parse_clock, [KEYWORD_STREAM] = parse_stream,
        [KEYWORD_EVENT] = parse_event, [KEYWORD_CALLSITE] = tsdl_parse_callsite,
    };
    struct lexer *lexer = &parser->lexer;
    while (lexer->token.kind != TOKEN_END) {
        struct token first = lexer->token;
        if (blocks[first.keyword]) {
            lexer_advance(lexer);
            if (!blocks[first.keyword](parser, first.at) || !lexer_expect(lexer, ';'))
                return false;
        } else if (!lexer_accept(lexer, ';') && !tsdl_parse_declaration(parser, NULL)) {
            return false;
        }
    }
    return parser->has_trace ||
           reject(parser->builder, lexer->token.at, "the metadata has no trace block");
}

/* Tracers may leave the signature out, but one that is there must be of CTF 1. */
static bool check_signature(struct builder *builder)
{
    static const char signature[] = "/* CTF ";
    const char *text = builder->schema->text, *start = text + strspn(text, METADATA_BLANKS);
    if (strncmp(start, signature, strlen(signature)) != 0)
        return true;
    const char *version = start + strlen(signature);
    size_t size = strspn(version, "0123456789.");
    if (size == 0 || (strncmp(version, "1.8", 3) == 0 && digit_value(version[3]) >= 10))
        return true;
    uint32_t at = (uint32_t)(version - text);
    int shown = (int)MIN(size, 20u);
    if (version[0] != '1' || digit_value(version[1]) < 10)
        return reject_as(builder, SPUR_EUNSUPPORTED, at, "the signature has version %.*s, not 1.8",
                         shown, version);
    builder_note_breach(builder, at, "the signature has version %.*s; it is read as 1.8", shown,
                        version);
    return true;
}

static void recognise_lttng(struct ctf_schema *schema)
{
    const char *tracer = environment_text(&schema->environment, "tracer_name", false);
    if (!tracer || strncmp(tracer, "lttng", strlen("lttng")) != 0)
        return;
    schema->identity.name_space = LTTNG_NAMESPACE;
    /* LTTng gives this clock an offset from the epoch, but does not always say so. */
    for (size_t i = 0; i < schema->clock_count; i++)
        if (strcmp(schema->clocks[i]->identity.name, "monotonic") == 0)
            schema->clocks[i]->from_epoch = true;
}

static void take_back_origins(struct ctf_schema *schema)
{
    struct environment *environment = &schema->environment;
    if (!environment->count ||
        strcmp(environment->entries[environment->count - 1].name, CTF_UNKNOWN_ORIGIN_ENTRY) != 0)
        return;
    environment->count--;
    schema->has_odd_text = true;
    for (size_t i = 0; i < schema->clock_count; i++)
        schema->clocks[i]->from_epoch = false;
}

void tsdl_free(struct tsdl *parser)
{
    lexer_free(&parser->lexer);
    VECTOR_FREE(&parser->hidden_aliases);
    VECTOR_FREE(&parser->path);
    VECTOR_FREE(&parser->dimensions);
    buffer_free(&parser->spelling);
}

bool tsdl_parse(struct builder *builder)
{
    struct tsdl parser = {.builder = builder};
    builder->schema->format = "ctf1";
    bool parsed = check_signature(builder) && lexer_start(&parser.lexer, builder) &&
                  parse_top_level(&parser) && tsdl_apply_callsites(&parser) &&
                  tsdl_compile(&parser);
    if (parsed) {
        take_back_origins(builder->schema);
        recognise_lttng(builder->schema);
    }
    tsdl_free(&parser);
    return parsed;
}
