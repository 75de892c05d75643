/*
 * Tells CTF 1.6 from 1.8 before either is parsed. It looks at rough tokens and reports nothing, and
 * it stops at the first ":=", which only 1.8 has and which comes early there.
 */
#include <ctype.h>

#include "base/unicode.h"
#include "formats/ctf/metadata/dialects.h"

enum {
    USUAL_WORD_BITS = 64
};

struct piece {
    const char *text;
    size_t size;
};

/* The text ends with a NUL at `end`, and may have others. */
static const char *skip_filler(const char *at, const char *end)
{
    while (at < end) {
        if (at[0] == '/' && at[1] == '*') {
            for (at += 2; at < end && !(at[0] == '*' && at[1] == '/');)
                at++;
            at += MIN(end - at, 2);
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\r\n");
        } else if ((unsigned char)*at <= ' ') {
            at++;
        } else {
            break;
        }
    }
    return at;
}

/* A word, a number, a quoted string or one other character. At the end its size is 0. */
static struct piece next_piece(struct piece last, const char *end)
{
    const char *start = skip_filler(last.text + last.size, end), *at = start;
    while (is_word_character(*at))
        at++;
    if (*start == '"')
        for (at++; at < end && *at != '"';)
            at += at[0] == '\\' && at + 1 < end ? 2 : 1;
    if (at < end && !is_word_character(*start))
        at++;
    return (struct piece){start, (size_t)(at - start)};
}

static bool is(struct piece piece, const char *text)
{
    return piece.size == strlen(text) && memcmp(piece.text, text, piece.size) == 0;
}

static bool is_old_syntax(struct piece first, struct piece second, struct piece third)
{
    if (is(second, "<"))
        return is(first, "enum");
    return is(second, "=") && isalpha((unsigned char)third.text[0]) &&
           (is(first, "header_type") || is(first, "context_type") || is(first, "fields"));
}

bool ctf16_recognise(const char *text, size_t size, uint64_t *word_bits)
{
    const char *end = text + size;
    struct piece first = {text, 0}, second = first, third = first;
    uint64_t major = 0, minor = 0;
    bool in_trace = false, has_old_syntax = false;
    *word_bits = USUAL_WORD_BITS;
    while ((third = next_piece(third, end)).size && !(is(second, ":") && is(third, "="))) {
        if (is(third, "{") || is(third, "}"))
            in_trace = is(second, "trace") && is(third, "{");
        uint64_t *attribute = is(first, "major")       ? &major
                              : is(first, "minor")     ? &minor
                              : is(first, "word_size") ? word_bits
                                                       : NULL;
        if (in_trace && attribute && is(second, "="))
            *attribute = strtoull(third.text, NULL, 0);
        has_old_syntax |= is_old_syntax(first, second, third);
        first = second;
        second = third;
    }
    return third.size == 0 && (has_old_syntax || (major == 1 && minor == 6));
}
