#include "query/storing.h"

#include "model/formless.h"
#include "query/added_context.h"

/* The end of a span, held until its time comes. It owns a copy of what it needs. */
struct open_span {
    struct record record;
    uint64_t number;
    struct event_class class;
    struct arena arena;
};

bool storing_open(struct storing *storing, const struct format *format, struct output_terms terms,
                  struct spur_error *error)
{
    struct write_request *request = &storing->request;
    storing->sink = format->sink;
    request->format = format->name;
    if (!(format->sink->is_directory ? output_directory_open : output_file_open)(
            &storing->output, request->outlet ? NULL : request->name, terms, error))
        return false;
    request->fd = storing->output.fd;
    request->directory = storing->output.draft_path;
    return true;
}

bool storing_start(struct storing *storing, struct spur_error *error)
{
    if (!storing->added && !(storing->added = added_context_new(storing->sink, &storing->request)))
        return fail_memory(error);
    return storing->writer || (storing->writer = storing->sink->open(&storing->request, error));
}

/* Of two that end together, the later to begin ends first, so that they nest. */
static bool ends_before(const struct open_span *a, const struct open_span *b)
{
    return a->record.time_ns != b->record.time_ns ? a->record.time_ns < b->record.time_ns
                                                  : a->number > b->number;
}

static void free_span(struct open_span *span)
{
    struct arena arena = span->arena; /* which holds the span itself */
    arena_free(&arena);
}

static struct open_span *take_first_to_end(struct storing *storing)
{
    struct open_span **heap = storing->open_spans.items, *first = heap[0];
    size_t count = --storing->open_spans.count, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && ends_before(heap[child + 1], heap[child]);
        if (!ends_before(heap[child], heap[count]))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[count];
    return first;
}

static bool end_spans_until(struct storing *storing, int64_t time_ns, struct spur_error *error)
{
    bool written = storing_start(storing, error);
    while (written && storing->open_spans.count &&
           storing->open_spans.items[0]->record.time_ns <= time_ns) {
        struct open_span *span = take_first_to_end(storing);
        written = storing->writer->write(storing->writer, &span->record, error);
        free_span(span);
    }
    return written;
}

/* Copies the values of a context to `out`, and gives the class a type for them that lasts. */
static bool copy_context(struct event_class *class, enum scope scope,
                         const struct spur_value *values, struct spur_value *out,
                         struct arena *arena)
{
    struct spur_value context = {SPUR_KIND_STRUCT,
                                 scope_size(class, scope),
                                 class->scopes[scope],
                                 {.items = values}},
                      copy;
    if (!context.type)
        return true;
    bool is_formless = class->trace->is_formless;
    if (!(is_formless ? value_clone : value_clone_data)(&copy, &context, arena))
        return false;
    /* A schema outlasts the span, but a context that was added to does not. */
    struct spur_type *type = arena_copy(arena, copy.type, sizeof *type);
    if (!type || (copy.count && !(type->members = arena_copy(arena, type->members,
                                                             copy.count * sizeof *type->members))))
        return false;
    class->scopes[scope] = type;
    memcpy(out, copy.as.items, copy.count * sizeof *out);
    return true;
}

static struct open_span *copy_end(const struct record *begin, struct arena *arena)
{
    static const struct spur_type no_fields = {.kind = SPUR_KIND_STRUCT};
    const struct event_class *class = begin->class;
    uint32_t packet_count = scope_size(class, SCOPE_PACKET_CONTEXT),
             common_count = scope_size(class, SCOPE_COMMON_CONTEXT);
    uint32_t frame_size = common_count + scope_size(class, SCOPE_SPECIFIC_CONTEXT);
    struct open_span *span = ARENA_NEW(arena, struct open_span);
    struct spur_value *values = ARENA_ARRAY(arena, struct spur_value, packet_count + frame_size);
    const char *name = arena_string(arena, class->name, strlen(class->name));
    if (!span || !values || !name)
        return NULL;
    struct spur_value *frame = values + packet_count;
    span->class = (struct event_class){.index = OWN_CLASS_INDEX,
                                       .frame_size = frame_size,
                                       .name = name,
                                       .level = class->level,
                                       .trace = class->trace};
    memcpy(span->class.scopes, class->scopes, sizeof class->scopes);
    span->class.scopes[SCOPE_PAYLOAD] = &no_fields;
    int128_t end_ns =
        (int128_t)begin->time_ns + frame_extra(begin->frame, class->duration_end)->as.u64;
    span->record = (struct record){&span->class,
                                   begin->stream,
                                   (int64_t)MIN(end_ns, INT64_MAX),
                                   0,
                                   PHASE_END,
                                   values,
                                   frame,
                                   begin->process_instance,
                                   begin->track,
                                   begin->stands_alone,
                                   begin->passes_cut};
    bool copied =
        copy_context(&span->class, SCOPE_PACKET_CONTEXT, begin->packet_context, values, arena) &&
        copy_context(&span->class, SCOPE_COMMON_CONTEXT, begin->frame, frame, arena) &&
        copy_context(&span->class, SCOPE_SPECIFIC_CONTEXT, begin->frame + common_count,
                     frame + common_count, arena);
    return copied ? span : NULL;
}

