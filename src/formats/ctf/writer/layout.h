/*
 * How values are stored in a dialect. A layout is made from a type and one sample of its values,
 * since the type alone may not tell, or the dialect may be unable to say, all that they can be. It
 * then suits the values that are like the sample, and the encoder refuses any other.
 *
 * Every field is little-endian and starts at a whole byte.
 */
#ifndef SPUR_FORMATS_CTF_WRITER_LAYOUT_H
#define SPUR_FORMATS_CTF_WRITER_LAYOUT_H

#include "formats/ctf/writer/paths.h"
#include "model/writer.h"

enum store {
    STORE_WORD,     /* whole bytes of as.u64 */
    STORE_ODD_WORD, /* the same, ending inside a byte */
    STORE_INTEGER,  /* of either sign, as int64_t */
    STORE_NUMBER,   /* any that a double holds exactly */
    STORE_SINGLE,
    STORE_WIDE,
    STORE_STRING,
    STORE_COUNT, /* of the value that follows */
    STORE_BLOB,
    STORE_ARRAY,
    STORE_STRUCT,
    STORE_VARIANT,
    STORE_NOTHING,
    STORE_MISSING, /* CTF 1.6: a byte in the place of a null */
    STORE_NEVER,   /* made with no sample, so it suits no value */
};

/* The type of each member of a layout is a layout too. */
struct layout {
    struct ctf_type type;
    uint8_t store;
    uint8_t kind; /* of the values that it suits */
    uint8_t size_bytes;
    bool checks_names;   /* of a structure's members, which the values bring along */
    uint32_t item;       /* the position of a member's value among those of its structure */
    uint32_t item_count; /* of a structure's values */
    const char *item_name;
    /* Where a variant is replaced by its chosen value: the type of that. Else NULL. */
    const struct spur_type *chosen;
};

static inline const struct layout *layout_member(const struct layout *layout, uint32_t index)
{
    return (const struct layout *)layout->type.members[index].type;
}

/* A member of a scope. */
struct layout_item {
    struct member member;
    uint32_t index; /* of its value */
};

/* For the scopes of one event, in order. Zero what is not named here. */
struct layout_maker {
    enum ctf_dialect dialect;
    const struct ctf_schema *source; /* the schema that the types belong to, or NULL */
    bool counts;                     /* a length gets a field of its own, and is not the sample's */
    bool marks_missing;              /* the payload may have missing fields */
    bool is_sealed;
    struct arena *arena;
    struct notices *notices; /* or NULL to say nothing */
    const char *output_name;

    struct scope_roots scopes;
    uint32_t count_slots;
    uint32_t misfits;
    bool failed; /* memory ran out */
};

/* Returns a structure, whose members index `values`. NULL without memory. */
const struct layout *layout_of_scope(struct layout_maker *maker, enum ctf_scope_id scope,
                                     const struct layout_item *items, uint32_t count,
                                     const struct spur_value *values);

/* Appends bytes that are equal for layouts that declare the same or, if exact, also suit the same.
 */
void layout_sign(const struct layout *layout, bool exact, struct buffer *out);

#endif
