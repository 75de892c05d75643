#include "cli/record_options.h"

#include <stdlib.h>
#include <string.h>

#include "cli/steering.h"
#include "tracer/core/glob.h"

enum {
    OPTION_OUTPUT = 1,
    OPTION_FORCE,
    OPTION_LIVE,
    OPTION_KEY_FILE,
    OPTION_COMPRESS,
    OPTION_PID,
    OPTION_EVENT,
    OPTION_LEVEL,
    OPTION_WHERE,
    OPTION_FUNCTIONS,
    OPTION_FUNCTION,
    OPTION_NO_FUNCTION,
    OPTION_MODULE,
    OPTION_DEPTH,
    OPTION_LIBC,
    OPTION_LTTNG,
    OPTION_USDT,
    OPTION_UPROBE,
    OPTION_USDT_LIST,
    OPTION_KERNEL,
    OPTION_SCHEDULER,
    OPTION_KPROBE,
    OPTION_SYSTEM_WIDE,
    OPTION_KERNEL_DATA,
    OPTION_KERNEL_LIST,
    OPTION_CONTEXT,
    OPTION_FLIGHT,
    OPTION_TRIGGER,
    OPTION_BLOCKING,
    OPTION_BUFFER_SIZE,
    OPTION_GROUP,
    OPTION_PACKET_SIZE,
    OPTION_MAX_EVENT_SIZE,
    OPTION_MAX_DISK,
    OPTION_BUFFERS,
    OPTION_LAYOUT,
    OPTION_NO_CORE,
    OPTION_TO,
};

static const char *const formats[] = {"ctf1", "ctf2", NULL};
static const char *const kinds[] = {"per-cpu", "per-thread", NULL};
static const char *const layouts[] = {"packed", "aligned", NULL};
static const char *const compressions[] = {"none", "zstd", NULL};

const struct option record_options[] = {
    {OPTION_OUTPUT, "output", 'o', "DIR",
     "where the trace goes, or the URL of a collector (default: trace-COMMAND-DATE-TIME)"},
    {OPTION_FORCE, "force", 0, NULL, "replace a trace that is already there"},
    {OPTION_LIVE, "live", 0, NULL, "print events as they happen"},
    {OPTION_KEY_FILE, "key-file", 0, "FILE", "the 32-byte key that the collector has"},
    {OPTION_COMPRESS, "compress", 0, "SCHEME",
     "compress each packet, on disk or on its way to the collector: zstd", compressions},
    {OPTION_PID, "pid", 0, "PID", "attach to a running process, in place of a command"},
    {OPTION_EVENT, "event", 0, "GLOB", "record events with such a name; may be repeated"},
    {OPTION_LEVEL, "level", 0, "LEVEL", "record events of this level or a more severe one",
     spur_level_names},
    {OPTION_WHERE, "where", 0, "EXPR", "record events for which this holds"},
    {OPTION_FUNCTIONS, "functions", 0, NULL,
     "also record the calls of a program that was built with -finstrument-functions"},
    {OPTION_FUNCTION, "function", 0, "GLOB",
     "record only functions with such a name; may be repeated"},
    {OPTION_NO_FUNCTION, "no-function", 0, "GLOB",
     "leave out functions with such a name; may be repeated"},
    {OPTION_MODULE, "module", 0, "GLOB",
     "record only the functions of such a program or library; may be repeated"},
    {OPTION_DEPTH, "depth", 0, "N", "record calls only down to this depth"},
    {OPTION_LIBC, "libc", 0, "KIND,...",
     "also record memory (each allocation) or locks (each wait for one)"},
    {OPTION_LTTNG, "lttng", 0, NULL,
     "also record the program's LTTng-UST tracepoints, with no daemon"},
    {OPTION_USDT, "usdt", 0, "GLOB",
     "also record such static probes, as in 'python:gc*'; may be repeated"},
    {OPTION_UPROBE, "uprobe", 0, "FILE:FUNCTION",
     "also record each call of this function of any binary; may be repeated"},
    {OPTION_USDT_LIST, "usdt-list", 0, NULL,
     "list the command's static probes, and record nothing"},
    {OPTION_KERNEL, "kernel", 0, "GLOB,...", "also record such kernel events, as in 'sched:*'"},
    {OPTION_SCHEDULER, "scheduler", 0, NULL,
     "also record what spur why and spur threads need of the kernel"},
    {OPTION_KPROBE, "kprobe", 0, "FUNCTION", "also record each call of this kernel function"},
    {OPTION_SYSTEM_WIDE, "system-wide", 0, NULL, "record the kernel events of all processes"},
    {OPTION_KERNEL_DATA, "kernel-data", 0, NULL, "keep written data in kernel events"},
    {OPTION_KERNEL_LIST, "kernel-list", 0, NULL, "list the kernel's events, and record nothing"},
    {OPTION_CONTEXT, "context", 0, "NAME,...",
     "add procname, cpu, vuid, sequence, cycles or others to each event"},
    {OPTION_FLIGHT, "flight", 0, NULL,
     "overwrite the oldest events; write only snapshots and the end"},
    {OPTION_TRIGGER, "trigger", 0, "EXPR",
     "take a snapshot after each event or span for which this holds, as in 'duration > 10ms'"},
    {OPTION_BLOCKING, "blocking", 0, NULL, "make the program wait rather than lose events"},
    {OPTION_BUFFER_SIZE, "buffer-size", 0, "SIZE",
     "most memory for each process and CPU, 8K to 1G (default: 16M)"},
    {OPTION_GROUP, "group", 0, "GLOB,...",
     "give such events their own buffers; add ,size=SIZE or ,mode=MODE"},
    {OPTION_PACKET_SIZE, "packet-size", 0, "SIZE", "4K to 4M (default: up to 256K)"},
    {OPTION_MAX_EVENT_SIZE, "max-event-size", 0, "SIZE",
     "count events with more bytes of fields as lost"},
    {OPTION_MAX_DISK, "max-disk", 0, "SIZE", "delete the oldest files to stay within this"},
    {OPTION_BUFFERS, "buffers", 0, "KIND",
     "per-cpu (the default) or per-thread, which is wait-free", kinds},
    {OPTION_LAYOUT, "layout", 0, "LAYOUT", "packed or aligned fields", layouts},
    {OPTION_NO_CORE, "no-core", 0, NULL, "keep the buffers out of the program's core files"},
    {OPTION_TO, "to", 0, "FORMAT", "ctf1 (the default) or ctf2", formats},
    {0},
};

