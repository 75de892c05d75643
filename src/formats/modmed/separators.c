#include "formats/modmed/separators.h"

enum {
    SURVEYED_BYTES = 1 << 20,
    GROUP_DIGITS = 3,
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

static bool is_number(const char *at, const char *end, char decimal, char group)
{
    skip_one_of(&at, end, '-', '+');
    const char *first = at;
    size_t digits = skip_digits(&at, end), groups = 0;
    for (; digits && skip_one_of(&at, end, group, group); groups++)
        if (*first == '0' || digits > GROUP_DIGITS || skip_digits(&at, end) != GROUP_DIGITS)
            return false;
    bool has_fraction = skip_one_of(&at, end, decimal, decimal);
    if (!digits || (has_fraction && !skip_digits(&at, end)))
        return false;
    /* Points alone between several groups are as likely an address or a version. */
    if (groups)
        return at == end && (has_fraction || groups == 1 || group == ',');
    if (skip_one_of(&at, end, 'e', 'E')) {
        skip_one_of(&at, end, '-', '+');
        if (!skip_digits(&at, end))
            return false;
    }
    return has_fraction && at == end;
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
    /* Commas alone between several groups may be a list. */
    if (readings == EITHER || !memchr(text, readings == DECIMAL_POINT ? '.' : ',', size))
        return;
    separators->seen[false] |= readings;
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
        note(separators, at + quote, size - 2 * quote, readings_of(at + quote, size - 2 * quote),
             is_elapsed);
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
    unsigned readings = readings_of(text, size);
    if (!readings)
        return SPELT_OTHERWISE;
    note(separators, text, size, readings, is_elapsed);
    if (readings == EITHER && !separators->is_surveyed)
        survey(separators, reader);
    unsigned seen = separators->seen[is_elapsed && separators->seen[true]];
    /* With no comma it is JSON, which only a file with nothing but decimal commas puts in doubt. */
    if (!memchr(text, ',', size))
        return readings == EITHER && seen == DECIMAL_COMMA ? SPELT_AMBIGUOUSLY : SPELT_OTHERWISE;
    readings = readings == EITHER ? seen : readings;
    if (readings != DECIMAL_POINT && readings != DECIMAL_COMMA)
        return SPELT_AMBIGUOUSLY;
    char group = readings == DECIMAL_POINT ? ',' : '.';
    *plain_size = 0;
    for (size_t i = 0; i < size; i++)
        if (text[i] != group)
            plain[(*plain_size)++] = text[i] == ',' ? '.' : text[i];
    return SPELT_NUMBER;
}
