/* Reads Chrome's Trace Event Format: an array of events, alone or as "traceEvents" of an object. */
#include "formats/chrome/chrome.h"

#include "import/json_input.h"
#include "import/trace_events.h"
#include "model/spelling.h"
#include "model/timeline/timeline.h"

/* A process or a thread, which some writers give as a name. */
struct owner_id {
    int64_t number;
    struct literal name;
};

struct chrome_reader {
    struct import *import;
    struct json_input *input;
    struct trace_events events;
    struct table numbers; /* for such names */
    int64_t cpu_process;  /* of Spur's own export; or 0 */
    bool has_events, has_origin;
    int64_t shift_ns; /* of an export that was joined to another */
    /* Of the latest event. */
    struct trace_event event;
    struct owner_id process, thread;
    struct literal phase;
    /* Of the latest member of the outer object. */
    struct literal key, value;
    bool is_number;
};

/* Scanning an event */

static ALWAYS_INLINE const char *scan_owner(struct json_input *input, const char *at,
                                            struct owner_id *id)
{
    const char *end = json_scan_scaled(input, at, 0, &id->number);
    return LIKELY(id->number != NOT_TOLD) || !end ? end : json_scan_as_text(input, at, &id->name);
}

static const char *scan_arguments(struct chrome_reader *reader, const char *at)
{
    struct json_input *input = reader->input;
    struct draft_scope *fields = &reader->import->draft.fields;
    if (UNLIKELY(*at != '{')) {
        const char *end = json_scan_value(input, at, *at == 'n' ? NULL : &fields->values);
        if (end && *at != 'n')
            draft_name_value(fields, TEXT("args"));
        return end;
    }
    struct literal key;
    for (bool is_first = true; json_next_member(input, &at, is_first, &key); is_first = false)
        if ((at = json_scan_value(input, at, &fields->values)))
            trace_events_name_argument(&reader->events, key);
    return at;
}

static const char *scan_scoped_id(struct chrome_reader *reader, const char *at)
{
    struct literal key;
    if (*at != '{')
        return json_scan_value(reader->input, at, NULL);
    for (bool is_first = true; json_next_member(reader->input, &at, is_first, &key);
         is_first = false) {
        reader->event.is_id_local = TEXT_IS(key, "local");
        at = json_scan_as_text(reader->input, at, &reader->event.id);
    }
    return at;
}

/* Nothing is lost: a member that has no other meaning is a context. */
static NOINLINE const char *scan_rare_member(struct chrome_reader *reader, struct literal key,
                                             const char *at)
{
    struct json_input *input = reader->input;
    struct draft_scope *context = &reader->import->draft.context;
    if (TEXT_IS(key, "id"))
        return json_scan_as_text(input, at, &reader->event.id);
    if (TEXT_IS(key, "id2"))
        return scan_scoped_id(reader, at);
    if (TEXT_IS(key, "scope"))
        return json_scan_as_text(input, at, &reader->event.id_scope);
    /* These only say how to draw it. */
    if (TEXT_IS(key, "s") || TEXT_IS(key, "bp") || TEXT_IS(key, "cname"))
        return json_scan_value(input, at, NULL);
    if (TEXT_IS(key, "tts") || TEXT_IS(key, "tdur")) {
        int64_t time_ns;
        if ((at = json_scan_scaled(input, at, 3, &time_ns)) && time_ns != NOT_TOLD)
            draft_add_number(context, key.size == 3 ? TEXT("thread_time") : TEXT("thread_duration"),
                             TAG_I64, (uint64_t)time_ns);
        return at;
    }
    if ((at = json_scan_value(input, at, &context->values)))
        draft_name_value(context, key);
    return at;
}

