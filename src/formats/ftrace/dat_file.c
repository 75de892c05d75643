#include "formats/ftrace/dat_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/decompress.h"
#include "base/file.h"
#include "model/limits.h"

/* Of options, and of the sections that some of them point to. */
enum dat_id {
    OPTIONS_DONE = 0,
    OPTION_DATE = 1,
    OPTION_CPU_STATS = 2,
    OPTION_BUFFER = 3,
    OPTION_CLOCK = 4,
    OPTION_UNAME = 5,
    OPTION_OFFSET = 7,
    OPTION_TICKS = 14,
    SECTION_HEADERS = 16,
    SECTION_OWN_FORMATS = 17,
    SECTION_FORMATS = 18,
    SECTION_SYMBOLS = 19,
    SECTION_MESSAGES = 20,
    SECTION_COMMANDS = 21,
    OPTION_TEXT = 22,
};

enum {
    WORD_BYTES = sizeof "flyrecord",
    LONGEST_NAME_BYTES = 256,
    SECTION_IS_COMPRESSED = 1,
    MOST_SECTIONS = 4096,
};

/* Reads the file, or a section of it that has been restored. Past its end all is zero or empty. */
struct cursor {
    struct dat_file *file;
    const char *memory; /* or NULL */
    uint64_t at, end;
    bool is_short;
};

static bool take_into(struct cursor *cursor, void *out, size_t size)
{
    cursor->is_short |= cursor->at > cursor->end || size > cursor->end - cursor->at;
    if (!cursor->is_short && cursor->memory)
        memcpy(out, cursor->memory + cursor->at, size);
    else if (!cursor->is_short)
        cursor->is_short = file_read_at(cursor->file->fd, out, size, cursor->at) != (ssize_t)size;
    cursor->at += cursor->is_short ? 0 : size;
    return !cursor->is_short;
}

static uint64_t take_number(struct cursor *cursor, size_t size)
{
    char bytes[sizeof(uint64_t)];
    return take_into(cursor, bytes, size) ? machine_load(cursor->file->machine, bytes, size) : 0;
}

static void pass_over(struct cursor *cursor, uint64_t size)
{
    cursor->is_short |= cursor->at > cursor->end || size > cursor->end - cursor->at;
    cursor->at += cursor->is_short ? 0 : size;
}

static bool has_failed(const struct dat_file *file)
{
    return file->import->error.code;
}

static char *take_room(struct cursor *cursor, uint64_t size)
{
    struct dat_file *file = cursor->file;
    char *room = NULL;
    if (cursor->is_short || has_failed(file))
        cursor->is_short = true;
    else if ((file->loaded_bytes += size + sizeof(struct dat_pages)) > LIMIT_METADATA_BYTES)
        error_set(&file->import->error, SPUR_ELIMIT, "%s: its headers are past the limit of %d MiB",
                  file->import->path, LIMIT_METADATA_BYTES >> 20);
    else if (!(room = arena_zeroed(&file->arena, 1, size + 1)))
        (void)fail_memory(&file->import->error);
    cursor->is_short |= !room;
    return room;
}

static const char *take_text(struct cursor *cursor, uint64_t size)
{
    cursor->is_short |= cursor->at > cursor->end || size > cursor->end - cursor->at;
    char *text = take_room(cursor, size);
    return text && take_into(cursor, text, size) ? text : "";
}

/* One that ends with a NUL. */
static const char *take_name(struct cursor *cursor)
{
    char name[LONGEST_NAME_BYTES] = "";
    struct cursor ahead = *cursor;
    take_into(&ahead, name, (size_t)MIN(cursor->end - MIN(cursor->at, cursor->end), sizeof name));
    cursor->is_short |= !memchr(name, '\0', sizeof name);
    return take_text(cursor, strnlen(name, sizeof name) + 1);
}

static bool takes_word(struct cursor *cursor, const char *word)
{
    char found[WORD_BYTES];
    struct cursor ahead = *cursor;
    bool is_there =
        take_into(&ahead, found, sizeof found) && memcmp(found, word, sizeof found) == 0;
    cursor->at += is_there ? sizeof found : 0;
    return is_there;
}

/* What both versions have */

static void take_formats(struct cursor *cursor, const char *system)
{
    for (uint64_t count = take_number(cursor, 4); count && !cursor->is_short; count--) {
        struct dat_format format = {system, take_text(cursor, take_number(cursor, 8))};
        if (!cursor->is_short && !VECTOR_PUSH(&cursor->file->formats, format))
            (void)fail_memory(&cursor->file->import->error);
    }
}

