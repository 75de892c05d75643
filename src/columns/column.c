#include "columns/column.h"

#include "base/output.h"
#include "model/formless.h"
#include "model/message.h"
#include "model/tracks.h"

/* Returns where they go, or NULL. A copy may overshoot them. */
static ALWAYS_INLINE void *extend(struct buffer *part, size_t size)
{
    if (UNLIKELY(part->size + size + COPY_BYTES > part->capacity) &&
        !buffer_reserve(part, size + COPY_BYTES))
        return NULL;
    return part->data + (part->size += size) - size;
}

static void fill(struct buffer *part, int byte, size_t size)
{
    char *room = extend(part, size);
    if (room)
        memset(room, byte, size);
}

static void pad_nulls(struct column *column)
{
    fill(&column->parts[PART_NULLS], false, column->count - column->parts[PART_NULLS].size);
}

static ALWAYS_INLINE void put_words(struct column *column, const struct schema_node *node,
                                    const uint64_t *restrict words, size_t count)
{
    size_t width = node_width(node);
    void *restrict room = extend(&column->parts[PART_VALUES], count * width);
    column->count += count;
    if (UNLIKELY(!room))
        return;
    if (width == sizeof(uint64_t))
        memcpy(room, words, count * width);
    else if (width == 1)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)room)[i] = (uint8_t)words[i];
    else if (node->kind == NODE_FLOAT)
        for (size_t i = 0; i < count; i++)
            ((float *)room)[i] = (float)(struct spur_value){.as.u64 = words[i]}.as.f64;
    else
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)room)[i] = (uint32_t)words[i];
}

/* One value at a time */

static ALWAYS_INLINE void put_word(struct filling *filling, const struct schema_node *node,
                                   uint64_t word)
{
    put_words(&filling->columns[node->column], node, &word, 1);
}

static void put_nulls(struct filling *filling, const struct schema_node *node, size_t count)
{
    struct column *column = &filling->columns[node->column];
    pad_nulls(column);
    fill(&column->parts[PART_NULLS], true, count);
    fill(&column->parts[PART_VALUES], 0, count * node_width(node));
    column->count += count;
    for (const struct schema_node *child = node->first_child; child && node->kind != NODE_LIST;
         child = child->next)
        put_nulls(filling, child, count);
}

static void put_null(struct filling *filling, const struct schema_node *node)
{
    filling->has_misfit |= !node->is_optional;
    put_nulls(filling, node, 1);
}

static void put_text(struct filling *filling, const struct schema_node *node, const char *text,
                     size_t size)
{
    buffer_append(&filling->columns[node->column].parts[PART_TEXT], text, size);
    filling->weight += size;
    put_word(filling, node, size);
}

static void put_json(struct filling *filling, const struct schema_node *node,
                     const struct spur_value *value)
{
    struct buffer *text = &filling->columns[node->column].parts[PART_TEXT];
    size_t start = text->size;
    value_put_labelled_json(text, value);
    filling->weight += text->size - start;
    put_word(filling, node, text->size - start);
}

static void put_labels(struct filling *filling, const struct schema_node *list,
                       const struct spur_value *value)
{
    const struct labels *labels = value->type->labels;
    uint64_t count = 0;
    for (uint32_t at = value_find_label(value, 0); at < labels->count; count++) {
        /* A value of no fixed type has labels that last no longer than it does. */
        const char *name = labels->items[at].name;
        filling->failed |= !(name = tracks_keep_text(filling->finder, name, strlen(name)));
        put_word(filling, list->first_child, (uintptr_t)name);
        /* Sorted ranges do not overlap, so only a bit map can have another label then. */
        at = labels->sorted && value->type->flavor != FLAVOR_BIT_MAP
                 ? labels->count
                 : value_find_label(value, at + 1);
    }
    put_word(filling, list, count);
}

/* Returns the position of the member that a child stands for, or their count. */
static uint32_t find_member(const struct schema_node *child, const struct spur_type *type,
                            uint32_t guess)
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

static void put_value(struct filling *filling, const struct schema_node *node,
                      const struct spur_value *value);

