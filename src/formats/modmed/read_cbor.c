/* The CBOR encoding. reader.carried has the items of the event before. */
#include <cbor.h>
#include <inttypes.h>

#include "formats/modmed/resync.h"
#include "formats/modmed/string_table.h"

#define INDEFINITE UINT64_MAX
#define NO_NAMESPACE UINT64_MAX
#define NO_TAG UINT64_MAX

enum head_kind {
    HEAD_TEXT,
    HEAD_BYTES,
    HEAD_UNSIGNED,
    HEAD_NEGATIVE,
    HEAD_SINGLE,
    HEAD_DOUBLE,
    HEAD_BOOLEAN,
    HEAD_NULL,
    HEAD_ARRAY,
    HEAD_MAP,
    HEAD_BREAK,
    HEAD_TAG,
    HEAD_TEXT_CHUNKS,
    HEAD_BYTE_CHUNKS,
};

/* What one call of libcbor's decoder found. */
struct head {
    enum head_kind kind;
    union {
        uint64_t number; /* also a size, a count or a tag */
        double real;
    };
    const char *bytes;
};

struct container {
    uint64_t left; /* names and values to come; it counts down from INDEFINITE too */
    bool is_indefinite;
    bool is_map;
    bool expects_name;
    bool has_namespace;
    bool outer_lacks_numbers;
    uint64_t outer_namespace;
};

struct cbor_state {
    struct reader *reader;
    struct string_table strings;
    uint64_t namespace; /* the table's count at its start */
    bool lacks_numbers; /* damage has hidden how many strings the namespace has by now */
    bool lacks_length;  /* or how many events are left of a definite number */
    /* As they were after the latest event, if there was one. */
    struct cbor_place {
        unsigned depth;
        struct container containers[3];
        uint64_t namespace;
        uint64_t string_count;
        bool event_has_namespace;
    } sure;
    struct buffer chunks;
    struct container *top;
    struct container containers[MOST_LEVELS + 2]; /* the first stands for the file */
};

#define ON_NUMBER(name, type, head_kind)        \
    static void name(void *opaque, type number) \
    {                                           \
        struct head *head = opaque;             \
        head->kind = head_kind;                 \
        head->number = number;                  \
    }

#define ON_MARK(name, head_kind)    \
    static void name(void *opaque)  \
    {                               \
        struct head *head = opaque; \
        head->kind = head_kind;     \
        head->number = INDEFINITE;  \
    }

ON_NUMBER(on_unsigned8, uint8_t, HEAD_UNSIGNED)
ON_NUMBER(on_unsigned16, uint16_t, HEAD_UNSIGNED)
ON_NUMBER(on_unsigned32, uint32_t, HEAD_UNSIGNED)
ON_NUMBER(on_unsigned64, uint64_t, HEAD_UNSIGNED)
ON_NUMBER(on_negative8, uint8_t, HEAD_NEGATIVE)
ON_NUMBER(on_negative16, uint16_t, HEAD_NEGATIVE)
ON_NUMBER(on_negative32, uint32_t, HEAD_NEGATIVE)
ON_NUMBER(on_negative64, uint64_t, HEAD_NEGATIVE)
ON_NUMBER(on_boolean, bool, HEAD_BOOLEAN)
ON_NUMBER(on_array, size_t, HEAD_ARRAY)
ON_NUMBER(on_map, size_t, HEAD_MAP)
ON_NUMBER(on_tag, uint64_t, HEAD_TAG)
ON_MARK(on_null, HEAD_NULL)
ON_MARK(on_open_array, HEAD_ARRAY)
ON_MARK(on_open_map, HEAD_MAP)
ON_MARK(on_break, HEAD_BREAK)
ON_MARK(on_text_chunks, HEAD_TEXT_CHUNKS)
ON_MARK(on_byte_chunks, HEAD_BYTE_CHUNKS)

static void on_text(void *head, cbor_data bytes, size_t size)
{
    *(struct head *)head = (struct head){HEAD_TEXT, {size}, (const char *)bytes};
}

static void on_bytes(void *head, cbor_data bytes, size_t size)
{
    *(struct head *)head = (struct head){HEAD_BYTES, {size}, (const char *)bytes};
}

