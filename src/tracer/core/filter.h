/*
 * Evaluates a compiled expression, in the reader and in a traced program alike. It needs no libc
 * and no memory but a little stack, and its programs hold no pointers, so they can lie in shared
 * memory.
 *
 * A program is a list of operations on a stack, which only ever jump forward, and a pool of texts
 * and ranges. Integers are exact from -2^63 to 2^64 - 1; a result outside that becomes a float.
 * Whatever has no result, such as text plus a number, is missing, and a comparison with that is
 * false.
 */
#ifndef SPUR_TRACER_CORE_FILTER_H
#define SPUR_TRACER_CORE_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tracer/core/glob.h"
#include "tracer/core/hints.h"

enum {
    FILTER_STACK = 32 /* no program needs more */
};

enum filter_kind {
    FILTER_MISSING,
    FILTER_UNSIGNED,
    FILTER_SIGNED, /* it may be positive too */
    FILTER_FLOAT,
    FILTER_TEXT,
    FILTER_OTHER, /* only the host can compare it */
};

struct filter_value {
    uint8_t kind;
    bool is_loose; /* for the host */
    bool defers;   /* the host compares it, unless it and the other are both numbers */
    bool is_truth; /* 0 or 1, from a comparison */
    uint32_t size; /* of text */
    union {
        uint64_t u64;
        int64_t i64;
        double f64;
        const char *text;
    } as;
    const void *origin; /* the host's own */
};

enum filter_code {
    FILTER_END,
    FILTER_CONSTANT,
    FILTER_LOAD, /* the host's value number `argument` */
    /* These jump `size` operations ahead if the top settles the result, and else drop it. */
    FILTER_AND_THEN,
    FILTER_OR_ELSE,
    FILTER_TRUTH,
    FILTER_NOT,
    FILTER_NEGATE,
    FILTER_COMPLEMENT,
    /* `size` pairs of a lowest value and a width, each of 64 bits, at `argument` in the pool. */
    FILTER_WITHIN,
    FILTER_OUTSIDE,

    /* The rest take two values. With has_constant, the second is in the operation. */
    FILTER_EQUAL,
    FILTER_UNEQUAL,
    FILTER_LESS,
    FILTER_AT_MOST,
    FILTER_GREATER,
    FILTER_AT_LEAST,
    FILTER_MATCH,
    FILTER_ADD,
    FILTER_SUBTRACT,
    FILTER_MULTIPLY,
    FILTER_DIVIDE,
    FILTER_REMAINDER,
    FILTER_BIT_AND,
    FILTER_BIT_OR,
    FILTER_BIT_XOR,
    FILTER_SHIFT_LEFT,
    FILTER_SHIFT_RIGHT,
};

/* A constant is a kind, and its bits in `argument`; or `size` bytes of text there in the pool. */
struct filter_op {
    uint8_t code;
    uint8_t kind;
    bool has_constant;
    bool is_truth;
    uint32_t size;
    uint64_t argument;
};

typedef bool filter_comparer(enum filter_code code, const struct filter_value *a,
                             const struct filter_value *b);

/* Pass constants for the functions, and they are inlined. */
struct filter_host {
    void (*load)(const void *context, uint64_t number, struct filter_value *value);
    filter_comparer *compare; /* for values that defer; NULL if none does */
    const void *context;
};

enum filter_order {
    FILTER_BELOW = 1,
    FILTER_SAME = 2,
    FILTER_ABOVE = 4,
    FILTER_APART = 8, /* different, and in no order */
};

static inline bool filter_is_integer(const struct filter_value *value)
{
    return value->kind == FILTER_UNSIGNED || value->kind == FILTER_SIGNED;
}

static inline bool filter_is_number(const struct filter_value *value)
{
    return value->kind >= FILTER_UNSIGNED && value->kind <= FILTER_FLOAT;
}

static inline bool filter_is_negative(const struct filter_value *integer)
{
    return integer->kind == FILTER_SIGNED && integer->as.i64 < 0;
}

static inline bool filter_is_true(const struct filter_value *value)
{
    if (filter_is_integer(value))
        return value->as.u64 != 0;
    return value->kind == FILTER_FLOAT  ? value->as.f64 != 0
           : value->kind == FILTER_TEXT ? value->size != 0
                                        : value->kind != FILTER_MISSING;
}

static inline double filter_to_double(const struct filter_value *number)
{
    return number->kind == FILTER_FLOAT    ? number->as.f64
           : number->kind == FILTER_SIGNED ? (double)number->as.i64
                                           : (double)number->as.u64;
}

