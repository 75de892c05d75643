/* Reads what jsonl.c prints, and what scripts write in its likeness. */
#include "formats/jsonl/jsonl.h"

#include "import/json_input.h"
#include "model/spelling.h"

struct jsonl_reader {
    struct import *import;
    struct json_input *input;
    struct table traces; /* numbers by name */
    struct buffer latest_place;
    uint32_t latest_stream;
    /* Of the latest line. */
    struct line {
        struct literal trace, stream, loss;
        int64_t time_ns, end_ns, count;
        bool has_name;
        const char *fault;
    } line;
};

/* A fraction is the mark of seconds, which would be taken for nanoseconds. */
static const char *scan_nanoseconds(struct jsonl_reader *reader, const char *at, int64_t *number)
{
    const char *end = json_scan_scaled(reader->input, at, 0, number);
    struct literal text;
    int128_t millionths;
    if (end && *number != NOT_TOLD && UNLIKELY(memchr(at, '.', (size_t)(end - at))) &&
        json_scan_as_text(reader->input, at, &text) &&
        spells_scaled(text.text, text.size, 6, &millionths) && millionths % 1000000)
        reader->line.fault = "the event that ends here has a time or duration with a fraction, but "
                             "those are whole nanoseconds; skipped it";
    return end;
}

static const char *scan_time(struct jsonl_reader *reader, const char *at, int64_t *time_ns)
{
    const char *end = scan_nanoseconds(reader, at, time_ns);
    struct literal text;
    int128_t date_ns;
    if (LIKELY(*time_ns != NOT_TOLD) || !end || *at == 'n')
        return end;
    if (json_scan_as_text(reader->input, at, &text) &&
        spells_timestamp(text.text, text.size, &date_ns) && date_ns > INT64_MIN &&
        date_ns <= INT64_MAX)
        *time_ns = (int64_t)date_ns;
    else
        reader->line.fault = "the event that ends here has a time that is neither nanoseconds nor "
                             "a date with its zone, as 2026-01-31T12:00:00Z; skipped it";
    return end;
}

static const char *scan_members(struct jsonl_reader *reader, const char *at,
                                struct draft_scope *scope)
{
    struct import *import = reader->import;
    struct literal key;
    for (bool is_first = true; json_next_member(reader->input, &at, is_first, &key);
         is_first = false) {
        if (!(at = json_scan_value(reader->input, at, &scope->values)))
            break;
        scope->names.failed |=
            !enumerations_take(&import->enumerations, &import->draft, scope, key);
        draft_name_value(scope, key);
    }
    return at;
}

static bool is_text_or_null(const char *at)
{
    return *at == '"' || *at == 'n';
}

/* These two return NULL for a value of another form, and leave any fault to the next scan. */

static const char *take_digits(struct json_input *input, const char *at, int64_t *number)
{
    const char *end = json_scan_scaled(input, at, 0, number);
    return end == at + strspn(at, "0123456789") && *number != NOT_TOLD ? end : NULL;
}

static const char *take_source(struct jsonl_reader *reader, const char *at)
{
    struct json_input *input = reader->input;
    struct draft *draft = &reader->import->draft;
    struct literal key, file = {0}, function = {0};
    int64_t line = 0;
    for (bool is_first = true; json_next_member(input, &at, is_first, &key); is_first = false)
        if (TEXT_IS(key, "line"))
            at = *at == 'n' ? json_scan_value(input, at, NULL) : take_digits(input, at, &line);
        else if (TEXT_IS(key, "file") && is_text_or_null(at))
            at = json_scan_as_text(input, at, &file);
        else if (TEXT_IS(key, "function") && is_text_or_null(at))
            at = json_scan_as_text(input, at, &function);
        else
            return NULL;
    if (!at || line > UINT32_MAX)
        return NULL;
    draft->file = file;
    draft->function = function;
    draft->line = (uint32_t)line;
    draft->flags |= HAS_SOURCE;
    return at;
}

static const char *scan_duration(struct jsonl_reader *reader, const char *at)
{
    struct draft *draft = &reader->import->draft;
    int64_t duration_ns;
    const char *end = scan_nanoseconds(reader, at, &duration_ns);
    if (*at == 'n')
        return end;
    if (duration_ns < 0)
        reader->line.fault =
            "the event that ends here has a duration that is not 0 or more nanoseconds; skipped it";
    draft->duration_ns = (uint64_t)duration_ns;
    draft->flags |= HAS_DURATION;
    return end;
}

