/* The records of the scheduler's events. All that give a truth fail without memory. */
#include <sched.h>

#include "query/spans/making.h"

enum {
    SYSTICK_EXCEPTION = 15
};

static ALWAYS_INLINE int64_t part_number(const struct making *making, enum meaning_part part)
{
    return making_number(making, making->class->meaning.parts[part]);
}

/* NULL unless it is a text with something in it. */
static ALWAYS_INLINE const struct spur_value *part_text(const struct making *making,
                                                        enum meaning_part part)
{
    const struct spur_value *text = place_value(making->class->meaning.parts[part],
                                                making->event->packet->context, making->frame);
    return text && text->kind == SPUR_KIND_STRING && text->count ? text : NULL;
}

static ALWAYS_INLINE bool find_thread(const struct making *making, enum meaning_part part,
                                      uint32_t *index)
{
    struct owner owner = {making->event->packet->stream, part_number(making, part),
                          part == PART_THREAD && making->class->meaning.kind == MEANS_NAME
                              ? part_number(making, PART_PROCESS)
                              : NO_NUMBER_TOLD,
                          0};
    const struct track *track =
        owner.thread == NO_NUMBER_TOLD ? NULL : tracks_find(&making->maker->finder, &owner);
    *index = track ? track->index : 0;
    return track || owner.thread == NO_NUMBER_TOLD;
}

/* It holds only for the thread that has the number now. */
static bool add_process(const struct making *making, uint32_t thread)
{
    struct owner owner = {making->event->packet->stream, part_number(making, PART_THREAD),
                          part_number(making, PART_PROCESS), 0};
    if (!thread || owner.process <= 0)
        return true;
    const struct track *process = tracks_find_process(making->maker->finder.table, &owner);
    struct span_record *record = making_add(making, RECORD_PROCESS);
    record->track = thread;
    record->scope = process ? process->index : 0;
    return process;
}

static ALWAYS_INLINE bool add_name(const struct making *making, enum meaning_part part,
                                   uint32_t track)
{
    struct record_maker *maker = making->maker;
    const struct spur_value *name = part_text(making, part);
    if (!name || !track)
        return true;
    struct recent_name *recent = &maker->recent_names[track % RECENT_NAMES];
    bool is_same = recent->track == track && recent->size_bytes == name->count &&
                   memcmp(recent->text, name->as.text, name->count) == 0;
    /* A schedule shows only a thread's last name, so once in a batch is enough. */
    if (LIKELY(is_same && recent->batch == maker->batch_count &&
               !maker->folding->classes.rules.tells_threads &&
               making->class->meaning.kind != MEANS_FORK &&
               making->class->meaning.kind != MEANS_NAME))
        return true;
    const char *text =
        is_same ? recent->text : tracks_keep_text(&maker->finder, name->as.text, name->count);
    if (!text)
        return false;
    *recent = (struct recent_name){text, name->count, track, maker->batch_count};
    struct span_record *record = making_add(making, RECORD_NAME);
    record->track = track;
    record->text = text;
    return true;
}

static void fill_switch(const struct making *making, struct span_record *record)
{
    const struct meaning *meaning = &making->class->meaning;
    int64_t priority = part_number(making, PART_PRIORITY);
    record->kind = RECORD_SWITCH;
    record->of_switch.leaving = meaning->kind == MEANS_EXEC
                                    ? LEAVES_DEAD
                                    : (uint8_t)leaving_of(part_number(making, PART_OTHER_STATE));
    record->of_switch.is_of_rtos = meaning->is_of_rtos || meaning->kind == MEANS_SWITCH_IN ||
                                   meaning->kind == MEANS_SWITCH_OUT;
    record->of_switch.urgency =
        priority == NO_NUMBER_TOLD ? 0 : (int16_t)priority * (meaning->is_of_rtos ? 1 : -1);
}

/* Adds the thread that made the event, if the event tells it. */
static ALWAYS_INLINE bool add_maker(const struct making *making, struct span_record *record)
{
    if (making->class->is_inferred)
        return true;
    struct owner owner = owner_of(&making->class->owner, making->event->packet, making->frame);
    const struct track *track = tracks_find(&making->maker->finder, &owner);
    record->scope |= track ? (uint64_t)track->index << 32 : 0;
    return track;
}

static bool fill_wakeup(const struct making *making, struct span_record *record)
{
    const struct meaning *meaning = &making->class->meaning;
    int64_t number = part_number(making, PART_CPU), mode = part_number(making, PART_MODE),
            flags = part_number(making, PART_FLAGS), cause = part_number(making, PART_NUMBER);
    const struct track *cpu =
        number == NO_NUMBER_TOLD ? NULL : making_find_cpu_numbered(making, number);
    record->of_wakeup.cpu = cpu ? cpu->index : 0;
    record->of_wakeup.mode = (uint64_t)mode < EXECUTION_MODES ? (uint8_t)mode
                             : flags != NO_NUMBER_TOLD        ? mode_of_flags((uint64_t)flags)
                                                              : MODE_UNTOLD;
    record->of_wakeup.cause = cause == 1 ? CAUSE_TIMER : cause == 2 ? CAUSE_OTHER : CAUSE_THREAD;
    record->of_wakeup.is_early = meaning->is_early;
    record->of_wakeup.is_of_rtos = meaning->is_of_rtos;
    return (cpu || number == NO_NUMBER_TOLD) && add_maker(making, record);
}

