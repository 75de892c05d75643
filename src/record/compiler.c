#include "record/compiler.h"

#include "query/expression/checks.h"
#include "tracer/linux/conditions.h"

/* A class as a reader of the trace will see it */

/* One scope: its members, and where the traced program has the value of each. */
struct scope_model {
    struct spur_type type;
    struct member members[2 * CLASS_MOST_FIELDS];
    union value_address addresses[2 * CLASS_MOST_FIELDS];
};

struct class_model {
    struct event_class class;
    struct scope_model scopes[SCOPE_COUNT];
    struct arena *arena;
    bool failed;
};

static struct spur_type *make_type(struct class_model *model, struct spur_type type)
{
    struct spur_type *copy = arena_copy(model->arena, &type, sizeof type);
    model->failed |= !copy;
    return copy;
}

static struct spur_type *scalar_type(struct class_model *model, uint8_t scalar)
{
    bool is_signed = scalar_is_signed(scalar);
    bool is_float = scalar == SPUR_SCALAR_F32 || scalar == SPUR_SCALAR_F64;
    return make_type(model, (struct spur_type){.kind = is_signed  ? SPUR_KIND_SIGNED
                                                       : is_float ? SPUR_KIND_FLOAT
                                                                  : SPUR_KIND_UNSIGNED,
                                               .base = 10,
                                               .size_bits = 8 * scalar_bytes(scalar)});
}

static const struct labels *make_labels(struct class_model *model,
                                        const struct spur_site_field *field)
{
    struct label *labels = ARENA_ARRAY(model->arena, struct label, field->count);
    struct range *ranges = ARENA_ARRAY(model->arena, struct range, field->count);
    for (struct site_label label = {0};
         labels && ranges && spur_metadata_next_label(field, &label);) {
        uint32_t i = label.taken - 1;
        ranges[i] = (struct range){label.low, label.high};
        labels[i] =
            (struct label){arena_string(model->arena, label.name, label.name_bytes), &ranges[i], 1};
        model->failed |= !labels[i].name;
    }
    const struct labels *made = labels && ranges ? labels_new(model->arena, labels, field->count,
                                                              scalar_is_signed(field->scalar))
                                                 : NULL;
    model->failed |= !made;
    return made;
}

static const struct spur_type *field_type(struct class_model *model,
                                          const struct spur_site_field *field)
{
    if (field->shape == SPUR_SHAPE_STRING || field->shape == SPUR_SHAPE_TEXT)
        return make_type(model, (struct spur_type){.kind = SPUR_KIND_STRING});
    struct spur_type *scalar = scalar_type(model, field->scalar);
    if (scalar && field->shape == SPUR_SHAPE_ENUM && field->count)
        scalar->labels = make_labels(model, field);
    if (scalar && field->fraction_bits) {
        scalar->kind = SPUR_KIND_FLOAT;
        scalar->flavor = FLAVOR_FIXED_POINT;
    }
    if (!field_has_insert(field))
        return scalar;
    const struct member *element =
        arena_copy(model->arena, &(struct member){NULL, scalar}, sizeof *element);
    model->failed |= !element;
    return make_type(
        model, (struct spur_type){.kind = SPUR_KIND_ARRAY, .member_count = 1, .members = element});
}

static void add_member(struct class_model *model, enum scope scope, const char *name,
                       const struct spur_type *type, union value_address address)
{
    struct scope_model *to = &model->scopes[scope];
    to->members[to->type.member_count] = (struct member){name, type};
    to->addresses[to->type.member_count++] = address;
    model->failed |= !name;
}

static union value_address address_of(enum value_source source, uint8_t scalar, uint8_t insert,
                                      uint32_t position)
{
    union value_address address = {0};
    address.source = source;
    address.scalar = scalar;
    address.insert = insert;
    address.position = position;
    return address;
}

