#include "query/why/fields.h"

#include <inttypes.h>
#include <math.h>

#include "base/threads.h"
#include "model/decoding.h"
#include "query/expression/values.h"
#include "query/stats/significance.h"

enum {
    LONGEST_VALUE_BYTES = 200,
    MOST_FINDINGS = 3,
    FEWEST_SLOW = 3, /* any one span has some value that no other has */
};

#define MOST_CHANCE 0.001

struct field_value {
    char *name; /* its allocation has the text too */
    const char *text;
    double number; /* NaN if it is none, or has a label */
    bool is_slow;
};

struct reader {
    struct revisitor base;
    struct field_study *study;
    struct decoding decodings[MOST_THREADS];
};

/* Reading */

static bool add_value(struct field_case *item, const char *name, const struct spur_value *value)
{
    while (value->kind == SPUR_KIND_VARIANT)
        value = value->as.items;
    struct buffer text = {0};
    uint32_t label;
    double number = NAN;
    buffer_append(&text, name, strlen(name) + 1);
    if (value->kind == SPUR_KIND_STRING)
        buffer_append(&text, value->as.text, MIN(value->count, (uint32_t)LONGEST_VALUE_BYTES));
    else if (value->kind == SPUR_KIND_BOOL)
        buffer_puts(&text, value->as.u64 ? "true" : "false");
    else if (value->kind == SPUR_KIND_FLOAT)
        buffer_printf(&text, "%.15g", number = value->as.f64);
    else if (value->kind != SPUR_KIND_SIGNED && value->kind != SPUR_KIND_UNSIGNED)
        return buffer_free(&text), true;
    else if (value->type && value->type->labels &&
             (label = value_find_label(value, 0)) < value->type->labels->count)
        buffer_puts(&text, value->type->labels->items[label].name);
    else if (value->type && value->type->base == 16)
        buffer_printf(&text, "0x%" PRIX64, value->as.u64);
    else if (value->kind == SPUR_KIND_SIGNED)
        number = (double)value->as.i64, buffer_printf(&text, "%" PRId64, value->as.i64);
    else
        number = (double)value->as.u64, buffer_printf(&text, "%" PRIu64, value->as.u64);
    buffer_append(&text, "", 1);
    char *copy = text.failed ? NULL : malloc(text.size);
    if (copy)
        item->values[item->value_count++] = (struct field_value){
            memcpy(copy, text.data, text.size), copy + strlen(name) + 1, number, item->is_slow};
    buffer_free(&text);
    return copy;
}

static bool read_case(struct revisitor *base, size_t index, const struct event *event,
                      unsigned worker)
{
    struct reader *reader = (struct reader *)base;
    struct field_case *item = &reader->study->cases.items[index];
    struct decoding *decoding = &reader->decodings[worker];
    const struct event_class *class = event->class;
    struct spur_error error;
    uint32_t count = scope_size(class, SCOPE_PAYLOAD);
    if (!decoding_run_as(decoding, class, event, &error))
        return error.code != SPUR_ENOMEM;
    bool sound = (item->values = calloc(count + 1, sizeof *item->values));
    for (uint32_t i = 0; sound && i < count; i++)
        sound = add_value(item, class->scopes[SCOPE_PAYLOAD]->members[i].name,
                          &frame_payload(class, decoding->values)[i]);
    return sound;
}

bool field_study_read(struct field_study *study, struct revisitor revisitor)
{
    struct reader reader = {revisitor, .study = study};
    reader.base.visit = read_case;
    VECTOR_SORT(&study->cases, spans_compare_places);
    bool sound = spans_revisit(&reader.base, study->cases.items, study->cases.count,
                               sizeof *study->cases.items);
    for (size_t i = 0; i < MOST_THREADS; i++)
        decoding_free(&reader.decodings[i]);
    return sound;
}

/* Judging */

static int compare_values(const void *a, const void *b)
{
    const struct field_value *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    order = order ? order : COMPARE(isnan(left->number) != 0, isnan(right->number) != 0);
    order = order ? order : COMPARE(left->number, right->number);
    return order ? order : strcmp(left->text, right->text);
}

