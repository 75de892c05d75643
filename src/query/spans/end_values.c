#include "query/spans/end_values.h"

#include "model/formless.h"

static bool has_bytes(const struct spur_value *value)
{
    return value->kind == SPUR_KIND_STRING || value->kind == SPUR_KIND_BLOB;
}

bool end_values_pack(struct end_store *store, const struct place *places, size_t count,
                     const struct spur_value *context, const struct spur_value *frame,
                     struct buffer *out)
{
    size_t start = out->size, first = start + sizeof(uint64_t);
    if (!buffer_reserve(out, sizeof(uint64_t) + count * sizeof(struct spur_value)))
        return false;
    out->size = first + count * sizeof(struct spur_value);
    bool sound = true;
    for (size_t i = 0; i < count && sound; i++) {
        const struct spur_value *found = place_value(places[i], context, frame);
        struct spur_value value = found ? *found : plain_value(SPUR_KIND_NULL);
        if (has_bytes(&value)) {
            value.as.u64 = out->size - first;
            if (value.count)
                buffer_append(out, found->as.bytes, value.count);
        } else if (value.kind > SPUR_KIND_STRING) {
            pthread_mutex_lock(&store->mutex);
            sound = (places[i].type == &any_type ? value_clone : value_clone_data)(&value, found,
                                                                                   &store->arena);
            pthread_mutex_unlock(&store->mutex);
        }
        memcpy(out->data + first + i * sizeof value, &value, sizeof value);
    }
    buffer_append(out, &(uint64_t){0}, -out->size % sizeof(uint64_t));
    memcpy(out->data + start, &(uint64_t){out->size - first}, sizeof(uint64_t));
    return sound && !out->failed;
}

const struct spur_value *end_values_unpack(void *packed, size_t count)
{
    struct spur_value *values = packed;
    for (size_t i = 0; i < count; i++)
        if (has_bytes(&values[i]))
            values[i].as.bytes = (const uint8_t *)packed + values[i].as.u64;
    return values;
}
