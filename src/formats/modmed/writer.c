/* Turns records into lists of items, puts them on one time scale, and drives an encoder. */
#include "formats/modmed/writer.h"

#include "base/calendar.h"
#include "base/file.h"
#include "base/unicode.h"
#include "formats/modmed/elapsed.h"
#include "formats/modmed/losses.h"
#include "formats/modmed/modmed.h"

enum {
    FLUSH_BYTES = 256 << 10,
    SYSLOG_WARNING = 4,
};

const struct modmed_trace *writer_as_modmed(const struct trace *trace)
{
    return trace->stream_count == 1 && trace->streams[0]->open == modmed_scanner_open
               ? (const struct modmed_trace *)trace
               : NULL;
}

void writer_add(struct modmed_writer *w, enum item_role role, struct spur_value value)
{
    struct item item = reserved_items[role];
    item.value = value;
    writer_needs(w, value.kind == SPUR_KIND_NULL || VECTOR_PUSH(&w->items, item));
}

struct spur_value writer_copy_text(struct modmed_writer *w, const char *text, size_t size)
{
    const char *copy = arena_string(&w->arena, text, size);
    return writer_needs(w, copy) ? text_value(copy, size) : text_value(empty_text, 0);
}

struct spur_value writer_timestamp(struct modmed_writer *w)
{
    char text[2 * NUMBER_ROOM];
    char *end = put_time(text, &(struct time_writer){.style = TIME_ISO}, w->time_ns) - 1;
    while (end[-1] == '0')
        end--;
    end = stpcpy(end - (end[-1] == '.'), "+00:00");
    struct spur_value value = writer_copy_text(w, text, (size_t)(end - text));
    value.type = &timestamp_type;
    return value;
}

struct spur_value writer_valid_text(struct modmed_writer *w, struct spur_value text)
{
    if (LIKELY(utf8_is_valid(text.as.text, text.count)))
        return text;
    WRITER_WARN(w, "bytes that are not UTF-8 became U+FFFD");
    char *copy = arena_take(&w->arena, 3 * (size_t)text.count);
    return writer_needs(w, copy) ? text_value(copy, utf8_repair(copy, text.as.text, text.count))
                                 : text_value(empty_text, 0);
}

/* A double stands for its shortest decimal, as it would in the encodings that are text. */
static bool elapsed_as_written(const struct spur_value *value, int128_t *attos)
{
    char text[NUMBER_ROOM];
    if (value->kind != SPUR_KIND_FLOAT)
        return elapsed_of_value(value, attos);
    size_t size = (size_t)(put_float_shortest(text, value->as.f64, false) - text);
    return spells_scaled(text, size, ATTO_DIGITS, attos);
}

/* The source's own numbers stay wherever they still give the event's time. */
static void add_time(struct modmed_writer *w, int64_t time_ns, bool is_shifted,
                     const struct spur_value *annex)
{
    if (w->event_count && time_ns < w->time_ns)
        WRITER_WARN(w, "_elapsed_s steps back where the input's time does");
    w->time_ns = time_ns;

    int128_t attos = 0, stamp_ns = 0;
    bool has_own = annex && elapsed_as_written(&annex[ITEM_ELAPSED], &attos);
    if (w->event_count == 0) {
        w->origin_ns = time_ns;
        w->origin_attos = attos;
    }
    int128_t growth_ns = (int128_t)time_ns - w->origin_ns;
    has_own = has_own && elapsed_to_nearest_ns(attos - w->origin_attos) == growth_ns;
    attos = has_own ? attos : w->origin_attos + growth_ns * ATTOS_PER_NS;
    /* Events of two inputs may share a nanosecond, and differ below it. */
    bool is_tie = w->event_count && !has_own &&
                  elapsed_to_nearest_ns(w->elapsed_attos - w->origin_attos) == growth_ns;
    w->elapsed_attos = is_tie ? w->elapsed_attos : attos;

    struct spur_value stamp = annex ? annex[ITEM_TIMESTAMP] : plain_value(SPUR_KIND_NULL);
    bool is_valid =
        stamp.kind == SPUR_KIND_STRING && spells_timestamp(stamp.as.text, stamp.count, &stamp_ns);
    if (is_valid)
        stamp.type = &timestamp_type;
    if (w->event_count ? is_valid && is_shifted : !is_valid || stamp_ns != time_ns)
        stamp = writer_timestamp(w);
    writer_add(w, ITEM_TIMESTAMP, stamp);
}

static void add_own_event(struct modmed_writer *w, const struct record *record,
                          const struct spur_value *annex)
{
    const struct spur_type *context = record->class->scopes[SCOPE_SPECIFIC_CONTEXT];
    writer_add(w, ITEM_SEVERITY, annex[ITEM_SEVERITY]);
    writer_add(w, ITEM_SEVERITY_ID, annex[ITEM_SEVERITY_ID]);
    for (uint32_t i = 0; context && i < context->member_count; i++)
        writer_needs(
            w, VECTOR_PUSH(&w->items, item_named(context->members[i].name, record->frame[i])));
    for (enum item_role role = ITEM_FORMAT; role <= ITEM_ARGS; role++)
        writer_add(w, role, annex[role]);
}

