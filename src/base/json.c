#include "base/json.h"

#include "base/bits.h"
#include "base/unicode.h"

/* What may come next. */
enum state {
    EXPECT_VALUE,
    EXPECT_FIRST_ELEMENT,
    EXPECT_FIRST_KEY,
    EXPECT_KEY,
    EXPECT_COLON,
    EXPECT_SEPARATOR,
    EXPECT_END,
};

void json_feed(struct json_reader *reader, const char *window, size_t size, bool is_last)
{
    reader->window_offset = json_offset(reader);
    reader->window = window;
    reader->size = size;
    reader->at = 0;
    reader->is_last_window = is_last;
}

void json_reader_free(struct json_reader *reader)
{
    buffer_free(&reader->unescaped);
}

COLD static enum json_kind fault_as(struct json_reader *reader, int code, size_t at,
                                    const char *cause)
{
    reader->at = at;
    reader->fault = cause;
    reader->fault_code = code;
    return JSON_FAULT;
}

static enum json_kind fault(struct json_reader *reader, size_t at, const char *cause)
{
    return fault_as(reader, SPUR_EINVALID, at, cause);
}

static enum json_kind cut_short(struct json_reader *reader)
{
    return reader->is_last_window ? fault(reader, reader->at, "the JSON text is cut short")
                                  : JSON_MORE;
}

static void skip_blanks(struct json_reader *reader)
{
    size_t at = reader->at;
    for (; at < reader->size; at++) {
        char c = reader->window[at];
        if (c == ' ' || c == '\t')
            continue;
        if (c != '\n' && c != '\r')
            break;
        uint64_t offset = reader->window_offset + at;
        reader->line_ends +=
            !(c == '\n' && reader->line_ended_with_cr && reader->line_offset == offset);
        reader->line_ended_with_cr = c == '\r';
        reader->line_offset = offset + 1;
    }
    reader->at = at;
}

/* Returns the position of the next quote, backslash or control character, or the window's size. */
static size_t find_string_stop(const struct json_reader *reader, size_t at)
{
    const uint64_t ones = 0x0101010101010101;
    for (; reader->size - at >= 8; at += 8) {
        uint64_t word = load_le64(reader->window + at);
        /* A byte borrows only if it matches, so the lowest mark is exact. */
        uint64_t marks =
            ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        marks &= ~word & ones * 0x80;
        if (marks)
            return at + (unsigned)__builtin_ctzll(marks) / 8;
    }
    for (; at < reader->size; at++) {
        uint8_t c = (uint8_t)reader->window[at];
        if (c == '"' || c == '\\' || c < ' ')
            break;
    }
    return at;
}

enum {
    UNIT_ESCAPE_BYTES = 6, /* \uXXXX */
};

static bool read_unit(const struct json_reader *reader, size_t at, uint32_t *unit)
{
    const char *text = reader->window + at;
    if (reader->size - at < UNIT_ESCAPE_BYTES || text[0] != '\\' || text[1] != 'u')
        return false;
    *unit = 0;
    for (int i = 2; i < UNIT_ESCAPE_BYTES; i++) {
        if (digit_value(text[i]) >= 16)
            return false;
        *unit = *unit << 4 | digit_value(text[i]);
    }
    return true;
}

/* Returns the size of the escape at `at`, or 0 if it is wrong. Half a pair becomes U+FFFD. */
static size_t unescape(struct json_reader *reader, size_t at)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, reader->window[at + 1], sizeof letters - 1);
    if (letter) {
        buffer_append(&reader->unescaped, &meanings[letter - letters], 1);
        return 2;
    }
    uint32_t character, second;
    size_t size = UNIT_ESCAPE_BYTES;
    if (!read_unit(reader, at, &character))
        return 0;
    if ((character & 0xFC00) == 0xD800 && read_unit(reader, at + size, &second) &&
        (second & 0xFC00) == 0xDC00) {
        character = 0x10000 + ((character & 0x3FF) << 10) + (second & 0x3FF);
        size += UNIT_ESCAPE_BYTES;
    }
    char bytes[UTF8_MAX_BYTES];
    buffer_append(&reader->unescaped, bytes, utf8_encode(bytes, character));
    return size;
}