static const char *scan_event(void *context, const char *at)
{
    struct chrome_reader *reader = context;
    struct json_input *input = reader->input;
    struct draft *draft = &reader->import->draft;
    trace_events_begin(&reader->events);
    trace_event_clear(&reader->event);
    reader->event.gaps = input->gaps;
    reader->process.number = reader->thread.number = NOT_TOLD;
    reader->process.name.size = reader->thread.name.size = reader->phase.size = 0;
    draft->time_ns = NOT_TOLD;
    int64_t duration_ns = NOT_TOLD;
    struct literal key;
    for (bool is_first = true; json_next_member(input, &at, is_first, &key); is_first = false) {
        if (TEXT_IS(key, "ph"))
            at = json_scan_text(input, at, &reader->phase);
        else if (TEXT_IS(key, "ts"))
            at = json_scan_scaled(input, at, 3, &draft->time_ns);
        else if (TEXT_IS(key, "pid"))
            at = scan_owner(input, at, &reader->process);
        else if (TEXT_IS(key, "tid"))
            at = scan_owner(input, at, &reader->thread);
        else if (TEXT_IS(key, "dur"))
            at = json_scan_scaled(input, at, 3, &duration_ns);
        else if (TEXT_IS(key, "cat"))
            at = json_scan_as_text(input, at, &reader->event.category);
        else if (TEXT_IS(key, "name"))
            at = json_scan_as_text(input, at, &draft->name);
        else if (TEXT_IS(key, "args"))
            at = scan_arguments(reader, at);
        else
            at = scan_rare_member(reader, key, at);
    }
    reader->event.has_duration = duration_ns >= 0;
    draft->duration_ns = (uint64_t)MAX(duration_ns, 0);
    return at;
}

/* Taking an event */

static NOINLINE bool number_name(struct chrome_reader *reader, struct owner_id *id)
{
    id->number = 0;
    if (!id->name.size)
        return true;
    void **slot = table_slot(&reader->numbers, id->name.text, id->name.size);
    if (!slot)
        return fail_memory(&reader->import->error);
    if (!*slot)
        *slot = (void *)reader->numbers.count;
    id->number = FIRST_NUMBER_FOR_NAME + (int64_t)(uintptr_t)*slot;
    return true;
}

static bool find_thread(struct chrome_reader *reader)
{
    struct import *import = reader->import;
    struct owner_id *process = &reader->process, *thread = &reader->thread;
    if ((UNLIKELY(process->number == NOT_TOLD) && !number_name(reader, process)) ||
        (UNLIKELY(thread->number == NOT_TOLD) && !number_name(reader, thread)))
        return false;
    size_t known = import->threads.count;
    /* A counter is its whole process's. */
    if (!import_find_thread(import, process->number,
                            reader->event.phase == 'C' ? NOT_TOLD : thread->number,
                            &import->draft.thread))
        return false;
    return LIKELY(import->threads.count == known) ||
           (import_name_process(import, process->number, process->name) &&
            import_name_thread(import, import->draft.thread, thread->name));
}

static void take_origin(struct chrome_reader *reader, int64_t origin_ns)
{
    if (!reader->has_origin)
        reader->import->origin_ns = origin_ns;
    reader->has_origin = true;
    reader->shift_ns = (int64_t)((uint64_t)origin_ns - (uint64_t)reader->import->origin_ns);
}

/* The other kinds only say how to lay tracks out. */
static bool take_metadata(struct chrome_reader *reader)
{
    struct import *import = reader->import;
    const struct draft *draft = &import->draft;
    struct spur_value value;
    reader->events.is_own_export |= TEXT_IS(reader->event.category, CHROME_OWN_CATEGORY) &&
                                    TEXT_IS(draft->name, "process_sort_index");
    import->tells_of_drops |= TEXT_IS(draft->name, "trace_buffer_overflowed");
    int128_t origin_ns;
    if (reader->events.is_own_export && draft_find(&draft->fields, CHROME_ORIGIN_KEY, &value) &&
        value.kind == SPUR_KIND_STRING && spells_scaled(value.as.text, value.count, 0, &origin_ns))
        take_origin(reader, (int64_t)origin_ns);
    if (draft_find(&draft->fields, "description", &value) && value.kind == SPUR_KIND_STRING)
        trace_events_describe_thread(&reader->events, draft->thread,
                                     (struct literal){value.as.text, value.count});
    if (!draft_find(&draft->fields, "name", &value) || value.kind != SPUR_KIND_STRING)
        return true;
    struct literal name = {value.as.text, value.count};
    if (TEXT_IS(draft->name, "thread_name"))
        return import_name_thread(import, draft->thread, name);
    if (!TEXT_IS(draft->name, "process_name"))
        return true;
    if (reader->events.is_own_export && reader->process.number >= FIRST_MADE_UP_ID &&
        TEXT_IS(name, CPU_PROCESS_NAME))
        reader->cpu_process = reader->process.number;
    return trace_events_name_process(&reader->events, reader->process.number, name);
}

