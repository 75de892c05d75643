/* The CBOR encoding, with redundancy elimination and one namespace of string references. */
#include <cbor.h>

#include "formats/modmed/elapsed.h"
#include "formats/modmed/string_table.h"
#include "formats/modmed/writer.h"

enum {
    HEAD_ROOM = 9
};

/* What became of the items of one name. */
enum fate {
    FATE_GONE,
    FATE_SAME,
    FATE_CHANGED,
};

struct cbor_writer {
    struct table numbers; /* of strings, plus 1 */
    uint64_t string_count;
    size_t string_bytes;
    int128_t origin_attos; /* as a reader will have it */
    item_list items;       /* of the event before, then of this one */
    struct arena arenas[2];
    struct namesakes namesakes;
    struct buffer fates; /* an enum fate for each item of the event before */
};

/* Calls one of libcbor's encoders, whose last two arguments are where to write. */
#define ENCODE(w, function, ...)                   \
    (void)(buffer_reserve(&(w)->out, HEAD_ROOM) && \
           ((w)->out.size += function(__VA_ARGS__, end_of(&(w)->out), HEAD_ROOM)))

static uint8_t *end_of(const struct buffer *out)
{
    return (uint8_t *)out->data + out->size;
}

/* For those that take no value. */
static void put_mark(struct modmed_writer *w, size_t (*encode)(uint8_t *, size_t))
{
    if (buffer_reserve(&w->out, HEAD_ROOM))
        w->out.size += encode(end_of(&w->out), HEAD_ROOM);
}

/* Returns its number plus 1, or 0 if it gets none or a reader need not keep it. */
static uintptr_t put_in_full(struct modmed_writer *w, const void *bytes, size_t size, bool is_text)
{
    struct cbor_writer *cbor = w->state;
    ENCODE(w, (is_text ? cbor_encode_string_start : cbor_encode_bytestring_start), size);
    buffer_append(&w->out, bytes, size);
    if (!string_takes_number(cbor->string_count, size))
        return 0;
    bool is_kept =
        ++cbor->string_count <= KEPT_STRINGS && cbor->string_bytes + size <= KEPT_STRING_BYTES;
    cbor->string_bytes += is_kept ? size : 0;
    return is_kept ? cbor->string_count : 0;
}

static void put_text(struct modmed_writer *w, struct spur_value text)
{
    struct cbor_writer *cbor = w->state;
    text = writer_valid_text(w, text);
    uintptr_t number = (uintptr_t)table_get(&cbor->numbers, text.as.text, text.count);
    if (number) {
        ENCODE(w, cbor_encode_tag, TAG_STRING_REFERENCE);
        ENCODE(w, cbor_encode_uint, number - 1);
    } else if ((number = put_in_full(w, text.as.text, text.count, true))) {
        writer_needs(w, table_put(&cbor->numbers, text.as.text, text.count, (void *)number));
    }
}

static void put_wide_integer(struct modmed_writer *w, const struct spur_value *value)
{
    uint8_t flip = value->as.bytes[value->count - 1] & 0x80 ? 0xFF : 0;
    size_t size = value->count;
    while (size > 0 && value->as.bytes[size - 1] == flip)
        size--;
    uint8_t *bytes = arena_take(&w->arena, size);
    uint64_t word = 0;
    if (!writer_needs(w, bytes))
        return;
    for (size_t i = 0; i < size; i++) {
        bytes[i] = value->as.bytes[size - 1 - i] ^ flip;
        word = word << 8 | bytes[i];
    }
    if (size <= sizeof word) {
        ENCODE(w, (flip ? cbor_encode_negint : cbor_encode_uint), word);
        return;
    }
    ENCODE(w, cbor_encode_tag, flip ? TAG_BIG_NEGATIVE : TAG_BIG_INTEGER);
    put_in_full(w, bytes, size, false);
}

static void put_value(struct modmed_writer *w, const struct spur_value *value);

static void put_item(struct modmed_writer *w, const char *name, const struct spur_value *value)
{
    put_text(w, text_value(name, strlen(name)));
    put_value(w, value);
}

static void put_container(struct modmed_writer *w, const struct spur_value *value)
{
    bool is_map = value->kind == SPUR_KIND_STRUCT;
    put_mark(w, is_map ? cbor_encode_indef_map_start : cbor_encode_indef_array_start);
    for (uint32_t i = 0; i < value->count; i++)
        if (is_map)
            put_item(w, value->type->members[i].name, &value->as.items[i]);
        else
            put_value(w, &value->as.items[i]);
    put_mark(w, cbor_encode_break);
}

static void put_value(struct modmed_writer *w, const struct spur_value *value)
{
    if (value->type == &timestamp_type) {
        ENCODE(w, cbor_encode_tag, TAG_TIMESTAMP);
        put_in_full(w, value->as.text, value->count, true);
    } else if (value->kind == SPUR_KIND_STRING) {
        put_text(w, *value);
    } else if (value->kind == SPUR_KIND_SIGNED && value->as.i64 < 0) {
        ENCODE(w, cbor_encode_negint, ~value->as.u64);
    } else if (value->kind == SPUR_KIND_SIGNED || value->kind == SPUR_KIND_UNSIGNED) {
        ENCODE(w, cbor_encode_uint, value->as.u64);
    } else if (value->type == &single_float_type) {
        ENCODE(w, cbor_encode_single, (float)value->as.f64);
    } else if (value->kind == SPUR_KIND_FLOAT) {
        ENCODE(w, cbor_encode_double, value->as.f64);
    } else if (value->kind >= SPUR_KIND_STRUCT) {
        put_container(w, value);
    } else if (value->kind == SPUR_KIND_BLOB) {
        put_in_full(w, value->as.bytes, value->count, false);
    } else if (value->kind == SPUR_KIND_WIDE_INTEGER) {
        put_wide_integer(w, value);
    } else if (value->kind == SPUR_KIND_BOOL) {
        ENCODE(w, cbor_encode_bool, value->as.u64);
    } else {
        put_mark(w, cbor_encode_null);
    }
}

