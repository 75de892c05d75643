#include "formats/parquet/shredding.h"

/* The definition of an entry that has met no null and no empty list so far. */
#define GOES_ON UINT8_MAX

struct levels levels_of(const struct schema_node *node)
{
    if (!node->parent)
        return (struct levels){0};
    struct levels outer = levels_of(node->parent);
    bool is_element = node->parent->kind == NODE_LIST;
    return (struct levels){outer.definition + is_element + node->is_optional,
                           outer.repetition + is_element};
}

/* An entry has a place in a node's column if it got into the nearest list around that. */
static uint8_t least_with_place(const struct schema_node *node)
{
    while (node->parent && node->parent->kind != NODE_LIST)
        node = node->parent;
    return node->parent ? levels_of(node->parent).definition + 1 : 0;
}

static struct levels *take_room(struct shredded *out, size_t count)
{
    struct buffer *room = &out->room[(void *)out->levels == out->room[0].data];
    return buffer_reserve(room, count * sizeof(struct levels)) ? (struct levels *)room->data : NULL;
}

static void pass_nulls(struct shredded *out, const struct schema_node *node, const uint8_t *nulls)
{
    const uint8_t least = least_with_place(node), own = levels_of(node).definition;
    for (struct levels *entry = out->levels; entry < out->levels + out->entry_count; entry++)
        if (entry->definition >= least && *nulls++ && entry->definition == GOES_ON)
            entry->definition = own - 1;
}

static bool enter_list(struct shredded *out, const struct schema_node *list, struct column *columns)
{
    column_spread(&columns[list->column]);
    if (!column_settle(&columns[list->column]))
        return false;
    const uint32_t *sizes = (const uint32_t *)columns[list->column].parts[PART_VALUES].data;
    const struct levels own = levels_of(list), further = {GOES_ON, own.repetition + 1};
    const uint8_t least = least_with_place(list);
    struct levels *first =
        take_room(out, out->entry_count + columns[list->first_child->column].count);
    struct levels *next = first;
    for (size_t i = 0; first && i < out->entry_count; i++) {
        struct levels entry = out->levels[i];
        uint32_t size = entry.definition >= least ? *sizes++ : 0;
        entry.definition = !size && entry.definition == GOES_ON ? own.definition : entry.definition;
        *next++ = entry;
        for (; size > 1; size--)
            *next++ = further;
    }
    out->entry_count = first ? (size_t)(next - first) : 0;
    return (out->levels = first);
}

static bool descend(struct shredded *out, const struct schema_node *node, struct column *columns)
{
    if (!node->parent)
        return true;
    if (!descend(out, node->parent, columns))
        return false;
    const uint8_t *nulls = node->is_optional ? column_nulls(&columns[node->column]) : NULL;
    if (!out->levels && (nulls || node->kind == NODE_LIST)) {
        if (!(out->levels = take_room(out, out->entry_count)))
            return false;
        for (size_t i = 0; i < out->entry_count; i++)
            out->levels[i] = (struct levels){GOES_ON, 0};
    }
    if (nulls)
        pass_nulls(out, node, nulls);
    return node->kind != NODE_LIST || enter_list(out, node, columns);
}

static bool take_values(struct shredded *out, const struct schema_node *leaf, struct column *column)
{
    if (leaf->kind == NODE_FLOAT || leaf->kind == NODE_BOOL)
        column_spread(column);
    if (!column_settle(column))
        return false;
    const size_t count = (out->is_uniform = column->is_uniform) ? 1 : column->count,
                 width = node_width(leaf);
    const void *own = column->parts[PART_VALUES].data;
    if (width < sizeof(uint64_t) && !buffer_reserve(&out->room[2], count * sizeof(uint64_t)))
        return false;
    uint64_t *restrict values = out->values =
        (uint64_t *)(width < sizeof(uint64_t) ? &out->room[2] : &column->parts[PART_VALUES])->data;
    if (width == 1)
        for (size_t i = 0; i < count; i++)
            values[i] = ((const uint8_t *)own)[i];
    else if (width == sizeof(float) && leaf->kind == NODE_FLOAT)
        for (size_t i = 0; i < count; i++)
            values[i] = (struct spur_value){.as.f64 = ((const float *)own)[i]}.as.u64;
    else if (width == sizeof(int32_t))
        for (size_t i = 0; i < count; i++)
            values[i] = (uint64_t)(int64_t)((const int32_t *)own)[i];
    const uint8_t *nulls = column_nulls(column);
    out->value_count = nulls ? 0 : column->count;
    for (size_t i = 0; nulls && i < count; i++) {
        values[out->value_count] = values[i];
        out->value_count += !nulls[i];
    }
    return true;
}

bool shred(struct shredded *out, const struct schema_node *leaf, struct column *columns,
           size_t row_count)
{
    out->levels = NULL;
    out->entry_count = row_count;
    if (!descend(out, leaf, columns))
        return false;
    const uint8_t highest = levels_of(leaf).definition;
    for (size_t i = 0; out->levels && i < out->entry_count; i++)
        out->levels[i].definition = MIN(out->levels[i].definition, highest);
    return take_values(out, leaf, &columns[leaf->column]);
}

void shredded_free(struct shredded *shredded)
{
    for (size_t i = 0; i < COUNT_OF(shredded->room); i++)
        buffer_free(&shredded->room[i]);
}
