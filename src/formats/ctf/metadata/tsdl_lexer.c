/* The text ends with a NUL, which stops every loop here, so none of them checks for the end. */
#include "formats/ctf/metadata/tsdl_lexer.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_part(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || (c & 0x80);
}

static uint32_t offset_of(const struct lexer *lexer, const char *place)
{
    return (uint32_t)(place - lexer->builder->schema->text);
}

#define reject_text(lexer, place, ...) \
    reject((lexer)->builder, offset_of(lexer, place), __VA_ARGS__)

static bool skip_blanks(struct lexer *lexer)
{
    for (const char *at = lexer->cursor;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            at++;
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            /* Not strstr, which sanitizers make measure all the rest of the text each time. */
            const char *end = at + 2;
            while (*end && !(end[0] == '*' && end[1] == '/'))
                end++;
            if (!*end)
                return reject_text(lexer, at, "the comment has no end");
            at = end + 2;
        } else {
            lexer->cursor = at;
            return true;
        }
    }
}

static bool is_integer_suffix(const char *suffix, size_t size)
{
    if (size && (suffix[0] | 0x20) == 'u') {
        suffix++;
        size--;
    } else if (size && (suffix[size - 1] | 0x20) == 'u') {
        size--;
    }
    return size == 0 || (size <= 2 && (suffix[0] | 0x20) == 'l' && suffix[size - 1] == suffix[0]);
}

static bool read_number(struct lexer *lexer, struct token *token)
{
    const char *start = lexer->cursor, *at = start;
    unsigned base = 10;
    if (at[0] == '0') {
        base = (at[1] | 0x20) == 'x' ? 16 : (at[1] | 0x20) == 'b' ? 2 : 8;
        at += base == 8 ? 0 : 2;
    }
    const char *digits = at;
    uint64_t value = 0;
    for (; digit_value(*at) < base; at++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(*at), &value))
            return reject_text(lexer, start, "the integer does not fit 64 bits");
    const char *suffix = at;
    while (is_word_part(*at))
        at++;
    if (suffix == digits || !is_integer_suffix(suffix, (size_t)(at - suffix)))
        return reject_text(lexer, start, "'%.*s' is not an integer", (int)MIN(at - start, 40),
                           start);
    token->kind = TOKEN_NUMBER;
    token->number = value;
    lexer->cursor = at;
    return true;
}

/* Measures \uXXXX or \UXXXXXXXX. Returns 0 if the text is neither. */
static size_t measure_universal(const char *at, uint32_t *character)
{
    if (at[0] != '\\' || (at[1] | 0x20) != 'u')
        return 0;
    size_t size = at[1] == 'u' ? 6 : 10;
    *character = 0;
    for (size_t i = 2; i < size; i++) {
        if (digit_value(at[i]) >= 16)
            return 0;
        *character = *character << 4 | digit_value(at[i]);
    }
    return size;
}

static void spell_character(struct lexer *lexer, uint32_t character)
{
    char bytes[UTF8_MAX_BYTES];
    buffer_append(&lexer->spelling, bytes, utf8_encode(bytes, character));
}

/* Spells the escape sequence at `at`, and returns what follows it. */
static const char *read_escape(struct lexer *lexer, const char *at, bool is_wide)
{
    static const char letters[] = "abfnrtv'\"?\\", meanings[] = "\a\b\f\n\r\t\v'\"?\\";
    uint32_t value = 0;
    size_t size = measure_universal(at, &value);
    if (size) {
        spell_character(lexer, value);
        return at + size;
    }
    const char *letter = memchr(letters, at[1], sizeof letters - 1);
    if (letter) {
        buffer_append(&lexer->spelling, &meanings[letter - letters], 1);
        return at + 2;
    }

    /* A digit that would overflow the character is the next character. */
    unsigned base = at[1] == 'x' ? 16 : 8;
    uint32_t highest = is_wide ? 0x10FFFF : 0xFF;
    const char *digits = at + (base == 16 ? 2 : 1), *end = digits;
    for (value = 0; digit_value(*end) < base && (base == 16 || end - digits < 3) &&
                    value * base + digit_value(*end) <= highest;
         end++)
        value = value * base + digit_value(*end);
    if (end == digits) {
        builder_warn(lexer->builder, offset_of(lexer, at),
                     "keeping an unknown escape sequence as it is written");
        buffer_append(&lexer->spelling, at, 1);
        return at + 1;
    }
    if (is_wide)
        spell_character(lexer, value);
    else
        buffer_append(&lexer->spelling, &(char){(char)value}, 1);
    return end;
}

