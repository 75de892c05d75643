#include "formats/ctf/decoder/gather.h"

#include "base/bits.h"
#include "formats/ctf/decoder/blocks.h"
#include "model/word_place.h"

enum {
    MOST_WORDS = 256,
    MOST_BLOCKS = 64,
    LONGEST_RUN_BITS = 1 << 24,
};

static ALWAYS_INLINE void load_word(const struct word *word, struct spur_value *value,
                                    uintptr_t origin, uint64_t start, enum word_form form)
{
    uint64_t bits = word_read(word, origin, start, form);
    memcpy(value, word, offsetof(struct spur_value, as));
    value->as.u64 = bits;
}

static ALWAYS_INLINE size_t load_text(const struct op *op, struct spur_value *frame,
                                      const uint8_t *bytes, size_t most)
{
    size_t size = find_zero(bytes, most);
    size = MIN(size, most);
    frame[op->place] =
        (struct spur_value){SPUR_KIND_STRING, (uint32_t)size, &op->type->shown, {.bytes = bytes}};
    return size;
}

static ALWAYS_INLINE bool load_numbers(const struct gather_block *block, uint64_t count,
                                       struct spur_value *frame, struct arena *arena,
                                       uintptr_t origin, uint64_t *position, enum word_form form)
{
    const struct op *op = block->op;
    struct spur_value *item = arena_take(arena, count * sizeof *item);
    if (UNLIKELY(!item))
        return false;
    frame[op->place] =
        (struct spur_value){SPUR_KIND_ARRAY, (uint32_t)count, &op->type->shown, {.items = item}};
    const struct word element = *block->words_end;
    const uint64_t stride_bits = op->stride_bits;
    for (const struct spur_value *end = item + count; item < end; item++, *position += stride_bits)
        load_word(&element, item, origin, *position, form);
    return true;
}

static ALWAYS_INLINE bool gather(const struct event *event, struct spur_value *frame,
                                 struct arena *arena, struct spur_error *error, enum word_form form,
                                 bool only_words)
{
    const struct gather_block *block = ((const struct event_program *)event->class)->blocks;
    const uintptr_t origin = event->packet->origin;
    for (uint64_t position = event->position;; block++) {
        uint64_t start = (position + block->align_mask) & ~(uint64_t)block->align_mask;
        for (const struct word *word = block->words, *end = block->words_end; word < end; word++)
            load_word(word, (struct spur_value *)((char *)frame + word->place_bytes), origin, start,
                      form);
        if (only_words || block->tail == THEN_END)
            return true;
        const struct op *op = block->op;
        position = start + block->advance_bits;
        if (block->tail == THEN_TEXT) {
            load_text(op, frame, byte_at(origin, start + op->bits), op->count);
        } else if (block->tail == THEN_STRING) {
            position += 8 * (load_text(op, frame, byte_at(origin, position), SIZE_MAX) + 1);
        } else if (block->tail > THEN_STRING) {
            uint64_t count = block->length_place == NO_VALUE ? op->type->length
                                                             : frame[block->length_place].as.u64;
            if (block->tail == THEN_SIZED_TEXT) {
                load_text(op, frame, byte_at(origin, position), count);
                position += 8 * count;
            } else if (block->tail == THEN_PASS_NUMBERS) {
                position += count * op->stride_bits;
            } else if (!load_numbers(block, count, frame, arena, origin, &position, form)) {
                return fail_memory(error);
            }
        } else if (block->tail == THEN_GROUP) {
            frame[op->place] = (struct spur_value){
                op->kind, op->count, &op->type->shown, {.items = frame + op->jump}};
        } else if (block->tail == THEN_SCALAR &&
                   !scalar_load_fixed(op->type, origin, start + op->bits, arena,
                                      &frame[op->place])) {
            return fail_memory(error);
        }
        if (block[1].tail == THEN_END && block[1].words == block[1].words_end)
            return true;
    }
}

#define DEFINE_VARIANT(name, form, only_words)                                                 \
    static bool name(const struct event *event, struct spur_value *frame, struct arena *arena, \
                     struct spur_error *error)                                                 \
    {                                                                                          \
        return gather(event, frame, arena, error, form, only_words);                           \
    }

