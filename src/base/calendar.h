/* Times as people read them. Each writer needs NUMBER_ROOM bytes, and adds no NUL. */
#ifndef SPUR_BASE_CALENDAR_H
#define SPUR_BASE_CALENDAR_H

#include "base/digits.h"

enum time_style {
    TIME_OF_DAY,  /* 22:13:20.000000100 */
    TIME_DATE,    /* 2023-11-14 22:13:20.000000100 */
    TIME_SECONDS, /* 1700000000.000000100; the two above use it too for a time below 0 */
    TIME_ISO,     /* 2023-11-14T22:13:20.000000100Z, always in UTC */
};

/* Remembers the text of the latest second. Set style and in_utc, and zero the rest. */
struct time_writer {
    enum time_style style;
    bool in_utc;
    uint64_t second_ns;
    uint64_t reach_ns; /* how far past second_ns the text holds */
    size_t size;
    char text[NUMBER_ROOM];
};

char *put_time_slowly(char *out, struct time_writer *writer, int64_t time_ns);

static ALWAYS_INLINE char *put_time(char *out, struct time_writer *writer, int64_t time_ns)
{
    uint64_t fraction = (uint64_t)time_ns - writer->second_ns;
    if (UNLIKELY(fraction >= writer->reach_ns))
        return put_time_slowly(out, writer, time_ns);
    memcpy(out, writer->text, 32);
    out = put_9_digits(out + writer->size, (uint32_t)fraction);
    *out = 'Z';
    return out + (writer->style == TIME_ISO);
}

/* A length of time, as 1.500000000. */
static ALWAYS_INLINE char *put_seconds(char *out, uint64_t duration_ns)
{
    if (LIKELY(duration_ns < 100000000)) {
        memcpy(out, "0.0", 4);
        return put_8_digits(out + 3, (uint32_t)duration_ns);
    }
    out = put_unsigned(out, duration_ns / 1000000000);
    *out = '.';
    return put_9_digits(out + 1, (uint32_t)(duration_ns % 1000000000));
}

#endif
