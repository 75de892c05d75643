/* The public reader and its events. */
#include "base/threads.h"
#include "model/decoding.h"
#include "query/prefetch.h"

/* A class's two structures, without their items. */
struct shapes {
    struct spur_value context;
    struct spur_value fields;
    struct spur_type context_type;
};

/* There is one for each reader, which stands for its present event. */
struct spur_event {
    const struct event *event;
    bool is_decoded;
    struct spur_value context;
    struct spur_value fields;
};

struct spur_reader {
    struct spur_event current;
    const struct event *const *next;
    const struct event *const *end;
    const struct notice *notice; /* due after those */
    struct shapes **shapes;      /* by class, made on first use */
    struct decoding decoding;
    struct prefetch *prefetch;
    struct inputs inputs;
    struct selection selection;
    struct spur_reader_options options;
    struct spur_error opening_fault; /* the first of each; a code of 0 means none */
    struct spur_error reading_fault;
};

_Static_assert(offsetof(struct spur_reader, current) == 0, "an event leads to its reader");

static const struct spur_type empty_struct = {.kind = SPUR_KIND_STRUCT};

static void deliver(struct spur_reader *reader, const struct notice *notice,
                    struct spur_error *first)
{
    if (notice->shown.kind == SPUR_NOTICE_ERROR && !first->code)
        error_set(first, notice->code, "%s", notice->shown.message);
    if (reader->options.on_notice)
        reader->options.on_notice(&notice->shown, reader->options.user);
}

/* A newer caller's options may be longer, as long as it leaves what is unknown here at 0. */
static bool take_options(struct spur_reader *reader, const struct spur_reader_options *options,
                         struct spur_error *error)
{
    if (!options)
        return true;
    if (options->size < sizeof options->size)
        return fail(error, SPUR_EUSAGE,
                    "set the options' size to sizeof(struct spur_reader_options)");
    for (size_t i = sizeof *options; i < options->size; i++)
        if (((const char *)options)[i])
            return fail(error, SPUR_EUNSUPPORTED, "an option is newer than this library");
    memcpy(&reader->options, options, MIN(options->size, sizeof *options));
    return true;
}

static bool open_inputs(struct spur_reader *reader, const char *const *paths, size_t path_count,
                        struct spur_error *error)
{
    if (!paths || path_count == 0)
        return fail(error, SPUR_EUSAGE, "no path was given");
    struct input_request request = {paths, path_count, reader->options.shifts_ns,
                                    reader->options.metadata_path,
                                    threads_resolve(reader->options.threads)};
    struct notices notices = {0};
    bool opened = inputs_open(&reader->inputs, &request, &notices, error);
    if (opened)
        inputs_check_clocks(&reader->inputs, &notices);
    for (size_t i = 0; i < notices.list.count; i++)
        deliver(reader, &notices.list.items[i], &reader->opening_fault);
    notices_free(&notices);
    if (!opened)
        return false;
    if (reader->inputs.traces.count == 0)
        return fail(error, reader->opening_fault.code, "%s", reader->opening_fault.message);
    reader->selection = selection_of_all(&reader->inputs);
    reader->shapes =
        ARENA_ARRAY(&reader->inputs.arena, struct shapes *, reader->inputs.classes.count);
    return reader->shapes || fail_memory(error);
}