/* Linux's numbers, which have not changed since 2.6.18. */
static enum cause_kind cause_of_softirq(int64_t vector)
{
    return vector == 1 || vector == 8   ? CAUSE_TIMER
           : vector == 2 || vector == 3 ? CAUSE_NETWORK
           : vector == 4                ? CAUSE_DISK
                                        : CAUSE_OTHER;
}

static enum cause_kind cause_of_handler(const char *name)
{
    static const char *const disks[] = {"nvme", "ahci", "ata_", "-req", "scsi", "mmc", "megasas"};
    for (size_t i = 0; i < COUNT_OF(disks); i++)
        if (strstr(name, disks[i]))
            return CAUSE_DISK;
    return strstr(name, "timer") ? CAUSE_TIMER : CAUSE_OTHER;
}

static bool fill_interrupt(const struct making *making, struct span_record *record)
{
    const struct meaning *meaning = &making->class->meaning;
    const struct spur_value *name = part_text(making, PART_HANDLER);
    enum meaning_kind kind = meaning->kind;
    if (name &&
        !(record->text = tracks_keep_text(&making->maker->finder, name->as.text, name->count)))
        return false;
    int64_t number = part_number(making, PART_NUMBER);
    record->name = interrupt_name(
        kind <= MEANS_IRQ_EXIT       ? LEVEL_HARD
        : kind <= MEANS_SOFTIRQ_EXIT ? LEVEL_SOFT
                                     : LEVEL_OTHER,
        kind == MEANS_IRQ_EXIT || kind == MEANS_SOFTIRQ_EXIT || kind == MEANS_INTERRUPT_EXIT
            ? INTERRUPT_EXIT
        : kind == MEANS_SOFTIRQ_ENTRY ? cause_of_softirq(number)
        : name                        ? cause_of_handler(record->text)
        : meaning->is_of_timer || (meaning->is_of_rtos && number == SYSTICK_EXCEPTION)
            ? CAUSE_TIMER
            : CAUSE_OTHER);
    return true;
}

static bool add_for_schedule(const struct making *making, uint32_t cpu, uint32_t thread)
{
    enum meaning_kind kind = making->class->meaning.kind;
    struct span_record *record = making_add(making, kind == MEANS_WAKEUP      ? RECORD_WAKEUP
                                                    : kind == MEANS_MIGRATION ? RECORD_MIGRATION
                                                    : kind == MEANS_EXIT      ? RECORD_EXIT
                                                    : kind == MEANS_CLONE     ? RECORD_CLONE
                                                    : kind == MEANS_DISK_DONE ? RECORD_DISK_DONE
                                                                              : RECORD_INTERRUPT);
    record->track = cpu;
    record->scope = thread;
    switch (record->kind) {
    case RECORD_INTERRUPT:
        return fill_interrupt(making, record);
    case RECORD_CLONE:
        record->name = (part_number(making, PART_NUMBER) & CLONE_THREAD) != 0;
        return add_maker(making, record);
    case RECORD_DISK_DONE:
        return true;
    default:
        return fill_wakeup(making, record);
    }
}

bool making_add_meaning(const struct making *making, struct span_record *pending_switch)
{
    const struct span_rules *rules = &making->maker->folding->classes.rules;
    enum meaning_kind kind = making->class->meaning.kind;
    uint32_t thread, other;
    if (!find_thread(making, PART_THREAD, &thread) ||
        !find_thread(making, PART_OTHER_THREAD, &other))
        return false;
    /* An exec by any but the first thread is like a fork, and a switch to the child. */
    bool changes_number = UNLIKELY(kind == MEANS_EXEC);
    if (changes_number && (!other || other == thread))
        return true;
    making->block->touched = TOUCHES_ALL;
    if ((kind == MEANS_FORK || changes_number) && thread) {
        struct span_record *record = making_add(making, RECORD_FORK);
        record->track = thread;
        record->scope = other;
        making->maker->recent_names[thread % RECENT_NAMES].track = 0;
    }
    if (UNLIKELY(making->class->meaning.parts[PART_PROCESS].type) && !add_process(making, thread))
        return false;
    if ((rules->tells_threads || rules->tells_schedule) &&
        (!add_name(making, PART_THREAD_NAME, thread) || !add_name(making, PART_OTHER_NAME, other)))
        return false;
    bool switches = meaning_is_switch(kind) || changes_number;
    if (!switches && (!rules->tells_schedule || kind == MEANS_FORK || kind == MEANS_NAME))
        return true;
    const struct track *cpu = making_find_cpu(making);
    if (!cpu || !switches)
        return cpu && add_for_schedule(making, cpu->index, thread);
    /* Nothing else may tell the process of a thread that wakes no other. */
    struct place process = making->class->owner.parts[OWNER_PROCESS];
    if (UNLIKELY(process.type && !process.in_packet) &&
        !add_maker(making, &(struct span_record){0}))
        return false;
    *pending_switch = making->like;
    pending_switch->track = cpu->index;
    pending_switch->scope =
        kind == MEANS_SWITCH_OUT ? (uint64_t)thread << 32 : (uint64_t)other << 32 | thread;
    fill_switch(making, pending_switch);
    return true;
}
