/* spur record */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/own_files.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "record/attach.h"
#include "record/compiler.h"
#include "record/destination.h"
#include "record/follower.h"
#include "record/launch.h"
#include "record/missed_programs.h"
#include "tracer/core/glob.h"
#include "tracer/linux/counter.h"
#include "tracer/linux/starter.h"
#include "transport/extras.h"

static void announce_survivors(void)
{
    complain(
        "the command has ended; recording the processes that it left, until they end or Ctrl-C");
}

static void note_start(void);

/* Threads and signal handlers use these until we exit. */
static struct record_request request;
static struct attach attach;
static struct compiler compiler = {.say = complain};
static struct follower follower;
static struct launch launch = {.on_start = note_start,
                               .on_survivors = announce_survivors,
                               .follower = &follower,
                               .missed = {-1, PTHREAD_MUTEX_INITIALIZER}};
static bool has_named_unrecorded;
static struct extras extras;
static struct namer namer;
static struct kernel *kernel;
static struct replacement replacement;

static void note_start(void)
{
    struct spur_error error;
    preloads_undo();
    if (request.recorder.is_live && !follower_start(&follower, request.recorder.directory, &error))
        spur_transcript_note_counted_fault(&launch.recorder.transcript, error.message);
}

static void name_unrecorded(void)
{
    if (!request.command) {
        attach_note_missing(&attach);
        return;
    }
    has_named_unrecorded = missed_programs_report(&launch.missed, &launch.recorder);
    struct buffer names = {0};
    if (launch.command_ended)
        descendants_list(&launch.descendants, &names);
    if (names.size) {
        complain("still running, and not recorded from now on: %.*s", (int)names.size, names.data);
        spur_transcript_note_missing(
            &launch.recorder.transcript,
            "the recording ended while processes of its command still ran");
    }
    has_named_unrecorded |= names.size > 0;
    buffer_free(&names);
}

static bool check_counters(uint32_t contexts, struct spur_error *error)
{
    for (enum context context = FIRST_COUNTER; context < CONTEXT_COUNT; context++) {
        if (!(contexts >> context & 1))
            continue;
        const char *name = spur_context_fields[context].name;
        int fd = spur_counter_open(context);
        if (fd < 0 && (errno == EACCES || errno == EPERM))
            return fail(error, SPUR_EIO,
                        "--context %s: performance counters are not allowed here; "
                        "kernel.perf_event_paranoid must be 2 or less, and a container must allow "
                        "perf_event_open",
                        name);
        if (fd < 0)
            return fail(error, SPUR_EIO,
                        "--context %s: this machine has no such performance counter, as virtual "
                        "ones often do not%s",
                        name,
                        context < CONTEXT_PAGE_FAULTS
                            ? "; page_faults and task_clock need no hardware"
                            : "");
        spur_close(fd);
    }
    return true;
}

static bool find_probes(struct spur_error *error)
{
    struct user_probes *probes = &request.kernel.user_probes;
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/exe", request.process_id);
    const char *program = request.command ? request.command[0] : request.process_id ? path : NULL;
    bool is_found = !request.lists_probes || request.static_probes.count ||
                    user_probes_add_static(probes, "*", program, complain, error);
    for (size_t i = 0; is_found && i < request.static_probes.count; i++)
        is_found = user_probes_add_static(probes, request.static_probes.items[i], program, complain,
                                          error);
    for (size_t i = 0; is_found && i < request.entry_probes.count; i++)
        is_found = user_probes_add_entries(probes, request.entry_probes.items[i], error);
    if (!is_found && error->code == SPUR_EUSAGE)
        usage_error("%s", error->message);
    return is_found;
}