/* The items are the members from `first` on. All other children are null. */
static void put_members(struct filling *filling, const struct schema_node *node,
                        const struct spur_value *whole, uint32_t first)
{
    uint32_t guess = 0, found = 0;
    filling->columns[node->column].count++;
    for (const struct schema_node *child = node->first_child; child; child = child->next) {
        uint32_t at = whole->type == node->exact ? guess : find_member(child, whole->type, guess);
        guess = at < whole->type->member_count ? at + 1 : guess;
        if (at - first < whole->count) {
            put_value(filling, child, &whole->as.items[at - first]);
            found++;
        } else {
            put_null(filling, child);
        }
    }
    filling->has_misfit |= found != whole->count;
}

static void put_value(struct filling *filling, const struct schema_node *node,
                      const struct spur_value *value)
{
    enum node_kind kind = node->kind;
    bool is_integer = value->kind == SPUR_KIND_UNSIGNED || value->kind == SPUR_KIND_SIGNED;
    if ((kind == NODE_INTEGER && is_integer) ||
        (kind == NODE_FLOAT && value->kind == SPUR_KIND_FLOAT) ||
        (kind == NODE_BOOL && value->kind == SPUR_KIND_BOOL)) {
        put_word(filling, node, value->as.u64);
    } else if ((kind == NODE_STRING && value->kind == SPUR_KIND_STRING) ||
               (kind == NODE_BLOB && value->kind == SPUR_KIND_BLOB)) {
        put_text(filling, node, value->as.text, value->count);
    } else if (value->kind == SPUR_KIND_NULL) {
        put_null(filling, node);
    } else if (value->type->flavor == FLAVOR_OPTIONAL) {
        put_value(filling, node, value->as.items);
    } else if (kind == NODE_LIST && value->kind == SPUR_KIND_ARRAY) {
        filling->weight += value->count * sizeof(uint64_t) * node->leaf_count;
        put_word(filling, node, value->count);
        for (uint32_t i = 0; i < value->count; i++)
            put_value(filling, node->first_child, &value->as.items[i]);
    } else if (kind == NODE_ENUM && value->type->labels) {
        filling->columns[node->column].count++;
        struct spur_value number = *value;
        number.type = &plain_types[value->kind];
        put_value(filling, node->first_child, &number);
        put_labels(filling, node->first_child->next, value);
    } else if (kind == NODE_STRUCT && value->kind == SPUR_KIND_STRUCT) {
        put_members(filling, node, value, 0);
    } else if (kind == NODE_CHOICE && value->kind == SPUR_KIND_VARIANT) {
        put_members(filling, node, value, value_option(value));
    } else if (kind == NODE_FLOAT && is_integer) {
        put_word(filling, node, (struct spur_value){.as.f64 = (double)value->as.i64}.as.u64);
    } else if (kind == NODE_JSON) {
        put_json(filling, node, value);
    } else {
        filling->has_misfit = true;
    }
}

void column_add_word(struct filling *filling, const struct schema_node *node, bool is_present,
                     uint64_t word)
{
    if (is_present)
        put_word(filling, node, word);
    else
        put_null(filling, node);
}

void column_add_string(struct filling *filling, const struct schema_node *node, const char *text)
{
    if (text)
        put_text(filling, node, text, strlen(text));
    else
        put_null(filling, node);
}

/* In bulk */

static bool holds_words_of(const struct schema_node *node, const struct spur_type *type)
{
    return type->kind == SPUR_KIND_FLOAT
               ? node->kind == NODE_FLOAT
               : node->kind == NODE_INTEGER || node->kind == NODE_NAME || node_is_time(node);
}

bool series_suits(const struct series *series, const struct schema_node *node)
{
    switch (series->form) {
    case SERIES_NUMBERS:
        return holds_words_of(node->kind == NODE_ENUM && series->type->labels ? node->first_child
                                                                              : node,
                              series->type);
    case SERIES_TEXTS:
        return node->kind == NODE_STRING;
    case SERIES_LISTS:
        return node->kind == NODE_LIST &&
               holds_words_of(node->first_child, series->type->members->type);
    default:
        return false;
    }
}

static void add_nulls(struct column *column, const uint8_t *nulls, size_t count)
{
    if (nulls) {
        pad_nulls(column);
        buffer_append(&column->parts[PART_NULLS], nulls, count);
    }
}