static void on_double(void *head, double real)
{
    *(struct head *)head = (struct head){.kind = HEAD_DOUBLE, .real = real};
}

static void on_single(void *head, float real)
{
    *(struct head *)head = (struct head){.kind = HEAD_SINGLE, .real = real};
}

static const struct cbor_callbacks callbacks = {
    .uint8 = on_unsigned8,
    .uint16 = on_unsigned16,
    .uint32 = on_unsigned32,
    .uint64 = on_unsigned64,
    .negint8 = on_negative8,
    .negint16 = on_negative16,
    .negint32 = on_negative32,
    .negint64 = on_negative64,
    .byte_string_start = on_byte_chunks,
    .byte_string = on_bytes,
    .string_start = on_text_chunks,
    .string = on_text,
    .indef_array_start = on_open_array,
    .array_start = on_array,
    .indef_map_start = on_open_map,
    .map_start = on_map,
    .tag = on_tag,
    .float2 = on_single,
    .float4 = on_single,
    .float8 = on_double,
    .undefined = on_null,
    .null = on_null,
    .boolean = on_boolean,
    .indef_break = on_break,
};

/* Returns whether the head is complete after all. */
static COLD bool recover_head(struct reader *reader, enum cbor_decoder_status status,
                              struct head *head)
{
    enum {
        FIRST_SHORT_TAG = 0xC0,
        LAST_SHORT_TAG = 0xD7,
    };
    struct window *window = &reader->window;
    uint8_t first = (uint8_t)window->bytes.data[window->at];
    /* libcbor refuses the tags that had no meaning when it was written. */
    if (status == CBOR_DECODER_ERROR && first >= FIRST_SHORT_TAG && first <= LAST_SHORT_TAG) {
        on_tag(head, first - FIRST_SHORT_TAG);
        window->at++;
        return true;
    }
    if (status == CBOR_DECODER_ERROR)
        reader_report(reader, FAULT_DAMAGE, "no CBOR value of a trace starts with 0x%02X", first);
    else if (window->is_last)
        reader_report(reader, FAULT_DAMAGE, "the CBOR data is cut short");
    else
        reader_advance(reader);
    return false;
}

static ALWAYS_INLINE bool take_head(struct reader *reader, struct head *head)
{
    struct window *window = &reader->window;
    reader->here.column = window_offset(window);
    do {
        struct cbor_decoder_result result =
            cbor_stream_decode((cbor_data)window->bytes.data + window->at,
                               window->bytes.size - window->at, &callbacks, head);
        if (LIKELY(result.status == CBOR_DECODER_FINISHED)) {
            window->at += result.read;
            return true;
        }
        if (recover_head(reader, result.status, head))
            return true;
    } while (!reader->has_ended);
    return false;
}

static COLD void join_chunks(struct cbor_state *state, struct head *head)
{
    struct reader *reader = state->reader;
    enum head_kind kind = head->kind == HEAD_TEXT_CHUNKS ? HEAD_TEXT : HEAD_BYTES;
    reader_report(reader, FAULT_HABIT, "strings should have a definite length");
    state->chunks.size = 0;
    while (!reader->has_ended && take_head(reader, head) && head->kind != HEAD_BREAK)
        if (head->kind != kind)
            reader_report(reader, FAULT_DAMAGE, "a string has a chunk of another type");
        else if (state->chunks.size + head->number > LIMIT_EVENT_BYTES)
            reader_report(reader, FAULT_LIMIT, "a string is past the limit of %d MiB",
                          LIMIT_EVENT_BYTES >> 20);
        else
            buffer_append(&state->chunks, head->bytes, head->number);
    reader_needs(reader, !state->chunks.failed);
    *head = (struct head){kind, {state->chunks.size}, state->chunks.size ? state->chunks.data : ""};
}

static void number_string(struct cbor_state *state, const struct head *head)
{
    struct spur_error error;
    if (state->lacks_numbers ||
        !string_takes_number(state->strings.count - state->namespace, head->number))
        return;
    bool is_text = head->kind == HEAD_TEXT;
    const struct item *reserved = is_text ? reserved_item_spelt(head->bytes, head->number) : NULL;
    struct table_string string = {window_offset(&state->reader->window) - head->number,
                                  (uint32_t)head->number, false, is_text,
                                  reserved ? reserved->role : ITEM_UNRESERVED};
    if (!string_table_add(&state->strings, string, head->bytes, &error))
        reader_report_error(state->reader, &error);
}