static enum json_kind read_string(struct json_reader *reader, struct json_token *token)
{
    size_t start = reader->at + 1, run = start, at;
    reader->unescaped.size = 0;
    for (;;) {
        at = find_string_stop(reader, run);
        if (at == reader->size)
            return cut_short(reader);
        char stop = reader->window[at];
        if (LIKELY(stop == '"'))
            break;
        if (stop != '\\')
            return fault(reader, at, "a string has a raw control character, or no closing quote");
        size_t left = reader->size - at;
        if (left < 2 || (left < UNIT_ESCAPE_BYTES && reader->window[at + 1] == 'u'))
            return cut_short(reader);
        buffer_append(&reader->unescaped, reader->window + run, at - run);
        size_t escape_bytes = unescape(reader, at);
        if (!escape_bytes)
            return fault(reader, at, "a string has a wrong escape sequence");
        run = at + escape_bytes;
    }
    token->text = reader->window + start;
    token->size = at - start;
    if (run != start) {
        buffer_append(&reader->unescaped, reader->window + run, at - run);
        if (reader->unescaped.failed)
            return fault_as(reader, SPUR_ENOMEM, reader->at, "out of memory");
        token->text = reader->unescaped.data;
        token->size = reader->unescaped.size;
    }
    reader->at = at + 1;
    return JSON_STRING;
}

static char peek(const struct json_reader *reader, size_t at)
{
    return at < reader->size ? reader->window[at] : '\0';
}

/* False if there is no digit. */
static bool skip_digits(const struct json_reader *reader, size_t *at)
{
    size_t start = *at;
    while (digit_value(peek(reader, *at)) < 10)
        ++*at;
    return *at > start;
}

static enum json_kind read_number(struct json_reader *reader, struct json_token *token)
{
    enum json_kind kind = JSON_INTEGER;
    token->is_negative = reader->window[reader->at] == '-';
    size_t first = reader->at + token->is_negative, at = first;
    uint64_t magnitude = 0;
    for (unsigned digit; (digit = (unsigned)peek(reader, at) - '0') < 10; at++)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
            __builtin_add_overflow(magnitude, digit, &magnitude))
            kind = JSON_BIG_INTEGER;
    bool is_valid = at == first + 1 || (at > first && reader->window[first] != '0');
    if (is_valid && peek(reader, at) == '.') {
        kind = JSON_REAL;
        at++;
        is_valid = skip_digits(reader, &at);
    }
    if (is_valid && (peek(reader, at) | 0x20) == 'e') {
        kind = JSON_REAL;
        at += peek(reader, at + 1) == '+' || peek(reader, at + 1) == '-' ? 2 : 1;
        is_valid = skip_digits(reader, &at);
    }
    if (at == reader->size && !reader->is_last_window)
        return JSON_MORE;
    if (!is_valid)
        return fault(reader, reader->at, "a number is malformed");
    token->magnitude = magnitude;
    token->text = reader->window + reader->at;
    token->size = at - reader->at;
    reader->at = at;
    return kind;
}

static enum json_kind read_literal(struct json_reader *reader, const char *word,
                                   enum json_kind kind)
{
    size_t size = strlen(word), left = reader->size - reader->at;
    if (memcmp(reader->window + reader->at, word, MIN(size, left)) != 0)
        return fault(reader, reader->at, "expected a JSON value");
    if (left < size)
        return cut_short(reader);
    reader->at += size;
    return kind;
}