static void add_payload(struct class_model *model, const struct class_description *class)
{
    uint32_t position = class_has_substream(class) ? SUBSTREAM_BYTES : 0;
    uint8_t insert = 0;
    for (const struct spur_site_field *field = class->fields;
         field < class->fields + class->field_count; field++) {
        if (field_is_counted(field))
            add_member(model, SCOPE_PAYLOAD, arena_printf(model->arena, "_%s_length", field->name),
                       scalar_type(model, SPUR_SCALAR_U32),
                       address_of(SOURCE_WORDS, SPUR_SCALAR_U32, 0, position));
        enum value_source source = field->shape == SPUR_SHAPE_STRING ? SOURCE_STRING
                                   : field->shape == SPUR_SHAPE_TEXT ? SOURCE_TEXT
                                   : field_has_insert(field)         ? SOURCE_ELEMENT
                                   : field->fraction_bits            ? SOURCE_FIXED_POINT
                                                                     : SOURCE_WORDS;
        union value_address address = address_of(source, field->scalar, insert, position);
        address.fraction_bits = field->fraction_bits;
        add_member(model, SCOPE_PAYLOAD, field->name, field_type(model, field), address);
        position += field_word_bytes(field);
        insert += field_has_insert(field);
    }
}

/* It lives in the arena, and points into the description. NULL without memory. */
static struct class_model *model_class(const struct settings *settings,
                                       const struct class_description *class, struct arena *arena)
{
    struct class_model *model = ARENA_NEW(arena, struct class_model);
    if (!model)
        return NULL;
    model->arena = arena;
    model->class.name = class->name;
    model->class.level = class_ctf_level(class);
    model->class.annotations.phase = class->role == SPUR_ROLE_BEGIN ? PHASE_BEGIN
                                     : class->role == SPUR_ROLE_END ? PHASE_END
                                                                    : PHASE_WHOLE;
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        model->scopes[scope].type =
            (struct spur_type){.kind = SPUR_KIND_STRUCT, .members = model->scopes[scope].members};
        model->class.scopes[scope] = &model->scopes[scope].type;
    }
    const struct spur_type *id = scalar_type(model, SPUR_SCALAR_I32);
    add_member(model, SCOPE_PACKET_CONTEXT, "cpu_id", id, address_of(SOURCE_RING_CPU, 0, 0, 0));
    add_member(model, SCOPE_PACKET_CONTEXT, "vpid", id, address_of(SOURCE_PROCESS, 0, 0, 0));
    add_member(model, SCOPE_COMMON_CONTEXT, "vtid", id, address_of(SOURCE_THREAD, 0, 0, 0));
    for (enum context context = 0; context < CONTEXT_COUNT; context++)
        if (settings->contexts >> context & 1 && class->role != CLASS_ROLE_KERNEL)
            add_member(model, SCOPE_SPECIFIC_CONTEXT, spur_context_fields[context].name,
                       field_type(model, &spur_context_fields[context]),
                       address_of(SOURCE_CONTEXT, 0, 0, context));
    struct spur_site_field mode = spur_metadata_mode_field(false);
    if (class->has_mode)
        add_member(model, SCOPE_SPECIFIC_CONTEXT, mode.name, field_type(model, &mode),
                   (union value_address){0});
    if (class_has_substream(class))
        add_member(model, SCOPE_SPECIFIC_CONTEXT, "substream_id",
                   scalar_type(model, SPUR_SCALAR_U64),
                   address_of(SOURCE_WORDS, SPUR_SCALAR_U64, 0, 0));
    add_payload(model, class);
    return model->failed ? NULL : model;
}

/* As a reader sees the span that it begins: one event, with a duration after the payload. */
static struct class_model *model_span(const struct settings *settings,
                                      const struct class_description *class, struct arena *arena)
{
    struct class_model *model = model_class(settings, class, arena);
    if (!model ||
        !(model->class.name = arena_string(arena, class->name, span_name_size(&model->class))))
        return NULL;
    model->class.annotations.phase = PHASE_WHOLE;
    model->class.duration_end = 1;
    for (enum scope scope = SCOPE_COMMON_CONTEXT; scope < SCOPE_COUNT; scope++)
        model->class.duration_end += scope_size(&model->class, scope);
    return model;
}

const struct event_class *compiler_model_class(const struct settings *settings,
                                               const struct class_description *class,
                                               struct arena *arena)
{
    const struct class_model *model = model_class(settings, class, arena);
    return model ? &model->class : NULL;
}

/* Compiling */

enum outcome {
    OUTCOME_NEVER,
    OUTCOME_ALWAYS,
    OUTCOME_PROGRAM,
    OUTCOME_BEYOND_TRACER,
    OUTCOME_NO_MEMORY,
};