static inline struct filter_value filter_truth(bool truth)
{
    return (struct filter_value){.kind = FILTER_UNSIGNED, .is_truth = true, .as.u64 = truth};
}

static inline struct filter_value filter_float(double number)
{
    return (struct filter_value){.kind = FILTER_FLOAT, .as.f64 = number};
}

/* Whether a comparison holds for two values in that order. */
static inline bool filter_holds(enum filter_code code, enum filter_order order)
{
    static const uint8_t orders[] = {FILTER_SAME,  FILTER_BELOW | FILTER_ABOVE | FILTER_APART,
                                     FILTER_BELOW, FILTER_BELOW | FILTER_SAME,
                                     FILTER_ABOVE, FILTER_ABOVE | FILTER_SAME};
    return orders[code - FILTER_EQUAL] & order;
}

static inline enum filter_order filter_order_naturals(uint64_t a, uint64_t b)
{
    return (enum filter_order)(1 << ((a >= b) + (a > b)));
}

static inline enum filter_order filter_order_integers(const struct filter_value *a,
                                                      const struct filter_value *b)
{
    if (filter_is_negative(a) != filter_is_negative(b))
        return filter_is_negative(a) ? FILTER_BELOW : FILTER_ABOVE;
    return filter_order_naturals(a->as.u64, b->as.u64);
}

/* A float that ties with an integer may do so only because the integer was rounded. */
static inline enum filter_order filter_order_numbers(const struct filter_value *a,
                                                     const struct filter_value *b)
{
    double left = filter_to_double(a), right = filter_to_double(b);
    if (left != right)
        return left < right ? FILTER_BELOW : left > right ? FILTER_ABOVE : FILTER_APART;
    if (a->kind == FILTER_FLOAT && b->kind == FILTER_FLOAT)
        return FILTER_SAME;
    if (left >= 0x1p64 && (a->kind == FILTER_FLOAT || b->kind == FILTER_FLOAT))
        return a->kind == FILTER_FLOAT ? FILTER_ABOVE : FILTER_BELOW;
    struct filter_value whole = {.kind = left < 0 ? FILTER_SIGNED : FILTER_UNSIGNED};
    if (a->kind == FILTER_FLOAT || b->kind == FILTER_FLOAT)
        whole.as.u64 = left < 0 ? (uint64_t)(int64_t)left : (uint64_t)left;
    return filter_order_integers(a->kind == FILTER_FLOAT ? &whole : a,
                                 b->kind == FILTER_FLOAT ? &whole : b);
}

static inline enum filter_order filter_order_texts(const struct filter_value *a,
                                                   const struct filter_value *b)
{
    for (uint32_t i = 0; i < a->size && i < b->size; i++)
        if (a->as.text[i] != b->as.text[i])
            return (uint8_t)a->as.text[i] < (uint8_t)b->as.text[i] ? FILTER_BELOW : FILTER_ABOVE;
    return a->size < b->size ? FILTER_BELOW : a->size > b->size ? FILTER_ABOVE : FILTER_SAME;
}

/* Without the host's rules. */
static inline bool filter_compare(enum filter_code code, const struct filter_value *a,
                                  const struct filter_value *b)
{
    bool are_texts = a->kind == FILTER_TEXT && b->kind == FILTER_TEXT;
    if (a->kind == FILTER_MISSING || b->kind == FILTER_MISSING)
        return false;
    if (code == FILTER_MATCH)
        return are_texts && glob_matches(b->as.text, b->size, a->as.text, a->size);
    return filter_holds(code, are_texts ? filter_order_texts(a, b)
                              : filter_is_number(a) && filter_is_number(b)
                                  ? filter_order_numbers(a, b)
                                  : FILTER_APART);
}

static inline uint64_t filter_magnitude(const struct filter_value *integer)
{
    return filter_is_negative(integer) ? -integer->as.u64 : integer->as.u64;
}

static inline struct filter_value filter_integer(bool is_negative, uint64_t magnitude)
{
    if (is_negative && magnitude > UINT64_C(1) << 63)
        return filter_float(-(double)magnitude);
    return (struct filter_value){.kind = is_negative ? FILTER_SIGNED : FILTER_UNSIGNED,
                                 .as.u64 = is_negative ? -magnitude : magnitude};
}