DEFINE_VARIANT(gather_bytes_le, WHOLE_BYTES_LE, false)
DEFINE_VARIANT(gather_bits_le, ANY_BITS_LE, false)
DEFINE_VARIANT(gather_bits_be, ANY_BITS_BE, false)
DEFINE_VARIANT(gather_only_bytes_le, WHOLE_BYTES_LE, true)
DEFINE_VARIANT(gather_only_bits_le, ANY_BITS_LE, true)
DEFINE_VARIANT(gather_only_bits_be, ANY_BITS_BE, true)

struct reduction {
    struct word words[MOST_WORDS];
    struct gather_block blocks[MOST_BLOCKS];
    size_t word_count;
    size_t block_count;
    enum word_form form;
};

static bool is_load(const struct op *op)
{
    return op->code >= OP_LOAD_LE && op->code <= OP_LOAD_ANY;
}

static bool is_word(const struct op *op, bool big_endian)
{
    const struct ctf_type *type = op->type;
    return is_load(op) && type->layout == CTF_FIXED && type->big_endian == big_endian &&
           !type->reversed_bits && !type->fraction_bits &&
           (op->kind == SPUR_KIND_FLOAT
                ? type->shown.size_bits == 64
                : op->kind != SPUR_KIND_BOOL && type->shown.size_bits <= 64);
}

static enum word_form choose_form(const struct op *ops)
{
    size_t big = 0, little = 0;
    bool whole_bytes = true;
    for (const struct op *op = ops; op->code != OP_END; op++) {
        big += is_word(op, true);
        little += is_word(op, false);
        whole_bytes &= !is_word(op, false) || (op->starts_byte && op->bits % 8 == 0);
    }
    return big > little ? ANY_BITS_BE : whole_bytes ? WHOLE_BYTES_LE : ANY_BITS_LE;
}

static bool add_word(struct reduction *r, const struct op *op)
{
    if (r->word_count == MOST_WORDS)
        return false;
    r->words[r->word_count++] =
        (struct word){op->kind,
                      0,
                      &op->type->shown,
                      op->mask,
                      op->sign_bit,
                      (uint32_t)(r->form == WHOLE_BYTES_LE ? op->bits / 8 : op->bits),
                      op->place * (uint32_t)sizeof(struct spur_value)};
    return true;
}

static struct gather_block *add_block(struct reduction *r, enum block_tail tail,
                                      const struct op *op)
{
    if (r->block_count == MOST_BLOCKS)
        return NULL;
    const struct word *words = r->words + r->word_count;
    r->blocks[r->block_count] = (struct gather_block){0, 0, words, words, tail, NO_VALUE, op};
    return &r->blocks[r->block_count++];
}

/* Gives a tail to the latest block, or to a new one at the same start if that has one. */
static struct gather_block *add_tail(struct reduction *r, enum block_tail tail, const struct op *op)
{
    struct gather_block *block = &r->blocks[r->block_count - 1];
    if (block->tail != THEN_NOTHING)
        return add_block(r, tail, op);
    block->tail = tail;
    block->op = op;
    return block;
}

/* Takes a run's words first, then its other fields. Returns what follows the run, or NULL. */
static const struct op *reduce_run(struct reduction *r, const struct op *run)
{
    bool big_endian = r->form == ANY_BITS_BE;
    const struct op *first = run + (run->code == OP_RUN), *end = first;
    struct gather_block *block = add_block(r, THEN_NOTHING, NULL);
    if (!block || (first != run && run->bits > LONGEST_RUN_BITS))
        return NULL;
    for (; (end->code >= OP_LOAD_LE && end->code <= OP_NOTE) || end->code == OP_GROUP; end++)
        if (is_word(end, big_endian) && !add_word(r, end))
            return NULL;
    block->align_mask = first != run ? (uint32_t)run->mask : 0;
    block->words_end = r->words + r->word_count;
    for (const struct op *op = first; op < end && block; op++) {
        if (op->code == OP_LOAD_BYTES)
            return NULL;
        if (op->code == OP_LOAD_TEXT || op->code == OP_GROUP)
            block = add_tail(r, op->code == OP_GROUP ? THEN_GROUP : THEN_TEXT, op);
        else if (is_load(op) && !is_word(op, big_endian))
            block = add_tail(r, THEN_SCALAR, op);
    }
    return block ? end : NULL;
}

