/*
 * The CBOR encoding, with redundancy elimination and one namespace of string references. Both
 * depend on the events before, so any thread first makes a draft of an event's items without them.
 */
#include <cbor.h>

#include "base/bits.h"
#include "formats/modmed/elapsed.h"
#include "formats/modmed/string_table.h"
#include "formats/modmed/writer.h"

enum {
    HEAD_ROOM = 9,
    MAJOR_BYTES = 2,
    MAJOR_TEXT = 3,
    TIMESTAMP_HEAD = 0xC0 | TAG_TIMESTAMP,
};

/* What became of the items of one name. */
enum fate {
    FATE_GONE,
    FATE_SAME,
    FATE_CHANGED,
};

/* In a draft, the name and a NUL follow, and then the value as plain CBOR. */
struct draft_head {
    uint32_t role, name_size, value_size;
};

struct cbor_writer {
    struct table numbers; /* of strings, plus 1 */
    uint64_t string_count;
    size_t string_bytes;
    int128_t origin_attos; /* as a reader will have it */
    item_list items;       /* of the event before, then of this one, with drafts as their values */
    struct buffer drafts[2];
    struct namesakes namesakes;
    struct buffer fates; /* an enum fate for each item of the event before */
};

/* Calls one of libcbor's encoders, whose last two arguments are where to write. */
#define ENCODE(out, function, ...) \
    (void)(has_room(out) && ((out)->size += function(__VA_ARGS__, end_of(out), HEAD_ROOM)))

static ALWAYS_INLINE bool has_room(struct buffer *out)
{
    return LIKELY(out->capacity - out->size >= HEAD_ROOM) || buffer_reserve(out, HEAD_ROOM);
}

static uint8_t *end_of(const struct buffer *out)
{
    return (uint8_t *)out->data + out->size;
}

/* For those that take no value. */
static void put_mark(struct buffer *out, size_t (*encode)(uint8_t *, size_t))
{
    if (has_room(out))
        out->size += encode(end_of(out), HEAD_ROOM);
}

static void put_string(struct buffer *out, const void *bytes, size_t size, bool is_text)
{
    ENCODE(out, (is_text ? cbor_encode_string_start : cbor_encode_bytestring_start), size);
    buffer_append(out, bytes, size);
}

/* Drafts */

static void draft_text(struct modmed_writer *w, struct buffer *out, struct spur_value text)
{
    text = writer_valid_text(w, text);
    put_string(out, text.as.text, text.count, true);
}

static void draft_wide_integer(struct modmed_writer *w, struct buffer *out,
                               const struct spur_value *value)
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
        ENCODE(out, (flip ? cbor_encode_negint : cbor_encode_uint), word);
        return;
    }
    ENCODE(out, cbor_encode_tag, flip ? TAG_BIG_NEGATIVE : TAG_BIG_INTEGER);
    put_string(out, bytes, size, false);
}

static void draft_value(struct modmed_writer *w, struct buffer *out,
                        const struct spur_value *value);

static void draft_container(struct modmed_writer *w, struct buffer *out,
                            const struct spur_value *value)
{
    bool is_map = value->kind == SPUR_KIND_STRUCT;
    put_mark(out, is_map ? cbor_encode_indef_map_start : cbor_encode_indef_array_start);
    for (uint32_t i = 0; i < value->count; i++) {
        const char *name = is_map ? value->type->members[i].name : NULL;
        if (name)
            draft_text(w, out, text_value(name, strlen(name)));
        draft_value(w, out, &value->as.items[i]);
    }
    put_mark(out, cbor_encode_break);
}

