#include "tracer/metadata/terms.h"

#include <string.h>

size_t spur_metadata_list_annotations(const struct class_description *class,
                                      struct metadata_entry entries[METADATA_MOST_ENTRIES])
{
    size_t count = 0;
    if (role_is_span(class->role))
        entries[count++] =
            (struct metadata_entry){"phase", class->role == SPUR_ROLE_BEGIN ? "begin" : "end", 0};
    if (class->role == SPUR_ROLE_LOG) {
        entries[count++] = (struct metadata_entry){"format", class->source.format, 0};
        entries[count++] = (struct metadata_entry){"file", class->source.file, 0};
        entries[count++] = (struct metadata_entry){"line", NULL, class->source.line};
        if (*class->source.function)
            entries[count++] = (struct metadata_entry){"function", class->source.function, 0};
    }
    if (*class->state_rules)
        entries[count++] = (struct metadata_entry){"state", class->state_rules, 0};
    return count;
}

void spur_metadata_quote(FILE *out, const char *text, size_t size_bytes)
{
    fputc('"', out);
    for (const char *next = text; next < text + size_bytes; next++) {
        if (*next == '"' || *next == '\\')
            fputc('\\', out);
        fputc((unsigned char)*next < ' ' ? '?' : *next, out);
    }
    fputc('"', out);
}

bool spur_metadata_next_label(const struct spur_site_field *field, struct site_label *label)
{
    if (label->taken == field->count)
        return false;
    const char *next = label->taken ? label->rest : field->label_names;
    next += strspn(next, ", ");
    label->name = next;
    for (int depth = 0; *next && (depth || *next != ','); next++) {
        depth += (*next == '(') - (*next == ')');
        /* A C++ constant is shown without its scope. */
        if (!depth && *next == ':')
            label->name = next + 1;
    }
    label->rest = next;
    while (next > label->name && next[-1] == ' ')
        next--;
    label->name_bytes = next - label->name;
    memcpy(&label->value, (const char *)field->label_values + label->taken++ * sizeof label->value,
           sizeof label->value);
    return true;
}