static bool open_recorder(struct spur_error *error)
{
    static char default_directory[NAME_MAX + 1];
    struct recorder_options *options = &request.recorder;
    if (!check_counters(options->settings.contexts, error) || !find_probes(error) ||
        !preloads_add(request.preloads, error) ||
        !extras_init(&extras, request.key_path, request.compresses, error) ||
        (request.process_id &&
         !attach_find(&attach, request.process_id, !kernel_is_wanted(&request.kernel), error)))
        return false;
    request.kernel.shares_session = attach_shares_session(&attach);
    const char *name = request.command ? request.command[0] : attach.name;
    spur_identity_set_command(&options->settings.identity, name, request.process_id);
    if (!options->directory && options->is_live) {
        if (!follower_make_directory(&follower, error))
            return false;
        options->directory = follower.temporary;
    } else if (!options->directory) {
        destination_choose(default_directory, name);
        options->directory = default_directory;
    }
    options->extras = &extras.base;
    options->compiler = &compiler.base;
    options->has_conditions = request.filter || request.trigger;
    options->say = complain;
    /* Another user's process must not have us read files for it. */
    namer_init(&namer, request.preloads & PRELOAD_FUNCTIONS ? &request.functions : NULL, complain);
    options->namer = request.kernel.shares_session ? NULL : &namer.base;
    options->before_finish = name_unrecorded;
    launch_prepare();
    if (kernel_is_wanted(&request.kernel) &&
        !(kernel = kernel_open(&request.kernel, &options->settings, error)))
        return false;
    if (request.force && !spur_address_is_url(options->directory) &&
        !replacement_begin(&replacement, options->directory, error))
        return false;
    return spur_recorder_open(&launch.recorder, options) ||
           fail(error, SPUR_EIO, "%s%s", launch.recorder.transcript.fault,
                errno == ENOTEMPTY ? "; --force replaces a trace" : "");
}

static bool follow_command(void)
{
    return kernel_start(kernel);
}

static bool record_command_line(struct spur_error *error)
{
    if (kernel && !kernel_join(kernel, &launch.recorder, &compiler, error)) {
        spur_recorder_cancel(&launch.recorder);
        launch.status = EXIT_FAULT;
        return false;
    }
    if (request.preloads && preloads_obstacle(request.command))
        spur_transcript_note_missing(&launch.recorder.transcript,
                                     "the command ran without Spur's libraries");
    launch.before_exec = kernel ? follow_command : NULL;
    return launch_run(&launch, request.command, error);
}

static bool record_process(struct spur_error *error)
{
    struct recorder *recorder = &launch.recorder;
    if ((kernel && (!kernel_join(kernel, recorder, &compiler, error) ||
                    !kernel_attach(kernel, request.process_id, error))) ||
        !attach_begin(&attach, recorder, error)) {
        spur_recorder_cancel(recorder);
        launch.status = EXIT_FAULT;
        return false;
    }
    note_start();
    launch_stop_on_signals(&launch);
    complain(STARTER_READY "%d, until it ends, Ctrl-C or spur stop", request.process_id);
    spur_recorder_run(recorder);
    attach_end(&attach);
    return true;
}

static void check_pattern(const char *option, const char *pattern, size_t size_bytes)
{
    if (!spur_recorder_knows(&launch.recorder, pattern, size_bytes))
        complain("%s: no event matches \"%.*s\"; spur info lists them", option, (int)size_bytes,
                 pattern);
}

static void check_selection(void)
{
    const struct settings *settings = &request.recorder.settings;
    for (size_t i = 0; i < request.pattern_count; i++)
        check_pattern("--event", request.patterns[i], strlen(request.patterns[i]));
    for (uint32_t i = 1; i < settings->group_count; i++) {
        size_t size;
        for (const char *at = settings->groups[i].patterns; *at; at += size + (at[size] == ','))
            check_pattern("--group", at, size = glob_find(at, strlen(at), ','));
    }
    compiler_check_names(&compiler, &launch.recorder.session);
}

/* Returns whether it has told why there may be no events. */
static bool give_hints(bool has_events)
{
    const char *name = request.command[0];
    const struct function_choice *choice = namer.choice;
    const char *obstacle = request.preloads ? preloads_obstacle(request.command) : NULL;
    unsigned suited = preloads_suited_to(name) & ~request.preloads;
    bool lacks_hooks =
        request.preloads & PRELOAD_FUNCTIONS && !namer.has_chosen_function &&
        (!namer.has_met_function ||
         !(choice->names.count || choice->unwanted_names.count || choice->modules.count));
    if (obstacle)
        complain("%s: %s", name, obstacle);
    else if (lacks_hooks)
        complain("--functions: %s called no function that has hooks; compile it with "
                 "-finstrument-functions",
                 name);
    else if (request.preloads & PRELOAD_FUNCTIONS && !namer.has_chosen_function)
        complain("no function that was called is chosen by --function, --no-function and --module");
    else if (request.preloads == PRELOAD_LTTNG && !has_events)
        complain("--lttng: %s loaded no provider of LTTng-UST 2.13 or later", name);
    if (suited & PRELOAD_LTTNG)
        complain("%s uses LTTng-UST; --lttng records those tracepoints", name);
    if (suited & PRELOAD_FUNCTIONS && !has_events)
        complain("%s has hooks in its functions; --functions records their calls", name);
    return request.preloads || suited;
}

