/*
 * The type language of CTF 1.6. A type's name may have several words, and nothing marks where it
 * ends: a field's name is the last word, and a typedef's is all that follows the longest known
 * type.
 */
#include "formats/ctf/metadata/ctf16.h"

enum {
    MOST_WORDS = 16
};

struct words {
    uint32_t at;
    size_t count;
    struct symbol *items[MOST_WORDS];
};

static bool take_words(struct ctf16 *parser, struct words *words)
{
    struct lexer *lexer = &parser->tsdl.lexer;
    words->at = lexer->token.at;
    for (words->count = 0; lexer->token.kind == TOKEN_WORD; lexer_advance(lexer)) {
        if (words->count == MOST_WORDS)
            return reject_as(parser->tsdl.builder, SPUR_ELIMIT, words->at,
                             "a name goes on past the limit of %d words", MOST_WORDS);
        words->items[words->count++] = lexer->token.word;
    }
    return true;
}

static struct symbol *join_words(struct ctf16 *parser, const struct words *words, size_t from,
                                 size_t to)
{
    struct symbol *name = words->items[from];
    for (size_t i = from + 1; name && i < to; i++)
        name = tsdl_join(&parser->tsdl, name, " ", words->items[i]->text);
    return name;
}

static const struct draft *look_up(struct ctf16 *parser, uint32_t at, const struct symbol *name)
{
    const struct draft *type = name ? ctf16_find_type(parser, at, name) : NULL;
    if (name && !type)
        builder_report(parser->tsdl.builder, SPUR_EINVALID, at,
                       "the type '%s' is not defined before this use", name->text);
    return type;
}

static bool declare(struct ctf16 *parser, uint32_t at, struct symbol *name,
                    const struct draft *type)
{
    if (!name || !type)
        return false;
    if (name->alias)
        return reject(parser->tsdl.builder, at, "the type '%s' is already defined", name->text);
    name->alias = type;
    return true;
}

bool ctf16_add_member(struct builder *builder, struct draft *structure, struct draft_member member)
{
    structure->type.align_bits = MAX(structure->type.align_bits, member.type->outer_align_bits);
    return draft_add_member(builder, structure, member);
}

static uint32_t outer_alignment(const struct draft *draft)
{
    return MAX(draft->type.align_bits, draft->outer_align_bits);
}

static bool set_length(struct ctf16 *parser, struct draft *array, const struct value *length)
{
    if (length->kind == VALUE_NAME && strcmp(length->text, "NR_FIELDS") == 0) {
        array->type.roles = CTF_ROLE_BIT(CTF_ROLE_MISSING_FIELDS);
        return true;
    }
    if (length->kind != VALUE_TYPE)
        return value_unsigned(&parser->tsdl, length, &array->type.length);
    const struct ctf_type *type = &length->type->type;
    if (!type_is_integer(type) || type->shown.size_bits > 64)
        return reject(parser->tsdl.builder, length->at,
                      "the length of a sequence must be an integer of up to 64 bits");
    array->inline_length = length->type;
    array->type.align_bits = type->align_bits;
    array->outer_align_bits = MAX(array->outer_align_bits, outer_alignment(length->type));
    return true;
}

const struct draft *ctf16_make_array(struct ctf16 *parser, const struct draft *element,
                                     const struct value *length)
{
    struct builder *builder = parser->tsdl.builder;
    struct draft *array = draft_new(builder, length->at, CTF_ARRAY, SPUR_KIND_ARRAY);
    if (!array ||
        !draft_add_member(builder, array, (struct draft_member){.type = element, .at = length->at}))
        return NULL;
    array->outer_align_bits = outer_alignment(element);
    return set_length(parser, array, length) ? array : NULL;
}

static const struct draft *make_bitfield(struct ctf16 *parser, const struct draft *unit,
                                         const struct value *width, bool has_name)
{
    struct draft *field = tsdl_make_bitfield(&parser->tsdl, unit, width->at, width, has_name);
    uint32_t unit_bits = unit->type.shown.size_bits;
    if (field)
        field->outer_align_bits = unit_bits & (unit_bits - 1) ? unit->type.align_bits : unit_bits;
    return field;
}

