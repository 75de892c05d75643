/*
 * A first pass finds the columns, since the header comes before events that may bring new ones.
 * The name of a trace's value always follows "context." or "fields.", so it can be neither a
 * built-in column nor a formula. Text is always in quotes, which tells "" from an absent value.
 */
#include "formats/csv/csv.h"

#include <stdatomic.h>

#include "base/quote.h"
#include "base/table.h"
#include "base/unicode.h"
#include "model/class_cache.h"
#include "model/decoding.h"
#include "model/json_value.h"
#include "model/message.h"

enum {
    MOST_COLUMNS = 4096, /* of the context and the fields */
    BUILT_IN_COLUMNS = 9,
    COLUMNS_BEFORE_MESSAGE = 6,
};

enum group {
    GROUP_CONTEXT,
    GROUP_FIELDS,
    GROUPS,
};

static const char *const prefixes[GROUPS] = {"context.", "fields."};

struct csv {
    struct exporter exporter;
    const struct export_request *request;
    struct table positions[GROUPS]; /* by name: within the group, plus 1 */
    VECTOR(const char *) titles[GROUPS];
    bool *is_surveyed; /* by class */
    struct arena arena;
    struct class_cache rows;
    atomic_bool has_guarded;
    atomic_bool has_escaped;
};

/* The values of one name. */
struct cell {
    const struct json_member *members;
    uint32_t count;
    uint32_t first_value; /* of its group, among the decoded values */
    size_t column;
};

struct row {
    struct literal name;
    struct literal level;
    struct literal annotations;
    struct cell *cells; /* by column */
    size_t cell_count;
};

struct csv_printer {
    struct printer printer;
    struct csv *csv;
    struct time_writer clock;
    struct decoding decoding;
    struct arena own_arena;
    struct buffer json;
};

static enum group group_of(enum scope scope)
{
    return scope == SCOPE_PAYLOAD ? GROUP_FIELDS : GROUP_CONTEXT;
}

static size_t count_columns(const struct csv *csv)
{
    return csv->titles[GROUP_CONTEXT].count + csv->titles[GROUP_FIELDS].count;
}

static bool add_column(struct csv *csv, enum group group, const char *name,
                       struct spur_error *error)
{
    void **slot = table_slot(&csv->positions[group], name, strlen(name));
    if (!slot || *slot)
        return slot || fail_memory(error);
    if (count_columns(csv) == MOST_COLUMNS)
        return fail(error, SPUR_ELIMIT,
                    "%s: the events need more than %d columns; select fewer, or use --to jsonl",
                    csv->request->name, MOST_COLUMNS);
    const char *title = arena_printf(&csv->arena, "%s%s", prefixes[group], name);
    *slot = (void *)(uintptr_t)(csv->titles[group].count + 1);
    return (title && VECTOR_PUSH(&csv->titles[group], title)) || fail_memory(error);
}

static bool survey(struct exporter *exporter, const struct slice *slice, struct spur_error *error)
{
    struct csv *csv = (struct csv *)exporter;
    for (size_t i = 0; i < slice->count; i++) {
        const struct event_class *class = slice->events[i]->class;
        if (csv->is_surveyed[class->index])
            continue;
        csv->is_surveyed[class->index] = class->index != OWN_CLASS_INDEX;
        for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
            for (uint32_t j = 0; j < scope_size(class, scope); j++)
                if (!add_column(csv, group_of(scope), class->scopes[scope]->members[j].name, error))
                    return false;
    }
    return true;
}

/* Spreadsheets look past white space. An apostrophe is guarded too, so that guards can be undone.
 */
static bool needs_guard(const char *text, size_t size)
{
    size_t at = 0;
    while (at < size && (text[at] == ' ' || text[at] == '\n'))
        at++;
    return at < size && text[at] && (strchr("=+-@\t\r", text[at]) || text[0] == '\'');
}

