#include "formats/ctf/metadata/manifest_parser.h"

#include <ctype.h>

#include "base/json_tree.h"

#define KIND_KEY "\"manifest\""

enum {
    FILE_MEMBERS = 4,
    THREAD_MEMBERS = 4,
};

struct parser {
    struct manifest *manifest;
    struct arena *arena;
    const struct missing_reason **next_reason;
    bool lacks_memory;
    VECTOR(struct manifest_thread) threads;
};

static bool is_count(const struct json_value *value)
{
    return value->kind == JSON_INTEGER && !value->is_negative;
}

static bool is_text(const struct json_value *value, const char *text)
{
    return value && value->kind == JSON_STRING && (!text || strcmp(value->text, text) == 0);
}

static void *take(struct parser *parser, size_t count, size_t item_bytes)
{
    void *items = arena_zeroed(parser->arena, count, item_bytes);
    parser->lacks_memory |= !items;
    return items;
}

static bool read_stand_in(const struct json_value *pair, struct stand_in *stand_in)
{
    if (pair->kind != JSON_ARRAY || pair->count != 2 || !is_count(pair->first))
        return false;
    stand_in->sequence_number = pair->first->magnitude;
    for (stand_in->kind = 0; stand_in->kind < STAND_IN_KINDS; stand_in->kind++)
        if (is_text(pair->first->next, spur_stand_in_names[stand_in->kind]))
            return true;
    return false;
}

static bool read_file(struct parser *parser, const struct json_value *list,
                      struct manifest_file *file)
{
    if (list->kind != JSON_ARRAY || list->count < FILE_MEMBERS)
        return false;
    const struct json_value *name = list->first, *id = name->next, *packets = id->next,
                            *bytes = packets->next;
    struct stand_in *stand_ins = take(parser, list->count - FILE_MEMBERS, sizeof *stand_ins);
    if (!stand_ins || !is_text(name, NULL) || strchr(name->text, '/') || !is_count(id) ||
        !is_count(packets) || !is_count(bytes))
        return false;
    *file = (struct manifest_file){name->text,       id->magnitude, packets->magnitude,
                                   bytes->magnitude, stand_ins,     list->count - FILE_MEMBERS};
    for (const struct json_value *pair = bytes->next; pair; pair = pair->next, stand_ins++)
        if (!read_stand_in(pair, stand_ins) ||
            (pair != bytes->next && stand_ins->sequence_number < stand_ins[-1].sequence_number))
            return false;
    return true;
}

static bool read_closed(struct parser *parser, const struct json_value *list)
{
    if (!list || list->kind != JSON_ARRAY)
        return false;
    struct manifest_file *files = take(parser, list->count, sizeof *files), *next = files;
    for (const struct json_value *file = list->first; files && file; file = file->next)
        if (!read_file(parser, file, next++))
            return false;
    if (files)
        *parser->manifest = (struct manifest){MANIFEST_CLOSED, files, list->count,
                                              .reasons = parser->manifest->reasons};
    return files;
}

static bool read_missing(struct parser *parser, const struct json_value *text)
{
    struct missing_reason *reason = take(parser, 1, sizeof *reason);
    if (!reason || !is_text(text, NULL))
        return false;
    reason->text = text->text;
    *parser->next_reason = reason;
    parser->next_reason = &reason->next;
    return true;
}

static const char *read_name(struct parser *parser, const char *text)
{
    char *name = take(parser, strlen(text) + 1, 1);
    for (char *out = name; out && *text; text++) {
        bool is_escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        *out++ = (char)(is_escape ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text);
        text += is_escape ? 2 : 0;
    }
    return name;
}

static bool read_thread(struct parser *parser, const struct json_value *list)
{
    if (list->kind != JSON_ARRAY || list->count != THREAD_MEMBERS)
        return false;
    const struct json_value *instance = list->first, *id = instance->next, *since = id->next,
                            *name = since->next;
    if (!is_count(instance) || !is_count(id) ||
        (instance->magnitude | id->magnitude) > UINT32_MAX || since->kind != JSON_INTEGER ||
        since->magnitude > INT64_MAX || !is_text(name, NULL))
        return false;
    struct manifest_thread thread = {(uint32_t)instance->magnitude, (uint32_t)id->magnitude,
                                     since->is_negative ? -(int64_t)since->magnitude
                                                        : (int64_t)since->magnitude,
                                     read_name(parser, name->text)};
    parser->lacks_memory |= !VECTOR_PUSH(&parser->threads, thread);
    return !parser->lacks_memory;
}

static bool read_threads(struct parser *parser, const struct json_value *list)
{
    if (!list || list->kind != JSON_ARRAY)
        return false;
    for (const struct json_value *thread = list->first; thread; thread = thread->next)
        if (!read_thread(parser, thread))
            return false;
    return true;
}

static bool read_record(struct parser *parser, const struct json_value *record)
{
    const struct json_value *kind = json_member(record, "manifest");
    const struct json_value *at = json_member(record, "at");
    if (is_text(kind, "checksums") || is_text(kind, "processes"))
        return at && is_count(at) && at->magnitude && at->magnitude <= UINT8_MAX;
    if (is_text(kind, "closed"))
        return read_closed(parser, json_member(record, "files"));
    if (is_text(kind, "threads"))
        return read_threads(parser, json_member(record, "threads"));
    if (is_text(kind, "snapshot"))
        return true;
    if (is_text(kind, "missing"))
        return read_missing(parser, json_member(record, "reason"));
    *parser->manifest =
        (struct manifest){.state = MANIFEST_OPEN, .reasons = parser->manifest->reasons};
    return is_text(kind, "open");
}