/* What cannot be settled until all options are known. */
struct draft {
    int buffer_kind; /* 1 more than its position among the choices, or 0 */
    int level;
    size_t packet_bytes;
    size_t link_packet_bytes;         /* or 0 */
    size_t buffer_bytes[MOST_GROUPS]; /* 0 for that of the first */
    bool has_mode[MOST_GROUPS];
};

struct size_bounds {
    const char *name;
    uint64_t lowest;
    uint64_t highest;
    const char *spelt;
};

static const struct size_bounds buffer_bounds = {"--buffer-size", SMALLEST_BUFFER_BYTES,
                                                 LARGEST_BUFFER_BYTES, "8K to 1G"};
static const struct size_bounds group_bounds = {"size= of --group", SMALLEST_BUFFER_BYTES,
                                                LARGEST_BUFFER_BYTES, "8K to 1G"};
static const struct size_bounds packet_bounds = {"--packet-size", SMALLEST_PACKET_BYTES,
                                                 LARGEST_PACKET_BYTES, "4K to 4M"};
static const struct size_bounds event_bounds = {"--max-event-size", SMALL_EVENT_BYTES,
                                                LARGEST_PACKET_BYTES, "256 to 4M"};
static const struct size_bounds disk_bounds = {"--max-disk", 64 << 10, UINT64_C(1) << 50,
                                               "64K to 1024T"};

static uint64_t parse_size(const char *text, size_t text_bytes, const struct size_bounds *bounds)
{
    static const char units[] = "KMGT";
    char *end;
    uint64_t size = strtoull(text, &end, 10);
    const char *unit = end < text + text_bytes ? strchr(units, *end & ~' ') : NULL;
    int shift = unit && *unit ? 10 * (int)(unit - units + 1) : 0;
    if (end + (shift > 0) != text + text_bytes || size > bounds->highest >> shift ||
        size << shift < bounds->lowest)
        usage_error("%s takes a size from %s, not \"%.*s\"", bounds->name, bounds->spelt,
                    (int)text_bytes, text);
    return size << shift;
}

static uint64_t size_option(const struct arguments *arguments, const struct size_bounds *bounds)
{
    return parse_size(arguments->value, strlen(arguments->value), bounds);
}

uint64_t record_options_disk_bytes(const struct arguments *arguments)
{
    return size_option(arguments, &disk_bounds);
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return strlen(word) == size && memcmp(text, word, size) == 0;
}