/* A key that has no other meaning, or whose value does not suit it, is a field. */
static NOINLINE const char *scan_rare_member(struct jsonl_reader *reader, struct literal key,
                                             const char *at)
{
    struct json_input *input = reader->input;
    struct draft *draft = &reader->import->draft;
    const char *end;
    int64_t process;
    if (TEXT_IS(key, "level") && *at >= '0' && *at <= '0' + SYSLOG_DEBUG && at[1] &&
        strchr(",} ", at[1])) {
        draft->level = *at - '0';
        return at + 1;
    }
    if (TEXT_IS(key, "source") && *at == '{' && (end = take_source(reader, at)))
        return end;
    if (TEXT_IS(key, "message") && *at == '"') {
        draft->flags |= HAS_MESSAGE;
        return json_scan_text(input, at, &draft->message);
    }
    if (TEXT_IS(key, "phase") && (!strncmp(at, "\"begin\"", 7) || !strncmp(at, "\"end\"", 5))) {
        draft->flags =
            (draft->flags & ~(unsigned)(IS_BEGIN | IS_END)) | (at[1] == 'b' ? IS_BEGIN : IS_END);
        return json_scan_value(input, at, NULL);
    }
    if ((TEXT_IS(key, "context") || TEXT_IS(key, "fields")) && *at == 'n')
        return json_scan_value(input, at, NULL);
    if (TEXT_IS(key, FOLLOWED_ENTRY) && (end = take_digits(input, at, &process)))
        return import_note_followed(reader->import, process), end;
    if (TEXT_IS(key, "loss") && *at == '"' && !json_scan_text(input, at, &reader->line.loss))
        return NULL;
    if (TEXT_IS(key, "count") && !json_scan_scaled(input, at, 0, &reader->line.count))
        return NULL;
    if (TEXT_IS(key, "end")) {
        const char *fault = reader->line.fault;
        if (!scan_time(reader, at, &reader->line.end_ns))
            return NULL;
        reader->line.fault = fault;
    }
    bool is_owner = TEXT_IS(key, "pid") || TEXT_IS(key, "tid") || TEXT_IS(key, "thread_name");
    struct draft_scope *scope = is_owner ? &draft->context : &draft->fields;
    if ((at = json_scan_value(input, at, &scope->values)))
        draft_name_value(scope, key);
    return at;
}

/* Of a trace or a stream. A number is no name and so is a field, but it too keeps them apart. */
static const char *scan_place(struct jsonl_reader *reader, struct literal key, const char *at,
                              struct literal *place)
{
    if (LIKELY(is_text_or_null(at)))
        return json_scan_as_text(reader->input, at, place);
    if (*at != '{' && *at != '[' && !json_scan_as_text(reader->input, at, place))
        return NULL;
    return scan_rare_member(reader, key, at);
}

static const char *scan_line(void *context, const char *at)
{
    struct jsonl_reader *reader = context;
    struct json_input *input = reader->input;
    struct draft *draft = &reader->import->draft;
    struct line *line = &reader->line;
    struct literal key;
    draft_clear(draft);
    *line = (struct line){.time_ns = NOT_TOLD, .end_ns = NOT_TOLD};
    for (bool is_first = true; json_next_member(input, &at, is_first, &key); is_first = false) {
        if (TEXT_IS(key, "time"))
            at = scan_time(reader, at, &line->time_ns);
        else if (TEXT_IS(key, "name") && (line->has_name = *at == '"'))
            at = json_scan_text(input, at, &draft->name);
        else if (TEXT_IS(key, "trace"))
            at = scan_place(reader, key, at, &line->trace);
        else if (TEXT_IS(key, "stream"))
            at = scan_place(reader, key, at, &line->stream);
        else if (TEXT_IS(key, "duration"))
            at = scan_duration(reader, at);
        else if (TEXT_IS(key, "context") && *at == '{')
            at = scan_members(reader, at, &draft->context);
        else if (TEXT_IS(key, "fields") && *at == '{')
            at = scan_members(reader, at, &draft->fields);
        else
            at = scan_rare_member(reader, key, at);
    }
    /* Only a whole line tells an event from an object inside a damaged one. */
    if (at && input->is_lost && at[strspn(at, " \t")] != '\n' && at[strspn(at, " \t")] != '\r' &&
        !(input->window.is_last && !at[strspn(at, " \t")]))
        return json_fail(input, at, "expected the end of the line");
    return at;
}