static void draft_value(struct modmed_writer *w, struct buffer *out, const struct spur_value *value)
{
    if (value->type == &timestamp_type) {
        ENCODE(out, cbor_encode_tag, TAG_TIMESTAMP);
        put_string(out, value->as.text, value->count, true);
    } else if (value->kind == SPUR_KIND_STRING) {
        draft_text(w, out, *value);
    } else if (value->kind == SPUR_KIND_SIGNED && value->as.i64 < 0) {
        ENCODE(out, cbor_encode_negint, ~value->as.u64);
    } else if (value->kind == SPUR_KIND_SIGNED || value->kind == SPUR_KIND_UNSIGNED) {
        ENCODE(out, cbor_encode_uint, value->as.u64);
    } else if (value->type == &single_float_type) {
        ENCODE(out, cbor_encode_single, (float)value->as.f64);
    } else if (value->kind == SPUR_KIND_FLOAT) {
        ENCODE(out, cbor_encode_double, value->as.f64);
    } else if (value->kind >= SPUR_KIND_STRUCT) {
        draft_container(w, out, value);
    } else if (value->kind == SPUR_KIND_BLOB) {
        put_string(out, value->as.bytes, value->count, false);
    } else if (value->kind == SPUR_KIND_WIDE_INTEGER) {
        draft_wide_integer(w, out, value);
    } else if (value->kind == SPUR_KIND_BOOL) {
        ENCODE(out, cbor_encode_bool, value->as.u64);
    } else {
        put_mark(out, cbor_encode_null);
    }
}

static void draft_items(struct modmed_writer *w, struct buffer *out, const struct item *items,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct item *item = &items[i];
        struct spur_value name = item->role == ITEM_UNRESERVED
                                     ? writer_valid_text(w, text_value(item->name, item->name_size))
                                     : text_value(item->name, item->name_size);
        struct draft_head head = {item->role, name.count, 0};
        size_t start = out->size, value_start = start + sizeof head + name.count + 1;
        if (!buffer_reserve(out, value_start - start))
            return;
        *(char *)mempcpy(out->data + start + sizeof head, name.as.text, name.count) = '\0';
        out->size = value_start;
        draft_value(w, out, &item->value);
        head.value_size = (uint32_t)(out->size - value_start);
        memcpy(out->data + start, &head, sizeof head);
    }
}

static void put_cbor_items(struct modmed_writer *w)
{
    draft_items(w, &w->out, w->items.items, w->items.count);
}

/* Adds the draft's items to the list. They point into it. False without memory. */
static bool list_draft(struct buffer *draft, item_list *items)
{
    if (draft->failed || !buffer_reserve(draft, READ_SLACK_BYTES))
        return false;
    for (size_t at = 0; at < draft->size;) {
        struct draft_head head;
        memcpy(&head, draft->data + at, sizeof head);
        const char *name = draft->data + at + sizeof head;
        struct item item = {name, head.name_size, head.role,
                            text_value(name + head.name_size + 1, head.value_size)};
        if (!VECTOR_PUSH(items, item))
            return false;
        at += sizeof head + head.name_size + 1 + head.value_size;
    }
    return true;
}

/* From drafts to the file */

/* Returns its number plus 1, or 0 if it gets none or a reader need not keep it. */
static uintptr_t put_in_full(struct modmed_writer *w, const void *bytes, size_t size, bool is_text)
{
    struct cbor_writer *cbor = w->state;
    put_string(&w->out, bytes, size, is_text);
    if (!string_takes_number(cbor->string_count, size))
        return 0;
    bool is_kept =
        ++cbor->string_count <= KEPT_STRINGS && cbor->string_bytes + size <= KEPT_STRING_BYTES;
    cbor->string_bytes += is_kept ? size : 0;
    return is_kept ? cbor->string_count : 0;
}

static void put_text(struct modmed_writer *w, const char *text, size_t size)
{
    struct cbor_writer *cbor = w->state;
    uintptr_t number = (uintptr_t)table_get(&cbor->numbers, text, size);
    if (number) {
        ENCODE(&w->out, cbor_encode_tag, TAG_STRING_REFERENCE);
        ENCODE(&w->out, cbor_encode_uint, number - 1);
    } else if ((number = put_in_full(w, text, size, true))) {
        writer_needs(w, table_put(&cbor->numbers, text, size, (void *)number));
    }
}