static const struct draft *parse_type(struct ctf16 *parser);

/* Parses a block of two attributes, both required, of which the first is a type. */
static bool parse_pair(struct ctf16 *parser, uint32_t at, const char *first, const char *second,
                       struct value values[2])
{
    const char *const names[] = {first, second};
    return ctf16_parse_block(parser, names, COUNT_OF(names), values) &&
           value_required(&parser->tsdl, &values[0], at, "the type") &&
           value_required(&parser->tsdl, &values[1], at, "the type");
}

static const struct draft *parse_type_class(struct ctf16 *parser, const char *class, uint32_t at)
{
    struct value values[2];
    if (strcmp(class, "integer") == 0)
        return tsdl_parse_integer(&parser->tsdl, at);
    if (strcmp(class, "floating_point") == 0)
        return tsdl_parse_float(&parser->tsdl, at);
    if (strcmp(class, "gcc_bitfield") == 0)
        return parse_pair(parser, at, "unit_type", "size", values)
                   ? make_bitfield(parser, values[0].type, &values[1], true)
                   : NULL;
    bool is_array = strcmp(class, "array") == 0;
    if (is_array || strcmp(class, "sequence") == 0)
        return parse_pair(parser, at, "elem_type", is_array ? "length" : "length_type", values)
                   ? ctf16_make_array(parser, values[0].type, &values[1])
                   : NULL;
    builder_report(parser->tsdl.builder, SPUR_EINVALID, at, "'%s' is not a class of types", class);
    return NULL;
}

/* Applies the brackets that follow a name. The first pair is the outermost array. */
static const struct draft *parse_dimensions(struct ctf16 *parser, const struct draft *type,
                                            uint32_t depth)
{
    struct lexer *lexer = &parser->tsdl.lexer;
    if (!type || !lexer_accept(lexer, '['))
        return type;
    struct value length = {.kind = VALUE_TYPE, .at = lexer->token.at};
    bool is_type = lexer->token.kind == TOKEN_WORD && !token_is(&lexer->token, "NR_FIELDS");
    if (!check_depth(parser->tsdl.builder, length.at, depth + parser->tsdl.depth))
        return NULL;
    if (is_type ? !(length.type = parse_type(parser))
                : !tsdl_parse_value(&parser->tsdl, "length", &length))
        return NULL;
    const struct draft *element =
        lexer_expect(lexer, ']') ? parse_dimensions(parser, type, depth + 1) : NULL;
    return element ? ctf16_make_array(parser, element, &length) : NULL;
}

static bool starts_spelled_type(const struct lexer *lexer)
{
    return token_is(&lexer->token, "struct") || token_is(&lexer->token, "enum") ||
           token_is(&lexer->token, "string") ||
           (lexer->token.kind == TOKEN_WORD && lexer->next.kind == '{');
}

/* The document's packet context has two members called "checksum"; the second is the scheme. */
static bool rename_second_checksum(struct ctf16 *parser, const struct draft *owner,
                                   struct draft_member *member)
{
    if (!member->name || strcmp(member->name->text, "checksum") != 0 ||
        members_find(parser->tsdl.builder, owner->members, member->name) == NO_MEMBER)
        return true;
    builder_warn(parser->tsdl.builder, member->at,
                 "taking a second 'checksum' as 'checksum_scheme'");
    member->name = tsdl_join(&parser->tsdl, member->name, "_", "scheme");
    return member->name != NULL;
}

/* Parses what follows a member's name, which is NULL for a bitfield that is only padding. */
static bool finish_member(struct ctf16 *parser, struct draft *owner, struct draft_member member)
{
    struct lexer *lexer = &parser->tsdl.lexer;
    struct value width;
    member.shown_name = "";
    if (lexer_accept(lexer, ':'))
        member.type = tsdl_parse_value(&parser->tsdl, "width", &width)
                          ? make_bitfield(parser, member.type, &width, member.name != NULL)
                          : NULL;
    else if (member.name)
        member.type = parse_dimensions(parser, member.type, 1);
    else
        return reject_token(lexer, "a name");
    return member.type && rename_second_checksum(parser, owner, &member) &&
           ctf16_add_member(parser->tsdl.builder, owner, member);
}

