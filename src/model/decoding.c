#include "model/decoding.h"

bool decoding_reserve(struct decoding *decoding, size_t count)
{
    if (decoding->values && count <= decoding->capacity)
        return true;
    size_t capacity = MAX(2 * decoding->capacity, count + 1);
    struct spur_value *values = calloc(capacity, sizeof *values);
    if (!values)
        return false;
    free(decoding->values);
    decoding->values = values;
    decoding->capacity = capacity;
    return true;
}

bool decoding_fit(struct decoding *decoding, const struct event_class *class,
                  struct spur_error *error)
{
    return decoding_reserve(decoding, (size_t) class->frame_size + 1) || fail_memory(error);
}

const struct spur_type *class_join_contexts(const struct event_class *class, struct arena *arena)
{
    uint32_t count = 0;
    for (enum scope scope = 0; scope < SCOPE_PAYLOAD; scope++)
        count += scope_size(class, scope);
    struct spur_type *context = ARENA_NEW(arena, struct spur_type);
    struct member *members = ARENA_ARRAY(arena, struct member, count);
    if (!context || !members)
        return NULL;
    *context =
        (struct spur_type){.kind = SPUR_KIND_STRUCT, .member_count = count, .members = members};
    for (enum scope scope = 0; scope < SCOPE_PAYLOAD; scope++)
        for (uint32_t i = 0; i < scope_size(class, scope); i++)
            *members++ = class->scopes[scope]->members[i];
    return context;
}

void decoding_free(struct decoding *decoding)
{
    free(decoding->values);
    arena_free(&decoding->arena);
    *decoding = (struct decoding){0};
}
