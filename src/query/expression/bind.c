#include "query/expression/bind.h"

#include "model/formless.h"
#include "model/spelling.h"

struct binder {
    const struct event_class *class;
    const char *other_name; /* that its events answer to, or NULL */
    struct arena *arena;
    VECTOR(struct filter_op) ops;
    VECTOR(struct load) loads;
    struct buffer pool;
    bool failed;
};

/* What is known of a part of the expression whose operations have just been added. */
struct operand {
    size_t first_op;
    size_t first_load;
    bool is_constant;
    bool is_truth;
    const struct spur_type *type; /* of a value that is only loaded, if it is known */
    const struct reference *reference;
};

static void add_op(struct binder *binder, struct filter_op op)
{
    binder->failed |= !VECTOR_PUSH(&binder->ops, op);
}

static struct operand start_operand(const struct binder *binder)
{
    return (struct operand){.first_op = binder->ops.count, .first_load = binder->loads.count};
}

static struct filter_op constant_op(struct binder *binder, struct filter_value value)
{
    struct filter_op op = {FILTER_CONSTANT, (uint8_t)value.kind, false,
                           value.is_truth,  value.size,          value.as.u64};
    if (value.kind == FILTER_TEXT) {
        op.argument = binder->pool.size;
        buffer_append(&binder->pool, value.as.text, value.size);
        binder->failed |= binder->pool.failed;
    }
    return op;
}

/* Drops what was added for the operand. The value must not point into the pool. */
static struct operand become_constant(struct binder *binder, struct operand operand,
                                      struct filter_value value)
{
    binder->ops.count = operand.first_op;
    binder->loads.count = operand.first_load;
    operand = start_operand(binder);
    add_op(binder, constant_op(binder, value));
    operand.is_constant = true;
    operand.is_truth = value.is_truth;
    return operand;
}

static struct filter_value constant_of(const struct binder *binder, struct operand operand)
{
    return filter_constant(&binder->ops.items[operand.first_op], binder->pool.data);
}

static struct filter_value text_value(const char *text)
{
    return (struct filter_value){.kind = text ? FILTER_TEXT : FILTER_MISSING,
                                 .size = text ? (uint32_t)strlen(text) : 0,
                                 .as.text = text};
}

/* A negative one is missing. */
static struct filter_value natural_value(int64_t number)
{
    return (struct filter_value){.kind = number < 0 ? FILTER_MISSING : FILTER_UNSIGNED,
                                 .as.i64 = number};
}

static uint32_t find_member(const struct spur_type *type, const char *name)
{
    uint32_t index = 0;
    while (index < type->member_count && strcmp(type->members[index].name, name) != 0)
        index++;
    return index;
}

uint32_t reference_follow(const struct reference *reference, const struct event_class *class,
                          struct load *load, struct path_step *resolved,
                          const struct spur_type **type)
{
    const struct path_step *steps = reference->steps;
    *load = (struct load){.steps = resolved};
    /* A name that is repeated stands for an array of its values. */
    uint32_t done = reference->step_count > 1 && !steps[1].name &&
                            place_of_name(class, reference->scopes, steps->name, 1).type
                        ? 2
                        : 1;
    load->place =
        place_of_name(class, reference->scopes, steps->name, done == 2 ? steps[1].index : 0);
    if (!(*type = load->place.type))
        return 0;
    for (;; done++) {
        if (*type && ((*type)->flavor == FLAVOR_ANY || (*type)->kind == SPUR_KIND_VARIANT))
            *type = NULL;
        if (done == reference->step_count)
            return done;
        struct path_step step = steps[done];
        if (*type && (*type)->kind == SPUR_KIND_STRUCT && step.name) {
            step = (struct path_step){NULL, find_member(*type, step.name)};
            if (step.index == (*type)->member_count)
                return done;
            *type = (*type)->members[step.index].type;
        } else if (*type && (*type)->kind == SPUR_KIND_ARRAY && !step.name) {
            *type = (*type)->members->type;
        } else if (*type && ((*type)->kind != SPUR_KIND_BLOB || step.name)) {
            return done;
        } else {
            *type = NULL;
        }
        if (resolved)
            resolved[load->step_count++] = step;
    }
}