/* False if damage has hidden the string. */
static ALWAYS_INLINE bool follow_reference(struct cbor_state *state, uint64_t namespace,
                                           struct head *head)
{
    struct spur_error error;
    struct table_string string;
    if (UNLIKELY(head->kind != HEAD_UNSIGNED || namespace == NO_NAMESPACE ||
                 head->number >= state->strings.count - namespace)) {
        if (state->lacks_numbers && head->kind == HEAD_UNSIGNED && !state->top->expects_name)
            return false;
        reader_report(state->reader, FAULT_DAMAGE, "a string reference names no earlier string");
        return true;
    }
    const char *bytes =
        string_table_get(&state->strings, namespace + head->number, &string, &error);
    if (bytes)
        *head = (struct head){string.is_text ? HEAD_TEXT : HEAD_BYTES, {string.size}, bytes};
    else
        reader_report_error(state->reader, &error);
    return true;
}

/* Adds 1 first for a negative one, which CBOR stores as -1 - n. The bytes are highest first. */
static COLD struct spur_value big_integer(struct reader *reader, const uint8_t *bytes, size_t size,
                                          bool is_negative)
{
    uint8_t wide[WIDE_INTEGER_ROOM] = {0};
    for (; size > 0 && *bytes == 0; size--)
        bytes++;
    if (size >= sizeof wide) {
        reader_report(reader, FAULT_SPOILS, "an integer is past the limit of %d bits",
                      LIMIT_SCALAR_BITS);
        return plain_value(SPUR_KIND_NULL);
    }
    for (unsigned i = 0, carry = is_negative; i <= size; i++, carry >>= 8) {
        carry += i < size ? bytes[size - 1 - i] : 0;
        wide[i] = (uint8_t)carry;
    }
    struct spur_value value = integer_of_magnitude(wide, is_negative);
    return value.kind == SPUR_KIND_WIDE_INTEGER ? reader_keep(reader, value.kind, wide, value.count)
                                                : value;
}

static ALWAYS_INLINE struct spur_value scalar_of(struct reader *reader, const struct head *head)
{
    static const uint8_t kinds[] = {
        [HEAD_TEXT] = SPUR_KIND_STRING,       [HEAD_BYTES] = SPUR_KIND_BLOB,
        [HEAD_UNSIGNED] = SPUR_KIND_UNSIGNED, [HEAD_NEGATIVE] = SPUR_KIND_SIGNED,
        [HEAD_SINGLE] = SPUR_KIND_FLOAT,      [HEAD_DOUBLE] = SPUR_KIND_FLOAT,
        [HEAD_BOOLEAN] = SPUR_KIND_BOOL,      [HEAD_NULL] = SPUR_KIND_NULL,
    };
    if (head->kind <= HEAD_BYTES)
        return reader_keep(reader, kinds[head->kind], head->bytes, head->number);
    struct spur_value value = plain_value(kinds[head->kind]);
    value.as.u64 = head->kind == HEAD_NEGATIVE ? ~head->number : head->number;
    if (head->kind == HEAD_SINGLE)
        value.type = &single_float_type;
    if (UNLIKELY(head->kind == HEAD_NEGATIVE && value.as.i64 >= 0))
        return big_integer(reader, (const uint8_t *)&(uint64_t){htobe64(head->number)}, 8, true);
    return value;
}

static COLD struct spur_value tagged_scalar_of(struct reader *reader, const struct head *head,
                                               uint64_t tag)
{
    int128_t time_ns;
    if (tag == TAG_STRING_REFERENCE)
        return doubtful_value();
    if (tag != TAG_TIMESTAMP && head->kind == HEAD_BYTES)
        return big_integer(reader, (const uint8_t *)head->bytes, head->number,
                           tag == TAG_BIG_NEGATIVE);
    struct spur_value value = scalar_of(reader, head);
    if (tag == TAG_TIMESTAMP && head->kind == HEAD_TEXT &&
        spells_timestamp(value.as.text, value.count, &time_ns))
        value.type = &timestamp_type;
    else
        reader_report(reader, FAULT_BREACH, "a value is not what its tag %" PRIu64 " says", tag);
    return value;
}

