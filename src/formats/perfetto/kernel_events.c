/* The events of ftrace, with the names that Spur's own recordings of a kernel give them. */
#include "formats/perfetto/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "import/slices.h"
#include "model/place.h"
#include "model/spelling.h"

enum {
    MOST_FIELDS = 7,
    NAME_BYTES = 16, /* of a thread */
};

/* Fields are in the order of their numbers, from 1. One with no name is left out. */
static const struct kernel_event {
    uint32_t number;
    const char *name;
    struct {
        const char *name;
        enum value_tag tag;
    } fields[MOST_FIELDS];
} kernel_events[] = {
#define THREAD(prefix)         \
    {prefix "comm", TAG_TEXT}, \
    {                          \
        prefix "tid", TAG_I32  \
    }
#define WAKEUP                                          \
    {                                                   \
        THREAD(""), {"prio", TAG_I32}, {NULL, TAG_I32}, \
        {                                               \
            "target_cpu", TAG_I32                       \
        }                                               \
    }
    {FTRACE_SWITCH,
     "sched_switch",
     {THREAD("prev_"),
      {"prev_prio", TAG_I32},
      {"prev_state", TAG_I64},
      THREAD("next_"),
      {"next_prio", TAG_I32}}},
    {FTRACE_WAKING, "sched_waking", WAKEUP},
    {17, "sched_wakeup", WAKEUP},
    {114, "sched_wakeup_new", WAKEUP},
    {18, "sched_blocked_reason", {{"tid", TAG_I32}, {"caller", TAG_X64}, {"io_wait", TAG_U32}}},
    {237, "sched_process_exec", {{"filename", TAG_TEXT}, {"tid", TAG_I32}, {"old_tid", TAG_I32}}},
    {238, "sched_process_exit", {THREAD(""), {NULL, TAG_I32}, {"prio", TAG_I32}}},
    {239, "sched_process_fork", {THREAD("parent_"), THREAD("child_")}},
    {240, "sched_process_free", {THREAD(""), {"prio", TAG_I32}}},
    {235,
     "task_newtask",
     {{"pid", TAG_I32}, {"comm", TAG_TEXT}, {"clone_flags", TAG_U64}, {"oom_score_adj", TAG_I32}}},
    {236,
     "task_rename",
     {{"pid", TAG_I32}, {"oldcomm", TAG_TEXT}, {"newcomm", TAG_TEXT}, {"oom_score_adj", TAG_I32}}},
    {24, "irq_softirq_entry", {{"vec", TAG_U32}}},
    {25, "irq_softirq_exit", {{"vec", TAG_U32}}},
    {26, "irq_softirq_raise", {{"vec", TAG_U32}}},
    {36, "irq_handler_entry", {{"irq", TAG_I32}, {"name", TAG_TEXT}}},
    {37, "irq_handler_exit", {{"irq", TAG_I32}, {"ret", TAG_I32}}},
    {11, "power_cpu_frequency", {{"state", TAG_U32}, {"cpu_id", TAG_U32}}},
    {13, "power_cpu_idle", {{"state", TAG_U32}, {"cpu_id", TAG_U32}}},
    {329, "raw_syscalls:sys_enter", {{"id", TAG_I64}}},
    {330, "raw_syscalls:sys_exit", {{"id", TAG_I64}, {"ret", TAG_I64}}},
    {FTRACE_PRINT, "ftrace_print", {{"ip", TAG_X64}, {"buf", TAG_TEXT}}},
};

struct cpu {
    uint32_t number, stream;
    int64_t latest_ns; /* or NOT_TOLD */
    uint32_t gaps;     /* the reader's kernel_gaps, then */
    bool is_after_loss;
    bool follows_drops, has_stored_drops; /* of the kernel's own buffer */
    /* What the latest switch went to, since a compact one does not repeat it. */
    bool knows_runner;
    struct field runner[3];
    char runner_name[NAME_BYTES];
};

struct bundle {
    struct perfetto_reader *reader;
    struct cpu *cpu;
    uint64_t offset_ns; /* to the boot clock */
    struct time_range times;
    int64_t flags; /* ftrace's, of the event at hand; or NOT_TOLD */
};

static struct cpu *find_cpu(struct perfetto_reader *reader, uint32_t number)
{
    void **slot = table_find_pair(&reader->cpus, number, 0);
    if (slot)
        return *slot;
    char name[32];
    snprintf(name, sizeof name, "kernel_%" PRIu32, number);
    struct cpu *cpu = ARENA_NEW(&reader->cpus.keys, struct cpu);
    if (!cpu || !(slot = table_slot_pair(&reader->cpus, number, 0)))
        return (void)fail_memory(&reader->import->error), NULL;
    *cpu = (struct cpu){number, .latest_ns = NOT_TOLD};
    *slot = cpu;
    return import_find_stream(reader->import, (struct imported_stream){name, 0, true}, &cpu->stream)
               ? cpu
               : NULL;
}