static void parse_contexts(const char *text, struct settings *settings)
{
    for (size_t size;; text += size + 1) {
        size = strcspn(text, ",");
        enum context context = 0;
        char known[256] = "";
        for (; context < CONTEXT_COUNT && !is_word(text, size, spur_context_fields[context].name);
             context++)
            snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s",
                     context ? ", " : "", spur_context_fields[context].name);
        if (context == CONTEXT_COUNT)
            usage_error("--context: there is no \"%.*s\"; events always have vpid, vtid and "
                        "cpu_id, and may have %s",
                        (int)size, text, known);
        settings->contexts |= 1u << context;
        if (!text[size])
            return;
    }
}

static uint32_t parse_mode(const char *text, size_t size)
{
    for (uint32_t mode = 0; mode < MODE_COUNT; mode++)
        if (is_word(text, size, spur_mode_names[mode]))
            return mode;
    usage_error("mode= of --group takes discard, blocking or flight, not \"%.*s\"", (int)size,
                text);
}

static void parse_group(const char *text, struct settings *settings, struct draft *draft)
{
    uint32_t index = settings->group_count++;
    if (index == MOST_GROUPS)
        usage_error("--group may be given %d times at most", MOST_GROUPS - 1);
    struct group *group = &settings->groups[index];
    size_t used = 0;
    for (size_t size; *text; text += size + (text[size] == ',')) {
        size = glob_find(text, strlen(text), ',');
        if (strncmp(text, "size=", 5) == 0) {
            draft->buffer_bytes[index] = parse_size(text + 5, size - 5, &group_bounds);
        } else if (strncmp(text, "mode=", 5) == 0) {
            group->mode = parse_mode(text + 5, size - 5);
            draft->has_mode[index] = true;
        } else if (glob_find(text, size, '=') < size) {
            usage_error("--group takes patterns, size= and mode=, not \"%.*s\"", (int)size, text);
        } else {
            used += snprintf(group->patterns + used, sizeof group->patterns - used, "%s%.*s",
                             used ? "," : "", (int)size, text);
            if (used >= sizeof group->patterns)
                usage_error("the patterns of a group have %zu bytes at most",
                            sizeof group->patterns - 1);
        }
    }
    if (!used)
        usage_error("--group needs a pattern, as in --group 'init:*,size=1M'");
}

static void take_expression(const struct arguments *arguments, const char **expression)
{
    if (*expression)
        usage_error("--%s may be given once; join conditions with && or ||",
                    arguments->option->name);
    *expression = arguments->value;
}

static void set_default_mode(struct settings *settings, enum group_mode mode)
{
    if (settings->groups[0].mode != MODE_DISCARD && settings->groups[0].mode != mode)
        usage_error("--flight never waits, so it does not go with --blocking; a --group can have "
                    "its own mode");
    settings->groups[0].mode = mode;
}

static void take_buffer_option(int id, const struct arguments *arguments, struct settings *settings,
                               struct draft *draft)
{
    if (id == OPTION_CONTEXT)
        parse_contexts(arguments->value, settings);
    else if (id == OPTION_FLIGHT || id == OPTION_BLOCKING)
        set_default_mode(settings, id == OPTION_FLIGHT ? MODE_FLIGHT : MODE_BLOCKING);
    else if (id == OPTION_BUFFER_SIZE)
        draft->buffer_bytes[0] = size_option(arguments, &buffer_bounds);
    else if (id == OPTION_GROUP)
        parse_group(arguments->value, settings, draft);
    else if (id == OPTION_PACKET_SIZE)
        draft->packet_bytes = size_option(arguments, &packet_bounds);
    else if (id == OPTION_MAX_EVENT_SIZE)
        settings->most_payload_bytes = size_option(arguments, &event_bounds);
    else if (id == OPTION_BUFFERS)
        draft->buffer_kind = 1 + arguments_choice(arguments);
    else if (id == OPTION_LAYOUT)
        settings->is_aligned = arguments_choice(arguments);
    else if (id == OPTION_NO_CORE)
        settings->stays_out_of_cores = true;
    else
        settings->is_ctf2 = arguments_choice(arguments);
}

static void add_kernel_name(struct kernel_names *names, const char *text, size_t size)
{
    char *copy = strndup(text, size);
    if (!copy || !VECTOR_PUSH(names, copy)) {
        complain("out of memory");
        exit(EXIT_FAULT);
    }
}

static void add_glob(glob_list *globs, const char *text)
{
    if (!VECTOR_PUSH(globs, text)) {
        complain("out of memory");
        exit(EXIT_FAULT);
    }
}

static void parse_libc(const char *text, unsigned *preloads)
{
    for (size_t size;; text += size + 1) {
        size = strcspn(text, ",");
        if (!is_word(text, size, "memory") && !is_word(text, size, "locks"))
            usage_error("--libc takes memory, locks or both, not \"%.*s\"", (int)size, text);
        *preloads |= *text == 'm' ? PRELOAD_MEMORY : PRELOAD_LOCKS;
        if (!text[size])
            return;
    }
}