/* A double, or text where no double is within half a nanosecond: from about three months on. */
static struct item elapsed_item(struct modmed_writer *w)
{
    struct cbor_writer *cbor = w->state;
    struct item item = reserved_items[ITEM_ELAPSED];
    char text[ELAPSED_ROOM];
    uint8_t wide[WIDE_INTEGER_ROOM];
    int128_t attos = 0, growth_ns = (int128_t)w->time_ns - w->origin_ns;
    spells_number(text, (size_t)(put_elapsed(text, w->elapsed_attos) - text), &item.value, wide);
    elapsed_of_value(&item.value, &attos);
    if (w->event_count == 0)
        cbor->origin_attos = attos;
    if (elapsed_to_nearest_ns(attos - cbor->origin_attos) != growth_ns) {
        char *end = put_elapsed(text, cbor->origin_attos + growth_ns * ATTOS_PER_NS);
        item.value = writer_copy_text(w, text, (size_t)(end - text));
    }
    return item;
}

/* Items of a repeated name replace each other as a whole, so they never count as the same. */
static void find_fates(struct cbor_writer *cbor, size_t old_count)
{
    const struct item *items = cbor->items.items;
    const uint32_t *first = cbor->namesakes.first;
    char *fates = memset(cbor->fates.data, FATE_GONE, old_count);
    for (size_t i = old_count; i < cbor->items.count; i++)
        if (first[i] < old_count)
            fates[first[i]] = fates[first[i]] == FATE_GONE && items[i].role != ITEM_TIMESTAMP &&
                                      values_identical(&items[first[i]].value, &items[i].value)
                                  ? FATE_SAME
                                  : FATE_CHANGED;
    for (size_t i = 0; i < old_count; i++)
        if (first[i] != i && fates[first[i]] == FATE_SAME)
            fates[first[i]] = FATE_CHANGED;
}

static void put_cbor_event(struct modmed_writer *w)
{
    struct cbor_writer *cbor = w->state;
    item_list *all = &cbor->items;
    size_t old_count = all->count;
    bool has_memory = VECTOR_PUSH(all, elapsed_item(w));
    for (size_t i = 0; i < w->items.count && has_memory; i++)
        has_memory = VECTOR_PUSH(all, w->items.items[i]);
    if (!writer_needs(w, has_memory && buffer_reserve(&cbor->fates, old_count + 1) &&
                             namesakes_find(&cbor->namesakes, all->items, all->count)))
        return;
    find_fates(cbor, old_count);

    const uint32_t *first = cbor->namesakes.first;
    const struct spur_value null = plain_value(SPUR_KIND_NULL);
    put_mark(w, cbor_encode_indef_map_start);
    for (size_t i = old_count; i < all->count; i++)
        if (first[i] >= old_count || w->event_count % RESTATING_PERIOD == 0 ||
            cbor->fates.data[first[i]] != FATE_SAME)
            put_item(w, all->items[i].name, &all->items[i].value);
    for (size_t i = 0; i < old_count; i++)
        if (first[i] == i && cbor->fates.data[i] == FATE_GONE)
            put_item(w, all->items[i].name, &null);
    put_mark(w, cbor_encode_break);

    struct arena *arena = &cbor->arenas[w->event_count % 2];
    arena_reset(arena);
    all->count -= old_count;
    for (size_t i = 0; i < all->count; i++) {
        all->items[i] = all->items[old_count + i];
        writer_needs(w, item_move(&all->items[i], arena));
    }
}

static void put_side_items(struct modmed_writer *w, const item_list *side_items)
{
    for (size_t i = 0; i < side_items->count; i++)
        put_item(w, side_items->items[i].name, &side_items->items[i].value);
}

static void begin_cbor(struct modmed_writer *w, const item_list *side_items)
{
    ENCODE(w, cbor_encode_tag, TAG_SELF_DESCRIBED);
    ENCODE(w, cbor_encode_tag, TAG_STRING_NAMESPACE);
    if (w->is_wrapped) {
        const struct item *events = &reserved_items[ITEM_EVENTS];
        put_mark(w, cbor_encode_indef_map_start);
        put_side_items(w, side_items);
        put_text(w, text_value(events->name, events->name_size));
    }
    put_mark(w, cbor_encode_indef_array_start);
}

static void end_cbor(struct modmed_writer *w, const item_list *side_items)
{
    put_mark(w, cbor_encode_break);
    put_side_items(w, side_items);
    if (w->is_wrapped)
        put_mark(w, cbor_encode_break);
}

static void close_cbor(void *state)
{
    struct cbor_writer *cbor = state;
    table_free(&cbor->numbers);
    VECTOR_FREE(&cbor->items);
    arena_free(&cbor->arenas[0]);
    arena_free(&cbor->arenas[1]);
    free(cbor->namesakes.first);
    buffer_free(&cbor->fates);
}

const struct encoder cbor_encoder = {
    sizeof(struct cbor_writer), begin_cbor, put_cbor_event, end_cbor, close_cbor, NULL};
