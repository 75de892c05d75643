#include "base/calendar.h"

#include <time.h>

enum {
    SECOND_NS = 1000000000
};

static size_t spell_second(struct time_writer *writer, time_t second)
{
    struct tm parts;
    if (writer->style == TIME_SECONDS) {
        char *end = put_unsigned(writer->text, (uint64_t)second);
        *end = '.';
        return (size_t)(end + 1 - writer->text);
    }
    if (writer->in_utc || writer->style == TIME_ISO)
        gmtime_r(&second, &parts);
    else
        localtime_r(&second, &parts);
    if (writer->style == TIME_OF_DAY)
        return strftime(writer->text, sizeof writer->text, "%T.", &parts);
    return strftime(writer->text, sizeof writer->text,
                    writer->style == TIME_ISO ? "%FT%T." : "%F %T.", &parts);
}

char *put_time_slowly(char *out, struct time_writer *writer, int64_t time_ns)
{
    if (time_ns < 0 && writer->style != TIME_ISO) {
        *out = '-';
        return put_seconds(out + 1, -(uint64_t)time_ns);
    }
    int64_t second = time_ns / SECOND_NS - (time_ns % SECOND_NS < 0);
    writer->size = spell_second(writer, second);
    writer->second_ns = (uint64_t)second * SECOND_NS;
    writer->reach_ns = SECOND_NS;
    out = put_time(out, writer, time_ns);
    /* The first and the last second run past the ends of int64_t, and would meet. */
    if (second <= INT64_MIN / SECOND_NS || second >= INT64_MAX / SECOND_NS)
        writer->reach_ns = 0;
    return out;
}
