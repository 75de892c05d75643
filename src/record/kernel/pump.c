#include "record/kernel/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <kbuffer.h>
#include <tracefs.h>
#include <unistd.h>

#include "record/kernel/outlet.h"

enum {
    /* About a packet, which is then written while it is still in the cache. */
    PAGES_A_TURN = 64
};

struct pump_cpu {
    int number;
    int fd;
    bool is_absent; /* it has never been online, so it has no buffer */
    struct kbuffer *reader;
    const char *record; /* the next in the page, or NULL */
    unsigned long long time_ns;
    uint64_t overrun; /* how much of the kernel's count has been reported */
    struct outlet outlets[MOST_GROUPS];
    _Alignas(uint64_t) char page[];
};

/* Opening */

static bool open_cpu(struct pump *pump, int number, int fd, struct spur_error *error)
{
    struct pump_cpu *cpu = calloc(1, sizeof *cpu + pump->page_bytes);
    if (!cpu || !VECTOR_PUSH(&pump->cpus, cpu)) {
        free(cpu);
        spur_close(fd);
        return fail_memory(error);
    }
    cpu->number = number;
    cpu->fd = fd;
    /* Before 1.7, libtraceevent has no names for the host's own size and order. */
    cpu->reader = kbuffer_alloc(sizeof(long) == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
                                __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? KBUFFER_ENDIAN_BIG
                                                                       : KBUFFER_ENDIAN_LITTLE);
    if (!cpu->reader)
        return fail_memory(error);
    struct recorder *recorder = pump->catalog->recorder;
    for (uint32_t group = 0; group < recorder->session.settings.group_count; group++)
        if (!outlet_open(&cpu->outlets[group], recorder, group,
                         (struct ring_owner){KERNEL_NO_PROCESS, number},
                         pump->catalog->options->shares_session))
            return fail(error, SPUR_EIO,
                        "/dev/shm: no room for the buffers of CPU %d; lower --packet-size", number);
    return true;
}

bool pump_open(struct pump *pump, const struct catalog *catalog, struct spur_error *error)
{
    pump->catalog = catalog;
    /* A new instance's pages are the machine's, also where their size can be changed. */
    pump->page_bytes = sysconf(_SC_PAGESIZE);
    if (!(pump->payload = malloc(format_most_payload_bytes(pump->page_bytes))))
        return fail_memory(error);
    /* There is a directory for each possible CPU, so one that comes online later is read too. */
    for (int number = 0; number < SESSION_MOST_RINGS; number++) {
        char name[48];
        snprintf(name, sizeof name, "per_cpu/cpu%d/trace_pipe_raw", number);
        int fd = instance_open_file(catalog->instance, name, O_RDONLY | O_NONBLOCK);
        if (fd < 0 && errno == ENOENT && number >= sysconf(_SC_NPROCESSORS_CONF))
            break;
        if (fd < 0 && errno != ENOENT)
            return fail_errno(error, "tracefs: %s", name);
        if (fd >= 0 && !open_cpu(pump, number, fd, error))
            return false;
    }
    return true;
}

void pump_close(struct pump *pump)
{
    for (size_t i = 0; i < pump->cpus.count; i++) {
        struct pump_cpu *cpu = pump->cpus.items[i];
        spur_close(cpu->fd);
        if (cpu->reader)
            kbuffer_free(cpu->reader);
        for (size_t group = 0; group < MOST_GROUPS; group++)
            outlet_close(&cpu->outlets[group]);
        free(cpu);
    }
    VECTOR_FREE(&pump->cpus);
    free(pump->payload);
}

/* Losses. Nothing tells what the events were, so the first group's ring has them all. */

static uint64_t read_statistic(const struct pump *pump, const struct pump_cpu *cpu,
                               const char *label)
{
    char *text = instance_read(pump->catalog->instance, "per_cpu/cpu%d/stats", cpu->number);
    const char *found = text ? strstr(text, label) : NULL;
    uint64_t count = found ? strtoull(found + strlen(label), NULL, 10) : 0;
    if (!found)
        spur_transcript_note_fault(&pump->catalog->recorder->transcript,
                                   "tracefs: CPU %d has no statistics, so its losses are not known",
                                   cpu->number);
    free(text);
    return count;
}

/* The total may already have a later gap in it, whose page then adds nothing. */
static void count_overrun(const struct pump *pump, struct pump_cpu *cpu, uint64_t most)
{
    uint64_t total = read_statistic(pump, cpu, "\noverrun: ");
    if (total < cpu->overrun)
        cpu->overrun = 0;
    uint64_t count = MIN(total - cpu->overrun, most);
    cpu->overrun += count;
    outlet_lose(cpu->outlets, count);
}

void pump_note_emptying(struct pump *pump)
{
    for (size_t i = 0; i < pump->cpus.count; i++)
        pump->cpus.items[i]->overrun = 0;
    spur_transcript_note_missing(&pump->catalog->recorder->transcript,
                                 "a module was unloaded, and the kernel threw away unread events");
}

void pump_settle(struct pump *pump)
{
    for (size_t i = 0; i < pump->cpus.count; i++) {
        struct pump_cpu *cpu = pump->cpus.items[i];
        count_overrun(pump, cpu, UINT64_MAX);
        outlet_lose(cpu->outlets, read_statistic(pump, cpu, "\ncommit overrun: ") +
                                      read_statistic(pump, cpu, "\ndropped events: "));
    }
}