static void add_side_items(struct modmed_writer *w, item_list *list, const struct side_items *side)
{
    for (size_t i = 0; side && i < side->items.count; i++)
        writer_needs(w, VECTOR_PUSH(list, side->items.items[i]));
    if (side && side->is_incomplete)
        WRITER_WARN(w, "metadata past 4 MiB, or outside the format's model, was left out");
}

/* Inputs often agree on an item, such as the host, and then it is written once. */
static void drop_repeats(struct modmed_writer *w, item_list *list)
{
    struct namesakes namesakes = {0};
    if (w->request->trace_count > 1 &&
        writer_needs(w, namesakes_find(&namesakes, list->items, list->count))) {
        for (size_t i = 0; i < list->count; i++)
            if (namesakes.first[i] != i &&
                values_identical(&list->items[i].value, &list->items[namesakes.first[i]].value))
                list->items[i].value.kind = SPUR_KIND_NULL;
        size_t kept = 0;
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i].value.kind != SPUR_KIND_NULL)
                list->items[kept++] = list->items[i];
        list->count = kept;
    }
    free(namesakes.first);
}

static void begin(struct modmed_writer *w)
{
    item_list side = {0};
    size_t stream_count = 0;
    for (size_t i = 0; i < w->request->trace_count; i++) {
        const struct modmed_trace *own = writer_as_modmed(w->request->traces[i]);
        if (own)
            add_side_items(w, &side, &own->first_items);
        else
            foreign_add_environment(w, w->request->traces[i], &side);
        w->is_wrapped |= side.count || (own && own->may_have_later_items);
        stream_count += w->request->traces[i]->stream_count;
    }
    if (stream_count > 1)
        WRITER_WARN(w, "the streams were merged into one");
    drop_repeats(w, &side);
    w->encoder->begin(w, &side);
    VECTOR_FREE(&side);
}

static bool flush(struct modmed_writer *w, size_t least_bytes, struct spur_error *error)
{
    if (w->lacks_memory || w->out.failed)
        return fail_memory(error);
    size_t size = w->out.size;
    if (size < least_bytes)
        return true;
    /* The JSON writer looks at the last byte, so that stays until the end. */
    w->out.size = least_bytes > 0;
    if (!file_write_all(w->request->fd, w->out.data, size - w->out.size))
        return fail_errno(error, "%s", w->request->name);
    if (w->out.size)
        w->out.data[0] = w->out.data[size - 1];
    return true;
}

static void put_loss(struct modmed_writer *w, const struct spur_notice *loss)
{
    static const char names[LOSS_ARGUMENTS][32] = {"what", "count", "from_ns", "until_ns"};
    struct spur_value arguments[LOSS_ARGUMENTS], name_values[LOSS_ARGUMENTS];
    struct spur_value severity = plain_value(SPUR_KIND_UNSIGNED);
    severity.as.u64 = SYSLOG_WARNING;
    arena_reset(&w->arena);
    w->items.count = 0;
    bool is_first = !w->event_count && loss->begin_ns != SPUR_NO_TIME;
    add_time(w, is_first ? loss->begin_ns : MAX(w->time_ns, loss->begin_ns), false, NULL);
    uint32_t count = loss_to_arguments(loss, w->time_ns, arguments);
    for (uint32_t i = 0; i < count; i++)
        name_values[i] = text_value(names[i], strlen(names[i]));
    const char *format = count == LOSS_ARGUMENTS ? LOSS_FORMAT : UNTIMED_LOSS_FORMAT;
    writer_add(w, ITEM_SEVERITY, severity);
    writer_add(w, ITEM_FORMAT, writer_copy_text(w, format, strlen(format)));
    writer_add(w, ITEM_ARG_NAMES, sequence_value(name_values, count));
    writer_add(w, ITEM_ARGS, sequence_value(arguments, count));
    if (!w->lacks_memory)
        w->encoder->put_event(w);
    w->event_count++;
}

static const struct spur_value *annex_of(const struct record *record)
{
    const struct spur_value *annex = frame_extra(record->frame, record->class->annex_end);
    return annex && writer_as_modmed(record->class->trace) ? annex->as.items : NULL;
}

static void begin_event(struct modmed_writer *w, const struct clock *clock, int64_t time_ns,
                        const struct spur_value *annex)
{
    arena_reset(&w->arena);
    w->items.count = 0;
    if (!clock)
        WRITER_WARN(w, "events with no clock got the time 0");
    else if (!clock->from_epoch)
        WRITER_WARN(w, "times from an unknown origin now count from 1970");
    add_time(w, clock ? time_ns : w->time_ns, clock && clock->shift_ns, annex);
}

static bool end_event(struct modmed_writer *w, struct spur_error *error)
{
    size_t start = w->out.size;
    if (!w->lacks_memory)
        w->encoder->put_event(w);
    w->prepared.size = 0;
    w->event_count++;
    if (w->out.size - start > LIMIT_EVENT_BYTES)
        return fail(error, SPUR_ELIMIT, "%s: an event would be past the limit of %d MiB",
                    w->request->name, LIMIT_EVENT_BYTES >> 20);
    return flush(w, FLUSH_BYTES, error);
}