static void add_enumerations(struct filling *filling, const struct schema_node *node,
                             const struct series *series, size_t count)
{
    const struct schema_node *number = node->first_child, *list = number->next;
    filling->columns[node->column].count += count;
    add_nulls(&filling->columns[number->column], series->nulls, count);
    put_words(&filling->columns[number->column], number, series->words, count);
    add_nulls(&filling->columns[list->column], series->nulls, count);

    /* Most have few numbers, and one label for each. */
    const struct labels *labels = series->type->labels;
    const char *known[16] = {0};
    struct spur_value value = {series->type->kind, 0, series->type, {0}};
    bool has_one = labels->sorted && series->type->flavor != FLAVOR_BIT_MAP;
    uint64_t *sizes = arena_take(filling->arena, 2 * count * sizeof *sizes), name_count = 0;
    filling->failed |= !sizes;
    for (size_t i = 0; sizes && i < count; i++) {
        bool is_null = series->nulls && series->nulls[i];
        value.as.u64 = series->words[i];
        if (!has_one) {
            if (is_null)
                put_word(filling, list, 0);
            else
                put_labels(filling, list, &value);
            continue;
        }
        const char *name = value.as.u64 < COUNT_OF(known) ? known[value.as.u64] : NULL;
        uint32_t at;
        if (!name && (at = value_find_label(&value, 0)) < labels->count)
            name = labels->items[at].name;
        if (value.as.u64 < COUNT_OF(known))
            known[value.as.u64] = name;
        sizes[count + name_count] = (uintptr_t)name;
        name_count += sizes[i] = name && !is_null;
    }
    if (sizes && has_one) {
        put_words(&filling->columns[list->column], list, sizes, count);
        put_words(&filling->columns[list->first_child->column], list->first_child, sizes + count,
                  name_count);
    }
}

/* Returns the sum of the sizes. */
static size_t weigh(struct filling *filling, const uint64_t *sizes, size_t count, size_t unit_bytes)
{
    uint64_t total = 0, bits = 0;
    for (size_t i = 0; i < count; i++) {
        total += sizes[i];
        bits |= sizes[i];
    }
    filling->has_heavy |= bits * unit_bytes >= HEAVY_VALUE_BYTES;
    return total;
}

static void add_texts(struct filling *filling, struct column *column, const struct series *series,
                      size_t count)
{
    const uint64_t *sizes = series->words;
    const void *const *texts = series->pointers;
    char *out = extend(&column->parts[PART_TEXT], weigh(filling, sizes, count, 1));
    /* The text may be read past its end, as all values' may. */
    for (size_t i = 0; out && i < count; i++)
        out = put_literal(out, (struct literal){texts[i], sizes[i]});
}

static void add_lists(struct filling *filling, const struct schema_node *element,
                      const struct series *series, size_t count)
{
    weigh(filling, series->words, count, sizeof(uint64_t));
    for (size_t i = 0; i < count;) {
        const uint64_t *first = series->pointers[i];
        size_t size = series->words[i++];
        while (i < count && (!series->words[i] || series->pointers[i] == first + size))
            size += series->words[i++];
        if (size)
            put_words(&filling->columns[element->column], element, first, size);
    }
}

void column_add_series(struct filling *filling, const struct schema_node *node,
                       const struct series *series, size_t count)
{
    struct column *column = &filling->columns[node->column];
    if (series->form == SERIES_ABSENT) {
        filling->has_misfit |= !node->is_optional;
        put_nulls(filling, node, count);
    } else if (!series_suits(series, node)) {
        for (size_t i = 0; i < count; i++) {
            struct spur_value room;
            const struct spur_value *value = series_value(series, i, &room, filling->arena);
            filling->weight = 0;
            if (value)
                put_value(filling, node, value);
            filling->failed |= !value;
            filling->has_heavy |= filling->weight >= HEAVY_VALUE_BYTES;
        }
    } else {
        add_nulls(column, series->nulls, count);
        if (node->kind == NODE_ENUM)
            add_enumerations(filling, node, series, count);
        else
            put_words(column, node, series->words, count);
        if (series->form == SERIES_TEXTS)
            add_texts(filling, column, series, count);
        if (series->form == SERIES_LISTS)
            add_lists(filling, node->first_child, series, count);
    }
}