static void open_container(struct cbor_state *state, const struct head *head, bool has_namespace)
{
    struct reader *reader = state->reader;
    bool is_map = head->kind == HEAD_MAP;
    /* A count of all ones looks the same, but is longer than one byte. */
    bool is_indefinite =
        head->number == INDEFINITE && window_offset(&reader->window) == reader->here.column + 1;
    if (!is_indefinite)
        reader_report(reader, FAULT_HABIT, "maps and arrays should have an indefinite length");
    *++state->top = (struct container){MIN(head->number, INDEFINITE / 2) << is_map,
                                       is_indefinite,
                                       is_map,
                                       is_map,
                                       has_namespace,
                                       state->lacks_numbers,
                                       state->namespace};
    if (has_namespace) {
        state->namespace = state->strings.count;
        state->lacks_numbers = false;
    }
    build_open(reader, is_map);
}

static enum step close_container(struct cbor_state *state)
{
    /* What looks like the end of the file's value may be damage. */
    if (state->top->has_namespace && state->top > state->containers + 1)
        string_table_cut(&state->strings, state->namespace);
    state->lacks_numbers = state->top->outer_lacks_numbers;
    state->namespace = state->top->outer_namespace;
    state->top--;
    return build_close(state->reader);
}

/* Returns whether it is a name. */
static ALWAYS_INLINE bool count_item(struct container *container)
{
    bool is_name = container->expects_name;
    container->expects_name ^= container->is_map;
    container->left--;
    return is_name;
}

struct tags {
    uint64_t of_type; /* or NO_TAG */
    bool has_namespace;
    bool has_any;
};

/* Leaves the head after the tags, or a reference's string. Returns whether that may be numbered. */
static ALWAYS_INLINE bool take_tags(struct cbor_state *state, struct head *head, struct tags *tags)
{
    struct reader *reader = state->reader;
    for (tags->has_any = true; head->kind == HEAD_TAG;) {
        uint64_t tag = head->number;
        if (!take_head(reader, head))
            return false;
        if (LIKELY(tag == TAG_STRING_REFERENCE)) {
            if (!follow_reference(state, tags->has_namespace ? NO_NAMESPACE : state->namespace,
                                  head))
                tags->of_type = tag;
            return false;
        }
        if (tag == TAG_STRING_NAMESPACE)
            tags->has_namespace = true;
        else if (tag == TAG_TIMESTAMP || tag == TAG_BIG_INTEGER || tag == TAG_BIG_NEGATIVE)
            tags->of_type = tag;
        else if (tag != TAG_SELF_DESCRIBED)
            reader_report(reader, FAULT_ODDITY, "ignored the unknown tag %" PRIu64, tag);
    }
    return !tags->has_namespace;
}

/* Most of a file is references to its first strings, mostly names. False for anything else. */
static ALWAYS_INLINE bool take_short_reference(struct cbor_state *state, struct head *head,
                                               enum item_role *role)
{
    enum {
        TAG_IN_NEXT_BYTE = 0xD8,
        NUMBERS_IN_A_HEAD = 24,
    };
    struct window *window = &state->reader->window;
    const uint8_t *bytes = (const uint8_t *)window->bytes.data + window->at;
    bool is_longer = bytes[2] == NUMBERS_IN_A_HEAD;
    uint64_t number = state->namespace + bytes[2 + is_longer];
    if (bytes[0] != TAG_IN_NEXT_BYTE || bytes[1] != TAG_STRING_REFERENCE ||
        bytes[2] > NUMBERS_IN_A_HEAD || window->bytes.size - window->at < 4 ||
        state->namespace == NO_NAMESPACE || number >= state->strings.first.count)
        return false;
    const struct table_string *string = &state->strings.first.items[number];
    if (!string->is_kept || !string->is_text)
        return false;
    *head = (struct head){HEAD_TEXT, {string->size}, state->strings.text.data + string->offset};
    *role = string->role;
    state->reader->here.column = window_offset(window);
    window->at += 3 + is_longer;
    return true;
}

