#include "tracer/metadata/terms.h"

#include <inttypes.h>
#include <string.h>

const char *const spur_ctf2_level_names[2 * LOWEST_LEVEL + 1] = {
    "emergency",    "alert",      "critical",       "error",         "warning",
    "notice",       "info",       "debug:system",   "debug:program", "debug:process",
    "debug:module", "debug:unit", "debug:function", "debug:line",    "debug"};

/* Members go by their place, which a counted field's length also has. */
static bool list_meanings(const struct class_description *class, char *text, size_t room_bytes)
{
    size_t used = 0;
    for (unsigned i = 0, place = 0; i < class->field_count; i++, place++) {
        const struct spur_site_field *field = &class->fields[i];
        place += field_is_counted(field);
        char word[sizeof "counter"] = "";
        if (field->fraction_bits)
            snprintf(word, sizeof word, "q%u", field->fraction_bits);
        else if (field->meaning == SPUR_MEANS_COUNTER || field->meaning == SPUR_MEANS_COMPLEX)
            memcpy(word, field->meaning == SPUR_MEANS_COUNTER ? "counter" : "complex", sizeof word);
        if (word[0])
            used +=
                snprintf(text + used, room_bytes - used, "%s%u:%s", used ? "," : "", place, word);
    }
    return used;
}

struct spur_site_field spur_metadata_mode_field(bool is_aligned)
{
    static const int32_t values[] = {EXECUTION_THREAD, EXECUTION_SOFTIRQ, EXECUTION_HARDIRQ,
                                     EXECUTION_NMI};
    return (struct spur_site_field){.name = MODE_MEMBER,
                                    .shape = SPUR_SHAPE_ENUM,
                                    .scalar = is_aligned ? SPUR_SCALAR_U64 : SPUR_SCALAR_U8,
                                    .count = EXECUTION_MODES,
                                    .label_names = "thread, softirq, hardirq, nmi",
                                    .label_values = values};
}

size_t spur_metadata_list_annotations(const struct class_description *class,
                                      struct metadata_annotations *annotations)
{
    struct metadata_entry *entries = annotations->entries;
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
    if (class->role == CLASS_ROLE_MODULE) {
        entries[count++] = (struct metadata_entry){"file", class->source.file, 0};
        entries[count++] = (struct metadata_entry){"build_id", class->source.function, 0};
    } else if (class->has_source && !class->is_unnamed && *class->source.file) {
        entries[count++] = (struct metadata_entry){"file", class->source.file, 0};
        entries[count++] = (struct metadata_entry){"line", NULL, class->source.line};
    }
    if (*class->state_rules)
        entries[count++] = (struct metadata_entry){"state", class->state_rules, 0};
    if (list_meanings(class, annotations->meanings, sizeof annotations->meanings))
        entries[count++] = (struct metadata_entry){"meanings", annotations->meanings, 0};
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

void spur_metadata_print_label_end(FILE *out, const struct spur_site_field *field, int64_t end)
{
    if (scalar_is_signed(field->scalar))
        fprintf(out, "%" PRId64, end);
    else
        fprintf(out, "%" PRIu64, (uint64_t)end);
}

bool spur_metadata_next_label(const struct spur_site_field *field, struct site_label *label)
{
    if (label->taken == field->count)
        return false;
    const char *next = label->taken ? label->rest : field->label_names;
    const char *values =
        (const char *)field->label_values + label->taken++ * field_label_bytes(field);
    if (field->meaning == FIELD_MEANS_RANGES) {
        label->name = next;
        label->name_bytes = strcspn(next, "\n");
        label->rest = next + label->name_bytes + (next[label->name_bytes] != '\0');
        memcpy(&label->low, values, sizeof label->low);
        memcpy(&label->high, values + sizeof label->low, sizeof label->high);
        return true;
    }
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
    int32_t value;
    memcpy(&value, values, sizeof value);
    label->low = label->high = value;
    return true;
}
