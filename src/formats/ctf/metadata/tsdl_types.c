/*
 * TSDL's declarations: specifiers, declarators, aliases, structures and variants.
 *
 * All types have one space of names, and a name is its words as they are written: "unsigned long",
 * "struct page", "void *". So a name is looked up only when the declarator has added its stars.
 */
#include "formats/ctf/metadata/tsdl.h"

enum {
    /* Each further word copies the name, so this keeps the cost linear. */
    LONGEST_PHRASE_BYTES = 256
};

struct type_name {
    struct symbol *exact;
    struct symbol *unqualified; /* without "const"; the fallback */
};

struct specifiers {
    uint32_t at;
    const struct draft *type; /* if it is spelled out here */
    struct type_name name;    /* if it is not */
    bool is_typedef;
    bool declares_name; /* of a structure, variant or enumeration */
};

struct declarator {
    uint32_t at;
    struct symbol *name; /* or NULL */
    struct type_name type_name;
    bool is_pointer;
};

size_t tsdl_enter_scope(struct tsdl *parser)
{
    parser->level++;
    return parser->hidden_aliases.count;
}

void tsdl_leave_scope(struct tsdl *parser, size_t mark)
{
    parser->level--;
    while (parser->hidden_aliases.count > mark) {
        struct hidden_alias *hidden = &parser->hidden_aliases.items[--parser->hidden_aliases.count];
        hidden->name->alias = hidden->alias;
        hidden->name->alias_level = hidden->level;
    }
}

static bool declare(struct tsdl *parser, uint32_t at, struct symbol *name, const struct draft *type)
{
    if (name->alias && name->alias_level == parser->level)
        return reject(parser->builder, at, "the type '%s' is already declared", name->text);
    if (!VECTOR_PUSH(&parser->hidden_aliases,
                     (struct hidden_alias){name, name->alias, name->alias_level}))
        return reject_memory(parser->builder);
    name->alias = type;
    name->alias_level = parser->level;
    return true;
}

/* Moves the present token, a word or a star, to the end of the name. */
static bool take_name_word(struct tsdl *parser, struct type_name *name)
{
    const struct token *token = &parser->lexer.token;
    if (name->exact && name->exact->size > LONGEST_PHRASE_BYTES)
        return reject_as(parser->builder, SPUR_ELIMIT, token->at,
                         "the name of a type goes on past the limit of %d bytes",
                         LONGEST_PHRASE_BYTES);
    bool is_word = token->kind == TOKEN_WORD, was_same = name->exact == name->unqualified;
    const char *text = is_word ? token->word->text : "*";
    name->exact = is_word && !name->exact ? token->word : tsdl_join(parser, name->exact, " ", text);
    if (token->keyword != KEYWORD_CONST)
        name->unqualified =
            was_same ? name->exact : tsdl_join(parser, name->unqualified, " ", text);
    lexer_advance(&parser->lexer);
    return !parser->builder->failed;
}

static const struct draft *look_up(struct tsdl *parser, uint32_t at, const struct type_name *name)
{
    if (name->exact->alias)
        return name->exact->alias;
    if (name->unqualified && name->unqualified->alias)
        return name->unqualified->alias;
    builder_report(parser->builder, SPUR_EINVALID, at,
                   "the type '%s' is not known; declare it before it is used", name->exact->text);
    return NULL;
}

static bool is_name_word(const struct token *token)
{
    return token->kind == TOKEN_WORD && token->keyword <= KEYWORD_CONST;
}

/* Drops one leading underscore from each name, unless the result is the name of another member. */
static bool drop_underscores(struct tsdl *parser, struct member_list *list)
{
    for (uint32_t i = 0; i < list->count; i++) {
        struct symbol *name = list->items[i].name;
        if (name && name->text[0] == '_' && !name->bare) {
            name->bare = builder_intern(parser->builder, name->text + 1, name->size - 1);
            if (!name->bare)
                return false;
        }
    }
    for (uint32_t i = 0; i < list->count; i++) {
        struct draft_member *member = &list->items[i];
        if (!member->name || !member->name->bare)
            continue;
        /* "__a" may become "_a" if "_a" in turn becomes "a". */
        const struct symbol *rival = member->name->bare;
        while (rival && members_find(parser->builder, list, rival) != NO_MEMBER)
            rival = rival->bare;
        if (rival)
            member->shown_name = member->name->bare->text;
        else
            builder_warn(parser->builder, member->at,
                         "'%s' keeps its underscore, since '%s' is taken", member->name->text,
                         member->name->bare->text);
    }
    return true;
}