static ALWAYS_INLINE enum step take_text(struct cbor_state *state, const struct head *head,
                                         enum item_role role)
{
    struct reader *reader = state->reader;
    bool is_name = count_item(state->top);
    if (!is_name)
        return build_value(reader,
                           reader_keep(reader, SPUR_KIND_STRING, head->bytes, head->number));
    if (role == ITEM_UNRESERVED)
        build_name(reader, head->bytes, head->number);
    else
        reader->key = reserved_items[role];
    return STEP_MORE;
}

static ALWAYS_INLINE enum step take_item(struct cbor_state *state)
{
    struct reader *reader = state->reader;
    struct container *top = state->top;
    struct head head;
    enum item_role role;
    if (take_short_reference(state, &head, &role))
        return take_text(state, &head, role);
    struct tags tags = {.of_type = NO_TAG};
    if (!take_head(reader, &head))
        return STEP_OTHER;
    bool may_take_number = head.kind != HEAD_TAG || take_tags(state, &head, &tags);
    if (head.kind <= HEAD_BYTES && may_take_number && state->namespace != NO_NAMESPACE)
        number_string(state, &head);
    else if (UNLIKELY(head.kind >= HEAD_TEXT_CHUNKS))
        join_chunks(state, &head);
    if (UNLIKELY(reader->has_ended))
        return STEP_OTHER;
    if (head.kind == HEAD_BREAK) {
        if (top->is_indefinite && top->expects_name == top->is_map && !tags.has_any)
            return close_container(state);
        reader_report(reader, FAULT_DAMAGE, "a break stands where a value should");
        return STEP_OTHER;
    }
    bool is_name = count_item(top);
    if (is_name && LIKELY(head.kind == HEAD_TEXT))
        build_name(reader, head.bytes, head.number);
    else if (is_name)
        reader_report(reader, FAULT_DAMAGE, "a name must be a text string");
    else if (head.kind >= HEAD_ARRAY)
        open_container(state, &head, tags.has_namespace);
    else
        return build_value(reader, LIKELY(tags.of_type == NO_TAG)
                                       ? scalar_of(reader, &head)
                                       : tagged_scalar_of(reader, &head, tags.of_type));
    return STEP_MORE;
}

static void check_new_value(struct reader *reader, const struct item *old, const struct item *new)
{
    if (values_identical(&old->value, &new->value) && new->value.kind != SPUR_KIND_NULL &&
        !value_has_doubt(&new->value) && !reader_is_restating(reader))
        reader_report(reader, FAULT_HABIT, "an item that repeats, as %s does, should be left out",
                      old->name);
}

/* The usual case: an event gives new values to reserved items that the one before had once each. */
static bool replace_in_place(struct reader *reader)
{
    item_list *old = &reader->carried, *new = &reader->items;
    struct item *places[ITEM_UNRESERVED + 1];
    uint32_t once = 0, again = 1u << ITEM_UNRESERVED;
    if (old->count == 0 || new->capacity < old->count)
        return false;
    for (struct item *item = old->items; item < old->items + old->count; item++) {
        again |= once & 1u << item->role;
        once |= 1u << item->role;
        places[item->role] = item;
    }
    once &= ~again;
    for (size_t i = 0; i < new->count; i++) {
        if (!(once >> new->items[i].role & 1) || new->items[i].value.kind == SPUR_KIND_NULL)
            return false;
        once ^= 1u << new->items[i].role;
    }
    for (size_t i = 0; i < new->count; i++) {
        if (reader->is_strict)
            check_new_value(reader, places[new->items[i].role], &new->items[i]);
        places[new->items[i].role]->value = new->items[i].value;
    }
    memcpy(new->items, old->items, old->count * sizeof *old->items);
    new->count = old->count;
    return true;
}

