/* Tells the encodings from each other, and from other JSON, XML, CBOR and tables. */
#include "formats/modmed/reader.h"

enum {
    /* A file that the user named is searched further, since metadata may come first. */
    NAMED_FILE_BYTES = 8 << 20,
    FOUND_FILE_BYTES = 64 << 10,
};

static bool is_one_of(char c, const char *characters)
{
    return c && strchr(characters, c);
}

/* In quotes, or else after the head of a CBOR string. */
static bool has_telling_name(const char *text, size_t size, bool is_cbor)
{
    static const enum item_role telling[] = {ITEM_ELAPSED, ITEM_EVENTS, ITEM_ARGS};
    for (size_t at = 1; at < size; at++)
        for (size_t i = 0; text[at] == '_' && i < COUNT_OF(telling); i++) {
            const struct item *item = &reserved_items[telling[i]];
            if (size - at <= item->name_size ||
                !same_but_for_case(text + at, item->name, item->name_size))
                continue;
            if (is_cbor
                    ? (text[at - 1] & 0x1F) == (int)item->name_size
                    : is_one_of(text[at - 1], "\"'") && text[at + item->name_size] == text[at - 1])
                return true;
        }
    return false;
}

static bool is_cbor(const char *bytes, size_t size, bool is_whole)
{
    static const char tags[][4] = {"\xD9\xD9\xF7", "\xD9\x01\x00"};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (size > 3 && memcmp(bytes, tags[i], 3) == 0) {
            bytes += 3;
            size -= 3;
        }
    if (size == 0 || (bytes[0] & 0xC0) != 0x80) /* an array or a map */
        return false;
    return (is_whole && size <= 2 && memcmp(bytes, size == 1 ? "\x80" : "\x9F\xFF", size) == 0) ||
           has_telling_name(bytes, size, true);
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_one_of(*at, " \t\r\n"))
        at++;
    return at;
}

static bool is_table(const char *at, const char *end)
{
    for (int others = 0; at < end && others <= MOST_TITLE_LINES; at = skip_blanks(at, end)) {
        const char *line = at;
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        if (*line != '#' && tsv_is_name_line(line, (size_t)(at - line)))
            return true;
        others += *line != '#';
    }
    return false;
}

static enum modmed_encoding recognise_content(const struct window *window, bool is_named)
{
    const char *end = window->bytes.data + window->bytes.size;
    const char *first = skip_blanks(window->bytes.data, end);
    const char *second = skip_blanks(first + (first < end), end);
    size_t size = (size_t)(end - first);
    if (is_cbor(window->bytes.data, window->bytes.size, window->is_last))
        return MODMED_CBOR;
    if (*first == '[' && *second == ']' && window->is_last && skip_blanks(second + 1, end) == end)
        return MODMED_JSON;
    if (is_table(first, end))
        return MODMED_TSV;
    bool opens_json = (*first == '[' && *second == '{') || (*first == '{' && *second == '"');
    /* Where something stands before the JSON, its parser can say so better than "no trace". */
    opens_json |= is_named && memchr(first, '{', size) && !memchr(first, '\0', size) &&
                  memmem(first, size, "\"_elapsed_s\"", sizeof "\"_elapsed_s\"" - 1);
    if ((opens_json || *first == '<') && has_telling_name(first, size, false))
        return *first == '<' ? MODMED_XML : MODMED_JSON;
    return MODMED_ENCODING_COUNT;
}

/* Wide text with no mark is claimed by its ASCII, so that reading it can name the remedy. */
static bool read_start(struct window *window, struct spur_error *error)
{
    struct buffer *bytes = &window->bytes;
    bool lacks_mark = window->lacks_mark;
    window->lacks_mark = false;
    if (!window_advance(window, FOUND_FILE_BYTES, error))
        return false;
    if (!lacks_mark)
        return true;
    size_t kept = 0;
    for (size_t i = 0; i < bytes->size; i++)
        if (bytes->data[i])
            bytes->data[kept++] = bytes->data[i];
    memset(bytes->data + kept, 0, bytes->size - kept);
    bytes->size = kept;
    return true;
}

enum modmed_encoding modmed_recognise(const struct location *location, bool *failed)
{
    enum modmed_encoding encoding = MODMED_ENCODING_COUNT;
    struct window window = {0};
    struct spur_error error = {0};
    if (!location->is_directory && !location->metadata_path &&
        window_open(&window, location->path, true, &error) && read_start(&window, &error)) {
        bool is_named = !location->relative_path[0];
        encoding = recognise_content(&window, is_named);
        if (encoding == MODMED_ENCODING_COUNT && is_named && !window.is_last &&
            window_advance(&window, NAMED_FILE_BYTES, &error))
            encoding = recognise_content(&window, is_named);
    }
    window_close(&window);
    *failed |= error.code == SPUR_ENOMEM;
    return encoding;
}