static struct symbol *accept_name(struct lexer *lexer)
{
    struct symbol *name = lexer->token.kind == TOKEN_WORD ? lexer->token.word : NULL;
    if (name)
        lexer_advance(lexer);
    return name;
}

/* Parses a member's type and, if it has one, its name. */
static bool start_member(struct ctf16 *parser, struct draft_member *member)
{
    struct lexer *lexer = &parser->tsdl.lexer;
    struct words words;
    if (starts_spelled_type(lexer)) {
        member->type = parse_type(parser);
        member->name = accept_name(lexer);
        return member->type != NULL;
    }
    if (!take_words(parser, &words))
        return false;
    if (words.count == 0)
        return reject_token(lexer, "a type");
    if (words.count == 1 || lexer->token.kind == ':') {
        const struct symbol *whole = join_words(parser, &words, 0, words.count);
        member->type =
            (words.count == 1 || !whole ? look_up : ctf16_find_type)(parser, words.at, whole);
        if (member->type || parser->tsdl.builder->failed || words.count == 1)
            return member->type != NULL;
    }
    member->name = words.items[words.count - 1];
    member->type = look_up(parser, words.at, join_words(parser, &words, 0, words.count - 1));
    return member->type != NULL;
}

static const struct draft *parse_members(struct ctf16 *parser, uint32_t at)
{
    struct lexer *lexer = &parser->tsdl.lexer;
    struct draft *draft = draft_new(parser->tsdl.builder, at, CTF_STRUCT, SPUR_KIND_STRUCT);
    if (!draft || !lexer_expect(lexer, '{'))
        return NULL;
    while (!lexer_accept(lexer, '}')) {
        struct draft_member member = {.at = lexer->token.at};
        if (lexer_accept(lexer, ';'))
            continue;
        if (!start_member(parser, &member) || !finish_member(parser, draft, member))
            return NULL;
        while (lexer_accept(lexer, ',')) {
            member.at = lexer->token.at;
            member.name = accept_name(lexer);
            if (!finish_member(parser, draft, member))
                return NULL;
        }
        if (!lexer_expect(lexer, ';'))
            return NULL;
    }
    return draft;
}

/* Parses what follows "struct" or "enum". */
static const struct draft *parse_tagged(struct ctf16 *parser, const struct symbol *keyword,
                                        uint32_t at)
{
    struct tsdl *tsdl = &parser->tsdl;
    struct lexer *lexer = &tsdl->lexer;
    bool is_enum = keyword->keyword == KEYWORD_ENUM;
    const struct draft *container = NULL;
    if (is_enum && lexer_accept(lexer, '<') &&
        (!(container = parse_type(parser)) || !lexer_expect(lexer, '>')))
        return NULL;
    const struct symbol *word = accept_name(lexer);
    struct symbol *name = word ? tsdl_join(tsdl, keyword, " ", word->text) : NULL;
    if (word && !container && lexer->token.kind != '{')
        return look_up(parser, at, name);
    if (is_enum && !container &&
        !(container = look_up(parser, at, tsdl_join(tsdl, NULL, "", "int"))))
        return NULL;
    const struct draft *type =
        is_enum ? tsdl_parse_labels(tsdl, at, container) : parse_members(parser, at);
    return !word || declare(parser, at, name, type) ? type : NULL;
}

static const struct draft *parse_spelled_type(struct ctf16 *parser)
{
    struct token first = parser->tsdl.lexer.token;
    lexer_advance(&parser->tsdl.lexer);
    if (first.keyword == KEYWORD_STRUCT || first.keyword == KEYWORD_ENUM)
        return parse_tagged(parser, first.word, first.at);
    if (first.keyword == KEYWORD_STRING)
        return tsdl_parse_string(&parser->tsdl, first.at);
    return parse_type_class(parser, first.word->text, first.at);
}