static bool take_event(struct chrome_reader *reader)
{
    struct draft *draft = &reader->import->draft;
    struct json_input *input = reader->input;
    reader->event.phase = reader->phase.size ? *reader->phase.text : '\0';
    if (UNLIKELY(!reader->event.phase)) {
        /* Some writers end the array with {}, to be rid of the last comma. */
        if (draft->name.size || draft->time_ns != NOT_TOLD || draft->context.names.size ||
            draft->fields.names.size)
            json_input_reject(input, "the event that ends here has no phase \"ph\"; skipped it");
        return true;
    }
    if (UNLIKELY(draft->time_ns == NOT_TOLD) && reader->event.phase != 'M') {
        json_input_reject(input, "the event that ends here has no time \"ts\", or one out of "
                                 "range; skipped it");
        return true;
    }
    input->is_lost = false;
    draft->time_ns = (int64_t)((uint64_t)draft->time_ns + (uint64_t)reader->shift_ns);
    if (!find_thread(reader))
        return false;
    if (UNLIKELY(reader->event.phase == 'M'))
        return take_metadata(reader);
    return (UNLIKELY(reader->cpu_process) && reader->process.number == reader->cpu_process) ||
           trace_events_add(&reader->events, &reader->event);
}

/* The array of events */

enum array_end {
    ARRAY_CLOSED,
    ARRAY_LEFT_OPEN,
    ARRAY_FAILED,
};

/* Commas may be missing or left over, as they are where a program appends its events. */
static enum array_end read_events(struct chrome_reader *reader)
{
    struct json_input *input = reader->input;
    reader->has_events = true;
    for (int next; (next = json_input_peek(input)) != JSON_INPUT_END;) {
        if (next == JSON_INPUT_FAILED)
            return ARRAY_FAILED;
        if (next == '{') {
            enum json_outcome outcome = json_input_take(input, scan_event, reader);
            if (outcome == JSON_FAILED || (outcome == JSON_TAKEN && !take_event(reader)))
                return ARRAY_FAILED;
            continue;
        }
        if (UNLIKELY(next != ',' && next != ']'))
            json_input_report(input, "expected an event in braces");
        json_input_pass_byte(input);
        if (next == ']' && !input->is_lost)
            return ARRAY_CLOSED;
    }
    return ARRAY_LEFT_OPEN;
}

/* The object around it */

static const char *scan_key(void *context, const char *at)
{
    struct chrome_reader *reader = context;
    draft_clear(&reader->import->draft);
    if ((at = json_scan_key(reader->input, at, &reader->key)))
        reader->key = draft_keep(&reader->import->draft, reader->key.text, reader->key.size);
    return at;
}

static const char *scan_any(void *context, const char *at)
{
    struct chrome_reader *reader = context;
    reader->is_number = *at != '"';
    const char *end = json_scan_as_text(reader->input, at, &reader->value);
    reader->value.size *= *at != '{' && *at != '[';
    return end;
}

/* Among the statistics that Perfetto puts in the JSON that it makes for Chromium. */
static bool counts_drops(struct literal key)
{
    return TEXT_IS(key, "chunks_overwritten") || TEXT_IS(key, "chunks_discarded") ||
           TEXT_IS(key, "trace_writer_packet_loss") || TEXT_IS(key, "patches_failed") ||
           TEXT_IS(key, "abi_violations") || TEXT_IS(key, "ftrace_cpu_overrun_delta") ||
           TEXT_IS(key, "ftrace_cpu_dropped_events_delta") ||
           TEXT_IS(key, "ftrace_cpu_has_data_loss");
}

/* The value has been checked, which bounds its depth. Arrays have an item for each buffer or CPU.
 */
