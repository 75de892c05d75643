#include "import/trace_events.h"

#include "import/slices.h"
#include "model/formless.h"
#include "model/spelling.h"
#include "model/timeline/timeline.h"

enum {
    /* Few enough that JavaScript keeps such a number exact. */
    SUBSTREAM_BITS = 48
};

/* Arguments */

static ALWAYS_INLINE bool starts_with(struct literal text, const char *prefix)
{
    return text.size > strlen(prefix) && memcmp(text.text, prefix, strlen(prefix)) == 0;
}

static struct literal without(struct literal text, const char *prefix)
{
    return (struct literal){text.text + strlen(prefix), text.size - strlen(prefix)};
}

/* "FILE:LINE FUNCTION", or only a function. */
static void take_source(struct draft *draft, struct literal source)
{
    draft->flags |= HAS_SOURCE;
    draft->function = source;
    for (const char *colon = source.text; (colon = strchr(colon, ':')); colon++) {
        const char *end = colon + 1 + strspn(colon + 1, "0123456789");
        if (end > colon + 1 && (!*end || *end == ' ')) {
            draft->file = (struct literal){source.text, (size_t)(colon - source.text)};
            draft->line = (uint32_t)strtoul(colon + 1, NULL, 10);
            draft->function = text_of(end + (*end == ' '));
            return;
        }
    }
}

/* Returns whether the argument was more than a field. */
static NOINLINE bool take_special(struct trace_events *events, struct literal name)
{
    struct draft *draft = &events->import->draft;
    bool is_thread = TEXT_IS(name, CONTEXT_PREFIX "vtid") || TEXT_IS(name, CONTEXT_PREFIX "tid");
    struct spur_value value = is_thread || *name.text != *CONTEXT_PREFIX
                                  ? draft_peek(&draft->fields)
                                  : plain_value(SPUR_KIND_NULL);
    bool is_text = value.kind == SPUR_KIND_STRING;
    bool is_integer = value.kind == SPUR_KIND_SIGNED || value.kind == SPUR_KIND_UNSIGNED;
    if (is_integer && is_thread) {
        events->has_told_thread = true;
        events->told_thread = value.as.i64;
    } else if (starts_with(name, CONTEXT_PREFIX)) {
        draft_move(&draft->fields, &draft->context);
        draft_name_value(&draft->context, without(name, CONTEXT_PREFIX));
    } else if (is_integer && value.as.u64 <= SYSLOG_DEBUG && TEXT_IS(name, LEVEL_ARGUMENT)) {
        draft->level = (int)value.as.u64;
    } else if (is_integer && TEXT_IS(name, FOLLOWED_ARGUMENT)) {
        import_note_followed(events->import, value.as.i64);
    } else if (is_text && TEXT_IS(name, MESSAGE_ARGUMENT)) {
        draft->message = draft_keep(draft, value.as.text, value.count);
        draft->flags |= HAS_MESSAGE;
    } else if (is_text && TEXT_IS(name, SOURCE_ARGUMENT)) {
        take_source(draft, draft_keep(draft, value.as.text, value.count));
    } else if (is_text && TEXT_IS(name, PHASE_ARGUMENT)) {
        draft->flags |= value.count && *value.as.text == 'e' ? IS_END : IS_BEGIN;
    } else {
        return false;
    }
    draft_drop(&draft->fields);
    return true;
}

void trace_events_name_argument(struct trace_events *events, struct literal name)
{
    struct import *import = events->import;
    struct draft_scope *fields = &import->draft.fields;
    if (!events->is_own_export)
        return draft_name_value(fields, name);
    bool is_context = starts_with(name, CONTEXT_PREFIX),
         is_special = is_context || starts_with(name, EVENT_PREFIX);
    if (UNLIKELY(starts_with(name, FIELD_PREFIX)))
        name = without(name, FIELD_PREFIX);
    if (!fields->values.failed && fields->values.data[fields->named_bytes] == TAG_STRUCT)
        fields->names.failed |=
            !enumerations_take(&import->enumerations, &import->draft, fields,
                               is_context ? without(name, CONTEXT_PREFIX) : name);
    if (LIKELY(!is_special) || !take_special(events, name))
        draft_name_value(fields, name);
}

/* Threads */

void trace_events_describe_thread(struct trace_events *events, uint32_t row, struct literal text)
{
    struct imported_thread *thread = &events->import->threads.items[row];
    if (MAX(thread->thread, thread->process) < FIRST_MADE_UP_ID || !starts_with(text, SCHEDULED_AS))
        return;
    struct literal digits = without(text, SCHEDULED_AS);
    const char *rest = memmem(digits.text, digits.size, OF_NO_PROCESS, strlen(OF_NO_PROCESS));
    int128_t number;
    if (rest) {
        digits.size = (size_t)(rest - digits.text);
        thread->process = NOT_TOLD;
    }
    thread->thread =
        spells_scaled(digits.text, digits.size, 0, &number) ? (int64_t)number : NOT_TOLD;
}

/* Losses */

bool trace_events_name_process(struct trace_events *events, int64_t process, struct literal name)
{
    if (process < FIRST_MADE_UP_ID || !TEXT_IS(name, LOSS_PROCESS_NAME))
        return import_name_process(events->import, process, name);
    events->loss_process = process;
    return true;
}

static bool add_loss(struct trace_events *events, char phase)
{
    struct import *import = events->import;
    const struct draft *draft = &import->draft;
    struct spur_value count;
    if (phase != 'E') {
        events->open_loss.begin_ns = draft->time_ns;
        events->open_loss.of_packets = TEXT_IS(draft->name, LOST_PACKETS_NAME);
        events->open_loss.count =
            draft_find(&draft->fields, "count", &count) && count.kind <= SPUR_KIND_SIGNED
                ? count.as.u64
                : 0;
    }
    if (phase == 'B')
        return true;
    struct time_range times = {
        events->open_loss.begin_ns,
        (int64_t)MIN((int128_t)draft->time_ns + draft->duration_ns, INT64_MAX)};
    return import_add_loss(import, 0, events->open_loss.of_packets, events->open_loss.count,
                           phase == 'X' || phase == 'E' ? times : UNKNOWN_TIMES);
}

