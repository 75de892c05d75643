#include "base/unicode.h"

#include <stdio.h>
#include <string.h>

static bool is_surrogate(uint32_t unit)
{
    return unit >= 0xD800 && unit <= 0xDFFF;
}

size_t utf8_encode(char *out, uint32_t character)
{
    if (character > 0x10FFFF || is_surrogate(character))
        character = REPLACEMENT_CHARACTER;
    if (character < 0x80) {
        out[0] = (char)character;
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3F));
    out[0] = (char)((0xF00 >> size) | character);
    return size;
}

size_t utf8_measure(const char *text, size_t size, bool *valid)
{
    const uint8_t *bytes = (const uint8_t *)text;
    uint8_t lead = bytes[0];
    *valid = lead < 0x80;
    if (lead < 0xC2 || lead > 0xF4)
        return 1;
    size_t needed = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    /* The second byte rules out overlong forms, surrogates and anything past U+10FFFF. */
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    size_t have = 1;
    for (; have < needed && have < size && bytes[have] >= low && bytes[have] <= high; have++) {
        low = 0x80;
        high = 0xBF;
    }
    *valid = have == needed;
    return have;
}

bool utf8_is_valid(const char *text, size_t size)
{
    bool valid = true;
    for (size_t at = 0; at < size && valid;) {
        uint64_t word = UINT64_MAX;
        if (size - at >= sizeof word)
            memcpy(&word, text + at, sizeof word);
        if (!(word & 0x8080808080808080))
            at += sizeof word;
        else
            at += (uint8_t)text[at] < 0x80 ? 1 : utf8_measure(text + at, size - at, &valid);
    }
    return valid;
}

size_t utf8_repair(char *out, const char *text, size_t size)
{
    size_t used = 0;
    for (size_t at = 0, step; at < size; at += step) {
        bool valid;
        step = utf8_measure(text + at, size - at, &valid);
        if (valid)
            memcpy(out + used, text + at, step);
        used += valid ? step : utf8_encode(out + used, REPLACEMENT_CHARACTER);
    }
    return used;
}

void text_make_printable(char *out, size_t capacity, const char *text, const char *kept)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t used = 0;
    bool in_c1_control = false; /* U+0080 to U+009F, which terminals obey too */
    for (; *bytes && used + sizeof "\\xNN" <= capacity; bytes++) {
        bool starts_c1_control = bytes[0] == 0xC2 && bytes[1] >= 0x80 && bytes[1] <= 0x9F;
        if ((*bytes < 0x20 && !strchr(kept, *bytes)) || *bytes == 0x7F || starts_c1_control ||
            in_c1_control)
            used += (size_t)snprintf(out + used, capacity - used, "\\x%02x", *bytes);
        else
            out[used++] = (char)*bytes;
        in_c1_control = starts_c1_control;
    }
    out[used] = '\0';
}
