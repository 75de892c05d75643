/* A public reader's events. */
#include "api/reader.h"

#include "api/sized.h"
#include "base/threads.h"
#include "model/derivation.h"

/* Where a class's events are decoded. All that is the same for each of them is written once. */
struct frame {
    struct spur_value context;
    struct spur_value fields;
    struct spur_value scopes[SCOPE_COUNT]; /* with no type where there is none */
    struct place owners[SPUR_OWNER_CPU + 1];
    int64_t process;               /* of the whole trace, or -1 */
    struct spur_value *own_values; /* after those of the packet's context */
    struct spur_value values[];
};

static const struct spur_type empty_struct = {.kind = SPUR_KIND_STRUCT};

static int out_of_memory(struct spur_error *error)
{
    error_set(error, SPUR_ENOMEM, "out of memory");
    return SPUR_ENOMEM;
}

static int end_reading(struct spur_reader *reader, struct spur_error *error)
{
    if (!reader_check_names(reader))
        return out_of_memory(error);
    const struct spur_error *fault =
        reader->opening_fault.code ? &reader->opening_fault : &reader->reading_fault;
    if (fault->code && error)
        *error = *fault;
    return fault->code;
}

static NOINLINE int next_from_new_slice(struct spur_reader *reader, const struct spur_event **event,
                                        struct spur_error *error)
{
    struct stopping stopping = reader_stopping(reader);
    enum scan_status status = SCAN_BATCH;
    *event = NULL;
    stopping_begin(&stopping);
    while (reader->next == reader->end && status == SCAN_BATCH && stopping_allows_more(NULL)) {
        if (reader->notice && !reader->notice->was_reported)
            reader_deliver(reader, reader->notice, &reader->reading_fault);
        reader->notice = NULL;
        const struct slice *slice;
        status = reader->prefetch ? prefetch_next(reader->prefetch, &slice) : SCAN_FAILED;
        if (status == SCAN_BATCH) {
            reader->next = slice->events;
            reader->end = slice->events + slice->count;
            reader->notice = slice->notice;
        }
    }
    return !stopping_end(&stopping, error) ? SPUR_ESTOPPED
           : status == SCAN_FAILED         ? out_of_memory(error)
           : status == SCAN_END            ? end_reading(reader, error)
                                           : spur_reader_next(reader, event, error);
}

int spur_reader_next(struct spur_reader *reader, const struct spur_event **event,
                     struct spur_error *error)
{
    if (UNLIKELY(reader->next == reader->end))
        return next_from_new_slice(reader, event, error);
    /* Another core wrote the events, so they are slow to arrive. */
    __builtin_prefetch(reader->next[PREFETCH_EVENTS]);
    reader->current = (struct spur_event){*reader->next++, NULL};
    *event = &reader->current;
    return 1;
}

int spur_reader_seek(struct spur_reader *reader, int64_t time_ns, struct spur_error *error)
{
    prefetch_close(reader->prefetch);
    reader->next = reader->end = NULL;
    reader->notice = NULL;
    reader->reading_fault.code = 0;
    reader->selection.range.begin_ns = MAX(time_ns, reader->range.begin_ns);
    reader->prefetch = prefetch_open(&reader->selection, reader->threads);
    return reader->prefetch ? 0 : out_of_memory(error);
}

static COLD struct frame *make_frame(struct spur_reader *reader, const struct event_class *class)
{
    bool is_own = class->index == OWN_CLASS_INDEX;
    struct arena *arena = is_own ? &reader->own_frames : &reader->inputs.arena;
    arena_reset(&reader->own_frames);
    uint32_t packet_count = scope_size(class, SCOPE_PACKET_CONTEXT);
    const struct spur_type *context = class_join_contexts(class, arena);
    const struct spur_type *fields = class->scopes[SCOPE_PAYLOAD];
    fields = fields ? fields : &empty_struct;
    struct frame *frame = arena_take(arena, sizeof *frame + (packet_count + class->frame_size) *
                                                                sizeof *frame->values);
    if (!context || !frame)
        return NULL;
    frame->context = (struct spur_value){
        SPUR_KIND_STRUCT, context->member_count, context, {.items = frame->values}};
    frame->fields = (struct spur_value){SPUR_KIND_STRUCT,
                                        fields->member_count,
                                        fields,
                                        {.items = frame->values + context->member_count}};
    frame->own_values = frame->values + packet_count;
    const struct spur_value *items = frame->values;
    for (enum scope scope = 0; scope < SCOPE_COUNT; items += scope_size(class, scope++))
        frame->scopes[scope] = (struct spur_value){
            SPUR_KIND_STRUCT, scope_size(class, scope), class->scopes[scope], {.items = items}};
    frame->owners[SPUR_OWNER_PROCESS] = place_of_owner(class, OWNER_PROCESS);
    frame->owners[SPUR_OWNER_THREAD] = place_of_owner(class, OWNER_THREAD);
    frame->owners[SPUR_OWNER_CPU] = place_of_owner(class, OWNER_CPU);
    frame->process = trace_process(class->trace);
    return is_own ? frame : (reader->frames[class->index] = frame);
}

