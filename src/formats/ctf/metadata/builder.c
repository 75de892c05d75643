#include "formats/ctf/metadata/builder.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/unicode.h"
#include "formats/ctf/carrier.h"

enum {
    /* An oddity in an alias is met again at each of its uses, which may be millions. */
    MOST_WARNINGS = 100
};

void builder_free(struct builder *builder)
{
    arena_free(&builder->scratch);
    table_free(&builder->symbols);
    table_free(&builder->members);
    VECTOR_FREE(&builder->environment);
    VECTOR_FREE(&builder->clocks);
    VECTOR_FREE(&builder->streams);
    VECTOR_FREE(&builder->events);
}

/* Lines end with LF, CR LF or CR. */
static struct text_place move_place(struct text_place place, const char *from, const char *to)
{
    for (; from < to; from++) {
        if (from[0] == '\n' || (from[0] == '\r' && from[1] != '\n'))
            place = (struct text_place){place.line_ends + 1, 0};
        else if ((from[0] & 0xC0) != 0x80)
            place.characters++;
    }
    return place;
}

static struct text_place find_place(struct builder *builder, uint32_t at)
{
    const char *text = builder->schema->text;
    size_t spacing = builder->schema->text_size / TEXT_MARK_COUNT + 1, mark = at / spacing;
    for (; builder->last_mark < mark; builder->last_mark++) {
        const char *from = text + builder->last_mark * spacing;
        builder->marks[builder->last_mark + 1] =
            move_place(builder->marks[builder->last_mark], from, from + spacing);
    }
    return move_place(builder->marks[mark], text + mark * spacing, text + at);
}

PRINTF_LIKE(5, 0)
static void describe(struct builder *builder, struct spur_error *out, int code, uint32_t at,
                     const char *format, va_list arguments)
{
    struct text_place place = find_place(builder, at);
    struct spur_error cause;
    error_vset(&cause, code, format, arguments);
    error_set(out, code, "%s:%u:%u: %s", builder->path, place.line_ends + 1, place.characters + 1,
              cause.message);
}

void builder_report(struct builder *builder, int code, uint32_t at, const char *format, ...)
{
    if (builder->failed)
        return;
    builder->failed = true;
    builder->fault_at = at;
    va_list arguments;
    va_start(arguments, format);
    describe(builder, builder->error, code, at, format, arguments);
    va_end(arguments);
}

void builder_report_memory(struct builder *builder)
{
    if (!builder->failed)
        error_set(builder->error, SPUR_ENOMEM, "%s: out of memory", builder->path);
    builder->failed = true;
}

PRINTF_LIKE(4, 0)
static void warn(struct builder *builder, bool is_breach, uint32_t at, const char *format,
                 va_list arguments)
{
    unsigned *count = is_breach ? &builder->breach_count : &builder->warning_count;
    builder->schema->has_odd_text |= is_breach || builder->schema->dialect == CTF_DIALECT_1_8;
    if (*count > MOST_WARNINGS)
        return;
    if ((*count)++ == MOST_WARNINGS) {
        notices_warn(builder->warnings, "%s: warnings after the first %d are left out",
                     builder->path, MOST_WARNINGS);
        return;
    }
    struct spur_error line;
    describe(builder, &line, 0, at, format, arguments);
    struct notice notice = notice_of_line(&line, format);
    notice.is_breach = is_breach;
    notices_add(builder->warnings, &notice);
}

void builder_warn(struct builder *builder, uint32_t at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warn(builder, false, at, format, arguments);
    va_end(arguments);
}

void builder_note_breach(struct builder *builder, uint32_t at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    warn(builder, true, at, format, arguments);
    va_end(arguments);
}

const char *builder_string(struct builder *builder, const char *text, size_t size)
{
    return builder_checked(builder, arena_string(&builder->schema->arena, text, size));
}

struct symbol *builder_intern(struct builder *builder, const char *text, size_t size)
{
    void **slot = builder_checked(builder, table_slot(&builder->symbols, text, size));
    if (!slot)
        return NULL;
    if (*slot)
        return *slot;
    struct symbol *symbol = SCRATCH_NEW(builder, struct symbol);
    if (!symbol)
        return NULL;
    symbol->text = builder_string(builder, text, size);
    symbol->size = size;
    return *slot = symbol->text ? symbol : NULL;
}