static enum json_kind open_level(struct json_reader *reader, bool is_object)
{
    if (reader->depth == JSON_MAX_DEPTH)
        return fault_as(reader, SPUR_ELIMIT, reader->at,
                        "the JSON nesting is deeper than the limit of 1024 levels");
    uint64_t *word = &reader->in_object[reader->depth / 64], bit = UINT64_C(1)
                                                                   << reader->depth % 64;
    *word = is_object ? *word | bit : *word & ~bit;
    reader->depth++;
    reader->at++;
    reader->state = is_object ? EXPECT_FIRST_KEY : EXPECT_FIRST_ELEMENT;
    return is_object ? JSON_OBJECT : JSON_ARRAY;
}

static enum json_kind end_value(struct json_reader *reader, enum json_kind kind)
{
    if (kind < JSON_MORE)
        reader->state = reader->depth ? EXPECT_SEPARATOR : EXPECT_END;
    return kind;
}

static enum json_kind close_level(struct json_reader *reader)
{
    reader->depth--;
    reader->at++;
    return end_value(reader, JSON_CLOSE);
}

static enum json_kind read_value(struct json_reader *reader, struct json_token *token, char first)
{
    switch (first) {
    case '{':
    case '[':
        return open_level(reader, first == '{');
    case '"':
        return end_value(reader, read_string(reader, token));
    case '-':
    case '0' ... '9':
        return end_value(reader, read_number(reader, token));
    case 't':
        return end_value(reader, read_literal(reader, "true", JSON_TRUE));
    case 'f':
        return end_value(reader, read_literal(reader, "false", JSON_FALSE));
    default:
        return end_value(reader, read_literal(reader, "null", JSON_NULL));
    }
}

static enum json_kind read_key(struct json_reader *reader, struct json_token *token, char first)
{
    if (first != '"')
        return fault(reader, reader->at, "expected a key in double quotes");
    enum json_kind kind = read_string(reader, token);
    if (kind != JSON_STRING)
        return kind;
    reader->state = EXPECT_COLON;
    return JSON_KEY;
}

static bool is_in_object(const struct json_reader *reader)
{
    uint32_t level = reader->depth - 1;
    return reader->in_object[level / 64] >> level % 64 & 1;
}

static enum json_kind read_token(struct json_reader *reader, struct json_token *token)
{
    for (;; reader->at++) {
        skip_blanks(reader);
        token->offset = json_offset(reader);
        if (reader->at == reader->size)
            return reader->state == EXPECT_END && reader->is_last_window ? JSON_END
                                                                         : cut_short(reader);
        char c = reader->window[reader->at];
        switch (reader->state) {
        case EXPECT_VALUE:
            return read_value(reader, token, c);
        case EXPECT_FIRST_ELEMENT:
            return c == ']' ? close_level(reader) : read_value(reader, token, c);
        case EXPECT_FIRST_KEY:
            return c == '}' ? close_level(reader) : read_key(reader, token, c);
        case EXPECT_KEY:
            return read_key(reader, token, c);
        case EXPECT_COLON:
            if (c != ':')
                return fault(reader, reader->at, "expected ':' after the key");
            reader->state = EXPECT_VALUE;
            break;
        case EXPECT_SEPARATOR:
            if (c == (is_in_object(reader) ? '}' : ']'))
                return close_level(reader);
            if (c != ',')
                return fault(reader, reader->at,
                             is_in_object(reader) ? "expected ',' or '}'" : "expected ',' or ']'");
            reader->state = is_in_object(reader) ? EXPECT_KEY : EXPECT_VALUE;
            break;
        default:
            return fault(reader, reader->at, "there is more text after the JSON value");
        }
    }
}

enum json_kind json_next(struct json_reader *reader, struct json_token *token)
{
    *token = (struct json_token){.kind = JSON_FAULT};
    if (!reader->fault)
        token->kind = read_token(reader, token);
    if (UNLIKELY(reader->fault)) {
        token->text = reader->fault;
        token->size = strlen(reader->fault);
        token->offset = json_offset(reader);
    }
    token->line = reader->line_ends + 1;
    token->column = token->offset - reader->line_offset + 1;
    return token->kind;
}
