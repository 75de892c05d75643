#include "record/kernel/condition.h"

#include <inttypes.h>

#include "record/compiler.h"

enum operand_kind {
    OPERAND_CPU,
    OPERAND_PROCESS,
    OPERAND_THREAD,
    OPERAND_MODE,
    OPERAND_FIELD,
    OPERAND_COUNT, /* of a sequence */
    OPERAND_ELEMENT,
    OPERAND_ARRAY,
};

struct operand {
    enum operand_kind kind;
    uint32_t field;
    uint32_t element;
};

/* The members are in the order of compiler_model_class(). */
static struct operand find_operand(const struct kernel_format *format, const struct load *load)
{
    if (load->place.in_packet)
        return (struct operand){.kind = load->place.index ? OPERAND_PROCESS : OPERAND_CPU};
    uint32_t member = 1;
    for (uint32_t i = 0; i < format->class.field_count; i++) {
        const struct spur_site_field *field = &format->class.fields[i];
        if (field_is_counted(field) && ++member == load->place.index)
            return (struct operand){OPERAND_COUNT, i, 0};
        if (++member != load->place.index)
            continue;
        if (field->shape < SPUR_SHAPE_ARRAY)
            return (struct operand){OPERAND_FIELD, i, 0};
        return load->step_count ? (struct operand){OPERAND_ELEMENT, i, load->steps->index}
                                : (struct operand){OPERAND_ARRAY, i, 0};
    }
    return (struct operand){.kind = load->place.index ? OPERAND_MODE : OPERAND_THREAD};
}

static bool constant_holds(const struct binding *binding)
{
    struct filter_value value = filter_constant(binding->ops, binding->pool);
    return filter_is_true(&value);
}

bool condition_bind(struct kernel_condition *condition, const struct expression *expression,
                    const struct kernel_format *format, const struct settings *settings,
                    struct arena *arena)
{
    struct binding *binding = &condition->binding;
    *condition =
        (struct kernel_condition){.kind = CONDITION_TESTED,
                                  .format = format,
                                  .expression = expression,
                                  .class = compiler_model_class(settings, &format->class, arena)};
    if (!condition->class || !expression_bind(expression, condition->class, arena, binding))
        return false;
    if (binding_is_constant(binding)) {
        condition->kind = constant_holds(binding) ? CONDITION_ALWAYS : CONDITION_NEVER;
        return true;
    }
    struct operand *operands = ARENA_ARRAY(arena, struct operand, binding->load_count);
    for (uint32_t i = 0; operands && i < binding->load_count; i++)
        if ((operands[i] = find_operand(format, &binding->loads[i])).kind == OPERAND_ARRAY)
            condition->kind = CONDITION_BEYOND_RECORDER;
    return (condition->operands = operands);
}

/* In the recorder */

static struct filter_value load_integer(const char *from, uint8_t scalar)
{
    size_t size_bytes = scalar_bytes(scalar);
    unsigned spare_bits = 64 - 8 * size_bytes;
    uint64_t bits = 0;
    memcpy(&bits, from, size_bytes);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        bits <<= spare_bits;
    return scalar_is_signed(scalar)
               ? (struct filter_value){.kind = FILTER_SIGNED, .as.i64 = (int64_t)bits >> spare_bits}
               : (struct filter_value){.kind = FILTER_UNSIGNED, .as.u64 = bits >> spare_bits};
}

struct test {
    const struct kernel_condition *condition;
    const struct kernel_sample *sample;
};

static void load_operand(const void *context, uint64_t number, struct filter_value *value)
{
    const struct test *test = context;
    const struct kernel_sample *sample = test->sample;
    struct operand operand = test->condition->operands[number];
    if (operand.kind < OPERAND_FIELD) {
        const int32_t owners[] = {sample->cpu, KERNEL_NO_PROCESS, sample->thread_id, sample->mode};
        *value = (struct filter_value){.kind = operand.kind == OPERAND_MODE ? FILTER_UNSIGNED
                                                                            : FILTER_SIGNED,
                                       .as.i64 = owners[operand.kind]};
        return;
    }
    const struct spur_site_field *field = &test->condition->format->class.fields[operand.field];
    struct field_extent extent = sample->extents[operand.field];
    const char *from = sample->payload + extent.offset_bytes;
    size_t element_bytes = scalar_bytes(field->scalar), count = extent.size_bytes / element_bytes;
    if (field->shape == SPUR_SHAPE_STRING)
        *value =
            (struct filter_value){.kind = FILTER_TEXT, .size = extent.size_bytes, .as.text = from};
    else if (operand.kind == OPERAND_COUNT)
        *value = filter_integer(false, count);
    else if (operand.element < count)
        *value = load_integer(from + operand.element * element_bytes, field->scalar);
    else
        *value = (struct filter_value){.kind = FILTER_MISSING};
}

bool condition_holds(const struct kernel_condition *condition, const struct kernel_sample *sample)
{
    struct filter_value value =
        filter_run(condition->binding.ops, condition->binding.pool,
                   (struct filter_host){load_operand, NULL, &(struct test){condition, sample}});
    return filter_is_true(&value);
}

/* In the kernel */

/* A filter's text, or one of these two, which are told by their addresses. */
static const char passes_all[] = "", passes_none[] = "";

static const char *const comparisons[] = {"==", "!=", "<", "<=", ">", ">=", "~"};

enum {
    MOST_TEXT_BYTES = 255
};

struct translation {
    const struct kernel_condition *condition;
    struct arena *arena;
    bool is_whole;
};

/*
 * The kernel has no escapes. It gives meanings of its own to a glob that starts with "!" or a
 * digit, and matches the end of one against the end of the field's room. A plain prefix is safe.
 */
