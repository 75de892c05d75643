/*
 * The one language of globs, for the reader and for a traced program alike: the shell's, but that
 * "*" passes slashes too. It needs no libc, and no locale has a say. docs/expressions.md has it.
 */
#ifndef SPUR_TRACER_CORE_GLOB_H
#define SPUR_TRACER_CORE_GLOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tracer/core/hints.h"

/* What a set in brackets says of one character. */
struct glob_set {
    const char *end; /* past its "]"; NULL if it has none, so that the "[" stands for itself */
    bool has_character;
    bool has_unknown_class; /* then it has no character */
};

/* Takes one UTF-8 character, as its bytes in order. */
static inline uint32_t glob_take_character(const char **at, const char *end)
{
    uint32_t character = (uint8_t) * (*at)++;
    for (int more = 0; more < 3 && *at < end && (**at & 0xC0) == 0x80; more++)
        character = character << 8 | (uint8_t) * (*at)++;
    return character;
}

/* The same, where a backslash may come before it. */
static inline uint32_t glob_take_escaped(const char **at, const char *end)
{
    *at += **at == '\\' && *at + 1 < end;
    return glob_take_character(at, end);
}

/* The same in a set, where POSIX also spells a character as "[.c.]" or "[=c=]". */
static inline uint32_t glob_take_member(const char **at, const char *end)
{
    const char *next = *at;
    if (end - next < 5 || next[0] != '[' || (next[1] != '.' && next[1] != '=') ||
        next[3] != next[1] || next[4] != ']')
        return glob_take_escaped(at, end);
    *at += 5;
    return (uint8_t)next[2];
}

/* Takes a class such as "[:alpha:]", if one comes next. */
static inline bool glob_take_class(const char **at, const char *end, uint32_t character,
                                   struct glob_set *set)
{
    static const struct {
        char name[7];
        char ranges[10]; /* pairs of a first and a last character */
    } classes[] = {{"alnum", "09AZaz"},   {"alpha", "AZaz"},
                   {"blank", "\t\t  "},   {"cntrl", "\0\037\177\177"},
                   {"digit", "09"},       {"graph", "!~"},
                   {"lower", "az"},       {"print", " ~"},
                   {"punct", "!/:@[`{~"}, {"space", "\t\r  "},
                   {"upper", "AZ"},       {"xdigit", "09AFaf"}};
    if (end - *at < 4 || (*at)[0] != '[' || (*at)[1] != ':')
        return false;
    const char *name = *at + 2, *close = name;
    while (close < end && *close >= 'a' && *close <= 'z')
        close++;
    if (end - close < 2 || close[0] != ':' || close[1] != ']')
        return false;
    *at = close + 2;
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++) {
        size_t same = 0;
        while (classes[i].name[same] == name[same])
            same++;
        if (classes[i].name[same] || name + same != close)
            continue;
        for (const char *range = classes[i].ranges; range[1]; range += 2)
            set->has_character |= character >= (uint8_t)range[0] && character <= (uint8_t)range[1];
        return true;
    }
    return set->has_unknown_class = true;
}

/* `at` is a "[". */
static inline struct glob_set glob_read_set(const char *at, const char *end, uint32_t character)
{
    struct glob_set set = {0};
    bool is_negated = ++at < end && (*at == '!' || *at == '^');
    at += is_negated;
    for (const char *first = at; at < end;) {
        if (*at == ']' && at > first) {
            set.end = at + 1;
            set.has_character = set.has_character != is_negated && !set.has_unknown_class;
            break;
        }
        if (glob_take_class(&at, end, character, &set))
            continue;
        uint32_t low = glob_take_member(&at, end), high = low;
        if (end - at > 1 && at[0] == '-' && at[1] != ']') {
            at++;
            high = glob_take_member(&at, end);
        }
        set.has_character |= character >= low && character <= high;
    }
    return set;
}

/* Takes "?", a set or a character, and tells whether that matches. */
static inline bool glob_take_single(const char **at, const char *end, uint32_t character)
{
    struct glob_set set = **at == '[' ? glob_read_set(*at, end, character) : (struct glob_set){0};
    if (set.end) {
        *at = set.end;
        return set.has_character;
    }
    bool is_any = **at == '?';
    return glob_take_escaped(at, end) == character || is_any;
}

/* Whether the pattern goes on with an ASCII character that stands for itself. */
static inline bool glob_is_plain(const char *pattern, const char *end)
{
    return pattern < end && (signed char)*pattern > 0 && *pattern != '*' && *pattern != '?' &&
           *pattern != '[' && *pattern != '\\';
}

/* Where a match could begin, so that most of the text after a star costs one comparison a byte. */
static inline const char *glob_find_start(const char *pattern, const char *pattern_end,
                                          const char *text, const char *text_end)
{
    if (glob_is_plain(pattern, pattern_end))
        while (text < text_end && *text != *pattern)
            text++;
    return text;
}

/* Takes one character of each, if they match. */
SPUR_HOT_INLINE bool glob_take_both(const char **pattern, const char *pattern_end,
                                    const char **text, const char *text_end)
{
    if (!glob_is_plain(*pattern, pattern_end))
        return *pattern < pattern_end &&
               glob_take_single(pattern, pattern_end, glob_take_character(text, text_end));
    return **pattern == **text &&
           glob_take_character(pattern, pattern_end) == glob_take_character(text, text_end);
}

static inline bool glob_matches(const char *pattern, size_t pattern_size, const char *text,
                                size_t text_size)
{
    const char *pattern_end = pattern + pattern_size, *text_end = text + text_size;
    const char *after_star = NULL, *retry = NULL;
    while (text < text_end) {
        if (pattern < pattern_end && *pattern == '*') {
            after_star = ++pattern;
            if (pattern == pattern_end)
                return true;
            text = retry = glob_find_start(pattern, pattern_end, text, text_end);
        } else if (!glob_take_both(&pattern, pattern_end, &text, text_end)) {
            if (!after_star)
                return false;
            glob_take_character(&retry, text_end);
            pattern = after_star;
            text = retry = glob_find_start(pattern, pattern_end, retry, text_end);
        }
    }
    while (pattern < pattern_end && *pattern == '*')
        pattern++;
    return pattern == pattern_end;
}

/* Where the first such character is that is neither escaped nor in a set; else the size. */
static inline size_t glob_find(const char *pattern, size_t size, char wanted)
{
    const char *at = pattern, *end = pattern + size;
    while (at < end && *at != wanted)
        glob_take_single(&at, end, 0);
    return (size_t)(at - pattern);
}

static inline bool glob_has_unknown_class(const char *pattern, size_t size)
{
    for (const char *end = pattern + size; pattern < end; glob_take_single(&pattern, end, 0))
        if (*pattern == '[' && glob_read_set(pattern, end, 0).has_unknown_class)
            return true;
    return false;
}

#endif