/* Parses a type that is spelled out, or else takes all the words that follow as its name. */
static const struct draft *parse_type(struct ctf16 *parser)
{
    struct tsdl *tsdl = &parser->tsdl;
    struct words words;
    const struct draft *type = NULL;
    if (starts_spelled_type(&tsdl->lexer)) {
        if (check_depth(tsdl->builder, tsdl->lexer.token.at, ++tsdl->depth))
            type = parse_spelled_type(parser);
        tsdl->depth--;
    } else if (take_words(parser, &words) &&
               (words.count || reject_token(&tsdl->lexer, "a type"))) {
        type = look_up(parser, words.at, join_words(parser, &words, 0, words.count));
    }
    return type;
}

static bool parse_typedef(struct ctf16 *parser)
{
    struct lexer *lexer = &parser->tsdl.lexer;
    const struct draft *type = NULL;
    struct words words;
    if ((starts_spelled_type(lexer) && !(type = parse_type(parser))) || !take_words(parser, &words))
        return false;
    if (words.count < (type ? 1u : 2u))
        return reject_token(lexer, "a name for the type");
    size_t type_words = type ? 0 : words.count;
    while (!type && --type_words > 0) {
        const struct symbol *name = join_words(parser, &words, 0, type_words);
        type = name ? ctf16_find_type(parser, words.at, name) : NULL;
    }
    if (!type)
        return look_up(parser, words.at, join_words(parser, &words, 0, words.count - 1)) != NULL;
    struct symbol *name = join_words(parser, &words, type_words, words.count);
    return declare(parser, words.at, name, parse_dimensions(parser, type, 1));
}

bool ctf16_parse_declaration(struct ctf16 *parser)
{
    struct lexer *lexer = &parser->tsdl.lexer;
    if (token_is(&lexer->token, "typedef")) {
        lexer_advance(lexer);
        return parse_typedef(parser) && lexer_expect(lexer, ';');
    }
    if (!starts_spelled_type(lexer))
        return reject_token(lexer, "a block or the definition of a type");
    return parse_type(parser) && lexer_expect(lexer, ';');
}

static bool parse_attribute_value(struct ctf16 *parser, const char *name, struct value *value)
{
    static const char *const typed[] = {"fields",      "elem_type",          "length_type",
                                        "unit_type",   "event.context_type", "packet.context_type",
                                        "context_type"};
    struct lexer *lexer = &parser->tsdl.lexer;
    bool is_type = lexer->token.kind == TOKEN_WORD &&
                   (lexer->next.kind == '{' || lexer->next.kind == TOKEN_WORD);
    for (size_t i = 0; i < COUNT_OF(typed); i++)
        is_type |= strcmp(typed[i], name) == 0;
    if (!is_type)
        return tsdl_parse_value(&parser->tsdl, name, value);
    *value = (struct value){.kind = VALUE_TYPE, .at = lexer->token.at, .subject = name};
    value->type = parse_type(parser);
    return value->type != NULL;
}

static bool parse_entries(struct ctf16 *parser, const struct symbol *outer,
                          struct known_attributes *known)
{
    struct tsdl *tsdl = &parser->tsdl;
    struct lexer *lexer = &tsdl->lexer;
    if (!lexer_expect(lexer, '{'))
        return false;
    while (!lexer_accept(lexer, '}')) {
        if (lexer_accept(lexer, ';'))
            continue;
        uint32_t at = lexer->token.at;
        const struct symbol *word = accept_name(lexer);
        if (!word)
            return reject_token(lexer, "an attribute or '}'");
        const struct symbol *name = tsdl_join(tsdl, outer, ".", word->text);
        struct value value;
        bool parsed = name && (!outer && lexer->token.kind == '{'
                                   ? parse_entries(parser, name, known)
                                   : lexer_expect(lexer, '=') &&
                                         parse_attribute_value(parser, name->text, &value) &&
                                         tsdl_store_attribute(tsdl, at, &value, known));
        if (!parsed || !lexer_expect(lexer, ';'))
            return false;
    }
    return true;
}

bool ctf16_parse_block(struct ctf16 *parser, const char *const *names, size_t count,
                       struct value *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (struct value){.subject = names[i]};
    return parse_entries(parser, NULL, &(struct known_attributes){values, count});
}