static void take_unedited_option(int id, const struct arguments *arguments,
                                 struct record_request *request)
{
    struct function_choice *choice = &request->functions;
    request->preloads |= id <= OPTION_DEPTH   ? PRELOAD_FUNCTIONS
                         : id == OPTION_LTTNG ? PRELOAD_LTTNG
                                              : 0;
    request->lists_probes |= id == OPTION_USDT_LIST;
    if (id == OPTION_FUNCTION || id == OPTION_NO_FUNCTION || id == OPTION_MODULE)
        add_glob(id == OPTION_MODULE     ? &choice->modules
                 : id == OPTION_FUNCTION ? &choice->names
                                         : &choice->unwanted_names,
                 arguments->value);
    else if (id == OPTION_DEPTH)
        choice->most_depth = (uint32_t)arguments_integer(arguments, 1, 1000000);
    else if (id == OPTION_LIBC)
        parse_libc(arguments->value, &request->preloads);
    else if (id == OPTION_USDT || id == OPTION_UPROBE)
        add_glob(id == OPTION_USDT ? &request->static_probes : &request->entry_probes,
                 arguments->value);
}

static void take_kernel_option(int id, const char *text, struct record_request *request)
{
    struct kernel_options *kernel = &request->kernel;
    kernel->has_scheduler |= id == OPTION_SCHEDULER;
    request->lists_kernel |= id == OPTION_KERNEL_LIST;
    kernel->is_system_wide |= id == OPTION_SYSTEM_WIDE;
    kernel->keeps_data |= id == OPTION_KERNEL_DATA;
    if (id == OPTION_KPROBE) {
        /* Anything more would be taken for the kernel's own language of probes. */
        size_t size = strspn(text, KERNEL_NAME_CHARACTERS ".");
        if (!size || text[size] || (*text >= '0' && *text <= '9'))
            usage_error("--kprobe takes the name of a kernel function, not \"%s\"", text);
        add_kernel_name(&kernel->probes, text, size);
    }
    for (size_t size; id == OPTION_KERNEL; text += size + 1) {
        text += strspn(text, " ");
        if (!(size = glob_find(text, strlen(text), ',')))
            usage_error("--kernel takes patterns, as in --kernel 'sched:*,syscalls:*'");
        add_kernel_name(&kernel->patterns, text, size);
        if (!text[size])
            return;
    }
}

static void settle_groups(struct recorder_options *options, const struct draft *draft)
{
    struct settings *settings = &options->settings;
    size_t usual_bytes = draft->buffer_bytes[0] ? draft->buffer_bytes[0] : DEFAULT_BUFFER_BYTES;
    for (uint32_t i = 0; i < settings->group_count; i++) {
        struct group *group = &settings->groups[i];
        size_t buffer_bytes = draft->buffer_bytes[i] ? draft->buffer_bytes[i] : usual_bytes;
        if (!draft->has_mode[i])
            group->mode = settings->groups[0].mode;
        group->geometry = spur_settings_geometry(buffer_bytes, draft->packet_bytes, group->mode);
        size_t suited_bytes = MAX(draft->link_packet_bytes, buffer_bytes / MOST_SLOTS);
        if (draft->link_packet_bytes && !draft->packet_bytes &&
            suited_bytes < group->geometry.slot_bytes)
            group->geometry = spur_settings_geometry(buffer_bytes, suited_bytes, group->mode);
        if (group->geometry.slot_count < RING_FEWEST_SLOTS ||
            group->geometry.slot_count > MOST_SLOTS)
            usage_error(
                "a buffer holds %d to %d packets; change --packet-size, or the buffer's size",
                RING_FEWEST_SLOTS, MOST_SLOTS);
        if (options->most_disk_bytes && options->most_disk_bytes / 4 < group->geometry.slot_bytes)
            usage_error("--max-disk must hold four packets; raise it, or lower --packet-size");
    }
    if (!draft->buffer_bytes[0])
        spur_settings_add_reserve(settings);
}

static void settle_link(const struct record_request *request, struct draft *draft)
{
    const struct recorder_options *options = &request->recorder;
    if (!options->directory || !spur_address_is_url(options->directory)) {
        if (request->key_path)
            usage_error("--key-file is for sending, as in -o tcp://HOST:PORT");
        return;
    }
    struct link_address address;
    const char *mistake = spur_address_parse(options->directory, &address);
    if (mistake)
        usage_error("%s: %s", options->directory, mistake);
    if (options->is_live || options->most_disk_bytes)
        usage_error("--live and --max-disk need a directory, not a URL; use the collector's");
    draft->link_packet_bytes = link_packet_bytes(address.kind);
}

