#include "tracer/core/classes.h"

enum {
    ROLE_HAS_SPAN_ID = 0x80,
    ROLE_HAS_MODE = 0x40,
    ROLE_HAS_SOURCE = 0x20,
    ROLE_IS_UNNAMED = 0x10,
    ROLE_LACKS_SUBSTREAM = 0x08,
    ROLE_MASK = 0x07,
    SHADE_SHIFT = 4,
    SHAPE_HAS_MEANING = 0x80,
};

struct encoder {
    char *out;
    size_t size_bytes;
};

static void put(struct encoder *encoder, const void *data, size_t size_bytes)
{
    if (encoder->out)
        __builtin_memcpy(encoder->out + encoder->size_bytes, data, size_bytes);
    encoder->size_bytes += size_bytes;
}

static void put_name(struct encoder *encoder, const char *name)
{
    put(encoder, name, __builtin_strlen(name) + 1);
}

size_t spur_class_encode(const struct class_description *class, char *out)
{
    struct encoder encoder = {out, 0};
    put(&encoder, &(uint8_t){class->level | class->shade << SHADE_SHIFT}, 1);
    uint8_t flags =
        (class->has_span_id ? ROLE_HAS_SPAN_ID : 0) | (class->has_mode ? ROLE_HAS_MODE : 0) |
        (class->has_source ? ROLE_HAS_SOURCE : 0) | (class->is_unnamed ? ROLE_IS_UNNAMED : 0) |
        (class->lacks_substream ? ROLE_LACKS_SUBSTREAM : 0);
    put(&encoder, &(uint8_t){class->role | flags}, 1);
    put(&encoder, &class->field_count, 1);
    put_name(&encoder, class->name);
    put_name(&encoder, class->state_rules);
    if (class->role == SPUR_ROLE_LOG || class->has_source) {
        put(&encoder, &class->source.line, sizeof class->source.line);
        put_name(&encoder, class->source.format);
        put_name(&encoder, class->source.file);
        put_name(&encoder, class->source.function);
    }
    for (size_t i = 0; i < class->field_count; i++) {
        const struct spur_site_field *field = &class->fields[i];
        bool has_meaning = field->meaning || field->fraction_bits;
        put(&encoder, &(uint8_t){field->shape | (has_meaning ? SHAPE_HAS_MEANING : 0)}, 1);
        put(&encoder, &field->scalar, 1);
        if (has_meaning)
            put(&encoder, (uint8_t[]){field->meaning, field->fraction_bits}, 2);
        put(&encoder, &field->count, sizeof field->count);
        put_name(&encoder, field->name);
        if (field->shape == SPUR_SHAPE_ENUM) {
            put_name(&encoder, field->label_names);
            put(&encoder, field->label_values, field->count * field_label_bytes(field));
        }
    }
    return encoder.size_bytes;
}

struct decoder {
    const char *next;
    const char *end;
};

static bool take(struct decoder *decoder, void *out, size_t size_bytes)
{
    if (size_bytes > (size_t)(decoder->end - decoder->next))
        return false;
    __builtin_memcpy(out, decoder->next, size_bytes);
    decoder->next += size_bytes;
    return true;
}

static bool take_name(struct decoder *decoder, const char **name)
{
    *name = decoder->next;
    while (decoder->next < decoder->end)
        if (!*decoder->next++)
            return true;
    return false;
}

static bool take_field(struct decoder *decoder, struct spur_site_field *field)
{
    *field = (struct spur_site_field){0};
    if (!take(decoder, &field->shape, 1) || !take(decoder, &field->scalar, 1) ||
        (field->shape & SHAPE_HAS_MEANING &&
         (!take(decoder, &field->meaning, 1) || !take(decoder, &field->fraction_bits, 1))))
        return false;
    field->shape &= ~SHAPE_HAS_MEANING;
    if (!take(decoder, &field->count, sizeof field->count) || !take_name(decoder, &field->name) ||
        !field_is_sound(field))
        return false;
    if (field->shape != SPUR_SHAPE_ENUM)
        return true;
    if (!take_name(decoder, &field->label_names) ||
        field->count > (size_t)(decoder->end - decoder->next) / field_label_bytes(field))
        return false;
    field->label_values = decoder->next;
    decoder->next += field->count * field_label_bytes(field);
    return true;
}

static bool take_source(struct decoder *decoder, struct spur_site_source *source)
{
    return take(decoder, &source->line, sizeof source->line) &&
           take_name(decoder, &source->format) && take_name(decoder, &source->file) &&
           take_name(decoder, &source->function);
}

bool spur_class_decode(const char *data, size_t size_bytes, struct class_description *class)
{
    struct decoder decoder = {data, data + size_bytes};
    class->source = (struct spur_site_source){0};
    if (!take(&decoder, &class->level, 1) || !take(&decoder, &class->role, 1))
        return false;
    class->has_span_id = class->role & ROLE_HAS_SPAN_ID;
    class->has_mode = class->role & ROLE_HAS_MODE;
    class->has_source = class->role & ROLE_HAS_SOURCE;
    class->is_unnamed = class->role & ROLE_IS_UNNAMED;
    class->lacks_substream = class->role & ROLE_LACKS_SUBSTREAM;
    class->role &= ROLE_MASK;
    class->shade = class->level >> SHADE_SHIFT;
    class->level %= 1 << SHADE_SHIFT;
    if (!take(&decoder, &class->field_count, 1) || !take_name(&decoder, &class->name) ||
        !take_name(&decoder, &class->state_rules) || class->level > LOWEST_LEVEL ||
        class->shade > LOWEST_LEVEL || class->role > CLASS_ROLE_MODULE ||
        ((class->is_unnamed || class->role == CLASS_ROLE_MODULE) && !class->has_source) ||
        class->field_count > CLASS_MOST_FIELDS ||
        ((class->role == SPUR_ROLE_LOG || class->has_source) &&
         !take_source(&decoder, &class->source)))
        return false;
    for (size_t i = 0; i < class->field_count; i++)
        if (!take_field(&decoder, class->fields ? &class->fields[i] : &(struct spur_site_field){0}))
            return false;
    return decoder.next == decoder.end;
}
