/* TSDL's expressions, and the lists of attributes in blocks and scalar types. */
#include "formats/ctf/metadata/tsdl.h"

static struct symbol *intern_spelling(struct tsdl *parser)
{
    if (parser->spelling.failed) {
        builder_report_memory(parser->builder);
        return NULL;
    }
    return builder_intern(parser->builder, parser->spelling.data, parser->spelling.size);
}

struct symbol *tsdl_join(struct tsdl *parser, const struct symbol *first, const char *separator,
                         const char *second)
{
    parser->spelling.size = 0;
    if (first) {
        buffer_puts(&parser->spelling, first->text);
        buffer_puts(&parser->spelling, separator);
    }
    buffer_puts(&parser->spelling, second);
    return intern_spelling(parser);
}

static bool parse_unary(struct tsdl *parser, struct value *value);

static bool take_path_part(struct tsdl *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer->token.kind != TOKEN_WORD)
        return reject_token(lexer, "a name");
    if (!VECTOR_PUSH(&parser->path, lexer->token.word))
        return reject_memory(parser->builder);
    lexer_advance(lexer);
    return true;
}

static bool parse_enclosed(struct tsdl *parser, struct value *value, char closer)
{
    bool parsed = check_depth(parser->builder, parser->lexer.token.at, ++parser->depth) &&
                  parse_unary(parser, value) && lexer_expect(&parser->lexer, closer);
    parser->depth--;
    return parsed;
}

static bool parse_primary(struct tsdl *parser, struct value *value)
{
    struct lexer *lexer = &parser->lexer;
    switch (lexer->token.kind) {
    case TOKEN_WORD:
        value->kind = VALUE_NAME;
        parser->path.count = 0;
        return take_path_part(parser);
    case TOKEN_NUMBER:
        value->kind = VALUE_NUMBER;
        value->number = lexer->token.number;
        break;
    case TOKEN_STRING:
        value->kind = VALUE_STRING;
        value->text = lexer->token.string;
        break;
    case '(':
        lexer_advance(lexer);
        return parse_enclosed(parser, value, ')');
    default:
        return reject_token(lexer, "a number, a string or a name");
    }
    lexer_advance(lexer);
    return true;
}

static bool parse_postfix(struct tsdl *parser, struct value *value)
{
    struct lexer *lexer = &parser->lexer;
    if (!parse_primary(parser, value))
        return false;
    while (value->kind == VALUE_NAME || value->kind == VALUE_SUBSCRIPT) {
        if (lexer_accept(lexer, '.') || lexer_accept(lexer, TOKEN_ARROW)) {
            if (!take_path_part(parser))
                return false;
        } else if (lexer_accept(lexer, '[')) {
            /* The grammar has subscripts, but nothing gives them a meaning. */
            if (!parse_enclosed(parser, value, ']'))
                return false;
            value->kind = VALUE_SUBSCRIPT;
            value->text = "[...]";
        } else {
            break;
        }
    }
    return true;
}

static bool parse_unary(struct tsdl *parser, struct value *value)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t at = lexer->token.at;
    bool is_negated = lexer_accept(lexer, '-');
    bool has_sign = is_negated || lexer_accept(lexer, '+');
    if (!parse_postfix(parser, value))
        return false;
    if (has_sign && value->kind != VALUE_NUMBER)
        return reject(parser->builder, at, "only a number can have a sign");
    if (is_negated)
        value->number = -value->number;
    return true;
}

bool tsdl_parse_value(struct tsdl *parser, const char *subject, struct value *value)
{
    *value = (struct value){.at = parser->lexer.token.at, .subject = subject};
    if (!parse_unary(parser, value))
        return false;
    if (value->kind != VALUE_NAME)
        return true;
    const struct symbol *name = parser->path.items[0];
    if (parser->path.count > 1) {
        parser->spelling.size = 0;
        for (size_t i = 0; i < parser->path.count; i++) {
            buffer_append(&parser->spelling, ".", i > 0);
            buffer_puts(&parser->spelling, parser->path.items[i]->text);
        }
        name = intern_spelling(parser);
    }
    value->text = name ? name->text : NULL;
    return name != NULL;
}

/* An attribute may be named with a keyword, so the second token decides. */
static bool starts_declaration(const struct lexer *lexer)
{
    int next = lexer->next.kind;
    return lexer->token.kind == TOKEN_WORD && (lexer->token.keyword || lexer->token.word->alias) &&
           (next == TOKEN_WORD || next == '{' || next == ':' || next == '<');
}

static bool parse_attribute(struct tsdl *parser, attribute_handler *handle, void *context)
{
    struct lexer *lexer = &parser->lexer;
    struct value name, value;
    if (lexer->token.kind != TOKEN_WORD && lexer->token.kind != '(')
        return reject_token(lexer, "an attribute or '}'");
    if (!tsdl_parse_value(parser, NULL, &name))
        return false;
    if (name.kind == VALUE_NUMBER)
        return reject(parser->builder, name.at, "a number cannot be the name of an attribute");
    if (lexer_accept(lexer, TOKEN_DEFINE)) {
        value = (struct value){.kind = VALUE_TYPE, .at = lexer->token.at, .subject = name.text};
        value.type = tsdl_parse_type(parser);
        if (!value.type)
            return false;
    } else if (!lexer_expect(lexer, '=') || !tsdl_parse_value(parser, name.text, &value)) {
        return false;
    }
    return lexer_expect(lexer, ';') && handle(parser, name.at, &value, context);
}