/* Moving them */

struct packed_head {
    size_t count;
    size_t sizes[PARTS];
    bool is_uniform;
};

/* Many are, and they then cost nothing to keep or to encode. */
static bool is_uniform(const struct column *column)
{
    if (column->count < 2 || column->parts[PART_NULLS].size)
        return false;
    for (enum column_part part = 0; part < PARTS; part++) {
        const struct buffer *all = &column->parts[part];
        size_t size = all->size / column->count;
        if (all->size && memcmp(all->data, all->data + size, all->size - size) != 0)
            return false;
    }
    return true;
}

void column_pack(struct column *column, struct buffer *out)
{
    struct packed_head head = {column->count, .is_uniform = is_uniform(column)};
    size_t size = sizeof head;
    for (enum column_part part = 0; part < PARTS; part++) {
        size += head.sizes[part] = column->parts[part].size / (head.is_uniform ? head.count : 1);
        out->failed |= column->parts[part].failed;
    }
    char *at = extend(out, size);
    at = at ? mempcpy(at, &head, sizeof head) : NULL;
    for (enum column_part part = 0; at && part < PARTS; part++)
        at = head.sizes[part] ? mempcpy(at, column->parts[part].data, head.sizes[part]) : at;
    column_clear(column);
}

/* The first is there already. */
static void repeat(char *first, size_t size, size_t total)
{
    for (size_t done = size; done < total; done *= 2)
        memcpy(first + done, first, MIN(done, total - done));
}

void column_copy_part(const struct column *column, enum column_part part, char *out)
{
    const struct buffer *own = &column->parts[part];
    if (own->size)
        repeat(memcpy(out, own->data, own->size), own->size, column_part_size(column, part));
}

/* Repeats the last `size` bytes, until they are there `count` times. */
static void spread(struct buffer *part, size_t size, size_t count)
{
    if (size && count > 1 && !part->failed && extend(part, size * (count - 1)))
        repeat(part->data + part->size - size * count, size, size * count);
}

void column_spread(struct column *column)
{
    for (enum column_part part = 0; column->is_uniform && part < PARTS; part++)
        spread(&column->parts[part], column->parts[part].size, column->count);
    column->is_uniform = false;
}

const char *column_unpack(struct column *column, const char *packed)
{
    struct packed_head head;
    memcpy(&head, packed, sizeof head);
    packed += sizeof head;
    bool is_alike = (head.is_uniform || head.count == 1) && !head.sizes[PART_NULLS],
         goes_on = is_alike && column->is_uniform;
    const char *end = packed;
    for (enum column_part part = 0; part < PARTS; end += head.sizes[part++])
        goes_on =
            goes_on && column->parts[part].size == head.sizes[part] &&
            (!head.sizes[part] || memcmp(column->parts[part].data, end, head.sizes[part]) == 0);
    if (!goes_on && head.count) {
        column_spread(column);
        column->is_uniform = is_alike && !column->count;
        if (head.sizes[PART_NULLS])
            pad_nulls(column);
        for (enum column_part part = 0; part < PARTS; packed += head.sizes[part++]) {
            buffer_append(&column->parts[part], packed, head.sizes[part]);
            if (head.is_uniform && !column->is_uniform)
                spread(&column->parts[part], head.sizes[part], head.count);
        }
    }
    column->count += head.count;
    return end;
}

bool column_settle(struct column *column)
{
    struct buffer *parts = column->parts;
    if (parts[PART_NULLS].size)
        pad_nulls(column);
    return !parts[PART_VALUES].failed && !parts[PART_NULLS].failed && !parts[PART_TEXT].failed;
}

void column_clear(struct column *column)
{
    column->count = 0;
    column->is_uniform = false;
    for (enum column_part part = 0; part < PARTS; part++)
        column->parts[part].size = 0;
}

void columns_free(struct column *columns, size_t count)
{
    for (size_t i = 0; columns && i < count; i++)
        for (enum column_part part = 0; part < PARTS; part++)
            buffer_free(&columns[i].parts[part]);
    free(columns);
}
