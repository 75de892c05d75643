/*
 * A trace is a row of packets, all of one sequence. A slice's end follows its begin at once, since
 * Perfetto sorts packets by time and keeps the order of those that tie. So none has to be held.
 */
#include "formats/perfetto/perfetto.h"

#include "formats/perfetto/annotations.h"
#include "formats/perfetto/fields.h"
#include "formats/perfetto/protobuf.h"

enum {
    SEQUENCE_ID = 1,
    PACKET_ROOM = 16 * FIELD_ROOM, /* for all but text and arguments */
    MOST_ARGUMENT_IDS = 1 << 16,
};

/* Returns the start of the body, or NULL. */
static ALWAYS_INLINE char *open_packet(struct buffer *buffer, size_t more)
{
    more += PACKET_ROOM;
    if (UNLIKELY(buffer->capacity - buffer->size < more) && !buffer_reserve(buffer, more))
        return NULL;
    return open_message(buffer->data + buffer->size, TRACE_PACKET);
}

static ALWAYS_INLINE void close_packet(struct buffer *buffer, char *packet, char *out)
{
    output_finish(buffer,
                  close_message(packet, put_number_field(out, PACKET_SEQUENCE_ID, SEQUENCE_ID)));
}

static char *put_interned(char *out, unsigned field, uint64_t id, const char *name)
{
    char *interned = open_message(out, PACKET_INTERNED), *entry = open_message(interned, field);
    out = put_text_field(put_number_field(entry, NAME_ID, id), NAME_TEXT, name, strlen(name));
    return close_message(interned, close_message(entry, out));
}

static void intern_argument(struct table *ids, struct buffer *buffer, const char *name)
{
    size_t size = name ? strlen(name) : 0;
    if (ids->count == MOST_ARGUMENT_IDS || (name && table_get(ids, name, size)))
        return;
    uintptr_t id = ids->count + 1;
    char *packet = open_packet(buffer, text_room(size));
    if (packet && name && table_put(ids, name, size, (void *)id))
        close_packet(buffer, packet, put_interned(packet, INTERNED_ANNOTATION_NAMES, id, name));
    else
        buffer->failed = true;
}

static void intern_members(struct timeline *timeline, struct buffer *buffer,
                           const struct event_class *class)
{
    struct arena arena = {0};
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        for (uint32_t i = 0; i < scope_size(class, scope); i++) {
            const char *name = class->scopes[scope]->members[i].name;
            if (scope == SCOPE_PAYLOAD || strcmp(name, SPAN_ID_CONTEXT) != 0)
                intern_argument(&timeline->argument_ids, buffer,
                                scope == SCOPE_PAYLOAD
                                    ? name
                                    : arena_printf(&arena, CONTEXT_PREFIX "%s", name));
        }
    arena_free(&arena);
}

/* Printers need the numbers of names in any order, so only those that are declared get one. */
static void put_head(struct timeline *timeline, struct buffer *buffer)
{
    char *packet = open_packet(buffer, 0);
    if (!packet)
        return;
    char *out = put_number_field(packet, PACKET_FLAGS, FLAG_STATE_CLEARED);
    close_packet(buffer, packet, put_number_field(out, PACKET_IS_FIRST, true));
    /* The reader knows Spur's own traces by the first. */
    intern_argument(&timeline->argument_ids, buffer, LEVEL_ARGUMENT);
    intern_argument(&timeline->argument_ids, buffer, MESSAGE_ARGUMENT);
    intern_argument(&timeline->argument_ids, buffer, SOURCE_ARGUMENT);
    for (size_t i = 0; i < timeline->request->trace_count; i++) {
        const struct trace *trace = timeline->request->traces[i];
        for (size_t j = 0; !trace->classes_to_come && j < trace->class_count; j++)
            intern_members(timeline, buffer, trace->classes[j]);
    }
}

