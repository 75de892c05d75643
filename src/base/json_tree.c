#include "base/json_tree.h"

struct tree_parser {
    struct json_reader reader;
    struct json_token token;
    struct arena *arena;
};

static struct json_value *parse_value(struct tree_parser *parser);

static bool parse_children(struct tree_parser *parser, struct json_value *parent)
{
    struct json_token *token = &parser->token;
    for (struct json_value **link = &parent->first;; link = &(*link)->next, parent->count++) {
        if (json_next(&parser->reader, token) == JSON_CLOSE)
            return true;
        const char *key = NULL;
        uint32_t key_at = (uint32_t)token->offset;
        if (token->kind == JSON_KEY) {
            key = arena_string(parser->arena, token->text, token->size);
            if (!key)
                return false;
            json_next(&parser->reader, token);
        }
        *link = parse_value(parser);
        if (!*link)
            return false;
        (*link)->key = key;
        (*link)->key_at = key_at;
    }
}

/* Parses the value that starts with the present token. */
static struct json_value *parse_value(struct tree_parser *parser)
{
    const struct json_token *token = &parser->token;
    struct json_value *value =
        token->kind == JSON_FAULT ? NULL : ARENA_NEW(parser->arena, struct json_value);
    if (!value)
        return NULL;
    value->kind = token->kind;
    value->is_negative = token->is_negative;
    value->at = (uint32_t)token->offset;
    switch (token->kind) {
    case JSON_ARRAY:
    case JSON_OBJECT:
        return parse_children(parser, value) ? value : NULL;
    case JSON_BIG_INTEGER:
    case JSON_REAL:
    case JSON_STRING:
        value->text = arena_string(parser->arena, token->text, token->size);
        return value->text ? value : NULL;
    default:
        value->magnitude = token->magnitude;
        return value;
    }
}

struct json_value *json_parse(struct arena *arena, const char *text, uint32_t start, uint32_t end,
                              struct json_fault *fault)
{
    struct tree_parser parser = {.reader.window_offset = start, .arena = arena};
    struct json_reader *reader = &parser.reader;
    json_feed(reader, text + start, end - start, true);
    json_next(reader, &parser.token);
    struct json_value *root = parse_value(&parser);
    if (!root || json_next(reader, &parser.token) != JSON_END) {
        uint32_t at = (uint32_t)parser.token.offset;
        *fault = reader->fault ? (struct json_fault){reader->fault_code, at, reader->fault}
                               : (struct json_fault){SPUR_ENOMEM, at, "out of memory"};
        root = NULL;
    }
    json_reader_free(reader);
    return root;
}

struct json_value *json_member(const struct json_value *object, const char *key)
{
    if (!object || object->kind != JSON_OBJECT)
        return NULL;
    struct json_value *member = object->first;
    while (member && (member->key[0] != key[0] || strcmp(member->key, key) != 0))
        member = member->next;
    return member;
}