/* A formatter of JSON may have put spaces into a record, and its members in another order. */
struct record_text {
    const char *start; /* its first brace */
    const char *kind;  /* the value of KIND_KEY */
    const char *end;
};

static const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && isspace((unsigned char)*at))
        at++;
    return at;
}

/* Where the value of the first member of that name starts; or NULL. The name has its quotes. */
static const char *find_value(const char *at, const char *end, const char *name, size_t size)
{
    while ((at = memmem(at, (size_t)(end - at), name, size))) {
        at = skip_spaces(at + size, end);
        if (at < end && *at == ':' && (at = skip_spaces(at + 1, end)) < end)
            return at;
    }
    return NULL;
}

static bool find_record(const char *at, const char *end, struct record_text *record)
{
    while ((at = find_value(at, end, MANIFEST_KEY, strlen(MANIFEST_KEY) - strlen(":")))) {
        if (*at != '{')
            continue;
        const char *brace = memchr(at, '}', (size_t)(end - at));
        *record = (struct record_text){.start = at, .end = brace ? brace + 1 : end};
        record->kind = find_value(at, record->end, KIND_KEY, strlen(KIND_KEY));
        if (record->kind && *record->kind == '"')
            return true;
        at = record->end;
    }
    return false;
}

static bool read_records(struct parser *parser, const char *path, const char *text, size_t size,
                         struct spur_error *error)
{
    for (struct record_text found = {.end = text}; find_record(found.end, text + size, &found);) {
        const char *start = found.start;
        struct json_fault fault = {0};
        const struct json_value *record = json_parse(parser->arena, text, (uint32_t)(start - text),
                                                     (uint32_t)(found.end - text), &fault);
        if (record && read_record(parser, record))
            continue;
        if (parser->lacks_memory || (!record && fault.code == SPUR_ENOMEM))
            return fail_memory(error);
        size_t line = 1;
        for (const char *before = text; before < start; before++)
            line += *before == '\n';
        return fail(
            error, SPUR_EINVALID,
            "%s: line %zu: a record of the manifest is damaged: %s; nothing proves that the "
            "trace is whole",
            path, line, record ? "it has a member of the wrong form" : fault.cause);
    }
    return true;
}

bool manifest_parse(struct manifest *manifest, const char *path, const char *text, size_t size,
                    struct arena *arena, struct spur_error *error)
{
    *manifest = (struct manifest){0};
    struct parser parser = {manifest, arena, .next_reason = &manifest->reasons};
    bool is_read = read_records(&parser, path, text, size, error);
    size_t count = parser.threads.count;
    if (count && (manifest->threads =
                      arena_copy(arena, parser.threads.items, count * sizeof *manifest->threads)))
        manifest->thread_count = count;
    VECTOR_FREE(&parser.threads);
    return is_read && (manifest->thread_count == count || fail_memory(error));
}

static uint8_t find_place(const char *text, size_t size, const char *kind)
{
    for (struct record_text found = {.end = text}; find_record(found.end, text + size, &found);) {
        if (strncmp(found.kind, kind, strlen(kind)) != 0)
            continue;
        const char *value = find_value(found.start, found.end, "\"at\"", strlen("\"at\""));
        unsigned long at = value ? strtoul(value, NULL, 10) : 0;
        return at <= UINT8_MAX ? (uint8_t)at : 0;
    }
    return 0;
}

uint8_t manifest_find_crcs(const char *text, size_t size)
{
    return find_place(text, size, "\"checksums\"");
}

uint8_t manifest_find_process(const char *text, size_t size)
{
    return find_place(text, size, "\"processes\"");
}

/* Whether the line starts as the printer starts one, and has all of the record. */
static bool has_line_of_its_own(const char *line, const char *line_end,
                                const struct record_text *record)
{
    static const char *const starts[] = {("/* " MANIFEST_KEY),
                                         "\x1e{\"type\":\"field-class-alias\",\"name\":\"spur-",
                                         ",{\"fragment\":\"field-type-alias\",\"name\":\"spur-"};
    line += strspn(line, " \t");
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(line, starts[i], strlen(starts[i])) == 0)
            return record->end <= line_end;
    return false;
}

void manifest_strip(const char *text, size_t size, struct buffer *out)
{
    const char *end = text + size;
    for (struct record_text found; find_record(text, end, &found);) {
        const char *before = memrchr(text, '\n', (size_t)(found.start - text));
        const char *after = memchr(found.start, '\n', (size_t)(end - found.start));
        const char *line = before ? before + 1 : text, *line_end = after ? after + 1 : end;
        if (has_line_of_its_own(line, line_end, &found)) {
            buffer_append(out, text, (size_t)(line - text));
            text = line_end;
        } else {
            /* The alias around it has no known bounds, so it stays with nothing in it. */
            buffer_append(out, text, (size_t)(found.start - text));
            buffer_puts(out, "{}");
            text = found.end;
        }
    }
    buffer_append(out, text, (size_t)(end - text));
}

enum manifest_syntax manifest_syntax_of(enum ctf_dialect dialect)
{
    return dialect == CTF_DIALECT_2            ? MANIFEST_IN_CTF2
           : dialect == CTF_DIALECT_2_PROPOSAL ? MANIFEST_IN_PROPOSAL
                                               : MANIFEST_IN_TSDL;
}
