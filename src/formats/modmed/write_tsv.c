/* The TSV+JSON encoding. The first event decides which of the optional columns there are. */
#include "base/json_writer.h"
#include "formats/modmed/write_json.h"
#include "model/clock.h"

static const struct {
    enum item_role role;
    bool is_optional;
} columns[] = {
    {ITEM_SEVERITY, false},  {ITEM_CATEGORY, false},   {ITEM_FUNCTION, false},
    {ITEM_PATH, true},       {ITEM_LINE, true},        {ITEM_COMPUTER_ID, true},
    {ITEM_PROCESS_ID, true}, {ITEM_THREAD_ID, true},   {ITEM_USER_ID, true},
    {ITEM_GROUP_ID, true},   {ITEM_OBJECT_ID, true},   {ITEM_ID, false},
    {ITEM_COUNT, false},     {ITEM_FORMAT, false},     {ITEM_ARG_NAMES, false},
    {ITEM_ARG_TYPES, false}, {ITEM_OTHER_DATA, false},
};

struct tsv_writer {
    uint32_t column_roles; /* a bit for each item that has a cell; 0 before the line of names */
    int64_t stamped_ns;
    struct buffer cell;
    struct buffer latest[COUNT_OF(columns)];
};

static bool starts_formula(char c)
{
    return c == '=' || c == '+' || c == '-' || c == '@';
}

/* A spreadsheet takes the quotes off a string, and would then run what looks like a formula. */
static void put_cell(struct modmed_writer *w, const struct buffer *cell)
{
    size_t done = 0;
    if (!writer_needs(w, !cell->failed))
        return;
    if (cell->data[0] == '"' && starts_formula(cell->data[1])) {
        buffer_printf(&w->out, "\"\\u%04x", cell->data[1]);
        done = 2;
    }
    buffer_append(&w->out, cell->data + done, cell->size - done);
}

static void put_value_cell(struct modmed_writer *w, const struct spur_value *value)
{
    struct buffer *cell = &((struct tsv_writer *)w->state)->cell;
    cell->size = 0;
    json_put_value(w, cell, value);
    put_cell(w, cell);
}

/* Whether the text reads back as it is from a comment line, and no cell of that is a formula. */
static bool suits_comment(const struct spur_value *value)
{
    if (value->kind != SPUR_KIND_STRING)
        return false;
    const char *text = value->as.text;
    uint32_t size = value->count;
    for (uint32_t i = 0, cell = 0; i < size; i++) {
        bool is_cell_start = cell && (i == cell || (i == cell + 1 && text[cell] == '"'));
        if (((uint8_t)text[i] < ' ' && text[i] != '\t') ||
            (is_cell_start && starts_formula(text[i])))
            return false;
        cell = text[i] == '\t' ? i + 1 : cell;
    }
    return size == 0 || (text[0] != '{' && text[size - 1] != '\t');
}

static bool holds_comments(const struct item *item, const char *name)
{
    bool suits = item->value.kind == SPUR_KIND_ARRAY && strcmp(item->name, name) == 0;
    for (uint32_t i = 0; suits && i < item->value.count; i++)
        suits = suits_comment(&item->value.as.items[i]);
    return suits && item->value.count;
}

static void put_side_items(struct modmed_writer *w, const item_list *list, const char *comments)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct item *item = &list->items[i];
        if (!holds_comments(item, comments)) {
            buffer_puts(&w->out, "# ");
            json_open_object(&w->out, NULL);
            json_put_item(w, &w->out, item);
            json_close_line(&w->out);
            continue;
        }
        for (uint32_t j = 0; j < item->value.count; j++) {
            struct spur_value text = writer_valid_text(w, item->value.as.items[j]);
            buffer_puts(&w->out, "# ");
            buffer_append(&w->out, text.as.text, text.count);
            buffer_puts(&w->out, "\n");
        }
    }
}