static const char *scan_statistic(struct json_input *input, const char *at, bool is_of_drops)
{
    struct literal key;
    int64_t count;
    if (*at == '{') {
        for (bool is_first = true; json_next_member(input, &at, is_first, &key); is_first = false)
            at = scan_statistic(input, at, counts_drops(key));
    } else if (*at == '[') {
        for (at++; at && *(at = json_pass_blanks(at)) != ']';)
            at = *at == ',' ? at + 1 : scan_statistic(input, at, is_of_drops);
        at = at ? at + 1 : NULL;
    } else if ((at = json_scan_scaled(input, at, 0, &count))) {
        input->import->tells_of_drops |= is_of_drops && count > 0;
    }
    return at;
}

static const char *scan_description(void *context, const char *at)
{
    struct chrome_reader *reader = context;
    const char *end = scan_any(reader, at);
    return end && TEXT_IS(reader->key, "trace_processor_stats")
               ? scan_statistic(reader->input, at, false)
               : end;
}

static bool describe(struct chrome_reader *reader)
{
    enum {
        LONGEST_ENTRY_BYTES = 1024
    };
    struct literal value = reader->value;
    int128_t number;
    bool is_integer = value.size && value.size <= 20 && !memchr(value.text, '.', value.size) &&
                      spells_scaled(value.text, value.size, 0, &number) && number > INT64_MIN &&
                      number <= INT64_MAX;
    if (is_integer && TEXT_IS(reader->key, CHROME_ORIGIN_KEY)) {
        if (!reader->has_origin)
            take_origin(reader, (int64_t)number);
        return true;
    }
    if (value.size > LONGEST_ENTRY_BYTES ||
        (value.size && TEXT_IS(reader->key, "systemTraceEvents")))
        return import_omit(reader->import, reader->key, 1);
    return !value.size || TEXT_IS(reader->key, "displayTimeUnit") ||
           import_describe(reader->import, reader->key.text, value,
                           is_integer && reader->is_number &&
                               strspn(value.text, "-0123456789") >= value.size);
}

/* It goes item by item, since the whole may be larger than a window can grow. */
static enum json_outcome pass_items(struct chrome_reader *reader, bool is_object)
{
    struct json_input *input = reader->input;
    char name[64] = "";
    memcpy(name, reader->key.text, MIN(reader->key.size, sizeof name - 1));
    bool describes = is_object && (strcmp(name, "otherData") == 0 || strcmp(name, "metadata") == 0);
    bool is_of_viztracer = is_object && strcmp(name, "viztracer_metadata") == 0;
    enum json_outcome outcome = JSON_TAKEN;
    uint64_t count = 0;
    json_input_pass_byte(input);
    for (int next; outcome == JSON_TAKEN && (next = json_input_peek(input)) >= 0;) {
        if (next == ',' || next == (is_object ? '}' : ']')) {
            json_input_pass_byte(input);
            if (next != ',')
                break;
            continue;
        }
        count++;
        if (is_object && (outcome = json_input_take(input, scan_key, reader)) != JSON_TAKEN)
            break;
        if (!is_object)
            draft_clear(&reader->import->draft);
        outcome = json_input_peek(input) == JSON_INPUT_FAILED
                      ? JSON_FAILED
                      : json_input_take(input, describes ? scan_description : scan_any, reader);
        reader->import->tells_of_drops |= outcome == JSON_TAKEN && is_of_viztracer &&
                                          TEXT_IS(reader->key, "overflow") &&
                                          TEXT_IS(reader->value, "true");
        if (outcome == JSON_TAKEN && describes && !describe(reader))
            return JSON_FAILED;
    }
    bool holds_events = strcmp(name, "samples") == 0 || strcmp(name, "stackFrames") == 0;
    return count && holds_events && !import_omit(reader->import, text_of(name), count) ? JSON_FAILED
                                                                                       : outcome;
}

