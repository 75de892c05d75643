#include "formats/ftrace/records.h"

#include "model/formless.h"
#include "model/message.h"
#include "tracer/metadata/terms.h"

_Static_assert((int)TAG_U8 == SPUR_SCALAR_U8 && (int)TAG_X64 == SPUR_SCALAR_X64,
               "an integer's tag is its scalar");

enum {
    MOST_ARGUMENTS = 64
};

/* A file has the formats of thousands of events, and uses a few. */
struct kind {
    struct dat_format source;
    const char *name;
    bool is_parsed;
    struct kernel_format *format; /* NULL if it cannot be read */
};

static bool file_under(struct table *table, uint64_t number, const void *value)
{
    void **slot = value ? table_slot_pair(table, number, 0) : NULL;
    return slot && (*slot = (void *)value);
}

static void *find(const struct table *table, uint64_t number)
{
    void **slot = table_find_pair(table, number, 0);
    return slot ? *slot : NULL;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

/* Its lines read 0xADDRESS : "TEXT", with C's escapes. */
static bool take_messages(struct records *records, const char *line)
{
    for (; *line; line = next_line(line)) {
        size_t size = strcspn(line, "\n");
        const char *first = memchr(line, '"', size), *last = memrchr(line, '"', size);
        if (first == last)
            continue;
        char *text = arena_zeroed(&records->messages.keys, 1, size), *out = text;
        for (const char *at = first + 1; text && at < last; at++) {
            bool is_escape = *at == '\\' && at + 1 < last && strchr("nt\"\\", at[1]);
            at += is_escape;
            *out++ = is_escape && *at == 'n' ? '\n' : is_escape && *at == 't' ? '\t' : *at;
        }
        if (!file_under(&records->messages, strtoull(line, NULL, 16), text))
            return false;
    }
    return true;
}

bool records_init(struct records *records, struct dat_file *file)
{
    records->file = file;
    bool sound = take_messages(records, file->messages ? file->messages : "");
    for (const char *line = file->commands; sound && line && *line; line = next_line(line)) {
        char *name;
        uint64_t thread = strtoull(line, &name, 10);
        sound = *name != ' ' || file_under(&records->names, thread, name + 1);
    }
    for (size_t i = 0; sound && i < file->formats.count; i++) {
        struct kind kind = {file->formats.items[i], .is_parsed = false};
        const char *text = kind.source.text, *number = strstr(text, "\nID:");
        if (!number || strncmp(text, "name: ", strlen("name: ")) != 0)
            continue;
        text += strlen("name: ");
        kind.name = arena_printf(&file->arena, "%s:%.*s", kind.source.system,
                                 (int)strcspn(text, "\n"), text);
        sound =
            kind.name && file_under(&records->kinds, strtoull(number + strlen("\nID:"), NULL, 10),
                                    arena_copy(&file->arena, &kind, sizeof kind));
    }
    return sound || fail_memory(&file->import->error);
}

void records_free(struct records *records)
{
    table_free(&records->kinds);
    table_free(&records->messages);
    table_free(&records->names);
    buffer_free(&records->text);
}

static bool declare_modes(struct import *import)
{
    struct spur_site_field mode = spur_metadata_mode_field(false);
    for (struct site_label label = {0}; spur_metadata_next_label(&mode, &label);)
        if (!enumerations_declare(&import->enumerations, TAG_LABELLED, TEXT(MODE_MEMBER),
                                  (struct literal){label.name, label.name_bytes}, label.low))
            return fail_memory(&import->error);
    return true;
}

static bool parse(struct dat_file *file, struct kind *kind)
{
    struct import *import = file->import;
    struct spur_error error;
    kind->is_parsed = true;
    if (!(kind->format = arena_take(&file->arena, sizeof *kind->format)))
        return fail_memory(&import->error);
    if (format_parse(kind->format, kind->name, kind->source.text, file->machine, true, &file->arena,
                     &error))
        return declare_modes(import) && (!kind->format->fields_left_out ||
                                         import_omit(import, TEXT("fields past an event's 40th"),
                                                     kind->format->fields_left_out));
    kind->format = NULL;
    return error.code != SPUR_ENOMEM || fail_memory(&import->error);
}

/* Messages */

static uint64_t load_integer(struct kernel_machine machine, const char *bytes, size_t size,
                             bool is_signed)
{
    uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    return (machine_load(machine, bytes, size) ^ sign) - sign;
}

/* The kernel keeps trace_printk()'s arguments in a row, each aligned to at most four bytes. */
static size_t take_arguments(struct kernel_machine machine, const char *format, struct literal data,
                             struct spur_value *values)
{
    size_t count = 0, at = 0;
    while ((format = strchr(format, '%')) && count < MOST_ARGUMENTS) {
        format += 1 + strspn(format + 1, "#0123456789-+ .");
        size_t modifiers = strspn(format, "hlLzZt"), size = 4;
        if (modifiers)
            size = *format == 'h'                    ? 3 - MIN(modifiers, (size_t)2)
                   : modifiers > 1 || *format == 'L' ? 8
                                                     : machine.long_bytes;
        char conversion = *(format += modifiers);
        format += conversion != '\0';
        if (conversion == '%')
            continue;
        /* Most of the kernel's kinds of pointer are kept as their text. */
        bool is_text =
            conversion == 's' || (conversion == 'p' && (*format | 0x20) >= 'a' &&
                                  (*format | 0x20) <= 'z' && !strchr("SsFfxKe", *format));
        size = is_text || conversion == 'c' ? 1 : conversion == 'p' ? machine.long_bytes : size;
        at += -at & (MIN(size, (size_t)4) - 1);
        if (!conversion || !strchr("diuoxXcsp", conversion) || at + size > data.size)
            break;
        bool is_signed = conversion == 'd' || conversion == 'i';
        struct spur_value *value = &values[count++];
        *value = plain_value(is_text     ? SPUR_KIND_STRING
                             : is_signed ? SPUR_KIND_SIGNED
                                         : SPUR_KIND_UNSIGNED);
        if (is_text)
            size += value->count =
                (uint32_t)strnlen(value->as.text = data.text + at, data.size - at);
        else
            value->as.u64 = load_integer(machine, data.text + at, size, is_signed);
        at += size;
    }
    return count;
}

static bool add_message(struct records *records, const struct kind *kind, struct literal last_field)
{
    struct draft *draft = &records->file->import->draft;
    bool has_arguments = strcmp(kind->name, "ftrace:bprint") == 0;
    struct spur_value address, values[MOST_ARGUMENTS];
    if ((!has_arguments && strcmp(kind->name, "ftrace:bputs") != 0) ||
        !draft_find(&draft->fields, has_arguments ? "fmt" : "str", &address))
        return true;
    const char *format = find(&records->messages, address.as.u64);
    if (!format)
        return true;
    struct buffer *text = &records->text;
    text->size = 0;
    if (has_arguments)
        message_fill(text, format, strlen(format), values,
                     take_arguments(records->file->machine, format, last_field, values));
    else
        buffer_puts(text, format);
    text->size -= text->size && text->data[text->size - 1] == '\n';
    draft->message = (struct literal){text->data, text->size};
    draft->flags |= HAS_MESSAGE;
    return !text->failed || fail_memory(&records->file->import->error);
}

/* Records */

static void pack_field(struct buffer *out, struct kernel_machine machine,
                       const struct spur_site_field *field, struct literal data)
{
    if (field->shape == SPUR_SHAPE_STRING)
        return pack_text(out, (struct literal){data.text, strnlen(data.text, data.size)});
    enum value_tag tag = (enum value_tag)field->scalar;
    size_t size = scalar_bytes(field->scalar), count = data.size / size;
    size_t opened = field->shape == SPUR_SHAPE_SCALAR ? 0 : pack_open(out, TAG_ARRAY);
    for (size_t i = 0; i < count; i++)
        pack_number(
            out, tag,
            load_integer(machine, data.text + i * size, size, tag >= TAG_I8 && tag <= TAG_I64));
    if (opened)
        pack_close(out, opened, (uint32_t)count);
}

static bool find_thread(struct records *records, int32_t thread)
{
    struct import *import = records->file->import;
    size_t known = import->threads.count;
    if (!import_find_thread(import, NOT_TOLD, thread, &import->draft.thread))
        return false;
    const char *name =
        import->threads.count > known ? find(&records->names, (uint64_t)thread) : NULL;
    return !name || import_name_thread(import, import->draft.thread,
                                       (struct literal){name, strcspn(name, "\n")});
}

enum record_outcome records_draft(struct records *records, const char *record, size_t size)
{
    struct dat_file *file = records->file;
    struct draft *draft = &file->import->draft;
    struct kind *kind = size < RECORD_HEADER_BYTES
                            ? NULL
                            : find(&records->kinds, machine_load(file->machine, record, 2));
    if (kind && !kind->is_parsed && !parse(file, kind))
        return RECORD_FAILED;
    const struct kernel_format *format = kind ? kind->format : NULL;
    if (!format)
        return RECORD_UNKNOWN;
    struct literal data = {record, 0};
    for (size_t i = 0; i < format->class.field_count; i++) {
        const struct field_source *source = &format->sources[i];
        struct field_extent extent;
        /* A stack's trace declares more callers than most have. */
        if (source->location == LOCATION_FIXED &&
            format->class.fields[i].shape != SPUR_SHAPE_SCALAR &&
            i + 1 == format->class.field_count && source->offset_bytes <= size &&
            !strncmp(kind->name, "ftrace:", strlen("ftrace:")))
            extent =
                (struct field_extent){source->offset_bytes, (uint32_t)size - source->offset_bytes};
        else if (source->offset_bytes + MIN(source->size_bytes, 4u) > size ||
                 (source->location != LOCATION_FIXED && source->location != LOCATION_REST &&
                  source->offset_bytes + 4 > size) ||
                 !format_locate(format, i, record, size, &extent))
            return RECORD_UNKNOWN;
        data = (struct literal){record + extent.offset_bytes, extent.size_bytes};
        pack_field(&draft->fields.values, file->machine, &format->class.fields[i], data);
        draft_name_value(&draft->fields, text_of(format->class.fields[i].name));
    }
    draft_add_number(&draft->context, TEXT(MODE_MEMBER), TAG_LABELLED, record_mode(record));
    draft->name = text_of(format->class.name);
    draft->level = format->class.level;
    return find_thread(records,
                       (int32_t)machine_load(file->machine, record + RECORD_THREAD_OFFSET, 4)) &&
                   add_message(records, kind, data)
               ? RECORD_DRAFTED
               : RECORD_FAILED;
}
