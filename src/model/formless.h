/* Values of formats that have no schema, where only each value itself tells what it is. */
#ifndef SPUR_MODEL_FORMLESS_H
#define SPUR_MODEL_FORMLESS_H

#include "model/type.h"

/* The type of a member or element that may hold anything. No value has it as its own. */
extern const struct spur_type any_type;

/*
 * The types of such values, by kind: numbers of 64 bits in base 10, and an array of any_type.
 * A wide integer's is signed. A structure needs a type of its own, whose members are any_type.
 */
extern const struct spur_type plain_types[SPUR_KIND_ARRAY + 1];

static inline struct spur_value plain_value(enum spur_kind kind)
{
    return (struct spur_value){.kind = kind, .type = &plain_types[kind]};
}

/* Copies a value with all that it points to. Of types, only the names of members are copied. */
bool value_clone(struct spur_value *copy, const struct spur_value *value, struct arena *arena);

/* The same for a value whose types outlast the copy, as those of a schema do. */
bool value_clone_data(struct spur_value *copy, const struct spur_value *value, struct arena *arena);

#endif
