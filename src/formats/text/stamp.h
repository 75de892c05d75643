/* The start of a line: the event's time, and the time since the event before. */
#ifndef SPUR_FORMATS_TEXT_STAMP_H
#define SPUR_FORMATS_TEXT_STAMP_H

#include "base/output.h"
#include "model/printer.h"

enum {
    STAMP_ROOM = 4 * NUMBER_ROOM,
    STAMP_PATTERN_NS = 1000000,
};

struct stamp_writer {
    /* A recent stamp of the usual form. Others of its millisecond differ only in their last six
     * digits, and in those of the delta. */
    char pattern[48];
    size_t pattern_size;
    uint64_t pattern_ns; /* the start of that millisecond */
    uint64_t reach_ns;   /* 0 if there is no pattern */
    int64_t previous_ns;
    uint64_t previous_ticks;
    struct time_writer clock;
    const struct print_options *options;
    bool is_usual;
    struct literal before_time, before_delta, after_time;
};

/* The options and the arena must outlast it. False without memory. */
bool stamp_writer_init(struct stamp_writer *writer, const struct print_options *options,
                       struct arena *arena);

char *put_any_stamp(struct stamp_writer *writer, char *out, const struct event *event);

/* It needs STAMP_ROOM bytes. An event with no time has no stamp. */
static ALWAYS_INLINE char *put_stamp(struct stamp_writer *writer, char *out,
                                     const struct event *event)
{
    const int64_t time_ns = event->time_ns;
    uint64_t fraction = (uint64_t)time_ns - writer->pattern_ns;
    uint64_t delta = (uint64_t)time_ns - (uint64_t)writer->previous_ns;
    if (UNLIKELY(fraction >= writer->reach_ns || delta >= STAMP_PATTERN_NS))
        return put_any_stamp(writer, out, event);
    char *end = out + writer->pattern_size;
    writer->previous_ns = time_ns;
    memcpy(out, writer->pattern, sizeof writer->pattern);
    put_6_digits(end - strlen("123456] (+0.000123456) "), (uint32_t)fraction, "] ");
    put_6_digits(end - strlen("123456) "), (uint32_t)delta, ") ");
    return end;
}

#endif