/* False if its time is out of range. */
static bool begin_event(struct bundle *bundle, uint64_t reading)
{
    struct perfetto_reader *reader = bundle->reader;
    int64_t time_ns = clocks_convert(reader, NULL, BOOT_CLOCK, reading + bundle->offset_ns);
    trace_events_begin(&reader->events);
    reader->import->draft.time_ns = time_ns;
    reader->skipped_count += time_ns == NOT_TOLD;
    if (time_ns != NOT_TOLD)
        bundle->times = (struct time_range){MIN(bundle->times.begin_ns, time_ns),
                                            MAX(bundle->times.end_ns, time_ns)};
    return time_ns != NOT_TOLD;
}

/* The fields before `first` are not known, and nor is a thread of NOT_TOLD. */
static bool add_event(struct bundle *bundle, const struct kernel_event *event, int64_t thread,
                      const struct field *values, size_t first)
{
    struct import *import = bundle->reader->import;
    struct draft *draft = &import->draft;
    struct cpu *cpu = bundle->cpu;
    draft->name = text_of(event->name);
    draft->stream = cpu->stream;
    draft_add_number(&draft->context, TEXT("cpu_id"), TAG_U32, cpu->number);
    if (bundle->flags != NOT_TOLD)
        draft_add_number(&draft->context, TEXT(FLAGS_CONTEXT), TAG_U32, (uint32_t)bundle->flags);
    for (size_t i = first; i < MOST_FIELDS; i++) {
        enum value_tag tag = event->fields[i].tag;
        uint64_t value = values[i].value;
        if (event->fields[i].name && tag == TAG_TEXT)
            draft_add_text(&draft->fields, text_of(event->fields[i].name), values[i].bytes);
        else if (event->fields[i].name)
            draft_add_number(&draft->fields, text_of(event->fields[i].name), tag,
                             tag == TAG_I32   ? (uint64_t)(int32_t)value
                             : tag == TAG_U32 ? (uint32_t)value
                                              : value);
    }
    if (event->number == FTRACE_SWITCH) {
        struct literal name = values[SWITCH_NEXT - 1].bytes;
        cpu->knows_runner = true;
        memcpy(cpu->runner, &values[SWITCH_NEXT - 1], sizeof cpu->runner);
        cpu->runner->bytes = (struct literal){cpu->runner_name, MIN(name.size, (size_t)NAME_BYTES)};
        if (name.size)
            memcpy(cpu->runner_name, name.text, cpu->runner->bytes.size);
    }
    return (thread == NOT_TOLD || import_find_thread(import, NOT_TOLD, thread, &draft->thread)) &&
           import_add(import);
}

/* Android's marks */

/* Takes the first word off the text, or with is_last its last. Bars part them. */
static struct literal take_word(struct literal *text, bool is_last)
{
    const char *bar =
        is_last ? memrchr(text->text, '|', text->size) : memchr(text->text, '|', text->size);
    struct literal head = {text->text, bar ? (size_t)(bar - text->text) : text->size};
    struct literal tail = {bar ? bar + 1 : text->text, bar ? text->size - head.size - 1 : 0};
    *text = is_last ? head : tail;
    return is_last ? tail : head;
}

/* They read "B|PID|NAME", "E", "C|PID|NAME|VALUE", "S|PID|NAME|ID", "G|PID|TRACK|NAME|ID", and so
 * on. */
static bool is_mark(struct literal text)
{
    return text.size && *text.text && strchr("BECSFINGH", *text.text) &&
           (text.size == 1 ? *text.text == 'E' : text.text[1] == '|');
}

static bool add_mark(struct perfetto_reader *reader, uint32_t thread, struct literal text)
{
    struct import *import = reader->import;
    struct draft *draft = &import->draft;
    struct trace_event event = {*take_word(&text, false).text, .writer = TIMED_WRITER,
                                .gaps = reader->damages, .is_id_local = true};
    struct literal process = take_word(&text, false);
    struct spur_value number;
    uint8_t wide[WIDE_INTEGER_ROOM];
    void **known = table_slot_pair(&reader->atrace_processes, thread, 0);
    if (!known)
        return fail_memory(&import->error);
    /* An end may leave its process out, and in a namespace may give another. */
    if ((!*known || event.phase == 'B') &&
        spells_number(process.text, process.size, &number, wide) &&
        number.kind == SPUR_KIND_UNSIGNED)
        *known = (void *)(uintptr_t)(uint32_t)number.as.u64;
    if (strchr("NGH", event.phase))
        event.track_name = event.id_scope = take_word(&text, false);
    if (strchr("SFGH", event.phase))
        event.id = event.phase == 'H' && !memchr(text.text, '|', text.size)
                       ? text
                       : take_word(&text, true);
    if (event.phase == 'C') {
        struct literal name = take_word(&text, false), value = take_word(&text, false);
        if (spells_number(value.text, value.size, &number, wide))
            pack_spelled(&draft->fields.values, &number);
        else
            pack_text(&draft->fields.values, value);
        draft_name_value(&draft->fields, TEXT("value"));
        text = name;
    }
    draft->name = event.phase == 'E' || event.phase == 'H' ? TEXT("") : text;
    event.phase = event.phase == 'G'   ? 'b'
                  : event.phase == 'H' ? 'e'
                  : event.phase == 'N' ? 'n'
                                       : event.phase;
    return import_find_thread(import, (int64_t)(uintptr_t)*known,
                              event.phase == 'C' ? NOT_TOLD : thread, &draft->thread) &&
           trace_events_add(&reader->events, &event);
}

