/* The public reader and its events. */
#include "api/reader.h"

#include "api/sized.h"
#include "base/threads.h"
#include "model/derivation.h"

/* Where a class's events are decoded. All that is the same for each of them is written once. */
struct frame {
    struct spur_value context;
    struct spur_value fields;
    struct spur_value *own_values; /* after those of the packet's context */
    struct spur_value values[];
};

static const struct spur_type empty_struct = {.kind = SPUR_KIND_STRUCT};

static void deliver(struct spur_reader *reader, const struct notice *notice,
                    struct spur_error *first)
{
    if (notice->shown.kind == SPUR_NOTICE_ERROR && !first->code)
        error_set(first, notice->code, "%s", notice->shown.message);
    if (reader->options.on_notice)
        reader->options.on_notice(&notice->shown, reader->options.user);
}

static void deliver_all(struct spur_reader *reader, struct notices *notices,
                        struct spur_error *first)
{
    for (size_t i = 0; i < notices->list.count; i++)
        deliver(reader, &notices->list.items[i], first);
    notices_free(notices);
}

static bool open_inputs(struct spur_reader *reader, const char *const *paths, size_t path_count,
                        struct spur_error *error)
{
    if (!paths || path_count == 0)
        return fail(error, SPUR_EUSAGE, "no path was given");
    struct input_request request = {paths,
                                    path_count,
                                    reader->options.shifts_ns,
                                    reader->options.metadata_path,
                                    reader->threads = threads_resolve(reader->options.threads),
                                    NULL,
                                    reader->options.key_path,
                                    reader->options.fix_clocks != 0,
                                    NULL,
                                    reader->options.keep_damaged != 0,
                                    .only_seeks = query_only_seeks(&reader->query)};
    struct notices notices = {0};
    bool opened = inputs_open(&reader->inputs, &request, &notices, error);
    if (opened)
        inputs_check_clocks(&reader->inputs, &notices);
    deliver_all(reader, &notices, &reader->opening_fault);
    if (!opened)
        return false;
    if (reader->inputs.traces.count == 0)
        return fail(error, reader->opening_fault.code, "%s", reader->opening_fault.message);
    return true;
}

static bool select_events(struct spur_reader *reader, struct spur_error *error)
{
    struct notices notices = {0};
    struct query_run run = {&reader->selection, reader->threads, .notices = &notices};
    reader->own_class_count = reader->inputs.class_index_count;
    reader->selection = selection_of_all(&reader->inputs);
    bool selected =
        query_select(&reader->query, run, QUERY_WHOLE, error) &&
        (inputs_have_late_classes(&reader->inputs) ||
         query_check_names(&reader->query, &reader->selection, &notices) || fail_memory(error));
    deliver_all(reader, &notices, &reader->opening_fault);
    if (!selected)
        return false;
    reader->range = reader->selection.range;
    reader->frames =
        ARENA_ARRAY(&reader->inputs.arena, struct frame *, reader->inputs.class_index_count);
    return reader->frames || fail_memory(error);
}

struct spur_reader *spur_reader_open(const char *const *paths, size_t path_count,
                                     const struct spur_reader_options *options,
                                     struct spur_error *error)
{
    struct spur_reader *reader = calloc(1, sizeof *reader);
    bool opened = reader ? sized_take(&reader->options, sizeof reader->options, options,
                                      "spur_reader_options", error) &&
                               reader_fill_query(reader, error) &&
                               open_inputs(reader, paths, path_count, error) &&
                               select_events(reader, error) &&
                               spur_reader_seek(reader, SPUR_NO_TIME, error) == 0
                         : fail_memory(error);
    if (opened)
        return reader;
    spur_reader_close(reader);
    return NULL;
}

static int out_of_memory(struct spur_error *error)
{
    error_set(error, SPUR_ENOMEM, "out of memory");
    return SPUR_ENOMEM;
}

static NOINLINE int next_from_new_slice(struct spur_reader *reader, const struct spur_event **event,
                                        struct spur_error *error)
{
    *event = NULL;
    while (reader->next == reader->end) {
        if (reader->notice && !reader->notice->was_reported)
            deliver(reader, reader->notice, &reader->reading_fault);
        reader->notice = NULL;
        const struct slice *slice;
        enum scan_status status =
            reader->prefetch ? prefetch_next(reader->prefetch, &slice) : SCAN_FAILED;
        if (status == SCAN_FAILED)
            return out_of_memory(error);
        if (status == SCAN_END) {
            const struct spur_error *fault =
                reader->opening_fault.code ? &reader->opening_fault : &reader->reading_fault;
            if (fault->code && error)
                *error = *fault;
            return fault->code;
        }
        reader->next = slice->events;
        reader->end = slice->events + slice->count;
        reader->notice = slice->notice;
    }
    return spur_reader_next(reader, event, error);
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

void spur_reader_close(struct spur_reader *reader)
{
    if (!reader)
        return;
    prefetch_close(reader->prefetch);
    decoding_free(&reader->decoding);
    arena_free(&reader->own_frames);
    selection_free(&reader->selection);
    inputs_close(&reader->inputs);
    query_free(&reader->query);
    arena_free(&reader->arena);
    free(reader);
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
    return is_own ? frame : (reader->frames[class->index] = frame);
}

static COLD const struct frame *report_undecodable(struct spur_reader *reader)
{
    static const struct frame empty = {
        .context = {SPUR_KIND_STRUCT, 0, &empty_struct, {.items = &empty.fields}},
        .fields = {SPUR_KIND_STRUCT, 0, &empty_struct, {.items = &empty.fields}},
    };
    struct spur_error *error = &reader->decoding_fault;
    if (!error->code)
        out_of_memory(error);
    struct notice notice = notice_of_line(error, NULL);
    deliver(reader, &notice, &reader->reading_fault);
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
