#include "columns/arrow.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/bits.h"
#include "base/unicode.h"

enum {
    ALIGNMENT = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    SLAB_BYTES = 16 << 20,
    RECENT_NAME_BITS = 6,
};

/* Schemas */

/* DuckDB 1.5 fails fatally at a dictionary within a list, if 2,048 rows have no element. So the
 * labels of enumerations are plain text. */
static bool has_dictionary(const struct schema_node *node)
{
    return node->kind == NODE_NAME && node->parent->kind != NODE_LIST;
}

static const char *format_of(const struct schema_node *node)
{
    switch (node->kind) {
    case NODE_BOOL:
        return "b";
    case NODE_INTEGER:
        return node_is_narrow(node) ? "i" : node_is_unsigned(node) ? "L" : "l";
    case NODE_FLOAT:
        return node_is_narrow(node) ? "f" : "g";
    case NODE_STRING:
    case NODE_JSON:
        return "u";
    case NODE_BLOB:
        return "z";
    case NODE_NAME:
        return has_dictionary(node) ? "i" : "u";
    case NODE_NANOSECONDS:
        return "tsn:"; /* with a zone, DuckDB would cut it to microseconds */
    case NODE_LIST:
        return "+l";
    default:
        return "+s";
    }
}

static struct ArrowSchema *new_schema(const char *format, const char *title, size_t child_count,
                                      struct arena *arena)
{
    struct ArrowSchema schema = {format, arena_string(arena, title, strlen(title)),
                                 .flags = ARROW_FLAG_NULLABLE, (int64_t)child_count,
                                 ARENA_ARRAY(arena, struct ArrowSchema *, child_count)};
    return schema.name && schema.children ? arena_copy(arena, &schema, sizeof schema) : NULL;
}

static struct ArrowSchema *describe(const struct schema_node *node, const char *title,
                                    struct arena *arena)
{
    struct ArrowSchema *schema =
        new_schema(format_of(node), title, node->first_child ? node->child_count : 0, arena);
    if (!schema || (has_dictionary(node) && !(schema->dictionary = new_schema("u", "", 0, arena))))
        return NULL;
    struct ArrowSchema **next = schema->children;
    for (const struct schema_node *child = node->first_child; child; child = child->next)
        if (!(*next++ = describe(child, child->title, arena)))
            return NULL;
    return schema;
}

const struct ArrowSchema *arrow_describe(const struct event_table *table, struct arena *arena)
{
    struct ArrowSchema *schema = new_schema("+s", "", table->heading_count, arena);
    for (size_t i = 0; schema && i < table->heading_count; i++)
        if (!(schema->children[i] =
                  describe(table->headings[i].node, table->headings[i].title, arena)))
            return NULL;
    if (schema)
        schema->flags = 0;
    return schema;
}

/* A consumer may have moved a child out, and then that has no `release`. */
static void release_schema(struct ArrowSchema *schema)
{
    struct ArrowSchema *inner = schema->private_data;
    for (int64_t i = 0; i <= schema->n_children; i++)
        if (inner[i].release)
            inner[i].release(&inner[i]);
    free(inner);
    schema->release = NULL;
}

/* One allocation has its children, its dictionary, the list of the children, and its name. */
bool arrow_copy_schema(const struct ArrowSchema *pattern, struct ArrowSchema *out)
{
    size_t count = (size_t)pattern->n_children, name_bytes = strlen(pattern->name) + 1;
    struct ArrowSchema *inner =
        calloc(1, (count + 1) * (sizeof *inner + sizeof(struct ArrowSchema *)) + name_bytes);
    if (!inner)
        return false;
    struct ArrowSchema **children = (struct ArrowSchema **)(inner + count + 1);
    *out = (struct ArrowSchema){pattern->format,
                                memcpy(children + count, pattern->name, name_bytes),
                                NULL,
                                pattern->flags,
                                pattern->n_children,
                                children,
                                pattern->dictionary ? &inner[count] : NULL,
                                release_schema,
                                inner};
    bool sound = !pattern->dictionary || arrow_copy_schema(pattern->dictionary, out->dictionary);
    for (size_t i = 0; sound && i < count; i++)
        sound = arrow_copy_schema(pattern->children[i], children[i] = &inner[i]);
    if (!sound)
        release_schema(out);
    return sound;
}

/* Memory. Faults on fresh pages would cost more than all else, so much output gets huge ones. */

struct slab {
    atomic_size_t user_count;
    size_t size;
    char *data;
};

struct arrow_batch {
    atomic_size_t user_count;
    struct ArrowArray *pattern;
    struct arena arena;
    VECTOR(struct slab *) slabs;
};

