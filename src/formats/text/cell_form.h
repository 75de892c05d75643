/* A form that takes its values straight from an event's bytes: see model/cell.h. */
#ifndef SPUR_FORMATS_TEXT_CELL_FORM_H
#define SPUR_FORMATS_TEXT_CELL_FORM_H

#include "formats/text/form.h"
#include "model/cell.h"

struct cell_form {
    struct cell start;    /* aligns the cursor for both lists of steps */
    uint32_t packed_bits; /* these two are 0 unless the first cell is packed */
    uint64_t packed_mask;
    /*
     * If the common context has a fixed size, it has steps of its own, so that its text can be used
     * again for as long as its bytes stay the same. Otherwise these print nothing.
     */
    const struct cell_step *context_steps;
    uint32_t context_bytes;
    const struct cell_step *steps;
};

/*
 * The form must print each value of the frame once, in order. The result is NULL if the class does
 * not suit. False without memory.
 */
bool cell_form_compile(const struct cell_form **result, const struct form *form,
                       const struct event_class *class, struct arena *arena);

/* The caller makes the form's room. */
char *cell_form_print(struct buffer *buffer, char *out, const struct cell_step *step,
                      const uint8_t *cursor, const struct event *event, const struct form *form);

#endif
