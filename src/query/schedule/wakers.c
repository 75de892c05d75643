#include "query/schedule/schedule.h"

enum {
    /* Without the interrupts' own events, a wake-up this soon after a request's end is its doing.
     */
    SOON_NS = 100000
};

static ALWAYS_INLINE void heed_gaps(struct cpu_context *context, const struct paired_stream *stream)
{
    context->stream = context->stream ? context->stream : stream;
    if (UNLIKELY(context->gap_count != context->stream->gap_count))
        *context = (struct cpu_context){context->stream, .gap_count = context->stream->gap_count};
}

static void survey_classes(struct wakers *wakers, const struct trace *trace)
{
    if (trace == wakers->latest_trace)
        return;
    wakers->latest_trace = trace;
    wakers->has_soft_exits = wakers->has_handlers = false;
    for (size_t i = 0; i < trace->class_count; i++) {
        enum meaning_kind kind = meaning_of(trace->classes[i]).kind;
        wakers->has_soft_exits |= kind == MEANS_SOFTIRQ_EXIT;
        wakers->has_handlers |= kind == MEANS_IRQ_ENTRY;
    }
}

bool wakers_see_soft_exits(struct wakers *wakers, const struct trace *trace)
{
    survey_classes(wakers, trace);
    return wakers->has_soft_exits;
}

/* Each kind that is not recorded would pass for the thread that it has interrupted. */
static bool sees_all_interrupts(struct wakers *wakers, const struct trace *trace)
{
    return wakers->has_timers && wakers_see_soft_exits(wakers, trace) && wakers->has_handlers;
}

void wakers_take(struct wakers *wakers, struct cpu_context *context,
                 const struct paired_stream *stream, const struct span_record *record)
{
    heed_gaps(context, stream);
    if (record->kind == RECORD_DISK_DONE) {
        context->has_ended_request = true;
        context->request_ns = record->time_ns;
        return;
    }
    enum interrupt_level level = record->name >> 8;
    unsigned cause = record->name & 0xFF;
    wakers->has_interrupts = true;
    wakers->has_timers |= cause == CAUSE_TIMER && level != LEVEL_SOFT;
    context->has_ended_request = false;
    if (cause == INTERRUPT_EXIT) {
        uint32_t depth = context->depth;
        while (depth && context->interrupts[depth - 1].level != level)
            depth--;
        context->depth = depth ? depth - 1 : context->depth;
        return;
    }
    context->device_ns =
        level == LEVEL_HARD && cause != CAUSE_TIMER ? record->time_ns : context->device_ns;
    cpu_context_enter(context, level, cause, record->text);
}

/* The kernel's threads that finish what a disk has done. */
static bool serves_disks(const char *name)
{
    static const char *const prefixes[] = {"kworker/", "jbd2/", "ksoftirqd/", "irq/", "xfs",
                                           "btrfs",    "f2fs",  "dmcrypt",    "loop", "md"};
    for (size_t i = 0; name && i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void find_interrupt(const struct cpu_context *context, const struct span_record *record,
                           const struct scheduled_thread *woken, struct wake_source *source)
{
    uint32_t depth = context->depth, mode = record->of_wakeup.mode;
    /* One that has no events of its own has interrupted a soft one. */
    if (depth && (mode == EXECUTION_HARDIRQ || mode == EXECUTION_NMI) &&
        context->interrupts[depth - 1].level == LEVEL_SOFT)
        depth = 0;
    source->is_interrupt = source->is_sure = true;
    source->kind = depth ? context->interrupts[depth - 1].cause : CAUSE_OTHER;
    source->handler = depth ? context->interrupts[depth - 1].handler : NULL;
    if (source->kind == CAUSE_OTHER && context->has_ended_request &&
        (depth || (woken->is_uninterruptible && source->time_ns - context->request_ns < SOON_NS)))
        source->kind = CAUSE_DISK;
}

void wakers_find(struct schedule *schedule, const struct pairing *pairing,
                 const struct paired_stream *stream, const struct span_record *record,
                 uint32_t maker, struct scheduled_thread *woken)
{
    struct scheduled_cpu *cpu = &schedule->cpus.items[record->track];
    struct cpu_context *context = &cpu->context;
    heed_gaps(context, stream);
    uint32_t mode = record->of_wakeup.mode, running = context->has_switched ? cpu->thread : 0,
             index = maker ? maker : running;
    const struct track *track =
        index ? tracks_get(&pairing->request->folding->tracks, index) : NULL;
    const struct scheduled_thread *waker = &schedule->threads.items[index];
    bool waker_has_disk_news =
        waker->source.kind == CAUSE_DISK && waker->source.time_ns >= woken->since_ns;
    /* In place, since a wide copy of what was just stored is slow. */
    struct wake_source *source = &woken->source;
    *source = (struct wake_source){.time_ns = record->time_ns, .kind = CAUSE_UNKNOWN};
    bool is_idle = track && (waker->is_idle ||
                             (track->number == IDLE_THREAD && !record->of_wakeup.is_of_rtos));
    /* Firmware gives each interrupt a thread's number. */
    bool is_interrupt = is_idle ||
                        (mode != MODE_UNTOLD ? mode != EXECUTION_THREAD : context->depth) ||
                        (record->of_wakeup.is_of_rtos && running && index != running);
    if (record->of_wakeup.cause != CAUSE_THREAD) {
        source->kind = record->of_wakeup.cause;
        source->is_interrupt = source->is_sure = true;
    } else if (is_interrupt) {
        find_interrupt(context, record, woken, source);
        source->thread =
            source->kind == CAUSE_NETWORK && context->depth == 1 && !is_idle ? index : 0;
        source->calm_ns = context->device_ns;
    } else if (track && woken->is_uninterruptible &&
               (context->has_ended_request || waker_has_disk_news) &&
               serves_disks(track_name_at(track, record->time_ns))) {
        source->kind = CAUSE_DISK;
        source->is_sure = true;
    } else if (track) {
        struct wakers *wakers = &schedule->wakers;
        source->kind = CAUSE_THREAD;
        source->thread = index;
        /* The second event of a wake-up may come from an interrupt that another CPU has sent. */
        source->is_sure =
            mode != MODE_UNTOLD ||
            (record->of_wakeup.is_of_rtos
                 ? maker || wakers->has_interrupts
                 : sees_all_interrupts(wakers, stream->stream->trace) &&
                       (record->of_wakeup.is_early || record->of_wakeup.cpu != record->track));
    }
}