static void release_slab(struct slab *slab)
{
    if (slab && --slab->user_count == 0) {
        free(slab->data);
        free(slab);
    }
}

void arrow_memory_free(struct arrow_memory *memory)
{
    release_slab(memory->slab);
    for (size_t i = 0; i < COUNT_OF(memory->repeats); i++)
        release_slab(memory->repeats[i]);
    *memory = (struct arrow_memory){0};
}

static bool replace_slab(struct slab **place, size_t size, bool is_huge)
{
    struct slab *slab = malloc(sizeof *slab);
    void *data;
    if (!slab || posix_memalign(&data, is_huge ? HUGE_PAGE_BYTES : ALIGNMENT, size) != 0) {
        free(slab);
        return false;
    }
    if (is_huge)
        madvise(data, size, MADV_HUGEPAGE);
    *slab = (struct slab){1, size, data};
    release_slab(*place);
    *place = slab;
    return true;
}

static bool start_slab(struct arrow_memory *memory, size_t least_bytes)
{
    bool is_huge = memory->total_bytes > HUGE_PAGE_BYTES;
    if (!replace_slab(&memory->slab, MAX(least_bytes, is_huge ? SLAB_BYTES : memory->total_bytes),
                      is_huge))
        return false;
    memory->used_bytes = 0;
    return true;
}

static bool use_slab(struct arrow_batch *batch, struct slab *slab)
{
    if (batch->slabs.count && batch->slabs.items[batch->slabs.count - 1] == slab)
        return true;
    if (!VECTOR_PUSH(&batch->slabs, slab))
        return false;
    slab->user_count++;
    return true;
}

struct encoding {
    struct arrow_batch *batch;
    struct arrow_memory *memory;
    struct column *columns;
};

static void *take(const struct encoding *encoding, size_t size)
{
    struct arrow_memory *memory = encoding->memory;
    size = (size + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
    memory->total_bytes += size;
    if ((!memory->slab || size > memory->slab->size - memory->used_bytes) &&
        !start_slab(memory, size))
        return NULL;
    return use_slab(encoding->batch, memory->slab)
               ? memory->slab->data + (memory->used_bytes += size) - size
               : NULL;
}

static const void *take_repeats(const struct encoding *encoding, uint64_t word, size_t count)
{
    struct arrow_memory *memory = encoding->memory;
    for (size_t i = 0; i < COUNT_OF(memory->repeats); i++) {
        struct slab *slab = memory->repeats[i];
        if (slab && slab->size >= count * sizeof word && *(const uint64_t *)slab->data == word)
            return use_slab(encoding->batch, slab) ? slab->data : NULL;
    }
    /* Later groups may be a little longer. */
    count += count / 8;
    struct slab **place = &memory->repeats[memory->next_repeats++ % COUNT_OF(memory->repeats)];
    if (!replace_slab(place, count * sizeof word, false))
        return NULL;
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)(*place)->data)[i] = word;
    return use_slab(encoding->batch, *place) ? (*place)->data : NULL;
}

/* Arrays */

static const void *put_copy(const struct encoding *encoding, const struct column *column,
                            enum column_part part)
{
    const struct buffer *own = &column->parts[part];
    if (column->is_uniform && own->size == sizeof(uint64_t))
        return take_repeats(encoding, *(const uint64_t *)own->data, column->count);
    void *copy = take(encoding, column_part_size(column, part));
    if (copy)
        column_copy_part(column, part, copy);
    return copy;
}

/* Each bit is its flag, or with `inverts` the opposite. It also counts the flags that are set. */
static const void *put_bits(const struct encoding *encoding, const uint8_t *flags, size_t count,
                            bool inverts, int64_t *set_count)
{
    uint8_t *bits = take(encoding, count / 8 + 1);
    for (size_t i = 0; bits && i < count; i += 8) {
        uint8_t last[8] = {0};
        uint64_t word = load_le64(count - i >= 8 ? flags + i : memcpy(last, flags + i, count - i));
        *set_count += (int64_t)(word * UINT64_C(0x0101010101010101) >> 56);
        bits[i / 8] = (uint8_t)(word * UINT64_C(0x0102040810204080) >> 56) ^ (inverts ? 0xFF : 0);
    }
    return bits;
}

/* A group is far smaller than 2 GiB, but for what one event can add. */
static const void *put_offsets(const struct encoding *encoding, const struct column *column)
{
    const uint32_t *sizes = (const uint32_t *)column->parts[PART_VALUES].data;
    int32_t *offsets = take(encoding, (column->count + 1) * sizeof *offsets);
    uint64_t sum = 0;
    for (size_t i = 0; offsets && i < column->count; sum += sizes[i++])
        offsets[i] = (int32_t)sum;
    if (offsets)
        offsets[column->count] = (int32_t)sum;
    return sum <= INT32_MAX ? offsets : NULL;
}

