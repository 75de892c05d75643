/* The shape of a value, as every format presents it: what is shown, not how it is stored. */
#ifndef SPUR_MODEL_TYPE_H
#define SPUR_MODEL_TYPE_H

#include "base/arena.h"
#include "spur/spur.h"

/* Both ends are included. Those of a signed integer are int64_t, cast. */
struct range {
    uint64_t low;
    uint64_t high;
};

struct label {
    const char *name;
    const struct range *ranges; /* of values; for a bit map, of bit indexes */
    uint32_t range_count;
};

/* In order of declaration. Names are unique; ranges may overlap. */
struct labels {
    const struct label *items;
    uint32_t count;
    bool is_signed;
    /* Every range by its low end, if no two overlap; else NULL. */
    const struct sorted_range *sorted;
    uint32_t sorted_count;
};

struct member {
    const char *name; /* NULL for an array's element and an unnamed option */
    const struct spur_type *type;
};

enum type_flavor {
    FLAVOR_PLAIN,
    FLAVOR_BIT_ARRAY,   /* SPUR_KIND_UNSIGNED with no numeric meaning */
    FLAVOR_BIT_MAP,     /* the same, whose labels name bits */
    FLAVOR_OPTIONAL,    /* SPUR_KIND_VARIANT of one option; if absent, itself SPUR_KIND_NULL */
    FLAVOR_FIXED_POINT, /* SPUR_KIND_FLOAT that is stored as an integer of size_bits */
    FLAVOR_COMPLEX,     /* SPUR_KIND_ARRAY of two floats: the real part, and the imaginary one */
    FLAVOR_ANY,         /* see formless.h */
};

/* An integer's type is SPUR_KIND_UNSIGNED or _SIGNED even where its values are _WIDE_INTEGER. */
struct spur_type {
    uint8_t kind;          /* an enum spur_kind */
    uint8_t flavor;        /* an enum type_flavor */
    uint8_t base;          /* in which to show an integer: 2, 8, 10 or 16 */
    bool is_unbounded;     /* an integer of variable length */
    uint16_t size_bits;    /* of a scalar; 64 for a variable-length integer */
    uint32_t member_count; /* a structure's members, a variant's options, or 1 for an array */
    const struct member *members;
    const struct labels *labels; /* NULL if there are none */
};

/* Whether a float's values are those of C's float, and not only doubles. */
static inline bool type_is_single(const struct spur_type *type)
{
    return type->size_bits == 32 && type->flavor != FLAVOR_FIXED_POINT;
}

/* Makes a searchable set from count > 0 labels, which it keeps pointing to. NULL without memory. */
const struct labels *labels_new(struct arena *arena, const struct label *items, uint32_t count,
                                bool is_signed);

/* Returns the position of the first label from `from` on that has the value, else their count. */
uint32_t labels_find(const struct labels *labels, uint64_t value, uint32_t from);

/* The same for an integer, wide integer or bit map, whose type must have labels. */
uint32_t value_find_label(const struct spur_value *value, uint32_t from);

/* A variant gives its chosen value, and any other value itself. */
static inline const struct spur_value *value_chosen(const struct spur_value *value)
{
    while (UNLIKELY(value->kind == SPUR_KIND_VARIANT))
        value = value->as.items;
    return value;
}

/* The position of a variant's chosen option among its type's members. */
static inline uint32_t value_option(const struct spur_value *variant)
{
    uint32_t option = 0;
    while (variant->type->members[option].type != variant->as.items->type)
        option++;
    return option;
}

#endif
