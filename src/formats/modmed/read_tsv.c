/*
 * The TSV+JSON encoding, as written and as a spreadsheet saves it. reader.carried has the latest
 * value of each column: those that the name line names, then those of the arguments.
 */
#include "base/unicode.h"
#include "formats/modmed/separators.h"
#include "model/message.h"

struct cell {
    const char *text;
    size_t size;
};

struct tsv_state {
    struct reader *reader;
    uint64_t line_number;
    bool follows_cr;
    struct cell line;
    bool has_line_end;
    bool has_lost_lines;
    size_t open_cell_end; /* past the line's first cell with no closing quote, or 0 */
    VECTOR(struct cell) cells;
    struct buffer unquoted;
    struct separators separators;

    unsigned title_count;
    bool has_names;
    bool has_quoted_names;
    size_t named_count; /* of the columns before _args */
    size_t format_column;
    size_t arg_names_column; /* named_count if there is none */
};

static bool is_quoted(struct cell cell)
{
    return cell.size >= 2 && cell.text[0] == '"' && cell.text[cell.size - 1] == '"';
}

static struct cell bare_name(struct cell cell)
{
    while (cell.size && (cell.text[0] == ' ' || cell.text[0] == '"'))
        cell = (struct cell){cell.text + 1, cell.size - 1};
    while (cell.size && (cell.text[cell.size - 1] == ' ' || cell.text[cell.size - 1] == '"'))
        cell.size--;
    return cell;
}

/* With or without its underscore. */
static enum item_role loose_role(struct cell name)
{
    char whole[32] = "_";
    if (name.size == 0 || name.size >= sizeof whole || name.text[0] == '_')
        return role_of_name(name.text, name.size);
    memcpy(whole + 1, name.text, name.size);
    return role_of_name(whole, name.size + 1);
}

bool tsv_is_name_line(const char *line, size_t size)
{
    const uint32_t required =
        1u << ITEM_ELAPSED | 1u << ITEM_TIMESTAMP | 1u << ITEM_FORMAT | 1u << ITEM_ARGS;
    bool has_tabs = memchr(line, '\t', size);
    uint32_t roles = 0;
    for (size_t start = 0, at = 0; at <= size; at++)
        if (at == size || (has_tabs ? line[at] == '\t' : line[at] == ',' || line[at] == ';')) {
            roles |= 1u << loose_role(bare_name((struct cell){line + start, at - start}));
            start = at + 1;
        }
    return __builtin_popcount(roles & required) >= 3 &&
           (has_tabs || ((roles & required) == required && !memchr(line, '{', size)));
}

/* False at the end of the file. */
static bool take_line(struct tsv_state *state)
{
    struct reader *reader = state->reader;
    struct window *window = &reader->window;
    reader->here = (struct place){++state->line_number, 1};
    for (;;) {
        if (state->follows_cr && window->at < window->bytes.size) {
            window->at += window->bytes.data[window->at] == '\n';
            state->follows_cr = false;
        }
        const char *start = window->bytes.data + window->at, *stop = start;
        const char *end = window->bytes.data + window->bytes.size;
        /* The window ends with a NUL, and may have some inside. */
        while ((stop += strcspn(stop, "\r\n")) < end && *stop == '\0')
            stop++;
        if (stop < end || window->is_last) {
            state->line = (struct cell){start, (size_t)(stop - start)};
            state->has_line_end = stop < end;
            state->follows_cr = *stop == '\r';
            window->at += state->line.size + state->has_line_end;
            return start < end;
        }
        if (!reader_advance(reader))
            return false;
    }
}

static void split_line(struct tsv_state *state)
{
    const char *at = state->line.text, *end = at + state->line.size;
    for (state->cells.count = 0; at <= end && !state->reader->has_ended;) {
        const char *tab = memchr(at, '\t', (size_t)(end - at));
        struct cell cell = {at, (size_t)((tab ? tab : end) - at)};
        reader_needs(state->reader, VECTOR_PUSH(&state->cells, cell));
        at += cell.size + 1;
        if (state->cells.count > LIMIT_EVENT_VALUES)
            reader_report(state->reader, FAULT_LIMIT, "a line is past the limit of %d cells",
                          LIMIT_EVENT_VALUES);
    }
}