static bool is_ascii(const struct buffer *text)
{
    uint64_t bits = 0;
    size_t at = 0;
    for (; at + sizeof bits <= text->size; at += sizeof bits)
        bits |= load_le64(text->data + at);
    for (; at < text->size; at++)
        bits |= (uint8_t)text->data[at];
    return !(bits & UINT64_C(0x8080808080808080));
}

/* Consumers trust text to be UTF-8. */
static bool repair_text(struct column *column)
{
    struct buffer *text = &column->parts[PART_TEXT], repaired = {0};
    if (is_ascii(text))
        return true;
    if (!buffer_reserve(&repaired, 3 * text->size))
        return false;
    uint32_t *sizes = (uint32_t *)column->parts[PART_VALUES].data;
    const char *next = text->data;
    for (size_t i = 0; i < column->count; i++) {
        size_t size = utf8_repair(repaired.data + repaired.size, next, sizes[i]);
        next += sizes[i];
        repaired.size += sizes[i] = (uint32_t)size;
    }
    buffer_free(text);
    *text = repaired;
    return true;
}

static struct ArrowArray *new_array(const struct encoding *encoding, size_t length,
                                    size_t buffer_count, size_t child_count)
{
    struct arena *arena = &encoding->batch->arena;
    struct ArrowArray array = {(int64_t)length,
                               0,
                               0,
                               (int64_t)buffer_count,
                               (int64_t)child_count,
                               ARENA_ARRAY(arena, const void *, buffer_count),
                               .children = ARENA_ARRAY(arena, struct ArrowArray *, child_count)};
    return array.buffers && array.children ? arena_copy(arena, &array, sizeof array) : NULL;
}

static bool put_bytes(const struct encoding *encoding, struct column *column, bool is_text,
                      struct ArrowArray *array)
{
    return (!is_text || repair_text(column)) &&
           (array->buffers[1] = put_offsets(encoding, column)) &&
           (array->buffers[2] = put_copy(encoding, column, PART_TEXT));
}

/* Returns its index, or -1 without memory. pandas needs each text to be there only once. */
static NOINLINE int32_t enter_name(struct table *indexes, struct column *names, const char *name)
{
    struct buffer *text = &names->parts[PART_TEXT];
    if (!buffer_reserve(text, 3 * strlen(name)))
        return -1;
    uint32_t size = (uint32_t)utf8_repair(text->data + text->size, name, strlen(name));
    void **slot = table_slot(indexes, text->data + text->size, size);
    if (slot && !*slot) {
        *slot = (void *)++names->count;
        text->size += size;
        buffer_append(&names->parts[PART_VALUES], &size, sizeof size);
    }
    return slot ? (int32_t)(uintptr_t)*slot - 1 : -1;
}

static bool put_names(const struct encoding *encoding, const struct column *column,
                      struct ArrowArray *array)
{
    struct {
        uint64_t address;
        int32_t index;
    } recent[1 << RECENT_NAME_BITS] = {0};
    struct column *names = calloc(1, sizeof *names);
    struct table known = {0};
    const uint64_t *addresses = (const uint64_t *)column->parts[PART_VALUES].data;
    int32_t *indexes = take(encoding, column->count * sizeof *indexes);
    bool sound = names && (array->buffers[1] = indexes);
    for (size_t i = 0; sound && i < column->count; i++) {
        uint64_t address = addresses[i];
        size_t at = address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_NAME_BITS);
        if (UNLIKELY(recent[at].address != address)) {
            recent[at].address = address;
            recent[at].index = address ? enter_name(&known, names, (char *)(uintptr_t)address) : 0;
            sound = recent[at].index >= 0;
        }
        indexes[i] = recent[at].index;
    }
    sound = sound && column_settle(names) &&
            (array->dictionary = new_array(encoding, names->count, 3, 0)) &&
            put_bytes(encoding, names, false, array->dictionary);
    table_free(&known);
    columns_free(names, 1);
    return sound;
}

static bool put_labels(const struct encoding *encoding, const struct column *column,
                       struct ArrowArray *array)
{
    struct column *texts = calloc(1, sizeof *texts);
    const uint64_t *addresses = (const uint64_t *)column->parts[PART_VALUES].data;
    for (; texts && texts->count < column->count; texts->count++) {
        const char *label = (const char *)(uintptr_t)addresses[texts->count];
        uint32_t size = (uint32_t)strlen(label);
        buffer_append(&texts->parts[PART_TEXT], label, size);
        buffer_append(&texts->parts[PART_VALUES], &size, sizeof size);
    }
    bool sound = texts && column_settle(texts) && put_bytes(encoding, texts, true, array);
    columns_free(texts, 1);
    return sound;
}

