#include "formats/ctf/decoder/stride.h"

#include "formats/ctf/decoder/leap.h"
#include "formats/ctf/decoder/machine.h"

enum {
    MOST_STRIDES = 32,
    LONGEST_RUN_BITS = 1 << 24,
    SAMPLE_EVENTS = 16,
    FEWEST_TAILS_TO_LEAP = 3,
    STRETCH_EVENTS = 1024,
    LEAPT_EVENTS = 4096, /* a stretch of leaps costs more to start */
};

static struct word_field word_field_of(const struct op *op, uint64_t run_offset_bits)
{
    uint32_t offset_bits = (uint32_t)(run_offset_bits + op->bits);
    return (struct word_field){op->mask,        offset_bits, offset_bits / 8,
                               offset_bits % 8, op->shift,   op->type->big_endian};
}

/* The option with the most IDs is the usual one; the other is an escape. */
static uint32_t widest_option(const struct labels *options, struct range *ids)
{
    uint32_t widest = options->count;
    for (uint32_t i = 0; i < options->count; i++)
        for (uint32_t j = 0; j < options->items[i].range_count; j++) {
            struct range range = options->items[i].ranges[j];
            if (widest == options->count || range.high - range.low > ids->high - ids->low) {
                widest = i;
                *ids = range;
            }
        }
    return widest;
}

static bool take_header_field(struct header_stride *header, const struct op *op,
                              uint64_t run_offset_bits, uint32_t *id_slot)
{
    bool is_id = op->type->roles == CTF_ROLE_BIT(CTF_ROLE_EVENT_CLASS_ID);
    bool is_time = op->type->roles == CTF_ROLE_BIT(CTF_ROLE_CLOCK);
    struct word_field *field = is_id ? &header->id : &header->time;
    const struct word_field *other = is_id ? &header->time : &header->id;
    if (!op->in_one_word || !(is_id || is_time) || field->mask ||
        (other->mask && other->big_endian != op->type->big_endian))
        return false;
    *field = word_field_of(op, run_offset_bits);
    header->big_endian = field->big_endian;
    if (is_id)
        *id_slot = op->slot;
    return true;
}

struct header_stride stride_from_header(const struct plan *plan)
{
    const struct header_stride unusable = {0};
    struct header_stride header = {.ids = {0, UINT64_MAX}};
    uint64_t run_offset_bits = 0;
    uint32_t id_slot = CTF_NO_SLOT;
    for (const struct op *op = plan->ops;; op++) {
        uint32_t option;
        switch (op->code) {
        case OP_END:
            header.usable = true;
            return header;
        case OP_RUN:
            if ((op->mask && op != plan->ops) || header.size_bits + op->bits > LONGEST_RUN_BITS)
                return unusable;
            header.align_mask |= (uint32_t)op->mask;
            run_offset_bits = header.size_bits;
            header.size_bits += (uint32_t)op->bits;
            break;
        case OP_NOTE:
            if (!take_header_field(&header, op, run_offset_bits, &id_slot))
                return unusable;
            break;
        case OP_CHOOSE:
            if (op->slot != id_slot || !op->options->sorted)
                return unusable;
            option = widest_option(op->options, &header.ids);
            if (option == op->options->count)
                return unusable;
            id_slot = CTF_NO_SLOT;
            op += option;
            break;
        case OP_JUMP:
            op += op->jump - 1;
            break;
        default:
            return unusable;
        }
    }
}