static const char *translate_text(struct arena *arena, const struct field_source *source,
                                  enum filter_code code, const struct filter_value *value)
{
    size_t room_bytes = source->location == LOCATION_FIXED ? source->size_bytes : MOST_TEXT_BYTES;
    if (value->kind != FILTER_TEXT || !value->size || source->location == LOCATION_REST ||
        value->size >= MIN(room_bytes, MOST_TEXT_BYTES) ||
        (code > FILTER_UNEQUAL && code != FILTER_MATCH))
        return NULL;
    const char *text = value->as.text;
    for (size_t i = 0; i < value->size; i++)
        if (strchr(code == FILTER_MATCH ? "\"'\n\\?[*" : "\"'\n\\", text[i]) &&
            !(text[i] == '*' && i && i == value->size - 1))
            return NULL;
    if (code == FILTER_MATCH && strchr("!0123456789", *text))
        return NULL;
    return arena_printf(arena, "%s %s \"%.*s\"", source->name, comparisons[code - FILTER_EQUAL],
                        (int)value->size, text);
}

static uint64_t highest_of(uint8_t scalar)
{
    return UINT64_MAX >> (64 - 8 * scalar_bytes(scalar) + scalar_is_signed(scalar));
}

/* The kernel cuts a constant down to the field's type, so it must be within that. */
static const char *translate_integer(struct arena *arena, const struct field_source *source,
                                     uint8_t scalar, enum filter_code code,
                                     const struct filter_value *value)
{
    if (!filter_is_integer(value) || (code > FILTER_AT_LEAST && code != FILTER_BIT_AND))
        return NULL;
    bool is_negative = filter_is_negative(value);
    if (filter_magnitude(value) - is_negative > highest_of(scalar) ||
        (is_negative && (!scalar_is_signed(scalar) || source->is_register)))
        return NULL;
    return arena_printf(arena, "%s %s %s%" PRIu64, source->name,
                        code == FILTER_BIT_AND ? "&" : comparisons[code - FILTER_EQUAL],
                        is_negative ? "-" : "", filter_magnitude(value));
}

/* Takes a value alone, or one operation on it and a constant. NULL for anything else. */
static const char *translate_test(const struct translation *translation,
                                  const struct binding *binding, bool is_negated)
{
    static const struct filter_op nonzero = {
        .code = FILTER_UNEQUAL, .kind = FILTER_UNSIGNED, .has_constant = true};
    const struct filter_op *op = binding->op_count == 2 ? &nonzero : &binding->ops[1];
    if (binding->ops->code != FILTER_LOAD || binding->op_count > 3 || op->code < FILTER_EQUAL ||
        !op->has_constant)
        return NULL;
    const struct kernel_format *format = translation->condition->format;
    struct operand operand = find_operand(format, &binding->loads[binding->ops->argument]);
    struct spur_site_field field = {.scalar = SPUR_SCALAR_I32};
    struct field_source source = {.name = operand.kind == OPERAND_CPU ? "CPU" : "common_pid"};
    if (operand.kind == OPERAND_FIELD) {
        field = format->class.fields[operand.field];
        source = format->sources[operand.field];
    } else if (operand.kind != OPERAND_THREAD &&
               (operand.kind != OPERAND_CPU || op->code == FILTER_BIT_AND)) {
        return NULL;
    }
    struct arena *arena = translation->arena;
    struct filter_value value = filter_constant(op, binding->pool);
    const char *text = field.shape == SPUR_SHAPE_STRING
                           ? translate_text(arena, &source, op->code, &value)
                           : translate_integer(arena, &source, field.scalar, op->code, &value);
    if (text && is_negated)
        text = arena_printf(arena, "!(%s)", text);
    /* Above this, the register and its declared type no longer have the same value. */
    if (text && source.is_register)
        text = arena_printf(arena, "(%s || %s > %" PRIu64 ")", text, source.name,
                            highest_of(field.scalar));
    return text;
}

static const char *or_all(struct translation *translation, const char *text)
{
    translation->is_whole &= text != NULL;
    return text ? text : passes_all;
}

/* Negations move down to the tests, so that leaving a test out can only widen the filter. */
static const char *translate(struct translation *translation, const struct node *node,
                             bool is_negated)
{
    if (node->code == FILTER_NOT || node->code == FILTER_TRUTH)
        return translate(translation, node->left, is_negated != (node->code == FILTER_NOT));
    if (node->code == FILTER_AND_THEN || node->code == FILTER_OR_ELSE) {
        bool needs_both = (node->code == FILTER_AND_THEN) != is_negated;
        const char *neutral = needs_both ? passes_all : passes_none;
        const char *decisive = needs_both ? passes_none : passes_all;
        const char *left = translate(translation, node->left, is_negated);
        const char *right =
            left == decisive ? left : translate(translation, node->right, is_negated);
        if (right == decisive || left == neutral || right == neutral)
            return right == neutral ? left : right;
        return or_all(translation, arena_printf(translation->arena, "(%s %s %s)", left,
                                                needs_both ? "&&" : "||", right));
    }
    struct expression part = *translation->condition->expression;
    struct binding binding;
    part.root = node;
    if (!expression_bind(&part, translation->condition->class, translation->arena, &binding))
        return or_all(translation, NULL);
    if (binding_is_constant(&binding))
        return constant_holds(&binding) != is_negated ? passes_all : passes_none;
    return or_all(translation, translate_test(translation, &binding, is_negated));
}

const char *condition_translate(const struct kernel_condition *condition, struct arena *arena,
                                bool *is_whole)
{
    struct translation translation = {condition, arena, true};
    const char *text = translate(&translation, condition->expression->root, false);
    *is_whole = translation.is_whole;
    return text == passes_all ? NULL : text == passes_none ? "common_pid < 0" : text;
}