static void take_section(struct cursor *cursor, enum dat_id id)
{
    struct dat_file *file = cursor->file;
    if (id == SECTION_HEADERS) {
        take_name(cursor);
        file->page_format = take_text(cursor, take_number(cursor, 8));
        take_name(cursor);
        pass_over(cursor, take_number(cursor, 8));
    } else if (id == SECTION_OWN_FORMATS) {
        take_formats(cursor, "ftrace");
    } else if (id == SECTION_FORMATS) {
        for (uint64_t count = take_number(cursor, 4); count && !cursor->is_short; count--)
            take_formats(cursor, take_name(cursor));
    } else if (id == SECTION_SYMBOLS) {
        pass_over(cursor, take_number(cursor, 4));
    } else if (id == SECTION_MESSAGES) {
        file->messages = take_text(cursor, take_number(cursor, 4));
    } else if (id == SECTION_COMMANDS) {
        file->commands = take_text(cursor, take_number(cursor, 8));
    }
}

static void add_pages(struct cursor *cursor, struct dat_pages pages)
{
    if (pages.size_bytes && take_room(cursor, 0) && !VECTOR_PUSH(&cursor->file->pages, pages))
        (void)fail_memory(&cursor->file->import->error);
}

static void refuse_text(struct dat_file *file)
{
    error_set(
        &file->import->error, SPUR_EINVALID,
        "%s: it holds the text of a latency tracer, and no events; trace-cmd report prints it",
        file->import->path);
}

static void take_option(struct cursor *option, enum dat_id id)
{
    struct dat_file *file = option->file;
    if (id == OPTION_TEXT) {
        refuse_text(file);
    } else if (id == OPTION_TICKS) {
        file->tick_multiplier = (uint32_t)take_number(option, 4);
        file->tick_shift = (uint32_t)take_number(option, 4) % 64;
    }
    if (id != OPTION_DATE && id != OPTION_OFFSET && id != OPTION_UNAME && id != OPTION_CPU_STATS)
        return;
    const char *text = take_text(option, option->end - option->at);
    const char *dropped = id == OPTION_CPU_STATS ? strstr(text, "dropped events:") : NULL;
    if (id == OPTION_UNAME)
        file->uname = text;
    else if (dropped)
        file->dropped_count += strtoull(strchr(dropped, ':') + 1, NULL, 10);
    else if (id != OPTION_CPU_STATS)
        file->offset_ns = (int64_t)((uint64_t)file->offset_ns + (uint64_t)strtoll(text, NULL, 0) *
                                                                    (id == OPTION_DATE ? 1000 : 1));
}

/* Returns the option's data, and moves past it. */
static struct cursor take_option_data(struct cursor *cursor)
{
    uint64_t size = take_number(cursor, 4);
    struct cursor option = *cursor;
    pass_over(cursor, size);
    option.end = cursor->at;
    return option;
}

/* Version 6 */

static void take_cpu_table(struct cursor *cursor, const char *instance, uint64_t cpu_count)
{
    for (uint64_t cpu = 0; cpu < cpu_count && !cursor->is_short; cpu++) {
        struct dat_pages pages = {instance, (int64_t)cpu, take_number(cursor, 8),
                                  .page_bytes = cursor->file->page_bytes};
        pages.size_bytes = take_number(cursor, 8);
        add_pages(cursor, pages);
    }
}

static void take_instance(struct cursor *option, uint64_t cpu_count)
{
    struct dat_file *file = option->file;
    struct cursor table = {file, NULL, take_number(option, 8), file->import->size_bytes, false};
    const char *name = take_name(option);
    if (takes_word(&table, "flyrecord"))
        take_cpu_table(&table, name, cpu_count);
    else
        import_report(file->import, SPUR_EINVALID,
                      "%s: byte %" PRIu64 ": the events of the instance \"%s\" are missing",
                      file->import->path, table.at, name);
}

