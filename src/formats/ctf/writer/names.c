#include "formats/ctf/writer/names.h"

#include "base/unicode.h"
#include "formats/ctf/writer/dialect.h"

enum {
    LONGEST_FILE_NAME = 200
};

const char *name_take(struct table *taken, const char *name, struct arena *arena)
{
    if (!name)
        return NULL;
    uintptr_t number = (uintptr_t)table_get(taken, name, strlen(name));
    const char *unique = name;
    while (unique && table_get(taken, unique, strlen(unique)))
        unique = arena_printf(arena, "%s_%zu", name, (size_t)++number);
    bool noted = unique && table_put(taken, unique, strlen(unique), (void *)1) &&
                 table_put(taken, name, strlen(name), (void *)MAX(number, 1));
    return noted ? unique : NULL;
}

const char *name_for_field(const char *text, enum ctf_dialect dialect, struct arena *arena)
{
    size_t size = strlen(text);
    char *name = arena_take(arena, 3 * size + 2), *end = name;
    if (!name)
        return NULL;
    if (!dialect_uses_tsdl(dialect)) {
        name[utf8_repair(name, text, size)] = '\0';
        return name;
    }
    /* CTF 1.8 has an underscore of its own for a name that starts with a digit. */
    if (size == 0 || (dialect == CTF_DIALECT_1_6 && digit_value(*text) < 10))
        *end++ = '_';
    for (; *text; text++)
        if ((*text & 0xC0) != 0x80 || end == name)
            *end++ = is_word_character(*text) ? *text : '_';
    *end = '\0';
    return name;
}

const char *name_for_file(const char *text, struct arena *arena)
{
    text += strspn(text, "./");
    size_t size = strlen(text);
    if (size > LONGEST_FILE_NAME)
        for (size = LONGEST_FILE_NAME; size > 0 && (text[size] & 0xC0) == 0x80;)
            size--;
    char *name = size ? arena_string(arena, text, size) : arena_printf(arena, "unnamed");
    for (char *at = name; at && *at; at++)
        if (*at == '/' || (uint8_t)*at < ' ' || *at == 0x7F)
            *at = '-';
    return name;
}