/* Takes a field's values in order, and the numbers of cases that are slow and that are not. */
static struct field_finding find_common_value(const struct field_value *values, size_t count,
                                              const size_t sizes[2])
{
    struct field_finding best = {values->name, .chance = 1};
    for (size_t first = 0, end; first < count; first = end) {
        size_t counts[2] = {0};
        for (end = first; end < count && strcmp(values[end].text, values[first].text) == 0; end++)
            counts[values[end].is_slow]++;
        double chance =
            counts[true] >= FEWEST_SLOW && 2 * counts[true] >= sizes[true] &&
                    counts[true] * sizes[false] >= 2 * counts[false] * sizes[true]
                ? chance_of_share(counts[true], sizes[true], counts[true] + counts[false],
                                  sizes[true] + sizes[false])
                : 1;
        if (chance < best.chance)
            best = (struct field_finding){values->name, values[first].text, counts[true],
                                          counts[false], .chance = chance};
    }
    return best;
}

static bool find_shift(const struct field_value *values, size_t count,
                       struct field_finding *finding)
{
    double *numbers = malloc(2 * count * sizeof *numbers);
    struct sample sides[2] = {{numbers, 0}, {numbers ? numbers + count : NULL, 0}};
    for (size_t i = 0; numbers && i < count; i++)
        if (isfinite(values[i].number))
            sides[values[i].is_slow].numbers[sides[values[i].is_slow].count++] = values[i].number;
    *finding = (struct field_finding){values->name, .chance = 1};
    if (sides[false].count && sides[true].count) {
        finding->slow_median = sample_quantile(sides[true], 0.5);
        finding->rest_median = sample_quantile(sides[false], 0.5);
        double low = fabs(finding->slow_median), high = fabs(finding->rest_median);
        if ((finding->slow_median > sample_quantile(sides[false], 0.9) ||
             finding->slow_median < sample_quantile(sides[false], 0.1)) &&
            MAX(low, high) >= 1.5 * MIN(low, high))
            finding->chance = chance_of_score(rank_score(sides[false], sides[true]));
    }
    free(numbers);
    return numbers;
}

static int compare_findings(const void *a, const void *b)
{
    const struct field_finding *left = a, *right = b;
    int order = COMPARE(left->chance, right->chance);
    return order ? order : strcmp(left->name, right->name);
}

bool field_study_find(struct field_study *study, uint32_t name, field_findings *findings)
{
    VECTOR(struct field_value) values = {0};
    size_t sizes[2] = {0};
    bool sound = true;
    for (const struct field_case *item = study->cases.items;
         item && item < study->cases.items + study->cases.count; item++) {
        sizes[item->is_slow] += item->span.name == name;
        for (size_t i = 0; sound && item->span.name == name && i < item->value_count; i++)
            sound = VECTOR_PUSH(&values, item->values[i]);
    }
    VECTOR_SORT(&values, compare_values);
    for (size_t first = 0, end; sound && first < values.count; first = end) {
        for (end = first;
             end < values.count && strcmp(values.items[end].name, values.items[first].name) == 0;)
            end++;
        struct field_finding finding = find_common_value(values.items + first, end - first, sizes);
        sound = (finding.chance <= MOST_CHANCE ||
                 find_shift(values.items + first, end - first, &finding)) &&
                (finding.chance > MOST_CHANCE || VECTOR_PUSH(findings, finding));
    }
    VECTOR_SORT(findings, compare_findings);
    findings->count = MIN(findings->count, (size_t)MOST_FINDINGS);
    VECTOR_FREE(&values);
    return sound;
}

void field_study_free(struct field_study *study)
{
    for (size_t i = 0; i < study->cases.count; i++) {
        for (size_t k = 0; k < study->cases.items[i].value_count; k++)
            free(study->cases.items[i].values[k].name);
        free(study->cases.items[i].values);
    }
    VECTOR_FREE(&study->cases);
}