static char *put_odd_character(struct csv *csv, char *out, const char *text, size_t size,
                               bool valid)
{
    uint8_t first = (uint8_t)text[0], code = (uint8_t)text[size - 1];
    if (!valid)
        return out + utf8_encode(out, REPLACEMENT_CHARACTER);
    if (first == '"')
        return PUT(out, "\"\"");
    bool is_layout =
        first == '\t' || first == '\n' || (first == '\r' && !csv->request->options->on_terminal);
    if (is_layout || (size > 1 && (first != 0xC2 || code >= 0xA0)))
        return mempcpy(out, text, size);
    atomic_store_explicit(&csv->has_escaped, true, memory_order_relaxed);
    return put_hex_byte(PUT(out, "\\x"), code);
}

static void put_text(struct csv *csv, struct buffer *buffer, const char *text, size_t size)
{
    if (!buffer_reserve(buffer, quoted_room(size)))
        return;
    char *out = PUT(buffer->data + buffer->size, "\"");
    if (needs_guard(text, size)) {
        atomic_store_explicit(&csv->has_guarded, true, memory_order_relaxed);
        *out++ = '\'';
    }
    for (size_t at = 0, used; at < size; at += used) {
        bool valid = true;
        used = (uint8_t)text[at] < 0x80 ? 1 : utf8_measure(text + at, size - at, &valid);
        if (LIKELY((uint8_t)(text[at] - ' ') < 0x7F - ' ' && text[at] != '"'))
            *out++ = text[at];
        else
            out = put_odd_character(csv, out, text + at, used, valid);
    }
    output_finish(buffer, PUT(out, "\""));
}

static void put_commas(struct buffer *out, size_t count)
{
    if (buffer_reserve(out, count)) {
        memset(out->data + out->size, ',', count);
        out->size += count;
    }
}

/* A comma, and the text unless it is NULL. */
static void put_next_text(struct csv *csv, struct buffer *out, const char *text)
{
    put_commas(out, 1);
    if (text)
        put_text(csv, out, text, strlen(text));
}

static bool start(struct exporter *exporter, struct buffer *out, struct spur_error *error)
{
    (void)error;
    struct csv *csv = (struct csv *)exporter;
    buffer_puts(out, "time,name,trace,stream,level,duration,message,phase,source");
    if (csv->request->options->losses)
        buffer_puts(out, ",loss,count,end");
    for (enum group group = 0; group < GROUPS; group++)
        for (size_t i = 0; i < csv->titles[group].count; i++)
            put_next_text(csv, out, csv->titles[group].items[i]);
    buffer_puts(out, "\n");
    return true;
}

static int compare_cells(const void *a, const void *b)
{
    return COMPARE(((const struct cell *)a)->column, ((const struct cell *)b)->column);
}

static bool add_cells(const struct csv *csv, struct row *row, enum group group,
                      const struct spur_type *type, uint32_t first_value, struct arena *arena)
{
    const struct json_shape *shape = json_compile_object(type->members, type->member_count, arena);
    size_t first_column = group == GROUP_FIELDS ? csv->titles[GROUP_CONTEXT].count : 0, latest = 0;
    for (uint32_t i = 0; shape && i < shape->member_count; i++) {
        const char *name = type->members[shape->members[i].value].name;
        size_t position = (uintptr_t)table_get(&csv->positions[group], name, strlen(name));
        /* Only an input that grew after the first pass has names with no column. */
        if (position && position == latest)
            row->cells[row->cell_count - 1].count++;
        else if (position)
            row->cells[row->cell_count++] =
                (struct cell){&shape->members[i], 1, first_value, first_column + position};
        latest = position;
    }
    return shape != NULL;
}

