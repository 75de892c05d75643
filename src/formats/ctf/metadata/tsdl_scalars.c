/* TSDL's integers, floating-point numbers, strings and enumerations. */
#include "formats/ctf/metadata/tsdl.h"

/* Both encodings are read as UTF-8, so all that matters is whether there is one. */
static bool read_encoding(struct tsdl *parser, const struct value *value, int *is_text)
{
    static const struct choice words[] = {
        {"none", false}, {"UTF8", true},  {"utf8", true},  {"UTF-8", true},
        {"utf-8", true}, {"ASCII", true}, {"ascii", true}, {0},
    };
    return value_choice(parser, value, words, "none, UTF8 or ASCII", is_text);
}

static bool read_base(struct tsdl *parser, const struct value *value, struct draft *draft)
{
    static const struct choice words[] = {
        {"decimal", 10}, {"dec", 10},   {"d", 10},  {"i", 10}, {"u", 10},    {"hexadecimal", 16},
        {"hex", 16},     {"x", 16},     {"X", 16},  {"p", 16}, {"octal", 8}, {"oct", 8},
        {"o", 8},        {"binary", 2}, {"bin", 2}, {"b", 2},  {0},
    };
    int base = 10;
    if (value->kind == VALUE_NUMBER &&
        (value->number == 2 || value->number == 8 || value->number == 10 || value->number == 16))
        base = (int)value->number;
    else if (!value_choice(parser, value, words, "2, 8, 10, 16 or a name for one of them", &base))
        return false;
    draft->type.shown.base = base;
    return true;
}

static bool read_clock_name(struct tsdl *parser, const struct value *value, struct draft *draft)
{
    static const char prefix[] = "clock.", suffix[] = ".value";
    const char *text = NULL;
    if (!value_text(parser, value, &text))
        return false;
    if (!text)
        return true;
    if (strncmp(text, prefix, strlen(prefix)) != 0) {
        builder_warn(parser->builder, value->at, "ignoring a 'map' that names no clock");
        return true;
    }
    const char *name = text + strlen(prefix), *end = strrchr(name, '.');
    if (!end || strcmp(end, suffix) != 0)
        return reject(parser->builder, value->at, "'map' must have the form clock.NAME.value");
    draft->clock_name = builder_intern(parser->builder, name, (size_t)(end - name));
    return draft->clock_name != NULL;
}

static bool read_storage(struct tsdl *parser, const struct value *align,
                         const struct value *byte_order, struct draft *draft)
{
    int order = ORDER_NATIVE;
    draft->type.align_bits = draft->type.shown.size_bits % 8 ? 1 : 8;
    if (!value_alignment(parser, align, &draft->type.align_bits) ||
        !value_byte_order(parser, byte_order, &order))
        return false;
    draft->native_order = order == ORDER_NATIVE;
    draft->type.big_endian = order == ORDER_BIG;
    return true;
}

const struct draft *tsdl_parse_integer(struct tsdl *parser, uint32_t at)
{
    enum {
        SIZE,
        ALIGN,
        SIGNED,
        ENCODING,
        BASE,
        ORDER,
        MAP,
        COUNT
    };
    static const char *const names[COUNT] = {"size", "align",      "signed", "encoding",
                                             "base", "byte_order", "map"};
    struct value values[COUNT];
    uint64_t size_bits = 0;
    bool is_signed = false;
    int is_text = false;
    if (!tsdl_parse_attributes(parser, names, COUNT, values) ||
        !value_required(parser, &values[SIZE], at, "the integer") ||
        !value_unsigned(parser, &values[SIZE], &size_bits) ||
        !check_scalar_size(parser->builder, values[SIZE].at, size_bits) ||
        !value_boolean(parser, &values[SIGNED], &is_signed) ||
        !read_encoding(parser, &values[ENCODING], &is_text))
        return NULL;
    struct draft *draft = draft_new(parser->builder, at, CTF_FIXED,
                                    is_signed ? SPUR_KIND_SIGNED : SPUR_KIND_UNSIGNED);
    if (!draft)
        return NULL;
    draft->type.shown.size_bits = (uint16_t)size_bits;
    draft->is_character = is_text;
    bool is_valid = read_storage(parser, &values[ALIGN], &values[ORDER], draft) &&
                    read_base(parser, &values[BASE], draft) &&
                    read_clock_name(parser, &values[MAP], draft);
    return is_valid ? draft : NULL;
}

