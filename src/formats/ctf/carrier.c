#include "formats/ctf/carrier.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "base/unicode.h"

#define URI_SCHEME "spur:"
#define URI_START URI_SCHEME "1?"

enum key {
    KEY_PHASE,
    KEY_FORMAT,
    KEY_FILE,
    KEY_LINE,
    KEY_FUNCTION,
    KEY_STATE,
    KEY_MEANINGS,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {"phase",    "format", "file",    "line",
                                                 "function", "state",  "meanings"};

/* Each value as text, or NULL. */
struct texts {
    const char *items[KEY_COUNT];
    char line[sizeof "4294967295"];
};

static void spell(const struct annotations *annotations, struct texts *texts)
{
    snprintf(texts->line, sizeof texts->line, "%" PRIu32, annotations->line);
    texts->items[KEY_PHASE] = phase_name(annotations->phase);
    texts->items[KEY_FORMAT] = annotations->format;
    texts->items[KEY_FILE] = annotations->file;
    texts->items[KEY_LINE] = annotations->line ? texts->line : NULL;
    texts->items[KEY_FUNCTION] = annotations->function;
    texts->items[KEY_STATE] = annotations->state_rules;
    texts->items[KEY_MEANINGS] = annotations->meanings;
}

static char *unescape(const char *text, size_t size, struct arena *arena)
{
    char *copy = arena_string(arena, text, size), *out = copy;
    for (const char *at = copy; at && (*out = *at++); out++)
        if (*out == '%' && digit_value(at[0]) < 16 && digit_value(at[1]) < 16) {
            *out = (char)(digit_value(at[0]) << 4 | digit_value(at[1]));
            at += 2;
        }
    return copy;
}

static bool read_query(const char *query, struct arena *arena, struct texts *texts)
{
    for (size_t size; *query; query += size + (query[size] == '&')) {
        size = strcspn(query, "&");
        for (enum key key = 0; key < KEY_COUNT; key++) {
            size_t before = strlen(key_names[key]) + 1;
            if (strncmp(query, key_names[key], before - 1) == 0 && query[before - 1] == '=' &&
                !(texts->items[key] = unescape(query + before, size - before, arena)))
                return false;
        }
    }
    return true;
}

static bool read_members(const struct json_value *object, struct arena *arena, struct texts *texts)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const struct json_value *value = json_member(object, key_names[key]);
        if (!value || value->kind != (key == KEY_LINE ? JSON_INTEGER : JSON_STRING))
            continue;
        texts->items[key] = key == KEY_LINE ? arena_printf(arena, "%" PRIu64, value->magnitude)
                                            : arena_printf(arena, "%s", value->text);
        if (!texts->items[key])
            return false;
    }
    return true;
}

bool carrier_read(const struct json_value *own_attributes, const char *uri, struct arena *arena,
                  struct annotations *annotations)
{
    struct texts texts = {0};
    const struct json_value *version = json_member(own_attributes, "version");
    if (version && version->kind == JSON_INTEGER && json_integer(version) == 1) {
        if (!read_members(own_attributes, arena, &texts))
            return false;
    } else if (uri && strncmp(uri, URI_START, strlen(URI_START)) == 0 &&
               !read_query(uri + strlen(URI_START), arena, &texts)) {
        return false;
    }
    *annotations = (struct annotations){
        .format = texts.items[KEY_FORMAT],
        .file = texts.items[KEY_FILE],
        .function = texts.items[KEY_FUNCTION],
        .line = texts.items[KEY_LINE] ? (uint32_t)strtoul(texts.items[KEY_LINE], NULL, 10) : 0,
        .state_rules = texts.items[KEY_STATE],
        .meanings = texts.items[KEY_MEANINGS],
    };
    for (enum phase phase = PHASE_BEGIN; texts.items[KEY_PHASE] && phase <= PHASE_END; phase++)
        if (strcmp(texts.items[KEY_PHASE], phase_name(phase)) == 0)
            annotations->phase = phase;
    return true;
}

bool carrier_is_needed(const struct annotations *annotations)
{
    return annotations->phase || annotations->format || annotations->file ||
           annotations->function || annotations->line || annotations->state_rules ||
           annotations->meanings;
}

const char *carrier_foreign_uri(const char *uri)
{
    return uri && strncmp(uri, URI_START, strlen(URI_START)) == 0 ? NULL : uri;
}

void carrier_put_uri(struct buffer *out, const struct annotations *annotations)
{
    struct texts texts;
    spell(annotations, &texts);
    const char *before = URI_START;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (!texts.items[key])
            continue;
        buffer_printf(out, "%s%s=", before, key_names[key]);
        before = "&";
        for (const char *at = texts.items[key]; *at; at++) {
            bool is_plain = digit_value(*at) < 10 || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') ||
                            strchr("-._~/:", *at);
            if (is_plain)
                buffer_append(out, at, 1);
            else
                buffer_printf(out, "%%%02X", (uint8_t)*at);
        }
    }
}

void carrier_put_members(struct buffer *out, const struct annotations *annotations)
{
    struct texts texts;
    spell(annotations, &texts);
    json_add_integer(out, "version", 1);
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (texts.items[key])
            (key == KEY_LINE ? json_add_raw : json_add_string)(out, key_names[key],
                                                               texts.items[key]);
}
