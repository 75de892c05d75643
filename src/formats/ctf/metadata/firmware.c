#include "formats/ctf/metadata/firmware.h"

#include "base/directory.h"
#include "formats/ctf/metadata/elf_file.h"
#include "model/limits.h"
#include "spur/bare-abi.h"
#include "tracer/core/log.h"
#include "tracer/metadata/tsdl.h"

#define SECTION_NAME "spur_classes"
#define BUILD_ID_KEY "spur_build_id"

struct rule {
    const char *event_name;
    const char *text;
    uint32_t line;
};

struct reader {
    const char *path;
    const uint8_t *file;
    struct foreign_bytes section;
    size_t pointer_bytes;
    uint64_t address; /* of the section, on the target */
    VECTOR(struct rule) rules;
    struct arena arena; /* for one class */
    FILE *out;
    struct spur_error *error;
};

/* One that is being taken apart. */
struct record {
    struct foreign_bytes bytes;
    size_t offset; /* in the section */
    size_t next_text;
};

static bool has_magic(const void *data, size_t size)
{
    return size >= sizeof(struct spur_bare_target){0}.magic &&
           memcmp(data, SPUR_BARE_MAGIC, sizeof SPUR_BARE_MAGIC) == 0;
}

bool firmware_recognise(const void *data, size_t size)
{
    return elf_file_recognise(data, size) || has_magic(data, size);
}

bool firmware_is_source_of(const struct environment *environment)
{
    return environment_find(environment, BUILD_ID_KEY);
}

static bool fail_at(const struct reader *reader, size_t offset)
{
    return fail(reader->error, SPUR_EINVALID,
                "%s: byte %zu: the description of the firmware's events is damaged; link it again",
                reader->path, (size_t)(reader->section.data - reader->file) + offset);
}

/* Records */

static size_t fields_offset(const struct reader *reader)
{
    return sizeof(struct spur_bare_record) +
           (-sizeof(struct spur_bare_record) & (reader->pointer_bytes - 1));
}

static size_t field_bytes(const struct reader *reader)
{
    return offsetof(struct spur_bare_field, label_names) + 2 * reader->pointer_bytes;
}

static const char *take_text(struct record *record)
{
    const char *text = foreign_text(record->bytes, record->next_text);
    record->next_text += text ? strlen(text) + 1 : 0;
    return text;
}

static bool visit_records(struct reader *reader, bool (*visit)(struct reader *, struct record *))
{
    for (size_t at = offsetof(struct spur_bare_target, self) + reader->pointer_bytes;;) {
        if (at + sizeof(uint32_t) > reader->section.size)
            return fail_at(reader, at);
        uint64_t size_bytes = foreign_number(reader->section, at, sizeof(uint32_t));
        if (size_bytes == SPUR_BARE_END)
            return true;
        struct record record = {foreign_part(reader->section, at, size_bytes), at, 0};
        record.next_text = fields_offset(reader) +
                           FOREIGN_MEMBER(record.bytes, struct spur_bare_record, field_count) *
                               field_bytes(reader);
        if (size_bytes &&
            (record.next_text >= record.bytes.size || size_bytes % SPUR_BARE_ID_BYTES))
            return fail_at(reader, at);
        if (size_bytes && !visit(reader, &record))
            return false;
        at += size_bytes ? size_bytes : SPUR_BARE_ID_BYTES;
    }
}

/* State rules */

static bool is_rule(const struct record *record)
{
    return FOREIGN_MEMBER(record->bytes, struct spur_bare_record, role) == SPUR_BARE_STATE_RULE;
}

static bool gather_rule(struct reader *reader, struct record *record)
{
    if (!is_rule(record))
        return true;
    struct rule rule = {.line = FOREIGN_MEMBER(record->bytes, struct spur_bare_record, line)};
    if (!(rule.event_name = take_text(record)) || !(rule.text = take_text(record)))
        return fail_at(reader, record->offset);
    return VECTOR_PUSH(&reader->rules, rule) || fail_memory(reader->error);
}

static int compare_rules(const void *left, const void *right)
{
    const struct rule *a = left, *b = right;
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                              : strcmp(a->text, b->text);
}

/* A header's rules come once for each source file. */
static void join_rules(const struct reader *reader, const struct class_description *class,
                       struct buffer *joined)
{
    const struct rule *last = NULL;
    for (size_t i = 0; i < reader->rules.count; i++) {
        const struct rule *rule = &reader->rules.items[i];
        if (strcmp(rule->event_name, class->name) != 0 || (last && !compare_rules(last, rule)))
            continue;
        buffer_printf(joined, "%s%s", last ? "\n" : "", rule->text);
        last = rule;
    }
    buffer_append(joined, "", 1);
}

/* Classes */