static struct operand add_load(struct binder *binder, struct load load,
                               const struct spur_type *type)
{
    struct operand operand = start_operand(binder);
    if (load.kind == LOAD_VALUE && !load.place.type)
        return become_constant(binder, operand, natural_value(-1));
    load.is_loose = class_is_loose_at(binder->class, load.place.type);
    add_op(binder, (struct filter_op){.code = FILTER_LOAD, .argument = binder->loads.count});
    binder->failed |= !VECTOR_PUSH(&binder->loads, load);
    operand.type = type;
    return operand;
}

static struct operand add_own_value(struct binder *binder, enum own_value own)
{
    const struct event_class *class = binder->class;
    struct operand here = start_operand(binder);
    struct load load = {0};
    switch (own) {
    case OWN_NAME:
        return become_constant(binder, here, text_value(class->name ? class->name : ""));
    case OWN_LEVEL:
        return become_constant(binder, here, natural_value(syslog_level(class)));
    case OWN_TRACE:
        return become_constant(binder, here, text_value(class->trace ? class->trace->name : NULL));
    case OWN_PHASE:
        return become_constant(binder, here, text_value(phase_name(class->annotations.phase)));
    case OWN_TIME:
    case OWN_STREAM:
        load.kind = own == OWN_TIME ? LOAD_TIME : LOAD_STREAM;
        break;
    case OWN_DURATION:
        load.place = place_of_extra(class->duration_end, SPUR_KIND_UNSIGNED);
        break;
    case OWN_MESSAGE:
        load.place = place_of_extra(class->message_end, SPUR_KIND_STRING);
        break;
    default:
        load.place = place_of_owner(class, own == OWN_CPU           ? OWNER_CPU
                                           : own == OWN_THREAD      ? OWNER_THREAD
                                           : own == OWN_THREAD_NAME ? OWNER_THREAD_NAME
                                                                    : OWNER_PROCESS);
        if (!load.place.type && own == OWN_PROCESS && class->trace)
            return become_constant(binder, here, natural_value(trace_process(class->trace)));
    }
    return add_load(binder, load, NULL);
}

static bool bind_node(const struct node *root, struct binder binder, struct binding *binding);

static struct operand add_lookup(struct binder *binder, const struct lookup *lookup)
{
    struct binding *key = ARENA_ARRAY(binder->arena, struct binding, lookup->key_count + 1);
    binder->failed |= !key;
    struct operand operand =
        add_load(binder, (struct load){.kind = LOAD_STATE, .lookup = lookup, .keys = key}, NULL);
    for (const struct lookup_step *step = lookup->steps; step && !binder->failed;
         step = step->next) {
        if (!step->key)
            continue;
        binder->failed =
            !bind_node(step->key, (struct binder){binder->class, .arena = binder->arena}, key);
        for (uint32_t i = 0; !binder->failed && i < key->load_count; i++)
            binder->failed = !VECTOR_PUSH(&binder->loads, key->loads[i]);
        key++;
    }
    return operand;
}

static struct operand add_reference(struct binder *binder, struct reference *reference)
{
    if (reference->lookup)
        return add_lookup(binder, reference->lookup);
    struct operand operand;
    if (reference->scopes) {
        struct load load;
        const struct spur_type *type;
        struct path_step *steps =
            ARENA_ARRAY(binder->arena, struct path_step, reference->step_count);
        binder->failed |= !steps;
        if (reference_follow(reference, binder->class, &load, steps, &type) < reference->step_count)
            load.place.type = NULL;
        else
            atomic_store_explicit(&reference->was_found, true, memory_order_relaxed);
        operand = add_load(binder, load, type);
    } else {
        operand = add_own_value(binder, reference->own);
    }
    operand.reference = reference;
    return operand;
}