static struct draft *parse_members(struct tsdl *parser, uint32_t at, enum ctf_layout layout)
{
    struct lexer *lexer = &parser->lexer;
    struct draft *draft = draft_new(parser->builder, at, layout,
                                    layout == CTF_STRUCT ? SPUR_KIND_STRUCT : SPUR_KIND_VARIANT);
    if (!draft)
        return NULL;
    struct open_structure *outer = parser->structure, open = {draft, outer, false};
    if (layout == CTF_STRUCT)
        parser->structure = &open;
    size_t mark = tsdl_enter_scope(parser);
    bool parsed = lexer_expect(lexer, '{');
    while (parsed && !lexer_accept(lexer, '}'))
        parsed = lexer_accept(lexer, ';') || tsdl_parse_declaration(parser, draft);
    tsdl_leave_scope(parser, mark);
    parser->structure = outer;

    if (parsed && draft->members)
        parsed = drop_underscores(parser, draft->members);
    else if (parsed && layout == CTF_VARIANT)
        parsed = reject(parser->builder, at, "a variant needs at least one option");
    return parsed ? draft : NULL;
}

/* Steps over "struct", "variant" or "enum" and the name after it, which *name gets if it is there.
 */
static bool parse_tag_name(struct tsdl *parser, struct type_name *name)
{
    if (parser->lexer.next.kind != TOKEN_WORD || parser->lexer.next.keyword) {
        lexer_advance(&parser->lexer);
        return true;
    }
    for (int word = 0; word < 2; word++)
        if (!take_name_word(parser, name))
            return false;
    return true;
}

/* Ends a specifier that has a body. */
static bool define(struct tsdl *parser, struct specifiers *specifiers, const struct draft *type)
{
    struct symbol *name = specifiers->name.unqualified;
    specifiers->type = type;
    specifiers->declares_name = name != NULL;
    return type && (!name || declare(parser, type->at, name, type));
}

/* Ends a specifier that has no body. */
static bool refer(struct tsdl *parser, const struct specifiers *specifiers)
{
    return specifiers->name.unqualified || reject_token(&parser->lexer, "a name or '{'");
}

/* Makes the specifier a copy of the type that it names, for the caller to amend. */
static struct draft *derive(struct tsdl *parser, struct specifiers *specifiers,
                            enum ctf_layout layout)
{
    const struct draft *named = look_up(parser, specifiers->at, &specifiers->name);
    if (!named)
        return NULL;
    if (named->type.layout != layout) {
        builder_report(parser->builder, SPUR_EINVALID, specifiers->at,
                       "'%s' is an alias of another kind of type", specifiers->name.exact->text);
        return NULL;
    }
    struct draft *copy = draft_copy(parser->builder, named);
    specifiers->type = copy;
    return copy;
}

static bool parse_struct_alignment(struct tsdl *parser, struct draft *draft)
{
    struct lexer *lexer = &parser->lexer;
    struct value value;
    uint32_t align_bits = 1;
    if (lexer->token.keyword != KEYWORD_ALIGN)
        return true;
    lexer_advance(lexer);
    if (!lexer_expect(lexer, '(') || !tsdl_parse_value(parser, "align", &value) ||
        !value_alignment(parser, &value, &align_bits))
        return false;
    draft->type.align_bits = MAX(draft->type.align_bits, align_bits);
    return lexer_expect(lexer, ')');
}