struct spur_reader *spur_reader_open(const char *const *paths, size_t path_count,
                                     const struct spur_reader_options *options,
                                     struct spur_error *error)
{
    struct spur_reader *reader = calloc(1, sizeof *reader);
    bool opened = reader ? take_options(reader, options, error) &&
                               open_inputs(reader, paths, path_count, error) &&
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

/* Returns 1 once there are events, or else what spur_reader_next should. */
static NOINLINE int next_slice(struct spur_reader *reader, struct spur_error *error)
{
    while (reader->next == reader->end) {
        if (reader->notice)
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
    return 1;
}

int spur_reader_next(struct spur_reader *reader, const struct spur_event **event,
                     struct spur_error *error)
{
    if (UNLIKELY(reader->next == reader->end)) {
        *event = NULL;
        int status = next_slice(reader, error);
        if (status != 1)
            return status;
    }
    reader->current.event = *reader->next++;
    reader->current.is_decoded = false;
    *event = &reader->current;
    return 1;
}

int spur_reader_seek(struct spur_reader *reader, int64_t time_ns, struct spur_error *error)
{
    prefetch_close(reader->prefetch);
    reader->next = reader->end = NULL;
    reader->notice = NULL;
    reader->reading_fault.code = 0;
    reader->selection.range.begin_ns = time_ns;
    reader->prefetch = prefetch_open(&reader->selection, threads_resolve(reader->options.threads));
    return reader->prefetch ? 0 : out_of_memory(error);
}

void spur_reader_close(struct spur_reader *reader)
{
    if (!reader)
        return;
    prefetch_close(reader->prefetch);
    decoding_free(&reader->decoding);
    inputs_close(&reader->inputs);
    free(reader);
}

static COLD const struct shapes *make_shapes(struct spur_reader *reader,
                                             const struct event_class *class)
{
    struct arena *arena = &reader->inputs.arena;
    struct shapes *shapes = ARENA_NEW(arena, struct shapes);
    if (!shapes || !decoding_prepare_joined(&reader->decoding, class, arena, &shapes->context_type))
        return NULL;
    const struct spur_type *context = &shapes->context_type, *fields = class->scopes[SCOPE_PAYLOAD];
    fields = fields ? fields : &empty_struct;
    shapes->context = (struct spur_value){SPUR_KIND_STRUCT, context->member_count, context, {0}};
    shapes->fields = (struct spur_value){SPUR_KIND_STRUCT, fields->member_count, fields, {0}};
    return reader->shapes[class->index] = shapes;
}

/* Decodes again, this time to hear why it fails. */
static COLD void report_undecodable(struct spur_reader *reader)
{
    struct spur_event *current = &reader->current;
    struct spur_error error;
    out_of_memory(&error);
    if (reader->shapes[current->event->class->index])
        decoding_run_joined(&reader->decoding, current->event, &error);
    struct notice notice = {
        .shown = {SPUR_NOTICE_ERROR, error.message, 0, SPUR_NO_TIME, SPUR_NO_TIME},
        .code = error.code};
    current->context = current->fields =
        (struct spur_value){SPUR_KIND_STRUCT, 0, &empty_struct, {0}};
    deliver(reader, &notice, &reader->reading_fault);
}

static const struct spur_event *decode(const struct spur_event *handle)
{
    struct spur_reader *reader = (struct spur_reader *)handle;
    struct spur_event *current = &reader->current;
    const struct event *event = current->event;
    const struct shapes *shapes = reader->shapes[event->class->index];
    current->is_decoded = true;
    if ((UNLIKELY(!shapes) && !(shapes = make_shapes(reader, event->class))) ||
        UNLIKELY(!decoding_run_joined(&reader->decoding, event, NULL))) {
        report_undecodable(reader);
        return current;
    }
    current->context = shapes->context;
    current->fields = shapes->fields;
    current->context.as.items = reader->decoding.values;
    current->fields.as.items = reader->decoding.values + shapes->context.count;
    return current;
}

const struct spur_value *spur_event_fields(const struct spur_event *event)
{
    return &(event->is_decoded ? event : decode(event))->fields;
}

const struct spur_value *spur_event_context(const struct spur_event *event)
{
    return &(event->is_decoded ? event : decode(event))->context;
}

const struct spur_value *spur_event_get(const struct spur_event *event, const char *name)
{
    const struct spur_value *field = spur_value_get(spur_event_fields(event), name);
    return field ? field : spur_value_get(&event->context, name);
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
