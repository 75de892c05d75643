#include "formats/ctf/metadata/manifest_parser.h"

#include "base/json_tree.h"

#define MARKER MANIFEST_KEY MANIFEST_START

enum {
    FILE_MEMBERS = 4
};

struct parser {
    struct manifest *manifest;
    struct arena *arena;
    const struct missing_reason **next_reason;
    bool lacks_memory;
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
        *parser->manifest =
            (struct manifest){MANIFEST_CLOSED, files, list->count, parser->manifest->reasons};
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

static bool read_record(struct parser *parser, const struct json_value *record)
{
    const struct json_value *kind = json_member(record, "manifest");
    const struct json_value *at = json_member(record, "at");
    if (is_text(kind, "checksums"))
        return at && is_count(at) && at->magnitude && at->magnitude <= UINT8_MAX;
    if (is_text(kind, "closed"))
        return read_closed(parser, json_member(record, "files"));
    if (is_text(kind, "missing"))
        return read_missing(parser, json_member(record, "reason"));
    *parser->manifest =
        (struct manifest){.state = MANIFEST_OPEN, .reasons = parser->manifest->reasons};
    return is_text(kind, "open");
}

static const char *find_record(const char *from, const char *end)
{
    return memmem(from, (size_t)(end - from), MARKER, strlen(MARKER));
}

bool manifest_parse(struct manifest *manifest, const char *path, const char *text, size_t size,
                    struct arena *arena, struct spur_error *error)
{
    *manifest = (struct manifest){0};
    struct parser parser = {manifest, arena, &manifest->reasons, false};
    const char *end = text + size;
    for (const char *at = text; (at = find_record(at, end));) {
        const char *start = at + strlen(MANIFEST_KEY);
        const char *brace = memchr(start, '}', (size_t)(end - start));
        at = brace ? brace + 1 : end;
        struct json_fault fault = {0};
        const struct json_value *record =
            json_parse(arena, text, (uint32_t)(start - text), (uint32_t)(at - text), &fault);
        if (record && read_record(&parser, record))
            continue;
        if (parser.lacks_memory || (!record && fault.code == SPUR_ENOMEM))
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

uint8_t manifest_find_crcs(const char *text, size_t size)
{
    static const char start[] = MARKER "\"checksums\",\"at\":";
    const char *found = memmem(text, size, start, strlen(start));
    unsigned long at = found ? strtoul(found + strlen(start), NULL, 10) : 0;
    return at <= UINT8_MAX ? (uint8_t)at : 0;
}

void manifest_strip(const char *text, size_t size, struct buffer *out)
{
    const char *end = text + size;
    for (const char *record; (record = find_record(text, end));) {
        const char *before = memrchr(text, '\n', (size_t)(record - text));
        const char *after = memchr(record, '\n', (size_t)(end - record));
        buffer_append(out, text, before ? (size_t)(before + 1 - text) : 0);
        text = after ? after + 1 : end;
    }
    buffer_append(out, text, (size_t)(end - text));
}

enum manifest_syntax manifest_syntax_of(enum ctf_dialect dialect)
{
    return dialect == CTF_DIALECT_2            ? MANIFEST_IN_CTF2
           : dialect == CTF_DIALECT_2_PROPOSAL ? MANIFEST_IN_PROPOSAL
                                               : MANIFEST_IN_TSDL;
}
