#include "cli/ranking.h"

#include <math.h>

#include "base/json_writer.h"
#include "model/spelling.h"

const struct option ranking_options[] = {
    {OPTION_SORT, "sort", 0, "COLUMN",
     "order rows by it, largest figure first; COLUMN:asc or :desc chooses"},
    {OPTION_TOP, "top", 0, "N", "show only the first N rows; totals are still of all"},
    {0},
};

void ranking_take_option(struct ranking *ranking, const struct arguments *arguments, int id)
{
    if (id == OPTION_TOP)
        ranking->top = (uint64_t)arguments_integer(arguments, 1, INT64_MAX);
    else if (ranking->request)
        usage_error("--sort can be given only once");
    else
        ranking->request = arguments->value;
}

static void offer(struct ranking *ranking, const char *column, bool descends,
                  struct buffer *choices)
{
    size_t size = strlen(column);
    buffer_printf(choices, "%s%s", choices->size ? ", " : "", column);
    if (ranking->column || strncmp(ranking->request, column, size) != 0)
        return;
    const char *rest = ranking->request + size;
    if (!*rest || strcmp(rest, ":asc") == 0 || strcmp(rest, ":desc") == 0) {
        ranking->column = column;
        ranking->descends = *rest ? strcmp(rest, ":desc") == 0 : descends;
    }
}

void ranking_choose(struct ranking *ranking, struct ranking_columns columns)
{
    if (!ranking->request)
        return;
    struct buffer choices = {0};
    for (const char *const *label = columns.labels; *label; label++)
        offer(ranking, *label, false, &choices);
    for (const char *const *figure = columns.figures; *figure; figure++)
        offer(ranking, *figure, true, &choices);
    if (columns.has_summary) {
        offer(ranking, "min", true, &choices);
        offer(ranking, "mean", true, &choices);
        for (int i = 0; i < PERCENTILES; i++)
            offer(ranking, percentile_names[i], true, &choices);
        offer(ranking, "max", true, &choices);
    }
    if (!ranking->column)
        usage_error("--sort: there is no column \"%s\"; choose among %.*s", ranking->request,
                    (int)choices.size, choices.data ? choices.data : "");
    buffer_free(&choices);
}

struct filter_value ranking_count(uint64_t count)
{
    return (struct filter_value){.kind = FILTER_UNSIGNED, .as.u64 = count};
}

struct filter_value ranking_time(int64_t time_ns)
{
    return (struct filter_value){.kind = time_ns == SPUR_NO_TIME ? FILTER_MISSING : FILTER_SIGNED,
                                 .as.i64 = time_ns};
}

/* A label may be a number, as with --by size. */
struct filter_value ranking_text(const char *text)
{
    struct spur_value number;
    uint8_t wide[WIDE_INTEGER_ROOM];
    bool is_number = text && spells_number(text, strlen(text), &number, wide);
    if (is_number && number.kind == SPUR_KIND_WIDE_INTEGER)
        return filter_float(strtod(text, NULL));
    if (is_number)
        return (struct filter_value){.kind = number.kind == SPUR_KIND_FLOAT    ? FILTER_FLOAT
                                             : number.kind == SPUR_KIND_SIGNED ? FILTER_SIGNED
                                                                               : FILTER_UNSIGNED,
                                     .as.u64 = number.as.u64};
    return (struct filter_value){.kind = text ? FILTER_TEXT : FILTER_MISSING, .as.text = text};
}

struct filter_value ranking_summary(const struct summary *summary, const char *column)
{
    for (int i = 0; i < PERCENTILES; i++)
        if (strcmp(column, percentile_names[i]) == 0)
            return summary->percentiles[i];
    if (summary->count && strcmp(column, "mean") == 0)
        return filter_float(summary->mean);
    return strcmp(column, "max") == 0 ? summary->highest : summary->lowest;
}

struct ranked_row {
    struct filter_value value;
    size_t position;
    bool descends;
};

/* Numbers, then texts, then what has no order, whichever way the rows go. */
static int group_of(const struct filter_value *value)
{
    if (filter_is_number(value) && !(value->kind == FILTER_FLOAT && isnan(value->as.f64)))
        return 0;
    return value->kind == FILTER_TEXT ? 1 : 2;
}

static int compare_rows(const void *a, const void *b)
{
    const struct ranked_row *left = a, *right = b;
    int group = group_of(&left->value), order = 0;
    if (group != group_of(&right->value))
        return group - group_of(&right->value);
    if (group == 0) {
        enum filter_order found = filter_order_numbers(&left->value, &right->value);
        order = (found == FILTER_ABOVE) - (found == FILTER_BELOW);
    } else if (group == 1) {
        order = strverscmp(left->value.as.text, right->value.as.text);
    }
    return !order ? COMPARE(left->position, right->position) : left->descends ? -order : order;
}

size_t ranking_apply(const struct ranking *ranking, void *rows, size_t count, size_t row_size,
                     ranking_cell *cell, const void *context, struct buffer *report)
{
    size_t shown = ranking->top ? (size_t)MIN(ranking->top, count) : count;
    if (!ranking->column || count < 2)
        return shown;
    struct ranked_row *ranked = calloc(count, sizeof *ranked);
    char *copy = calloc(count, row_size);
    if (ranked && copy) {
        memcpy(copy, rows, count * row_size);
        for (size_t i = 0; i < count; i++)
            ranked[i] = (struct ranked_row){cell(copy + i * row_size, ranking->column, context), i,
                                            ranking->descends};
        qsort(ranked, count, sizeof *ranked, compare_rows);
        for (size_t i = 0; i < count; i++)
            memcpy((char *)rows + i * row_size, copy + ranked[i].position * row_size, row_size);
    }
    report->failed |= !ranked || !copy;
    free(ranked);
    free(copy);
    return shown;
}

void ranking_put_omitted(struct buffer *out, size_t shown, size_t count)
{
    if (shown < count)
        buffer_printf(out, "(%zu more row%s)\n", count - shown, count - shown == 1 ? "" : "s");
}

void ranking_add_omitted(const struct ranking *ranking, struct buffer *out, const char *key,
                         size_t shown, size_t count)
{
    if (ranking->top)
        json_add_integer(out, key, count - shown);
}
