#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/core/hints.h"
#include "tracer/linux/dynamic.h"
#include "tracer/linux/hooks.h"
#include "tracer/linux/registration.h"

enum {
    LONGEST_NAME_BYTES = 511,
    MOST_LABELS = 4096,
    MOST_ELEMENTS = SPUR_TOO_MANY_ - 1,
};

_Static_assert((int)SPUR_DYNAMIC_MOST_FIELDS == (int)CLASS_MOST_FIELDS, "");

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static _Thread_local char problem[160];

/* By the index of their first class. Equal classes have the same one. */
static struct spur_dynamic_event *_Atomic known[CLASS_TABLE_IDS];

const char *spur_dynamic_problem(void)
{
    return problem;
}

/* Checking */

SPUR_PRINTF(1, 2) static bool refuse(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(problem, sizeof problem, format, values);
    va_end(values);
    errno = EINVAL;
    return false;
}

static bool is_text(const char *name)
{
    size_t size_bytes = 0;
    while (name && (unsigned char)name[size_bytes] >= ' ' && size_bytes < LONGEST_NAME_BYTES)
        size_bytes++;
    return size_bytes && !name[size_bytes];
}

static bool is_identifier(const char *name)
{
    return is_text(name) && strchr(LETTERS, *name) && !name[strspn(name, LETTERS "0123456789")];
}

static bool names_length_of(const char *name, const struct spur_dynamic_field *field)
{
    size_t size_bytes = strlen(field->name);
    return field->shape >= SPUR_SHAPE_SEQUENCE && *name == '_' &&
           strncmp(name + 1, field->name, size_bytes) == 0 &&
           strcmp(name + 1 + size_bytes, "_length") == 0;
}

static bool fits(int64_t end, uint8_t scalar)
{
    unsigned spare_bits = 64 - 8 * scalar_bytes(scalar);
    uint64_t shifted = (uint64_t)end << spare_bits;
    return end == (scalar_is_signed(scalar) ? (int64_t)shifted >> spare_bits
                                            : (int64_t)(shifted >> spare_bits));
}

static bool check_labels(const struct spur_dynamic_field *field)
{
    if (!field->labels || !field->count || field->count > MOST_LABELS)
        return refuse("field %.64s: an enumeration has 1 to %d labels", field->name, MOST_LABELS);
    for (uint32_t i = 0; i < field->count; i++) {
        const struct spur_dynamic_label *label = &field->labels[i];
        bool is_ordered = scalar_is_signed(field->scalar)
                              ? label->low <= label->high
                              : (uint64_t)label->low <= (uint64_t)label->high;
        if (!is_text(label->name))
            return refuse("field %.64s: label %u needs a name with no control characters",
                          field->name, i);
        if (!is_ordered || !fits(label->low, field->scalar) || !fits(label->high, field->scalar))
            return refuse("field %.64s: label %u has a range that the field cannot hold",
                          field->name, i);
    }
    return true;
}

static struct spur_site_field site_field_of(const struct spur_dynamic_field *field)
{
    bool is_enum = field->shape == SPUR_SHAPE_ENUM;
    return (struct spur_site_field){
        .name = field->name,
        .shape = field->shape,
        .scalar = field->shape == SPUR_SHAPE_STRING || field->shape == SPUR_SHAPE_TEXT
                      ? SPUR_SCALAR_U8
                  : field->shape == SPUR_SHAPE_BYTES ? SPUR_SCALAR_X8
                                                     : field->scalar,
        .meaning = is_enum ? FIELD_MEANS_RANGES : field->meaning,
        .fraction_bits = field->fraction_bits,
        .count = is_enum || field->shape == SPUR_SHAPE_ARRAY ? field->count : 0};
}