/* Gives the integer that a structure of words stands for, and any other structure as it is. */
static const struct draft *join_words(struct tsdl *parser, const struct draft *draft)
{
    uint32_t count = draft->members ? draft->members->count : 0;
    if (count < 2 || count > LIMIT_SCALAR_BITS / 64)
        return draft;
    const struct draft_member *words = draft->members->items;
    for (uint32_t i = 0; i < count; i++) {
        const struct ctf_type *word = &words[i].type->type;
        if (strncmp(words[i].name->text, CTF_WIDE_WORD_PREFIX, strlen(CTF_WIDE_WORD_PREFIX)) != 0 ||
            !type_is_integer(word) || word->big_endian || words[i].type->native_order ||
            word->align_bits != 8 || word->shown.size_bits > 64 ||
            (i + 1 < count && word->shown.size_bits != 64))
            return draft;
    }
    struct draft *joined = draft_copy(parser->builder, words[count - 1].type);
    if (joined)
        joined->type.shown.size_bits += 64 * (count - 1);
    return joined;
}

static bool parse_struct(struct tsdl *parser, uint32_t at, struct specifiers *specifiers)
{
    const struct token *token = &parser->lexer.token;
    if (token->kind == '{') {
        struct draft *draft = parse_members(parser, at, CTF_STRUCT);
        return draft && parse_struct_alignment(parser, draft) &&
               define(parser, specifiers, join_words(parser, draft));
    }
    if (!refer(parser, specifiers))
        return false;
    if (token->keyword != KEYWORD_ALIGN)
        return true;
    struct draft *draft = derive(parser, specifiers, CTF_STRUCT);
    return draft && parse_struct_alignment(parser, draft);
}

static bool parse_variant(struct tsdl *parser, uint32_t at, struct specifiers *specifiers)
{
    struct lexer *lexer = &parser->lexer;
    const struct location *tag = NULL;
    if (lexer_accept(lexer, '<')) {
        tag = tsdl_parse_tag(parser);
        if (!tag || !lexer_expect(lexer, '>'))
            return false;
    }
    bool has_body = lexer->token.kind == '{';
    if (!has_body && !refer(parser, specifiers))
        return false;
    if (!has_body && !tag)
        return true;
    struct draft *draft =
        has_body ? parse_members(parser, at, CTF_VARIANT) : derive(parser, specifiers, CTF_VARIANT);
    if (!draft)
        return false;
    draft->source = tag;
    return !has_body || define(parser, specifiers, draft);
}

static bool parse_enum(struct tsdl *parser, uint32_t at, struct specifiers *specifiers)
{
    struct lexer *lexer = &parser->lexer;
    const struct draft *container;
    /* A number after the colon is the width of a bitfield. */
    if (lexer->next.kind == TOKEN_WORD && lexer_accept(lexer, ':')) {
        container = tsdl_parse_type(parser);
    } else if (lexer->token.kind == '{') {
        const struct symbol *name = tsdl_join(parser, NULL, "", "int");
        container = name ? name->alias : NULL;
        if (!container)
            return reject(parser->builder, at,
                          "the enumeration has no container; give it one, or declare 'int'");
    } else {
        return refer(parser, specifiers);
    }
    return container && define(parser, specifiers, tsdl_parse_labels(parser, at, container));
}

static bool parse_keyword_specifier(struct tsdl *parser, struct specifiers *specifiers)
{
    struct lexer *lexer = &parser->lexer;
    enum tsdl_keyword keyword = lexer->token.keyword;
    uint32_t at = lexer->token.at;
    specifiers->type = NULL;
    if (keyword == KEYWORD_STRUCT || keyword == KEYWORD_VARIANT || keyword == KEYWORD_ENUM) {
        if (!parse_tag_name(parser, &specifiers->name))
            return false;
        return keyword == KEYWORD_STRUCT    ? parse_struct(parser, at, specifiers)
               : keyword == KEYWORD_VARIANT ? parse_variant(parser, at, specifiers)
                                            : parse_enum(parser, at, specifiers);
    }
    lexer_advance(lexer);
    specifiers->type = keyword == KEYWORD_INTEGER  ? tsdl_parse_integer(parser, at)
                       : keyword == KEYWORD_STRING ? tsdl_parse_string(parser, at)
                                                   : tsdl_parse_float(parser, at);
    return specifiers->type != NULL;
}

