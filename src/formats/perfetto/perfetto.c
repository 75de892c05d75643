/*
 * A trace is a row of packets, all of one sequence. A slice's end follows its begin at once, since
 * Perfetto sorts packets by time and keeps the order of those that tie. So none has to be held.
 */
#include "formats/perfetto/perfetto.h"

#include "formats/perfetto/annotations.h"
#include "formats/perfetto/protobuf.h"

/* The numbers of Perfetto's .proto files, by message. */
enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
    PACKET_IS_FIRST = 87,
    FLAG_STATE_CLEARED = 1,
    FLAG_NEEDS_STATE = 2,

    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_NAME = 23,
    EVENT_COUNT = 30,
    EVENT_DOUBLE_COUNT = 44,
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,

    INTERNED_EVENT_NAMES = 2,
    INTERNED_ANNOTATION_NAMES = 3,
    NAME_ID = 1,
    NAME_TEXT = 2,

    DESCRIPTOR_ID = 1,
    DESCRIPTOR_NAME = 2,
    DESCRIPTOR_PROCESS = 3,
    DESCRIPTOR_THREAD = 4,
    DESCRIPTOR_PARENT = 5,
    DESCRIPTOR_COUNTER = 8,
    PROCESS_ID = 1,
    PROCESS_NAME = 6,
    THREAD_PROCESS_ID = 1,
    THREAD_ID = 2,
    THREAD_NAME = 5,
};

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
            intern_argument(
                &timeline->argument_ids, buffer,
                scope == SCOPE_PAYLOAD ? name : arena_printf(&arena, CONTEXT_PREFIX "%s", name));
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
    intern_argument(&timeline->argument_ids, buffer, LEVEL_ARGUMENT);
    intern_argument(&timeline->argument_ids, buffer, MESSAGE_ARGUMENT);
    intern_argument(&timeline->argument_ids, buffer, SOURCE_ARGUMENT);
    for (size_t i = 0; i < timeline->request->trace_count; i++) {
        const struct trace *trace = timeline->request->traces[i];
        for (size_t j = 0; !trace->classes_to_come && j < trace->class_count; j++)
            intern_members(timeline, buffer, trace->classes[j]);
    }
}

static void put_track(struct buffer *buffer, const struct row *track)
{
    size_t size = strlen(track->name);
    char *packet = open_packet(buffer, text_room(size)), *details;
    if (!packet)
        return;
    char *descriptor = open_message(packet, PACKET_TRACK);
    char *out = put_number_field(descriptor, DESCRIPTOR_ID, track->id);
    if (track->parent)
        out = put_number_field(out, DESCRIPTOR_PARENT, track->parent->id);
    if (track->kind == ROW_PROCESS) {
        details = open_message(out, DESCRIPTOR_PROCESS);
        out = put_number_field(details, PROCESS_ID, (uint64_t)track->pid);
        out = close_message(details, put_text_field(out, PROCESS_NAME, track->name, size));
    } else if (track->kind == ROW_THREAD) {
        details = open_message(out, DESCRIPTOR_THREAD);
        out = put_number_field(details, THREAD_PROCESS_ID, (uint64_t)track->pid);
        out = put_number_field(out, THREAD_ID, (uint64_t)track->tid);
        out = close_message(details, put_text_field(out, THREAD_NAME, track->name, size));
    } else {
        out = put_text_field(out, DESCRIPTOR_NAME, track->name, size);
    }
    if (track->kind == ROW_COUNTER) {
        details = open_message(out, DESCRIPTOR_COUNTER);
        out = close_message(details, details);
    }
    close_packet(buffer, packet, close_message(descriptor, out));
}

/* Sets *event to the start of the event's body. */
static ALWAYS_INLINE char *open_event(char *out, uint64_t time_ns, unsigned type,
                                      const struct row *track, char **event)
{
    *event = open_message(put_number_field(out, PACKET_TIMESTAMP, time_ns), PACKET_EVENT);
    return put_number_field(put_number_field(*event, EVENT_TYPE, type), EVENT_TRACK, track->id);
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
                     mark->track, &event);
    out = LIKELY(mark->name_id) ? put_number_field(out, EVENT_NAME_ID, mark->name_id)
                                : put_text_field(out, EVENT_NAME, mark->name, name_size);
    close_packet(buffer, packet, close_message(event, put_literal(out, mark->arguments)));
    if (mark->kind == MARK_SLICE && (packet = open_packet(buffer, 0))) {
        out = open_event(packet, mark->time_ns + mark->duration_ns, TYPE_END, mark->track, &event);
        close_packet(buffer, packet, close_message(event, out));
    }
}

static void put_count(struct buffer *buffer, const struct row *track, uint64_t time_ns,
                      const struct spur_value *value)
{
    char *packet = open_packet(buffer, 0), *event;
    if (!packet)
        return;
    char *out = open_event(packet, time_ns, TYPE_COUNTER, track, &event);
    if (value->kind == SPUR_KIND_FLOAT)
        out = put_double_field(out, EVENT_DOUBLE_COUNT, value->as.f64);
    else if (value->kind == SPUR_KIND_UNSIGNED && value->as.i64 < 0)
        out = put_double_field(out, EVENT_DOUBLE_COUNT, (double)value->as.u64);
    else
        out = put_number_field(out, EVENT_COUNT, value->as.u64);
    close_packet(buffer, packet, close_message(event, out));
}

static struct exporter *open_perfetto(const struct export_request *request)
{
    static const struct timeline_style style = {
        false, annotations_compile, annotations_put, put_head, put_track, put_mark, put_count,
        NULL};
    return timeline_open(request, &style);
}

const struct export_format perfetto_export = {.open = open_perfetto};