/* Takes off a spreadsheet's quotes, if they are sound. */
static struct cell unquote(struct tsv_state *state, struct cell cell)
{
    struct buffer *out = &state->unquoted;
    if (!reader_needs(state->reader, buffer_reserve(out, cell.size + 1)))
        return (struct cell){"", 0};
    size_t size = 0, at = 1;
    for (; is_quoted(cell) && at < cell.size - 1; at += cell.text[at] == '"' ? 2 : 1) {
        if (cell.text[at] == '"' && cell.text[at + 1] != '"')
            break;
        out->data[size++] = cell.text[at];
    }
    if (is_quoted(cell) && at == cell.size - 1)
        return (struct cell){out->data, size};
    return (struct cell){memmove(out->data, cell.text, cell.size), cell.size};
}

static bool leaves_open(struct cell cell)
{
    bool in_string = false;
    int64_t depth = 0;
    for (size_t i = 0; i < cell.size; i++) {
        char c = cell.text[i];
        i += in_string && c == '\\';
        in_string ^= c == '"';
        depth += in_string ? 0 : (c == '[' || c == '{') - (c == ']' || c == '}');
    }
    return in_string || depth > 0;
}

/* False unless the cell is a number in a locale's form, or could be two numbers. */
static bool take_separated(struct tsv_state *state, struct cell cell, enum item_role role,
                           struct spur_value *value)
{
    struct reader *reader = state->reader;
    char plain[LONGEST_SEPARATED_NUMBER];
    size_t size;
    enum spelling spelling = separators_read(&state->separators, reader, cell.text, cell.size,
                                             role == ITEM_ELAPSED, plain, &size);
    if (spelling == SPELT_AMBIGUOUSLY) {
        reader_report(reader, role == ITEM_ELAPSED ? FAULT_SPOILS : FAULT_ODDITY,
                      "%.*s is not read as a number, since the file does not show whether it has "
                      "decimals or thousands; save it with decimal points and no groups",
                      (int)cell.size, cell.text);
        *value = reader_keep(reader, SPUR_KIND_STRING, cell.text, cell.size);
    } else if (spelling == SPELT_NUMBER && role == ITEM_ELAPSED) {
        *value = reader_keep(reader, SPUR_KIND_STRING, plain, size);
    } else if (spelling == SPELT_NUMBER) {
        return reader_take_number(reader, plain, size, value);
    }
    return spelling != SPELT_OTHERWISE;
}

static bool take_json(struct tsv_state *state, struct cell cell, enum item_role role,
                      struct spur_value *value)
{
    struct reader *reader = state->reader;
    reader->key.role = role;
    /* JSON's 1.007 is a spreadsheet's 1007 where decimals follow a comma. */
    if (UNLIKELY(cell.size > sizeof ".000" - 1 && cell.text[cell.size - 4] == '.') &&
        role != ITEM_FORMAT && role != ITEM_MESSAGE && take_separated(state, cell, role, value))
        return true;
    return json_read_cell(reader, cell.text, cell.size, value) &&
           ((role != ITEM_FORMAT && role != ITEM_MESSAGE) || value->kind == SPUR_KIND_STRING ||
            value->kind == SPUR_KIND_NULL);
}

static struct spur_value read_cell(struct tsv_state *state, struct cell cell, enum item_role role,
                                   bool quotes_all)
{
    struct reader *reader = state->reader;
    struct spur_value value;
    if (!quotes_all && take_json(state, cell, role, &value) &&
        !(role == ITEM_ELAPSED && is_quoted(cell)))
        return value;
    if (role != ITEM_ELAPSED || memchr(cell.text, ',', cell.size))
        reader_report(reader, FAULT_HABIT,
                      "cells should be JSON, but this is a spreadsheet's form");
    struct cell bare = unquote(state, cell);
    if (bare.size == cell.size && cell.text[0] == '"' && leaves_open(cell)) {
        reader_report(reader, FAULT_SPOILS,
                      "a cell has no closing quote; write tabs and line ends in it as \\t and \\n");
        return doubtful_value();
    }
    bool is_text = role == ITEM_FORMAT || role == ITEM_MESSAGE;
    if (reader->has_ended)
        return plain_value(SPUR_KIND_NULL);
    if ((bare.size < cell.size && take_json(state, bare, role, &value)) ||
        (!is_text && (spells_boolean(bare.text, bare.size, &value) ||
                      take_separated(state, bare, role, &value))))
        return value;
    return reader_keep(reader, SPUR_KIND_STRING, bare.text, bare.size);
}

