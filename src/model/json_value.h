/* Values as JSON. Types are compiled first, so that keys and labels are quoted only once. */
#ifndef SPUR_MODEL_JSON_VALUE_H
#define SPUR_MODEL_JSON_VALUE_H

#include "base/output.h"
#include "model/type.h"

/* A member of an object. Members that share a name follow each other, and become one array. */
struct json_member {
    struct literal before; /* all from the value before, or from the opening brace */
    uint32_t value;        /* its position among the values given */
    const struct json_shape *shape;
};

/* A plain scalar needs no shape, and has NULL. */
struct json_shape {
    const struct json_member *members; /* also of an array's element and a variant's options */
    uint32_t member_count;
    struct literal closing;       /* of an object */
    const struct literal *labels; /* each quoted */
};

/* Compiles an object from members, which may repeat names. NULL without memory. */
const struct json_shape *json_compile_object(const struct member *members, uint32_t count,
                                             struct arena *arena);

char *json_put_object(struct buffer *buffer, char *out, const struct json_shape *shape,
                      const struct spur_value *values);

/* Takes the shape of the value's member. */
void json_append_value(struct buffer *buffer, const struct json_shape *shape,
                       const struct spur_value *value);

#endif