/* Bundles */

static bool take_event(struct bundle *bundle, struct message message)
{
    struct perfetto_reader *reader = bundle->reader;
    struct field details = {0}, values[MOST_FIELDS] = {0};
    uint64_t reading = 0;
    uint32_t thread = 0;
    bundle->flags = NOT_TOLD;
    FOR_FIELDS (field, message) {
        bundle->flags = field.number == FTRACE_FLAGS ? (uint32_t)field.value : bundle->flags;
        reading = field.number == FTRACE_TIMESTAMP ? field.value : reading;
        thread = field.number == FTRACE_THREAD ? (uint32_t)field.value : thread;
        details = field.type == WIRE_BYTES ? field : details;
    }
    const struct kernel_event *event = kernel_events;
    while (event < kernel_events + COUNT_OF(kernel_events) && event->number != details.number)
        event++;
    if (event == kernel_events + COUNT_OF(kernel_events))
        return import_omit(reader->import, TEXT("other events of ftrace"), 1);
    FOR_FIELDS (field, message_in(message, details.bytes))
        if (field.number <= MOST_FIELDS)
            values[field.number - 1] = field;
    if (reader->is_damaged || !begin_event(bundle, reading))
        return true;
    struct literal *text = &values[PRINT_TEXT - 1].bytes;
    if (event->number != FTRACE_PRINT)
        return add_event(bundle, event, thread, values, 0);
    text->size -= text->size && text->text[text->size - 1] == '\n';
    return is_mark(*text) ? add_mark(reader, thread, *text)
                          : add_event(bundle, event, thread, values, 0);
}

/* Each of its fields is a column. Times count from the one before, and names are in a table. */
static bool take_compact(struct bundle *bundle, struct message compact, const struct literal *names,
                         size_t name_count, bool of_switches)
{
    /* The columns of the time and of the event's fields, by their place among those. */
    static const uint32_t columns[2][1 + MOST_FIELDS] = {{7, 11, 8, 10, 0, 9},
                                                         {1, 0, 0, 0, 2, 6, 3, 4}};
    const struct cpu *cpu = bundle->cpu;
    struct numbers cells[1 + MOST_FIELDS];
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        cells[i] = numbers_of(compact, columns[of_switches][i], false);
    struct numbers all_flags = numbers_of(compact, COMPACT_WAKING_FLAGS, false);
    for (uint64_t reading = 0, step, flags; numbers_next(cells, &step);) {
        bundle->flags =
            !of_switches && numbers_next(&all_flags, &flags) ? (uint32_t)flags : NOT_TOLD;
        struct field values[MOST_FIELDS] = {0},
                     *name = &values[(of_switches ? SWITCH_NEXT : WAKING_THREAD) - 1];
        for (size_t i = 0; i < MOST_FIELDS; i++)
            *compact.is_damaged |=
                columns[of_switches][1 + i] && !numbers_next(&cells[1 + i], &values[i].value);
        if ((*compact.is_damaged |= name->value >= name_count))
            return true;
        name->bytes = names[name->value];
        bool knows_before = of_switches && cpu->knows_runner;
        if (knows_before)
            memcpy(values, cpu->runner, sizeof cpu->runner);
        if (begin_event(bundle, reading += step) &&
            !add_event(bundle, &kernel_events[!of_switches],
                       knows_before ? (int32_t)values[SWITCH_BEFORE].value : NOT_TOLD, values,
                       of_switches && !knows_before ? SWITCH_STATE - 1 : 0))
            return false;
    }
    return true;
}

static bool take_compacts(struct bundle *bundle, struct message compact)
{
    VECTOR(struct literal) names = {0};
    bool sound = true;
    FOR_FIELDS (field, compact)
        sound = sound && (field.number != COMPACT_NAMES || VECTOR_PUSH(&names, field.bytes) ||
                          fail_memory(&bundle->reader->import->error));
    sound = sound && take_compact(bundle, compact, names.items, names.count, true) &&
            take_compact(bundle, compact, names.items, names.count, false);
    VECTOR_FREE(&names);
    return sound;
}

