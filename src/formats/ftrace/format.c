#include "formats/ftrace/format.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/unicode.h"

#define PRINT_FORMAT "\nprint fmt: "

/* A line such as "field:char comm[16]; offset:8; size:16; signed:0;". */
struct declaration {
    char type[160];
    const char *name; /* in the same array */
    uint32_t offset;
    uint32_t size;
    uint32_t element_count; /* or 0 */
    bool is_signed;
    bool is_array;
    bool is_dynamic;
    bool is_relative;
};

/* Names */

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool format_is_probe_group(const char *name)
{
    const char *digits = after(name, INSTANCE_PREFIX);
    return digits && strspn(digits, "0123456789abcdef") == INSTANCE_NAME_DIGITS &&
           strchr(":/", digits[INSTANCE_NAME_DIGITS]);
}

const char *format_name_event(const char *kernel_name, struct arena *arena)
{
    /* Where LTTng departs from the rule below. Readers know raw_syscalls by perf's name. */
    static const char *const renamed[][2] = {
        {"syscalls:sys_enter_", "syscall_entry_"},
        {"syscalls:sys_exit_", "syscall_exit_"},
        {"raw_syscalls:", "raw_syscalls:"},
        {"net:netif_", "net_if_"},
        {"skb:kfree_skb", "skb_kfree"},
        {"skb:consume_skb", "skb_consume"},
        {"vmscan:mm_vmscan_", "mm_vmscan_"},
#if defined(__x86_64__) || defined(__i386__)
        {"exceptions:", "x86_exceptions_"},
        {"irq_vectors:", "x86_irq_vectors_"},
#endif
    };
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (after(kernel_name, renamed[i][0]))
            return arena_printf(arena, "%s%s", renamed[i][1], after(kernel_name, renamed[i][0]));
    int system_size = strcspn(kernel_name, ":");
    const char *event = kernel_name + system_size + (kernel_name[system_size] == ':');
    if (format_is_probe_group(kernel_name))
        return arena_printf(arena, "kprobe_%s", event);
    if (strncmp(event, kernel_name, system_size) == 0 && event[system_size] == '_')
        return arena_printf(arena, "%s", event);
    return arena_printf(arena, "%.*s_%s", system_size, kernel_name, event);
}

/* The scheduler's "pid" is a thread, which LTTng calls "tid". */
static const char *name_field(const struct kernel_format *format, const char *kernel_name,
                              const char *field, struct arena *arena)
{
    char *name = arena_printf(arena, "%s", strcmp(field, "__probe_ip") == 0 ? "ip" : field);
    if (!name)
        return NULL;
    char *last_word = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
    if (after(kernel_name, "sched:") && strcmp(last_word, "pid") == 0)
        *last_word = 't';
    for (size_t i = 0; i < format->class.field_count; i++)
        if (strcmp(format->class.fields[i].name, name) == 0)
            return arena_printf(arena, "%s_%d", name, format->class.field_count);
    return name;
}

/* Types */

/* Whether a declared type, less its qualifiers and brackets, is among words with bars around. */
static bool is_among(const char *type, const char *words)
{
    static const char *const qualifiers[] = {"__data_loc ", "__rel_loc ", "const "};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        type = after(type, qualifiers[i]) ? after(type, qualifiers[i]) : type;
    int size = strcspn(type, "[");
    while (size && type[size - 1] == ' ')
        size--;
    char word[64];
    return snprintf(word, sizeof word, "|%.*s|", size, type) < (int)sizeof word &&
           strstr(words, word);
}