static void report(void)
{
    const struct transcript *transcript = &launch.recorder.transcript;
    bool has_told = request.command && give_hints(transcript->class_count);
    if (transcript->class_count || kernel_is_wanted(&request.kernel))
        check_selection();
    else if (!transcript->fault[0] && !has_named_unrecorded && !has_told)
        complain("%s declared no events; is it built with <spur/tracer.h>? For a program that is "
                 "not, see --functions, --libc and --lttng",
                 request.command ? request.command[0] : attach.name);
    if (transcript->lost_count > transcript->forgotten_count && !transcript->fault[0] &&
        !transcript->header->had_oversized_event && !transcript->header->lacked_memory &&
        request.recorder.settings.groups[0].mode == MODE_DISCARD)
        complain("events were lost; a larger --buffer-size, or %s, may keep them",
                 kernel_is_wanted(&request.kernel) ? "a narrower --kernel" : "--blocking");
    spur_transcript_summarize(transcript, "recorded", complain);
}

static void settle_replacement(void)
{
    static char unfinished[PATH_MAX];
    struct transcript *transcript = &launch.recorder.transcript;
    const char *directory = transcript->directory;
    if (!replacement.is_pending || !transcript->had_failed_write) {
        replacement_commit(&replacement);
    } else if (replacement_give_up(&replacement)) {
        complain("%s was not replaced, since the new trace could not all be written", directory);
        snprintf(unfinished, sizeof unfinished, "%s/" UNFINISHED_TRACE, directory);
        transcript->directory = unfinished;
    } else {
        complain("the old trace is kept in %s/" REPLACED_TRACE, directory);
    }
}

/* The shell cannot say it, since we only exit. Like a shell, keep quiet about the everyday two. */
static void report_death(int number)
{
    if (number && number != SIGINT && number != SIGPIPE)
        complain("%s was killed by signal %d (%s)", request.command[0], number, strsignal(number));
}

static int list_events(void)
{
    struct spur_error error;
    struct buffer list = {0};
    bool is_listed =
        request.lists_kernel ? kernel_list(&request.kernel, &list, &error) : find_probes(&error);
    user_probes_print(&request.kernel.user_probes, &list);
    if (is_listed && list.size &&
        (fwrite(list.data, list.size, 1, stdout) != 1 || fflush(stdout) != 0) && errno != EPIPE)
        is_listed = fail_errno(&error, "standard output");
    if (!is_listed)
        complain("%s", error.message);
    buffer_free(&list);
    return is_listed ? EXIT_OK : EXIT_FAULT;
}

static void close_kernel(void)
{
    struct spur_error error;
    if (!kernel_close(kernel, &error))
        complain("%s", error.message);
}

static int run(struct arguments *arguments)
{
    struct spur_error error;
    record_options_parse(arguments, &request);
    if (request.lists_kernel || request.lists_probes)
        return list_events();
    if (!compiler_init(&compiler, &request.recorder.settings, request.filter, request.trigger,
                       &error))
        usage_error("%s", error.message);
    if (!open_recorder(&error)) {
        replacement_undo(&replacement);
        complain("%s", error.message);
        close_kernel();
        follower_finish(&follower);
        return EXIT_FAULT;
    }
    spur_recorder_guard(&launch.recorder);
    bool has_run = request.command ? record_command_line(&error) : record_process(&error);
    close_kernel();
    if (!has_run) {
        replacement_undo(&replacement);
        complain("%s", error.message);
        follower_finish(&follower);
        return launch.status;
    }
    bool was_shown = follower_finish(&follower);
    if (follower.temporary[0])
        launch.recorder.transcript.directory = "a temporary directory";
    report_death(launch.fatal_signal);
    settle_replacement();
    report();
    spur_recorder_resign(&launch.recorder);
    int status = launch_await_command(&launch);
    return status == EXIT_OK && (launch.recorder.transcript.fault[0] || !was_shown) ? EXIT_FAULT
                                                                                    : status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Record the events of a program",
    .usage = "[OPTION]... (-- COMMAND [ARGUMENT]... | --pid PID)",
    .description =
        "Runs COMMAND, or attaches to a process, and records the events of it and its children as "
        "CTF. It needs no daemon. When a buffer is full, events are dropped and counted, unless "
        "--blocking or --flight says otherwise. The exit status is the command's.",
    .page = "recording",
    .example = "spur record -o trace -- ./app",
    .options = {record_options},
    .run = run,
};