static void settle(struct record_request *request, struct draft *draft)
{
    struct recorder_options *options = &request->recorder;
    if (request->lists_kernel) {
        if (request->command || request->process_id)
            usage_error("--kernel-list records nothing; leave out the command or --pid");
        return;
    }
    if (request->lists_probes)
        return;
    if (request->preloads && request->process_id)
        usage_error("--functions, --libc and --lttng load a library as the program starts, so they "
                    "need a command and not --pid; --uprobe and --usdt need none");
    /* A count or a leak is false if a single event is missing. */
    if (request->preloads & ~PRELOAD_LTTNG && options->settings.groups[0].mode == MODE_DISCARD)
        options->settings.groups[0].mode = MODE_BLOCKING;
    if (request->kernel.is_system_wide && !kernel_is_wanted(&request->kernel) &&
        !request->static_probes.count && !request->entry_probes.count)
        usage_error("--system-wide is for kernel events; add --kernel or --kprobe");
    if (request->kernel.keeps_data && !request->kernel.patterns.count &&
        !request->kernel.has_scheduler)
        usage_error("--kernel-data is for kernel events; add --kernel");
    if (!request->command == !request->process_id)
        usage_error("record needs either a command to run or --pid, as in: spur record -- ./app");
    if (options->directory && (!*options->directory || strcmp(options->directory, "-") == 0))
        usage_error("-o takes a directory, not \"%s\"", options->directory);
    settle_link(request, draft);
    settle_groups(options, draft);
    /* In a CPU's buffer, a busy thread would overwrite the last calls of the others. */
    options->settings.is_per_thread = draft->buffer_kind
                                          ? draft->buffer_kind - 1
                                          : request->preloads & PRELOAD_FUNCTIONS &&
                                                spur_settings_have_flight(&options->settings);
    if (request->trigger && !spur_settings_have_flight(&options->settings))
        usage_error("--trigger takes snapshots, so it needs --flight");
    if (request->process_id && options->settings.contexts >> FIRST_COUNTER)
        usage_error(
            "--pid takes no performance counters, since they would stay open in the process");
    for (size_t i = 0; i < MAX(request->pattern_count, 1); i++)
        if (!spur_rules_add(&options->rules, true,
                            request->pattern_count ? request->patterns[i] : "*", draft->level))
            usage_error("--event: a pattern has at most %d bytes", RULE_PATTERN_BYTES - 1);
}

void record_options_parse(struct arguments *arguments, struct record_request *request)
{
    struct draft draft = {.level = LOWEST_LEVEL};
    request->recorder.settings = spur_settings_default();
    for (int id; !request->command && (id = arguments_next(arguments)) != ARGUMENTS_END;) {
        if (id == ARGUMENT_OPERAND)
            request->command = arguments->rest - 1;
        else if (id == OPTION_OUTPUT)
            request->recorder.directory = arguments_output_path(arguments);
        else if (id == OPTION_FORCE)
            request->force = true;
        else if (id == OPTION_LIVE)
            request->recorder.is_live = true;
        else if (id == OPTION_KEY_FILE)
            request->key_path = arguments->value;
        else if (id == OPTION_COMPRESS)
            request->compresses = arguments_choice(arguments);
        else if (id == OPTION_PID)
            request->process_id = arguments_integer(arguments, 1, INT32_MAX);
        else if (id == OPTION_EVENT && request->pattern_count == MOST_RULES)
            usage_error("--event may be given %d times at most", MOST_RULES);
        else if (id == OPTION_EVENT)
            request->patterns[request->pattern_count++] = arguments->value;
        else if (id == OPTION_LEVEL)
            draft.level = steering_level(arguments);
        else if (id == OPTION_WHERE || id == OPTION_TRIGGER)
            take_expression(arguments, id == OPTION_WHERE ? &request->filter : &request->trigger);
        else if (id >= OPTION_FUNCTIONS && id <= OPTION_USDT_LIST)
            take_unedited_option(id, arguments, request);
        else if (id >= OPTION_KERNEL && id <= OPTION_KERNEL_LIST)
            take_kernel_option(id, arguments->value, request);
        else if (id == OPTION_MAX_DISK)
            request->recorder.most_disk_bytes = record_options_disk_bytes(arguments);
        else
            take_buffer_option(id, arguments, &request->recorder.settings, &draft);
    }
    settle(request, &draft);
}