static void put_row(struct buffer *buffer, const struct row *row)
{
    if (row->kind == ROW_CPU)
        return;
    size_t size = strlen(row->name), more = row->description ? strlen(row->description) : 0;
    char *packet = open_packet(buffer, text_room(size) + text_room(more)), *details;
    if (!packet)
        return;
    char *descriptor = open_message(packet, PACKET_TRACK);
    char *out = put_number_field(descriptor, DESCRIPTOR_ID, row->id);
    if (row->parent)
        out = put_number_field(out, DESCRIPTOR_PARENT, row->parent->id);
    if (row->kind == ROW_PROCESS) {
        details = open_message(out, DESCRIPTOR_PROCESS);
        out = put_number_field(details, PROCESS_ID, (uint64_t)row->pid);
        out = close_message(details, put_text_field(out, PROCESS_NAME, row->name, size));
    } else if (row->kind == ROW_THREAD) {
        details = open_message(out, DESCRIPTOR_THREAD);
        out = put_number_field(details, THREAD_PROCESS_ID, (uint64_t)row->pid);
        out = put_number_field(out, THREAD_ID, (uint64_t)row->tid);
        out = close_message(details, put_text_field(out, THREAD_NAME, row->name, size));
    } else {
        out = put_text_field(out, DESCRIPTOR_NAME, row->name, size);
    }
    if (more)
        out = put_text_field(out, DESCRIPTOR_DESCRIPTION, row->description, more);
    if (row->kind == ROW_COUNTER) {
        details = open_message(out, DESCRIPTOR_COUNTER);
        out = close_message(details, details);
    }
    close_packet(buffer, packet, close_message(descriptor, out));
}

/* Sets *event to the start of the event's body. */
static ALWAYS_INLINE char *open_event(char *out, uint64_t time_ns, unsigned type,
                                      const struct row *row, char **event)
{
    *event = open_message(put_number_field(out, PACKET_TIMESTAMP, time_ns), PACKET_EVENT);
    return put_number_field(put_number_field(*event, EVENT_TYPE, type), EVENT_TRACK, row->id);
}

static void join_arguments(struct buffer *out, struct literal more)
{
    buffer_append(out, more.text, more.size);
}

static void put_mark(struct buffer *buffer, const struct mark *mark)
{
    size_t name_size = mark->is_name_new || !mark->name_id ? strlen(mark->name) : 0;
    char *packet = open_packet(buffer, text_room(name_size) + mark->arguments.size), *event;
    if (!packet)
        return;
    char *out = put_number_field(packet, PACKET_FLAGS, FLAG_NEEDS_STATE);
    if (UNLIKELY(mark->is_name_new))
        out = put_interned(out, INTERNED_EVENT_NAMES, mark->name_id, mark->name);
    out = open_event(out, mark->time_ns, mark->kind == MARK_INSTANT ? TYPE_INSTANT : TYPE_BEGIN,
                     mark->row, &event);
    out = LIKELY(mark->name_id) ? put_number_field(out, EVENT_NAME_ID, mark->name_id)
                                : put_text_field(out, EVENT_NAME, mark->name, name_size);
    close_packet(buffer, packet, close_message(event, put_literal(out, mark->arguments)));
    if (mark->kind == MARK_SLICE && (packet = open_packet(buffer, 0))) {
        out = open_event(packet, mark->time_ns + mark->duration_ns, TYPE_END, mark->row, &event);
        close_packet(buffer, packet, close_message(event, out));
    }
}

static void put_count(struct buffer *buffer, const struct row *row, uint64_t time_ns,
                      const struct spur_value *value)
{
    char *packet = open_packet(buffer, 0), *event;
    if (!packet)
        return;
    char *out = open_event(packet, time_ns, TYPE_COUNTER, row, &event);
    if (value->kind == SPUR_KIND_FLOAT)
        out = put_double_field(out, EVENT_DOUBLE_COUNT, value->as.f64);
    else if (value->kind == SPUR_KIND_UNSIGNED && value->as.i64 < 0)
        out = put_double_field(out, EVENT_DOUBLE_COUNT, (double)value->as.u64);
    else
        out = put_number_field(out, EVENT_COUNT, value->as.u64);
    close_packet(buffer, packet, close_message(event, out));
}

static void put_flow_end(struct buffer *buffer, struct hand_over_side side, unsigned field,
                         uint64_t id)
{
    char *packet = open_packet(buffer, text_room(sizeof HAND_OVER_NAME)), *event;
    if (!packet)
        return;
    char *out = open_event(packet, side.time_ns, TYPE_INSTANT, side.row, &event);
    out = put_text_field(out, EVENT_NAME, HAND_OVER_NAME, strlen(HAND_OVER_NAME));
    close_packet(buffer, packet, close_message(event, put_fixed64_field(out, field, id)));
}