/* One character is its code point. Several are packed with the first one highest, as GCC does. */
static bool evaluate_character(struct lexer *lexer, struct token *token)
{
    const uint8_t *bytes = (const uint8_t *)lexer->spelling.data;
    size_t size = lexer->spelling.size;
    if (size == 0 || size > sizeof token->number)
        return reject(lexer->builder, token->at, "a character constant must have 1 to 8 bytes");
    bool is_valid;
    bool is_sequence =
        size > 1 && utf8_measure(lexer->spelling.data, size, &is_valid) == size && is_valid;
    token->kind = TOKEN_NUMBER;
    token->number = is_sequence ? bytes[0] & (0x7Fu >> size) : bytes[0];
    for (size_t i = 1; i < size; i++)
        token->number =
            is_sequence ? token->number << 6 | (bytes[i] & 0x3F) : token->number << 8 | bytes[i];
    return true;
}

static bool read_quoted(struct lexer *lexer, struct token *token)
{
    bool is_wide = *lexer->cursor == 'L';
    const char *at = lexer->cursor + is_wide;
    char quote = *at++;
    lexer->spelling.size = 0;
    while (*at != quote) {
        const char *run = at;
        while (*at && *at != quote && *at != '\\' && *at != '\n' && *at != '\r')
            at++;
        buffer_append(&lexer->spelling, run, (size_t)(at - run));
        if (*at == '\\')
            at = read_escape(lexer, at, is_wide);
        else if (*at != quote)
            return reject(lexer->builder, token->at, "the closing %c is missing", quote);
    }
    lexer->cursor = at + 1;
    if (lexer->spelling.failed)
        return reject_memory(lexer->builder);
    if (quote == '\'')
        return evaluate_character(lexer, token);
    token->kind = TOKEN_STRING;
    token->string = builder_string(lexer->builder, lexer->spelling.data, lexer->spelling.size);
    return token->string != NULL;
}

COLD static struct symbol *read_escaped_word(struct lexer *lexer)
{
    lexer->spelling.size = 0;
    for (;;) {
        uint32_t character;
        size_t size = measure_universal(lexer->cursor, &character);
        if (size && character)
            spell_character(lexer, character);
        else if (is_word_part(*lexer->cursor))
            buffer_append(&lexer->spelling, lexer->cursor, size = 1);
        else
            break;
        lexer->cursor += size;
    }
    if (lexer->spelling.failed)
        builder_report_memory(lexer->builder);
    else if (lexer->spelling.size == 0)
        builder_report(lexer->builder, SPUR_EINVALID, offset_of(lexer, lexer->cursor),
                       "unexpected character '\\'");
    else
        return builder_intern(lexer->builder, lexer->spelling.data, lexer->spelling.size);
    return NULL;
}

static bool read_word(struct lexer *lexer, struct token *token)
{
    const char *start = lexer->cursor, *end = start;
    while (is_word_part(*end))
        end++;
    if (*end == '\\') {
        token->word = read_escaped_word(lexer);
    } else {
        token->word = builder_intern(lexer->builder, start, (size_t)(end - start));
        lexer->cursor = end;
    }
    if (!token->word)
        return false;
    token->kind = TOKEN_WORD;
    token->keyword = token->word->keyword;
    return true;
}

static bool take_punctuator(struct lexer *lexer, struct token *token, int kind, size_t size)
{
    token->kind = kind;
    lexer->cursor += size;
    return true;
}

static bool read_token(struct lexer *lexer, struct token *token)
{
    const char *at = lexer->cursor;
    switch (*at) {
    case '0' ... '9':
        return read_number(lexer, token);
    case '"':
    case '\'':
        return read_quoted(lexer, token);
    case 'L':
        return at[1] == '"' || at[1] == '\'' ? read_quoted(lexer, token) : read_word(lexer, token);
    case ':':
        return at[1] == '=' ? take_punctuator(lexer, token, TOKEN_DEFINE, 2)
                            : take_punctuator(lexer, token, ':', 1);
    case '-':
        return at[1] == '>' ? take_punctuator(lexer, token, TOKEN_ARROW, 2)
                            : take_punctuator(lexer, token, '-', 1);
    case '.':
        return at[1] == '.' && at[2] == '.' ? take_punctuator(lexer, token, TOKEN_ELLIPSIS, 3)
                                            : take_punctuator(lexer, token, '.', 1);
    case '(' ... ',':
    case ';' ... '>':
    case '[':
    case ']':
    case '{':
    case '}':
        return take_punctuator(lexer, token, *at, 1);
    default:
        if (is_word_part(*at) || *at == '\\')
            return read_word(lexer, token);
        if (!*at)
            return take_punctuator(lexer, token, TOKEN_END, 0);
        if (*at < ' ')
            return reject_text(lexer, at, "unexpected byte 0x%02X; is this CTF metadata?", *at);
        return reject_text(lexer, at, "unexpected character '%c'", *at);
    }
}

