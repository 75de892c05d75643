#include "query/storing.h"

#include "model/formless.h"

/* The end of a span, held until its time comes. It owns a copy of what it needs. */
struct open_span {
    struct record record;
    uint64_t number;
    struct event_class class;
    struct arena arena;
};

bool storing_open(struct storing *storing, const struct format *format, bool replace,
                  struct spur_error *error)
{
    struct write_request *request = &storing->request;
    storing->sink = format->sink;
    request->format = format->name;
    if (!(format->sink->is_directory ? output_directory_open : output_file_open)(
            &storing->output, request->name, replace, error))
        return false;
    request->fd = storing->output.fd;
    request->directory = storing->output.draft_path;
    return true;
}

bool storing_start(struct storing *storing, struct spur_error *error)
{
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

/* Only formats with no schema have durations, and their events have no other context than this. */
static struct open_span *copy_end(const struct record *begin, struct arena *arena)
{
    static const struct spur_type no_context = {.kind = SPUR_KIND_STRUCT};
    const struct event_class *class = begin->class;
    const struct spur_type *type = class->scopes[SCOPE_SPECIFIC_CONTEXT];
    struct spur_value context = {SPUR_KIND_STRUCT,
                                 scope_size(class, SCOPE_SPECIFIC_CONTEXT),
                                 type ? type : &no_context,
                                 {.items = begin->frame}};
    struct spur_value copy;
    struct open_span *span = ARENA_NEW(arena, struct open_span);
    const char *name = arena_string(arena, class->name, strlen(class->name));
    if (!span || !name || !value_clone(&copy, &context, arena))
        return NULL;
    span->class = (struct event_class){
        .index = OWN_CLASS_INDEX,
        .frame_size = copy.count,
        .name = name,
        .level = class->level,
        .scopes[SCOPE_SPECIFIC_CONTEXT] = type ? copy.type : NULL,
        .scopes[SCOPE_PAYLOAD] = &no_context,
        .trace = class->trace,
    };
    int128_t end_ns =
        (int128_t)begin->time_ns + frame_extra(begin->frame, class->duration_end)->as.u64;
    span->record =
        (struct record){&span->class, begin->stream, (int64_t)MIN(end_ns, INT64_MAX), 0, PHASE_END,
                        NULL,         copy.as.items};
    return span;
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
    span->number = storing->span_count++;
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
    if (!record->class->duration_end || storing->sink->has_durations)
        return storing->writer->write(storing->writer, record, error);
    struct record begin = *record;
    begin.phase = PHASE_BEGIN;
    return (hold_end(storing, record) || fail_memory(error)) &&
           storing->writer->write(storing->writer, &begin, error);
}

bool storing_add_loss(struct storing *storing, const struct notice *loss, struct spur_error *error)
{
    return end_spans_until(storing, loss->shown.begin_ns, error) &&
           storing->writer->write_loss(storing->writer, loss, error);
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
    output_file_abandon(&storing->output);
}