static inline struct filter_value filter_work_on_bits(enum filter_code code,
                                                      const struct filter_value *a,
                                                      const struct filter_value *b)
{
    uint64_t left = a->as.u64, right = b->as.u64, fill = -(uint64_t)filter_is_negative(a);
    struct filter_value result = {.kind = FILTER_UNSIGNED};
    bool left_sign = filter_is_negative(a), right_sign = filter_is_negative(b), sign = left_sign;
    if (code == FILTER_BIT_AND) {
        result.as.u64 = left & right;
        sign = left_sign && right_sign;
    } else if (code == FILTER_BIT_OR) {
        result.as.u64 = left | right;
        sign = left_sign || right_sign;
    } else if (code == FILTER_BIT_XOR) {
        result.as.u64 = left ^ right;
        sign = left_sign != right_sign;
    } else if (right > 63) {
        result.kind = FILTER_MISSING;
    } else {
        result.as.u64 = code == FILTER_SHIFT_LEFT ? left << right : ((left ^ fill) >> right) ^ fill;
    }
    if (sign && result.kind)
        result.kind = FILTER_SIGNED;
    return result;
}

/* False if the result is too large for an integer. */
static inline bool filter_work_on_integers(enum filter_code code, const struct filter_value *a,
                                           const struct filter_value *b,
                                           struct filter_value *result)
{
    uint64_t left = filter_magnitude(a), right = filter_magnitude(b), magnitude;
    bool left_sign = filter_is_negative(a),
         right_sign = filter_is_negative(b) != (code == FILTER_SUBTRACT);
    bool sign = left_sign != right_sign;
    if (code == FILTER_MULTIPLY) {
        if (__builtin_mul_overflow(left, right, &magnitude))
            return false;
    } else if (code >= FILTER_DIVIDE) {
        if (right == 0)
            return true;
        magnitude = code == FILTER_DIVIDE ? left / right : left % right;
        sign = code == FILTER_DIVIDE ? sign : left_sign;
    } else if (sign) {
        magnitude = left > right ? left - right : right - left;
        sign = left > right ? left_sign : right_sign;
    } else {
        if (__builtin_add_overflow(left, right, &magnitude))
            return false;
        sign = left_sign;
    }
    *result = filter_integer(sign, magnitude);
    return true;
}

static inline struct filter_value
filter_work_out(enum filter_code code, const struct filter_value *a, const struct filter_value *b)
{
    struct filter_value result = {.kind = FILTER_MISSING};
    if (filter_is_integer(a) && filter_is_integer(b)) {
        if (code >= FILTER_BIT_AND)
            return filter_work_on_bits(code, a, b);
        if (filter_work_on_integers(code, a, b, &result))
            return result;
    }
    if (!filter_is_number(a) || !filter_is_number(b) || code > FILTER_DIVIDE)
        return result;
    double left = filter_to_double(a), right = filter_to_double(b);
    if (code == FILTER_DIVIDE)
        return right == 0 ? result : filter_float(left / right);
    return filter_float(code == FILTER_ADD        ? left + right
                        : code == FILTER_SUBTRACT ? left - right
                                                  : left * right);
}

static inline struct filter_value filter_constant(const struct filter_op *op, const char *pool)
{
    struct filter_value value = {
        .kind = op->kind, .is_truth = op->is_truth, .size = op->size, .as.u64 = op->argument};
    if (op->kind == FILTER_TEXT)
        value.as.text = pool + op->argument;
    return value;
}

/*
 * The stack is worked on in place, a member at a time. A copy of a whole value would load 16 bytes
 * that were just stored in narrower pieces, and the processor stalls on that.
 */
SPUR_HOT_INLINE void filter_set_unsigned(struct filter_value *value, uint64_t number, bool is_truth)
{
    value->kind = FILTER_UNSIGNED;
    value->defers = false;
    value->is_truth = is_truth;
    value->size = 0;
    value->as.u64 = number;
    value->origin = NULL;
}

/* For two integers that are not negative. False if the result may be anything else. */
SPUR_HOT_INLINE bool filter_work_on_naturals(enum filter_code code, uint64_t left, uint64_t right,
                                             uint64_t *result)
{
    switch (code) {
    case FILTER_ADD:
        return !__builtin_add_overflow(left, right, result);
    case FILTER_SUBTRACT:
        *result = left - right;
        return left > right;
    case FILTER_MULTIPLY:
        return !__builtin_mul_overflow(left, right, result);
    case FILTER_DIVIDE:
    case FILTER_REMAINDER:
        if (right == 0)
            return false;
        *result = code == FILTER_DIVIDE ? left / right : left % right;
        return true;
    case FILTER_BIT_AND:
        *result = left & right;
        return true;
    case FILTER_SHIFT_RIGHT:
        *result = left >> (right & 63);
        return right <= 63;
    default:
        return false;
    }
}