bool kernel_events_take(struct perfetto_reader *reader, struct message message)
{
    struct import *import = reader->import;
    struct bundle bundle = {reader, .times = {INT64_MAX, INT64_MIN}};
    uint64_t number = 0;
    bool follows_loss = false;
    FOR_FIELDS (field, message) {
        number = field.number == BUNDLE_CPU ? field.value : number;
        follows_loss |= field.number == BUNDLE_FOLLOWS_LOSS && field.value;
        bundle.offset_ns += field.number == BUNDLE_BOOT_TIME  ? field.value
                            : field.number == BUNDLE_OWN_TIME ? -field.value
                                                              : 0;
    }
    /* Spur's own export has each of these as an instant too, with all its fields. */
    if ((reader->is_damaged |= number >= MOST_CPUS) || reader->events.is_own_export)
        return true;
    struct cpu *cpu = bundle.cpu = find_cpu(reader, (uint32_t)number);
    if (!cpu)
        return false;
    cpu->is_after_loss |=
        follows_loss || (cpu->latest_ns != NOT_TOLD && cpu->gaps != reader->kernel_gaps);
    cpu->follows_drops |= follows_loss;
    cpu->gaps = reader->kernel_gaps;
    cpu->knows_runner &= !cpu->is_after_loss;
    FOR_FIELDS (field, message) {
        struct message inner = message_in(message, field.bytes);
        if (field.number == BUNDLE_EVENT
                ? !take_event(&bundle, inner)
                : field.number == BUNDLE_COMPACT && !take_compacts(&bundle, inner))
            return false;
    }
    if (bundle.times.begin_ns > bundle.times.end_ns)
        return true;
    struct time_range gap = {cpu->latest_ns == NOT_TOLD ? bundle.times.begin_ns : cpu->latest_ns,
                             bundle.times.begin_ns};
    bool is_after_loss = cpu->is_after_loss;
    cpu->is_after_loss = false;
    cpu->has_stored_drops = cpu->follows_drops;
    cpu->latest_ns = bundle.times.end_ns;
    return !is_after_loss ||
           (import_add_loss(import, cpu->stream, false, 0, gap) && slices_add_gap(import, gap));
}

/* Statistics */

/* The kernel's counters may be older than the trace, so only their rise is a loss. */
struct cpu_drops {
    uint64_t cpu;
    uint64_t at_start, rise;
};

static bool take_cpu_stats(struct perfetto_reader *reader, uint64_t phase, struct message stats)
{
    uint64_t cpu = message_find(stats, CPU_STATS_CPU).value;
    uint64_t count = message_find(stats, CPU_STATS_OVERRUN).value +
                     message_find(stats, CPU_STATS_COMMIT_OVERRUN).value +
                     message_find(stats, CPU_STATS_DROPPED).value;
    if ((reader->is_damaged |= cpu >= MOST_CPUS))
        return true;
    void **slot = table_find_pair(&reader->cpu_drops, cpu, 0);
    struct cpu_drops *drops = slot ? *slot : NULL;
    if (drops && phase == STATS_AT_END && count > drops->at_start)
        drops->rise = MAX(drops->rise, count - drops->at_start);
    if (phase != STATS_AT_START)
        return true;
    if (!drops && (!(drops = ARENA_NEW(&reader->cpu_drops.keys, struct cpu_drops)) ||
                   !(slot = table_slot_pair(&reader->cpu_drops, cpu, 0))))
        return fail_memory(&reader->import->error);
    drops->cpu = cpu;
    drops->at_start = count;
    *slot = drops;
    return true;
}

bool kernel_events_take_stats(struct perfetto_reader *reader, struct message stats)
{
    uint64_t phase = message_find(stats, FTRACE_STATS_PHASE).value;
    FOR_FIELDS (field, stats)
        if (field.number == FTRACE_STATS_CPUS &&
            !take_cpu_stats(reader, phase, message_in(stats, field.bytes)))
            return false;
    return true;
}

bool kernel_events_finish(struct perfetto_reader *reader)
{
    uint64_t count = 0;
    size_t at = 0;
    for (void **slot; (slot = table_next(&reader->cpu_drops, &at));) {
        const struct cpu_drops *drops = *slot;
        void **cpu = table_find_pair(&reader->cpus, drops->cpu, 0);
        if (!cpu || !((const struct cpu *)*cpu)->has_stored_drops)
            count += drops->rise;
    }
    return !count || import_add_loss(reader->import, 0, false, count, UNKNOWN_TIMES);
}
