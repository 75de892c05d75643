/* Turns the items of each event into the common model: a time, a name, a context and fields. */
#include "formats/modmed/elapsed.h"
#include "formats/modmed/losses.h"
#include "formats/modmed/rules.h"
#include "model/message.h"

enum {
    STEP_ENTRIES = 2 * NOTICES_A_STEP + 4, /* with the graver faults, and an event */
};

static const struct decoder *const decoders[] = {&json_decoder, &tsv_decoder, &xml_decoder,
                                                 &cbor_decoder};

struct modmed_scanner {
    struct scanner scanner;
    struct reader reader;
    void *decoder;
    struct rules rules;
    struct shape shape;
    item_list fields;
    struct arena between_batches; /* holds reader.carried */
    struct side_items later_items;

    bool has_origin; /* the first event has been seen */
    bool is_from_epoch;
    int128_t origin_ns;
    int128_t origin_attos;
    int128_t latest_attos;
    bool has_stepped_back;
    bool has_lost_origin; /* another run of the program began inside damage */
    bool is_skipping;     /* doubtful events, and has said so */
};

static bool is_present(const struct spur_value *value)
{
    return value->kind != SPUR_KIND_NULL;
}

static COLD void unpack_other_data(struct reader *reader, struct spur_value record)
{
    for (uint32_t i = 0; i < record.count; i++)
        reader_needs(reader, VECTOR_PUSH(&reader->items, item_named(record.type->members[i].name,
                                                                    record.as.items[i])));
}

/* Leaves only the context in reader.items. */
static void sort_items(struct reader *reader, struct spur_value *annex)
{
    item_list *items = &reader->items;
    size_t kept = 0;
    for (int role = 0; role < ANNEX_SIZE; role++)
        annex[role] = plain_value(SPUR_KIND_NULL);
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = &items->items[i];
        if (!is_present(&item->value))
            continue;
        if (item->role == ITEM_OTHER_DATA && item->value.kind == SPUR_KIND_STRUCT)
            unpack_other_data(reader, item->value);
        else if (item->role >= ANNEX_SIZE)
            items->items[kept++] = *item;
        else if (LIKELY(!is_present(&annex[item->role])))
            annex[item->role] = item->value;
        else
            reader_report(reader, FAULT_ODDITY, "an event repeats %s; the first counts",
                          item->name);
    }
    items->count = kept;
    reader_unify_names(reader, items->items, kept);
}

/* Numbers, truth values and bytes are kinds of text. */
static bool make_text(struct reader *reader, struct spur_value *value)
{
    if (LIKELY(value->kind == SPUR_KIND_STRING))
        return true;
    if (!is_present(value) || value->kind >= SPUR_KIND_STRUCT)
        return false;
    struct buffer text = {0};
    value_put_text(&text, value);
    reader_needs(reader, !text.failed);
    *value = reader_keep(reader, SPUR_KIND_STRING, text.data, text.size);
    buffer_free(&text);
    return true;
}

static COLD void set_origin(struct modmed_scanner *s, struct spur_value *timestamp, int128_t attos)
{
    struct reader *reader = &s->reader;
    s->has_origin = true;
    s->latest_attos = attos;
    s->is_from_epoch = timestamp->kind == SPUR_KIND_STRING &&
                       spells_timestamp(timestamp->as.text, timestamp->count, &s->origin_ns);
    s->origin_attos = s->is_from_epoch ? attos : 0;
    if (!s->is_from_epoch) {
        reader_report(reader, FAULT_BREACH,
                      "the first event must have a _timestamp of the form "
                      "YYYY-MM-DDThh:mm:ss+hh:mm; times count from an unknown origin");
        *timestamp = plain_value(SPUR_KIND_NULL);
    }
    if (attos < 0 || attos >= ATTOS_PER_S)
        reader_report(reader, FAULT_ADVICE, "the first _elapsed_s should be from 0 to below 1");
}