static void put_names(struct modmed_writer *w, const struct item *const *cells)
{
    struct tsv_writer *tsv = w->state;
    tsv->column_roles = 1u << ITEM_TIMESTAMP | 1u << ITEM_ARGS;
    buffer_puts(&w->out, "_elapsed_s\t_timestamp\t");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (!columns[i].is_optional || cells[columns[i].role]) {
            tsv->column_roles |= 1u << columns[i].role;
            buffer_printf(&w->out, "%s\t", reserved_items[columns[i].role].name);
        }
    buffer_puts(&w->out, "_args\n");
}

static void put_timestamp(struct modmed_writer *w, const struct item *given)
{
    struct tsv_writer *tsv = w->state;
    buffer_puts(&w->out, "\t");
    if (!given && (int128_t)w->time_ns - tsv->stamped_ns < 60 * NS_PER_S)
        return;
    struct spur_value stamp = given ? given->value : writer_timestamp(w);
    put_value_cell(w, &stamp);
    tsv->stamped_ns = w->time_ns;
}

static void spell_other_data(struct modmed_writer *w, const struct item *const *cells)
{
    struct tsv_writer *tsv = w->state;
    json_open_object(&tsv->cell, NULL);
    for (const struct item *item = w->items.items; item < w->items.items + w->items.count; item++)
        if (item != cells[item->role] || !(tsv->column_roles >> item->role & 1) ||
            item->role == ITEM_OTHER_DATA)
            json_put_item(w, &tsv->cell, item);
    json_close_object(&tsv->cell);
}

static void put_column(struct modmed_writer *w, size_t column, const struct item *const *cells)
{
    struct tsv_writer *tsv = w->state;
    enum item_role role = columns[column].role;
    const struct item *item = cells[role];
    struct buffer *cell = &tsv->cell, *latest = &tsv->latest[column];
    cell->size = 0;
    if (role == ITEM_OTHER_DATA)
        spell_other_data(w, cells);
    else if (item)
        json_put_value(w, cell, &item->value);
    else
        buffer_puts(cell, "null");
    buffer_puts(&w->out, "\t");
    bool is_always_shown =
        w->event_count % RESTATING_PERIOD == 0 ||
        (item && (role == ITEM_FORMAT || role == ITEM_ID ||
                  (role == ITEM_SEVERITY && level_of_severity(&item->value) != SYSLOG_DEBUG)));
    if (!is_always_shown && latest->size && cell->size == latest->size &&
        memcmp(cell->data, latest->data, cell->size) == 0)
        return;
    put_cell(w, cell);
    struct buffer spare = *latest;
    *latest = *cell;
    *cell = spare;
}

static void put_tsv_event(struct modmed_writer *w)
{
    struct tsv_writer *tsv = w->state;
    const struct item *cells[ITEM_UNRESERVED + 1] = {0};
    for (size_t i = w->items.count; i-- > 0;)
        cells[w->items.items[i].role] = &w->items.items[i];
    if (!tsv->column_roles)
        put_names(w, cells);
    json_put_elapsed(w);
    put_timestamp(w, cells[ITEM_TIMESTAMP]);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (tsv->column_roles >> columns[i].role & 1)
            put_column(w, i, cells);
    for (uint32_t i = 0; cells[ITEM_ARGS] && i < cells[ITEM_ARGS]->value.count; i++) {
        buffer_puts(&w->out, "\t");
        put_value_cell(w, &cells[ITEM_ARGS]->value.as.items[i]);
    }
    buffer_puts(&w->out, "\n");
}

static void begin_tsv(struct modmed_writer *w, const item_list *side_items)
{
    put_side_items(w, side_items, FIRST_COMMENTS);
}

static void end_tsv(struct modmed_writer *w, const item_list *side_items)
{
    if (w->event_count == 0)
        put_names(w, (const struct item *[ITEM_UNRESERVED]){0});
    put_side_items(w, side_items, LATER_COMMENTS);
}

static void close_tsv(void *state)
{
    struct tsv_writer *tsv = state;
    buffer_free(&tsv->cell);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        buffer_free(&tsv->latest[i]);
}

const struct encoder tsv_encoder = {
    sizeof(struct tsv_writer), begin_tsv, put_tsv_event, end_tsv, close_tsv, NULL};
