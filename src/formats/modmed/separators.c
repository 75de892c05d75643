#include "formats/modmed/separators.h"

enum {
    SURVEYED_BYTES = 1 << 20,
    GROUP_DIGITS = 3,
    NO_BREAK = '\t', /* stands for such a space, since no cell has a tab */
};

enum {
    DECIMAL_POINT = 1,
    DECIMAL_COMMA = 2,
    EITHER = DECIMAL_POINT | DECIMAL_COMMA,
};

static size_t skip_digits(const char **at, const char *end)
{
    const char *start = *at;
    while (*at < end && **at >= '0' && **at <= '9')
        ++*at;
    return (size_t)(*at - start);
}

static bool skip_one_of(const char **at, const char *end, char one, char other)
{
    bool is_there = *at < end && (**at == one || **at == other);
    *at += is_there;
    return is_there;
}

/* Replaces the minus sign and the spaces between groups that some locales have. Returns the size.
 */
static size_t make_ascii(const char *text, size_t size, char *out)
{
    static const struct {
        const char *text;
        char ascii;
    } forms[] = {{"\u2212", '-'}, {"\u00A0", NO_BREAK}, {"\u202F", NO_BREAK}};
    size_t count = 0;
    for (size_t at = 0, used; at < size; at += used, count++) {
        out[count] = text[at];
        used = 1;
        for (size_t i = 0; text[at] & 0x80 && i < COUNT_OF(forms); i++) {
            size_t form_size = strlen(forms[i].text);
            if (size - at >= form_size && memcmp(text + at, forms[i].text, form_size) == 0) {
                out[count] = forms[i].ascii;
                used = form_size;
            }
        }
    }
    return count;
}

static bool is_number(const char *at, const char *end, char decimal, char group)
{
    skip_one_of(&at, end, '-', '+');
    const char *first = at;
    size_t digits = skip_digits(&at, end), groups = 0;
    for (; digits && skip_one_of(&at, end, group, NO_BREAK); groups++)
        if (*first == '0' || digits > GROUP_DIGITS || skip_digits(&at, end) != GROUP_DIGITS)
            return false;
    bool has_fraction = skip_one_of(&at, end, decimal, decimal);
    if (!digits || (has_fraction && !skip_digits(&at, end)))
        return false;
    /* Three points alone are an address. */
    if (groups)
        return at == end && (has_fraction || groups != 3 || first[digits] != '.');
    if (skip_one_of(&at, end, 'e', 'E')) {
        skip_one_of(&at, end, '-', '+');
        if (!skip_digits(&at, end))
            return false;
    }
    return at == end;
}

/* The decimal separators with which it would be a number. */
static unsigned readings_of(const char *text, size_t size)
{
    return is_number(text, text + size, '.', ',') * DECIMAL_POINT |
           is_number(text, text + size, ',', '.') * DECIMAL_COMMA;
}

static void note(struct separators *separators, const char *text, size_t size, unsigned readings,
                 bool is_elapsed)
{
    /* Groups alone may be a list or a version. */
    if (readings != EITHER && memchr(text, readings == DECIMAL_POINT ? '.' : ',', size))
        separators->seen[is_elapsed] |= readings;
}

/* The number that tells may come after the first that needs it. */
static void survey(struct separators *separators, struct reader *reader)
{
    struct window window;
    struct spur_error error;
    separators->is_surveyed = true;
    if (!window_open(&window, reader->window.path, true, &error) ||
        !window_advance(&window, SURVEYED_BYTES, &error))
        reader_report_error(reader, &error);
    const char *at = window.bytes.data;
    for (size_t column = 0, left = reader->has_ended ? 0 : window.bytes.size; left;) {
        size_t size = strcspn(at, "\t\r\n");
        if (size == left && !window.is_last)
            break;
        bool is_elapsed = column == separators->elapsed_column;
        size_t quote = size > 2 && *at == '"' && (is_elapsed || separators->may_be_quoted);
        char ascii[LONGEST_SEPARATED_NUMBER];
        size_t ascii_size =
            size <= sizeof ascii ? make_ascii(at + quote, size - 2 * quote, ascii) : 0;
        note(separators, ascii, ascii_size, readings_of(ascii, ascii_size), is_elapsed);
        column = at[size] == '\t' ? column + 1 : 0;
        size += size < left;
        at += size;
        left -= size;
    }
    window_close(&window);
}

enum spelling separators_read(struct separators *separators, struct reader *reader,
                              const char *text, size_t size, bool is_elapsed, char *plain,
                              size_t *plain_size)
{
    char ascii[LONGEST_SEPARATED_NUMBER];
    if (size > sizeof ascii)
        return SPELT_OTHERWISE;
    size_t ascii_size = make_ascii(text, size, ascii);
    bool has_comma = memchr(text, ',', size), is_json_like = ascii_size == size && !has_comma;
    unsigned readings = readings_of(ascii, ascii_size);
    if (!readings)
        return SPELT_OTHERWISE;
    note(separators, ascii, ascii_size, readings, is_elapsed);
    bool needs_others =
        has_comma ? readings == EITHER : readings & DECIMAL_COMMA && memchr(text, '.', size);
    if (needs_others && !separators->is_surveyed)
        survey(separators, reader);
    unsigned own = separators->seen[is_elapsed], all = separators->seen[0] | separators->seen[1];
    if (needs_others && has_comma)
        readings = is_elapsed && own ? own : all;
    /* A program may write its times by the locale, and its other values as JSON. */
    else if (needs_others && all == DECIMAL_COMMA)
        readings = own ? DECIMAL_COMMA : EITHER;
    else if (is_json_like)
        return SPELT_OTHERWISE;
    else if (!has_comma)
        readings &= DECIMAL_POINT;
    if (readings != DECIMAL_POINT && readings != DECIMAL_COMMA)
        return SPELT_AMBIGUOUSLY;
    char group = readings == DECIMAL_POINT ? ',' : '.';
    *plain_size = 0;
    for (size_t i = 0; i < ascii_size; i++)
        if (ascii[i] != group && ascii[i] != NO_BREAK)
            plain[(*plain_size)++] = ascii[i] == ',' ? '.' : ascii[i];
    return SPELT_NUMBER;
}
