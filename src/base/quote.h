/* Strings in quotes, with escapes. Text must be followed by READ_SLACK_BYTES of readable memory. */
#ifndef SPUR_BASE_QUOTE_H
#define SPUR_BASE_QUOTE_H

#include "base/bits.h"
#include "base/buffer.h"

/* What quoting text of this size may need. */
static inline size_t quoted_room(size_t size)
{
    return 6 * size + 2 + 16;
}

enum quoting {
    QUOTE_C,        /* bytes from 0x80 up pass through */
    QUOTE_TERMINAL, /* the same, but for those that a terminal could take as controls */
    QUOTE_JSON,     /* what is not valid UTF-8 becomes U+FFFD */
};

char *put_escaped(char *out, const char *text, size_t size, enum quoting quoting);

/* Copies 16 bytes, and returns a bit for each that may need an escape. A NUL is one. */
static ALWAYS_INLINE uint32_t copy_and_sift(char *out, const char *text, enum quoting quoting)
{
#ifdef __SSE2__
    __m128i chunk = _mm_loadu_si128((const __m128i *)text);
    _mm_storeu_si128((__m128i *)out, chunk);
    /* Adding 1 makes 0x7F negative, like all above it, so one signed test finds them too. */
    __m128i odd = _mm_cmplt_epi8(_mm_add_epi8(chunk, _mm_set1_epi8(1)), _mm_set1_epi8(' ' + 1));
    odd = _mm_or_si128(odd, _mm_or_si128(_mm_cmpeq_epi8(chunk, _mm_set1_epi8('"')),
                                         _mm_cmpeq_epi8(chunk, _mm_set1_epi8('\\'))));
    if (quoting != QUOTE_JSON)
        odd = _mm_or_si128(odd, _mm_or_si128(_mm_cmpeq_epi8(chunk, _mm_set1_epi8('\'')),
                                             _mm_cmpeq_epi8(chunk, _mm_set1_epi8('?'))));
    return (uint32_t)_mm_movemask_epi8(odd);
#else
    (void)out, (void)text, (void)quoting;
    return UINT16_MAX;
#endif
}

/* Copies the start of the text that needs no escapes, or part of it, and returns its size. */
static ALWAYS_INLINE size_t copy_plain_text(char *out, const char *text, size_t size,
                                            enum quoting quoting)
{
    size_t done = 0, plain;
    do
        done += plain =
            (unsigned)__builtin_ctz(copy_and_sift(out + done, text + done, quoting) | 1u << 16);
    while (plain == 16 && done < size);
    return MIN(done, size);
}

/* The same for up to 32 bytes, with no branch on how many. */
static ALWAYS_INLINE size_t copy_short_text(char *out, const char *text, enum quoting quoting)
{
    return (unsigned)__builtin_ctzll(copy_and_sift(out, text, quoting) |
                                     copy_and_sift(out + 16, text + 16, quoting) << 16 |
                                     UINT64_C(1) << 32);
}

static ALWAYS_INLINE char *put_quoted(char *out, const char *text, size_t size,
                                      enum quoting quoting)
{
    *out++ = '"';
    size_t plain = copy_plain_text(out, text, size, quoting);
    out += plain;
    if (UNLIKELY(plain < size))
        out = put_escaped(out, text + plain, size - plain, quoting);
    *out = '"';
    return out + 1;
}

/* For text from anywhere: these read nothing past its end. */
void buffer_put_quoted_text(struct buffer *buffer, const char *text, size_t size,
                            enum quoting quoting);

static inline void buffer_put_quoted(struct buffer *buffer, const char *text, enum quoting quoting)
{
    buffer_put_quoted_text(buffer, text, strlen(text), quoting);
}

/* Appends a name as it is, but for control characters. */
void buffer_put_printable(struct buffer *buffer, const char *text);

/* The same, but tabs and line feeds stay. */
void buffer_put_lines(struct buffer *buffer, const char *text);

#endif
