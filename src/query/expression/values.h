/* Between the model's values and the evaluator's. */
#ifndef SPUR_QUERY_EXPRESSION_VALUES_H
#define SPUR_QUERY_EXPRESSION_VALUES_H

#include "query/expression/bind.h"

/* `is_loose`: it has no declared type, so text that spells something compares as that. */
static ALWAYS_INLINE struct filter_value filter_value_of(const struct spur_value *value,
                                                         bool is_loose)
{
    static const uint8_t kinds[] = {
        [SPUR_KIND_NULL] = FILTER_MISSING,      [SPUR_KIND_BOOL] = FILTER_UNSIGNED,
        [SPUR_KIND_UNSIGNED] = FILTER_UNSIGNED, [SPUR_KIND_SIGNED] = FILTER_SIGNED,
        [SPUR_KIND_FLOAT] = FILTER_FLOAT,       [SPUR_KIND_STRING] = FILTER_TEXT,
        [SPUR_KIND_BLOB] = FILTER_OTHER,        [SPUR_KIND_WIDE_INTEGER] = FILTER_OTHER,
        [SPUR_KIND_STRUCT] = FILTER_OTHER,      [SPUR_KIND_ARRAY] = FILTER_OTHER,
        [SPUR_KIND_VARIANT] = FILTER_OTHER};
    bool defers = is_loose || value->kind > SPUR_KIND_STRING || value->type->labels;
    return (struct filter_value){
        kinds[value->kind], is_loose,        defers, value->kind == SPUR_KIND_BOOL,
        value->count,       {value->as.u64}, value};
}

/* For all but a plain value at its place. */
struct filter_value load_slowly(const struct load *load, const struct event *event,
                                const struct spur_value *frame);

struct filter_value load_from_state(const struct load *load, const struct event *event,
                                    const struct spur_value *frame);

/* As filter_host.compare: labels, wide integers, bytes, and MODMED's rules of equality. */
bool values_compare(enum filter_code code, const struct filter_value *a,
                    const struct filter_value *b);

/* The value as the model has it. It may point into the result of an expression. */
struct spur_value value_of_result(const struct filter_value *result);

/* The number that it is or, if it has no declared type, spells; else a missing value. */
struct filter_value result_as_number(const struct filter_value *result);

/* Appends bytes that are the same for results that look the same. */
void result_put_key(const struct filter_value *result, struct buffer *out);

/* The same for results that are equal by MODMED's rules. */
void result_put_loose_key(const struct filter_value *result, struct buffer *out);

/* Turns text into the boolean or the number of up to 64 bits that it spells, if any. */
struct filter_value result_as_spelt(const struct filter_value *result);

#endif