bool tsdl_parse_body(struct tsdl *parser, attribute_handler *handle, void *context)
{
    struct lexer *lexer = &parser->lexer;
    if (!lexer_expect(lexer, '{'))
        return false;
    size_t mark = tsdl_enter_scope(parser);
    while (!lexer_accept(lexer, '}')) {
        if (lexer_accept(lexer, ';'))
            continue;
        if (starts_declaration(lexer) ? !tsdl_parse_declaration(parser, NULL)
                                      : !parse_attribute(parser, handle, context))
            return false;
    }
    tsdl_leave_scope(parser, mark);
    return true;
}

bool tsdl_store_attribute(struct tsdl *parser, uint32_t at, const struct value *value,
                          void *context)
{
    const struct known_attributes *known = context;
    for (size_t i = 0; i < known->count; i++) {
        struct value *stored = &known->values[i];
        if (stored->subject[0] != value->subject[0] || strcmp(stored->subject, value->subject) != 0)
            continue;
        if (stored->kind != VALUE_ABSENT)
            return reject(parser->builder, at, "'%s' is given twice", value->subject);
        *stored = *value;
        return true;
    }
    builder_warn(parser->builder, at, "ignoring the unknown attribute '%s'", value->subject);
    return true;
}

bool tsdl_parse_attributes(struct tsdl *parser, const char *const *names, size_t count,
                           struct value *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (struct value){.subject = names[i]};
    return tsdl_parse_body(parser, tsdl_store_attribute, &(struct known_attributes){values, count});
}

static bool reject_value(struct tsdl *parser, const struct value *value, const char *expected)
{
    return reject(parser->builder, value->at, "'%s' must be %s", value->subject, expected);
}

bool value_required(struct tsdl *parser, const struct value *value, uint32_t at, const char *owner)
{
    return value->kind != VALUE_ABSENT ||
           reject(parser->builder, at, "%s lacks the attribute '%s'", owner, value->subject);
}

bool value_unsigned(struct tsdl *parser, const struct value *value, uint64_t *out)
{
    if (value->kind == VALUE_ABSENT)
        return true;
    if (value->kind != VALUE_NUMBER || value->number < 0)
        return reject_value(parser, value, "an integer that is not negative");
    *out = (uint64_t)value->number;
    return true;
}

bool value_signed(struct tsdl *parser, const struct value *value, int64_t *out)
{
    if (value->kind == VALUE_ABSENT)
        return true;
    if (value->kind != VALUE_NUMBER || value->number < INT64_MIN || value->number > INT64_MAX)
        return reject_value(parser, value, "a signed integer of 64 bits");
    *out = (int64_t)value->number;
    return true;
}

bool value_text(struct tsdl *parser, const struct value *value, const char **out)
{
    if (value->kind == VALUE_ABSENT)
        return true;
    if (value->kind != VALUE_STRING && value->kind != VALUE_NAME)
        return reject_value(parser, value, "a string");
    *out = value->text;
    return true;
}

bool value_choice(struct tsdl *parser, const struct value *value, const struct choice *choices,
                  const char *expected, int *out)
{
    if (value->kind == VALUE_ABSENT)
        return true;
    if (value->kind == VALUE_NAME || value->kind == VALUE_STRING) {
        for (; choices->word; choices++) {
            if (strcmp(choices->word, value->text) == 0) {
                *out = choices->meaning;
                return true;
            }
        }
    }
    return reject_value(parser, value, expected);
}

bool value_boolean(struct tsdl *parser, const struct value *value, bool *out)
{
    static const struct choice words[] = {
        {"false", 0}, {"true", 1}, {"FALSE", 0}, {"TRUE", 1}, {0}};
    int meaning = *out;
    if (value->kind == VALUE_NUMBER && value->number >= 0) {
        if (value->number > 1)
            builder_warn(parser->builder, value->at, "'%s' should be 0 or 1; it is taken as 1",
                         value->subject);
        meaning = value->number != 0;
    } else if (!value_choice(parser, value, words, "true or false", &meaning)) {
        return false;
    }
    *out = meaning;
    return true;
}

bool value_alignment(struct tsdl *parser, const struct value *value, uint32_t *out)
{
    uint64_t align_bits = *out;
    if (!value_unsigned(parser, value, &align_bits) ||
        !check_alignment(parser->builder, value->at, align_bits))
        return false;
    *out = (uint32_t)align_bits;
    return true;
}

bool value_byte_order(struct tsdl *parser, const struct value *value, int *out)
{
    static const struct choice words[] = {
        {"le", ORDER_LITTLE},
        {"be", ORDER_BIG},
        {"network", ORDER_BIG},
        {"native", ORDER_NATIVE},
        {0},
    };
    return value_choice(parser, value, words, "le, be, network or native", out);
}