static struct ArrowArray *encode(const struct encoding *encoding, const struct schema_node *node)
{
    struct column *column = &encoding->columns[node->column];
    if (node->kind == NODE_NAME || node->kind == NODE_BOOL || node->kind == NODE_LIST ||
        node_has_bytes(node))
        column_spread(column);
    if (!column_settle(column))
        return NULL;
    const uint8_t *nulls = column_nulls(column);
    bool is_label = node->kind == NODE_NAME && !has_dictionary(node);
    struct ArrowArray *array = new_array(encoding, column->count,
                                         node_has_bytes(node) || is_label ? 3
                                         : node_width(node)               ? 2
                                                                          : 1,
                                         node->first_child ? node->child_count : 0);
    if (!array || (nulls && !(array->buffers[0] = put_bits(encoding, nulls, column->count, true,
                                                           &array->null_count))))
        return NULL;
    struct ArrowArray **next = array->children;
    for (const struct schema_node *child = node->first_child; child; child = child->next)
        if (!(*next++ = encode(encoding, child)))
            return NULL;
    const struct buffer *values = &column->parts[PART_VALUES];
    if (node->kind == NODE_NAME)
        return (is_label ? put_labels : put_names)(encoding, column, array) ? array : NULL;
    if (node_has_bytes(node))
        return put_bytes(encoding, column, node->kind != NODE_BLOB, array) ? array : NULL;
    if (!node_width(node))
        return array;
    array->buffers[1] = node->kind == NODE_LIST   ? put_offsets(encoding, column)
                        : node->kind == NODE_BOOL ? put_bits(encoding, (uint8_t *)values->data,
                                                             column->count, false, &(int64_t){0})
                                                  : put_copy(encoding, column, PART_VALUES);
    return array->buffers[1] ? array : NULL;
}

struct arrow_batch *arrow_encode(struct group *group, struct arrow_memory *memory)
{
    const struct event_table *table = group->output->table;
    struct arrow_batch *batch = calloc(1, sizeof *batch);
    const struct encoding encoding = {batch, memory, group->columns};
    if (!batch)
        return NULL;
    batch->user_count = 1;
    bool sound = (batch->pattern = new_array(&encoding, group->row_count, 1, table->heading_count));
    for (size_t i = 0; sound && i < table->heading_count; i++)
        sound = (batch->pattern->children[i] = encode(&encoding, table->headings[i].node));
    if (sound)
        return batch;
    arrow_release(batch);
    return NULL;
}

void arrow_release(struct arrow_batch *batch)
{
    if (!batch || --batch->user_count)
        return;
    for (size_t i = 0; i < batch->slabs.count; i++)
        release_slab(batch->slabs.items[i]);
    VECTOR_FREE(&batch->slabs);
    arena_free(&batch->arena);
    free(batch);
}

/* After its children and its dictionary comes the list of the children. */
struct shared_array {
    struct arrow_batch *batch;
    struct ArrowArray inner[];
};

static void release_array(struct ArrowArray *array)
{
    struct shared_array *shared = array->private_data;
    for (int64_t i = 0; i <= array->n_children; i++)
        if (shared->inner[i].release)
            shared->inner[i].release(&shared->inner[i]);
    arrow_release(shared->batch);
    free(shared);
    array->release = NULL;
}

static bool share(struct arrow_batch *batch, const struct ArrowArray *pattern,
                  struct ArrowArray *out)
{
    size_t count = (size_t)pattern->n_children;
    struct shared_array *shared = calloc(
        1, sizeof *shared + (count + 1) * (sizeof *shared->inner + sizeof(struct ArrowArray *)));
    if (!shared)
        return false;
    (shared->batch = batch)->user_count++;
    *out = *pattern;
    out->children = (struct ArrowArray **)(shared->inner + count + 1);
    out->dictionary = pattern->dictionary ? &shared->inner[count] : NULL;
    out->release = release_array;
    out->private_data = shared;
    bool sound = !pattern->dictionary || share(batch, pattern->dictionary, out->dictionary);
    for (size_t i = 0; sound && i < count; i++)
        sound = share(batch, pattern->children[i], out->children[i] = &shared->inner[i]);
    if (!sound)
        release_array(out);
    return sound;
}

bool arrow_share(struct arrow_batch *batch, struct ArrowArray *out)
{
    return share(batch, batch->pattern, out);
}