static const void *compile_row(void *context, const struct event_class *class, struct arena *arena)
{
    struct csv *csv = context;
    const struct annotations *annotations = &class->annotations;
    const struct spur_type *contexts = class_join_contexts(class, arena);
    const struct spur_type *payload = class->scopes[SCOPE_PAYLOAD];
    struct row *row = ARENA_NEW(arena, struct row);
    if (!contexts || !row ||
        !(row->cells = ARENA_ARRAY(arena, struct cell,
                                   contexts->member_count + scope_size(class, SCOPE_PAYLOAD))) ||
        !add_cells(csv, row, GROUP_CONTEXT, contexts, 0, arena) ||
        (payload && !add_cells(csv, row, GROUP_FIELDS, payload, contexts->member_count, arena)))
        return NULL;
    qsort(row->cells, row->cell_count, sizeof *row->cells, compare_cells);

    struct buffer draft = {0};
    put_next_text(csv, &draft, class->name ? class->name : "");
    row->name = literal_take(&draft, arena);
    buffer_printf(&draft, class->level == NO_LEVEL ? ",," : ",%d,", syslog_level(class));
    row->level = literal_take(&draft, arena);
    put_next_text(csv, &draft, phase_name(annotations->phase));
    put_next_text(csv, &draft, annotations_place(annotations, arena));
    put_commas(&draft, csv->request->options->losses ? 3 : 0);
    row->annotations = literal_take(&draft, arena);
    buffer_free(&draft);
    return row->name.text && row->level.text && row->annotations.text ? row : NULL;
}

static void put_csv_time(struct csv_printer *printer, struct buffer *buffer, int64_t time_ns)
{
    if (time_ns == SPUR_NO_TIME || !buffer_reserve(buffer, 2 * (size_t)NUMBER_ROOM))
        return;
    char *out = buffer->data + buffer->size;
    output_finish(buffer, printer->csv->request->options->time_style == TIME_ISO
                              ? put_time(out, &printer->clock, time_ns)
                              : put_signed(out, time_ns));
}

static void put_stream(struct csv *csv, struct buffer *out, const struct stream *stream)
{
    put_next_text(csv, out, stream->trace->name);
    put_next_text(csv, out, stream->name);
}

static void put_cell(struct csv_printer *printer, struct buffer *out, const struct cell *cell)
{
    const struct spur_value *values = printer->decoding.values + cell->first_value;
    const struct spur_value *value = value_chosen(&values[cell->members->value]);
    if (cell->count == 1 && value->kind == SPUR_KIND_NULL)
        return;
    if (cell->count == 1 && value->kind < SPUR_KIND_STRUCT && !value->type->labels) {
        if (value->kind == SPUR_KIND_STRING)
            put_text(printer->csv, out, value->as.text, value->count);
        else
            value_put_text(out, value);
        return;
    }
    struct buffer *json = &printer->json;
    json->size = 0;
    buffer_append(json, "[", cell->count > 1);
    for (uint32_t i = 0; i < cell->count; i++) {
        buffer_append(json, ",", i > 0);
        json_append_value(json, cell->members[i].shape, &values[cell->members[i].value]);
    }
    buffer_append(json, "]", cell->count > 1);
    put_text(printer->csv, out, json->data, json->size);
}

static void put_event(struct csv_printer *printer, struct buffer *out, const struct event *event,
                      const struct row *row)
{
    const struct event_class *class = event->class;
    const struct spur_value *frame =
        printer->decoding.values + scope_size(class, SCOPE_PACKET_CONTEXT);
    const struct spur_value *message = frame_extra(frame, class->message_end);
    put_csv_time(printer, out, event->time_ns);
    buffer_append(out, row->name.text, row->name.size);
    put_stream(printer->csv, out, event->packet->stream);
    buffer_append(out, row->level.text, row->level.size);
    if (class->duration_end)
        value_put_text(out, frame_extra(frame, class->duration_end));
    put_commas(out, 1);
    if (message)
        put_text(printer->csv, out, message->as.text, message->count);
    buffer_append(out, row->annotations.text, row->annotations.size);
    size_t column = 0;
    for (const struct cell *cell = row->cells; cell < row->cells + row->cell_count; cell++) {
        put_commas(out, cell->column - column);
        put_cell(printer, out, cell);
        column = cell->column;
    }
    put_commas(out, count_columns(printer->csv) - column);
    buffer_append(out, "\n", 1);
}