/* One that is a JSON object holds items. */
static void take_comment(struct tsv_state *state)
{
    struct reader *reader = state->reader;
    struct cell text = state->line;
    struct spur_value record;
    if (!reader->side)
        return;
    while (text.text[text.size - 1] == '\t')
        text.size--;
    text = unquote(state, text);
    if (reader->has_ended)
        return;
    for (const char *mark = "\"# "; *mark; mark++)
        if (text.size && text.text[0] == *mark)
            text = (struct cell){text.text + 1, text.size - 1};
    if (text.size && text.text[0] == '{' && json_read_cell(reader, text.text, text.size, &record))
        for (uint32_t i = 0; i < record.count; i++) {
            struct item item = item_named(record.type->members[i].name, record.as.items[i]);
            reader->side->is_incomplete |= item.role == ITEM_EVENTS;
            reader_needs(reader, item.role == ITEM_EVENTS || side_items_add(reader->side, &item));
        }
    else
        reader_needs(reader, side_items_add_comment(reader->side, text.text, text.size));
}

static void check_columns(struct reader *reader, uint32_t roles)
{
    static const enum item_role required[] = {ITEM_ELAPSED, ITEM_TIMESTAMP, ITEM_FORMAT};
    const uint32_t advised = 1u << ITEM_SEVERITY | 1u << ITEM_CATEGORY | 1u << ITEM_FUNCTION;
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (!(roles >> required[i] & 1))
            reader_report(reader, FAULT_ENDS, "the line of names lacks %s",
                          reserved_items[required[i]].name);
    if ((roles & advised) != advised)
        reader_report(reader, FAULT_ADVICE,
                      "the line of names should have _severity, _category and _function");
}

static void take_names(struct tsv_state *state)
{
    struct reader *reader = state->reader;
    const struct cell *cells = state->cells.items;
    size_t last = state->cells.count - 1;
    while (last > 0 && bare_name(cells[last]).size == 0)
        last--;
    struct cell args = bare_name(cells[last]);
    if (last == 0)
        reader_report(reader, FAULT_ENDS,
                      "the columns are parted by commas or semicolons; save the file with tabs");
    else if (loose_role(args) != ITEM_ARGS)
        reader_report(reader, FAULT_ENDS, "the line of names must end with _args");
    if (reader->has_ended)
        return;
    bool lacks_underscores = args.text[0] != '_';
    if (lacks_underscores)
        reader_report(reader, FAULT_HABIT, "reserved names should start with _");
    state->has_names = true;
    state->has_quoted_names = state->separators.may_be_quoted = is_quoted(cells[last]);
    state->named_count = state->arg_names_column = last;
    uint32_t roles = 0;
    for (size_t i = 0; i < last; i++) {
        struct cell name = bare_name(cells[i]);
        enum item_role role = lacks_underscores ? loose_role(name) : ITEM_UNRESERVED;
        if (role == ITEM_UNRESERVED)
            build_name(reader, name.text, name.size);
        else
            reader->key = reserved_items[role];
        reader->key.value = plain_value(SPUR_KIND_NULL);
        reader_needs(reader, VECTOR_PUSH(&reader->carried, reader->key));
        roles |= 1u << reader->key.role;
        if (reader->key.role == ITEM_ELAPSED)
            state->separators.elapsed_column = i;
        if (reader->key.role == ITEM_FORMAT)
            state->format_column = i;
        if (reader->key.role == ITEM_ARG_NAMES)
            state->arg_names_column = i;
    }
    check_columns(reader, roles);
}

static void seek_names(struct tsv_state *state)
{
    if (tsv_is_name_line(state->line.text, state->line.size))
        take_names(state);
    else if (++state->title_count <= MOST_TITLE_LINES)
        reader_report(state->reader, FAULT_BREACH,
                      "skipped a line before the line of names; a comment must start with #");
    else
        reader_report(state->reader, FAULT_ENDS,
                      "expected a line of names with _elapsed_s, _timestamp, _format and _args");
}