/* The length must be a value that has just been gathered. */
static bool find_length(const struct op *ops, const struct op *user, uint32_t *place)
{
    for (const struct op *op = user; user->slot != CTF_NO_SLOT && --op > ops;)
        if (op->code >= OP_SAVE_LE && op->code <= OP_NOTE && op->slot == user->slot) {
            *place = op[-1].place;
            return is_load(&op[-1]) && op[-1].type == op->type;
        }
    return user->slot == CTF_NO_SLOT;
}

/* Takes the field that follows a run, if there is one. Returns what comes next, or NULL. */
static const struct op *reduce_follower(struct reduction *r, const struct op *ops,
                                        const struct op *op)
{
    if (op->code == OP_RUN || op->code == OP_END)
        return op;
    bool is_text =
        op->kind == SPUR_KIND_STRING && op->type->encoding == ENCODING_UTF8 && op->starts_byte;
    bool is_numbers = op->code == OP_NUMBER_ARRAY && op->bits == op->stride_bits &&
                      is_word(op + 1, r->form == ANY_BITS_BE);
    enum block_tail tail = op->code == OP_LOAD_STRING                ? THEN_STRING
                           : op->code == OP_DYNAMIC_BYTES && is_text ? THEN_SIZED_TEXT
                           : is_numbers                              ? THEN_NUMBERS
                                                                     : THEN_NOTHING;
    struct gather_block *block = tail == THEN_NOTHING ? NULL : add_tail(r, tail, op);
    if (!block || op->place == NO_VALUE || !find_length(ops, op, &block->length_place) ||
        (is_numbers && !add_word(r, op + 1)))
        return NULL;
    return op + 1 + is_numbers;
}

static bool reduce(struct reduction *r, const struct op *ops)
{
    r->word_count = r->block_count = 0;
    r->form = choose_form(ops);
    const struct op *op = ops;
    do {
        uint64_t size_bits = op->code == OP_RUN ? op->bits : 0;
        if (!(op = reduce_run(r, op)) || !(op = reduce_follower(r, ops, op)))
            return false;
        r->blocks[r->block_count - 1].advance_bits = (uint32_t)size_bits;
    } while (op->code != OP_END);
    return add_tail(r, THEN_END, NULL) != NULL;
}

static bool is_needed(const struct gather_block *blocks, const struct gather_block *last,
                      const bool *wanted, uint32_t place)
{
    for (const struct gather_block *block = blocks; block < last; block++)
        if (block->length_place == place)
            return true;
    return wanted[place];
}

/* Returns the last block that has a wanted value, or NULL if a structure is wanted. */
static const struct gather_block *find_last_wanted(const struct gather_block *block,
                                                   const bool *wanted, size_t *word_count)
{
    const struct gather_block *last = block;
    for (*word_count = 0;; block++) {
        *word_count += (size_t)(block->words_end - block->words) + 1;
        for (const struct word *word = block->words; word < block->words_end; word++)
            last = wanted[word->place_bytes / sizeof(struct spur_value)] ? block : last;
        if (block->tail == THEN_END)
            return last;
        if (block->tail == THEN_NOTHING || !wanted[block->op->place])
            continue;
        if (block->tail == THEN_GROUP)
            return NULL;
        last = block + 1;
    }
}