static __attribute__((noinline, unused)) void filter_apply_slowly(enum filter_code code,
                                                                  struct filter_value *a,
                                                                  const struct filter_value *b,
                                                                  filter_comparer *compare)
{
    if (code > FILTER_MATCH) {
        *a = filter_work_out(code, a, b);
        return;
    }
    bool defers = compare && (a->defers || b->defers) && a->kind && b->kind;
    filter_set_unsigned(a, defers ? compare(code, a, b) : filter_compare(code, a, b), true);
}

static inline struct filter_value filter_work_on_any_two(enum filter_code code,
                                                         struct filter_value a,
                                                         struct filter_value b,
                                                         filter_comparer *compare)
{
    filter_apply_slowly(code, &a, &b, compare);
    return a;
}

SPUR_HOT_INLINE bool filter_test_ranges(const struct filter_op *op, const char *pool,
                                        const struct filter_value *value)
{
    bool is_within = false;
    for (uint32_t i = 0; i < op->size && !is_within; i++) {
        uint64_t range[2];
        __builtin_memcpy(range, pool + op->argument + i * sizeof range, sizeof range);
        is_within = value->as.u64 - range[0] <= range[1];
    }
    return filter_is_integer(value) && is_within == (op->code == FILTER_WITHIN);
}

static inline struct filter_value filter_work_on_one(const struct filter_op *op, const char *pool,
                                                     struct filter_value value)
{
    const struct filter_value zero = {.kind = FILTER_UNSIGNED},
                              ones = {.kind = FILTER_SIGNED, .as.i64 = -1};
    if (op->code == FILTER_NEGATE)
        return filter_work_on_any_two(FILTER_SUBTRACT, zero, value, NULL);
    if (op->code == FILTER_COMPLEMENT)
        return filter_work_on_any_two(FILTER_BIT_XOR, value, ones, NULL);
    return filter_truth(filter_test_ranges(op, pool, &value));
}

/* The usual cases, with the result in place of a. False if it is none of them. */
SPUR_HOT_INLINE bool filter_apply_quickly(enum filter_code code, struct filter_value *a,
                                          const struct filter_value *b)
{
    uint64_t result;
    if (filter_is_integer(a) && filter_is_integer(b)) {
        if (code < FILTER_MATCH)
            result = filter_holds(code, filter_order_integers(a, b));
        else if (filter_is_negative(a) || filter_is_negative(b) ||
                 !filter_work_on_naturals(code, a->as.u64, b->as.u64, &result))
            return false;
    } else if (code <= FILTER_UNEQUAL && a->kind == FILTER_TEXT && b->kind == FILTER_TEXT &&
               a->size != b->size && !a->defers && !b->defers) {
        result = code == FILTER_UNEQUAL;
    } else {
        return false;
    }
    filter_set_unsigned(a, result, code < FILTER_MATCH);
    return true;
}

/* Text in the result points into the pool, or to what the host loaded. */
SPUR_HOT_INLINE struct filter_value filter_run(const struct filter_op *op, const char *pool,
                                               struct filter_host host)
{
    /* One more below the first value, and one above the last for an operation's constant. */
    struct filter_value stack[FILTER_STACK + 2], *top = stack;
    *top = (struct filter_value){.kind = FILTER_MISSING};
    for (;; op++) {
        if (op->code == FILTER_LOAD) {
            host.load(host.context, op->argument, ++top);
        } else if (op->code >= FILTER_EQUAL && op->has_constant) {
            struct filter_value constant = filter_constant(op, pool);
            if (filter_apply_quickly(op->code, top, &constant))
                continue;
            top[1] = filter_constant(op, pool);
            filter_apply_slowly(op->code, top, top + 1, host.compare);
        } else if (op->code >= FILTER_EQUAL) {
            top--;
            if (!filter_apply_quickly(op->code, top, top + 1))
                filter_apply_slowly(op->code, top, top + 1, host.compare);
        } else if (op->code == FILTER_END) {
            return *top;
        } else if (op->code == FILTER_CONSTANT) {
            *++top = filter_constant(op, pool);
        } else if (op->code >= FILTER_WITHIN) {
            filter_set_unsigned(top, filter_test_ranges(op, pool, top), true);
        } else if (op->code >= FILTER_NEGATE) {
            *top = filter_work_on_one(op, pool, *top);
        } else if (op->code >= FILTER_TRUTH) {
            filter_set_unsigned(top, filter_is_true(top) == (op->code == FILTER_TRUTH), true);
        } else if (filter_is_true(top) == (op->code == FILTER_OR_ELSE)) {
            filter_set_unsigned(top, op->code == FILTER_OR_ELSE, true);
            op += op->size;
        } else {
            top--;
        }
    }
}

#endif
