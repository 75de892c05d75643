#include "import/json_input.h"

#include <inttypes.h>
#include <math.h>

#include "base/digits.h"
#include "base/json.h"
#include "import/slices.h"
#include "model/spelling.h"

enum {
    WINDOW_BYTES = 256 << 10,
    /* A fault this near the window's end may be only a token that is cut there. */
    LONGEST_WORD_BYTES = 16,
    /* A file that the user named is searched further, since metadata may come first. */
    NAMED_FILE_BYTES = 8 << 20,
    FOUND_FILE_BYTES = 64 << 10,
    MOST_PASSES = 3,
};

/* The window */

bool json_input_read(struct import *import, bool (*read)(struct json_input *input))
{
    struct float_words words = {0};
    bool sound = true;
    for (int pass = 0; sound && (!pass || (words.needs_pass && pass < MOST_PASSES)); pass++) {
        struct json_input input = {import, .line = 1, .column = 1};
        words.are_heeded = pass;
        words.needs_pass = false;
        sound = (!pass || import_restart(import)) &&
                window_open(&input.window, import->path, true, &import->error);
        input.window.end_offset = import->size_bytes;
        /* Whether it is UTF-8 is for those to check who print it. */
        input.window.is_text = false;
        import->float_words = &words;
        /* An end's words go by its begin's name, so the marks must pair within the pass. */
        sound = sound && read(&input) && slices_finish(import);
        import->float_words = NULL;
        window_close(&input.window);
    }
    table_free(&words.places);
    return sound;
}

static void count_lines(struct json_input *input, size_t end)
{
    const char *from = input->window.bytes.data + input->counted,
               *to = input->window.bytes.data + MAX(end, input->counted);
    for (const char *line_end; (line_end = memchr(from, '\n', (size_t)(to - from)));) {
        from = line_end + 1;
        input->line++;
        input->column = 1;
    }
    input->column += (size_t)(to - from);
    input->counted = (size_t)(to - input->window.bytes.data);
}

static void report_at(struct json_input *input, size_t at, int code, const char *cause)
{
    count_lines(input, at);
    import_report(input->import, code, "%s:%" PRIu64 ":%" PRIu64 ": %s", input->import->path,
                  input->line, input->column, cause);
    input->gaps++;
}

/* False only without memory. */
static bool advance(struct json_input *input)
{
    struct window *window = &input->window;
    struct spur_error error;
    count_lines(input, window->at);
    input->counted -= window->at;
    if (window_advance(window, WINDOW_BYTES, &error))
        return true;
    if (error.code == SPUR_ENOMEM)
        return fail_memory(&input->import->error);
    report_at(input, 0, error.code, error.message);
    input->is_over = window->is_last = true;
    window->at = window->bytes.size = 0;
    *window->bytes.data = '\0';
    return true;
}

int json_input_peek_slowly(struct json_input *input)
{
    for (struct window *window = &input->window;;) {
        window->at =
            (size_t)(json_pass_blanks(window->bytes.data + window->at) - window->bytes.data);
        if (window->at < window->bytes.size)
            return (uint8_t)window->bytes.data[window->at];
        if (window->is_last)
            return JSON_INPUT_END;
        if (!advance(input))
            return JSON_INPUT_FAILED;
    }
}

void json_input_report(struct json_input *input, const char *cause)
{
    if (!input->is_lost && !input->is_over)
        report_at(input, input->window.at, SPUR_EINVALID, cause);
    input->is_lost = true;
}

void json_input_reject(struct json_input *input, const char *cause)
{
    if (!input->is_lost)
        report_at(input, input->window.at - 1, SPUR_EINVALID, cause);
}

static NOINLINE enum json_outcome take_slowly(struct json_input *input, json_scanner *scan,
                                              void *context)
{
    struct window *window = &input->window;
    for (;;) {
        size_t fault_at = (size_t)(input->fault_at - window->bytes.data);
        if (draft_has_failed(&input->import->draft))
            return (void)fail_memory(&input->import->error), JSON_FAILED;
        if (window->is_last || fault_at + LONGEST_WORD_BYTES < window->bytes.size) {
            bool is_cut = fault_at >= window->bytes.size;
            if (!input->is_lost)
                report_at(input, MIN(fault_at, window->bytes.size), SPUR_EINVALID,
                          is_cut ? "the file ends inside a value, so it was cut short"
                                 : input->fault);
            input->is_lost = true;
            window->at += window->at < window->bytes.size;
            return JSON_SKIPPED;
        }
        if (!advance(input))
            return JSON_FAILED;
        if (input->is_over)
            return JSON_SKIPPED;
        const char *end = scan(context, window->bytes.data);
        if (end) {
            window->at = (size_t)(end - window->bytes.data);
            return JSON_TAKEN;
        }
    }
}