/* Events */

static bool read_page(const struct pump *pump, struct pump_cpu *cpu)
{
    ssize_t size = cpu->fd < 0 ? 0 : TEMP_FAILURE_RETRY(read(cpu->fd, cpu->page, pump->page_bytes));
    cpu->is_absent = size < 0 && errno == ENODEV;
    if (size == 0 || cpu->is_absent || (size < 0 && errno == EAGAIN))
        return false;
    if (size < 0 || kbuffer_load_subbuffer(cpu->reader, cpu->page) != 0 ||
        kbuffer_subbuffer_size(cpu->reader) > size - kbuffer_start_of_data(cpu->reader)) {
        spur_transcript_note_fault(&pump->catalog->recorder->transcript,
                                   "tracefs: cannot read on in the events of CPU %d: %s",
                                   cpu->number, strerror(size < 0 ? errno : EPROTO));
        spur_close(cpu->fd);
        cpu->fd = -1;
        return false;
    }
    int missed = kbuffer_missed_events(cpu->reader);
    if (missed)
        count_overrun(pump, cpu, missed < 0 ? UINT64_MAX : (uint64_t)missed);
    cpu->record = kbuffer_read_event(cpu->reader, &cpu->time_ns);
    return true;
}

static bool holds(const struct kernel_condition *condition, const struct kernel_sample *sample)
{
    return condition->kind == CONDITION_TESTED ? condition_holds(condition, sample)
                                               : condition->kind == CONDITION_ALWAYS;
}

/* Returns false if the record has to wait for room. */
static bool take_record(const struct pump *pump, struct pump_cpu *cpu, struct feeding *feeding)
{
    struct field_extent extents[KERNEL_MOST_FIELDS];
    struct kernel_sample sample = {cpu->number, 0, 0, pump->payload, extents};
    uint16_t number;
    memcpy(&number, cpu->record, sizeof number);
    const struct kernel_event *event = pump->catalog->by_number[number];
    size_t record_bytes = kbuffer_event_size(cpu->reader);
    size_t payload_bytes =
        event && record_bytes <= (size_t)(cpu->page + pump->page_bytes - cpu->record)
            ? format_convert(&event->format, cpu->record, record_bytes,
                             cpu->outlets->alignment_mask, pump->payload, extents)
            : SIZE_MAX;
    if (payload_bytes == SIZE_MAX) {
        spur_transcript_note_fault(&pump->catalog->recorder->transcript,
                                   "%s: some of the kernel's records fit no format, and count as "
                                   "lost",
                                   event ? event->name : "tracefs");
        outlet_lose(cpu->outlets, 1);
        return true;
    }
    memcpy(&sample.thread_id, cpu->record + RECORD_THREAD_OFFSET, sizeof sample.thread_id);
    sample.mode = record_mode(cpu->record);
    if (!holds(&event->filter, &sample))
        return true;
    struct outlet *outlet = &cpu->outlets[event->group];
    if (!outlet_write(outlet,
                      &(struct outlet_event){event->class_id,
                                             sample.thread_id & ((1 << EVENT_THREAD_BITS) - 1),
                                             cpu->time_ns, pump->payload, payload_bytes})) {
        outlet_lose(outlet, feeding->drops);
        return feeding->drops;
    }
    if (holds(&event->trigger, &sample)) {
        feeding->was_triggered = true;
        if ((int64_t)cpu->time_ns > feeding->calm_ns)
            feeding->until_ns = cpu->time_ns;
    }
    return true;
}

static enum feed_result feed_cpu(const struct pump *pump, struct pump_cpu *cpu,
                                 struct feeding *feeding, bool *has_moved)
{
    enum feed_result when_full = FED_NOTHING;
    for (int turn = 0; turn < PAGES_A_TURN; turn++) {
        if (!cpu->record && !read_page(pump, cpu))
            return FED_ALL;
        for (; cpu->record; cpu->record = kbuffer_next_event(cpu->reader, &cpu->time_ns)) {
            if ((int64_t)cpu->time_ns > feeding->until_ns)
                return FED_ALL;
            if (cpu->time_ns >= pump->since_ns && !take_record(pump, cpu, feeding))
                return when_full;
            when_full = FED_SOME;
            *has_moved = true;
        }
    }
    return FED_SOME;
}

enum feed_result pump_feed(struct pump *pump, struct feeding *feeding)
{
    enum feed_result result = FED_ALL;
    bool has_moved = false;
    for (size_t i = 0; i < pump->cpus.count; i++) {
        enum feed_result own = feed_cpu(pump, pump->cpus.items[i], feeding, &has_moved);
        result = MAX(result, own);
        pump->had_events |= has_moved || pump->cpus.items[i]->record;
    }
    /* See tracer/linux/rounds.h. */
    if (has_moved)
        pump->catalog->recorder->session.header->awaits_event = false;
    return result;
}

void pump_add(struct pump *pump, uint32_t class_id, const void *payload, size_t payload_bytes)
{
    struct outlet *outlet = pump->cpus.items[0]->outlets;
    if (!outlet_write(outlet, &(struct outlet_event){class_id, getpid(), spur_clock_now_ns(),
                                                     payload, payload_bytes}))
        outlet_lose(outlet, 1);
}

int pump_source_of(const struct pump *pump, size_t index)
{
    return pump->cpus.items[index]->is_absent ? -1 : pump->cpus.items[index]->fd;
}
