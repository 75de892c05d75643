/*
 * A form is a type compiled for printing: all the text between its values is joined in advance,
 * so that printing is a run of "copy a literal, then write a value".
 */
#ifndef SPUR_FORMATS_TEXT_FORM_H
#define SPUR_FORMATS_TEXT_FORM_H

#include "base/digits.h"
#include "base/output.h"
#include "base/quote.h"
#include "model/type.h"

#define COLOR_RESET "\033[0m"
#define COLOR_BOLD "\033[1m"
#define COLOR_NAME "\033[36m"
#define COLOR_BRIGHT(code) COLOR_BOLD COLOR_BOLD "\033[" #code "m"

enum form_style {
    FORM_END,
    FORM_MORE_TEXT,
    FORM_UNSIGNED,
    FORM_SIGNED,
    FORM_HEX, /* unsigned */
    FORM_FLOAT,
    FORM_STRING,
    FORM_ENUMERATION, /* its labels; the number is the next step */
    FORM_STRUCT,
    FORM_ARRAY,
    FORM_COMPLEX,
    FORM_VARIANT,
    FORM_ANY,   /* whatever the value says that it is */
    FORM_OTHER, /* any other scalar */
};

struct form_step {
    char text[COPY_BYTES]; /* what comes before the value; longer text takes several steps */
    uint32_t text_size;
    uint32_t style;
    size_t value_offset; /* in bytes, among the values given */
    union {
        const struct form *inner;     /* of the members, the element, or each option */
        const struct literal *labels; /* each quoted */
    };
};

struct form {
    const struct form_step *steps;
    size_t room; /* for all but strings and inner forms, which make their own */
    bool has_names;
    bool color;
    enum quoting quoting;
};

/* Set the first three and zero the rest. Text added to `pending` goes before the next value. */
struct form_builder {
    struct arena *arena;
    bool color;
    enum quoting quoting;
    bool has_names;
    struct buffer pending;
    VECTOR(struct form_step) steps;
    size_t room;
    bool failed;
};

/* Adds text from a trace, unquoted. Control characters are escaped: off a terminal, all but tabs
 * and line feeds. */
void form_add_bare(struct form_builder *builder, const char *text);

/* The same in a colour, if colours are on. */
void form_add_text(struct form_builder *builder, const char *color, const char *text);

/* Adds "LABEL = " for a part of the line that is not a field, such as "timestamp". */
void form_add_label(struct form_builder *builder, const char *label);

/* Adds the value at that position among those given. */
void form_add_value(struct form_builder *builder, const struct spur_type *type, uint32_t value);

/* Adds a structure, in braces, whose members are the values from `first` on. */
void form_add_members(struct form_builder *builder, const struct spur_type *type, uint32_t first);

/* Frees the builder, and returns false if memory ran out at any point. */
bool form_finish(struct form_builder *builder, struct form *form);

char *form_print(struct buffer *buffer, char *out, const struct form *form,
                 const struct spur_value *values);

/* What the steps of two styles print. Each makes its own room. */
char *form_put_other(struct buffer *buffer, char *out, const struct form *form,
                     const struct spur_value *value);
char *form_put_labels(struct buffer *buffer, char *out, const struct literal *quoted,
                      const struct spur_value *value);

static ALWAYS_INLINE char *put_index(char *out, uint32_t index)
{
    if (index < 10) {
        store_le64(out, load_le64("[0] = \0") + (index << 8));
        return out + sizeof "[0] = " - 1;
    }
    return PUT(put_unsigned(PUT(out, "["), index), "] = ");
}

#endif
