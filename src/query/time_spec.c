#include "query/time_spec.h"

#include <string.h>

#include "model/clock.h"

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool take(const char **text, char expected)
{
    bool found = **text == expected;
    *text += found;
    return found;
}

static bool take_digits(const char **text, int count, int highest, int *number)
{
    for (*number = 0; count > 0; count--, ++*text) {
        if (!is_digit(**text))
            return false;
        *number = *number * 10 + (**text - '0');
    }
    return *number <= highest;
}

/* An optional point with 1 to 9 digits, in billionths. */
static bool take_fraction(const char **text, int128_t *billionths)
{
    *billionths = 0;
    if (!take(text, '.'))
        return true;
    int64_t weight = NS_PER_S;
    for (; is_digit(**text) && weight > 1; ++*text)
        *billionths += (**text - '0') * (weight /= 10);
    return weight < NS_PER_S;
}

static bool take_decimal(const char **text, int128_t *billionths)
{
    const char *start = *text;
    int128_t whole = 0;
    for (; is_digit(**text) && *text - start < 19; ++*text)
        whole = whole * 10 + (**text - '0');
    if (*text == start || !take_fraction(text, billionths))
        return false;
    *billionths += whole * NS_PER_S;
    return true;
}

static bool fits(int128_t ns)
{
    return ns > INT64_MIN && ns <= INT64_MAX;
}

bool duration_parse(const char *text, int64_t *duration_ns)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"ns", 1},       {"us", 1000},   {"\xC2\xB5s", 1000},    {"ms", 1000000},
                 {"s", NS_PER_S}, {"", NS_PER_S}, {"min", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}};
    bool negative = !take(&text, '+') && take(&text, '-');
    int128_t billionths, scaled;
    if (!take_decimal(&text, &billionths))
        return false;
    text += text[0] == ' ' && text[1];
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(text, units[i].name) != 0)
            continue;
        scaled =
            billionths / NS_PER_S * units[i].ns + billionths % NS_PER_S * units[i].ns / NS_PER_S;
        *duration_ns = (int64_t)(negative ? -scaled : scaled);
        return fits(scaled);
    }
    return false;
}

static bool take_time_of_day(const char **text, struct time_spec *spec)
{
    struct tm *parts = &spec->parts;
    return take_digits(text, 2, 23, &parts->tm_hour) && take(text, ':') &&
           take_digits(text, 2, 59, &parts->tm_min) &&
           (!take(text, ':') ||
            (take_digits(text, 2, 60, &parts->tm_sec) && take_fraction(text, &spec->ns)));
}

static bool take_date(const char **text, struct tm *parts)
{
    if (!take_digits(text, 4, 9999, &parts->tm_year) || !take(text, '-') ||
        !take_digits(text, 2, 12, &parts->tm_mon) || !take(text, '-') ||
        !take_digits(text, 2, 31, &parts->tm_mday))
        return false;
    parts->tm_year -= 1900;
    parts->tm_mon--;
    /* The C library would turn 30 February into March. */
    struct tm normal = *parts;
    timegm(&normal);
    return normal.tm_mon == parts->tm_mon && normal.tm_mday == parts->tm_mday;
}

static bool parse_zone(const char *text, struct time_spec *spec)
{
    int hours = 0, minutes = 0, sign = *text == '-' ? -1 : 1;
    if (!take(&text, 'Z') && !take(&text, 'z')) {
        if (!(take(&text, '+') || take(&text, '-')) || !take_digits(&text, 2, 23, &hours))
            return false;
        if ((take(&text, ':') || *text) && !take_digits(&text, 2, 59, &minutes))
            return false;
    }
    spec->kind = TIME_SPEC_FROM_ORIGIN;
    spec->ns += (int128_t)(timegm(&spec->parts) - sign * (hours * 3600 + minutes * 60)) * NS_PER_S;
    return !*text;
}

bool time_spec_parse(const char *text, struct time_spec *spec)
{
    *spec = (struct time_spec){.kind = TIME_SPEC_FROM_START};
    if (*text == '+') {
        int64_t duration_ns = 0;
        bool parsed = duration_parse(text, &duration_ns);
        spec->ns = duration_ns;
        return parsed;
    }
    size_t digits = strspn(text, "0123456789");
    if (digits == 2 && text[digits] == ':') {
        spec->kind = TIME_SPEC_OF_DAY;
        return take_time_of_day(&text, spec) && !*text;
    }
    if (digits == 4 && text[digits] == '-') {
        spec->kind = TIME_SPEC_DATE;
        if (!take_date(&text, &spec->parts))
            return false;
        if (!take(&text, ' ') && !take(&text, 'T') && !take(&text, 't'))
            return !*text;
        return take_time_of_day(&text, spec) && (!*text || parse_zone(text, spec));
    }
    spec->kind = TIME_SPEC_FROM_ORIGIN;
    bool negative = take(&text, '-');
    if (!take_decimal(&text, &spec->ns))
        return false;
    spec->ns = negative ? -spec->ns : spec->ns;
    return !*text && fits(spec->ns);
}

int64_t time_spec_resolve(const struct time_spec *spec, int64_t start_ns, bool in_utc)
{
    int128_t time_ns = spec->ns;
    struct tm parts = spec->parts;
    start_ns = start_ns == SPUR_NO_TIME ? 0 : start_ns;
    if (spec->kind == TIME_SPEC_FROM_START)
        time_ns += start_ns;
    if (spec->kind == TIME_SPEC_OF_DAY) {
        time_t start_s = start_ns / NS_PER_S - (start_ns % NS_PER_S < 0);
        (in_utc ? gmtime_r : localtime_r)(&start_s, &parts);
        parts.tm_hour = spec->parts.tm_hour;
        parts.tm_min = spec->parts.tm_min;
        parts.tm_sec = spec->parts.tm_sec;
    }
    if (spec->kind == TIME_SPEC_OF_DAY || spec->kind == TIME_SPEC_DATE) {
        parts.tm_isdst = -1;
        time_ns += (int128_t)(in_utc ? timegm(&parts) : mktime(&parts)) * NS_PER_S;
    }
    return (int64_t)MAX(MIN(time_ns, INT64_MAX), INT64_MIN + 1);
}