static void check_elimination(struct reader *reader, const struct item *column,
                              const struct spur_value *written)
{
    const uint32_t kept = 1u << ITEM_ELAPSED | 1u << ITEM_FORMAT | 1u << ITEM_ID;
    const uint32_t eliminated = 1u << ITEM_SEVERITY | 1u << ITEM_FUNCTION | 1u << ITEM_PATH |
                                ((1u << (ITEM_COUNT + 1)) - (1u << ITEM_COMPUTER_ID));
    if (column->value.kind == SPUR_KIND_NULL || value_has_doubt(&column->value))
        return;
    bool is_kept = kept >> column->role & 1 || (column->role == ITEM_SEVERITY &&
                                                level_of_severity(&column->value) != SYSLOG_DEBUG);
    if (!written && is_kept)
        reader_report(reader, FAULT_HABIT, "%s should be written out, even where it repeats",
                      column->name);
    if (written && !is_kept && eliminated >> column->role & 1 &&
        values_identical(written, &column->value) && !reader_is_restating(reader))
        reader_report(reader, FAULT_HABIT, "a cell of %s that repeats should be left empty",
                      column->name);
}

static bool is_empty(struct cell cell, bool quotes_all)
{
    return cell.size == 0 || (quotes_all && cell.size == 2 && is_quoted(cell));
}

static void update_column(struct tsv_state *state, size_t index, bool quotes_all)
{
    struct reader *reader = state->reader;
    struct item *column = &reader->carried.items[index];
    if (index >= state->cells.count || is_empty(state->cells.items[index], quotes_all)) {
        /* A time that was left out is not the one before. */
        if (column->role == ITEM_TIMESTAMP)
            column->value = plain_value(SPUR_KIND_NULL);
        if (reader->is_strict)
            check_elimination(reader, column, NULL);
        return;
    }
    struct cell cell = state->cells.items[index];
    reader->here.column = (uint64_t)(cell.text - state->line.text) + 1;
    struct spur_value value = read_cell(state, cell, column->role, quotes_all);
    if (reader->is_strict)
        check_elimination(reader, column, &value);
    if (UNLIKELY(reader->is_spoilt) && !state->open_cell_end && value_has_doubt(&value))
        state->open_cell_end = index + 1;
    column->value = value;
}

static size_t arguments_called_for(const struct tsv_state *state)
{
    const struct item *columns = state->reader->carried.items;
    const struct spur_value *format = &columns[state->format_column].value;
    if (state->arg_names_column < state->named_count &&
        columns[state->arg_names_column].value.kind == SPUR_KIND_ARRAY)
        return columns[state->arg_names_column].value.count;
    return format->kind == SPUR_KIND_STRING ? message_count_values(format->as.text, format->count)
                                            : 0;
}

static void report_cut(struct tsv_state *state)
{
    state->reader->here.column = state->line.size + 1;
    reader_report(state->reader, FAULT_ENDS, "the file is cut short, inside its last line");
}

static struct spur_value read_arguments(struct tsv_state *state, bool quotes_all)
{
    struct reader *reader = state->reader;
    const struct cell *cells = state->cells.items;
    size_t first = state->named_count, count = MAX(state->cells.count, first) - first;
    if (!state->has_line_end || (count && is_empty(cells[first + count - 1], quotes_all))) {
        size_t called_for = arguments_called_for(state);
        if (!state->has_line_end && count < called_for)
            report_cut(state);
        while (count > called_for && is_empty(cells[first + count - 1], quotes_all))
            count--;
    }
    struct item unnamed =
        item_named("", state->has_lost_lines ? doubtful_value() : plain_value(SPUR_KIND_NULL));
    while (reader->carried.count < first + count &&
           reader_needs(reader, VECTOR_PUSH(&reader->carried, unnamed)))
        continue;
    struct spur_value *values = arena_take(&reader->batch->arena, count * sizeof *values);
    reader_needs(reader, values);
    for (size_t i = 0; values && i < count && !reader->has_ended; i++) {
        update_column(state, first + i, quotes_all);
        values[i] = reader->carried.items[first + i].value;
    }
    reader->value_count += count;
    return sequence_value(values, count);
}

/* For cells that are lost, or are in the wrong columns after a tab or a line end inside quotes. */
static COLD void doubt_cells_from(struct tsv_state *state, size_t column)
{
    state->has_lost_lines = true;
    state->open_cell_end = 0;
    reader_doubt_carried(state->reader, column);
}