enum json_outcome json_input_take(struct json_input *input, json_scanner *scan, void *context)
{
    struct window *window = &input->window;
    const char *end = scan(context, window->bytes.data + window->at);
    if (UNLIKELY(!end))
        return take_slowly(input, scan, context);
    window->at = (size_t)(end - window->bytes.data);
    return JSON_TAKEN;
}

/* Recognising */

bool json_input_read_start(struct window *window, const struct location *location, bool *failed)
{
    struct spur_error error = {0};
    bool is_read = !location->is_directory && !location->metadata_path &&
                   window_open(window, location->path, true, &error) &&
                   window_advance(window, FOUND_FILE_BYTES, &error);
    if (is_read && !location->relative_path[0] && !window->is_last &&
        *json_pass_blanks(window->bytes.data) == '{' &&
        !memmem(window->bytes.data, window->bytes.size, "\"name\"", strlen("\"name\"")))
        is_read = window_advance(window, NAMED_FILE_BYTES, &error);
    *failed |= error.code == SPUR_ENOMEM;
    return is_read;
}

unsigned json_find_keys(const char *at, const char *const *keys)
{
    struct json_input input = {0};
    struct literal key;
    unsigned found = 0;
    for (bool is_first = true; json_next_member(&input, &at, is_first, &key); is_first = false) {
        for (unsigned i = 0; keys[i]; i++)
            found |= (key.size == strlen(keys[i]) && memcmp(key.text, keys[i], key.size) == 0) << i;
        at = json_scan_value(&input, at, NULL);
    }
    return found;
}

/* Scanning */

const char *json_scan_text_slowly(struct json_input *input, const char *start, struct literal *text)
{
    const char *at = start + 1;
    bool has_escape = false;
    for (; *(at = json_find_stop(at)) != '"'; at += 1 + (*at == '\\' && at[1])) {
        /* Some writers leave a tab as it is. */
        if (*at != '\\' && *at != '\t')
            return json_fail(input, at,
                             "a string has a raw control character, or no closing quote");
        has_escape |= *at == '\\';
    }
    *text = (struct literal){start + 1, (size_t)(at - start - 1)};
    if (!has_escape || !input->import)
        return at + 1;
    struct json_reader reader = {0};
    struct json_token token;
    json_feed(&reader, start, (size_t)(at + 1 - start), true);
    bool is_sound = json_next(&reader, &token) == JSON_STRING;
    if (is_sound)
        *text = draft_keep(&input->import->draft, token.text, token.size);
    input->import->draft.fields.names.failed |= reader.fault_code == SPUR_ENOMEM;
    json_reader_free(&reader);
    return is_sound ? at + 1 : json_fail(input, start + token.offset, token.text);
}

static ALWAYS_INLINE const char *scan_digits(const char *at, uint64_t *number)
{
    uint64_t sum = 0;
    for (unsigned digit; (digit = (uint8_t)*at - (unsigned)'0') < 10; at++)
        sum = sum * 10 + digit;
    *number = sum;
    return at;
}

/* Whether a number that has come this far is at its end. A NUL may be only the window's. */
static ALWAYS_INLINE bool ends_number(char next)
{
    return next == ',' || next == '}' || next == ']' || next == ' ' || next == '\n';
}

/* Python writes NaN and Infinity bare. */
static NOINLINE const char *scan_word(struct json_input *input, const char *at, struct buffer *out)
{
    size_t size = strspn(at, "0123456789+-.eEtrufalsnNIiy");
    struct literal word = {at, size};
    struct spur_value value;
    uint8_t wide[WIDE_INTEGER_ROOM];
    if (!at[size])
        return json_fail(input, at + size, "expected a JSON value");
    if (TEXT_IS(word, "null")) {
        if (out)
            pack_null(out);
    } else if (TEXT_IS(word, "true") || TEXT_IS(word, "false")) {
        if (out)
            pack_number(out, TAG_BOOL, *at == 't');
    } else if (!spells_number(at, size, &value, wide)) {
        return json_fail(input, at, "expected a JSON value");
    } else if (out) {
        pack_spelled(out, &value);
    }
    return at + size;
}