const char *builder_uuid_text(struct builder *builder, const uint8_t uuid[CTF_UUID_BYTES])
{
    char text[CTF_UUID_BYTES * 3];
    size_t size = 0;
    for (int i = 0; i < CTF_UUID_BYTES; i++) {
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        size += (size_t)snprintf(text + size, sizeof text - size, "%s%02x", starts_group ? "-" : "",
                                 uuid[i]);
    }
    return builder_string(builder, text, size);
}

bool uuid_from_text(const char *text, uint8_t uuid[CTF_UUID_BYTES])
{
    for (int i = 0; i < CTF_UUID_BYTES; i++, text += 2) {
        if ((i == 4 || i == 6 || i == 8 || i == 10) && *text++ != '-')
            return false;
        if (digit_value(text[0]) >= 16 || digit_value(text[1]) >= 16)
            return false;
        uuid[i] = (uint8_t)(digit_value(text[0]) << 4 | digit_value(text[1]));
    }
    return *text == '\0';
}

bool builder_offset_clock(struct builder *builder, uint32_t at, struct clock *clock, int128_t ticks)
{
    int128_t frequency_hz = clock->frequency_hz;
    int128_t rest = (ticks % frequency_hz + frequency_hz) % frequency_hz;
    clock->offset_ticks = (uint64_t)rest;
    return !__builtin_add_overflow(clock->offset_s, (ticks - rest) / frequency_hz,
                                   &clock->offset_s) ||
           reject(builder, at, "the clock's offset in seconds overflows 64 bits");
}

static bool set_entry(struct builder *builder, uint32_t at, struct symbol *name, const char *text,
                      bool is_integer)
{
    struct environment_entry entry = {name->text, text, is_integer};
    if (name->entry) {
        builder_warn(builder, at, "the environment has '%s' twice; the later value is used",
                     name->text);
        builder->environment.items[name->entry - 1] = entry;
        return true;
    }
    if (!VECTOR_PUSH(&builder->environment, entry))
        return reject_memory(builder);
    name->entry = (uint32_t)builder->environment.count;
    return true;
}

bool builder_set_text(struct builder *builder, uint32_t at, struct symbol *name, const char *text)
{
    return set_entry(builder, at, name, text, false);
}

bool builder_set_integer(struct builder *builder, uint32_t at, struct symbol *name, int128_t value)
{
    char *text = arena_printf(&builder->schema->arena, "%s%" PRIu64, value < 0 ? "-" : "",
                              (uint64_t)(value < 0 ? -value : value));
    return text ? set_entry(builder, at, name, text, true) : reject_memory(builder);
}

static bool has_room(struct builder *builder, uint32_t at, size_t count, const char *what)
{
    return count < LIMIT_CLASSES ||
           reject_as(builder, SPUR_ELIMIT, at, "there are more %s classes than the limit of %d",
                     what, LIMIT_CLASSES);
}

bool builder_add_clock(struct builder *builder, uint32_t at, struct symbol *key,
                       const struct clock *clock)
{
    if (!has_room(builder, at, builder->clocks.count, "clock"))
        return false;
    key->clock = arena_copy(&builder->schema->arena, clock, sizeof *clock);
    return (key->clock && VECTOR_PUSH(&builder->clocks, key->clock)) || reject_memory(builder);
}

struct clock *builder_imply_clock(struct builder *builder, uint32_t at)
{
    struct clock clock = {.identity.name = "default", .frequency_hz = NS_PER_S};
    struct symbol unreachable_key = {0};
    return builder_add_clock(builder, at, &unreachable_key, &clock) ? unreachable_key.clock : NULL;
}

bool builder_add_stream(struct builder *builder, const struct draft_stream *stream)
{
    return has_room(builder, stream->at, builder->streams.count, "stream") &&
           (VECTOR_PUSH(&builder->streams, *stream) || reject_memory(builder));
}

bool builder_add_event(struct builder *builder, const struct draft_event *event)
{
    return has_room(builder, event->at, builder->events.count, "event") &&
           (VECTOR_PUSH(&builder->events, *event) || reject_memory(builder));
}

bool builder_annotate(struct builder *builder, const struct json_value *own_attributes,
                      struct ctf_event_class *class)
{
    return carrier_read(own_attributes, class->emf_uri, &builder->schema->arena,
                        &class->annotations) ||
           reject_memory(builder);
}
