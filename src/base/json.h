/*
 * A pull tokenizer for one JSON text (RFC 8259), which checks the grammar as it goes. It reads
 * through windows, so its memory does not grow with the input. Repeated keys are handed over like
 * any others. Strings are not checked for valid UTF-8.
 */
#ifndef SPUR_BASE_JSON_H
#define SPUR_BASE_JSON_H

#include "base/buffer.h"
#include "base/error.h"

enum {
    JSON_MAX_DEPTH = 1024 /* of arrays and objects */
};

enum json_kind {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_INTEGER,     /* no fraction or exponent, and a magnitude that fits 64 bits */
    JSON_BIG_INTEGER, /* the same with a larger magnitude */
    JSON_REAL,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,

    JSON_KEY,
    JSON_CLOSE, /* of the innermost array or object */
    JSON_END,   /* the value is whole, and only white space followed it */
    JSON_MORE,  /* the window is used up; feed the next one */
    JSON_FAULT, /* this and JSON_END repeat for ever */
};

struct json_token {
    enum json_kind kind;
    bool is_negative;   /* of a number */
    uint64_t magnitude; /* of a JSON_INTEGER */
    /*
     * A number as written, a string or key without its escapes, or the cause of a fault. Only the
     * last ends with a NUL. It lasts until the next token or window.
     */
    const char *text;
    size_t size;
    uint64_t offset; /* from the start of the first window */
    uint64_t line;   /* from 1. Lines end with LF, CR LF or CR */
    uint64_t column; /* in bytes, from 1 */
};

/* A zeroed reader is ready for its first window. */
struct json_reader {
    const char *window;
    size_t size;
    size_t at;
    uint64_t window_offset;
    bool is_last_window;

    uint64_t line_ends;
    uint64_t line_offset;
    bool line_ended_with_cr;

    uint8_t state;
    uint32_t depth;
    uint64_t in_object[JSON_MAX_DEPTH / 64]; /* a bit for each level */
    struct buffer unescaped;
    const char *fault;
    int fault_code; /* an enum spur_error_code, after JSON_FAULT */
};

/* The offset of the first byte that is not used up. A token cut short is read again from there. */
static inline uint64_t json_offset(const struct json_reader *reader)
{
    return reader->window_offset + reader->at;
}

/* The window starts at json_offset(). It is not copied, and must grow if no token fitted it. */
void json_feed(struct json_reader *reader, const char *window, size_t size, bool is_last);

/* Fills the token, and returns its kind. */
enum json_kind json_next(struct json_reader *reader, struct json_token *token);

void json_reader_free(struct json_reader *reader);

#endif
