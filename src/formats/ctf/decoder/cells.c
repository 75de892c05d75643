/* Tells an event's blocks as cells. */
#include "formats/ctf/decoder/blocks.h"
#include "model/cell.h"

struct laying {
    struct cell *cells;
    uint32_t count, room;
    uint32_t first_in_reach; /* the cursor has not moved since that cell */
    uint64_t offset_bytes;   /* of the block's start */
    uint32_t offsets_a_byte; /* in a word's offset */
};

static struct cell *add_cell(struct laying *l, uint32_t place, enum cell_kind kind,
                             const struct spur_type *type, uint64_t offset_bytes)
{
    if (place >= l->room || l->offset_bytes + offset_bytes > UINT32_MAX)
        return NULL;
    struct cell *cell = &l->cells[place];
    cell->kind = kind;
    cell->type = type;
    cell->element_bytes = 1;
    cell->offset_bytes = (uint32_t)(l->offset_bytes + offset_bytes);
    l->count++;
    return cell;
}

static bool align(struct laying *l, uint32_t mask_bytes)
{
    if (l->count >= l->room || l->cells[l->count].align_mask || l->offset_bytes > UINT32_MAX)
        return false;
    l->cells[l->count].lead_bytes = (uint32_t)l->offset_bytes;
    l->cells[l->count].align_mask = mask_bytes;
    l->first_in_reach = l->count;
    l->offset_bytes = 0;
    return true;
}

/* For the value that follows a run. */
static bool add_follower(struct laying *l, const struct gather_block *block)
{
    const struct op *op = block->op;
    enum cell_kind kind = block->tail == THEN_STRING       ? CELL_STRING
                          : block->tail == THEN_SIZED_TEXT ? CELL_TEXT
                                                           : CELL_WORDS;
    struct cell *cell = add_cell(l, op->place, kind, &op->type->shown, 0);
    if (!cell || (kind == CELL_WORDS && (op->stride_bits % 8 || op->stride_bits > 64)))
        return false;
    if (kind == CELL_WORDS) {
        cell->mask = block->words_end->mask;
        cell->sign_bit = block->words_end->sign_bit;
        cell->element_bytes = (uint32_t)(op->stride_bits / 8);
    }
    if (kind != CELL_STRING && block->length_place == NO_VALUE) {
        cell->length = (uint32_t)op->type->length;
        l->offset_bytes += (uint64_t)cell->length * cell->element_bytes;
        return cell->length == op->type->length;
    }
    if (kind != CELL_STRING) {
        if (block->length_place < l->first_in_reach || block->length_place >= op->place)
            return false;
        cell->length = l->cells[block->length_place].offset_bytes;
        cell->length_mask = l->cells[block->length_place].mask;
    }
    l->first_in_reach = l->count;
    l->offset_bytes = 0;
    return true;
}

static bool add_block(struct laying *l, const struct gather_block *block)
{
    if (block->advance_bits % 8 || (block->align_mask > 7 && !align(l, block->align_mask / 8)))
        return false;
    for (const struct word *word = block->words; word < block->words_end; word++) {
        struct cell *cell = add_cell(l, word->place_bytes / sizeof(struct spur_value), CELL_WORD,
                                     word->type, word->offset / l->offsets_a_byte);
        if (!cell || word->offset % l->offsets_a_byte)
            return false;
        cell->mask = word->mask;
        cell->sign_bit = word->sign_bit;
    }
    if (block->tail == THEN_TEXT) {
        const struct op *op = block->op;
        struct cell *cell = add_cell(l, op->place, CELL_TEXT, &op->type->shown, op->bits / 8);
        if (!cell || op->bits % 8)
            return false;
        cell->length = op->count;
    }
    l->offset_bytes += block->advance_bits / 8;
    return block->tail <= THEN_TEXT || (block->tail >= THEN_STRING &&
                                        block->tail != THEN_PASS_NUMBERS && add_follower(l, block));
}

static bool add_blocks(struct laying *l, const struct gather_block *block)
{
    for (; add_block(l, block); block++)
        if (block->tail == THEN_END)
            return l->count == l->room;
    return false;
}

bool blocks_lay_out(const struct event_class *class, struct cell *cells)
{
    struct laying l = {.cells = cells, .room = class->frame_size, .offsets_a_byte = 1};
    return add_blocks(&l, ((const struct event_program *)class)->blocks);
}

bool blocks_lay_out_packed(const struct event_class *class, struct cell *cells)
{
    struct laying l = {.cells = cells, .room = class->frame_size, .offsets_a_byte = 8};
    const struct gather_block *first = ((const struct event_program *)class)->blocks;
    const struct word *word = first->words;
    if (first->tail > THEN_NOTHING || first->align_mask || first->words_end != word + 1 ||
        word->kind != SPUR_KIND_UNSIGNED || word->offset || word->place_bytes ||
        first->advance_bits > MOST_PACKED_BITS ||
        (first->tail == THEN_NOTHING && first[1].align_mask < 7) ||
        !add_cell(&l, 0, CELL_PACKED, word->type, 0))
        return false;
    cells->mask = word->mask;
    cells->length = first->advance_bits;
    l.first_in_reach = 1;
    return first->tail == THEN_END ? l.room == 1 : add_blocks(&l, first + 1);
}
