#include "formats/parquet/columns.h"

#include "base/output.h"
#include "model/message.h"

static void put_absence(struct shredder *shredder, const struct node *node, uint8_t definition,
                        uint8_t repetition)
{
    for (uint32_t i = node->first_column; i < node->end_column; i++)
        part_add(&shredder->columns[i].parts[PART_LEVELS], (uint8_t[]){definition, repetition}, 2);
}

static void put_null(struct shredder *shredder, const struct node *node, uint8_t repetition)
{
    shredder->has_misfit |= !node->is_optional;
    put_absence(shredder, node, node->definition - 1, repetition);
}

static ALWAYS_INLINE void put_text(struct shredder *shredder, const struct node *leaf,
                                   const char *text, size_t size, uint8_t repetition)
{
    struct buffer *part = &shredder->columns[leaf->first_column].parts[PART_TEXT];
    /* The text may be read past its end, as all values' may. */
    if (size && (LIKELY(part->size + size + COPY_BYTES <= part->capacity) ||
                 buffer_reserve(part, size + COPY_BYTES))) {
        char *end = part->data + part->size;
        part->size += size;
        put_literal(end, (struct literal){text, size});
    }
    shredder->weight += size;
    shred_word(shredder, leaf, size, repetition);
}

static void put_json(struct shredder *shredder, const struct node *leaf,
                     const struct spur_value *value, uint8_t repetition)
{
    struct buffer *text = &shredder->columns[leaf->first_column].parts[PART_TEXT];
    size_t start = text->size;
    value_put_json(text, value);
    shredder->weight += text->size - start;
    shred_word(shredder, leaf, text->size - start, repetition);
}

static void put_other(struct shredder *shredder, const struct node *node,
                      const struct spur_value *value, uint8_t repetition);

static ALWAYS_INLINE bool is_integer(const struct spur_value *value)
{
    return value->kind == SPUR_KIND_UNSIGNED || value->kind == SPUR_KIND_SIGNED;
}

static ALWAYS_INLINE void put_value(struct shredder *shredder, const struct node *node,
                                    const struct spur_value *value, uint8_t repetition)
{
    if (node->kind == NODE_INTEGER && is_integer(value))
        shred_word(shredder, node, value->as.u64, repetition);
    else if (node->kind == NODE_STRING && value->kind == SPUR_KIND_STRING)
        put_text(shredder, node, value->as.text, value->count, repetition);
    else
        put_other(shredder, node, value, repetition);
}

/* Returns the position of the member that a child stands for, or their count. */
static uint32_t find_member(const struct node *child, const struct spur_type *type, uint32_t guess)
{
    if (!child->parent->has_namesakes && guess < type->member_count &&
        strcmp(member_name(&type->members[guess]), child->name) == 0)
        return guess;
    uint32_t at = 0;
    for (uint32_t left = child->namesake; at < type->member_count; at++)
        if (strcmp(member_name(&type->members[at]), child->name) == 0 && left-- == 0)
            break;
    return at;
}

/* The items are the members from `first` on. All other children are null. */
static void put_some_members(struct shredder *shredder, const struct node *node,
                             const struct spur_value *whole, uint32_t first, uint8_t repetition)
{
    uint32_t guess = 0, found = 0;
    for (const struct node *child = node->first_child; child; child = child->next) {
        uint32_t at = whole->type == node->exact ? guess : find_member(child, whole->type, guess);
        guess = at < whole->type->member_count ? at + 1 : guess;
        if (at - first < whole->count) {
            put_value(shredder, child, &whole->as.items[at - first], repetition);
            found++;
        } else {
            put_null(shredder, child, repetition);
        }
    }
    shredder->has_misfit |= found != whole->count;
}

static ALWAYS_INLINE void put_struct(struct shredder *shredder, const struct node *node,
                                     const struct spur_type *type, const struct spur_value *values,
                                     uint8_t repetition)
{
    if (LIKELY(type == node->exact))
        for (const struct node *child = node->first_child; child; child = child->next)
            put_value(shredder, child, values++, repetition);
    else
        put_some_members(
            shredder, node,
            &(struct spur_value){SPUR_KIND_STRUCT, type->member_count, type, {.items = values}}, 0,
            repetition);
}

