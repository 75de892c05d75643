/*
 * Times are microseconds with three decimals. Viewers read them as doubles, which would round away
 * the nanoseconds of a date, so they count from the first event. The origin is in "otherData".
 */
#include "formats/chrome/chrome.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/json_writer.h"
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

static void join_arguments(struct buffer *out, struct literal more)
{
    if (out->failed || more.size <= strlen("{}"))
        return;
    out->data[out->size - 1] = ',';
    buffer_append(out, more.text + 1, more.size - 1);
}

/* An event that viewers pass over comes first, so that each other can start with a comma. */
static void put_head(struct timeline *timeline, struct buffer *out)
{
    (void)timeline;
    buffer_puts(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                     "{\"ph\":\"M\",\"pid\":0,\"name\":\"process_sort_index\","
                     "\"cat\":\"" CHROME_OWN_CATEGORY "\",\"args\":{\"sort_index\":0}}");
}

/* The tail says it too, but a file may be cut. */
static void put_origin(struct buffer *out, int64_t origin_ns)
{
    buffer_printf(out,
                  ",\n{\"ph\":\"M\",\"pid\":0,\"name\":\"origin\",\"args\":{\"" CHROME_ORIGIN_KEY
                  "\":\"%" PRId64 "\"}}",
                  origin_ns);
}

static void put_tail(struct timeline *timeline, struct buffer *out)
{
    buffer_printf(out, "\n],\"otherData\":{\"" CHROME_ORIGIN_KEY "\":\"%" PRId64 "\"}}\n",
                  timeline->origin_ns);
}

/* The format has only processes and threads, so a branch is shown as a thread. */
static void put_row(struct buffer *out, const struct row *row)
{
    if (row->kind == ROW_COUNTER)
        return;
    /* The buffer may be empty, and then could not tell that a comma is due. */
    buffer_puts(out, ",\n{");
    json_add_string(out, "ph", "M");
    json_add_integer(out, "pid", row->pid);
    if (row->parent)
        json_add_integer(out, "tid", row->tid);
    json_add_string(out, "name", row->parent ? "thread_name" : "process_name");
    json_open_object(out, "args");
    json_add_string(out, "name", row->name);
    if (row->description)
        json_add_string(out, "description", row->description);
    json_close_object(out);
    json_close_object(out);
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
    out = put_signed(PUT(out, ",\"pid\":"), mark->row->pid);
    if (mark->row->kind != ROW_COUNTER)
        out = put_signed(PUT(out, ",\"tid\":"), mark->row->tid);
    out = put_microseconds(PUT(out, ",\"ts\":"), mark->time_ns);
    if (mark->kind == MARK_SLICE)
        out = put_microseconds(PUT(out, ",\"dur\":"), mark->duration_ns);
    output_finish(buffer, PUT(out, ",\"name\":"));
    buffer_put_quoted(buffer, mark->name, QUOTE_JSON);
    buffer_puts(buffer, ",\"args\":");
}

/* DevTools drops an instant that has the newer "i". */
#define INSTANT_PHASE "\"I\",\"s\":\"t\""

static void put_mark(struct buffer *out, const struct mark *mark)
{
    static const char *const phases[] = {
        [MARK_INSTANT] = INSTANT_PHASE, [MARK_SLICE] = "\"X\"", [MARK_UNENDED] = "\"B\""};
    open_event(out, phases[mark->kind], mark);
    buffer_append(out, mark->arguments.text, mark->arguments.size);
    buffer_puts(out, "}");
}

static void put_count(struct buffer *out, const struct row *row, uint64_t time_ns,
                      const struct spur_value *value)
{
    open_event(out, "\"C\"", &(struct mark){.row = row, .time_ns = time_ns, .name = row->name});
    buffer_puts(out, "{\"value\":");
    value_put_json(out, value);
    buffer_puts(out, "}}");
}

/* A flow is bound to the slice around each of its ends, so each gets one of no length. */
static void put_flow_end(struct buffer *out, struct hand_over_side side, uint64_t id, bool is_last)
{
    struct mark mark = {MARK_SLICE, side.row, side.time_ns, .name = HAND_OVER_NAME};
    open_event(out, "\"X\"", &mark);
    buffer_puts(out, "{}}");
    mark.kind = MARK_INSTANT;
    open_event(out, is_last ? "\"f\",\"bp\":\"e\"" : "\"s\"", &mark);
    buffer_puts(out, "{}");
    json_add_string(out, "cat", HAND_OVER_NAME);
    json_add_integer(out, "id", id);
    json_close_object(out);
}

static void put_hand_over(struct buffer *out, const struct hand_over *hand_over)
{
    put_flow_end(out, hand_over->from, hand_over->id, false);
    put_flow_end(out, hand_over->to, hand_over->id, true);
}

/* The format has no scheduling, so a stay is a slice of its CPU, with the name of its thread. */
static void put_switch(struct buffer *out, const struct cpu_switch *change)
{
    const struct row *thread = change->next.row;
    if (!change->is_held || !thread)
        return;
    open_event(out, "\"X\"",
               &(struct mark){MARK_SLICE, change->cpu, change->time_ns, change->held_ns,
                              .name = thread->name});
    json_open_object(out, NULL);
    json_add_integer(out, "thread", thread->track->number);
    json_close_object(out);
    json_close_object(out);
}

static struct exporter *open_chrome(const struct export_request *request)
{
    static const struct timeline_style style = {.counts_from_first = true,
                                                .compile_arguments = compile_arguments,
                                                .put_arguments = put_arguments,
                                                .join_arguments = join_arguments,
                                                .put_head = put_head,
                                                .put_origin = put_origin,
                                                .put_row = put_row,
                                                .put_mark = put_mark,
                                                .put_count = put_count,
                                                .put_hand_over = put_hand_over,
                                                .put_switch = put_switch,
                                                .put_tail = put_tail};
    return timeline_open(request, &style);
}

const struct export_format chrome_export = {.shows_threads = true, .open = open_chrome};