static bool starts_keyword_specifier(enum tsdl_keyword keyword)
{
    return keyword == KEYWORD_STRUCT || keyword == KEYWORD_VARIANT || keyword == KEYWORD_ENUM ||
           keyword == KEYWORD_INTEGER || keyword == KEYWORD_FLOATING_POINT ||
           keyword == KEYWORD_STRING;
}

/* The last of a run of words is the declarator's, if one is expected and it is not the only one. */
static bool is_specifier_word(const struct lexer *lexer, const struct specifiers *specifiers,
                              bool expects_name)
{
    if (!is_name_word(&lexer->token))
        return false;
    if (lexer->token.keyword == KEYWORD_CONST)
        return true;
    if (specifiers->type)
        return false;
    int next = lexer->next.kind;
    bool ends_type = next == ':' && lexer->token.keyword == KEYWORD_C_TYPE;
    return !expects_name || !specifiers->name.unqualified || next == TOKEN_WORD || next == '*' ||
           next == '(' || ends_type;
}

static bool parse_specifiers(struct tsdl *parser, bool expects_name, struct specifiers *specifiers)
{
    struct lexer *lexer = &parser->lexer;
    *specifiers = (struct specifiers){.at = lexer->token.at};
    bool parsed = check_depth(parser->builder, specifiers->at, ++parser->depth);
    while (parsed) {
        enum tsdl_keyword keyword = lexer->token.keyword;
        bool has_type = specifiers->type || specifiers->name.unqualified;
        if (keyword == KEYWORD_TYPEDEF && expects_name && !specifiers->is_typedef) {
            specifiers->is_typedef = true;
            lexer_advance(lexer);
        } else if (starts_keyword_specifier(keyword) && !has_type) {
            parsed = parse_keyword_specifier(parser, specifiers);
        } else if (is_specifier_word(lexer, specifiers, expects_name)) {
            parsed = take_name_word(parser, &specifiers->name);
        } else {
            parsed = has_type || reject_token(lexer, "a type");
            break;
        }
    }
    parser->depth--;
    return parsed;
}

/* Leaves the dimensions in the parser, outermost first. */
static bool parse_declarator_level(struct tsdl *parser, struct declarator *declarator,
                                   uint32_t depth)
{
    struct lexer *lexer = &parser->lexer;
    while (lexer->token.kind == '*' || lexer->token.keyword == KEYWORD_CONST) {
        declarator->is_pointer = true;
        if (!take_name_word(parser, &declarator->type_name))
            return false;
    }
    const struct symbol *element_name = declarator->type_name.exact;
    if (is_name_word(&lexer->token)) {
        declarator->at = lexer->token.at;
        declarator->name = lexer->token.word;
        lexer_advance(lexer);
    } else if (lexer_accept(lexer, '(')) {
        if (!check_depth(parser->builder, lexer->token.at, depth + 1) ||
            !parse_declarator_level(parser, declarator, depth + 1) || !lexer_expect(lexer, ')'))
            return false;
    }
    while (lexer_accept(lexer, '[')) {
        struct dimension dimension;
        if (declarator->type_name.exact != element_name)
            return reject(parser->builder, declarator->at, "a pointer to an array has no layout");
        if (!tsdl_parse_dimension(parser, &dimension) || !lexer_expect(lexer, ']'))
            return false;
        if (!VECTOR_PUSH(&parser->dimensions, dimension))
            return reject_memory(parser->builder);
        if (!check_depth(parser->builder, dimension.at, (uint32_t)parser->dimensions.count))
            return false;
    }
    return true;
}

static bool parse_declarator(struct tsdl *parser, const struct specifiers *specifiers,
                             struct declarator *declarator)
{
    *declarator = (struct declarator){.at = parser->lexer.token.at, .type_name = specifiers->name};
    parser->dimensions.count = 0;
    return parse_declarator_level(parser, declarator, 0);
}

