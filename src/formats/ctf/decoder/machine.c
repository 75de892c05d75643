#include "formats/ctf/decoder/machine.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bits.h"
#include "formats/ctf/decoder/scalar.h"
#include "model/limits.h"

_Static_assert(offsetof(struct ctf_type, shown) == 0, "an operation's type is a value's too");
_Static_assert(offsetof(struct op, code) == offsetof(struct spur_value, as), "one move copies it");

static ALWAYS_INLINE struct spur_value *start_value(struct spur_value *value, const struct op *op)
{
    return memcpy(value, op, offsetof(struct spur_value, as));
}

static ALWAYS_INLINE uint64_t load_word(const struct op *op, uintptr_t origin, uint64_t position,
                                        bool big_endian)
{
    const uint8_t *bytes = byte_at(origin, position);
    uint64_t word = big_endian ? load_be64(bytes) << position % 8 >> op->shift
                               : load_le64(bytes) >> position % 8 & op->mask;
    return (word ^ op->sign_bit) - op->sign_bit;
}

static ALWAYS_INLINE double load_float_le(uintptr_t origin, uint64_t position)
{
    uint32_t bits = (uint32_t)(load_le64(byte_at(origin, position)) >> position % 8);
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static ALWAYS_INLINE void note(struct machine *machine, const struct op *op, uint64_t word,
                               unsigned size_bits)
{
    if (op->slot != CTF_NO_SLOT)
        machine->slots[op->slot] = (struct slot){word, false};
    if (!op->takes_roles)
        return;
    struct roles *roles = machine->roles;
    roles->seen |= op->type->roles;
    for (unsigned left = op->type->roles; left; left &= left - 1) {
        int role = __builtin_ctz(left);
        uint64_t *value = &roles->values[role];
        /* A narrow reading replaces the clock's low bits, and carries if they went down. */
        *value = role == CTF_ROLE_CLOCK ? *value + ((word - *value) & bit_mask(size_bits)) : word;
        roles->size_bits[role] = (uint8_t)size_bits;
    }
}

static ALWAYS_INLINE enum fault find_length(const struct machine *machine, const struct op *op,
                                            uint64_t *length)
{
    if (op->slot == CTF_NO_SLOT) {
        *length = op->type->length;
        return FAULT_NONE;
    }
    *length = machine->slots[op->slot].value;
    if (UNLIKELY(machine->slots[op->slot].absent))
        return FAULT_ABSENT_SOURCE;
    return UNLIKELY((int64_t)*length < 0) && op->type->source_signed ? FAULT_NEGATIVE_LENGTH
                                                                     : FAULT_NONE;
}

static size_t bytes_left(const struct machine *machine)
{
    return (machine->end - machine->position) / 8;
}

static enum fault pass_bytes(struct machine *machine, const struct op *op, size_t size,
                             struct spur_value *frame)
{
    if (size > bytes_left(machine))
        return FAULT_OVERRUN;
    uint64_t start = machine->position;
    machine->position += size * 8;
    if (op->place == NO_VALUE || scalar_load_bytes_at(op->type, machine->origin, start, size,
                                                      machine->arena, &frame[op->place]))
        return FAULT_NONE;
    return FAULT_MEMORY;
}

static NOINLINE enum fault run_dynamic_bytes(struct machine *machine, const struct op *op,
                                             struct spur_value *frame)
{
    uint64_t size;
    enum fault fault = find_length(machine, op, &size);
    return fault ? fault : pass_bytes(machine, op, size, frame);
}

static NOINLINE enum fault run_wide_string(struct machine *machine, const struct op *op,
                                           struct spur_value *frame)
{
    unsigned unit_bytes = encoding_unit_bytes(op->type->encoding);
    size_t size = scalar_find_zero_unit(byte_at(machine->origin, machine->position),
                                        bytes_left(machine), unit_bytes);
    return pass_bytes(machine, op, size + unit_bytes, frame);
}

static NOINLINE enum fault run_variable_length(struct machine *machine, const struct op *op,
                                               struct spur_value *frame)
{
    struct spur_value value;
    size_t size = bytes_left(machine);
    bool kept = op->place != NO_VALUE;
    enum fault fault = scalar_load_leb128(op->type, byte_at(machine->origin, machine->position),
                                          &size, kept ? machine->arena : NULL, &value);
    if (fault)
        return fault;
    machine->position += size * 8;
    if (op->kind == SPUR_KIND_BOOL) {
        bool is_true = value.kind == SPUR_KIND_WIDE_INTEGER || value.as.u64;
        start_value(&value, op)->as.u64 = is_true;
    }
    if (kept)
        frame[op->place] = value;
    if (op->slot == CTF_NO_SLOT && !op->type->roles)
        return FAULT_NONE;
    if (value.kind == SPUR_KIND_WIDE_INTEGER)
        return FAULT_WIDE_INTEGER;
    note(machine, op, value.as.u64, (unsigned)MIN(7 * size, 64));
    return FAULT_NONE;
}

static ALWAYS_INLINE bool spend_values(struct machine *machine, uint64_t count, uint64_t each)
{
    uint64_t total;
    if (__builtin_mul_overflow(count, each, &total) || total > machine->values_left)
        return false;
    machine->values_left -= total;
    return true;
}

/* Moves past an array of elements of one size. */
static ALWAYS_INLINE enum fault pass_elements(struct machine *machine, const struct op *op,
                                              uint64_t *count)
{
    enum fault fault = find_length(machine, op, count);
    if (fault || *count == 0)
        return fault;
    uint128_t size_bits = (uint128_t)(*count - 1) * op->stride_bits + op->bits;
    if (size_bits > machine->end - machine->position)
        return FAULT_OVERRUN;
    machine->position += (uint64_t)size_bits;
    return spend_values(machine, *count, op->element_values) ? FAULT_NONE : FAULT_TOO_MANY_VALUES;
}

static ALWAYS_INLINE struct spur_value *start_array(struct machine *machine, const struct op *op,
                                                    uint64_t count, struct spur_value *frame)
{
    struct spur_value *items = arena_take(machine->arena, count * sizeof *items);
    struct spur_value *value = start_value(&frame[op->place], op);
    value->count = (uint32_t)count;
    value->as.items = items;
    return items;
}

static NOINLINE enum fault run_number_array(struct machine *machine, const struct op *op,
                                            struct spur_value *frame)
{
    uint64_t position = machine->position, count;
    enum fault fault = pass_elements(machine, op, &count);
    if (fault)
        return fault;
    struct spur_value *item = start_array(machine, op, count, frame);
    if (!item)
        return FAULT_MEMORY;
    /* Copies, so that the stores below cannot be taken to change them. */
    const struct op element = op[1];
    const uintptr_t origin = machine->origin;
    const uint64_t stride_bits = op->stride_bits;
    const struct spur_value *end = item + count;
    if (element.code == OP_LOAD_LE)
        for (; item < end; item++, position += stride_bits)
            start_value(item, &element)->as.u64 = load_word(&element, origin, position, false);
    else if (element.code == OP_LOAD_BE)
        for (; item < end; item++, position += stride_bits)
            start_value(item, &element)->as.u64 = load_word(&element, origin, position, true);
    else
        for (; item < end; item++, position += stride_bits)
            if (!scalar_load_fixed(element.type, origin, position, machine->arena, item))
                return FAULT_MEMORY;
    return FAULT_NONE;
}

static enum fault skip_each_element(struct machine *machine, const struct op *op, uint64_t count)
{
    for (; count > 0; count--) {
        uint64_t position = machine->position, values_left = machine->values_left;
        enum fault fault = machine_run(machine, op + 1, NULL);
        if (fault)
            return fault;
        /* An element that read nothing changed nothing, so the rest are just like it. */
        if (machine->position == position)
            return spend_values(machine, count - 1, values_left - machine->values_left)
                       ? FAULT_NONE
                       : FAULT_TOO_MANY_VALUES;
    }
    return FAULT_NONE;
}

static NOINLINE enum fault run_array(struct machine *machine, const struct op *op,
                                     struct spur_value *frame)
{
    uint64_t count;
    enum fault fault = find_length(machine, op, &count);
    if (fault)
        return fault;
    if (!spend_values(machine, count, op->element_values))
        return FAULT_TOO_MANY_VALUES;
    if (op->place == NO_VALUE)
        return skip_each_element(machine, op, count);

    /* Each element's frame starts with the element itself. The next frame overlaps that place,
     * so they are filled from the last to the first. */
    size_t own_values = op->element_values - 1;
    struct spur_value *items = start_array(machine, op, count, frame);
    struct spur_value *frames =
        arena_take(machine->arena, (count * own_values + 1) * sizeof *items);
    if (!items || !frames)
        return FAULT_MEMORY;
    for (uint64_t i = 0; i < count && !fault; i++) {
        struct spur_value *element_frame = frames + (count - 1 - i) * own_values;
        fault = machine_run(machine, op + 1, element_frame);
        items[i] = *element_frame;
    }
    return fault;
}

static NOINLINE enum fault run_union(struct machine *machine, const struct op *op,
                                     struct spur_value *frame)
{
    uint64_t start = machine->position, end = start;
    for (const struct op *link = op + 1; link < op + op->jump; link += link->jump) {
        machine->position = start;
        enum fault fault = machine_run(machine, link + 1, frame);
        if (fault)
            return fault;
        if (link != op + 1 && machine->position != end)
            return FAULT_UNEVEN_VIEWS;
        end = machine->position;
    }
    return FAULT_NONE;
}

/* Each operation jumps to the next by itself, which gives the branch predictor more to go on. */
#define NEXT(distance)         \
    do {                       \
        op += (distance);      \
        goto *codes[op->code]; \
    } while (0)

#define CALL(function, distance)                         \
    do {                                                 \
        machine->position = position;                    \
        enum fault fault = function(machine, op, frame); \
        if (UNLIKELY(fault))                             \
            return fault;                                \
        position = machine->position;                    \
        NEXT(distance);                                  \
    } while (0)

static ALWAYS_INLINE enum fault run_skip_array(struct machine *machine, const struct op *op,
                                               const struct spur_value *frame)
{
    (void)frame;
    uint64_t count;
    return pass_elements(machine, op, &count);
}

enum fault machine_run(struct machine *machine, const struct op *op, struct spur_value *frame)
{
    static const void *const codes[] = {
        [OP_END] = &&end,
        [OP_RUN] = &&run,
        [OP_LOAD_LE] = &&load_le,
        [OP_LOAD_BE] = &&load_be,
        [OP_LOAD_FLOAT_LE] = &&load_float,
        [OP_LOAD_ANY] = &&load_any,
        [OP_LOAD_TEXT] = &&load_text,
        [OP_LOAD_BYTES] = &&load_bytes,
        [OP_SAVE_LE] = &&save_le,
        [OP_SAVE_BE] = &&save_be,
        [OP_NOTE] = &&note_field,
        [OP_NOTE_UUID] = &&note_uuid,
        [OP_NOTE_PLACE] = &&note_place,
        [OP_CHECK_ORDER] = &&check_order,
        [OP_SKIP_STRING] = &&skip_string,
        [OP_LOAD_STRING] = &&load_string,
        [OP_WIDE_STRING] = &&wide_string,
        [OP_DYNAMIC_BYTES] = &&dynamic_bytes,
        [OP_VARIABLE_LENGTH] = &&variable_length,
        [OP_FIT_UNIT] = &&fit_unit,
        [OP_SKIP_ARRAY] = &&skip_array,
        [OP_NUMBER_ARRAY] = &&number_array,
        [OP_ARRAY] = &&array,
        [OP_GROUP] = &&group,
        [OP_CHOOSE] = &&choose,
        [OP_JUMP] = &&jump,
        [OP_ABSENT] = &&absent,
        [OP_UNION] = &&views,
        [OP_UNKNOWN] = &&unknown,
        [OP_FORGET] = &&forget,
    };
    const uintptr_t origin = machine->origin;
    uint64_t position = machine->position, run_start = position;
    const uint8_t *bytes;
    struct spur_value *value;
    size_t size;
    NEXT(0);

end:
    machine->position = position;
    return FAULT_NONE;
run:
    run_start = (position + op->mask) & ~op->mask;
    position = run_start + op->bits;
    if (UNLIKELY(position > machine->end))
        return FAULT_OVERRUN;
    NEXT(1);
load_le:
    start_value(&frame[op->place], op)->as.u64 = load_word(op, origin, run_start + op->bits, false);
    NEXT(1);
load_be:
    start_value(&frame[op->place], op)->as.u64 = load_word(op, origin, run_start + op->bits, true);
    NEXT(1);
load_float:
    start_value(&frame[op->place], op)->as.f64 = load_float_le(origin, run_start + op->bits);
    NEXT(1);
load_any:
    if (!scalar_load_fixed(op->type, origin, run_start + op->bits, machine->arena,
                           &frame[op->place]))
        return FAULT_MEMORY;
    NEXT(1);
load_text:
    bytes = byte_at(origin, run_start + op->bits);
    size = find_zero(bytes, op->count);
    value = start_value(&frame[op->place], op);
    value->count = (uint32_t)MIN(size, op->count);
    value->as.bytes = bytes;
    NEXT(1);
load_bytes:
    if (!scalar_load_bytes(op->type, byte_at(origin, run_start + op->bits), op->count,
                           machine->arena, &frame[op->place]))
        return FAULT_MEMORY;
    NEXT(1);
save_le:
    machine->slots[op->slot] =
        (struct slot){load_word(op, origin, run_start + op->bits, false), false};
    NEXT(1);
save_be:
    machine->slots[op->slot] =
        (struct slot){load_word(op, origin, run_start + op->bits, true), false};
    NEXT(1);
note_field:
    note(machine, op,
         op->in_one_word && op->kind != SPUR_KIND_BOOL
             ? load_word(op, origin, run_start + op->bits, op->type->big_endian)
             : scalar_load_word(op->type, origin, run_start + op->bits),
         op->type->shown.size_bits);
    NEXT(1);
note_uuid:
    machine->roles->seen |= CTF_ROLE_BIT(CTF_ROLE_UUID);
    machine->roles->uuid = byte_at(origin, run_start + op->bits);
    NEXT(1);
note_place:
    machine->roles->seen |= op->type->roles;
    machine->roles->values[__builtin_ctz(op->type->roles)] = run_start + op->bits;
    NEXT(1);
check_order:
    if ((run_start + op->bits) % 8 && machine->last_big_endian != op->type->big_endian)
        return FAULT_ORDER_CHANGE;
    machine->last_big_endian = op->type->big_endian;
    NEXT(1);
skip_string:
    position += (find_zero(byte_at(origin, position), (machine->end - position) / 8) + 1) * 8;
    if (UNLIKELY(position > machine->end))
        return FAULT_OVERRUN;
    NEXT(1);
load_string:
    bytes = byte_at(origin, position);
    size = find_zero(bytes, (machine->end - position) / 8);
    position += (size + 1) * 8;
    if (UNLIKELY(position > machine->end))
        return FAULT_OVERRUN;
    value = start_value(&frame[op->place], op);
    value->count = (uint32_t)size;
    value->as.bytes = bytes;
    NEXT(1);
wide_string:
    CALL(run_wide_string, 1);
dynamic_bytes:
    CALL(run_dynamic_bytes, 1);
variable_length:
    CALL(run_variable_length, 1);
fit_unit:
    if (position % op->type->unit_bits + op->type->shown.size_bits > op->type->unit_bits)
        position += op->type->unit_bits - position % op->type->unit_bits;
    NEXT(1); /* the field's own run checks the bounds */
skip_array:
    CALL(run_skip_array, 1);
number_array:
    CALL(run_number_array, 2);
array:
    CALL(run_array, op->jump);
group:
    start_value(&frame[op->place], op)->as.items = frame + op->jump;
    NEXT(1);
choose:
    if (UNLIKELY(machine->slots[op->slot].absent))
        return FAULT_ABSENT_SOURCE;
    machine->fault_value = machine->slots[op->slot].value;
    size = labels_find(op->options, machine->fault_value, 0);
    if (UNLIKELY(size == op->options->count && op->type->layout == CTF_VARIANT)) {
        machine->fault_is_signed = op->type->source_signed;
        return FAULT_NO_OPTION;
    }
    op += 1 + size;
jump:
    NEXT(op->jump);
absent:
    start_value(&frame[op->place], op)->as.u64 = 0;
    NEXT(1);
views:
    CALL(run_union, op->jump);
unknown:
    return FAULT_UNKNOWN_TYPE;
forget:
    machine->slots[op->slot].absent = true;
    NEXT(1);
}

int machine_explain(const struct machine *machine, enum fault fault, char *out, size_t capacity)
{
    bool negative = machine->fault_is_signed && (int64_t)machine->fault_value < 0;
    switch (fault) {
    case FAULT_NO_OPTION:
        snprintf(out, capacity, "a variant has no option for the value %s%" PRIu64,
                 negative ? "-" : "", negative ? -machine->fault_value : machine->fault_value);
        return SPUR_EINVALID;
    case FAULT_ABSENT_SOURCE:
        snprintf(out, capacity, "a length or selector is in an option that was not chosen");
        return SPUR_EINVALID;
    case FAULT_NEGATIVE_LENGTH:
        snprintf(out, capacity, "a sequence has a negative length");
        return SPUR_EINVALID;
    case FAULT_UNEVEN_VIEWS:
        snprintf(out, capacity, "the views of a union end at different positions");
        return SPUR_EINVALID;
    case FAULT_UNKNOWN_TYPE:
        snprintf(out, capacity, "a field has an unknown type, so its size cannot be told");
        return SPUR_EUNSUPPORTED;
    case FAULT_ORDER_CHANGE:
        snprintf(out, capacity, "the byte order changes in the middle of a byte");
        return SPUR_EINVALID;
    case FAULT_WIDE_INTEGER:
        snprintf(out, capacity,
                 "a variable-length integer is past the limit of %d bits, or of 64 for one that "
                 "steers decoding",
                 LIMIT_SCALAR_BITS);
        return SPUR_ELIMIT;
    case FAULT_TOO_MANY_VALUES:
        snprintf(out, capacity, "its arrays are past the limit of %d values", LIMIT_EVENT_VALUES);
        return SPUR_ELIMIT;
    case FAULT_MEMORY:
        snprintf(out, capacity, "out of memory");
        return SPUR_ENOMEM;
    default:
        snprintf(out, capacity, "the data ends too early");
        return SPUR_EINVALID;
    }
}
