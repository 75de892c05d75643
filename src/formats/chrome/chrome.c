/*
 * Times are microseconds with three decimals. Viewers read them as doubles, which would round away
 * the nanoseconds of a date, so they count from the first event. The origin is in "otherData".
 */
#include "formats/chrome/chrome.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/quote.h"
#include "model/json_value.h"
#include "model/message.h"
#include "model/timeline/timeline.h"

static const void *compile_arguments(struct timeline *timeline, const struct member *members,
                                     uint32_t count, struct arena *arena)
{
    (void)timeline;
    return json_compile_object(members, count, arena);
}

static void put_arguments(struct buffer *out, const void *compiled,
                          const struct spur_value *const *values)
{
    const struct json_shape *shape = compiled;
    for (uint32_t i = 0; i < shape->member_count; i++) {
        const struct json_member *member = &shape->members[i];
        buffer_append(out, member->before.text, member->before.size);
        json_append_value(out, member->shape, values[member->value]);
    }
    buffer_append(out, shape->closing.text, shape->closing.size);
}

/* An event that viewers pass over comes first, so that each other can start with a comma. */
static void put_head(struct timeline *timeline, struct buffer *out)
{
    (void)timeline;
    buffer_puts(
        out,
        "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
        "{\"ph\":\"M\",\"pid\":0,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}");
}

static void put_tail(struct timeline *timeline, struct buffer *out)
{
    buffer_printf(out, "\n],\"otherData\":{\"origin_ns\":\"%" PRId64 "\"}}\n", timeline->origin_ns);
}

/* The format has only processes and threads, so a branch is shown as a thread. */
static void put_track(struct buffer *out, const struct row *track)
{
    if (track->kind == ROW_COUNTER)
        return;
    buffer_printf(out, ",\n{\"ph\":\"M\",\"pid\":%" PRId32, track->pid);
    if (track->parent)
        buffer_printf(out, ",\"tid\":%" PRId32, track->tid);
    buffer_printf(
        out, ",\"name\":\"%s_name\",\"args\":{\"name\":", track->parent ? "thread" : "process");
    buffer_put_quoted(out, track->name, QUOTE_JSON);
    buffer_puts(out, "}}");
}

static char *put_microseconds(char *out, uint64_t time_ns)
{
    return put_padded(PUT(put_unsigned(out, time_ns / 1000), "."), time_ns % 1000, 3);
}

/* Leaves the event open, at its arguments. Only a slice has a duration. */
static void open_event(struct buffer *buffer, const char *phase, const struct mark *mark)
{
    if (!buffer_reserve(buffer, 4 * (size_t)NUMBER_ROOM))
        return;
    char *out = stpcpy(PUT(buffer->data + buffer->size, ",\n{\"ph\":"), phase);
    out = put_signed(PUT(out, ",\"pid\":"), mark->track->pid);
    if (mark->track->kind != ROW_COUNTER)
        out = put_signed(PUT(out, ",\"tid\":"), mark->track->tid);
    out = put_microseconds(PUT(out, ",\"ts\":"), mark->time_ns);
    if (mark->kind == MARK_SLICE)
        out = put_microseconds(PUT(out, ",\"dur\":"), mark->duration_ns);
    output_finish(buffer, PUT(out, ",\"name\":"));
    buffer_put_quoted(buffer, mark->name, QUOTE_JSON);
    buffer_puts(buffer, ",\"args\":");
}

static void put_mark(struct buffer *out, const struct mark *mark)
{
    static const char *const phases[] = {
        [MARK_INSTANT] = "\"i\",\"s\":\"t\"", [MARK_SLICE] = "\"X\"", [MARK_UNENDED] = "\"B\""};
    open_event(out, phases[mark->kind], mark);
    buffer_append(out, mark->arguments.text, mark->arguments.size);
    buffer_puts(out, "}");
}

static void put_count(struct buffer *out, const struct row *track, uint64_t time_ns,
                      const struct spur_value *value)
{
    open_event(out, "\"C\"",
               &(struct mark){.track = track, .time_ns = time_ns, .name = track->name});
    buffer_puts(out, "{\"value\":");
    value_put_json(out, value);
    buffer_puts(out, "}}");
}

static struct exporter *open_chrome(const struct export_request *request)
{
    static const struct timeline_style style = {
        true, compile_arguments, put_arguments, put_head, put_track, put_mark, put_count, put_tail};
    return timeline_open(request, &style);
}

const struct export_format chrome_export = {.open = open_chrome};