void lexer_advance(struct lexer *lexer)
{
    struct token *next = &lexer->next;
    lexer->token = *next;
    if (next->kind == TOKEN_FAULT)
        return;
    bool is_read = skip_blanks(lexer);
    *next = (struct token){.at = offset_of(lexer, lexer->cursor)};
    if (!is_read || !read_token(lexer, next))
        next->kind = TOKEN_FAULT;
    next->size = offset_of(lexer, lexer->cursor) - next->at;
}

static bool reserve(struct builder *builder, const char *word, enum tsdl_keyword keyword)
{
    struct symbol *symbol = builder_intern(builder, word, strlen(word));
    if (symbol)
        symbol->keyword = keyword;
    return symbol != NULL;
}

bool lexer_start(struct lexer *lexer, struct builder *builder)
{
    static const char *const c_types[] = {"char", "double", "float",    "int",
                                          "long", "short",  "signed",   "unsigned",
                                          "void", "_Bool",  "_Complex", "_Imaginary"};
    static const char *const keywords[KEYWORD_COUNT] = {
        [KEYWORD_CONST] = "const",       [KEYWORD_ALIGN] = "align",
        [KEYWORD_CALLSITE] = "callsite", [KEYWORD_CLOCK] = "clock",
        [KEYWORD_ENUM] = "enum",         [KEYWORD_ENV] = "env",
        [KEYWORD_EVENT] = "event",       [KEYWORD_FLOATING_POINT] = "floating_point",
        [KEYWORD_INTEGER] = "integer",   [KEYWORD_STREAM] = "stream",
        [KEYWORD_STRING] = "string",     [KEYWORD_STRUCT] = "struct",
        [KEYWORD_TRACE] = "trace",       [KEYWORD_TYPEALIAS] = "typealias",
        [KEYWORD_TYPEDEF] = "typedef",   [KEYWORD_VARIANT] = "variant",
    };
    *lexer = (struct lexer){.builder = builder, .cursor = builder->schema->text};
    size_t size = strlen(lexer->cursor);
    if (size < builder->schema->text_size)
        return reject(builder, (uint32_t)size,
                      "the text has a zero byte; the file is damaged, or is not CTF metadata");
    for (size_t i = 0; i < COUNT_OF(c_types); i++)
        if (!reserve(builder, c_types[i], KEYWORD_C_TYPE))
            return false;
    for (int keyword = KEYWORD_CONST; keyword < KEYWORD_COUNT; keyword++)
        if (!reserve(builder, keywords[keyword], keyword))
            return false;
    lexer_advance(lexer);
    lexer_advance(lexer);
    return true;
}

void lexer_free(struct lexer *lexer)
{
    buffer_free(&lexer->spelling);
}

void lexer_report_expected(struct lexer *lexer, const char *expected)
{
    const struct token *token = &lexer->token;
    if (token->kind == TOKEN_END)
        builder_report(lexer->builder, SPUR_EINVALID, token->at,
                       "expected %s, but the metadata ends here", expected);
    else
        builder_report(lexer->builder, SPUR_EINVALID, token->at, "expected %s, not %s'%.*s'",
                       expected, token->keyword ? "the keyword " : "", (int)MIN(token->size, 40u),
                       lexer->builder->schema->text + token->at);
}

bool lexer_accept(struct lexer *lexer, int kind)
{
    if (lexer->token.kind != kind)
        return false;
    lexer_advance(lexer);
    return true;
}

bool lexer_expect(struct lexer *lexer, char punctuator)
{
    return lexer_accept(lexer, punctuator) ||
           reject_token(lexer, ((char[]){'\'', punctuator, '\'', '\0'}));
}