/* Processes of two traces stay apart, whatever their numbers. */
static bool find_stream(struct jsonl_reader *reader, uint32_t *stream)
{
    struct import *import = reader->import;
    const struct line *line = &reader->line;
    struct buffer *place = &reader->latest_place;
    bool has_clock = line->time_ns != NOT_TOLD;
    size_t start = place->size;
    buffer_append(place, &has_clock, 1);
    pack_name(place, line->stream);
    pack_name(place, line->trace);
    if (place->failed)
        return fail_memory(&import->error);
    bool is_same = place->size == 2 * start && memcmp(place->data, place->data + start, start) == 0;
    memmove(place->data, place->data + start, place->size -= start);
    if (!is_same) {
        const char *name = place->data + 1, *trace = name + strlen(name) + 1;
        void **number = table_slot(&reader->traces, trace, strlen(trace));
        if (!number)
            return fail_memory(&import->error);
        if (!*number)
            *number = (void *)reader->traces.count;
        struct imported_stream like = {*name ? name : import->streams.items->name,
                                       (int64_t)(uintptr_t)*number - 1, has_clock};
        if (!import_find_stream(import, like, &reader->latest_stream))
            return false;
    }
    *stream = reader->latest_stream;
    return true;
}

static bool take_line(struct jsonl_reader *reader)
{
    struct import *import = reader->import;
    const struct line *line = &reader->line;
    struct draft *draft = &import->draft;
    if (line->fault || (!line->has_name && !TEXT_IS(line->loss, "events") &&
                        !TEXT_IS(line->loss, "packets") && !TEXT_IS(line->loss, "damage"))) {
        json_input_reject(reader->input, line->fault ? line->fault
                                                     : "the event that ends here has no \"name\" "
                                                       "that is a string; skipped it");
        return true;
    }
    reader->input->is_lost = false;
    if ((line->has_name || line->time_ns != NOT_TOLD) && !find_stream(reader, &draft->stream))
        return false;
    if (!line->has_name)
        return import_add_loss(import, draft->stream, TEXT_IS(line->loss, "packets"),
                               (uint64_t)MAX(line->count, 0),
                               (struct time_range){line->time_ns, line->end_ns});
    draft->time_ns = line->time_ns == NOT_TOLD ? 0 : line->time_ns;
    if (draft->flags & HAS_DURATION)
        draft->flags &= ~(unsigned)(IS_BEGIN | IS_END);
    float_words_settle(import->float_words, draft->name, &draft->context);
    float_words_settle(import->float_words, draft->name, &draft->fields);
    return import_add(import);
}

/* A line that was skipped lies between its neighbours, so spans across it are doubtful. */
static bool read_lines(struct jsonl_reader *reader)
{
    struct json_input *input = reader->input;
    int64_t latest_ns = NOT_TOLD;
    uint32_t known_gaps = 0;
    for (int next; (next = json_input_peek(input)) != JSON_INPUT_END;) {
        if (next == JSON_INPUT_FAILED)
            return false;
        if (next != '{') {
            /* `jq -s` makes an array of the lines. */
            if (!next || !strchr("[,]", next))
                json_input_report(input, "expected an event in braces");
            json_input_pass_byte(input);
            continue;
        }
        enum json_outcome outcome = json_input_take(input, scan_line, reader);
        uint32_t gaps = input->gaps;
        if (outcome == JSON_FAILED || (outcome == JSON_TAKEN && !take_line(reader)))
            return false;
        int64_t time_ns = reader->line.time_ns;
        if (outcome != JSON_TAKEN || input->is_lost || input->gaps != gaps || time_ns == NOT_TOLD)
            continue;
        if (gaps != known_gaps && latest_ns != NOT_TOLD &&
            !import_add_loss(reader->import, reader->latest_stream, false, 0,
                             (struct time_range){MIN(latest_ns, time_ns), MAX(latest_ns, time_ns)}))
            return false;
        known_gaps = gaps;
        latest_ns = time_ns;
    }
    return true;
}

static bool read_input(struct json_input *input)
{
    struct import *import = input->import;
    struct jsonl_reader reader = {import, .input = input};
    bool is_read = read_lines(&reader);
    table_free(&reader.traces);
    buffer_free(&reader.latest_place);
    return is_read;
}

static bool read_file(struct import *import)
{
    return json_input_read(import, read_input);
}

static bool claims(const struct location *location, bool *failed)
{
    static const char *const keys[] = {"time", "name", "loss", "_elapsed_s", NULL};
    enum {
        EVENT_KEYS = 1 | 2,
        LOSS_KEYS = 1 | 4,
    };
    struct window window = {0};
    unsigned found = 0;
    if (json_input_read_start(&window, location, failed)) {
        const char *first = json_pass_blanks(window.bytes.data);
        found = json_find_keys(first + (*first == '['), keys);
    }
    window_close(&window);
    return found == EVENT_KEYS || found == LOSS_KEYS || found == (EVENT_KEYS | LOSS_KEYS);
}

static bool open_traces(const struct location *locations, size_t count, unsigned threads,
                        trace_list *traces, struct notices *notices)
{
    return import_open(&(struct importer){"jsonl", read_file}, locations, count, threads, traces,
                       notices);
}

const struct source_format jsonl_source = {true, claims, open_traces, .is_foreign = true};
