#include "model/spelling.h"

#include <math.h>
#include <stdlib.h>

#include "base/digits.h"
#include "base/unicode.h"
#include "model/clock.h"
#include "model/formless.h"

enum {
    MOST_EXPONENT = 1 << 29,
    DIGITS_OF_A_WORD = 19,
    MOST_SCALED_DIGITS = 36,
    DECIDING_DIGITS = 800, /* no double, nor any point halfway between two, has more */
};

/* Its value is the digits, read past any point, times 10^exponent. */
struct decimal {
    const char *digits; /* from the first that is not 0 */
    const char *end;
    int64_t digit_count;
    int64_t exponent;
    uint64_t word; /* the digits as a number, if there are at most DIGITS_OF_A_WORD */
    bool is_negative;
    bool is_integer;
};

static bool is_digit(char c)
{
    return (unsigned)c - '0' < 10;
}

static char lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c | 0x20 : c;
}

bool same_but_for_case(const char *a, const char *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i] && lower(a[i]) != lower(b[i]))
            return false;
    return true;
}

bool spells_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && same_but_for_case(text, word, size);
}

bool spells_boolean(const char *text, size_t size, struct spur_value *value)
{
    bool is_true = spells_word(text, size, "true");
    if (!is_true && !spells_word(text, size, "false"))
        return false;
    *value = plain_value(SPUR_KIND_BOOL);
    value->as.u64 = is_true;
    return true;
}

bool spells_bytes(const char *text, size_t size)
{
    for (size_t i = 2; i < size; i++)
        if (digit_value(text[i]) >= 16)
            return false;
    return size >= 2 && size % 2 == 0 && same_but_for_case(text, "0x", 2);
}