/* False for a whole array, which only a reader can compare. */
static bool locate(const struct class_model *model, const struct load *load,
                   union value_address *address)
{
    const struct scope_model *scope =
        &model->scopes[load->place.in_packet ? SCOPE_PACKET_CONTEXT : SCOPE_COMMON_CONTEXT];
    uint32_t index = load->place.index;
    if (!load->place.in_packet && index + 1 == model->class.duration_end) {
        *address = address_of(SOURCE_DURATION, 0, 0, 0);
        return true;
    }
    for (; index >= scope->type.member_count; scope++)
        index -= scope->type.member_count;
    *address = scope->addresses[index];
    if (address->source != SOURCE_ELEMENT)
        return true;
    address->position = load->step_count ? load->steps->index : 0;
    return load->step_count;
}

/* Returns the last operation of the test that begins there, or NULL if it is no simple one. */
static const struct filter_op *find_simple_test(const struct filter_op *load)
{
    union value_address address = {load->argument};
    const struct filter_op *test = load + 1;
    if (test->code == FILTER_WITHIN || test->code == FILTER_OUTSIDE)
        return address.source == SOURCE_WORDS && test->size == 1 ? test : NULL;
    while (test->code > FILTER_MATCH && test->has_constant)
        test++;
    return address.source <= SOURCE_TEXT && test->code >= FILTER_EQUAL && test->has_constant ? test
                                                                                             : NULL;
}

static bool is_simple(const struct filter_op *op)
{
    for (; op->code != FILTER_END; op++) {
        const struct filter_op *test = op->code == FILTER_LOAD ? find_simple_test(op) : NULL;
        if (test)
            op = test;
        else if (op->code != FILTER_AND_THEN && op->code != FILTER_OR_ELSE)
            return false;
    }
    return true;
}

/* Makes the comparison of an integer with an integer constant the test of a range, which is
 * quicker. */
static void lower_to_range(union value_address address, struct filter_op *test, struct buffer *pool)
{
    if (address.source != SOURCE_WORDS || address.scalar >= SPUR_SCALAR_F32 ||
        test->code < FILTER_EQUAL || test->code > FILTER_AT_LEAST || !test->has_constant ||
        (test->kind != FILTER_UNSIGNED && test->kind != FILTER_SIGNED))
        return;
    bool is_signed = scalar_is_signed(address.scalar);
    int128_t constant =
        test->kind == FILTER_SIGNED ? (int128_t)(int64_t)test->argument : (int128_t)test->argument;
    int128_t low = is_signed ? INT64_MIN : 0;
    int128_t high = is_signed ? (int128_t)INT64_MAX : (int128_t)UINT64_MAX;
    if (test->code != FILTER_LESS && test->code != FILTER_AT_MOST)
        low = MAX(low, constant + (test->code == FILTER_GREATER));
    if (test->code != FILTER_GREATER && test->code != FILTER_AT_LEAST)
        high = MIN(high, constant - (test->code == FILTER_LESS));
    /* To be within no range is to be outside the whole. */
    bool is_empty = low > high;
    *test = (struct filter_op){.code = (test->code == FILTER_UNEQUAL) != is_empty ? FILTER_OUTSIDE
                                                                                  : FILTER_WITHIN,
                               .size = 1,
                               .argument = pool->size};
    buffer_append(pool, (uint64_t[]){(uint64_t)low, is_empty ? UINT64_MAX : (uint64_t)(high - low)},
                  2 * sizeof(uint64_t));
}

static enum outcome add_condition(const struct expression *expression,
                                  const struct class_model *model, struct buffer *out,
                                  struct condition *condition)
{
    struct binding binding;
    if (!expression_bind(expression, &model->class, model->arena, &binding))
        return OUTCOME_NO_MEMORY;
    if (binding_is_constant(&binding)) {
        struct filter_value value = filter_constant(binding.ops, binding.pool);
        return filter_is_true(&value) ? OUTCOME_ALWAYS : OUTCOME_NEVER;
    }
    struct filter_op *ops = arena_copy(model->arena, binding.ops, binding.op_count * sizeof *ops);
    if (!ops)
        return OUTCOME_NO_MEMORY;
    struct buffer pool = {0};
    bool is_located = true;
    buffer_append(&pool, binding.pool, binding.pool_size);
    for (struct filter_op *op = ops; is_located && op < ops + binding.op_count; op++) {
        union value_address address;
        if (op->code != FILTER_LOAD)
            continue;
        is_located = locate(model, &binding.loads[op->argument], &address);
        op->argument = address.argument;
        lower_to_range(address, op + 1, &pool);
    }
    if (is_located) {
        *condition = (struct condition){out->size, out->size + binding.op_count * sizeof *ops,
                                        is_simple(ops)};
        buffer_append(out, ops, binding.op_count * sizeof *ops);
        buffer_append(out, pool.data, pool.size);
    }
    out->failed |= pool.failed;
    buffer_free(&pool);
    buffer_append(out, &(uint64_t){0}, -out->size % 8);
    return is_located ? OUTCOME_PROGRAM : OUTCOME_BEYOND_TRACER;
}

