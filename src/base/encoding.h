/* From UTF-16 and UTF-32 to UTF-8. Only a byte order mark says that a file is one of those. */
#ifndef SPUR_BASE_ENCODING_H
#define SPUR_BASE_ENCODING_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/unicode.h"

#define UNMARKED_WIDE_TEXT \
    "this looks like UTF-16 or UTF-32 with no byte order mark; save it with one, or as UTF-8"

struct text_start {
    enum text_encoding encoding;
    size_t mark_bytes;
    bool lacks_mark; /* it has zero bytes as wide text would, and is to be refused */
};

/* Four bytes of a file are enough. */
struct text_start text_start_of(const void *bytes, size_t size);

/*
 * Converts wide text, with U+FFFD for faults, and returns the end of the result. `out` needs
 * 2 * size + 3 bytes. With `left_bytes`, a character that is cut short is left for the next call.
 * Returns NULL with errno if the C library cannot start the conversion.
 */
char *utf8_from_wide(char *out, const void *text, size_t size, enum text_encoding encoding,
                     size_t *left_bytes);

/* Appends a whole file's text as UTF-8, without its mark. An error names the path. */
bool text_decode(const char *path, const void *bytes, size_t size, struct buffer *out,
                 struct spur_error *error);

#endif