static bool hold_end(struct storing *storing, const struct record *begin)
{
    struct arena arena = {0};
    struct open_span *span = copy_end(begin, &arena);
    if (!span || !VECTOR_PUSH(&storing->open_spans, span)) {
        arena_free(&arena);
        return false;
    }
    span->arena = arena;
    span->number = storing->record_count;
    struct open_span **heap = storing->open_spans.items;
    size_t hole = storing->open_spans.count - 1;
    for (; hole > 0 && ends_before(span, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = span;
    return true;
}

bool storing_add(struct storing *storing, const struct record *record, struct spur_error *error)
{
    if (UNLIKELY(!storing->writer || storing->open_spans.count) &&
        !end_spans_until(storing, record->time_ns, error))
        return false;
    if (!(record = added_context_apply(storing->added, record, storing->record_count++)))
        return fail_memory(error);
    if (!storing_splits(storing, record->class))
        return storing->writer->write(storing->writer, record, error);
    struct record begin = *record;
    begin.phase = PHASE_BEGIN;
    return (hold_end(storing, record) || fail_memory(error)) &&
           storing->writer->write(storing->writer, &begin, error);
}

bool storing_add_prepared(struct storing *storing, int64_t time_ns, const char *prepared,
                          size_t size, struct spur_error *error)
{
    return (LIKELY(!storing->open_spans.count) || end_spans_until(storing, time_ns, error)) &&
           storing->writer->write_prepared(storing->writer, prepared, size, error);
}

bool storing_add_loss(struct storing *storing, const struct notice *loss, struct spur_error *error)
{
    struct notice placed = *loss;
    struct time_range gap = {loss->shown.begin_ns, loss->shown.end_ns};
    bool is_last = false;
    if (loss->stream && gap.begin_ns != SPUR_NO_TIME && gap.end_ns == SPUR_NO_TIME &&
        !gap_times_find(&storing->gap_times, loss->stream, &gap, &is_last))
        return fail_memory(error);
    placed.shown.begin_ns = gap.begin_ns;
    placed.shown.end_ns = gap.end_ns;
    /* Damage can give a time that does not fit, and other readers refuse a trace that has one. */
    if (gap.begin_ns == INT64_MAX || gap.end_ns == INT64_MAX)
        placed.shown.begin_ns = placed.shown.end_ns = SPUR_NO_TIME;
    if (!end_spans_until(storing, placed.shown.begin_ns, error) ||
        ((!is_last || gap.begin_ns < gap.end_ns) &&
         !storing->writer->write_loss(storing->writer, &placed, error)))
        return false;
    /* What is missing after a stream's end may also be later than all that is left. */
    placed.shown.begin_ns = placed.shown.end_ns = SPUR_NO_TIME;
    if (is_last && gap.begin_ns < gap.end_ns) {
        placed.trace = loss->stream->trace;
        placed.stream = NULL;
    }
    return !is_last || storing->writer->write_loss(storing->writer, &placed, error);
}

bool storing_add_cut(struct storing *storing, const struct stream *stream, int64_t cut_ns,
                     struct spur_error *error)
{
    if (!end_spans_until(storing, cut_ns, error))
        return false;
    if (!storing->open_spans.count)
        return true;
    struct notice loss = {.shown = {SPUR_NOTICE_LOST_EVENTS, "spans go on past the cut", 0, cut_ns,
                                    storing->open_spans.items[0]->record.time_ns},
                          .stream = stream};
    return storing_add_loss(storing, &loss, error);
}

bool storing_copy(struct storing *storing, bool *copied, struct spur_error *error)
{
    *copied = false;
    return !storing->sink->copy || (storing->sink->copy(&storing->request, copied, error) &&
                                    (!*copied || output_file_commit(&storing->output, error)));
}

bool storing_finish(struct storing *storing, struct spur_error *error)
{
    return end_spans_until(storing, INT64_MAX, error) &&
           storing->writer->finish(storing->writer, error) &&
           output_file_commit(&storing->output, error);
}

void storing_close(struct storing *storing)
{
    if (storing->writer)
        storing->writer->close(storing->writer);
    for (size_t i = 0; i < storing->open_spans.count; i++)
        free_span(storing->open_spans.items[i]);
    VECTOR_FREE(&storing->open_spans);
    gap_times_free(&storing->gap_times);
    added_context_free(storing->added);
    output_file_abandon(&storing->output);
}