/* Returns how many strides the plan makes, or 0. */
static size_t reduce_body(const struct op *op, struct stride *strides)
{
    struct stride *stride = strides;
    uint32_t length_slot = CTF_NO_SLOT;
    bool has_run = false;
    for (*stride = (struct stride){0}; op->code != OP_END; op++) {
        enum stride_tail tail = TAIL_NONE;
        switch (op->code) {
        case OP_RUN:
            if (op->bits > LONGEST_RUN_BITS)
                return 0;
            if (has_run) {
                op--; /* it belongs to the next stride */
                break;
            }
            has_run = true;
            stride->align_mask = (uint32_t)op->mask;
            stride->size_bits = (uint32_t)op->bits;
            continue;
        case OP_SAVE_LE:
        case OP_SAVE_BE:
            /* Read without its sign, a negative length must be too long to pass. */
            if (op->sign_bit && op->sign_bit <= STRIDE_LONGEST_SEQUENCE)
                return 0;
            stride->length = word_field_of(op, 0);
            length_slot = op->slot;
            continue;
        case OP_SKIP_STRING:
            tail = TAIL_STRING;
            break;
        case OP_DYNAMIC_BYTES:
        case OP_SKIP_ARRAY:
            if (op->slot == CTF_NO_SLOT || op->slot != length_slot)
                return 0;
            if (op->code == OP_SKIP_ARRAY &&
                (op->bits != op->stride_bits || op->bits > LONGEST_RUN_BITS ||
                 op->element_values > 8))
                return 0;
            stride->element_bits = op->code == OP_SKIP_ARRAY ? (uint32_t)op->bits : 8;
            tail = TAIL_SEQUENCE;
            break;
        default:
            return 0;
        }
        stride->tail = tail;
        if (++stride == strides + MOST_STRIDES)
            return 0;
        *stride = (struct stride){0};
        has_run = false;
    }
    return (size_t)(stride - strides) + 1;
}

bool stride_from_body(const struct plan *plan, const struct event_class *class, struct arena *arena,
                      struct stride_entry *entry)
{
    struct stride strides[MOST_STRIDES];
    size_t count = reduce_body(plan->ops, strides);
    if (count == 0)
        return true;
    *entry = (struct stride_entry){strides[0].align_mask, strides[0].size_bits, NULL, class};
    if (count > 1)
        entry->strides = arena_copy(arena, strides, count * sizeof *strides);
    return count == 1 || entry->strides;
}

static ALWAYS_INLINE uint64_t load_field(const struct word_field *field, uintptr_t origin,
                                         uint64_t run_start, bool big_endian)
{
    uint64_t position = run_start + field->offset_bits;
    const uint8_t *bytes = byte_at(origin, position);
    return (big_endian ? load_be64(bytes) << position % 8 >> field->shift
                       : load_le64(bytes) >> position % 8) &
           field->mask;
}

/* Goes on from the end of a first run that fits. The result is past `end` if the rest does not. */
static ALWAYS_INLINE uint64_t follow_strides(const struct stride *stride, uintptr_t origin,
                                             uint64_t position, uint64_t end)
{
    uint64_t length = 0;
    do {
        if (stride->length.mask)
            length = load_field(&stride->length, origin, position - stride->size_bits,
                                stride->length.big_endian);
        if (stride->tail == TAIL_STRING) {
            position += (find_zero(byte_at(origin, position), (end - position) / 8) + 1) * 8;
        } else if (stride->tail == TAIL_SEQUENCE) {
            if (UNLIKELY(length > STRIDE_LONGEST_SEQUENCE))
                return UINT64_MAX;
            position += length * stride->element_bits;
        }
        stride++;
        position =
            ((position + stride->align_mask) & ~(uint64_t)stride->align_mask) + stride->size_bits;
    } while (stride->tail != TAIL_END && position <= end);
    return position;
}

/* A header that starts on a byte has its fields at constant bytes and shifts. */
enum header_form {
    HEADER_ON_BYTE_LE,
    HEADER_LE,
    HEADER_BE,
};

static ALWAYS_INLINE uint64_t load_header_field(const struct word_field *field, uintptr_t origin,
                                                uint64_t start, enum header_form form)
{
    if (form != HEADER_ON_BYTE_LE)
        return load_field(field, origin, start, form == HEADER_BE);
    return load_field_on_byte(field, byte_at(origin, start));
}

/* What a few events were like. */
struct sample {
    uint64_t id; /* the latest */
    unsigned id_change_count;
    unsigned tail_count;
};

