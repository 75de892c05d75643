#include "formats/text/cell_form.h"

enum {
    READY_LABELS = 16,
    MOST_CONTEXT_BYTES = 256,
    LONGEST_ELEMENT_BYTES = sizeof "[4294967295] = -9223372036854775808, ",
};

enum cell_style {
    PRINT_END,
    PRINT_MORE_TEXT,
    PRINT_ALIGN,
    PRINT_PACKED,
    PRINT_UNSIGNED,
    PRINT_SIGNED,
    PRINT_HEX,
    PRINT_FLOAT,
    PRINT_LABELS,
    PRINT_OTHER,
    PRINT_STRING,
    PRINT_TEXT,
    PRINT_ARRAY,
};

struct cell_step {
    char text[COPY_BYTES];
    uint32_t text_size;
    uint32_t style;
    struct cell cell;
    const struct literal *labels;
    const struct literal *ready_labels; /* for the lowest values */
    enum form_style element_style;
    bool has_indexes;
};

static ALWAYS_INLINE struct spur_value value_of(const struct cell *cell, uint64_t word)
{
    return (struct spur_value){cell->type->kind, 0, cell->type, {word}};
}

static const struct literal *make_labels_ready(const struct cell_step *step, struct arena *arena)
{
    struct literal *ready = ARENA_ARRAY(arena, struct literal, READY_LABELS);
    struct buffer text = {0};
    for (uint64_t word = 0; ready && word < READY_LABELS; word++) {
        struct spur_value value = value_of(&step->cell, word);
        char *out = buffer_reserve(&text, NUMBER_ROOM) ? text.data : NULL;
        if (!out || !output_finish(&text, form_put_labels(&text, out, step->labels, &value)) ||
            !(ready[word] = literal_take(&text, arena)).text)
            ready = NULL;
    }
    buffer_free(&text);
    return ready;
}

/* Returns PRINT_END if no style can print it. */
static enum cell_style choose_style(const struct form_step *step, const struct cell *cell)
{
    if (cell->kind == CELL_STRING || cell->kind == CELL_TEXT)
        return step->style != FORM_STRING ? PRINT_END
               : cell->kind == CELL_TEXT  ? PRINT_TEXT
                                          : PRINT_STRING;
    if (cell->kind == CELL_PACKED)
        return step->style == FORM_UNSIGNED ? PRINT_PACKED : PRINT_END;
    if (cell->kind == CELL_WORDS)
        return step->style == FORM_ARRAY && !step->inner->color &&
                       step->inner->steps->style >= FORM_UNSIGNED &&
                       step->inner->steps->style <= FORM_HEX
                   ? PRINT_ARRAY
                   : PRINT_END;
    switch (step->style) {
    case FORM_UNSIGNED:
        return PRINT_UNSIGNED;
    case FORM_SIGNED:
        return PRINT_SIGNED;
    case FORM_HEX:
        return PRINT_HEX;
    case FORM_FLOAT:
        return PRINT_FLOAT;
    case FORM_ENUMERATION:
        return PRINT_LABELS;
    case FORM_OTHER:
        return PRINT_OTHER;
    default:
        return PRINT_END;
    }
}

/* Returns how many values the context's own steps take. */
static uint32_t measure_context(const struct cell *cells, uint32_t count, uint32_t *size_bytes)
{
    uint64_t end = 0;
    for (const struct cell *cell = cells + (cells->kind == CELL_PACKED); cell < cells + count;
         cell++) {
        end = cell->offset_bytes + (cell->kind == CELL_WORD
                                        ? (71u - (unsigned)__builtin_clzll(cell->mask | 1)) / 8
                                        : (uint64_t)cell->length * cell->element_bytes);
        if (cell_varies(cell) || cell->align_mask || end > MOST_CONTEXT_BYTES)
            return 0;
    }
    *size_bytes = (uint32_t)end;
    return count;
}

bool cell_form_compile(const struct cell_form **result, const struct form *form,
                       const struct event_class *class, struct arena *arena)
{
    *result = NULL;
    if (!class->lay_out)
        return true;
    struct cell *cells = ARENA_ARRAY(arena, struct cell, class->frame_size + 1);
    struct cell_form *out = ARENA_NEW(arena, struct cell_form);
    if (!cells || !out)
        return false;
    if (!class->lay_out(class, cells))
        return true;
    out->start = *cells;
    cells->align_mask = 0;
    if (cells->kind == CELL_PACKED) {
        out->packed_bits = cells->length;
        out->packed_mask = cells->mask;
    }
    uint32_t context_count =
        measure_context(cells, scope_size(class, SCOPE_COMMON_CONTEXT), &out->context_bytes);
    size_t count = 1;
    while (form->steps[count - 1].style != FORM_END)
        count++;
    struct cell_step *next = ARENA_ARRAY(arena, struct cell_step, count + class->frame_size + 1);
    if (!(out->context_steps = next))
        return false;
    const struct cell_step *steps = NULL;
    uint32_t printed = 0;
    for (const struct form_step *step = form->steps; step < form->steps + count; step++, next++) {
        if (!steps && printed == context_count)
            steps = ++next;
        struct cell *cell = &cells[printed];
        bool has_value = step->style != FORM_END && step->style != FORM_MORE_TEXT;
        if (has_value && cell->align_mask)
            *next++ = (struct cell_step){.style = PRINT_ALIGN, .cell = *cell};
        *next = (struct cell_step){.text_size = step->text_size, .cell = *cell};
        memcpy(next->text, step->text, sizeof next->text);
        if (!has_value) {
            next->style = step->style == FORM_END ? PRINT_END : PRINT_MORE_TEXT;
            continue;
        }
        cell->align_mask = 0;
        if (step->value_offset != printed * sizeof(struct spur_value) ||
            printed == class->frame_size || (next->style = choose_style(step, cell)) == PRINT_END)
            return true;
        if (next->style == PRINT_ARRAY) {
            next->element_style = step->inner->steps->style;
            next->has_indexes = step->inner->has_names;
        }
        if (next->style != PRINT_LABELS) {
            printed++;
            continue;
        }
        next->labels = step->labels;
        if (!(next->ready_labels = make_labels_ready(next, arena)))
            return false;
    }
    out->steps = steps;
    *result = steps ? out : NULL;
    return true;
}