static enum json_outcome read_member(struct chrome_reader *reader)
{
    struct json_input *input = reader->input;
    enum json_outcome outcome = json_input_take(input, scan_key, reader);
    int next = outcome == JSON_TAKEN ? json_input_peek(input) : JSON_INPUT_END;
    if (next < 0)
        return next == JSON_INPUT_FAILED ? JSON_FAILED : outcome;
    if (next == '[' && TEXT_IS(reader->key, "traceEvents")) {
        json_input_pass_byte(input);
        return read_events(reader) == ARRAY_FAILED ? JSON_FAILED : JSON_TAKEN;
    }
    if (next == '[' || next == '{')
        return pass_items(reader, next == '{');
    outcome = json_input_take(input, scan_any, reader);
    return outcome == JSON_TAKEN && !describe(reader) ? JSON_FAILED : outcome;
}

/* After a fault, all that is left is searched for events. */
static bool read_object(struct chrome_reader *reader)
{
    struct json_input *input = reader->input;
    json_input_pass_byte(input);
    for (int next; (next = json_input_peek(input)) != JSON_INPUT_END;) {
        if (next == ',' || next == '}') {
            json_input_pass_byte(input);
            if (next == '}')
                return true;
            continue;
        }
        enum json_outcome outcome = next == JSON_INPUT_FAILED ? JSON_FAILED : read_member(reader);
        if (outcome != JSON_TAKEN)
            return outcome != JSON_FAILED && read_events(reader) != ARRAY_FAILED;
    }
    json_input_report(input, "the file ends before its closing '}', so it was cut short");
    return true;
}

static const char *const telling_keys[] = {"ph", "traceEvents", "_elapsed_s", "time", "ts", NULL};

enum {
    HAS_PHASE = 1,
    HAS_EVENTS = 2,
    IS_MODMED = 4,
    HAS_TIME = 8, /* as JSON lines have it */
    HAS_OWN_TIME = 16,
};

/* Files that were joined end to end read as one. */
static bool read_all(struct chrome_reader *reader)
{
    struct json_input *input = reader->input;
    for (int next; (next = json_input_peek(input)) != JSON_INPUT_END;) {
        if (next == JSON_INPUT_FAILED)
            return false;
        const char *at = input->window.bytes.data + input->window.at;
        bool is_outer = next == '{' &&
                        (json_find_keys(at, telling_keys) & (HAS_PHASE | HAS_EVENTS)) != HAS_PHASE;
        if (next == '[')
            json_input_pass_byte(input);
        if (is_outer ? !read_object(reader) : read_events(reader) == ARRAY_FAILED)
            return false;
    }
    return reader->has_events || input->gaps ||
           fail(&reader->import->error, SPUR_EINVALID,
                "%s: it has no \"traceEvents\", so it is not in Chrome's format",
                reader->import->path);
}

static bool read_input(struct json_input *input)
{
    struct import *import = input->import;
    struct chrome_reader reader = {import, .input = input, .events = {.import = import}};
    bool is_read = read_all(&reader);
    table_free(&reader.numbers);
    return is_read;
}

static bool read_file(struct import *import)
{
    return json_input_read(import, read_input);
}

static bool claims(const struct location *location, bool *failed)
{
    struct window window = {0};
    unsigned keys = 0;
    if (json_input_read_start(&window, location, failed)) {
        const char *first = json_pass_blanks(window.bytes.data);
        /* An array may start with {}, or with an event that lacks its phase. */
        for (int tries = 0;
             first && tries < (*first == '{' && !tries ? 1 : 3) && !(keys & ~HAS_OWN_TIME);
             tries++) {
            first += tries || *first == '[';
            keys = json_find_keys(first, telling_keys);
            first = json_scan_value(&(struct json_input){0}, first, NULL);
            first = first && *(first = json_pass_blanks(first)) == ',' ? first : NULL;
        }
    }
    window_close(&window);
    return !(keys & IS_MODMED) &&
           (keys & HAS_EVENTS || (keys & HAS_PHASE && (keys & HAS_OWN_TIME || !(keys & HAS_TIME))));
}

static bool open_traces(const struct location *locations, size_t count, unsigned threads,
                        trace_list *traces, struct notices *notices)
{
    return import_open(&(struct importer){"chrome", read_file}, locations, count, threads, traces,
                       notices);
}

const struct source_format chrome_source = {true, claims, open_traces, .is_foreign = true};