static void put_list(struct shredder *shredder, const struct node *node,
                     const struct spur_value *array, uint8_t repetition)
{
    const struct node *element = node->first_child;
    shredder->weight += array->count * sizeof(uint64_t) * (node->end_column - node->first_column);
    if (array->count == 0)
        put_absence(shredder, node, node->definition, repetition);
    for (uint32_t i = 0; i < array->count; i++, repetition = element->repetition)
        put_value(shredder, element, &array->as.items[i], repetition);
}

static void put_enumeration(struct shredder *shredder, const struct node *node,
                            const struct spur_value *value, uint8_t repetition)
{
    const struct labels *labels = value->type->labels;
    const struct node *list = node->first_child->next, *element = list->first_child;
    put_value(shredder, node->first_child, value, repetition);
    uint32_t at = value_find_label(value, 0);
    if (at == labels->count)
        put_absence(shredder, list, list->definition, repetition);
    while (at < labels->count) {
        shred_word(shredder, element, (uintptr_t)labels->items[at].name, repetition);
        repetition = element->repetition;
        /* Sorted ranges do not overlap, so only a bit map can have another label then. */
        at = labels->sorted && value->type->flavor != FLAVOR_BIT_MAP
                 ? labels->count
                 : value_find_label(value, at + 1);
    }
}

static void put_other(struct shredder *shredder, const struct node *node,
                      const struct spur_value *value, uint8_t repetition)
{
    enum node_kind kind = node->kind;
    if (value->kind == SPUR_KIND_NULL) {
        put_null(shredder, node, repetition);
    } else if (value->type->flavor == FLAVOR_OPTIONAL) {
        put_value(shredder, node, value->as.items, repetition);
    } else if ((kind == NODE_FLOAT && value->kind == SPUR_KIND_FLOAT) ||
               (kind == NODE_BOOL && value->kind == SPUR_KIND_BOOL)) {
        shred_word(shredder, node, value->as.u64, repetition);
    } else if (kind == NODE_LIST && value->kind == SPUR_KIND_ARRAY) {
        put_list(shredder, node, value, repetition);
    } else if (kind == NODE_ENUM && value->type->labels) {
        put_enumeration(shredder, node, value, repetition);
    } else if (kind == NODE_STRUCT && value->kind == SPUR_KIND_STRUCT) {
        put_struct(shredder, node, value->type, value->as.items, repetition);
    } else if (kind == NODE_CHOICE && value->kind == SPUR_KIND_VARIANT) {
        put_some_members(shredder, node, value, value_option(value), repetition);
    } else if (kind == NODE_BLOB && value->kind == SPUR_KIND_BLOB) {
        put_text(shredder, node, value->as.text, value->count, repetition);
    } else if (kind == NODE_FLOAT && is_integer(value)) {
        struct spur_value number = {.as.f64 = (double)value->as.i64};
        shred_word(shredder, node, number.as.u64, repetition);
    } else if (kind == NODE_JSON) {
        put_json(shredder, node, value, repetition);
    } else {
        shredder->has_misfit = true;
    }
}

void shred_null(struct shredder *shredder, const struct node *node)
{
    if (node->end_column)
        put_null(shredder, node, 0);
}

void shred_text(struct shredder *shredder, const struct node *node, const char *text, size_t size)
{
    if (size)
        part_add(&shredder->columns[node->first_column].parts[PART_TEXT], text, size);
    shredder->has_misfit |= !node->end_column;
    shredder->weight += size;
    shred_word(shredder, node, size, 0);
}

void shred_members(struct shredder *shredder, const struct node *node, const struct spur_type *type,
                   const struct spur_value *values)
{
    if (node->end_column)
        put_struct(shredder, node, type, values, 0);
}

void columns_free(struct column *columns, size_t count)
{
    for (size_t i = 0; columns && i < count; i++)
        for (enum column_part part = 0; part < PARTS; part++)
            buffer_free(&columns[i].parts[part]);
    free(columns);
}