static const struct draft *apply_dimensions(struct tsdl *parser, const struct draft *type)
{
    for (size_t i = parser->dimensions.count; type && i-- > 0;)
        type = tsdl_make_array(parser, type, &parser->dimensions.items[i]);
    return type;
}

/* Parses a declarator, and returns the type that it gives to its name. */
static const struct draft *parse_declared_type(struct tsdl *parser,
                                               const struct specifiers *specifiers,
                                               struct declarator *declarator)
{
    if (!parse_declarator(parser, specifiers, declarator))
        return NULL;
    if (specifiers->type && declarator->is_pointer) {
        builder_report(parser->builder, SPUR_EINVALID, declarator->at,
                       "a pointer has no layout; declare one with typealias");
        return NULL;
    }
    return apply_dimensions(parser, specifiers->type
                                        ? specifiers->type
                                        : look_up(parser, specifiers->at, &declarator->type_name));
}

const struct draft *tsdl_parse_type(struct tsdl *parser)
{
    struct specifiers specifiers;
    if (!parse_specifiers(parser, false, &specifiers))
        return NULL;
    return specifiers.type ? specifiers.type : look_up(parser, specifiers.at, &specifiers.name);
}

/* Parses one name after ":=". One that starts with a star shares the words of the one before. */
static bool parse_alias_name(struct tsdl *parser, struct specifiers *words,
                             const struct draft *type)
{
    struct lexer *lexer = &parser->lexer;
    uint32_t at = lexer->token.at;
    if (lexer->token.kind != '*')
        *words = (struct specifiers){.at = at};
    for (;;) {
        enum tsdl_keyword keyword = lexer->token.keyword;
        bool is_tagged =
            (keyword == KEYWORD_STRUCT || keyword == KEYWORD_VARIANT || keyword == KEYWORD_ENUM) &&
            is_name_word(&lexer->next);
        if (!is_tagged && !is_name_word(&lexer->token))
            break;
        if (!take_name_word(parser, &words->name))
            return false;
    }
    struct declarator declarator;
    if (!words->name.unqualified && lexer->token.kind != '(')
        return reject_token(lexer, "a name for the type");
    if (!parse_declarator(parser, words, &declarator))
        return false;
    if (!declarator.name == !declarator.type_name.exact)
        return reject(parser->builder, at, "the alias needs exactly one name");
    type = apply_dimensions(parser, type);
    return type && declare(parser, at,
                           declarator.name ? declarator.name : declarator.type_name.exact, type);
}

static bool parse_typealias(struct tsdl *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct specifiers specifiers, words = {0};
    struct declarator declarator;
    lexer_advance(lexer);
    if (!parse_specifiers(parser, false, &specifiers))
        return false;
    const struct draft *type = parse_declared_type(parser, &specifiers, &declarator);
    if (!type)
        return false;
    if (!lexer_accept(lexer, TOKEN_DEFINE))
        return reject_token(lexer, "':='");
    do {
        if (!parse_alias_name(parser, &words, type))
            return false;
    } while (lexer_accept(lexer, ','));
    return lexer_expect(lexer, ';');
}

static bool check_bitfield(struct builder *builder, const struct ctf_type *unit, uint32_t at,
                           uint32_t width_at, uint64_t size_bits, bool has_name)
{
    if (!type_is_integer(unit))
        return reject(builder, at, "only an integer can be a bitfield");
    if (size_bits > unit->shown.size_bits)
        return reject(builder, width_at, "the bitfield is wider than the %u bits of its type",
                      unit->shown.size_bits);
    if (has_name)
        return check_scalar_size(builder, width_at, size_bits);
    return size_bits || check_alignment(builder, at, unit->shown.size_bits);
}