static bool write_record(struct writer *writer, const struct record *record,
                         struct spur_error *error)
{
    struct modmed_writer *w = (struct modmed_writer *)writer;
    const struct spur_value *annex = annex_of(record);
    begin_event(w, record->stream->clock, record->time_ns, annex);
    if (annex)
        add_own_event(w, record, annex);
    else
        foreign_add_event(w, record);
    return end_event(w, error);
}

/* The encoded items of an event from another format follow it. */
struct prepared_event {
    const struct clock *clock;
    int64_t time_ns;
};

static bool write_prepared(struct writer *writer, const char *prepared, size_t size,
                           struct spur_error *error)
{
    struct modmed_writer *w = (struct modmed_writer *)writer;
    struct prepared_event event;
    memcpy(&event, prepared, sizeof event);
    begin_event(w, event.clock, event.time_ns, NULL);
    w->prepared = (struct literal){prepared + sizeof event, size - sizeof event};
    return end_event(w, error);
}

static bool write_loss(struct writer *writer, const struct notice *loss, struct spur_error *error)
{
    struct modmed_writer *w = (struct modmed_writer *)writer;
    WRITER_WARN(w,
                "losses became events named spur:lost, which other readers take for ordinary ones");
    /* The first event gives the file its origin, so it must have a time. */
    if (!w->event_count && loss->shown.begin_ns == SPUR_NO_TIME)
        writer_needs(w, VECTOR_PUSH(&w->early_losses, loss->shown));
    else
        put_loss(w, &loss->shown);
    return flush(w, FLUSH_BYTES, error);
}

static bool finish(struct writer *writer, struct spur_error *error)
{
    struct modmed_writer *w = (struct modmed_writer *)writer;
    for (size_t i = 0; i < w->early_losses.count; i++)
        put_loss(w, &w->early_losses.items[i]);
    item_list side = {0};
    for (size_t i = 0; i < w->request->trace_count; i++) {
        const struct modmed_trace *own = writer_as_modmed(w->request->traces[i]);
        if (own)
            add_side_items(w, &side, own->later_items);
    }
    drop_repeats(w, &side);
    w->encoder->end(w, &side);
    VECTOR_FREE(&side);
    return flush(w, 0, error);
}

static void free_parts(struct modmed_writer *w)
{
    if (w->state && w->encoder->close)
        w->encoder->close(w->state);
    foreign_free(w->foreign);
    buffer_free(&w->out);
    VECTOR_FREE(&w->items);
    VECTOR_FREE(&w->early_losses);
    arena_free(&w->arena);
}

static void close_writer(struct writer *writer)
{
    free_parts((struct modmed_writer *)writer);
    free(writer);
}

/* It has a writer of its own, which only ever encodes items and so has no state. */
struct modmed_preparer {
    struct preparer preparer;
    struct write_request request;
    struct modmed_writer writer;
};

static bool prepare(struct preparer *preparer, const struct record *record, struct buffer *out)
{
    struct modmed_writer *w = &((struct modmed_preparer *)preparer)->writer;
    if (annex_of(record))
        return true;
    struct prepared_event event = {record->stream->clock, record->time_ns};
    arena_reset(&w->arena);
    w->items.count = w->out.size = 0;
    foreign_add_event(w, record);
    if (!w->lacks_memory)
        w->encoder->put_items(w);
    buffer_append(out, &event, sizeof event);
    buffer_append(out, w->out.data, w->out.size);
    return !w->lacks_memory && !w->out.failed && !out->failed;
}

static void close_preparer(struct preparer *preparer)
{
    free_parts(&((struct modmed_preparer *)preparer)->writer);
    free(preparer);
}

static struct preparer *open_preparer(const struct writer *writer, struct notices *warnings)
{
    const struct modmed_writer *w = (const struct modmed_writer *)writer;
    struct modmed_preparer *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = (struct modmed_preparer){
        {prepare, close_preparer}, *w->request, {.request = &own->request, .encoder = w->encoder}};
    own->request.notices = warnings;
    return &own->preparer;
}

static struct writer *open_writer(const struct write_request *request, struct spur_error *error)
{
    static const struct encoder *const encoders[] = {&json_encoder, &tsv_encoder, &xml_encoder,
                                                     &cbor_encoder};
    const struct encoder *encoder = encoders[modmed_encoding_named(request->format)];
    struct modmed_writer *w = calloc(1, sizeof *w + encoder->state_bytes);
    if (!w) {
        error_set(error, SPUR_ENOMEM, "out of memory");
        return NULL;
    }
    w->writer = (struct writer){.write = write_record,
                                .write_loss = write_loss,
                                .open_preparer = encoder->put_items ? open_preparer : NULL,
                                .write_prepared = write_prepared,
                                .finish = finish,
                                .close = close_writer};
    w->request = request;
    w->encoder = encoder;
    w->state = w + 1;
    begin(w);
    return &w->writer;
}

const struct sink_format modmed_sink = {
    .has_tags = true, .merges_processes = true, .open = open_writer};