enum pace {
    PACE_PLAIN,
    PACE_SAMPLING,
    /* Only the sample's class, of fixed size. The next place then does not wait for the ID. */
    PACE_REPEATING,
};

static ALWAYS_INLINE struct event *stride_over(const struct stride_table *restrict table,
                                               struct stride_cursor *restrict cursor,
                                               struct event *restrict next,
                                               const struct event *last, enum header_form form,
                                               enum pace pace, struct sample *restrict sample)
{
    const struct header_stride *header = &table->header;
    const uintptr_t origin = cursor->origin;
    const uint64_t end = cursor->end;
    const bool repeats = pace == PACE_REPEATING;
    const struct stride_entry repeated = repeats ? table->entries[sample->id] : STRIDE_ENTRY_NONE;
    uint64_t position = cursor->position, ticks = cursor->ticks;
    for (; next < last; next++) {
        uint64_t start = (position + header->align_mask) & ~(uint64_t)header->align_mask;
        uint64_t body = start + header->size_bits;
        if (UNLIKELY(body > end))
            break;
        uint64_t id = load_header_field(&header->id, origin, start, form);
        uint64_t elapsed =
            (load_header_field(&header->time, origin, start, form) - ticks) & header->time.mask;
        if (UNLIKELY((repeats ? id != sample->id : id >= table->count) ||
                     elapsed > cursor->highest_ticks - ticks))
            break;
        const struct stride_entry *entry = repeats ? &repeated : &table->entries[id];
        uint64_t after =
            ((body + entry->align_mask) & ~(uint64_t)entry->align_mask) + entry->size_bits;
        if (UNLIKELY(after > end))
            break;
        if (!repeats && entry->strides) {
            after = follow_strides(entry->strides, origin, after, end);
            if (UNLIKELY(after > end))
                break;
        }
        if (pace == PACE_SAMPLING)
            *sample = (struct sample){id, sample->id_change_count + (id != sample->id),
                                      sample->tail_count + (entry->strides != NULL)};
        ticks += elapsed;
        *next = (struct event){
            (int64_t)(cursor->offset_ns + ticks), ticks, entry->class, cursor->packet, {body}};
        position = after;
    }
    cursor->position = position;
    cursor->ticks = ticks;
    return next;
}

/* A sample chooses the loop for the stretch after it. If that soon stops, the plain one goes on. */
static struct event *stride_on_bytes(const struct stride_table *table, struct stride_cursor *cursor,
                                     struct event *next, const struct event *end)
{
    const enum header_form form = HEADER_ON_BYTE_LE;
    while (next < end) {
        struct sample sample = {.id = UINT64_MAX};
        const struct event *stop = next + MIN(end - next, SAMPLE_EVENTS);
        next = stride_over(table, cursor, next, stop, form, PACE_SAMPLING, &sample);
        if (next < stop)
            break;
        const struct event *start = next;
        stop = next + MIN(end - next, STRETCH_EVENTS);
        if (table->leaps && sample.tail_count >= FEWEST_TAILS_TO_LEAP)
            next = leap_over_events(table, cursor, next, next + MIN(end - next, LEAPT_EVENTS));
        else if (sample.id_change_count == 1 && !sample.tail_count)
            next = stride_over(table, cursor, next, stop, form, PACE_REPEATING, &sample);
        if (next - start < SAMPLE_EVENTS)
            next = stride_over(table, cursor, next, stop, form, PACE_PLAIN, NULL);
    }
    return next;
}

struct event *stride_over_events(const struct stride_table *table, struct stride_cursor *cursor,
                                 struct event *next, const struct event *end)
{
    if (table->header.big_endian)
        return stride_over(table, cursor, next, end, HEADER_BE, PACE_PLAIN, NULL);
    if (table->header.align_mask >= 7)
        return stride_on_bytes(table, cursor, next, end);
    return stride_over(table, cursor, next, end, HEADER_LE, PACE_PLAIN, NULL);
}