/* Leaves out the values that nobody asks for, and all that follows the last wanted one. */
static const struct event_class *narrow(const struct event_class *class, const bool *wanted,
                                        struct arena *arena)
{
    const struct event_program *whole = (const struct event_program *)class;
    size_t word_count;
    const struct gather_block *last = find_last_wanted(whole->blocks, wanted, &word_count);
    if (!last || (class->message_end && wanted[class->message_end - 1]))
        return class;
    size_t count = (size_t)(last - whole->blocks) + 1;
    struct event_program *narrowed = arena_copy(arena, whole, sizeof *whole);
    struct gather_block *blocks = arena_copy(arena, whole->blocks, count * sizeof *blocks);
    struct word *next = ARENA_ARRAY(arena, struct word, word_count);
    if (!narrowed || !blocks || !next)
        return NULL;
    for (struct gather_block *block = blocks; block < blocks + count; block++) {
        const struct word *word = block->words, *end = block->words_end;
        for (block->words = next; word < end; word++)
            if (is_needed(whole->blocks, last, wanted,
                          word->place_bytes / sizeof(struct spur_value)))
                *next++ = *word;
        block->words_end = next;
        if (block->tail == THEN_NUMBERS)
            *next++ = *end;
        if (block == blocks + count - 1)
            block->tail = THEN_END;
        else if (block->tail == THEN_NUMBERS && !wanted[block->op->place])
            block->tail = THEN_PASS_NUMBERS;
        else if (block->tail > THEN_NOTHING && block->tail < THEN_STRING &&
                 !is_needed(whole->blocks, last, wanted, block->op->place))
            block->tail = THEN_NOTHING;
    }
    narrowed->blocks = blocks;
    if (class->message_end)
        narrowed->class.decode = whole->decode_fields;
    return &narrowed->class;
}

static bool locate(const struct event_class *class, uint32_t index, struct word_place *place,
                   uint32_t bits_an_offset)
{
    struct word_place start = {0};
    for (const struct gather_block *block = ((const struct event_program *)class)->blocks;;
         block++) {
        if (block->align_mask <= start.align_mask)
            start.offset = (start.offset + block->align_mask) & ~block->align_mask;
        else if (!start.align_mask || !start.offset)
            start = (struct word_place){.lead = start.lead + start.offset,
                                        .align_mask = block->align_mask};
        else
            return false;
        for (const struct word *word = block->words; word < block->words_end; word++) {
            if (word->place_bytes == index * sizeof(struct spur_value)) {
                *place =
                    (struct word_place){word->mask, word->sign_bit, start.lead, start.align_mask,
                                        start.offset + word->offset * bits_an_offset};
                return word->kind != SPUR_KIND_FLOAT;
            }
        }
        if (block->tail == THEN_END || block->tail >= THEN_STRING)
            return false;
        start.offset += block->advance_bits;
    }
}

static bool locate_in_bytes(const struct event_class *class, uint32_t index,
                            struct word_place *place)
{
    return locate(class, index, place, 8);
}

static bool locate_in_bits(const struct event_class *class, uint32_t index,
                           struct word_place *place)
{
    return locate(class, index, place, 1);
}

bool gather_compile(struct event_program *event, struct arena *arena)
{
    static bool (*const variants[2][3])(const struct event *, struct spur_value *, struct arena *,
                                        struct spur_error *) = {
        {gather_bytes_le, gather_bits_le, gather_bits_be},
        {gather_only_bytes_le, gather_only_bits_le, gather_only_bits_be},
    };
    struct reduction r;
    if (event->reads_header || !reduce(&r, event->values.ops))
        return true;
    struct word *words = arena_copy(arena, r.words, r.word_count * sizeof *words);
    struct gather_block *blocks = arena_copy(arena, r.blocks, r.block_count * sizeof *blocks);
    if (!words || !blocks)
        return false;
    bool has_group = false;
    for (size_t i = 0; i < r.block_count; i++) {
        has_group |= blocks[i].tail == THEN_GROUP;
        blocks[i].words = words + (blocks[i].words - r.words);
        blocks[i].words_end = words + (blocks[i].words_end - r.words);
    }
    event->blocks = blocks;
    event->class.narrow = narrow;
    event->class.locate = r.form == WHOLE_BYTES_LE ? locate_in_bytes
                          : r.form == ANY_BITS_LE  ? locate_in_bits
                                                   : NULL;
    event->class.lay_out = r.form == WHOLE_BYTES_LE ? blocks_lay_out
                           : r.form == ANY_BITS_LE  ? blocks_lay_out_packed
                                                    : NULL;
    event->class.decode = variants[r.block_count == 1][r.form];
    event->class.decode_run = has_group ? NULL : gather_runs[r.form];
    return true;
}