static NOINLINE char *put_array(struct buffer *buffer, char *out, const struct cell_step *step,
                                const uint8_t *bytes, uint64_t count)
{
    const struct cell cell = step->cell;
    const enum form_style style = step->element_style;
    const bool has_indexes = step->has_indexes;
    out = PUT(out, "[ ");
    if (!(out = output_room(buffer, out, count * LONGEST_ELEMENT_BYTES + NUMBER_ROOM)))
        return NULL;
    for (uint32_t i = 0; i < count; i++, bytes += cell.element_bytes) {
        uint64_t word = cell_word(&cell, bytes);
        out = has_indexes ? put_index(out, i) : out;
        out = style == FORM_UNSIGNED ? put_unsigned(out, word)
              : style == FORM_SIGNED ? put_signed(out, (int64_t)word)
                                     : put_hex(PUT(out, "0x"), word);
        out = PUT(out, ", ");
    }
    return count ? PUT(out - 2, " ]") : PUT(out, "]");
}

char *cell_form_print(struct buffer *buffer, char *out, const struct cell_step *step,
                      const uint8_t *cursor, const struct event *event, const struct form *form)
{
    static const void *const styles[] = {
        [PRINT_END] = &&end,
        [PRINT_MORE_TEXT] = &&more_text,
        [PRINT_ALIGN] = &&align,
        [PRINT_PACKED] = &&packed,
        [PRINT_UNSIGNED] = &&unsigned_number,
        [PRINT_SIGNED] = &&signed_number,
        [PRINT_HEX] = &&hex,
        [PRINT_FLOAT] = &&floating,
        [PRINT_LABELS] = &&labels,
        [PRINT_OTHER] = &&other,
        [PRINT_STRING] = &&string,
        [PRINT_TEXT] = &&text,
        [PRINT_ARRAY] = &&array,
    };
    struct spur_value value;
    const uint8_t *bytes;
    uint64_t word, size;

#define TAKE_STEP()                                 \
    do {                                            \
        memcpy(out, step->text, sizeof step->text); \
        out += step->text_size;                     \
        bytes = cursor + step->cell.offset_bytes;   \
        goto *styles[step->style];                  \
    } while (0)
#define NEXT_STEP()  \
    do {             \
        step++;      \
        TAKE_STEP(); \
    } while (0)

    TAKE_STEP();
renew_room:
    if (UNLIKELY(!out || !(out = output_room(buffer, out, form->room))))
        return NULL;
more_text:
    NEXT_STEP();
end:
    return out;
align:
    cursor = cell_align(&step->cell, cursor, event);
    NEXT_STEP();
packed:
    out = put_unsigned(out, cell_packed(event, step->cell.mask));
    NEXT_STEP();
unsigned_number:
    out = put_unsigned(out, load_le64(bytes) & step->cell.mask);
    NEXT_STEP();
signed_number:
    out = put_signed(out, (int64_t)cell_word(&step->cell, bytes));
    NEXT_STEP();
hex:
    out = put_hex(PUT(out, "0x"), load_le64(bytes) & step->cell.mask);
    NEXT_STEP();
floating:
    value.as.u64 = load_le64(bytes);
    out = put_float_g(out, value.as.f64);
    NEXT_STEP();
labels:
    word = cell_word(&step->cell, bytes);
    if (UNLIKELY(word >= READY_LABELS)) {
        value = value_of(&step->cell, word);
        out = form_put_labels(buffer, out, step->labels, &value);
        goto renew_room;
    }
    if (UNLIKELY(!(out = output_room(buffer, out, step->ready_labels[word].size + form->room))))
        return NULL;
    out = put_literal(out, step->ready_labels[word]);
    NEXT_STEP();
other:
    value = value_of(&step->cell, cell_word(&step->cell, bytes));
    out = form_put_other(buffer, out, form, &value);
    goto renew_room;
text:
    word = cell_take_length(&step->cell, &cursor);
    size = find_zero(bytes, word);
    size = MIN(size, word);
    goto quote;
string:
    size = copy_short_text(out + 1, (const char *)bytes, QUOTE_C);
    if (LIKELY(!bytes[size])) {
        cursor = bytes + size + 1;
        out[0] = out[size + 1] = '"';
        out += size + 2;
        NEXT_STEP();
    }
    size = find_zero(bytes, SIZE_MAX);
    cursor = bytes + size + 1;
quote:
    if (UNLIKELY(!(out = output_room(buffer, out, quoted_room(size) + form->room))))
        return NULL;
    out = put_quoted(out, (const char *)bytes, size, form->quoting);
    NEXT_STEP();
array:
    out = put_array(buffer, out, step, bytes, cell_take_length(&step->cell, &cursor));
    goto renew_room;
}
