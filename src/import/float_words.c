#include "import/float_words.h"

#include <math.h>

enum {
    MOST_PLACES = 1 << 18, /* any further one has only text */
};

/* A place is a hash of the event's name and the path to a value. */
static uint64_t place_within(uint64_t place, struct literal key)
{
    return hash_word(place + hash_bytes(key.text, key.size));
}

static void pack_text_or_float(struct float_words *words, struct buffer *out, struct literal text,
                               uint64_t place)
{
    bool is_float = is_float_word(text);
    void **slot = table_find_pair(&words->places, place, 0);
    if (!slot && words->places.count < MOST_PLACES &&
        !(out->failed |= !(slot = table_slot_pair(&words->places, place, 0))))
        *slot = is_float ? &words->has_floats : &words->has_text;
    if (slot && *slot == &words->has_floats && is_float)
        return pack_float(out, *text.text == 'N' ? NAN : *text.text == '-' ? -INFINITY : INFINITY);
    if (slot && *slot == &words->has_floats) {
        *slot = &words->has_text;
        words->needs_pass = true;
    }
    pack_text(out, text);
}

/* Returns the end of the value. */
static const char *repack(struct float_words *words, struct buffer *out, const char *at,
                          uint64_t place)
{
    enum value_tag tag = (uint8_t)*at;
    if (tag != TAG_ARRAY && tag != TAG_STRUCT) {
        struct spur_value value;
        const char *end = packed_decode_scalar(at, &value);
        if (tag == TAG_TEXT)
            pack_text_or_float(words, out, (struct literal){value.as.text, value.count}, place);
        else
            buffer_append(out, at, (size_t)(end - at));
        return end;
    }
    uint32_t count;
    memcpy(&count, at + 1, sizeof count);
    buffer_append(out, at, 1 + sizeof count);
    for (at += 1 + sizeof count; count; count--) {
        size_t name_bytes = tag == TAG_STRUCT ? strlen(at) + 1 : 0;
        buffer_append(out, at, name_bytes);
        at = repack(words, out, at + name_bytes,
                    name_bytes ? place_within(place, text_of(at)) : place);
    }
    return at;
}

void float_words_convert(struct float_words *words, struct literal name, struct draft_scope *scope)
{
    if (!scope->names.size || scope->names.failed || scope->values.failed)
        return;
    struct buffer out = {0};
    uint64_t event = place_within(scope->scope_bit, name.size ? name : TEXT(""));
    const char *at = scope->values.data;
    for (char *member = scope->names.data;
         member < scope->names.data + scope->names.size && !out.failed;
         member += strlen(member + 1) + 2) {
        struct literal key = text_of(member + 1);
        size_t start = out.size;
        const char *end = packed_skip(at);
        /* A thread or a process may have any name. */
        if (*at == TAG_TEXT && (TEXT_IS(key, "name") || TEXT_IS(key, "thread_name")))
            buffer_append(&out, at, (size_t)(end - at));
        else
            repack(words, &out, at, place_within(event, key));
        if (out.size > start)
            *member = (char)(out.data[start] | scope->scope_bit);
        at = end;
    }
    buffer_free(&scope->values);
    scope->values = out;
    scope->named_bytes = out.size;
}