static bool has_meaning_that_fits(const struct spur_dynamic_field *field)
{
    bool is_float = field->scalar == SPUR_SCALAR_F32 || field->scalar == SPUR_SCALAR_F64;
    return field->meaning == SPUR_MEANS_COUNTER
               ? field->shape == SPUR_SHAPE_SCALAR && !field->fraction_bits
           : field->meaning == SPUR_MEANS_COMPLEX
               ? field->shape == SPUR_SHAPE_ARRAY && field->count == 2 && is_float
               : field->meaning == SPUR_MEANS_PLAIN;
}

static bool check_field(const struct spur_dynamic_field *fields, size_t index)
{
    const struct spur_dynamic_field *field = &fields[index];
    if (!is_identifier(field->name))
        return refuse("field %zu: its name is not an identifier of C", index);
    for (const struct spur_dynamic_field *other = fields; other < field; other++)
        if (strcmp(other->name, field->name) == 0 || names_length_of(field->name, other) ||
            names_length_of(other->name, field))
            return refuse("field %.64s: its name, or that of its length, is taken", field->name);
    struct spur_site_field stored = site_field_of(field);
    if (!field_is_sound(&stored) || !has_meaning_that_fits(field))
        return refuse("field %.64s: its shape, scalar, meaning and fraction do not go together",
                      field->name);
    if (field->shape == SPUR_SHAPE_ARRAY && (!field->count || field->count > MOST_ELEMENTS))
        return refuse("field %.64s: an array has 1 to %d elements", field->name, MOST_ELEMENTS);
    return field->shape != SPUR_SHAPE_ENUM || check_labels(field);
}

static bool check(const char *name, int level, const struct spur_dynamic_field *fields,
                  size_t field_count)
{
    if (!is_text(name))
        return refuse("an event's name has 1 to %d bytes, and no control characters",
                      LONGEST_NAME_BYTES);
    if (level < 0 || level > LOWEST_LEVEL)
        return refuse("the level is %d, and not 0 to %d", level, LOWEST_LEVEL);
    if (field_count > CLASS_MOST_FIELDS || (field_count && !fields))
        return refuse("an event has up to %d fields, in an array", CLASS_MOST_FIELDS);
    for (size_t i = 0; i < field_count; i++)
        if (!check_field(fields, i))
            return false;
    return true;
}

/* Copying */

static size_t measure_texts(const char *name, const struct spur_dynamic_field *fields,
                            size_t field_count)
{
    size_t size_bytes = 2 * (strlen(name) + sizeof "_begin");
    for (size_t i = 0; i < field_count; i++) {
        size_bytes += strlen(fields[i].name) + 1;
        for (uint32_t k = 0; fields[i].shape == SPUR_SHAPE_ENUM && k < fields[i].count; k++)
            size_bytes += strlen(fields[i].labels[k].name) + 1 + 2 * sizeof(int64_t);
    }
    return size_bytes;
}

static char *copy_field(struct spur_site_field *to, const struct spur_dynamic_field *from,
                        char *texts)
{
    *to = site_field_of(from);
    to->name = texts;
    texts = stpcpy(texts, from->name) + 1;
    if (from->shape != SPUR_SHAPE_ENUM)
        return texts;
    to->label_values = texts;
    for (uint32_t i = 0; i < from->count; i++)
        texts = mempcpy(texts, (int64_t[]){from->labels[i].low, from->labels[i].high},
                        field_label_bytes(to));
    to->label_names = texts;
    for (uint32_t i = 0; i < from->count; i++) {
        texts = stpcpy(texts, from->labels[i].name);
        *texts++ = i + 1 < from->count ? '\n' : '\0';
    }
    return texts;
}