/* Returns whether it was a minus. */
static bool take_sign(const char **at, const char *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static bool scan_exponent(const char *at, const char *end, int64_t *exponent)
{
    if (lower(*at++) != 'e')
        return false;
    bool is_negative = take_sign(&at, end);
    int64_t magnitude = 0;
    const char *first = at;
    for (; at < end && is_digit(*at); at++)
        magnitude = MIN(magnitude * 10 + (*at - '0'), MOST_EXPONENT);
    *exponent += is_negative ? -magnitude : magnitude;
    return at > first && at == end;
}

static ALWAYS_INLINE bool scan_decimal(const char *at, size_t size, struct decimal *decimal)
{
    const char *end = at + size, *point = NULL;
    bool is_negative = take_sign(&at, end);
    const char *first = at;
    for (; at < end && (*at == '0' || (*at == '.' && !point)); at++)
        point = *at == '.' ? at : point;
    const char *digits = at;
    uint64_t word = 0;
    for (; at < end && is_digit(*at); at++)
        word = word * 10 + (uint64_t)(*at - '0');
    if (!point && at < end && *at == '.')
        for (point = at++; at < end && is_digit(*at); at++)
            word = word * 10 + (uint64_t)(*at - '0');
    *decimal = (struct decimal){.digits = digits,
                                .end = at,
                                .digit_count = at - digits - (point && point >= digits),
                                .exponent = point ? point + 1 - at : 0,
                                .word = word,
                                .is_negative = is_negative,
                                .is_integer = !point && at == end};
    return at - first > (point != NULL) &&
           (at == end || scan_exponent(at, end, &decimal->exponent));
}

static double nearest_double(const struct decimal *decimal)
{
    /* Both operands are exact, so the one rounding is the right one. */
    if (decimal->digit_count <= 15 && llabs(decimal->exponent) <= DIGITS_OF_A_WORD) {
        double power = (double)powers_of_ten[llabs(decimal->exponent)];
        return decimal->exponent < 0 ? (double)decimal->word / power
                                     : (double)decimal->word * power;
    }
    /* Without a point, strtod reads it alike in every locale. */
    char text[DECIDING_DIGITS + 2 * NUMBER_ROOM] = "0", *out = text + 1;
    int64_t exponent = decimal->exponent;
    for (const char *at = decimal->digits; at < decimal->end; at++) {
        if (*at == '.')
            continue;
        if (out - text <= DECIDING_DIGITS) {
            *out++ = *at;
            continue;
        }
        exponent++;
        out[-1] = *at == '0' ? out[-1] : '1';
    }
    *out = 'e';
    *put_signed(out + 1, exponent) = '\0';
    return strtod(text, NULL);
}

struct spur_value integer_of_magnitude(uint8_t *wide, bool is_negative)
{
    uint32_t size = WIDE_INTEGER_ROOM;
    while (size > 8 && wide[size - 1] == 0)
        size--;
    uint64_t word = load_le64(wide);
    if (size == 8 && (!is_negative || word <= UINT64_C(1) << 63)) {
        struct spur_value value =
            plain_value(is_negative && word ? SPUR_KIND_SIGNED : SPUR_KIND_UNSIGNED);
        value.as.u64 = is_negative ? -word : word;
        return value;
    }
    struct spur_value value = plain_value(SPUR_KIND_WIDE_INTEGER);
    value.count = MIN(size + 1, (uint32_t)WIDE_INTEGER_ROOM);
    value.as.bytes = wide;
    for (unsigned i = 0, carry = 1; is_negative && i < value.count; i++, carry >>= 8) {
        carry += (uint8_t)~wide[i];
        wide[i] = (uint8_t)carry;
    }
    return value;
}

static bool fill_magnitude(const struct decimal *decimal, uint8_t *wide)
{
    memset(wide, 0, WIDE_INTEGER_ROOM);
    for (const char *at = decimal->digits; at < decimal->end && !wide[WIDE_INTEGER_ROOM - 1]; at++)
        for (unsigned i = 0, carry = (unsigned)*at - '0'; i < WIDE_INTEGER_ROOM; i++, carry >>= 8) {
            carry += wide[i] * 10u;
            wide[i] = (uint8_t)carry;
        }
    return !wide[WIDE_INTEGER_ROOM - 1];
}

static bool spells_not_finite(const char *text, size_t size, struct spur_value *value)
{
    const char *rest = text;
    bool is_negative = take_sign(&rest, text + size);
    bool is_nan = spells_word(text, size, "NaN");
    if (!is_nan && !spells_word(rest, size - (size_t)(rest - text), "Infinity"))
        return false;
    *value = plain_value(SPUR_KIND_FLOAT);
    value->as.f64 = is_nan ? NAN : is_negative ? -INFINITY : INFINITY;
    return true;
}

bool spells_number(const char *text, size_t size, struct spur_value *value, uint8_t *wide)
{
    struct decimal decimal;
    if (!scan_decimal(text, size, &decimal))
        return spells_not_finite(text, size, value);
    if (decimal.is_integer && decimal.digit_count < DIGITS_OF_A_WORD) {
        bool is_signed = decimal.is_negative && decimal.word;
        *value = plain_value(is_signed ? SPUR_KIND_SIGNED : SPUR_KIND_UNSIGNED);
        value->as.u64 = is_signed ? -decimal.word : decimal.word;
    } else if (decimal.is_integer && fill_magnitude(&decimal, wide)) {
        *value = integer_of_magnitude(wide, decimal.is_negative);
    } else {
        double magnitude = nearest_double(&decimal);
        *value = plain_value(SPUR_KIND_FLOAT);
        value->as.f64 = decimal.is_negative ? -magnitude : magnitude;
    }
    return true;
}

bool spells_scaled(const char *text, size_t size, int power, int128_t *scaled)
{
    struct decimal decimal;
    if (!scan_decimal(text, size, &decimal))
        return false;
    int64_t shift = decimal.exponent + power;
    int64_t kept = decimal.digit_count ? decimal.digit_count + shift : 0;
    if (kept > MOST_SCALED_DIGITS)
        return false;
    uint128_t magnitude = 0;
    if (decimal.digit_count <= DIGITS_OF_A_WORD && shift >= 0 && shift <= DIGITS_OF_A_WORD) {
        magnitude = (uint128_t)decimal.word * powers_of_ten[shift];
    } else {
        for (const char *at = decimal.digits; kept > 0; kept--) {
            at += at < decimal.end && *at == '.';
            magnitude = magnitude * 10 + (unsigned)(at < decimal.end ? *at++ - '0' : 0);
        }
    }
    *scaled = decimal.is_negative ? -(int128_t)magnitude : (int128_t)magnitude;
    return true;
}

/* Gives -1 unless both are digits. */
static int two_digits(const char *text)
{
    return is_digit(text[0]) && is_digit(text[1]) ? (text[0] - '0') * 10 + text[1] - '0' : -1;
}

/* Z, +hh:mm, +hhmm or +hh. */
static bool scan_offset(const char *at, size_t size, int *offset_s)
{
    *offset_s = 0;
    if (size == 1)
        return lower(*at) == 'z';
    if ((size != 3 && size != 5 && (size != 6 || at[3] != ':')) || (*at != '+' && *at != '-'))
        return false;
    int hours = two_digits(at + 1), minutes = size == 3 ? 0 : two_digits(at + size - 2);
    *offset_s = (hours * 60 + minutes) * (*at == '-' ? -60 : 60);
    return hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60;
}

static bool scan_date(const char *text, int64_t *midnight_s)
{
    static const uint8_t month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int century = two_digits(text), year = two_digits(text + 2);
    int month = two_digits(text + 5), day = two_digits(text + 8);
    if (century < 0 || year < 0 || text[4] != '-' || text[7] != '-' || month < 1 || month > 12)
        return false;
    bool is_leap = (year ? year : century) % 4 == 0;
    /* Counted from 400 years before the year 0, so that no quotient is negative. */
    int64_t years = century * 100 + year + 399;
    int64_t days = years * 365 + years / 4 - years / 100 + years / 400 + (is_leap && month > 2);
    for (int i = 0; i < month - 1; i++)
        days += month_days[i];
    enum {
        DAYS_TO_EPOCH = 865259
    };
    *midnight_s = (days + day - 1 - DAYS_TO_EPOCH) * 86400;
    return day >= 1 && day <= month_days[month - 1] + (is_leap && month == 2);
}

bool spells_timestamp(const char *text, size_t size, int128_t *time_ns)
{
    size_t at = sizeof "YYYY-MM-DDThh:mm:ss" - 1;
    int64_t midnight_s, fraction = 0; /* in tenths of a nanosecond */
    if (size <= at || !scan_date(text, &midnight_s) ||
        (lower(text[10]) != 't' && text[10] != ' ') || text[13] != ':' || text[16] != ':')
        return false;
    int hour = two_digits(text + 11), minute = two_digits(text + 14);
    int second = two_digits(text + 17), offset_s;
    if ((text[at] == '.' || text[at] == ',') && at + 1 < size && is_digit(text[at + 1]))
        for (int64_t weight = NS_PER_S; ++at < size && is_digit(text[at]); weight /= 10)
            fraction += (text[at] - '0') * weight;
    bool is_end_of_day = hour == 24 && minute == 0 && second == 0 && fraction == 0;
    if (hour < 0 || (hour > 23 && !is_end_of_day) || minute < 0 || minute > 59 || second < 0 ||
        second > 60 || !scan_offset(text + at, size - at, &offset_s))
        return false;
    int64_t seconds = midnight_s + (hour * 60 + minute) * 60 + second - offset_s;
    *time_ns = (int128_t)seconds * NS_PER_S + (fraction + 5) / 10;
    return true;
}