/* Events */

/* The same in every run, since it becomes a value. */
static uint64_t add_to_hash(uint64_t hash, struct literal text)
{
    struct spur_value value = plain_value(SPUR_KIND_STRING);
    value.count = (uint32_t)text.size;
    value.as.text = text.size ? text.text : "";
    return hash_word(hash + (uint64_t)owner_number(&value, 0));
}

static uint32_t hash_of(struct literal text)
{
    return text.size ? (uint32_t)hash_bytes(text.text, text.size) | 1 : 0;
}

/* The old phases, in capitals, nest only within one name. */
static uint64_t find_async_track(const struct import *import, const struct trace_event *event)
{
    const struct draft *draft = &import->draft;
    uint64_t hash = event->is_id_local ? (uint64_t)import->threads.items[draft->thread].process : 0;
    hash = add_to_hash(add_to_hash(add_to_hash(hash, event->category), event->id_scope), event->id);
    return (strchr("ben", event->phase) ? hash : add_to_hash(hash, draft->name)) | UINT64_C(1)
                                                                                       << 63;
}

static NOINLINE void add_task(struct draft *draft, uint64_t track, struct literal name)
{
    uint64_t substream = (track ^ track >> SUBSTREAM_BITS) % (UINT64_C(1) << SUBSTREAM_BITS);
    if (draft_find(&draft->context, SUBSTREAM_CONTEXT, &(struct spur_value){0}))
        return;
    if (name.size)
        draft_add_text(&draft->context, TEXT("track"), name);
    draft_add_number(&draft->context, TEXT(SUBSTREAM_CONTEXT), TAG_U64,
                     MAX(substream, UINT64_C(1)));
}

/* So that --pair can tell the two ends, and neither passes for the slice of that name. */
static NOINLINE void name_flow(struct draft *draft, char phase)
{
    const char *name = arena_printf(&draft->arena, "%.*s_flow_%s", (int)draft->name.size,
                                    draft->name.size ? draft->name.text : "",
                                    phase == 's'   ? "start"
                                    : phase == 't' ? "step"
                                                   : "end");
    draft->fields.names.failed |= !name;
    draft->name = name ? text_of(name) : draft->name;
}

static bool add_mark(struct import *import, const struct trace_event *event, uint64_t track,
                     bool is_shared, bool is_end)
{
    /* No row of a thread is that high. */
    uint64_t key = track ? hash_word(track) | UINT64_C(1) << 63 : import->draft.thread;
    return slices_add_mark(
        import, &(struct slice_mark){key, hash_of(import->draft.name), hash_of(event->category),
                                     event->writer, event->gaps, is_end ? SLICE_END : SLICE_BEGIN,
                                     .is_shared = is_shared});
}

bool trace_events_add(struct trace_events *events, const struct trace_event *event)
{
    struct import *import = events->import;
    struct draft *draft = &import->draft;
    int64_t process = import->threads.items[draft->thread].process;
    char phase = event->phase;
    if (UNLIKELY(events->loss_process) && process == events->loss_process)
        return add_loss(events, phase);
    if (events->is_own_export &&
        (phase == 'C' || (TEXT_IS(draft->name, HAND_OVER_NAME) && !draft->duration_ns &&
                          !draft->fields.names.size && !draft->context.names.size)))
        return true;
    if (UNLIKELY(events->has_told_thread) &&
        !import_find_thread(import, process, events->told_thread, &draft->thread))
        return false;
    float_words_settle(import->float_words, draft->name, &draft->context);
    /* An end's fields become its begin's, and it may have no name of its own. */
    if (phase != 'E' && phase != 'e' && phase != 'F')
        float_words_settle(import->float_words, draft->name, &draft->fields);
    if (event->category.size)
        draft_add_text(&draft->context, TEXT("category"), event->category);
    uint64_t track = event->track;
    if (UNLIKELY(event->id.size))
        draft_add_text(&draft->context, TEXT("id"), event->id);
    if (phase == 'b' || phase == 'e' || phase == 'n' || phase == 'S' || phase == 'T' ||
        phase == 'p' || phase == 'F')
        track = event->id.size || !track ? find_async_track(import, event) : track;
    /* Spur's own timelines give each task an ID that no other has. */
    bool is_shared = track != event->track && !events->is_own_export;
    if (UNLIKELY(track) && phase != 'C')
        add_task(draft, track, event->track_name);
    /* Only an instant stands for a record that did not pair. */
    if (phase != 'I')
        draft->flags &= ~(unsigned)(IS_BEGIN | IS_END);
    switch (phase) {
    case 'X':
        if (!event->has_duration)
            return slices_add_unended(import);
        draft->flags |= HAS_DURATION;
        return import_add(import);
    case 'B':
    case 'b':
    case 'S':
        return add_mark(import, event, track, is_shared, false);
    case 'E':
    case 'e':
    case 'F':
        return add_mark(import, event, track, is_shared, true);
    case 'C':
        draft->flags |= IS_COUNTER;
        break;
    case 's':
    case 't':
    case 'f':
        name_flow(draft, phase);
        break;
    case 'i':
    case 'I':
    case 'n':
    case 'R':
        break;
    default:
        draft_add_text(&draft->context, TEXT("ph"), (struct literal){&phase, 1});
    }
    draft->duration_ns = 0;
    return import_add(import);
}