/* With a model of the span, the trigger is for that, and is tested when it ends. */
static uint32_t compile_model(struct compiler *compiler, const struct class_model *model,
                              const struct class_model *span, struct class_table *table,
                              struct buffer *out)
{
    static const struct filter_op always[] = {
        {.code = FILTER_CONSTANT, .kind = FILTER_UNSIGNED, .argument = 1}, {.code = FILTER_END}};
    struct conditions conditions = {0};
    buffer_append(out, &conditions, sizeof conditions);
    /* A span's end goes where its beginning went. */
    bool is_filtered = compiler->filter && model->class.annotations.phase != PHASE_END;
    enum outcome filter = is_filtered
                              ? add_condition(compiler->filter, model, out, &conditions.filter)
                              : OUTCOME_ALWAYS;
    bool is_end = model->class.annotations.phase == PHASE_END;
    enum outcome trigger =
        compiler->trigger && !(span && is_end)
            ? add_condition(compiler->trigger, span ? span : model, out, &conditions.trigger)
            : OUTCOME_NEVER;
    conditions.is_timed =
        span && (is_end || trigger == OUTCOME_PROGRAM || trigger == OUTCOME_ALWAYS);
    if (trigger == OUTCOME_ALWAYS) {
        conditions.trigger.ops_offset = out->size;
        buffer_append(out, always, sizeof always);
    }
    if ((filter == OUTCOME_BEYOND_TRACER || trigger == OUTCOME_BEYOND_TRACER) &&
        !compiler->has_warned) {
        compiler->say(COMPILER_WHOLE_ARRAY, model->class.name);
        compiler->has_warned = true;
    }
    if (filter == OUTCOME_NO_MEMORY || trigger == OUTCOME_NO_MEMORY || out->failed)
        return CONDITIONS_FAILED;
    if (filter == OUTCOME_NEVER || (out->size == sizeof conditions && !conditions.is_timed))
        return filter == OUTCOME_NEVER ? CONDITIONS_NEVER : CONDITIONS_NONE;
    conditions.size_bytes = out->size;
    memcpy(out->data, &conditions, sizeof conditions);
    uint32_t offset = spur_class_table_allocate(table, out->size);
    if (offset)
        memcpy(table->data + offset, out->data, out->size);
    return offset ? offset : CONDITIONS_FAILED;
}

static uint32_t compile(struct condition_compiler *base, const struct session *session,
                        const struct class_description *class)
{
    /* No program evaluates these: see kernel/condition.h. */
    if (class->role == CLASS_ROLE_KERNEL)
        return CONDITIONS_NONE;
    struct arena arena = {0};
    struct buffer out = {0};
    struct compiler *compiler = (struct compiler *)base;
    bool is_timed = role_is_span(class->role) && compiler->trigger &&
                    expression_uses(compiler->trigger, OWN_DURATION);
    const struct class_model *model = model_class(&session->settings, class, &arena);
    const struct class_model *span =
        is_timed ? model_span(&session->settings, class, &arena) : NULL;
    uint32_t result = model && (span || !is_timed)
                          ? compile_model(compiler, model, span, &session->header->classes, &out)
                          : CONDITIONS_FAILED;
    buffer_free(&out);
    arena_free(&arena);
    return result;
}

/* Expressions */