/* Reads a constant as the other side of its comparison would have it written. */
static void adapt_constant(struct binder *binder, struct operand constant, struct operand other)
{
    if (!constant.is_constant)
        return;
    struct filter_value value = constant_of(binder, constant);
    enum own_value own =
        other.reference && !other.reference->scopes ? other.reference->own : OWN_COUNT;
    if (value.kind == FILTER_FLOAT && other.type && other.type->kind == SPUR_KIND_FLOAT &&
        type_is_single(other.type))
        value.as.f64 = (float)value.as.f64;
    for (size_t i = 0; own == OWN_LEVEL && i < COUNT_OF(level_words); i++)
        if (value.kind == FILTER_TEXT && spells_word(value.as.text, value.size, level_words[i]))
            value = natural_value((int64_t)i);
    if (value.kind != FILTER_TEXT)
        binder->ops.items[constant.first_op] = constant_op(binder, value);
}

/* Turns the comparison of an enumeration with a text into a test of its number. */
static bool test_labels(struct binder *binder, enum filter_code code, struct operand number,
                        struct operand text)
{
    const struct spur_type *type = number.type;
    if (!type || !type->labels || type->flavor != FLAVOR_PLAIN || type->size_bits > 64 ||
        !text.is_constant || constant_of(binder, text).kind != FILTER_TEXT ||
        (code > FILTER_UNEQUAL && (code != FILTER_MATCH || text.first_op < number.first_op)))
        return false;
    struct filter_op test = {.code = code == FILTER_UNEQUAL ? FILTER_OUTSIDE : FILTER_WITHIN,
                             .argument = binder->pool.size};
    for (uint32_t i = 0; i < type->labels->count && !binder->pool.failed; i++) {
        const struct label *label = &type->labels->items[i];
        struct filter_value name = text_value(label->name), wanted = constant_of(binder, text);
        if (!filter_compare(code == FILTER_MATCH ? code : FILTER_EQUAL, &name, &wanted))
            continue;
        for (uint32_t j = 0; j < label->range_count; j++, test.size++)
            buffer_append(
                &binder->pool,
                (uint64_t[]){label->ranges[j].low, label->ranges[j].high - label->ranges[j].low},
                2 * sizeof(uint64_t));
    }
    binder->failed |= binder->pool.failed;
    binder->ops.items[binder->ops.count - 2] = binder->ops.items[number.first_op];
    binder->ops.items[binder->ops.count - 1] = test;
    return true;
}

static struct operand add_node(struct binder *binder, const struct node *node);

static void want_number(struct binder *binder, struct operand operand, size_t end_op)
{
    const struct spur_type *type = operand.type;
    if (binder->failed || end_op != operand.first_op + 1 ||
        binder->ops.items[operand.first_op].code != FILTER_LOAD)
        return;
    struct load *load = &binder->loads.items[operand.first_load];
    load->wants_number = (load->kind == LOAD_VALUE || load->kind == LOAD_STATE) &&
                         (!type || type->size_bits > 64 || type->is_unbounded);
}

static struct operand add_unary(struct binder *binder, enum filter_code code, struct operand inner)
{
    struct filter_op op = {.code = code};
    if (binder->failed || (code == FILTER_TRUTH && inner.is_truth))
        return inner;
    if (inner.is_constant) {
        struct filter_value value = constant_of(binder, inner);
        return become_constant(binder, inner,
                               code <= FILTER_NOT
                                   ? filter_truth(filter_is_true(&value) == (code == FILTER_TRUTH))
                                   : filter_work_on_one(&op, NULL, value));
    }
    if (code == FILTER_NEGATE || code == FILTER_COMPLEMENT)
        want_number(binder, inner, binder->ops.count);
    add_op(binder, op);
    return (struct operand){inner.first_op, inner.first_load, .is_truth = code <= FILTER_NOT};
}

