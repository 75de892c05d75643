/* An event on its way to one session, and whether a condition of conditions.h holds for it. */
#ifndef SPUR_TRACER_LINUX_DELIVERY_H
#define SPUR_TRACER_LINUX_DELIVERY_H

#include <string.h>

#include "tracer/core/filter.h"
#include "tracer/linux/conditions.h"
#include "tracer/linux/context.h"
#include "tracer/linux/naming.h"
#include "tracer/linux/sequence.h"

struct delivery {
    const struct spur_site *site;
    const struct payload *payload;
    uint32_t span_id;
    struct attachment *attachment;
    struct context_values contexts;
    /* Of a span's begin that is tested at its end; else 0. */
    uint32_t thread_id;
    uint64_t duration_ns;
};

#define LOAD_AS(type, member, value_kind)                                          \
    do {                                                                           \
        type number;                                                               \
        memcpy(&number, data, sizeof number);                                      \
        *value = (struct filter_value){.kind = (value_kind), .as.member = number}; \
    } while (0)

SPUR_HOT_INLINE void load_scalar(const char *data, uint8_t scalar, struct filter_value *value)
{
    switch (scalar) {
    case SPUR_SCALAR_U16:
    case SPUR_SCALAR_X16:
        LOAD_AS(uint16_t, u64, FILTER_UNSIGNED);
        break;
    case SPUR_SCALAR_U32:
    case SPUR_SCALAR_X32:
        LOAD_AS(uint32_t, u64, FILTER_UNSIGNED);
        break;
    case SPUR_SCALAR_U64:
    case SPUR_SCALAR_X64:
        LOAD_AS(uint64_t, u64, FILTER_UNSIGNED);
        break;
    case SPUR_SCALAR_I8:
        LOAD_AS(int8_t, i64, FILTER_SIGNED); /* NOLINT(bugprone-signed-char-misuse): a number */
        break;
    case SPUR_SCALAR_I16:
        LOAD_AS(int16_t, i64, FILTER_SIGNED);
        break;
    case SPUR_SCALAR_I32:
        LOAD_AS(int32_t, i64, FILTER_SIGNED);
        break;
    case SPUR_SCALAR_I64:
        LOAD_AS(int64_t, i64, FILTER_SIGNED);
        break;
    case SPUR_SCALAR_F32:
        LOAD_AS(float, f64, FILTER_FLOAT);
        break;
    case SPUR_SCALAR_F64:
        LOAD_AS(double, f64, FILTER_FLOAT);
        break;
    default:
        LOAD_AS(uint8_t, u64, FILTER_UNSIGNED);
    }
}

static inline void divide_fixed_point(struct filter_value *value, unsigned fraction_bits)
{
    double whole = value->kind == FILTER_SIGNED ? (double)value->as.i64 : (double)value->as.u64;
    *value = (struct filter_value){.kind = FILTER_FLOAT,
                                   .as.f64 = whole / 2 /
                                             (double)(UINT64_C(1) << (fraction_bits - 1) % 64)};
}

SPUR_HOT_INLINE void load_field(const struct payload *payload, union value_address address,
                                struct filter_value *value)
{
    if (address.source <= SOURCE_FIXED_POINT) {
        load_scalar((const char *)payload->words + address.position, address.scalar, value);
        if (SPUR_RARELY(address.source == SOURCE_FIXED_POINT))
            divide_fixed_point(value, address.fraction_bits);
        return;
    }
    const struct spur_insert *insert = &payload->inserts[address.insert];
    size_t element_bytes = scalar_bytes(address.scalar);
    if (address.source == SOURCE_ELEMENT &&
        (uint64_t)address.position * element_bytes < insert->size_bytes) {
        load_scalar((const char *)insert->data + address.position * element_bytes, address.scalar,
                    value);
        return;
    }
    size_t size = address.source == SOURCE_TEXT && insert->size_bytes
                      ? strnlen(insert->data, insert->size_bytes)
                      : insert->size_bytes;
    *value = (struct filter_value){.kind = address.source == SOURCE_ELEMENT ? FILTER_MISSING
                                                                            : FILTER_TEXT,
                                   .size = size,
                                   .as.text = insert->data};
}

SPUR_OUT_OF_LINE struct filter_value load_context(struct delivery *delivery,
                                                  union value_address address)
{
    struct filter_value value = {.kind = FILTER_SIGNED};
    if (address.source == SOURCE_DURATION)
        return (struct filter_value){.kind = FILTER_UNSIGNED, .as.u64 = delivery->duration_ns};
    naming_identify(delivery->attachment);
    if (address.source == SOURCE_CONTEXT) {
        value.as.u64 =
            spur_context_get(&delivery->contexts, delivery->attachment, address.position);
        if (address.position != CONTEXT_THREAD_NAME)
            return value;
        return (struct filter_value){
            .kind = FILTER_TEXT, .size = value.as.u64, .as.text = delivery->contexts.thread_name};
    }
    uint32_t cpu =
        delivery->attachment->session.settings.is_per_thread ? MOST_CPUS : sequence_cpu();
    value.as.i64 = address.source == SOURCE_PROCESS ? spur_thread.process_id
                   : address.source == SOURCE_THREAD
                       ? (int32_t)(delivery->thread_id ? delivery->thread_id : spur_thread.id)
                   : cpu < MOST_CPUS ? (int32_t)cpu
                                     : RING_NO_CPU;
    return value;
}