static void lay_out(struct spur_dynamic_event *event)
{
    size_t cell_count = event->is_span;
    bool are_cells = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ &&
                     sizeof(void *) == sizeof(uint64_t) &&
                     cell_count + event->classes->field_count <= SPUR_MOST_CELLS;
    event->layout = event->words_bytes = event->is_span ? SUBSTREAM_BYTES : 0;
    for (size_t i = 0; i < event->classes->field_count; i++, cell_count++) {
        const struct spur_site_field *field = &event->fields[i];
        bool is_string = field->shape == SPUR_SHAPE_STRING;
        are_cells &= field->shape <= SPUR_SHAPE_STRING && field->scalar != SPUR_SCALAR_BOOL;
        if (are_cells)
            event->layout |= (uint64_t)(is_string ? SPUR_CELL_STRING : scalar_bytes(field->scalar))
                             << cell_count * SPUR_CELL_BITS;
        event->strings[event->insert_count / 64] |= (uint64_t)is_string << event->insert_count % 64;
        event->insert_count += field_has_insert(field);
        event->words_bytes += field_word_bytes(field);
    }
    event->layout = are_cells ? event->layout : 0;
}

static struct spur_dynamic_event *make_event(const char *name, int level, bool is_span,
                                             const struct spur_dynamic_field *fields,
                                             size_t field_count)
{
    struct spur_dynamic_event *event =
        calloc(1, sizeof *event + field_count * sizeof *event->fields +
                      measure_texts(name, fields, field_count));
    if (!event)
        return NULL;
    char *texts = (char *)(event->fields + field_count);
    for (size_t i = 0; i < field_count; i++)
        texts = copy_field(&event->fields[i], &fields[i], texts);
    event->is_span = is_span;
    for (int is_end = 0; is_end <= is_span; is_end++) {
        event->classes[is_end] = (struct spur_site_class){texts,
                                                          event->fields,
                                                          is_end ? 0 : field_count,
                                                          level,
                                                          is_end    ? SPUR_ROLE_END
                                                          : is_span ? SPUR_ROLE_BEGIN
                                                                    : SPUR_ROLE_EVENT,
                                                          NULL};
        event->sites[is_end].declaration = &event->classes[is_end];
        texts = stpcpy(stpcpy(texts, name), is_end ? "_end" : is_span ? "_begin" : "") + 1;
    }
    lay_out(event);
    return event;
}

static struct spur_dynamic_event *declare(const char *name, int level, int shade, bool is_span,
                                          const struct spur_dynamic_field *fields,
                                          size_t field_count)
{
    problem[0] = '\0';
    if (!check(name, level, fields, field_count))
        return NULL;
    struct spur_dynamic_event *event =
        make_event(name, level + shade * SITE_SHADE, is_span, fields, field_count);
    if (!event || !spur_register_sites(event->sites, event->sites + 1 + is_span, NULL, NULL)) {
        free(event);
        refuse("there is no memory for it");
        errno = ENOMEM;
        return NULL;
    }
    /* One that found no room is kept all the same, so that its events count as lost. */
    struct spur_dynamic_event *earlier = NULL;
    if (event->sites->index == INDEX_WITHOUT_CLASS ||
        atomic_compare_exchange_strong(&known[event->sites->index], &earlier, event))
        return event;
    free(event);
    return earlier;
}

struct spur_dynamic_event *spur_dynamic_event(const char *name, int level,
                                              const struct spur_dynamic_field *fields,
                                              size_t field_count)
{
    return declare(name, level, 0, false, fields, field_count);
}

struct spur_dynamic_event *spur_dynamic_span(const char *name, int level,
                                             const struct spur_dynamic_field *fields,
                                             size_t field_count)
{
    return declare(name, level, 0, true, fields, field_count);
}

struct spur_dynamic_event *spur_hooks_declare(const char *name, int lttng_level,
                                              const struct spur_dynamic_field *fields,
                                              size_t field_count)
{
    bool is_debug = lttng_level >= LOWEST_LEVEL && lttng_level <= 2 * LOWEST_LEVEL;
    return declare(name, is_debug ? LOWEST_LEVEL : lttng_level,
                   is_debug ? 2 * LOWEST_LEVEL - lttng_level : 0, false, fields, field_count);
}
