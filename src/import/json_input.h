/*
 * JSON that is a long row of small values. Each is scanned in one go, straight into a draft, which
 * is several times as fast as taking its tokens one by one. After bad bytes it goes on at the next
 * value that its reader can use.
 */
#ifndef SPUR_IMPORT_JSON_INPUT_H
#define SPUR_IMPORT_JSON_INPUT_H

#include "import/import.h"
#include "model/window.h"

struct json_input {
    struct import *import;
    struct window window;
    uint32_t gaps; /* how often something was skipped */
    bool is_lost;  /* since the latest of those, nothing has been of use */
    bool is_over;  /* it cannot be read on, and that has been reported */
    const char *fault_at, *fault;
    /* Where the window has been counted up to. */
    size_t counted;
    uint64_t line, column;
};

/* Opens the input, calls `read`, and closes it. It may restart the import, and do that again. */
bool json_input_read(struct import *import, bool (*read)(struct json_input *input));

enum {
    JSON_INPUT_END = -1,
    JSON_INPUT_FAILED = -2, /* the import's error says why */
};

/* Passes blanks, and returns the next byte or one of the above. */
int json_input_peek_slowly(struct json_input *input);

static ALWAYS_INLINE int json_input_peek(struct json_input *input)
{
    const char *at = input->window.bytes.data + input->window.at;
    input->window.at += *at == '\n';
    uint8_t next = (uint8_t)at[*at == '\n'];
    return LIKELY(next > ' ') ? next : json_input_peek_slowly(input);
}

static inline void json_input_pass_byte(struct json_input *input)
{
    input->window.at++;
}

/* Returns the end of what it has scanned, or what json_fail() does. It may be called again. */
typedef const char *json_scanner(void *context, const char *at);

enum json_outcome {
    JSON_TAKEN,
    JSON_SKIPPED, /* some bytes, with a report */
    JSON_FAILED,
};

/* Texts that the scanner has found last until the input's next call. */
enum json_outcome json_input_take(struct json_input *input, json_scanner *scan, void *context);

/* Reports damage at the present place, unless that is still the one before. */
void json_input_report(struct json_input *input, const char *cause);

/* The same for the value that was just taken, and passes no bytes. */
void json_input_reject(struct json_input *input, const char *cause);

/* Reads the start of a file for `claims`, as UTF-8. Close the window even if it gives false. */
bool json_input_read_start(struct window *window, const struct location *location, bool *failed);

/*
 * Which of the keys the object that starts there has, as a bit for each, as far as the text goes
 * and is JSON. The list ends with NULL.
 */
unsigned json_find_keys(const char *at, const char *const *keys);

/* For scanners. Each returns the end of what it has scanned, or NULL. */

static inline const char *json_fail(struct json_input *input, const char *at, const char *cause)
{
    input->fault_at = at;
    input->fault = cause;
    return NULL;
}

static ALWAYS_INLINE const char *json_pass_blanks(const char *at)
{
    while (UNLIKELY((uint8_t)*at <= ' ') &&
           (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

const char *json_scan_text_slowly(struct json_input *input, const char *start,
                                  struct literal *text);

/* The first quote, backslash or control character. One of those ends the window. */
static ALWAYS_INLINE const char *json_find_stop(const char *at)
{
    const uint64_t ones = 0x0101010101010101;
    for (;; at += 8) {
        uint64_t word = load_le64(at);
        /* A byte borrows only if it matches, so the lowest mark is exact. */
        uint64_t marks = (((word ^ ones * 2) - ones * '!') | ((word ^ ones * '\\') - ones)) &
                         ~word & ones * 0x80;
        if (LIKELY(marks))
            return at + (unsigned)__builtin_ctzll(marks) / 8;
    }
}

static ALWAYS_INLINE const char *json_scan_text(struct json_input *input, const char *at,
                                                struct literal *text)
{
    if (UNLIKELY(*(at = json_pass_blanks(at)) != '"'))
        return json_fail(input, at, "expected a string in double quotes");
    const char *stop = json_find_stop(at + 1);
    *text = (struct literal){at + 1, (size_t)(stop - at - 1)};
    return LIKELY(*stop == '"') ? stop + 1 : json_scan_text_slowly(input, at, text);
}

/* A key and its colon. It returns the start of the value. */
static ALWAYS_INLINE const char *json_scan_key(struct json_input *input, const char *at,
                                               struct literal *key)
{
    if (UNLIKELY(!(at = json_scan_text(input, at, key))))
        return NULL;
    return LIKELY(*(at = json_pass_blanks(at)) == ':')
               ? json_pass_blanks(at + 1)
               : json_fail(input, at, "expected ':' after the key");
}

/*
 * Steps through an object. *at is its opening brace if is_first, and else the end of a value. False
 * after the closing brace, and with a fault, which leaves NULL.
 */
static ALWAYS_INLINE bool json_next_member(struct json_input *input, const char **at, bool is_first,
                                           struct literal *key)
{
    if (UNLIKELY(!*at))
        return false;
    const char *next = json_pass_blanks(*at);
    if (LIKELY(*next == (is_first ? '{' : ','))) {
        next = json_pass_blanks(next + 1);
        if (LIKELY(*next != '}'))
            return (*at = json_scan_key(input, next, key));
    } else if (UNLIKELY(is_first || *next != '}')) {
        return (*at = json_fail(input, next, is_first ? "expected '{'" : "expected ',' or '}'"));
    }
    *at = next + 1;
    return false;
}

/* Packs any value, or with no buffer only checks it. */
const char *json_scan_value(struct json_input *input, const char *at, struct buffer *out);

/*
 * A number times 10 to a power of 0 or 3, rounded. It may be in quotes. Any other value, and one
 * out of range, gives NOT_TOLD.
 */
const char *json_scan_scaled(struct json_input *input, const char *at, unsigned power,
                             int64_t *number);

/* A string's text, or another value as it is written. Null gives no size. */
const char *json_scan_as_text(struct json_input *input, const char *at, struct literal *text);

#endif