static void put_gap(struct csv_printer *printer, struct buffer *out, const struct notice *gap,
                    int64_t place_ns)
{
    put_csv_time(printer, out, gap_begin_ns(gap, place_ns));
    put_commas(out, 1);
    if (gap->stream)
        put_stream(printer->csv, out, gap->stream);
    else if (gap->trace)
        put_next_text(printer->csv, out, gap->trace->name);
    put_commas(out, COLUMNS_BEFORE_MESSAGE - (gap->stream ? 4 : gap->trace ? 3 : 2));
    put_next_text(printer->csv, out, gap_message(gap));
    put_commas(out, BUILT_IN_COLUMNS - COLUMNS_BEFORE_MESSAGE - 1);
    put_next_text(printer->csv, out, gap_kind(gap));
    buffer_printf(out, gap->shown.count ? ",%llu," : ",,", (unsigned long long)gap->shown.count);
    put_csv_time(printer, out, gap->shown.end_ns);
    put_commas(out, count_columns(printer->csv));
    buffer_append(out, "\n", 1);
}

static bool print_slice(struct printer *base, const struct slice *slice, struct buffer *out,
                        struct notices *faults)
{
    struct csv_printer *printer = (struct csv_printer *)base;
    struct spur_error error;
    arena_reset(&printer->own_arena);
    for (size_t i = 0; i < slice->count; i++) {
        const struct event *event = slice->events[i];
        const struct row *row =
            class_cache_get(&printer->csv->rows, event->class, &printer->own_arena);
        if (!row)
            return false;
        if (decoding_run_whole(&printer->decoding, event, &error)) {
            put_event(printer, out, event, row);
            continue;
        }
        notices_add_error(faults, &error);
        struct notice damage = notice_of_line(&error, NULL);
        damage.stream = event->packet->stream;
        if (printer->csv->request->options->losses)
            put_gap(printer, out, &damage, event->time_ns);
    }
    if (printer->csv->request->options->losses && slice->notice && notice_is_gap(slice->notice))
        put_gap(printer, out, slice->notice, slice->notice_time_ns);
    return !out->failed && !printer->json.failed;
}

static void close_printer(struct printer *base)
{
    struct csv_printer *printer = (struct csv_printer *)base;
    decoding_free(&printer->decoding);
    arena_free(&printer->own_arena);
    buffer_free(&printer->json);
    free(printer);
}

static struct printer *open_printer(struct exporter *exporter)
{
    struct csv_printer *printer = malloc(sizeof *printer);
    if (printer)
        *printer = (struct csv_printer){
            {print_slice, close_printer}, (struct csv *)exporter, .clock.style = TIME_ISO};
    return (struct printer *)printer;
}

static bool finish(struct exporter *exporter, struct buffer *out, struct spur_error *error)
{
    (void)out, (void)error;
    struct csv *csv = (struct csv *)exporter;
    if (csv->has_guarded)
        notices_warn(csv->request->warnings,
                     "%s: text that a spreadsheet could take for a formula got a ' in front",
                     csv->request->name);
    if (csv->has_escaped)
        notices_warn(csv->request->warnings, "%s: control characters were written as \\xNN",
                     csv->request->name);
    return true;
}

static void close_csv(struct exporter *exporter)
{
    struct csv *csv = (struct csv *)exporter;
    for (enum group group = 0; group < GROUPS; group++) {
        table_free(&csv->positions[group]);
        VECTOR_FREE(&csv->titles[group]);
    }
    class_cache_free(&csv->rows);
    arena_free(&csv->arena);
    free(csv->is_surveyed);
    free(csv);
}

static struct exporter *open_csv(const struct export_request *request)
{
    struct csv *csv = calloc(1, sizeof *csv);
    if (!csv)
        return NULL;
    csv->exporter =
        (struct exporter){survey, start, open_printer, .finish = finish, .close = close_csv};
    csv->request = request;
    csv->is_surveyed = calloc(request->class_index_count, sizeof *csv->is_surveyed);
    if (class_cache_init(&csv->rows, request->class_index_count, compile_row, csv) &&
        csv->is_surveyed)
        return &csv->exporter;
    close_csv(&csv->exporter);
    return NULL;
}

const struct export_format csv_export = {.is_for_cat = true, .open = open_csv};