static bool find_time(struct modmed_scanner *s, struct spur_value *annex, struct event *event)
{
    struct reader *reader = &s->reader;
    int128_t attos;
    if (UNLIKELY(!elapsed_of_value(&annex[ITEM_ELAPSED], &attos))) {
        reader_report(reader, FAULT_SPOILS, "%s",
                      is_present(&annex[ITEM_ELAPSED]) ? "_elapsed_s is not a number of seconds"
                                                       : "an event has no _elapsed_s");
        return false;
    }
    if (UNLIKELY(!s->has_origin))
        set_origin(s, &annex[ITEM_TIMESTAMP], attos);
    int128_t ticks = s->origin_ns + elapsed_to_nearest_ns(attos - s->origin_attos);
    int128_t time_ns = ticks + reader->trace->file.clock.shift_ns;
    if (UNLIKELY(time_ns <= SPUR_NO_TIME || time_ns > INT64_MAX)) {
        reader_report(reader, FAULT_SPOILS, "an event's time does not fit 64 bits of nanoseconds");
        return false;
    }
    reader->time_ns = event->time_ns = (int64_t)time_ns;
    event->ticks = (uint64_t)MAX(ticks, 0);
    if (UNLIKELY(attos < s->latest_attos)) {
        s->has_stepped_back = true;
        reader_report(reader, FAULT_BREACH, "_elapsed_s steps back; events stay in file order");
    }
    s->latest_attos = attos;
    return true;
}

/* A program that crashed may have been started again, and its _elapsed_s with it. */
static void check_origin(struct modmed_scanner *s, const struct spur_value *stamp, int128_t attos)
{
    struct reader *reader = &s->reader;
    int128_t stamp_ns = 0;
    bool has_stamp = s->is_from_epoch && stamp->kind == SPUR_KIND_STRING &&
                     spells_timestamp(stamp->as.text, stamp->count, &stamp_ns);
    int128_t off_ns = s->origin_ns + elapsed_to_nearest_ns(attos - s->origin_attos) - stamp_ns;
    if (reader->follows_damage && s->has_origin)
        s->has_lost_origin |= (attos < s->latest_attos && !s->has_stepped_back) ||
                              (has_stamp && attos < ATTOS_PER_S && MAX(off_ns, -off_ns) > NS_PER_S);
    reader->follows_damage = false;
    /* Its references to strings would be taken for those of the run before. */
    if (s->has_lost_origin && reader->trace->encoding == MODMED_CBOR) {
        reader_report(reader, FAULT_ENDS, "another trace has begun; give it a file of its own");
    } else if (s->has_lost_origin && has_stamp) {
        s->has_lost_origin = false;
        s->origin_ns = stamp_ns;
        s->origin_attos = s->latest_attos = attos;
    }
}

/* For the events after damage. Reports the first of each run of those that are not. */
static COLD bool is_sure(struct modmed_scanner *s, const struct spur_value *annex)
{
    struct reader *reader = &s->reader;
    int128_t attos;
    s->is_skipping &= !reader->follows_damage;
    if (elapsed_of_value(&annex[ITEM_ELAPSED], &attos))
        check_origin(s, &annex[ITEM_TIMESTAMP], attos);
    struct spur_value all = sequence_value(annex, ANNEX_SIZE);
    bool has_doubt = value_has_doubt(&all);
    for (size_t i = 0; i < reader->items.count; i++)
        has_doubt |= value_has_doubt(&reader->items.items[i].value);
    if (s->has_lost_origin && !s->is_skipping)
        reader_report(reader, FAULT_SKIPS,
                      "_elapsed_s starts again after the damage; skipped the events up to the "
                      "next with a _timestamp");
    else if (has_doubt && !s->is_skipping)
        reader_report(reader, FAULT_SKIPS,
                      "an event repeats a value that the damage may have changed; skipped the "
                      "events up to the next that does not");
    s->is_skipping = has_doubt || s->has_lost_origin;
    return !s->is_skipping;
}

static bool has_required_items(struct reader *reader, struct spur_value *annex)
{
    if (UNLIKELY(!make_text(reader, &annex[ITEM_FORMAT])))
        reader_report(reader, FAULT_SPOILS, "%s",
                      is_present(&annex[ITEM_FORMAT]) ? "_format is not text"
                                                      : "an event has no _format");
    else if (UNLIKELY(annex[ITEM_ARGS].kind != SPUR_KIND_ARRAY))
        reader_report(reader, FAULT_SPOILS, "%s",
                      is_present(&annex[ITEM_ARGS]) ? "_args is not a sequence"
                                                    : "an event has no _args");
    else if (is_present(&annex[ITEM_MESSAGE]) && !make_text(reader, &annex[ITEM_MESSAGE]))
        reader_report(reader, FAULT_BREACH, "_message must be text");
    return !reader->is_spoilt;
}