/* A draft's containers have no lengths, so its heads can be taken one by one. */
static void put_drafted(struct modmed_writer *w, const struct item *item)
{
    put_text(w, item->name, item->name_size);
    const uint8_t *at = item->value.as.bytes, *end = at + item->value.count, *copied = at;
    for (bool is_timestamp = false; at < end;) {
        const uint8_t *head = at++;
        unsigned major = *head >> 5, low = *head & 31;
        unsigned argument_bytes = low >= 24 && low < 28 ? 1u << (low - 24) : 0;
        at += argument_bytes;
        if (major == MAJOR_BYTES || major == MAJOR_TEXT) {
            size_t size = argument_bytes ? load_be64(head + 1) >> (64 - 8 * argument_bytes) : low;
            if (head > copied)
                buffer_append(&w->out, copied, (size_t)(head - copied));
            if (major == MAJOR_TEXT && !is_timestamp)
                put_text(w, (const char *)at, size);
            else
                put_in_full(w, at, size, major == MAJOR_TEXT);
            copied = at += size;
        }
        is_timestamp = *head == TIMESTAMP_HEAD;
    }
    if (end > copied)
        buffer_append(&w->out, copied, (size_t)(end - copied));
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
    struct buffer *draft = &cbor->drafts[w->event_count % 2];
    struct item elapsed = elapsed_item(w);
    item_list *all = &cbor->items;
    size_t old_count = all->count;
    draft->size = 0;
    draft_items(w, draft, &elapsed, 1);
    draft_items(w, draft, w->items.items, w->items.count);
    buffer_append(draft, w->prepared.text, w->prepared.size);
    if (!writer_needs(w, list_draft(draft, all) && buffer_reserve(&cbor->fates, old_count + 1) &&
                             namesakes_find(&cbor->namesakes, all->items, all->count)))
        return;
    find_fates(cbor, old_count);

    const uint32_t *first = cbor->namesakes.first;
    put_mark(&w->out, cbor_encode_indef_map_start);
    for (size_t i = old_count; i < all->count; i++)
        if (first[i] >= old_count || w->event_count % RESTATING_PERIOD == 0 ||
            cbor->fates.data[first[i]] != FATE_SAME)
            put_drafted(w, &all->items[i]);
    for (size_t i = 0; i < old_count; i++)
        if (first[i] == i && cbor->fates.data[i] == FATE_GONE) {
            put_text(w, all->items[i].name, all->items[i].name_size);
            put_mark(&w->out, cbor_encode_null);
        }
    put_mark(&w->out, cbor_encode_break);
    all->count -= old_count;
    memmove(all->items, all->items + old_count, all->count * sizeof *all->items);
}

static void put_side_items(struct modmed_writer *w, const item_list *side_items)
{
    struct buffer draft = {0};
    item_list items = {0};
    draft_items(w, &draft, side_items->items, side_items->count);
    if (writer_needs(w, list_draft(&draft, &items)))
        for (size_t i = 0; i < items.count; i++)
            put_drafted(w, &items.items[i]);
    VECTOR_FREE(&items);
    buffer_free(&draft);
}

static void begin_cbor(struct modmed_writer *w, const item_list *side_items)
{
    ENCODE(&w->out, cbor_encode_tag, TAG_SELF_DESCRIBED);
    ENCODE(&w->out, cbor_encode_tag, TAG_STRING_NAMESPACE);
    if (w->is_wrapped) {
        const struct item *events = &reserved_items[ITEM_EVENTS];
        put_mark(&w->out, cbor_encode_indef_map_start);
        put_side_items(w, side_items);
        put_text(w, events->name, events->name_size);
    }
    put_mark(&w->out, cbor_encode_indef_array_start);
}

static void end_cbor(struct modmed_writer *w, const item_list *side_items)
{
    put_mark(&w->out, cbor_encode_break);
    put_side_items(w, side_items);
    if (w->is_wrapped)
        put_mark(&w->out, cbor_encode_break);
}

static void close_cbor(void *state)
{
    struct cbor_writer *cbor = state;
    table_free(&cbor->numbers);
    VECTOR_FREE(&cbor->items);
    buffer_free(&cbor->drafts[0]);
    buffer_free(&cbor->drafts[1]);
    free(cbor->namesakes.first);
    buffer_free(&cbor->fates);
}

const struct encoder cbor_encoder = {
    sizeof(struct cbor_writer), begin_cbor, put_cbor_event, end_cbor, close_cbor, put_cbor_items};