static COLD const struct frame *report_undecodable(struct spur_reader *reader)
{
    static const struct frame empty = {
        .context = {SPUR_KIND_STRUCT, 0, &empty_struct, {.items = &empty.fields}},
        .fields = {SPUR_KIND_STRUCT, 0, &empty_struct, {.items = &empty.fields}},
        .process = -1,
    };
    struct spur_error *error = &reader->decoding_fault;
    if (!error->code)
        out_of_memory(error);
    struct notice notice = notice_of_line(error, NULL);
    reader_deliver(reader, &notice, &reader->reading_fault);
    error->code = 0;
    return reader->current.frame = &empty;
}

static ALWAYS_INLINE const struct frame *decoded(const struct spur_event *handle)
{
    if (handle->frame)
        return handle->frame;
    struct spur_reader *reader = (struct spur_reader *)handle;
    const struct event *event = handle->event;
    struct frame *frame = reader->frames[event->class->index];
    if (UNLIKELY(!frame) && !(frame = make_frame(reader, event->class)))
        return report_undecodable(reader);
    const struct spur_value *shared = event->packet->context;
    for (struct spur_value *value = frame->values; value < frame->own_values; value++)
        *value = *shared++;
    reader->current.frame = frame;
    if (UNLIKELY(
            !decoding_run(&reader->decoding, event, frame->own_values, &reader->decoding_fault)))
        return report_undecodable(reader);
    return reader->current.frame;
}

const struct spur_value *spur_event_fields(const struct spur_event *event)
{
    return &decoded(event)->fields;
}

const struct spur_value *spur_event_context(const struct spur_event *event)
{
    return &decoded(event)->context;
}

const struct spur_value *spur_event_scope(const struct spur_event *event, enum spur_scope scope)
{
    _Static_assert((int)SPUR_SCOPE_PAYLOAD == (int)SCOPE_PAYLOAD, "scopes have one order");
    const struct spur_value *value =
        (unsigned)scope < SCOPE_COUNT ? &decoded(event)->scopes[scope] : NULL;
    return value && value->type ? value : NULL;
}

int spur_event_owner(const struct spur_event *event, enum spur_owner owner, int64_t *number)
{
    const struct derivation *derivation = event_derivation(event->event);
    const struct frame *frame = decoded(event);
    int64_t found = NO_NUMBER_TOLD;
    if (owner == SPUR_OWNER_PROCESS && derivation && derivation->track)
        found = track_process_told(
            derivation->track,
            number_told(frame->owners[owner], event->event->packet, frame->own_values));
    else if (owner == SPUR_OWNER_THREAD && derivation && derivation->track)
        found = derivation->track->kind == TRACK_THREAD ? derivation->track->number : found;
    else if ((unsigned)owner <= SPUR_OWNER_CPU && frame->owners[owner].type)
        found = number_told(frame->owners[owner], event->event->packet, frame->own_values);
    else if (owner == SPUR_OWNER_PROCESS)
        found = frame->process;
    if (found == NO_NUMBER_TOLD || (owner == SPUR_OWNER_PROCESS && found == PROCESS_NOT_TOLD))
        return 0;
    *number = found;
    return 1;
}

const struct spur_value *spur_event_get(const struct spur_event *event, const char *name)
{
    const struct spur_value *field = spur_value_get(spur_event_fields(event), name);
    return field ? field : spur_value_get(&event->frame->context, name);
}

static const struct spur_value *extra_of(const struct spur_event *event, uint32_t end)
{
    const struct spur_value *values = end ? decoded(event)->own_values : NULL;
    return values ? frame_extra(values, end) : NULL;
}

const struct spur_value *spur_event_duration(const struct spur_event *event)
{
    return extra_of(event, event->event->class->duration_end);
}

const struct spur_value *spur_event_message(const struct spur_event *event)
{
    return extra_of(event, event->event->class->message_end);
}

const struct spur_thread *spur_event_thread(const struct spur_event *event)
{
    const struct derivation *derivation = event_derivation(event->event);
    struct spur_reader *reader = (struct spur_reader *)event;
    if (!derivation || derivation->track->kind != TRACK_THREAD)
        return NULL;
    reader->thread = thread_of_track(derivation->track, event->event->time_ns);
    return &reader->thread;
}

int64_t spur_event_time(const struct spur_event *event)
{
    return event->event->time_ns;
}

uint64_t spur_event_ticks(const struct spur_event *event)
{
    return event->event->ticks;
}

size_t spur_event_class_number(const struct spur_event *event)
{
    return event->event->class->index;
}

const char *spur_event_name(const struct spur_event *event)
{
    const char *name = event->event->class->name;
    return name ? name : "";
}

int spur_event_level(const struct spur_event *event)
{
    return syslog_level(event->event->class);
}

const char *spur_event_trace(const struct spur_event *event)
{
    return event->event->packet->stream->trace->name;
}

const char *spur_event_stream(const struct spur_event *event)
{
    return event->event->packet->stream->name;
}