/* Returns the name of a value that exists only once the event is recorded, or NULL. */
static const char *find_later_value(const struct expression *expression,
                                    const struct settings *settings, bool is_trigger)
{
    static const enum own_value later[] = {OWN_TIME, OWN_DURATION, OWN_STREAM, OWN_TRACE,
                                           OWN_MESSAGE};
    if (expression->lookups)
        return expression->lookups->text;
    if (expression_uses_end(expression))
        return "event.end";
    for (size_t i = 0; i < COUNT_OF(later); i++)
        if (expression_uses(expression, later[i]) && !(is_trigger && later[i] == OWN_DURATION))
            return own_value_names[later[i]];
    for (const struct reference *reference = expression->references; reference;
         reference = reference->next)
        if (reference->scopes & IN_CONTEXT && settings->contexts >> CONTEXT_SEQUENCE & 1 &&
            strcmp(reference->steps->name, spur_context_fields[CONTEXT_SEQUENCE].name) == 0)
            return reference->steps->name;
    return NULL;
}

static bool replace(struct expression **expression, const struct settings *settings,
                    const char *text, const char *place, struct spur_error *error)
{
    struct expression *parsed = expression_parse(text, place, error);
    const char *later =
        parsed ? find_later_value(parsed, settings, strcmp(place, "--trigger") == 0) : NULL;
    if (later)
        error_set(
            error, SPUR_EUSAGE,
            "%s: \"%s\" is not known before an event is recorded; test it when you read the trace",
            place, later);
    bool is_usable =
        parsed && !later &&
        (!expression_uses(parsed, OWN_THREAD_NAME) ||
         settings->contexts >> CONTEXT_THREAD_NAME & 1 ||
         fail(error, SPUR_EUSAGE,
              "%s: a thread's name is known while recording only with --context procname", place));
    expression_free(is_usable ? *expression : parsed);
    if (is_usable)
        *expression = parsed;
    return is_usable;
}

static bool set_filter(struct condition_compiler *base, const struct settings *settings,
                       const char *text, char reason[SESSION_LINE_BYTES])
{
    struct spur_error error;
    if (replace(&((struct compiler *)base)->filter, settings, text, "--where", &error))
        return true;
    snprintf(reason, SESSION_LINE_BYTES, "%s", error.message);
    return false;
}

bool compiler_init(struct compiler *compiler, const struct settings *settings, const char *filter,
                   const char *trigger, struct spur_error *error)
{
    compiler->base = (struct condition_compiler){compile, set_filter};
    return (!filter || replace(&compiler->filter, settings, filter, "--where", error)) &&
           (!trigger || replace(&compiler->trigger, settings, trigger, "--trigger", error));
}

void compiler_check_names(const struct compiler *compiler, const struct session *session)
{
    const struct expression *expressions[] = {compiler->filter, compiler->trigger};
    struct class_table *table = &session->header->classes;
    struct arena arena = {0};
    struct notices notices = {0};
    VECTOR(const struct event_class *) classes = {0};
    VECTOR(char *) copies = {0};
    bool is_whole = compiler->filter || compiler->trigger, has_span = false;
    bool is_timed = compiler->trigger && expression_uses(compiler->trigger, OWN_DURATION);
    for (uint32_t id = 1; is_whole && id <= class_table_last_id(table); id++) {
        struct class_description class;
        char *copy = spur_class_table_read(table, id, &class);
        if (!copy)
            continue;
        const struct class_model *model = model_class(&session->settings, &class, &arena);
        is_whole = model && VECTOR_PUSH(&classes, &model->class) && VECTOR_PUSH(&copies, copy);
        if (!is_whole) {
            free(copy);
        } else if (is_timed && class.role == SPUR_ROLE_BEGIN) {
            has_span = true;
            is_whole = (model = model_span(&session->settings, &class, &arena)) &&
                       VECTOR_PUSH(&classes, &model->class);
        }
    }
    struct vocabulary vocabulary = {.classes = classes.items, .class_count = classes.count};
    for (size_t i = 0; is_whole && i < classes.count; i++)
        is_whole = VECTOR_PUSH(&vocabulary.event_names, classes.items[i]->name);
    for (size_t i = 0; is_whole && i < COUNT_OF(expressions); i++)
        if (expressions[i])
            expression_check(expressions[i], &vocabulary, &notices);
    if (is_whole && is_timed && !has_span)
        compiler->say("--trigger: only spans have a duration, and the program declared none");
    vocabulary_free(&vocabulary);
    for (size_t i = 0; i < notices.list.count; i++)
        compiler->say("%s", notices.list.items[i].shown.message);
    for (size_t i = 0; i < copies.count; i++)
        free(copies.items[i]);
    VECTOR_FREE(&copies);
    VECTOR_FREE(&classes);
    notices_free(&notices);
    arena_free(&arena);
}
