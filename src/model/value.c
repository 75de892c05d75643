/* The public functions on values. */
#include <string.h>

#include "model/type.h"

const struct spur_value *spur_value_get(const struct spur_value *value, const char *name)
{
    if (!value || value->kind != SPUR_KIND_STRUCT)
        return NULL;
    for (uint32_t i = 0; i < value->count; i++)
        if (strcmp(value->type->members[i].name, name) == 0)
            return &value->as.items[i];
    return NULL;
}

const struct spur_value *spur_value_at(const struct spur_value *value, size_t index)
{
    bool has_items = value && (value->kind == SPUR_KIND_STRUCT || value->kind == SPUR_KIND_ARRAY ||
                               value->kind == SPUR_KIND_VARIANT);
    return has_items && index < value->count ? &value->as.items[index] : NULL;
}

const char *spur_value_name(const struct spur_value *value, size_t index)
{
    if (!spur_value_at(value, index) || value->kind == SPUR_KIND_ARRAY)
        return NULL;
    return value->type->members[value->kind == SPUR_KIND_STRUCT ? index : value_option(value)].name;
}

const char *spur_value_label(const struct spur_value *value, size_t index)
{
    const struct labels *labels = value ? value->type->labels : NULL;
    if (!labels)
        return NULL;
    uint32_t found = value_find_label(value, 0);
    for (; index > 0 && found < labels->count; index--)
        found = value_find_label(value, found + 1);
    return found < labels->count ? labels->items[found].name : NULL;
}

int spur_value_is_labelled(const struct spur_value *value)
{
    return value && value->type->labels;
}
