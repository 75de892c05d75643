/* UTF-8, the names of encodings, and making text safe to show. */
#ifndef SPUR_BASE_UNICODE_H
#define SPUR_BASE_UNICODE_H

#include "base/compiler.h"

enum text_encoding {
    ENCODING_UTF8,
    ENCODING_UTF16LE,
    ENCODING_UTF16BE,
    ENCODING_UTF32LE,
    ENCODING_UTF32BE,
};

enum {
    REPLACEMENT_CHARACTER = 0xFFFD,
    UTF8_MAX_BYTES = 4,
};

static inline unsigned encoding_unit_bytes(enum text_encoding encoding)
{
    return encoding == ENCODING_UTF8 ? 1 : encoding <= ENCODING_UTF16BE ? 2 : 4;
}

/* The value of a digit in a base up to 16. Any other character gives 16. */
static inline unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (unsigned)((c | 0x20) - 'a' + 10) : 16;
}

/* Of ASCII, whatever the locale. */
static inline bool is_word_character(char character)
{
    return character == '_' || (character >= '0' && character <= '9') ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

/* Writes one character and returns its size. What is no character becomes U+FFFD. */
size_t utf8_encode(char *out, uint32_t character);

/*
 * Measures the character at the start of text, which must not be empty. If it is malformed, *valid
 * is false and the size is that of the longest start of a valid one, or 1.
 */
size_t utf8_measure(const char *text, size_t size, bool *valid);

bool utf8_is_valid(const char *text, size_t size);

/* Copies text with U+FFFD for each fault, and returns the new size. out needs 3 * size bytes. */
size_t utf8_repair(char *out, const char *text, size_t size);

/* Copies a string, with control characters not in `kept` as \xNN. Cuts it to fit, and terminates
 * it. */
void text_make_printable(char *out, size_t capacity, const char *text, const char *kept);

#endif