static void read_version_6(struct cursor *cursor)
{
    struct dat_file *file = cursor->file;
    bool has_clock = false;
    for (enum dat_id id = SECTION_HEADERS; id <= SECTION_COMMANDS; id++)
        take_section(cursor, id);
    uint64_t cpu_count = take_number(cursor, 4);
    while (takes_word(cursor, "options  "))
        for (enum dat_id id; (id = (enum dat_id)take_number(cursor, 2)) != OPTIONS_DONE;) {
            struct cursor option = take_option_data(cursor);
            has_clock |= id == OPTION_CLOCK;
            if (id == OPTION_BUFFER)
                take_instance(&option, cpu_count);
            else
                take_option(&option, id);
        }
    if (takes_word(cursor, "latency  "))
        refuse_text(file);
    cursor->is_short |= !takes_word(cursor, "flyrecord");
    take_cpu_table(cursor, "", cpu_count);
    struct cursor rest = *cursor;
    /* The clocks that there are, with the one in use in brackets. */
    const char *clock = has_clock ? strchr(take_text(&rest, take_number(&rest, 8)), '[') : NULL;
    if (clock)
        file->clock = arena_string(&file->arena, clock + 1, strcspn(clock + 1, "]"));
}

/* Version 7 */

bool dat_file_unpack(struct dat_file *file, uint64_t *offset, struct buffer *out)
{
    struct cursor cursor = {file, NULL, *offset, file->import->size_bytes, false};
    uint64_t stored_bytes = take_number(&cursor, 4), size = take_number(&cursor, 4);
    out->size = 0;
    if (cursor.is_short || stored_bytes > LIMIT_METADATA_BYTES || size > LIMIT_METADATA_BYTES)
        return false;
    *offset = cursor.at + stored_bytes;
    size_t present_bytes = (size_t)MIN(stored_bytes, cursor.end - cursor.at);
    char *stored = malloc(present_bytes + 1);
    bool is_whole =
        stored && take_into(&cursor, stored, present_bytes) &&
        decompress(file->compression == DAT_ZSTD ? COMPRESSED_BY_ZSTD : COMPRESSED_BY_ZLIB, stored,
                   present_bytes, (size_t)size, out) &&
        out->size == size;
    if (!stored || out->failed)
        (void)fail_memory(&file->import->error);
    free(stored);
    /* What fails a check may be wrong anywhere. */
    out->size = is_whole || present_bytes < stored_bytes ? out->size : 0;
    return is_whole;
}

struct section {
    enum dat_id id;
    bool is_compressed;
    struct cursor body; /* as it is stored */
};

static struct section find_section(struct dat_file *file, uint64_t offset)
{
    struct section section = {.body = {file, NULL, offset, file->import->size_bytes, false}};
    section.id = (enum dat_id)take_number(&section.body, 2);
    section.is_compressed = take_number(&section.body, 2) & SECTION_IS_COMPRESSED;
    pass_over(&section.body, 4);
    uint64_t size = take_number(&section.body, 8);
    if (size && size <= section.body.end - section.body.at)
        section.body.end = section.body.at + size;
    return section;
}

static struct cursor open_section(const struct section *section, struct buffer *restored)
{
    struct cursor body = section->body;
    if (!section->is_compressed || body.is_short)
        return body;
    bool is_whole = dat_file_unpack(body.file, &body.at, restored);
    body.file->loaded_bytes += restored->size / 4;
    return (struct cursor){body.file, restored->size ? restored->data : "", 0, restored->size,
                           !is_whole};
}

static void take_buffer(struct cursor *option)
{
    struct dat_file *file = option->file;
    struct section section = find_section(file, take_number(option, 8));
    struct dat_pages pages = {take_name(option), .is_compressed = section.is_compressed};
    const char *clock = take_name(option);
    file->clock = file->clock && *pages.instance ? file->clock : clock;
    pages.page_bytes = (uint32_t)take_number(option, 4);
    for (uint64_t count = take_number(option, 4); count && !option->is_short; count--) {
        pages.cpu = (int64_t)take_number(option, 4);
        pages.offset = take_number(option, 8);
        pages.size_bytes = take_number(option, 8);
        add_pages(option, pages);
    }
}

/* Sections follow each other, so those that say what events mean are found without the options. */
static void walk_sections(struct cursor *cursor, struct section *first_buffer)
{
    struct buffer restored = {0};
    for (int i = 0; i < MOST_SECTIONS && cursor->at < cursor->end && !has_failed(cursor->file);
         i++) {
        struct section section = find_section(cursor->file, cursor->at);
        if (section.body.is_short)
            break;
        if (section.id == OPTION_BUFFER && !first_buffer->id)
            *first_buffer = section;
        if (section.id >= SECTION_HEADERS && section.id <= SECTION_COMMANDS &&
            section.id != SECTION_SYMBOLS) {
            struct cursor body = open_section(&section, &restored);
            take_section(&body, section.id);
            if ((cursor->is_short = body.is_short))
                break;
        }
        cursor->at = section.body.end;
    }
    buffer_free(&restored);
}