SPUR_HOT_INLINE void load_value(const void *context, uint64_t argument, struct filter_value *value)
{
    struct delivery *delivery = (struct delivery *)context;
    union value_address address = {argument};
    if (address.source <= SOURCE_TEXT)
        load_field(delivery->payload, address, value);
    else
        *value = load_context(delivery, address);
}

SPUR_HOT_INLINE const struct filter_op *ops_of(const struct conditions *conditions,
                                               const struct condition *condition)
{
    return (const struct filter_op *)((const char *)conditions + condition->ops_offset);
}

/* A test is any steps of arithmetic with constants, and then a comparison with one. */
SPUR_OUT_OF_LINE bool passes_any_test(const struct payload *payload, union value_address address,
                                      const struct filter_op *test, const char *pool)
{
    struct filter_value field;
    load_field(payload, address, &field);
    for (;; test++) {
        struct filter_value constant = filter_constant(test, pool);
        if (test->code <= FILTER_MATCH)
            return filter_compare(test->code, &field, &constant);
        filter_apply_slowly(test->code, &field, &constant, NULL);
    }
}

/* Stays in registers for as long as every number is a natural one. */
SPUR_OUT_OF_LINE bool passes_arithmetic(const struct payload *payload, union value_address address,
                                        const struct filter_op *test, const char *pool)
{
    struct filter_value field;
    load_scalar((const char *)payload->words + address.position, address.scalar, &field);
    bool is_natural = filter_is_integer(&field) && !filter_is_negative(&field);
    uint64_t number = field.as.u64;
    for (const struct filter_op *op = test; is_natural && op->kind == FILTER_UNSIGNED; op++) {
        if (op->code < FILTER_MATCH)
            return filter_holds(op->code, filter_order_naturals(number, op->argument));
        is_natural = filter_work_on_naturals(op->code, number, op->argument, &number);
    }
    return passes_any_test(payload, address, test, pool);
}

SPUR_OUT_OF_LINE bool passes_glob(const struct spur_insert *string, const struct filter_op *test,
                                  const char *pool)
{
    return glob_matches(pool + test->argument, test->size, string->data, string->size_bytes);
}

SPUR_HOT_INLINE bool passes_test(const struct payload *payload, union value_address address,
                                 const struct filter_op *test, const char *pool)
{
    if (SPUR_RARELY(test->code >= FILTER_EQUAL)) {
        if (address.source == SOURCE_WORDS)
            return passes_arithmetic(payload, address, test, pool);
        if (address.source != SOURCE_STRING || test->kind != FILTER_TEXT)
            return passes_any_test(payload, address, test, pool);
        const struct spur_insert *string = &payload->inserts[address.insert];
        if (test->code <= FILTER_UNEQUAL && string->size_bytes != test->size)
            return test->code == FILTER_UNEQUAL;
        return test->code == FILTER_MATCH ? passes_glob(string, test, pool)
                                          : passes_any_test(payload, address, test, pool);
    }
    struct filter_value field;
    load_scalar((const char *)payload->words + address.position, address.scalar, &field);
    uint64_t range[2];
    memcpy(range, pool + test->argument, sizeof range);
    return (field.as.u64 - range[0] <= range[1]) == (test->code == FILTER_WITHIN);
}

/* The commonest conditions need no stack. */
SPUR_HOT_INLINE bool holds_simply(const struct payload *payload,
                                  const struct conditions *conditions,
                                  const struct condition *condition)
{
    for (const struct filter_op *op = ops_of(conditions, condition);; op++) {
        union value_address address = {op++->argument};
        bool truth =
            passes_test(payload, address, op, (const char *)conditions + condition->pool_offset);
        while (op->code > FILTER_MATCH)
            op++;
        for (op++; op->code == (truth ? FILTER_OR_ELSE : FILTER_AND_THEN);)
            op += 1 + op->size;
        if (op->code == FILTER_END)
            return truth;
    }
}

static inline bool holds(struct delivery *delivery, const struct conditions *conditions,
                         const struct condition *condition)
{
    if (condition->is_simple)
        return holds_simply(delivery->payload, conditions, condition);
    struct filter_value result =
        filter_run(ops_of(conditions, condition), (const char *)conditions + condition->pool_offset,
                   (struct filter_host){.load = load_value, .context = delivery});
    return filter_is_true(&result);
}

#endif