/* A new item takes the place of all old ones of its name, so that the order of items is steady. */
static void restore_items(struct reader *reader)
{
    const uint32_t replaced = 1u << 31;
    item_list *all = &reader->carried;
    if (replace_in_place(reader))
        return;
    size_t old_count = all->count;
    for (size_t i = 0; i < reader->items.count; i++)
        if (!reader_needs(reader, VECTOR_PUSH(all, reader->items.items[i])))
            return;
    if (!reader_needs(reader, namesakes_find(&reader->namesakes, all->items, all->count)))
        return;
    uint32_t *first = reader->namesakes.first;
    for (size_t i = old_count; i < all->count; i++)
        if (first[i] < old_count && !(first[first[i]] & replaced)) {
            if (reader->is_strict)
                check_new_value(reader, &all->items[first[i]], &all->items[i]);
            all->items[first[i]].value = all->items[i].value;
            all->items[i].value.kind = SPUR_KIND_NULL;
            first[first[i]] |= replaced;
        }
    size_t kept = 0;
    reader->items.count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const struct item *item = &all->items[i];
        if (item->value.kind == SPUR_KIND_NULL ||
            (i < old_count && first[i] < i && first[first[i]] & replaced))
            continue;
        reader_needs(reader, VECTOR_PUSH(&reader->items, *item));
        if (item->role != ITEM_TIMESTAMP) /* one that is left out is not the one before */
            all->items[kept++] = *item;
        else if (item->value.type != &timestamp_type && reader->is_strict)
            reader_report(reader, FAULT_BREACH, "_timestamp must have the tag 0");
    }
    all->count = kept;
    if (kept > MOST_CARRIED_ITEMS)
        reader_report(reader, FAULT_LIMIT,
                      "an event has over %d items, with those that it repeats; null clears one",
                      MOST_CARRIED_ITEMS);
}

static void check_end(struct reader *reader)
{
    struct window *window = &reader->window;
    reader->here.column = window_offset(window);
    if ((window->at < window->bytes.size || (!window->is_last && reader_advance(reader))) &&
        window->at < window->bytes.size) {
        /* Both kinds of fill are CBOR too, so any that was parsed may have passed a cut off as an
         * end. */
        uint64_t rest_bytes = window->end_offset - window_offset(window);
        if (window_measure_fill(window) == rest_bytes)
            reader_report(reader, FAULT_ODDITY, "ignored %llu bytes of fill at the file's end",
                          (unsigned long long)rest_bytes);
        else
            reader_report(reader, FAULT_DAMAGE, "there is more data after the trace");
    }
    reader->has_ended = true;
}

static bool skip_head(struct trial *trial, struct head *head)
{
    struct cbor_decoder_result result = cbor_stream_decode(
        (cbor_data)trial->bytes + trial->stop, trial->size - trial->stop, &callbacks, head);
    trial->stop += result.status == CBOR_DECODER_FINISHED ? result.read : 0;
    return result.status == CBOR_DECODER_FINISHED;
}

static bool skip_break(struct trial *trial)
{
    bool is_there = trial->stop < trial->size && trial->bytes[trial->stop] == '\xFF';
    trial->stop += is_there;
    return is_there;
}

/* If `roles` is not NULL, the item must be a name, and adds its bit. */
static bool skip_item(const struct cbor_state *state, struct trial *trial, unsigned depth,
                      uint32_t *roles, uint32_t *roles_of_map)
{
    struct head head;
    bool is_reference = false;
    do {
        if (!skip_head(trial, &head))
            return false;
        is_reference |= head.kind == HEAD_TAG && head.number == TAG_STRING_REFERENCE;
    } while (head.kind == HEAD_TAG);
    if (roles && head.kind == HEAD_TEXT) {
        *roles |= 1u << role_of_name(head.bytes, head.number);
    } else if (roles && is_reference && head.kind == HEAD_UNSIGNED) {
        uint64_t first = state->sure.namespace, count = state->strings.first.count;
        if (first < count && head.number < count - first)
            *roles |= 1u << state->strings.first.items[first + head.number].role;
    } else if (roles || head.kind == HEAD_BREAK || depth > MOST_LEVELS) {
        return false;
    }
    if (head.kind < HEAD_ARRAY)
        return true;
    uint32_t inner = 0;
    for (uint64_t i = 0; head.number == INDEFINITE ? !skip_break(trial) : i < head.number; i++)
        if ((head.kind == HEAD_MAP && !skip_item(state, trial, depth + 1, &inner, NULL)) ||
            !skip_item(state, trial, depth + 1, NULL, NULL))
            return false;
    if (roles_of_map)
        *roles_of_map = inner;
    return true;
}

