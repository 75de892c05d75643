#include "formats/text/form.h"

static void add(struct form_builder *builder, const char *text)
{
    buffer_puts(&builder->pending, text);
}

static void add_color(struct form_builder *builder, const char *color)
{
    if (builder->color)
        add(builder, color);
}

void form_add_bare(struct form_builder *builder, const char *text)
{
    (builder->quoting == QUOTE_TERMINAL ? buffer_put_printable
                                        : buffer_put_lines)(&builder->pending, text);
}

void form_add_text(struct form_builder *builder, const char *color, const char *text)
{
    add_color(builder, color);
    form_add_bare(builder, text);
    add_color(builder, COLOR_RESET);
}

static void form_add_name(struct form_builder *builder, const char *name)
{
    form_add_text(builder, COLOR_NAME, name);
    add(builder, " = ");
}

void form_add_label(struct form_builder *builder, const char *label)
{
    form_add_text(builder, COLOR_BOLD, label);
    add(builder, " = ");
}

static void add_step(struct form_builder *builder, enum form_style style, uint32_t value,
                     const void *inner)
{
    struct buffer *pending = &builder->pending;
    size_t done = 0;
    do {
        struct form_step step = {.value_offset = value * sizeof(struct spur_value), .inner = inner};
        step.text_size = (uint32_t)MIN(pending->size - done, sizeof step.text);
        if (step.text_size)
            memcpy(step.text, pending->data + done, step.text_size);
        done += step.text_size;
        step.style = done == pending->size ? style : FORM_MORE_TEXT;
        builder->failed |= pending->failed || !VECTOR_PUSH(&builder->steps, step);
    } while (done < pending->size);
    builder->room += pending->size + NUMBER_ROOM;
    pending->size = 0;
}

static struct form_builder inner_builder(const struct form_builder *outer)
{
    return (struct form_builder){.arena = outer->arena,
                                 .color = outer->color,
                                 .quoting = outer->quoting,
                                 .has_names = outer->has_names};
}

/* A structure has one inner form; an array or variant has one for each of its member types. */
static void add_compound(struct form_builder *builder, enum form_style style,
                         const struct spur_type *type, uint32_t value)
{
    uint32_t count = style == FORM_STRUCT ? 1 : type->member_count;
    struct form *forms = ARENA_ARRAY(builder->arena, struct form, count);
    builder->failed |= !forms;
    for (uint32_t i = 0; i < count && !builder->failed; i++) {
        struct form_builder inner = inner_builder(builder);
        if (style == FORM_STRUCT)
            form_add_members(&inner, type, 0);
        else
            form_add_value(&inner, type->members[i].type, 0);
        builder->failed = !form_finish(&inner, &forms[i]);
    }
    add_step(builder, style, value, forms);
}

/* One more literal follows those of the labels: what stands for none. */
static const struct literal *quote_labels(struct form_builder *builder, const struct labels *labels)
{
    struct literal *quoted = ARENA_ARRAY(builder->arena, struct literal, labels->count + 1);
    struct form_builder inner = inner_builder(builder);
    builder->failed |= !quoted;
    for (uint32_t i = 0; i <= labels->count && !builder->failed; i++) {
        if (i < labels->count) {
            add_color(&inner, COLOR_BOLD);
            buffer_put_quoted(&inner.pending, labels->items[i].name, builder->quoting);
            add_color(&inner, COLOR_RESET);
        } else {
            form_add_text(&inner, COLOR_BRIGHT(31), "<unknown>");
        }
        quoted[i] = literal_take(&inner.pending, builder->arena);
        builder->failed = !quoted[i].text;
    }
    buffer_free(&inner.pending);
    return quoted;
}

static enum form_style scalar_style(const struct spur_type *type)
{
    bool is_integer = type->kind == SPUR_KIND_UNSIGNED || type->kind == SPUR_KIND_SIGNED;
    if (is_integer && type->base == 10)
        return type->kind == SPUR_KIND_SIGNED ? FORM_SIGNED : FORM_UNSIGNED;
    if (type->kind == SPUR_KIND_UNSIGNED && type->base == 16 && type->flavor != FLAVOR_BIT_MAP)
        return FORM_HEX;
    if (type->flavor == FLAVOR_COMPLEX)
        return FORM_COMPLEX;
    return type->kind == SPUR_KIND_FLOAT    ? FORM_FLOAT
           : type->kind == SPUR_KIND_STRING ? FORM_STRING
                                            : FORM_OTHER;
}

static void add_scalar(struct form_builder *builder, const struct spur_type *type, uint32_t value)
{
    bool is_enumeration = type->labels && type->flavor != FLAVOR_BIT_MAP;
    if (is_enumeration) {
        add(builder, "( ");
        add_step(builder, FORM_ENUMERATION, value, quote_labels(builder, type->labels));
        add(builder, " : container = ");
    }
    add_color(builder, COLOR_BOLD);
    add_step(builder, scalar_style(type), value, NULL);
    add_color(builder, COLOR_RESET);
    if (is_enumeration)
        add(builder, " )");
}

void form_add_value(struct form_builder *builder, const struct spur_type *type, uint32_t value)
{
    if (type->flavor == FLAVOR_ANY)
        add_step(builder, FORM_ANY, value, NULL);
    else if (type->kind == SPUR_KIND_STRUCT)
        add_compound(builder, FORM_STRUCT, type, value);
    else if (type->kind == SPUR_KIND_ARRAY && type->flavor != FLAVOR_COMPLEX)
        add_compound(builder, FORM_ARRAY, type, value);
    else if (type->kind == SPUR_KIND_VARIANT)
        add_compound(builder, FORM_VARIANT, type, value);
    else
        add_scalar(builder, type, value);
}

void form_add_members(struct form_builder *builder, const struct spur_type *type, uint32_t first)
{
    add(builder, "{");
    for (uint32_t i = 0; i < type->member_count; i++) {
        add(builder, i ? ", " : " ");
        if (builder->has_names)
            form_add_name(builder, type->members[i].name);
        form_add_value(builder, type->members[i].type, first + i);
    }
    add(builder, " }");
}

bool form_finish(struct form_builder *builder, struct form *form)
{
    add_step(builder, FORM_END, 0, NULL);
    *form =
        (struct form){NULL, builder->room, builder->has_names, builder->color, builder->quoting};
    if (!builder->failed)
        form->steps = arena_copy(builder->arena, builder->steps.items,
                                 builder->steps.count * sizeof *form->steps);
    buffer_free(&builder->pending);
    VECTOR_FREE(&builder->steps);
    return form->steps != NULL;
}