static enum step take_row(struct tsv_state *state)
{
    struct reader *reader = state->reader;
    size_t count = state->cells.count;
    if (!state->has_line_end &&
        (count <= state->format_column || leaves_open(state->cells.items[count - 1])))
        report_cut(state);
    /* Then even JSON's null and numbers are in quotes, and "" is an empty cell. */
    bool quotes_all = state->has_quoted_names;
    for (size_t i = 0; i < count && quotes_all; i++)
        quotes_all = state->cells.items[i].size == 0 || is_quoted(state->cells.items[i]);
    for (size_t i = 0; i < state->named_count && !reader->has_ended; i++) {
        update_column(state, i, quotes_all);
        reader_needs(reader, VECTOR_PUSH(&reader->items, reader->carried.items[i]));
    }
    struct item args = reserved_items[ITEM_ARGS];
    args.value = read_arguments(state, quotes_all);
    reader_needs(reader, VECTOR_PUSH(&reader->items, args));
    reader->here.column = 1;
    if (!state->has_line_end)
        reader_report(reader, FAULT_ODDITY, "the last line has no line end, and may be cut short");
    else if (count < state->named_count)
        reader_report(reader, FAULT_ODDITY,
                      "a line has too few cells; those that it lacks repeat the line before");
    if (UNLIKELY(state->open_cell_end))
        doubt_cells_from(state, state->open_cell_end - 1);
    return reader->is_spoilt ? STEP_OTHER : STEP_EVENT;
}

static bool is_blank(struct cell line)
{
    for (size_t i = 0; i < line.size; i++) {
        bool is_empty_cell = line.text[i] == '"' && line.text[i + 1] == '"';
        if (line.text[i] != '\t' && line.text[i] != ' ' && !is_empty_cell)
            return false;
        i += is_empty_cell;
    }
    return true;
}

/* A name or a format in the first column may start with #, but a spreadsheet quotes comments too.
 */
static bool is_comment(const struct tsv_state *state)
{
    const char *text = state->line.text;
    return text[0] == '#' ||
           (text[0] == '"' && text[1] == '#' &&
            (!state->has_names || state->reader->carried.items->role == ITEM_ELAPSED));
}

/* Text in another character set is invalid UTF-8 too, but has no control characters. */
static bool is_garbled(struct cell line)
{
    uint8_t has_control = 0;
    for (size_t i = 0; i < line.size; i++)
        has_control |= (uint8_t)line.text[i] < ' ' && line.text[i] != '\t';
    return has_control &&
           (memchr(line.text, '\0', line.size) || !utf8_is_valid(line.text, line.size));
}

/* Bad bytes may hold a line end, after which the cells are in the wrong columns. */
static COLD bool is_fragment(const struct tsv_state *state)
{
    if (state->cells.count < state->named_count)
        return true;
    struct cell elapsed = bare_name(state->cells.items[state->separators.elapsed_column]);
    for (size_t i = 0; i < elapsed.size; i++)
        if (!elapsed.text[i] || !strchr("0123456789.,eE+-", elapsed.text[i]))
            return true;
    return elapsed.size == 0;
}

static enum step step_tsv(void *opaque)
{
    struct tsv_state *state = opaque;
    struct reader *reader = state->reader;
    if (!take_line(state)) {
        if (!state->has_names)
            reader_report(reader, FAULT_ENDS, "the file ends before a line of names");
        reader->has_ended = true;
    } else if (state->has_names && is_garbled(state->line)) {
        reader_report(reader, FAULT_SKIPS, "a line has bytes that are no text; skipped it");
        doubt_cells_from(state, 0);
    } else if (is_comment(state)) {
        take_comment(state);
    } else if (is_blank(state->line)) {
        reader_report(reader, FAULT_HABIT, "skipped a blank line");
    } else {
        split_line(state);
        if (UNLIKELY(reader->follows_damage) && is_fragment(state))
            return STEP_OTHER;
        if (!reader->has_ended && state->has_names)
            return take_row(state);
        if (!reader->has_ended)
            seek_names(state);
    }
    return STEP_OTHER;
}

static void *open_tsv(struct reader *reader)
{
    struct tsv_state *state = calloc(1, sizeof *state);
    if (!state)
        return NULL;
    state->reader = reader;
    /* Every cell is read as if it stood inside an event. */
    reader->has_events = true;
    reader->events_depth = 1;
    reader->depth = 2;
    return state;
}

static void close_tsv(void *opaque)
{
    struct tsv_state *state = opaque;
    VECTOR_FREE(&state->cells);
    buffer_free(&state->unquoted);
    free(state);
}

const struct decoder tsv_decoder = {open_tsv, step_tsv, close_tsv};