static bool take_labels(struct reader *reader, struct foreign_bytes bytes,
                        struct spur_site_field *field, size_t record_offset)
{
    size_t at = offsetof(struct spur_bare_field, label_names), size = reader->pointer_bytes;
    field->label_names =
        foreign_text(reader->section, foreign_number(bytes, at, size) - reader->address);
    struct foreign_bytes stored =
        foreign_part(reader->section, foreign_number(bytes, at + size, size) - reader->address,
                     (uint64_t)field->count * sizeof(int32_t));
    if (!field->label_names || !stored.size)
        return fail_at(reader, record_offset);
    uint32_t *values = ARENA_ARRAY(&reader->arena, uint32_t, field->count);
    for (size_t i = 0; values && i < field->count; i++)
        values[i] = foreign_number(stored, i * sizeof *values, sizeof *values);
    field->label_values = values;
    return values || fail_memory(reader->error);
}

static bool take_fields(struct reader *reader, struct record *record,
                        struct class_description *class)
{
    for (size_t i = 0; i < class->field_count; i++) {
        struct foreign_bytes bytes = foreign_part(
            record->bytes, fields_offset(reader) + i * field_bytes(reader), field_bytes(reader));
        struct spur_site_field *field = &class->fields[i];
        field->shape = FOREIGN_MEMBER(bytes, struct spur_bare_field, shape);
        field->scalar = FOREIGN_MEMBER(bytes, struct spur_bare_field, scalar);
        field->count = FOREIGN_MEMBER(bytes, struct spur_bare_field, count);
        field->meaning = FOREIGN_MEMBER(bytes, struct spur_bare_field, meaning);
        field->fraction_bits = FOREIGN_MEMBER(bytes, struct spur_bare_field, fraction_bits);
        if (!field_is_sound(field) || field->meaning > SPUR_MEANS_COMPLEX ||
            (class->role != SPUR_ROLE_LOG && !(field->name = take_text(record))))
            return fail_at(reader, record->offset);
        if (field->shape == SPUR_SHAPE_ENUM && !take_labels(reader, bytes, field, record->offset))
            return false;
    }
    return true;
}

/* A function's name cannot be kept out of flash, so the event is named after its file. */
static bool take_log(struct reader *reader, struct record *record, struct class_description *class,
                     struct log_names *names)
{
    struct spur_site_source source = {
        .line = FOREIGN_MEMBER(record->bytes, struct spur_bare_record, line)};
    if (!(source.file = take_text(record)) || !(source.arguments = take_text(record)) ||
        !(source.format = take_text(record)))
        return fail_at(reader, record->offset);
    const char *name = path_name(source.file);
    if (!(source.function = arena_string(&reader->arena, name, strcspn(name, "."))))
        return fail_memory(reader->error);
    uint8_t pointer = reader->pointer_bytes == 8 ? SPUR_SCALAR_X64 : SPUR_SCALAR_X32;
    uint32_t pointers = 0;
    for (size_t i = 0; i < class->field_count; i++)
        pointers |= (uint32_t)(class->fields[i].scalar == pointer) << i;
    struct log_texts texts;
    spur_log_scan_format(source.format, pointers, class->field_count, &texts);
    spur_log_describe(&source, texts.arguments, class, names);
    class->source.function = "";
    return true;
}

static bool print_class(struct reader *reader, struct record *record)
{
    if (is_rule(record))
        return true;
    struct spur_site_field fields[SPUR_MOST_FIELDS] = {0};
    struct class_description class = {
        .fields = fields,
        .level = FOREIGN_MEMBER(record->bytes, struct spur_bare_record, level),
        .role = FOREIGN_MEMBER(record->bytes, struct spur_bare_record, role),
        .field_count = FOREIGN_MEMBER(record->bytes, struct spur_bare_record, field_count)};
    struct log_names names;
    arena_reset(&reader->arena);
    if (class.level > LOWEST_LEVEL || class.role > SPUR_ROLE_LOG ||
        class.field_count > SPUR_MOST_FIELDS ||
        (class.role != SPUR_ROLE_LOG && !(class.name = take_text(record))))
        return fail_at(reader, record->offset);
    if (!take_fields(reader, record, &class) ||
        (class.role == SPUR_ROLE_LOG && !take_log(reader, record, &class, &names)))
        return false;
    struct buffer rules = {0};
    join_rules(reader, &class, &rules);
    class.state_rules = rules.data;
    bool is_joined = !rules.failed || fail_memory(reader->error);
    if (is_joined)
        spur_tsdl_print_class(reader->out, record->offset / SPUR_BARE_ID_BYTES, &class,
                              &METADATA_SUBSTREAM_FIELD, role_is_span(class.role));
    buffer_free(&rules);
    /* Records may share their labels and rules, so a small file can ask for a vast text. */
    return is_joined && (ftell(reader->out) <= LIMIT_METADATA_BYTES ||
                         fail(reader->error, SPUR_ELIMIT,
                              "%s: its metadata would be larger than the limit of %d MiB",
                              reader->path, LIMIT_METADATA_BYTES >> 20));
}

/* The whole */