/* 0 for a type that is not known by its name. */
static size_t declared_bytes(const char *type, size_t long_bytes, bool *is_signed)
{
    static const struct {
        size_t size_bytes; /* 0 for a long */
        bool is_signed;
        const char *names;
    } types[] = {
        {1, false, "|u8|__u8|uint8_t|unsigned char|char|bool|"},
        {1, true, "|s8|__s8|int8_t|signed char|"},
        {2, false, "|u16|__u16|uint16_t|unsigned short|umode_t|"},
        {2, true, "|s16|__s16|int16_t|short|"},
        {4, false, "|u32|__u32|uint32_t|unsigned int|unsigned|uid_t|gid_t|qid_t|"},
        {4, true, "|s32|__s32|int32_t|int|pid_t|clockid_t|timer_t|mqd_t|key_t|key_serial_t|rwf_t|"},
        {8, false, "|u64|__u64|uint64_t|unsigned long long|"},
        {8, true, "|s64|__s64|int64_t|long long|loff_t|"},
        {0, false, "|unsigned long|size_t|"},
        {0, true, "|long|off_t|"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (is_among(type, types[i].names)) {
            *is_signed = types[i].is_signed;
            return types[i].size_bytes ? types[i].size_bytes : long_bytes;
        }
    }
    return 0;
}

static bool is_integer_size(size_t size_bytes)
{
    return size_bytes == 1 || size_bytes == 2 || size_bytes == 4 || size_bytes == 8;
}

static uint8_t scalar_of(uint8_t first, size_t size_bytes)
{
    return first + __builtin_ctz(size_bytes);
}

/* An array of char may also be data, with a NUL anywhere. How the kernel prints it tells. */
static bool is_text(const struct declaration *field, const char *text)
{
    if (!is_among(field->type, "|char|"))
        return false;
    char use[160];
    snprintf(use, sizeof use, field->is_dynamic ? "_str(%.100s)" : "(REC->%.100s,", field->name);
    if (field->is_dynamic)
        return strstr(text, use);
    for (const char *at = text; (at = strstr(at, "__print_")); at++)
        if (after(at + strcspn(at, "("), use))
            return false;
    return true;
}

static void type_array(const struct declaration *from, const char *text, size_t long_bytes,
                       struct spur_site_field *field, struct field_source *source)
{
    bool is_signed = from->is_signed;
    source->location = from->is_relative  ? LOCATION_RELATIVE
                       : from->is_dynamic ? LOCATION_DYNAMIC
                       : from->size       ? LOCATION_FIXED
                                          : LOCATION_REST;
    if (is_text(from, text)) {
        field->shape = SPUR_SHAPE_STRING;
        return;
    }
    bool is_fixed = source->location == LOCATION_FIXED;
    size_t element_bytes = declared_bytes(from->type, long_bytes, &is_signed);
    if (!element_bytes && is_fixed && from->element_count)
        element_bytes = from->size / from->element_count;
    /* What is not understood is kept whole, as bytes. */
    if (!is_integer_size(element_bytes) || (is_fixed && from->size % element_bytes)) {
        element_bytes = 1;
        is_signed = false;
    }
    field->shape = is_fixed ? SPUR_SHAPE_ARRAY : SPUR_SHAPE_SEQUENCE;
    field->scalar = scalar_of(is_signed ? SPUR_SCALAR_I8 : SPUR_SCALAR_U8, element_bytes);
    field->count = is_fixed ? from->size / element_bytes : 0;
}

/* The kernel keeps many an address in a long, and casts it for printing. */
static bool holds_address(const struct declaration *field, const char *text)
{
    if (strchr(field->type, '*') || strcmp(field->name, "__probe_ip") == 0)
        return true;
    char use[160];
    int size = snprintf(use, sizeof use, "(void *)REC->%.100s", field->name);
    for (const char *at = text; (at = strstr(at, use)); at++)
        if (strchr(",\n", at[size]))
            return true;
    return false;
}

static void type_integer(const struct declaration *from, const char *text, bool is_argument,
                         struct kernel_machine machine, struct spur_site_field *field,
                         struct field_source *source)
{
    bool is_signed = from->is_signed;
    bool is_address = holds_address(from, text);
    bool is_declared_signed = false;
    size_t size_bytes =
        is_argument ? declared_bytes(from->type, machine.long_bytes, &is_declared_signed) : 0;
    if (size_bytes && size_bytes <= source->size_bytes && !is_signed) {
        source->is_register = is_declared_signed || size_bytes < source->size_bytes;
        if (machine.is_big_endian)
            source->offset_bytes += source->size_bytes - size_bytes;
        source->size_bytes = size_bytes;
        is_signed = is_declared_signed;
    }
    field->scalar = scalar_of(is_signed    ? SPUR_SCALAR_I8
                              : is_address ? SPUR_SCALAR_X8
                                           : SPUR_SCALAR_U8,
                              source->size_bytes);
}

static bool add_field(struct kernel_format *format, const char *kernel_name, const char *text,
                      const struct declaration *from, struct arena *arena)
{
    struct spur_site_field *field = &format->class.fields[format->class.field_count];
    struct field_source *source = &format->sources[format->class.field_count];
    field->name = name_field(format, kernel_name, from->name, arena);
    *source = (struct field_source){.name = arena_printf(arena, "%s", from->name),
                                    .offset_bytes = from->offset,
                                    .size_bytes = from->size};
    if (from->is_array || !is_integer_size(from->size))
        type_array(from, text, format->machine.long_bytes, field, source);
    else
        type_integer(from, text, after(kernel_name, "syscalls:sys_enter_"), format->machine, field,
                     source);
    bool has_word = source->location == LOCATION_DYNAMIC || source->location == LOCATION_RELATIVE;
    format->fixed_bytes =
        MAX(format->fixed_bytes, source->offset_bytes + (has_word ? 4 : source->size_bytes));
    format->class.field_count++;
    return field->name && source->name;
}

/* Drivers and protocols are too many to list, so it goes by how they declare what passes through.
 */
static bool is_transfer(const char *kernel_name, const struct declaration *field)
{
    /* Other arrays of char are text. */
    if (is_among(field->type, "|char|"))
        return after(kernel_name, "regmap:") && is_among(field->name, "|buf|");
    if (is_among(field->name, "|buf|data|line|cmdbuf|raw_cmd|kek|kck|"))
        return true;
    return field->is_dynamic &&
           (declared_bytes(field->type, sizeof(long), &(bool){0}) == 1 ||
            is_among(field->type, "|void|")) &&
           !strstr(field->name, "addr") && !strstr(field->name, "name") &&
           !is_among(field->name, "|cmnd|");
}

/*
 * Beside a system call's pointer `buf`, the kernel may keep what it points to, as `__buf_val`. Only
 * what is known to be a name is let through, since each kernel follows more pointers than the last.
 */
static bool is_program_data(const char *kernel_name, const struct declaration *field)
{
    if (!field->is_array)
        return false;
    if (!after(kernel_name, "syscalls:"))
        return is_transfer(kernel_name, field);
    return !is_among(field->name,
                     "|__filename_val|__pathname_val|__path_val|__oldname_val|__newname_val"
                     "|__from_pathname_val|__to_pathname_val|__new_root_val|__put_old_val"
                     "|__special_val|__specialfile_val|__dev_name_val|__dir_name_val|__type_val"
                     "|___fs_name_val|__name_val|__uname_val|__u_name_val|__name_user_val"
                     "|___type_val|___description_val|___key_val|");
}

/* Declarations */

/* Takes the number after a word on this line. */
static bool find_number(const char *line, const char *word, uint32_t *number)
{
    const char *at = memmem(line, strcspn(line, "\n"), word, strlen(word));
    char *end = NULL;
    unsigned long found = at ? strtoul(at + strlen(word), &end, 10) : 0;
    *number = (uint32_t)found;
    return at && end != at + strlen(word) && found < RECORD_NUMBERS;
}

/* The line starts after its colon. */
static bool parse_declaration(const char *line, struct declaration *field)
{
    size_t size = strcspn(line, ";\n");
    uint32_t is_signed;
    *field = (struct declaration){.is_array = memchr(line, '[', size) != NULL,
                                  .is_relative = after(line, "__rel_loc") != NULL};
    field->is_dynamic = field->is_relative || after(line, "__data_loc");
    field->is_array |= field->is_dynamic;
    field->is_signed = find_number(line + size, "signed:", &is_signed) && is_signed;
    if (size + 2 > sizeof field->type || !find_number(line + size, "offset:", &field->offset) ||
        !find_number(line + size, "size:", &field->size))
        return false;
    for (int depth = 0; size && (depth || line[size - 1] == ']'); size--) {
        depth += (line[size - 1] == ']') - (line[size - 1] == '[');
        if (!depth)
            field->element_count = (uint32_t)strtoul(line + size, NULL, 10);
    }
    size_t start = size;
    while (start && is_word_character(line[start - 1]))
        start--;
    memcpy(field->type, line, start);
    field->name = memcpy(field->type + start + 1, line + start, size - start);
    return start < size;
}

static bool is_at(const struct declaration *field, const char *name, uint32_t offset, uint32_t size)
{
    return strcmp(field->name, name) == 0 && field->offset == offset && field->size == size;
}

bool format_parse(struct kernel_format *format, const char *kernel_name, const char *text,
                  struct kernel_machine machine, bool keeps_data, struct arena *arena,
                  struct spur_error *error)
{
    *format = (struct kernel_format){.machine = machine,
                                     .fixed_bytes = RECORD_HEADER_BYTES,
                                     .class = {.name = format_name_event(kernel_name, arena),
                                               .level = KERNEL_LEVEL,
                                               .role = CLASS_ROLE_KERNEL,
                                               .has_mode = true,
                                               .state_rules = ""}};
    format->class.fields = ARENA_ARRAY(arena, struct spur_site_field, KERNEL_MOST_FIELDS);
    if (!format->class.name || !format->class.fields)
        return fail_memory(error);
    const char *number = strstr(text, "\nID:"), *printing = strstr(text, PRINT_FORMAT);
    bool is_read = number && find_number(number + 1, "ID:", &format->number);
    bool has_number = false, has_thread = false;
    for (const char *at = text;
         is_read && (at = strstr(at, "\n\tfield")) && (!printing || at < printing);) {
        struct declaration field;
        at += strcspn(at, ":");
        if (!(is_read = *at && parse_declaration(at + 1 + strspn(at + 1, " "), &field)))
            break;
        has_number |= is_at(&field, "common_type", 0, 2);
        has_thread |= is_at(&field, "common_pid", RECORD_THREAD_OFFSET, 4);
        /* The event's name tells the call. */
        if ((after(field.name, "common_") && !format->class.field_count) ||
            (after(kernel_name, "syscalls:") && strcmp(field.name, "__syscall_nr") == 0) ||
            (!keeps_data && is_program_data(kernel_name, &field)))
            continue;
        if (format->class.field_count == KERNEL_MOST_FIELDS)
            format->fields_left_out++;
        else if (!add_field(format, kernel_name, text, &field, arena))
            return fail_memory(error);
    }
    return (is_read && has_number && has_thread) ||
           fail(error, SPUR_EIO, "%s: its format cannot be read", kernel_name);
}

/* Records */

bool format_locate(const struct kernel_format *format, size_t field, const char *record,
                   size_t record_bytes, struct field_extent *data)
{
    const struct field_source *source = &format->sources[field];
    *data = (struct field_extent){source->offset_bytes, source->size_bytes};
    if (source->location == LOCATION_REST) {
        data->size_bytes = record_bytes - source->offset_bytes;
    } else if (source->location != LOCATION_FIXED) {
        uint32_t word = machine_load(format->machine, record + source->offset_bytes, sizeof word);
        uint32_t base = source->location == LOCATION_RELATIVE ? source->offset_bytes + 4 : 0;
        *data = (struct field_extent){base + (word & UINT16_MAX), word >> 16};
    }
    return data->offset_bytes + data->size_bytes <= record_bytes;
}

static size_t pad(char *payload, size_t at, size_t alignment_bytes)
{
    memset(payload + at, 0, sizeof(uint64_t));
    return at + (-at & (alignment_bytes - 1));
}

size_t format_convert(const struct kernel_format *format, const char *record, size_t record_bytes,
                      bool is_aligned, char *payload, struct field_extent *extents)
{
    if (record_bytes < format->fixed_bytes)
        return SIZE_MAX;
    uint64_t mode = record_mode(record);
    size_t at = is_aligned ? sizeof mode : 1;
    memcpy(payload, &mode, sizeof mode);
    if (!is_aligned)
        *payload = (char)mode;
    for (size_t i = 0; i < format->class.field_count; i++) {
        const struct spur_site_field *field = &format->class.fields[i];
        struct field_extent data;
        if (!format_locate(format, i, record, record_bytes, &data))
            return SIZE_MAX;
        const char *from = record + data.offset_bytes;
        if (field->shape == SPUR_SHAPE_STRING) {
            data.size_bytes = strnlen(from, data.size_bytes);
        } else if (field->shape == SPUR_SHAPE_SEQUENCE) {
            uint32_t count = data.size_bytes / scalar_bytes(field->scalar);
            data.size_bytes = count * scalar_bytes(field->scalar);
            at = is_aligned ? pad(payload, at, sizeof count) : at;
            memcpy(payload + at, &count, sizeof count);
            at += sizeof count;
        }
        at = is_aligned ? pad(payload, at, scalar_bytes(field->scalar)) : at;
        /* With a constant size it is one move, and not a call. */
        if (data.size_bytes == 8)
            memcpy(payload + at, from, 8);
        else if (data.size_bytes == 4)
            memcpy(payload + at, from, 4);
        else
            memcpy(payload + at, from, data.size_bytes);
        extents[i] = (struct field_extent){at, data.size_bytes};
        at += data.size_bytes;
        if (field->shape == SPUR_SHAPE_STRING)
            payload[at++] = '\0';
    }
    return at;
}