static bool is_at_event(const struct cbor_state *state, const struct trial *trial)
{
    static const char namespace_tag[] = {'\xD9', '\x01', '\x00'};
    const char *at = trial->bytes + trial->stop;
    if (state->sure.event_has_namespace)
        return memcmp(at, namespace_tag, sizeof namespace_tag) == 0;
    return (*at & 0xE0) == 0xA0; /* a map */
}

static void try_cbor(void *opaque, struct trial *trial)
{
    const struct cbor_state *state = opaque;
    uint32_t roles = 0;
    while (trial->stop < trial->size && is_at_event(state, trial))
        if (!skip_item(state, trial, 0, NULL, &roles) ||
            !trial_add_record(trial, trial->stop, roles, 1u << ITEM_ELAPSED))
            return;
    if (!trial->record_count)
        return;
    if (skip_break(trial)) {
        while (state->reader->levels[0].is_record && !skip_break(trial) &&
               skip_item(state, trial, 0, NULL, NULL))
            continue;
        /* Zeros are fill. */
        trial->is_nested = trial->stop < trial->size && trial->bytes[trial->stop];
    } else if (trial->record_count == 1 && trial->stop < trial->size) {
        trial->is_nested = skip_item(state, trial, 0, &roles, NULL);
    }
    trial->is_sound = trial->stop == trial->size && !trial->is_last;
}

static ALWAYS_INLINE void note_event(struct cbor_state *state)
{
    struct cbor_place *sure = &state->sure;
    struct reader *reader = state->reader;
    if (UNLIKELY(!sure->depth)) {
        sure->depth = reader->depth;
        sure->namespace = state->namespace;
        memcpy(sure->containers, state->containers, sizeof sure->containers);
    }
    sure->string_count = state->strings.count;
    sure->event_has_namespace = state->top[1].has_namespace;
    uint64_t offset = window_offset(&reader->window);
    reader_keep_from(reader, offset, (struct place){0, offset});
}

/* With no whole event before the damage, nothing tells which items later events leave out. */
static COLD void resume(struct cbor_state *state)
{
    struct reader *reader = state->reader;
    const struct cbor_place *sure = &state->sure;
    bool can_resume = sure->depth && state->strings.count >= sure->string_count;
    if (can_resume)
        string_table_cut(&state->strings, sure->string_count);
    if (!resync(reader, reader->here.column, can_resume ? try_cbor : NULL, state))
        return;
    memcpy(state->containers, sure->containers, sizeof sure->containers);
    state->top = state->containers + sure->depth;
    state->lacks_length = !state->top->is_indefinite;
    state->top->is_indefinite = true;
    state->top->left = INDEFINITE;
    state->namespace = sure->namespace;
    state->lacks_numbers = sure->namespace != NO_NAMESPACE;
}

static enum step step_cbor(void *opaque)
{
    struct cbor_state *state = opaque;
    struct reader *reader = state->reader;
    enum step step = STEP_MORE;
    if (UNLIKELY(state->lacks_length) &&
        window_offset(&reader->window) == reader->window.end_offset)
        reader->has_ended = true;
    while (step == STEP_MORE && !reader->has_ended)
        if (LIKELY(state->top->left))
            step = take_item(state);
        else if (state->top > state->containers)
            step = close_container(state);
        else
            check_end(reader);
    if (UNLIKELY(reader->damage_topic)) {
        resume(state);
        return STEP_OTHER;
    }
    if (step == STEP_EVENT) {
        note_event(state);
        restore_items(reader);
    }
    return step;
}

static void *open_cbor(struct reader *reader)
{
    struct cbor_state *state = calloc(1, sizeof *state);
    if (!state)
        return NULL;
    state->reader = reader;
    state->strings.input_fd = reader->window.fd;
    state->namespace = NO_NAMESPACE;
    state->top = state->containers;
    state->top->left = 1;
    return state;
}

static void close_cbor(void *opaque)
{
    struct cbor_state *state = opaque;
    string_table_free(&state->strings);
    buffer_free(&state->chunks);
    free(state);
}

const struct decoder cbor_decoder = {open_cbor, step_cbor, close_cbor};