static const char *scan_value(struct json_input *input, const char *at, struct buffer *out,
                              unsigned depth);

static NOINLINE const char *scan_items(struct json_input *input, const char *at, struct buffer *out,
                                       unsigned depth)
{
    if (depth == LIMIT_NESTING_DEPTH - 2)
        return json_fail(input, at, "a value is nested deeper than the limit of 254 levels");
    bool is_object = *at == '{';
    size_t opened = out ? pack_open(out, is_object ? TAG_STRUCT : TAG_ARRAY) : 0;
    uint32_t count = 0;
    for (struct literal key; is_object && json_next_member(input, &at, !count, &key); count++) {
        if (out)
            pack_name(out, key);
        at = scan_value(input, at, out, depth + 1);
    }
    while (!is_object && at && *at != ']' && *(at = json_pass_blanks(at + 1)) != ']') {
        at = scan_value(input, at, out, depth + 1);
        if (at && *(at = json_pass_blanks(at)) != ',' && *at != ']')
            return json_fail(input, at, "expected ',' or ']'");
        count++;
    }
    if (out)
        pack_close(out, opened, count);
    return at && !is_object ? at + 1 : at;
}

static const char *scan_value(struct json_input *input, const char *at, struct buffer *out,
                              unsigned depth)
{
    if (*at == '"') {
        struct literal text;
        if (!(at = json_scan_text(input, at, &text)) || !out)
            return at;
        struct float_words *words =
            UNLIKELY(is_float_word(text)) ? input->import->float_words : NULL;
        if (words && !words->are_heeded)
            words->needs_pass = true;
        pack_text(out, text);
        return at;
    }
    if (*at == '{' || *at == '[')
        return scan_items(input, at, out, depth);
    uint64_t number;
    const char *digits = at + (*at == '-'), *end = scan_digits(digits, &number);
    if (UNLIKELY(end == digits || end - digits > 18 || !ends_number(*end)))
        return scan_word(input, at, out);
    if (out)
        pack_number(out, TAG_I64, digits == at ? number : -number);
    return end;
}

const char *json_scan_value(struct json_input *input, const char *at, struct buffer *out)
{
    return scan_value(input, json_pass_blanks(at), out, 0);
}

const char *json_scan_as_text(struct json_input *input, const char *at, struct literal *text)
{
    if (*(at = json_pass_blanks(at)) == '"')
        return json_scan_text(input, at, text);
    const char *end = json_scan_value(input, at, NULL);
    *text = (struct literal){at, end && *at != 'n' ? (size_t)(end - at) : 0};
    return end;
}

static NOINLINE const char *scan_scaled_slowly(struct json_input *input, const char *at,
                                               unsigned power, int64_t *number)
{
    struct literal text;
    int128_t tenths;
    *number = NOT_TOLD;
    if ((at = json_scan_as_text(input, at, &text)) &&
        spells_scaled(text.text, text.size, (int)power + 1, &tenths)) {
        int128_t rounded = (tenths + (tenths < 0 ? -5 : 5)) / 10;
        *number = rounded > INT64_MIN && rounded <= INT64_MAX ? (int64_t)rounded : NOT_TOLD;
    }
    return at;
}

const char *json_scan_scaled(struct json_input *input, const char *at, unsigned power,
                             int64_t *number)
{
    uint64_t whole, fraction = 0;
    const char *point = scan_digits(at, &whole), *end = point;
    size_t decimals = 0;
    if (*point == '.')
        decimals = (size_t)((end = scan_digits(point + 1, &fraction)) - point - 1);
    if (UNLIKELY(point == at || point - at > 19 - (int)power || decimals > power ||
                 !ends_number(*end)))
        return scan_scaled_slowly(input, at, power, number);
    whole = whole * powers_of_ten[power] + fraction * powers_of_ten[power - decimals];
    *number = whole <= INT64_MAX ? (int64_t)whole : NOT_TOLD;
    return end;
}