struct draft *tsdl_make_bitfield(struct tsdl *parser, const struct draft *unit_type, uint32_t at,
                                 const struct value *width, bool has_name)
{
    struct builder *builder = parser->builder;
    const struct ctf_type *unit = &unit_type->type;
    uint64_t size_bits = 0;
    if (!value_unsigned(parser, width, &size_bits) ||
        !check_bitfield(builder, unit, at, width->at, size_bits, has_name))
        return NULL;
    struct draft *field = size_bits ? draft_copy(builder, unit_type)
                                    : draft_new(builder, at, CTF_STRUCT, SPUR_KIND_STRUCT);
    if (!field)
        return NULL;
    if (size_bits) {
        field->type.shown.size_bits = (uint16_t)size_bits;
        field->type.unit_bits = unit->shown.size_bits;
    }
    field->type.align_bits = size_bits ? 1 : unit->shown.size_bits;
    field->type.hidden = !has_name;
    return field;
}

/* Parses the width, and makes the member a GNU C bitfield. One with no name is hidden padding. */
static bool parse_bitfield(struct tsdl *parser, struct draft *owner, struct draft_member *member)
{
    const struct draft *unit = member->type;
    struct value width;
    if (!tsdl_parse_value(parser, "width", &width))
        return false;
    member->type = tsdl_make_bitfield(parser, unit, member->at, &width, member->name != NULL);
    member->shown_name = "";
    if (!member->type)
        return false;
    if (owner->type.layout == CTF_STRUCT)
        owner->type.align_bits = MAX(owner->type.align_bits, unit->type.align_bits);
    else if (!member->name)
        return reject(parser->builder, member->at, "an option needs a name");
    return true;
}

static bool parse_one_declarator(struct tsdl *parser, const struct specifiers *specifiers,
                                 struct draft *owner)
{
    struct builder *builder = parser->builder;
    struct declarator declarator;
    const struct draft *type = parse_declared_type(parser, specifiers, &declarator);
    if (!type)
        return false;
    struct draft_member member = {.name = declarator.name, .type = type, .at = declarator.at};
    if (owner && !specifiers->is_typedef && lexer_accept(&parser->lexer, ':'))
        return parse_bitfield(parser, owner, &member) && draft_add_member(builder, owner, member);
    if (!member.name)
        return reject_token(&parser->lexer, "a name");

    const char *name = member.name->text;
    if (specifiers->is_typedef)
        return member.name->keyword ? reject(builder, member.at,
                                             "'%s' is a keyword; declare it with typealias", name)
                                    : declare(parser, member.at, member.name, type);
    if (!owner) {
        builder_warn(builder, member.at, "ignoring '%s', a field outside any structure", name);
        return true;
    }
    if (member.name->keyword)
        builder_warn(builder, member.at, "the field '%s' is named with a keyword; write '_%s'",
                     name, name);
    return draft_add_member(builder, owner, member);
}

static bool parse_specified(struct tsdl *parser, struct draft *owner)
{
    struct lexer *lexer = &parser->lexer;
    struct specifiers specifiers;
    if (!parse_specifiers(parser, true, &specifiers))
        return false;
    if (!specifiers.is_typedef) {
        /* The grammar lets one definition follow another with no semicolon. */
        if (!owner && specifiers.declares_name && starts_keyword_specifier(lexer->token.keyword))
            return true;
        if ((specifiers.type || !owner) && lexer_accept(lexer, ';')) {
            if (!specifiers.type && !look_up(parser, specifiers.at, &specifiers.name))
                return false;
            if (!specifiers.declares_name)
                builder_warn(parser->builder, specifiers.at,
                             "ignoring a declaration that gives no name");
            return true;
        }
    }
    do {
        if (!parse_one_declarator(parser, &specifiers, owner))
            return false;
    } while (lexer_accept(lexer, ','));
    return lexer_expect(lexer, ';');
}

bool tsdl_parse_declaration(struct tsdl *parser, struct draft *owner)
{
    enum tsdl_keyword keyword = parser->lexer.token.keyword;
    struct open_structure *structure = parser->structure;
    bool was_in_alias = structure && structure->in_alias;
    if (structure && (keyword == KEYWORD_TYPEALIAS || keyword == KEYWORD_TYPEDEF))
        structure->in_alias = true;
    bool parsed =
        keyword == KEYWORD_TYPEALIAS ? parse_typealias(parser) : parse_specified(parser, owner);
    if (structure)
        structure->in_alias = was_in_alias;
    return parsed;
}
