/* The JSON encoding, which the cells of TSV share. */
#include "formats/modmed/resync.h"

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

/* Makes a zeroed reader one that has just entered the sequence of events. */
static void enter_events(struct json_reader *json, bool is_wrapped)
{
    const char *opening = is_wrapped ? "{\"\":[" : "[";
    json_feed(json, opening, strlen(opening), false);
    for (struct json_token token; json_next(json, &token) < JSON_END;)
        continue;
    json->window_offset = json->at = 0;
}

static char peek_past_blanks(const struct trial *trial, size_t *at)
{
    while (*at < trial->size && trial->bytes[*at] && strchr(" \t\r\n", trial->bytes[*at]))
        ++*at;
    return *at < trial->size ? trial->bytes[*at] : '\0';
}

static bool is_followed_as_member(const struct trial *trial, size_t at)
{
    char next = peek_past_blanks(trial, &at);
    at++;
    return next == '}' || (next == ',' && peek_past_blanks(trial, &at) == '"');
}

static void try_json(void *opaque, struct trial *trial)
{
    enum {
        EVENTS_DEPTH = 2 /* as if in a wrapper, whose end may be missing */
    };
    if (trial->bytes[0] != '{')
        return;
    struct reader *reader = opaque;
    struct json_reader json = {0};
    struct json_token token;
    uint32_t roles = 0;
    bool has_closed = false, goes_on = true;
    enter_events(&json, true);
    json_feed(&json, trial->bytes, trial->size, false);
    while (goes_on && json_next(&json, &token) < JSON_END) {
        size_t at = json.at;
        if (token.kind == JSON_KEY && json.depth == EVENTS_DEPTH + 1)
            roles |= 1u << role_of_name(token.text, token.size);
        /* The record around a whole trace has the events inside. */
        if (roles & 1u << ITEM_EVENTS && trial->record_count == 0) {
            reader->levels[0].is_record |= !reader->has_events;
            break;
        }
        if (token.kind == JSON_CLOSE && json.depth < EVENTS_DEPTH) {
            char next = peek_past_blanks(trial, &at);
            has_closed = true;
            /* Another trace may follow. */
            trial->is_sound = at == trial->size || next == '[' || next == '{';
            goes_on = next == ',' || next == ']' || next == '}';
        } else if (token.kind == JSON_CLOSE && json.depth == EVENTS_DEPTH && !has_closed) {
            trial->is_nested = trial->record_count == 0 && is_followed_as_member(trial, at);
            goes_on = trial_add_record(trial, at, roles, REQUIRED_ROLES) && !trial->is_nested;
        }
    }
    reader_needs(reader, json.fault_code != SPUR_ENOMEM);
    trial->is_nested |= has_closed && json.fault;
    trial->is_sound |= token.kind == JSON_MORE && !trial->is_last;
    trial->stop = json.at;
    json_reader_free(&json);
}

static void feed(struct json_state *state)
{
    const struct window *window = &state->reader->window;
    json_feed(&state->json, window->bytes.data + window->at, window->bytes.size - window->at,
              window->is_last);
}

static COLD void resume(struct json_state *state)
{
    struct reader *reader = state->reader;
    struct json_reader *json = &state->json;
    if (!resync(reader, json_offset(json), try_json, reader))
        return;
    json_reader_free(json);
    *json = (struct json_reader){0};
    enter_events(json, reader->levels[0].is_record);
    json->window_offset = window_offset(&reader->window);
    json->line_ends = reader->here.line - 1;
    json->line_offset = json->window_offset - (reader->here.column - 1);
    feed(state);
}

static COLD void take_pause(struct json_state *state, const struct json_token *token)
{
    struct reader *reader = state->reader;
    struct window *window = &reader->window;
    if (token->kind == JSON_MORE) {
        window->at = (size_t)(json_offset(&state->json) - window->first_offset);
        if (reader_advance(reader))
            feed(state);
        return;
    }
    if (token->kind == JSON_FAULT && reader_needs(reader, state->json.fault_code != SPUR_ENOMEM))
        reader_report(reader, FAULT_DAMAGE, "%s", token->text);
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
    if (UNLIKELY(reader->damage_topic)) {
        resume(state);
        return STEP_OTHER;
    }
    uint64_t offset = json_offset(&state->json);
    reader_keep_from(
        reader, offset,
        (struct place){state->json.line_ends + 1, offset - state->json.line_offset + 1});
    return step;
}

static void *open_json(struct reader *reader)
{
    struct json_state *state = calloc(1, sizeof *state);
    if (state)
        state->reader = reader;
    reader_keep_from(reader, 0, reader->here);
    return state;
}

static void close_json(void *opaque)
{
    struct json_state *state = opaque;
    json_reader_free(&state->json);
    free(state);
}

const struct decoder json_decoder = {open_json, step_json, close_json};