static int find_level(struct reader *reader, const struct spur_value *annex)
{
    int level = level_of_severity(&annex[ITEM_SEVERITY]);
    if (is_present(&annex[ITEM_SEVERITY]) && level == NO_LEVEL)
        reader_report(reader, FAULT_BREACH, "_severity must be an integer from 0 to 7");
    if (!is_present(&annex[ITEM_SEVERITY_ID]))
        return level;
    int named = level_of_severity_id(&annex[ITEM_SEVERITY_ID]);
    if (named == NO_LEVEL)
        reader_report(reader, FAULT_BREACH,
                      "_severity_id must be the name of a severity, from EMERGENCY to DEBUG");
    else if (level != NO_LEVEL && level != named)
        reader_report(reader, FAULT_BREACH, "_severity_id must agree with _severity");
    return level == NO_LEVEL ? named : level;
}

static struct spur_value name_by_position(struct reader *reader, uint32_t position)
{
    static const char usual[][32] = {"arg0", "arg1", "arg2", "arg3",
                                     "arg4", "arg5", "arg6", "arg7"};
    if (LIKELY(position < COUNT_OF(usual)))
        return text_value(usual[position], sizeof "arg0" - 1);
    const char *name = arena_printf(&reader->batch->arena, "arg%u", position);
    return reader_needs(reader, name) ? text_value(name, strlen(name)) : text_value(empty_text, 0);
}

static void add_fields(struct modmed_scanner *s, const struct spur_value *names, uint32_t count)
{
    struct reader *reader = &s->reader;
    uint32_t named = names->kind == SPUR_KIND_ARRAY ? names->count : 0;
    if (is_present(names) && UNLIKELY(names->kind != SPUR_KIND_ARRAY || named != count))
        reader_report(reader, FAULT_BREACH, "_arg_names must be a sequence as long as _args");
    s->fields.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct spur_value name = i < named ? names->as.items[i] : plain_value(SPUR_KIND_NULL);
        if (!make_text(reader, &name)) {
            if (is_present(&name))
                reader_report(reader, FAULT_BREACH, "_arg_names must hold only names and null");
            name = name_by_position(reader, i);
        } else if (reader->is_strict) {
            rules_check_name(reader, name.as.text, name.count);
        }
        reader_needs(
            reader,
            VECTOR_PUSH(&s->fields, (struct item){name.as.text, name.count, ITEM_UNRESERVED, {0}}));
    }
    if (named)
        reader_unify_names(reader, s->fields.items, s->fields.count);
    for (size_t i = 0; i < s->fields.count; i++)
        shape_add_field(&s->shape, s->fields.items[i].name, s->fields.items[i].name_size,
                        &any_type);
}

static COLD void report_loss(struct reader *reader, int64_t time_ns, const struct spur_notice *told)
{
    struct spur_error line;
    struct notice loss = notice_of_told_loss(&line, reader->trace->file.trace.path,
                                             told->kind == SPUR_NOTICE_LOST_PACKETS, told->count,
                                             told->begin_ns, told->end_ns);
    loss.stream = &reader->trace->file.stream;
    reader_needs(reader, batch_add_notice(reader->batch, time_ns, &loss));
}

