#include "formats/text/stamp.h"

#include "formats/text/form.h"

bool stamp_writer_init(struct stamp_writer *writer, const struct print_options *options,
                       struct arena *arena)
{
    struct form_builder builder = {.arena = arena, .color = options->color};
    struct buffer *out = &builder.pending;
    bool has_names = options->names & NAMES_HEADER;
    *writer =
        (struct stamp_writer){.clock = {.style = options->time_style, .in_utc = options->in_utc},
                              .options = options,
                              .is_usual = !has_names && !options->color && !options->cycles &&
                                          !options->no_delta && options->time_style != TIME_ISO};
    if (has_names)
        form_add_label(&builder, "timestamp");
    buffer_printf(out, "%s%s", has_names ? "" : "[", options->color ? COLOR_BRIGHT(33) : "");
    writer->before_time = literal_take(out, arena);

    buffer_printf(out, "%s%s", options->color ? COLOR_RESET : "", has_names ? ", " : "] ");
    if (!options->no_delta) {
        if (has_names)
            form_add_label(&builder, "delta");
        buffer_puts(out, has_names ? "" : "(");
        writer->before_delta = literal_take(out, arena);
        buffer_puts(out, has_names ? ", " : ") ");
    }
    writer->after_time = literal_take(out, arena);
    buffer_free(out);
    return writer->before_time.text && writer->after_time.text &&
           (options->no_delta || writer->before_delta.text);
}

static char *put_cycles_delta(const struct stamp_writer *writer, char *out, uint64_t ticks)
{
    if (writer->previous_ns == SPUR_NO_TIME)
        return PUT(out, "+????????????");
    uint64_t step = ticks - writer->previous_ticks;
    bool back = ticks < writer->previous_ticks;
    *out = back ? '-' : '+';
    return put_padded(out + 1, back ? -step : step, 12);
}

static ALWAYS_INLINE char *put_delta(char *out, int64_t time_ns, int64_t previous_ns)
{
    if (UNLIKELY(previous_ns == SPUR_NO_TIME))
        return PUT(out, "+?.?????????");
    uint64_t step = (uint64_t)time_ns - (uint64_t)previous_ns;
    if (UNLIKELY(time_ns < previous_ns))
        return put_seconds(PUT(out, "-"), -step);
    return put_seconds(PUT(out, "+"), step);
}

char *put_any_stamp(struct stamp_writer *writer, char *out, const struct event *event)
{
    const int64_t time_ns = event->time_ns, previous_ns = writer->previous_ns;
    if (time_ns == SPUR_NO_TIME)
        return out;
    const char *start = out;
    bool cycles = writer->options->cycles;
    out = put_literal(out, writer->before_time);
    out = cycles ? put_padded(out, event->ticks, 20) : put_time(out, &writer->clock, time_ns);
    if (!writer->options->no_delta) {
        out = put_literal(out, writer->before_delta);
        out = cycles ? put_cycles_delta(writer, out, event->ticks)
                     : put_delta(out, time_ns, previous_ns);
    }
    out = put_literal(out, writer->after_time);
    writer->previous_ns = time_ns;
    writer->previous_ticks = event->ticks;
    /* Past the last millisecond, times would wrap around to SPUR_NO_TIME. */
    if (writer->is_usual && previous_ns >= 0 && time_ns >= previous_ns &&
        time_ns - previous_ns < STAMP_PATTERN_NS && time_ns < INT64_MAX - STAMP_PATTERN_NS) {
        memcpy(writer->pattern, start, sizeof writer->pattern);
        writer->pattern_size = (size_t)(out - start);
        writer->pattern_ns = (uint64_t)(time_ns - time_ns % STAMP_PATTERN_NS);
        writer->reach_ns = STAMP_PATTERN_NS;
    }
    return out;
}
