#include "model/formless.h"

#include <string.h>

const struct spur_type any_type = {.kind = SPUR_KIND_NULL, .flavor = FLAVOR_ANY};

static const struct member any_element = {NULL, &any_type};

const struct spur_type plain_types[SPUR_KIND_ARRAY + 1] = {
    [SPUR_KIND_NULL] = {.kind = SPUR_KIND_NULL},
    [SPUR_KIND_BOOL] = {.kind = SPUR_KIND_BOOL, .base = 10, .size_bits = 8},
    [SPUR_KIND_UNSIGNED] = {.kind = SPUR_KIND_UNSIGNED, .base = 10, .size_bits = 64},
    [SPUR_KIND_SIGNED] = {.kind = SPUR_KIND_SIGNED, .base = 10, .size_bits = 64},
    [SPUR_KIND_FLOAT] = {.kind = SPUR_KIND_FLOAT, .base = 10, .size_bits = 64},
    [SPUR_KIND_STRING] = {.kind = SPUR_KIND_STRING},
    [SPUR_KIND_BLOB] = {.kind = SPUR_KIND_BLOB},
    [SPUR_KIND_WIDE_INTEGER] = {.kind = SPUR_KIND_SIGNED, .base = 10, .size_bits = 64},
    [SPUR_KIND_STRUCT] = {.kind = SPUR_KIND_STRUCT},
    [SPUR_KIND_ARRAY] = {.kind = SPUR_KIND_ARRAY, .member_count = 1, .members = &any_element},
};

static const struct spur_type *clone_names(const struct spur_type *type, struct arena *arena)
{
    struct spur_type *copy = arena_copy(arena, type, sizeof *type);
    struct member *members = arena_copy(arena, type->members, type->member_count * sizeof *members);
    if (!copy || !members)
        return NULL;
    copy->members = members;
    for (uint32_t i = 0; i < type->member_count; i++)
        if (!(members[i].name = arena_string(arena, members[i].name, strlen(members[i].name))))
            return NULL;
    return copy;
}

static bool clone_value(struct spur_value *copy, const struct spur_value *value, bool with_names,
                        struct arena *arena)
{
    *copy = *value;
    if (value->kind < SPUR_KIND_STRING)
        return true;
    if (value->kind < SPUR_KIND_STRUCT)
        return (copy->as.bytes = arena_copy(arena, value->as.bytes, value->count)) != NULL;
    struct spur_value *items = ARENA_ARRAY(arena, struct spur_value, value->count);
    if (!items || (with_names && value->kind == SPUR_KIND_STRUCT &&
                   !(copy->type = clone_names(value->type, arena))))
        return false;
    copy->as.items = items;
    for (uint32_t i = 0; i < value->count; i++)
        if (!clone_value(&items[i], &value->as.items[i], with_names, arena))
            return false;
    return true;
}

bool value_clone(struct spur_value *copy, const struct spur_value *value, struct arena *arena)
{
    return clone_value(copy, value, true, arena);
}

bool value_clone_data(struct spur_value *copy, const struct spur_value *value, struct arena *arena)
{
    return clone_value(copy, value, false, arena);
}