/* The event's values are its annex, then its context. modmed_decode puts them in order. */
static void take_event(struct modmed_scanner *s)
{
    struct reader *reader = &s->reader;
    struct batch *batch = reader->batch;
    struct spur_value annex[ANNEX_SIZE];
    struct event event = {.packet = &reader->trace->file.packet};
    sort_items(reader, annex);
    if ((UNLIKELY(reader->has_doubts) && !is_sure(s, annex)) || !find_time(s, annex, &event) ||
        !has_required_items(reader, annex))
        return;
    struct spur_notice loss;
    if (UNLIKELY(loss_of_event(&annex[ITEM_FORMAT], &annex[ITEM_ARGS], event.time_ns, &loss))) {
        report_loss(reader, event.time_ns, &loss);
        return;
    }
    const item_list *context = &reader->items;
    struct spur_value *values =
        arena_take(&batch->arena, sizeof annex + context->count * sizeof *values);
    if (!reader_needs(reader, values))
        return;
    event.values = memcpy(values, annex, sizeof annex);
    shape_start(&s->shape, annex[ITEM_FORMAT].as.text, annex[ITEM_FORMAT].count,
                find_level(reader, annex), WITH_MESSAGE | WITH_ANNEX);
    for (size_t i = 0; i < context->count; i++) {
        const struct item *item = &context->items[i];
        shape_add_context(&s->shape, item->name, item->name_size, &any_type);
        values[ANNEX_SIZE + i] = item->value;
    }
    add_fields(s, &annex[ITEM_ARG_NAMES], annex[ITEM_ARGS].count);
    if (reader->is_strict)
        rules_check_event(&s->rules, reader, annex);
    event.class = shapes_find(&reader->trace->file.shapes, &s->shape, &batch->arena);
    if (reader_needs(reader, event.class) && !reader->has_ended)
        batch->events[batch->count++] = event;
    /* What was carried over counts toward the batch too, where it is copied for each event. */
    reader->value_count += context->count;
    if (event.class && event.class->index == OWN_CLASS_INDEX)
        reader->text_bytes += s->shape.key.size;
}

bool modmed_decode(const struct event *event, struct spur_value *frame, struct arena *arena,
                   struct spur_error *error)
{
    const struct spur_value *annex = event->values, *args = &annex[ITEM_ARGS];
    const struct spur_value *format = &annex[ITEM_FORMAT];
    frame = mempcpy(frame, annex + ANNEX_SIZE,
                    scope_size(event->class, SCOPE_SPECIFIC_CONTEXT) * sizeof *frame);
    frame = mempcpy(frame, args->as.items, args->count * sizeof *frame);
    bool has_message = annex[ITEM_MESSAGE].kind == SPUR_KIND_STRING;
    frame[0] = has_message ? annex[ITEM_MESSAGE] : *format;
    frame[1] = sequence_value(annex, ANNEX_SIZE);
    if (has_message || !memchr(format->as.text, '%', format->count))
        return true;
    struct buffer text = {0};
    message_fill(&text, format->as.text, format->count, args->as.items, args->count);
    frame[0] = text_value(text.failed ? NULL : arena_copy(arena, text.data, text.size), text.size);
    buffer_free(&text);
    return frame[0].as.text || fail_memory(error);
}

/* Returns how much of the batch it used. */
static size_t take_step(struct modmed_scanner *s)
{
    struct reader *reader = &s->reader;
    reader->notice_counts[0] = reader->notice_counts[1] = 0;
    reader->text_bytes = reader->value_count = 0;
    reader->is_spoilt = false;
    reader->step_count++;
    if (decoders[reader->trace->encoding]->step(s->decoder) == STEP_EVENT && !reader->has_ended) {
        reader->side = &s->later_items;
        take_event(s);
    }
    reader->items.count = 0;
    return reader->text_bytes + (reader->value_count + 1) * sizeof(struct spur_value);
}

static void move_carried(struct reader *reader, struct arena *arena)
{
    size_t weight = 0;
    for (size_t i = 0; i < reader->carried.count && !reader->has_ended; i++) {
        struct item *item = &reader->carried.items[i];
        weight += item->name_size + value_weight(&item->value);
        if (weight > 2 * (size_t)LIMIT_EVENT_BYTES)
            reader_report(reader, FAULT_LIMIT, "the items that events repeat are past %d MiB",
                          2 * (LIMIT_EVENT_BYTES >> 20));
        else
            reader_needs(reader, item_move(item, arena));
    }
}

/* Only in UTF-8 can neither byte be a part of the trace. */
static void leave_out_fill(struct reader *reader)
{
    struct window *window = &reader->window;
    uint64_t fill_bytes =
        window->is_text && window->encoding == ENCODING_UTF8 ? window_measure_fill(window) : 0;
    window->end_offset -= fill_bytes;
    if (fill_bytes)
        reader_report(reader, FAULT_ODDITY, "ignored %llu bytes of fill at the file's end",
                      (unsigned long long)fill_bytes);
}