/* Other shapes get a size of 0, and are refused only if a field has one. */
const struct draft *tsdl_parse_float(struct tsdl *parser, uint32_t at)
{
    static const struct {
        uint8_t exponent_bits, mantissa_bits, size_bits;
    } shapes[] = {
        {5, 11, 16},
        {8, 24, 32},
        {11, 53, 64},
        {15, 113, 128},
        /* For x86's long double, the specification's formula counts padding as exponent. */
        {15, 64, 80},
        {16, 64, 80},
        {32, 64, 96},
        {64, 64, 128}};
    enum {
        EXPONENT,
        MANTISSA,
        ALIGN,
        ORDER,
        COUNT
    };
    static const char *const names[COUNT] = {"exp_dig", "mant_dig", "align", "byte_order"};
    struct value values[COUNT];
    uint64_t digits[] = {[EXPONENT] = 0, [MANTISSA] = 0};
    if (!tsdl_parse_attributes(parser, names, COUNT, values))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(digits); i++)
        if (!value_required(parser, &values[i], at, "the floating-point number") ||
            !value_unsigned(parser, &values[i], &digits[i]))
            return NULL;
    struct draft *draft = draft_new(parser->builder, at, CTF_FIXED, SPUR_KIND_FLOAT);
    if (!draft)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (digits[EXPONENT] == shapes[i].exponent_bits &&
            digits[MANTISSA] == shapes[i].mantissa_bits)
            draft->type.shown.size_bits = shapes[i].size_bits;
    draft->type.is_x87 = digits[MANTISSA] == 64;
    return read_storage(parser, &values[ALIGN], &values[ORDER], draft) ? draft : NULL;
}

bool tsdl_check_float(struct builder *builder, const struct draft *draft)
{
    return draft->type.shown.kind != SPUR_KIND_FLOAT || draft->type.shown.size_bits ||
           reject_as(builder, SPUR_EUNSUPPORTED, draft->at,
                     "only the IEEE 754 numbers of 16, 32, 64 and 128 bits, and x86's long double, "
                     "are supported");
}

const struct draft *tsdl_parse_string(struct tsdl *parser, uint32_t at)
{
    static const char *const name = "encoding";
    struct value encoding;
    int is_text;
    if (parser->lexer.token.kind == '{' && (!tsdl_parse_attributes(parser, &name, 1, &encoding) ||
                                            !read_encoding(parser, &encoding, &is_text)))
        return NULL;
    return draft_new(parser->builder, at, CTF_TERMINATED, SPUR_KIND_STRING);
}

static bool parse_bound(struct tsdl *parser, int128_t *out)
{
    struct value value;
    if (!tsdl_parse_value(parser, NULL, &value))
        return false;
    *out = value.number;
    return value.kind == VALUE_NUMBER ||
           reject(parser->builder, value.at, "the value of a label must be an integer");
}

static bool add_label(struct tsdl *parser, struct draft *draft, uint32_t at, struct symbol *name,
                      int128_t low, int128_t high)
{
    struct builder *builder = parser->builder;
    bool is_signed = draft->type.shown.kind == SPUR_KIND_SIGNED;
    if (low > high)
        return reject(builder, at, "the range of '%s' ends before it starts", name->text);
    if (low < INT64_MIN || high > (is_signed ? (int128_t)INT64_MAX : (int128_t)UINT64_MAX))
        return reject(builder, at, "the value of '%s' does not fit %s integer of 64 bits",
                      name->text, is_signed ? "a signed" : "an unsigned");

    int128_t past_highest = (int128_t)1 << (MIN(draft->type.shown.size_bits, 65) - is_signed);
    if (high >= past_highest || low < (is_signed ? -past_highest : 0))
        builder_warn(builder, at, "label '%s' has values that its integer cannot hold", name->text);
    if (!is_signed)
        low = MAX(low, 0);
    struct draft_member *label = draft_label(builder, draft, name);
    return label && (low > high || member_add_range(builder, label,
                                                    (struct range){(uint64_t)low, (uint64_t)high}));
}

/* *last is the end of the previous label's range, and then of this one's. */
static bool parse_label(struct tsdl *parser, struct draft *draft, int128_t *last)
{
    struct lexer *lexer = &parser->lexer;
    struct token token = lexer->token;
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_STRING)
        return reject_token(lexer, "a label");
    struct symbol *name = token.kind == TOKEN_WORD
                              ? token.word
                              : builder_intern(parser->builder, token.string, strlen(token.string));
    if (!name)
        return false;
    lexer_advance(lexer);
    int128_t low = *last + 1;
    bool has_value = lexer_accept(lexer, '=');
    if (has_value && !parse_bound(parser, &low))
        return false;
    *last = low;
    if (has_value && lexer_accept(lexer, TOKEN_ELLIPSIS) && !parse_bound(parser, last))
        return false;
    return add_label(parser, draft, token.at, name, low, *last);
}

const struct draft *tsdl_parse_labels(struct tsdl *parser, uint32_t at,
                                      const struct draft *container)
{
    struct lexer *lexer = &parser->lexer;
    if (!type_is_integer(&container->type) || container->members) {
        builder_report(parser->builder, SPUR_EINVALID, at,
                       "the container of an enumeration must be an integer");
        return NULL;
    }
    struct draft *draft = draft_copy(parser->builder, container);
    if (!draft || !lexer_expect(lexer, '{'))
        return NULL;
    draft->at = at;
    draft->is_character = false;
    int128_t last = -1;
    do {
        if (!parse_label(parser, draft, &last))
            return NULL;
    } while (lexer_accept(lexer, ',') && lexer->token.kind != '}');
    return lexer_expect(lexer, '}') && draft_finish_labels(parser->builder, draft) ? draft : NULL;
}