static void put_hand_over(struct buffer *buffer, const struct hand_over *hand_over)
{
    put_flow_end(buffer, hand_over->from, EVENT_FLOW, hand_over->id);
    put_flow_end(buffer, hand_over->to, EVENT_ENDING_FLOW, hand_over->id);
}

/* Scheduling has the form of Linux's ftrace events, in a bundle each. */

static const char *name_runner(struct runner runner)
{
    return runner.row ? runner.row->name : "swapper";
}

static size_t runner_room(struct runner runner)
{
    return text_room(strlen(name_runner(runner)));
}

static uint64_t number_runner(struct runner runner)
{
    return runner.row ? (uint64_t)runner.row->tid : 0;
}

static char *put_runner(char *out, unsigned field, struct runner runner)
{
    out = put_text_field(out, field, name_runner(runner), strlen(name_runner(runner)));
    out = put_number_field(out, field + 1, number_runner(runner));
    return put_number_field(out, field + 2, (uint64_t)(int64_t)runner.priority);
}

struct ftrace_bodies {
    char *packet, *bundle, *event, *details;
};

/* False without memory. */
static bool open_ftrace(struct buffer *buffer, size_t more, uint32_t cpu, uint64_t time_ns,
                        struct runner own, unsigned field, struct ftrace_bodies *bodies)
{
    if (!(bodies->packet = open_packet(buffer, more)))
        return false;
    bodies->bundle = open_message(bodies->packet, PACKET_FTRACE);
    bodies->event = open_message(put_number_field(bodies->bundle, BUNDLE_CPU, cpu), BUNDLE_EVENT);
    char *out = put_number_field(bodies->event, FTRACE_TIMESTAMP, time_ns);
    bodies->details = open_message(put_number_field(out, FTRACE_THREAD, number_runner(own)), field);
    return true;
}

static void close_ftrace(struct buffer *buffer, const struct ftrace_bodies *bodies, char *out)
{
    out = close_message(bodies->event, close_message(bodies->details, out));
    close_packet(buffer, bodies->packet, close_message(bodies->bundle, out));
}

static void put_switch(struct buffer *buffer, const struct cpu_switch *change)
{
    /* Linux's bits for S, D, R and X. */
    static const uint8_t states[] = {[LEAVES_UNTOLD] = 1,
                                     [LEAVES_TO_SLEEP] = 1,
                                     [LEAVES_UNINTERRUPTIBLE] = 2,
                                     [LEAVES_RUNNABLE] = 0,
                                     [LEAVES_DEAD] = 16};
    struct ftrace_bodies bodies;
    if (!open_ftrace(buffer, runner_room(change->before) + runner_room(change->next),
                     change->cpu_number, change->time_ns, change->before, FTRACE_SWITCH, &bodies))
        return;
    char *out = put_runner(bodies.details, SWITCH_BEFORE, change->before);
    out = put_number_field(out, SWITCH_STATE, states[change->leaving]);
    close_ftrace(buffer, &bodies, put_runner(out, SWITCH_NEXT, change->next));
}

static void put_wakeup(struct buffer *buffer, const struct wakeup *wakeup)
{
    struct ftrace_bodies bodies;
    if (open_ftrace(buffer, runner_room(wakeup->woken), wakeup->cpu_number, wakeup->time_ns,
                    wakeup->waker, FTRACE_WAKING, &bodies))
        close_ftrace(buffer, &bodies,
                     put_number_field(put_runner(bodies.details, WAKING_THREAD, wakeup->woken),
                                      WAKING_TARGET_CPU, (uint64_t)(int64_t)wakeup->target_cpu));
}

static struct exporter *open_perfetto(const struct export_request *request)
{
    static const struct timeline_style style = {.compile_arguments = annotations_compile,
                                                .put_arguments = annotations_put,
                                                .join_arguments = join_arguments,
                                                .put_head = put_head,
                                                .put_row = put_row,
                                                .put_mark = put_mark,
                                                .put_count = put_count,
                                                .put_hand_over = put_hand_over,
                                                .put_switch = put_switch,
                                                .put_wakeup = put_wakeup};
    return timeline_open(request, &style);
}

const struct export_format perfetto_export = {.shows_threads = true, .open = open_perfetto};