static void start(struct modmed_scanner *s)
{
    struct reader *reader = &s->reader;
    enum modmed_encoding encoding = reader->trace->encoding;
    struct spur_error error;
    reader->here.line = reader->here.column = encoding != MODMED_CBOR;
    if (window_open(&reader->window, reader->trace->file.trace.path, encoding != MODMED_CBOR,
                    &error)) {
        reader->window.end_offset = reader->trace->file.data.size_bytes;
        leave_out_fill(reader);
        s->decoder = decoders[encoding]->open(reader);
    } else {
        reader_report_error(reader, &error);
    }
    reader_needs(reader, s->decoder || reader->has_ended);
}

static void publish_later_items(struct modmed_scanner *s)
{
    struct side_items *copy = malloc(sizeof *copy), *none = NULL;
    if (reader_needs(&s->reader,
                     copy && side_items_gather_comments(&s->later_items, LATER_COMMENTS))) {
        *copy = s->later_items;
        if (atomic_compare_exchange_strong(&s->reader.trace->later_items, &none, copy)) {
            s->later_items = (struct side_items){0};
            return;
        }
    }
    free(copy);
}

static enum scan_status read_batch(struct scanner *scanner, struct batch *batch)
{
    struct modmed_scanner *s = (struct modmed_scanner *)scanner;
    struct reader *reader = &s->reader;
    if (reader->has_ended)
        return SCAN_END;
    reader->batch = batch;
    if (!s->decoder)
        start(s);
    move_carried(reader, &batch->arena);
    while (!reader->has_ended && batch->input_bytes < batch->window_bytes &&
           batch->count + STEP_ENTRIES <= batch->capacity)
        batch->input_bytes += take_step(s);
    arena_reset(&s->between_batches);
    move_carried(reader, &s->between_batches);
    if (reader->has_ended) {
        rules_check_end(&s->rules, reader);
        publish_later_items(s);
    }
    return reader->lacks_memory ? SCAN_FAILED : SCAN_BATCH;
}

static void close_scanner(struct scanner *scanner)
{
    struct modmed_scanner *s = (struct modmed_scanner *)scanner;
    struct reader *reader = &s->reader;
    if (s->decoder)
        decoders[reader->trace->encoding]->close(s->decoder);
    window_close(&reader->window);
    VECTOR_FREE(&reader->habits);
    VECTOR_FREE(&reader->items);
    VECTOR_FREE(&reader->carried);
    free(reader->namesakes.first);
    rules_clear(&s->rules);
    buffer_free(&s->shape.key);
    VECTOR_FREE(&s->fields);
    arena_free(&s->between_batches);
    side_items_free(&s->later_items);
    free(s);
}

struct scanner *modmed_scanner_open(const struct stream *stream, const struct scan_request *request)
{
    struct modmed_scanner *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    s->scanner = (struct scanner){read_batch, close_scanner};
    s->reader.trace = (struct modmed_trace *)stream->trace;
    s->reader.is_strict = request->is_thorough;
    s->reader.has_ended = request->first_part == request->end_part;
    s->reader.time_ns = SPUR_NO_TIME;
    s->reader.key = item_named("", plain_value(SPUR_KIND_NULL));
    return &s->scanner;
}

bool modmed_survey(struct modmed_trace *trace)
{
    struct scanner *scanner = modmed_scanner_open(
        &trace->file.stream, &(struct scan_request){.end_part = 1, .range = ALL_TIME});
    if (!scanner)
        return false;
    struct modmed_scanner *s = (struct modmed_scanner *)scanner;
    struct batch *batch = batch_new(4 * (size_t)SMALLEST_WINDOW_BYTES);
    enum scan_status status = batch ? SCAN_BATCH : SCAN_FAILED;
    for (s->reader.side = &trace->first_items; status == SCAN_BATCH && !s->has_origin;) {
        batch_clear(batch);
        status = read_batch(scanner, batch);
    }
    trace->file.clock.from_epoch = s->is_from_epoch || !s->has_origin;
    trace->may_have_later_items = trace->encoding == MODMED_TSV || s->reader.levels[0].is_record;
    batch_free(batch);
    close_scanner(scanner);
    return status != SCAN_FAILED && side_items_gather_comments(&trace->first_items, FIRST_COMMENTS);
}