/* Returns whether it has come to the last of them. */
static bool follow_options(struct dat_file *file, uint64_t offset)
{
    struct buffer restored = {0};
    bool is_whole = offset != 0;
    for (int i = 0; offset && is_whole; i++) {
        struct section section = find_section(file, offset);
        struct cursor body = open_section(&section, &restored);
        body.is_short |= section.id != OPTIONS_DONE || i == MOST_SECTIONS;
        for (bool is_done = false; !is_done && !body.is_short;) {
            enum dat_id id = (enum dat_id)take_number(&body, 2);
            struct cursor option = take_option_data(&body);
            if ((is_done = id == OPTIONS_DONE))
                offset = take_number(&option, 8);
            else if (id == OPTION_BUFFER)
                take_buffer(&option);
            else
                take_option(&option, id);
        }
        is_whole = !body.is_short && !has_failed(file);
    }
    buffer_free(&restored);
    return is_whole;
}

static void read_version_7(struct cursor *cursor)
{
    struct dat_file *file = cursor->file;
    struct import *import = file->import;
    const char *method = take_name(cursor);
    take_name(cursor);
    uint64_t options_offset = take_number(cursor, 8);
    file->compression = !strcmp(method, "zstd")   ? DAT_ZSTD
                        : !strcmp(method, "zlib") ? DAT_ZLIB
                                                  : DAT_PLAIN;
    if (!cursor->is_short && !file->compression && strcmp(method, "none") != 0)
        error_set(&import->error, SPUR_EINVALID,
                  "%s: it is compressed with \"%s\"; Spur reads zstd and zlib", import->path,
                  method);
    struct section buffer = {0};
    walk_sections(cursor, &buffer);
    if (cursor->is_short || follow_options(file, options_offset))
        return;
    bool lacks_table = !file->pages.count && buffer.id;
    import_report(import, SPUR_EINVALID,
                  "%s: byte %" PRIu64
                  ": the file's last sections are missing, so it was cut short%s",
                  import->path, import->size_bytes,
                  lacks_table ? "; nothing tells which CPU had which events" : "");
    uint64_t start = buffer.body.at + (-buffer.body.at & (file->page_bytes - 1));
    if (lacks_table && start < buffer.body.end)
        add_pages(cursor, (struct dat_pages){"", NOT_TOLD, start, buffer.body.end - start,
                                             file->page_bytes, buffer.is_compressed});
}

bool dat_file_open(struct dat_file *file)
{
    struct import *import = file->import;
    if ((file->fd = open(import->path, O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(&import->error, "%s", import->path);
    struct cursor cursor = {file, NULL, 0, import->size_bytes, false};
    if (strcmp(take_text(&cursor, strlen(DAT_MAGIC)), DAT_MAGIC) != 0)
        return !has_failed(file) &&
               fail(&import->error, SPUR_EINVALID,
                    "%s: byte 0: it does not start as a file of trace-cmd does", import->path);
    const char *version = take_name(&cursor);
    file->machine.is_big_endian = take_number(&cursor, 1);
    file->machine.long_bytes = take_number(&cursor, 1) == 4 ? 4 : 8;
    file->page_bytes = (uint32_t)take_number(&cursor, 4);
    if (strcmp(version, "6") == 0)
        read_version_6(&cursor);
    else if (strcmp(version, "7") == 0)
        read_version_7(&cursor);
    else if (!cursor.is_short)
        error_set(&import->error, SPUR_EINVALID,
                  "%s: it has version %s of trace-cmd's format; Spur reads 6 and 7, to which "
                  "trace-cmd convert turns it",
                  import->path, version);
    return !has_failed(file) &&
           (!cursor.is_short ||
            fail(&import->error, SPUR_EINVALID,
                 "%s: byte %" PRIu64
                 ": its headers are cut short or damaged, so no event can be read",
                 import->path, cursor.at));
}

void dat_file_close(struct dat_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    VECTOR_FREE(&file->formats);
    VECTOR_FREE(&file->pages);
    arena_free(&file->arena);
}