static struct operand add_logic(struct binder *binder, const struct node *node, struct operand left)
{
    bool settling = node->code == FILTER_OR_ELSE;
    struct filter_value value;
    if (left.is_constant) {
        value = constant_of(binder, left);
        if (filter_is_true(&value) == settling)
            return become_constant(binder, left, filter_truth(settling));
        binder->ops.count = left.first_op;
        return add_unary(binder, FILTER_TRUTH, add_node(binder, node->right));
    }
    size_t jump = binder->ops.count;
    add_op(binder, (struct filter_op){.code = node->code});
    struct operand right = add_unary(binder, FILTER_TRUTH, add_node(binder, node->right));
    if (binder->failed)
        return left;
    if (right.is_constant) {
        binder->ops.count = jump;
        return constant_of(binder, right).as.u64 == settling
                   ? become_constant(binder, left, filter_truth(settling))
                   : add_unary(binder, FILTER_TRUTH, left);
    }
    binder->ops.items[jump].size = (uint32_t)(binder->ops.count - jump - 1);
    return (struct operand){left.first_op, left.first_load, .is_truth = true};
}

static bool is_missing(const struct binder *binder, struct operand operand)
{
    return operand.is_constant && constant_of(binder, operand).kind == FILTER_MISSING;
}

static struct operand add_binary(struct binder *binder, enum filter_code code, struct operand left,
                                 struct operand right)
{
    bool compares = code <= FILTER_MATCH;
    struct operand result = {left.first_op, left.first_load, .is_truth = compares};
    if (binder->failed)
        return result;
    if (is_missing(binder, left) || is_missing(binder, right))
        return become_constant(binder, left, compares ? filter_truth(false) : natural_value(-1));
    if (compares) {
        adapt_constant(binder, left, right);
        adapt_constant(binder, right, left);
    } else {
        want_number(binder, left, right.first_op);
        want_number(binder, right, binder->ops.count);
    }
    if (left.is_constant && right.is_constant) {
        struct filter_value a = constant_of(binder, left), b = constant_of(binder, right);
        return become_constant(binder, left, filter_work_on_any_two(code, a, b, NULL));
    }
    if (test_labels(binder, code, left, right) || test_labels(binder, code, right, left))
        return result;
    if (!right.is_constant) {
        add_op(binder, (struct filter_op){.code = code});
        return result;
    }
    binder->ops.items[right.first_op].code = code;
    binder->ops.items[right.first_op].has_constant = true;
    return result;
}

static struct operand add_node(struct binder *binder, const struct node *node)
{
    if (node->code == FILTER_CONSTANT)
        return become_constant(binder, start_operand(binder), node->constant);
    if (node->code == FILTER_LOAD)
        return add_reference(binder, node->reference);
    if (binder->other_name && node_tests_name(node) && node_test_takes(node, binder->other_name))
        return become_constant(binder, start_operand(binder),
                               filter_truth(node->code != FILTER_UNEQUAL));
    struct operand left = add_node(binder, node->left);
    if (binder->failed || !node->right)
        return add_unary(binder, node->code, left);
    if (node->code == FILTER_AND_THEN || node->code == FILTER_OR_ELSE)
        return add_logic(binder, node, left);
    return add_binary(binder, node->code, left, add_node(binder, node->right));
}

static bool bind_node(const struct node *root, struct binder binder, struct binding *binding)
{
    struct arena *arena = binder.arena;
    if (!(binder.failed = !buffer_reserve(&binder.pool, 1)))
        add_node(&binder, root);
    add_op(&binder, (struct filter_op){.code = FILTER_END});
    if (!binder.failed)
        *binding = (struct binding){
            arena_copy(arena, binder.ops.items, binder.ops.count * sizeof *binder.ops.items),
            (uint32_t)binder.ops.count,
            arena_copy(arena, binder.pool.data, binder.pool.size),
            binder.pool.size,
            arena_copy(arena, binder.loads.items, binder.loads.count * sizeof *binder.loads.items),
            (uint32_t)binder.loads.count};
    VECTOR_FREE(&binder.ops);
    VECTOR_FREE(&binder.loads);
    buffer_free(&binder.pool);
    return !binder.failed && binding->ops && binding->pool && binding->loads;
}

bool expression_bind(const struct expression *expression, const struct event_class *class,
                     struct arena *arena, struct binding *binding)
{
    const char *other_name = expression->takes_begin_names ? class->begin_name : NULL;
    return bind_node(expression->root, (struct binder){class, other_name, .arena = arena}, binding);
}