static bool take_target(struct reader *reader, struct firmware *facts, struct tsdl_trace *trace)
{
    struct foreign_bytes *bytes = &reader->section;
    if (!has_magic(bytes->data, bytes->size))
        return fail_at(reader, 0);
    unsigned version = FOREIGN_MEMBER(*bytes, struct spur_bare_target, version);
    if (version != SPUR_BARE_VERSION)
        return fail(reader->error, SPUR_EUNSUPPORTED,
                    "%s: the firmware describes its events in version %u, not %d; use the spur "
                    "that it was built with",
                    reader->path, version, SPUR_BARE_VERSION);
    trace->is_big_endian = facts->is_big_endian = bytes->is_big_endian =
        FOREIGN_MEMBER(*bytes, struct spur_bare_target, is_big_endian);
    trace->is_aligned = FOREIGN_MEMBER(*bytes, struct spur_bare_target, is_aligned);
    trace->clock_hz = FOREIGN_MEMBER(*bytes, struct spur_bare_target, clock_hz);
    facts->core_count = FOREIGN_MEMBER(*bytes, struct spur_bare_target, core_count);
    facts->packet_count = FOREIGN_MEMBER(*bytes, struct spur_bare_target, packet_count);
    facts->packet_bytes = FOREIGN_MEMBER(*bytes, struct spur_bare_target, packet_bytes);
    reader->pointer_bytes = FOREIGN_MEMBER(*bytes, struct spur_bare_target, pointer_bytes);
    if ((reader->pointer_bytes != 4 && reader->pointer_bytes != 8) ||
        facts->packet_bytes < SPUR_BARE_LEAST_PACKET_BYTES ||
        facts->packet_bytes > SPUR_BARE_MOST_PACKET_BYTES || !facts->packet_count)
        return fail_at(reader, 0);
    reader->address =
        foreign_number(*bytes, offsetof(struct spur_bare_target, self), reader->pointer_bytes);
    return true;
}

static bool find_in_elf(struct reader *reader, struct firmware *facts)
{
    struct foreign_bytes build_id;
    if (!elf_file_find(reader->path, reader->file, reader->section.size, SECTION_NAME,
                       &reader->section, &build_id, reader->error))
        return false;
    if (!reader->section.size)
        return fail(reader->error, SPUR_EINVALID,
                    "%s: it has no section " SECTION_NAME "; give firmware that was linked with "
                    "spur.ld, and not stripped of that section",
                    reader->path);
    if (build_id.size < FIRMWARE_ID_BYTES)
        return fail(reader->error, SPUR_EINVALID,
                    "%s: it has no build ID; link it with -Wl,--build-id=sha1", reader->path);
    memcpy(facts->build_id, build_id.data, FIRMWARE_ID_BYTES);
    return true;
}

static bool print_all(struct reader *reader, enum firmware_use use, struct firmware *facts)
{
    struct tsdl_trace trace = {0};
    bool is_elf = elf_file_recognise(reader->file, reader->section.size);
    if ((is_elf && !find_in_elf(reader, facts)) || !take_target(reader, facts, &trace) ||
        !visit_records(reader, gather_rule))
        return false;
    VECTOR_SORT(&reader->rules, compare_rules);

    char id[2 * FIRMWARE_ID_BYTES + 1], uuid[sizeof id + 4];
    for (size_t i = 0; i < FIRMWARE_ID_BYTES; i++)
        snprintf(id + 2 * i, 3, "%02x", facts->build_id[i]);
    snprintf(uuid, sizeof uuid, "%.8s-%.4s-%.4s-%.4s-%.12s", id, id + 8, id + 12, id + 16, id + 20);
    const struct metadata_entry environment[] = {
        {"tracer_name", "spur", 0},
        {"architecture_bit_width", NULL, (int64_t)reader->pointer_bytes * 8},
        {BUILD_ID_KEY, id, 0},
    };
    trace.environment = environment;
    trace.environment_count = COUNT_OF(environment) - !is_elf;
    trace.uuid = is_elf && use == FIRMWARE_CHECKING ? uuid : NULL;
    spur_tsdl_print_trace(reader->out, &trace);
    return visit_records(reader, print_class);
}

bool firmware_describe(const char *path, const void *data, size_t size, enum firmware_use use,
                       struct buffer *out, struct firmware *facts, struct spur_error *error)
{
    struct firmware found = {0};
    char *text = NULL;
    size_t text_size = 0;
    struct reader reader = {.path = path,
                            .file = data,
                            .section = {data, size, false},
                            .out = open_memstream(&text, &text_size),
                            .error = error};
    if (!reader.out)
        return fail_memory(error);
    bool is_described = print_all(&reader, use, &found);
    bool is_written = !ferror(reader.out);
    is_written &= fclose(reader.out) == 0 && text;
    if (is_described && is_written)
        buffer_append(out, text, text_size);
    free(text);
    VECTOR_FREE(&reader.rules);
    arena_free(&reader.arena);
    if (facts)
        *facts = found;
    return is_described && ((is_written && !out->failed) || fail_memory(error));
}
