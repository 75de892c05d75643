#include "record/kernel/kernel.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "record/kernel/lookout.h"
#include "record/kernel/scheduling.h"

enum {
    /* The kernel takes all of a buffer's memory at once, so the default yields to many CPUs. */
    USUAL_TOTAL_BYTES = 256 << 20,
    FEWEST_USUAL_BYTES = 1 << 20,
    SHORTEST_PAUSE_NS = MILLISECOND_NS / 4,
    LONGEST_PAUSE_NS = 10 * MILLISECOND_NS,
    NAME_COLUMNS = 47,
    NICENESS = -10,
};

/* An instance, and the way from it into the session. */
struct tap {
    struct instance instance;
    struct catalog catalog;
    struct pump pump;
};

#define FOR_TAPS(tap, kernel) \
    for (struct tap * (tap) = (kernel)->taps; (tap) < (kernel)->taps + (kernel)->tap_count; (tap)++)

struct kernel {
    struct feeder feeder;
    struct tap taps[2]; /* the second is for --scheduler */
    size_t tap_count;
    struct lookout lookout;
    bool has_fed;
    bool is_resting;
    int64_t news_ns; /* when the kernel last had events, or woke us */
    /* The count of uevents, which rises when a module has come or gone. */
    int uevents_fd;
    uint64_t uevents;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool kernel_list(const struct kernel_options *options, struct buffer *out, struct spur_error *error)
{
    if (!instance_check_access(error))
        return false;
    char *text = instance_read(NULL, "available_events");
    if (!text)
        return fail_errno(error, "tracefs: available_events");
    struct kernel_names names = {0};
    struct arena arena = {0};
    for (char *rest = text, *name; (name = take_line(&rest));)
        out->failed |= !format_is_probe_group(name) && !VECTOR_PUSH(&names, name);
    VECTOR_SORT(&names, compare_names);
    for (size_t i = 0; i < names.count && !out->failed; i++) {
        const char *trace_name = format_name_event(names.items[i], &arena);
        bool matches = !options->patterns.count;
        for (size_t k = 0; trace_name && k < options->patterns.count; k++)
            matches |= catalog_matches(options->patterns.items[k], names.items[i], trace_name);
        if (trace_name && matches)
            buffer_printf(out, "%-*s %s\n", NAME_COLUMNS, names.items[i], trace_name);
        out->failed |= !trace_name;
    }
    arena_free(&arena);
    VECTOR_FREE(&names);
    free(text);
    return out->failed ? fail_memory(error)
                       : out->size || fail(error, SPUR_EIO, "--kernel: no event matches");
}

/* The feeder */

/* Without sysfs, it changes once a second. */
static uint64_t count_uevents(const struct kernel *kernel)
{
    char text[24] = "";
    return pread(kernel->uevents_fd, text, sizeof text - 1, 0) > 0
               ? strtoull(text, NULL, 10)
               : (uint64_t)spur_clock_ns(CLOCK_MONOTONIC) / SECOND_NS;
}

static void follow_modules(struct kernel *kernel)
{
    uint64_t uevents = count_uevents(kernel);
    if (uevents != kernel->uevents && catalog_refresh(&kernel->taps->catalog))
        pump_note_emptying(&kernel->taps->pump);
    kernel->uevents = uevents;
}

static enum feed_result feed(struct feeder *feeder, struct feeding *feeding)
{
    struct kernel *kernel = (struct kernel *)feeder;
    enum feed_result result = FED_ALL;
    /* The kernel never waits, so we must not starve among busy threads. The command has started by
     * now. */
    if (!kernel->has_fed && getpriority(PRIO_PROCESS, 0) > NICENESS)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    kernel->has_fed = true;
    follow_modules(kernel);
    FOR_TAPS (tap, kernel) {
        enum feed_result own = pump_feed(&tap->pump, feeding);
        result = MAX(result, own);
    }
    return result;
}

/* A whole machine is never quiet. */
static bool rest(struct feeder *feeder)
{
    struct kernel *kernel = (struct kernel *)feeder;
    struct pump *pump = &kernel->taps->pump;
    int64_t now_ns = spur_clock_now_ns();
    if (pump->had_events || kernel->is_resting)
        kernel->news_ns = now_ns;
    bool may_rest = kernel->tap_count == 1 && !pump->had_events &&
                    (kernel->lookout.is_posted || now_ns - kernel->news_ns >= feeder->pause_ns);
    pump->had_events = false;
    return kernel->is_resting = may_rest && lookout_post(&kernel->lookout, pump);
}

static void steer(struct feeder *feeder, const struct rule *rule)
{
    FOR_TAPS (tap, (struct kernel *)feeder)
        catalog_steer(&tap->catalog, rule);
}

static void halt(struct feeder *feeder)
{
    struct kernel *kernel = (struct kernel *)feeder;
    FOR_TAPS (tap, kernel)
        instance_halt(&tap->instance);
    lookout_dismiss(&kernel->lookout);
}

static void settle(struct feeder *feeder)
{
    FOR_TAPS (tap, (struct kernel *)feeder) {
        pump_settle(&tap->pump);
        catalog_review(&tap->catalog);
    }
}

/* Its life */

/* In flight mode the session's rings are the flight recorder, and this is only the way there. */
static size_t choose_buffer_bytes(const struct group *group)
{
    size_t asked_bytes = (size_t)group->geometry.slot_bytes * group->geometry.slot_count;
    size_t share_bytes = USUAL_TOTAL_BYTES / MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    if (asked_bytes > DEFAULT_BUFFER_BYTES ||
        (asked_bytes < DEFAULT_BUFFER_BYTES && group->mode != MODE_FLIGHT))
        return asked_bytes;
    return MIN(MAX(share_bytes, FEWEST_USUAL_BYTES), DEFAULT_BUFFER_BYTES);
}

struct kernel *kernel_open(const struct kernel_options *options, const struct settings *settings,
                           struct spur_error *error)
{
    struct kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        (void)fail_memory(error);
        return NULL;
    }
    size_t buffer_bytes = choose_buffer_bytes(settings->groups);
    /* A busy CPU writes less than a byte each nanosecond. */
    int64_t pause_ns = MIN(MAX(buffer_bytes / 2, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    kernel->feeder = (struct feeder){feed, rest, steer, halt, settle, pause_ns, 0};
    kernel->uevents_fd = spur_open(AT_FDCWD, "/sys/kernel/uevent_seqnum", O_RDONLY, 0);
    bool is_open = true;
    while (is_open && kernel->tap_count < 1u + options->has_scheduler) {
        struct tap *tap = &kernel->taps[kernel->tap_count++];
        tap->catalog = (struct catalog){.options = options, .instance = &tap->instance};
        is_open = instance_open(&tap->instance,
                                tap > kernel->taps        ? OF_ALL
                                : options->is_system_wide ? OF_ALL_BUT_US
                                                          : OF_COMMAND,
                                buffer_bytes, error);
    }
    if (is_open && instance_add_probes(&kernel->taps->instance, options, error))
        return kernel;
    kernel_close(kernel, NULL);
    return NULL;
}

bool kernel_join(struct kernel *kernel, struct recorder *recorder, const struct compiler *compiler,
                 struct spur_error *error)
{
    kernel->uevents = count_uevents(kernel);
    recorder->feeder = &kernel->feeder;
    recorder->session.header->is_strict = true;
    FOR_TAPS (tap, kernel) {
        tap->catalog.recorder = recorder;
        tap->catalog.compiler = compiler;
        if (!catalog_begin(&tap->catalog, error) || !pump_open(&tap->pump, &tap->catalog, error))
            return false;
    }
    /* It starts now, so that it has the command's first switch. */
    struct tap *wide = &kernel->taps[1];
    return kernel->tap_count == 1 ||
           (scheduling_list_threads(&wide->pump, error) &&
            (instance_start(&wide->instance) || fail_errno(error, "tracefs: tracing_on")));
}

bool kernel_start(struct kernel *kernel)
{
    bool is_started = instance_start(&kernel->taps->instance);
    kernel->taps->pump.since_ns = spur_clock_now_ns();
    return is_started;
}

bool kernel_attach(struct kernel *kernel, pid_t process_id, struct spur_error *error)
{
    kernel->taps->pump.since_ns = spur_clock_now_ns();
    return instance_attach(&kernel->taps->instance, process_id, error);
}

bool kernel_close(struct kernel *kernel, struct spur_error *error)
{
    if (!kernel)
        return true;
    bool is_removed = true;
    lookout_dismiss(&kernel->lookout);
    spur_close(kernel->uevents_fd);
    FOR_TAPS (tap, kernel) {
        pump_close(&tap->pump);
        catalog_free(&tap->catalog);
        is_removed = instance_close(&tap->instance, error) && is_removed;
    }
    free(kernel);
    return is_removed;
}
