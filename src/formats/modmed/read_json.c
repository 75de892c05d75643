/* The JSON encoding, which the cells of TSV share. */
#include "formats/modmed/reader.h"

struct json_state {
    struct reader *reader;
    struct json_reader json;
};

static ALWAYS_INLINE struct spur_value number_of(struct reader *reader,
                                                 const struct json_token *token)
{
    struct spur_value value = plain_value(SPUR_KIND_UNSIGNED);
    if (token->kind == JSON_INTEGER && !token->is_negative)
        value.as.u64 = token->magnitude;
    else if (reader_expects(reader, ITEM_ELAPSED))
        value = reader_keep(reader, SPUR_KIND_STRING, token->text, token->size);
    else
        reader_take_number(reader, token->text, token->size, &value);
    return value;
}

static ALWAYS_INLINE enum step take_token(struct reader *reader, const struct json_token *token)
{
    struct spur_value value = plain_value(SPUR_KIND_NULL);
    switch (token->kind) {
    case JSON_KEY:
        build_name(reader, token->text, token->size);
        return STEP_MORE;
    case JSON_ARRAY:
    case JSON_OBJECT:
        build_open(reader, token->kind == JSON_OBJECT);
        return STEP_MORE;
    case JSON_CLOSE:
        return build_close(reader);
    case JSON_STRING:
        value = reader_keep(reader, SPUR_KIND_STRING, token->text, token->size);
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        value = plain_value(SPUR_KIND_BOOL);
        value.as.u64 = token->kind == JSON_TRUE;
        break;
    case JSON_NULL:
        break;
    default:
        value = number_of(reader, token);
    }
    return build_value(reader, value);
}

bool json_read_cell(struct reader *reader, const char *text, size_t size, struct spur_value *value)
{
    struct json_reader json = {0};
    struct json_token token;
    unsigned depth = reader->depth;
    size_t count = reader->items.count;
    json_feed(&json, text, size, true);
    while (!reader->has_ended && json_next(&json, &token) < JSON_END)
        take_token(reader, &token);
    json_reader_free(&json);
    bool is_json =
        reader_needs(reader, json.fault_code != SPUR_ENOMEM) && !reader->has_ended && !json.fault;
    if (is_json)
        *value = reader->items.items[count].value;
    reader->depth = depth;
    reader->items.count = count;
    return is_json;
}

static COLD void take_pause(struct json_state *state, const struct json_token *token)
{
    struct reader *reader = state->reader;
    struct window *window = &reader->window;
    if (token->kind == JSON_MORE) {
        window->at = state->json.at;
        if (reader_advance(reader))
            json_feed(&state->json, window->bytes.data, window->bytes.size, window->is_last);
        return;
    }
    if (token->kind == JSON_FAULT && reader_needs(reader, state->json.fault_code != SPUR_ENOMEM))
        reader_report(reader, FAULT_ENDS, "%s", token->text);
    reader->has_ended = true;
}

static enum step step_json(void *opaque)
{
    struct json_state *state = opaque;
    struct reader *reader = state->reader;
    enum step step = STEP_MORE;
    while (step == STEP_MORE && !reader->has_ended) {
        struct json_token token;
        json_next(&state->json, &token);
        reader->here = (struct place){token.line, token.column};
        if (LIKELY(token.kind < JSON_END))
            step = take_token(reader, &token);
        else
            take_pause(state, &token);
    }
    return step;
}

static void *open_json(struct reader *reader)
{
    struct json_state *state = calloc(1, sizeof *state);
    if (state)
        state->reader = reader;
    return state;
}

static void close_json(void *opaque)
{
    struct json_state *state = opaque;
    json_reader_free(&state->json);
    free(state);
}

const struct decoder json_decoder = {open_json, step_json, close_json};
