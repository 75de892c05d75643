#include "cli/outputs.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"
#include "cli/arrivals.h"
#include "cli/following.h"
#include "cli/progress.h"
#include "cli/sending.h"
#include "formats/ctf/ctf.h"
#include "query/conversion.h"
#include "query/exporting.h"
#include "query/spans/folding.h"

const char *const time_format_choices[] = {"ns", "iso", NULL};

void outputs_prepare(struct reading *reading)
{
    reading->print.names = NAMES_PAYLOAD | NAMES_CONTEXT;
    reading->print.fields = FIELDS_HOSTNAME | FIELDS_PROCNAME | FIELDS_VPID;
}

static bool wants_color(enum color_choice choice, int fd)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return choice == COLOR_ALWAYS ||
           (choice == COLOR_AUTO && isatty(fd) && !(refusal && *refusal) && terminal &&
            strcmp(terminal, "dumb") != 0);
}

/* Whether a path is, or lies below, one that is already resolved. */
static bool lies_within(const char *inner, const char *outer)
{
    size_t size = strlen(outer);
    return strncmp(inner, outer, size) == 0 && (!inner[size] || inner[size] == '/' || size == 1);
}

static bool clashes(const char *input, const char *output, bool is_trace)
{
    char *resolved = input ? realpath(input, NULL) : NULL;
    bool found =
        resolved && (lies_within(resolved, output) || (is_trace && lies_within(output, resolved)));
    free(resolved);
    return found;
}

/* One CTF trace can span several directories, and can be named by a file in one of them. */
static bool lies_in_ctf_directory(const struct input_request *request, const char *output)
{
    struct discovery discovery = {0};
    struct notices repeated = {0};
    struct input_request of_directories = *request;
    of_directories.passes_archives = true;
    discovery_run(&discovery, &of_directories, &repeated);
    bool found = false;
    for (size_t i = 0; i < discovery.claims.count && !found; i++) {
        const struct location *input = &discovery.claims.items[i].location;
        const char *directory =
            input->is_directory ? input->path : path_parent(&discovery.arena, input->path);
        found = discovery.claims.items[i].format == &ctf_source && clashes(directory, output, true);
    }
    notices_free(&repeated);
    discovery_free(&discovery);
    return found;
}

/* The output may not replace an input, nor lie in a trace, where it would be taken for a stream. */
static bool spares_inputs(const struct reading *reading, const char *path, struct spur_error *error)
{
    struct arena arena = {0};
    char *resolved = realpath(path, NULL);
    const char *parent = path_parent(&arena, path), *output = resolved;
    if (!resolved && parent && (resolved = realpath(parent, NULL)))
        output = path_join(&arena, resolved, path_name(path));
    bool found = false;
    for (size_t i = 0; output && i < reading->paths.count; i++)
        found |= clashes(reading->paths.items[i], output, false);
    for (size_t i = 0; output && i < reading->inputs.traces.count; i++)
        found |= clashes(reading->inputs.traces.items[i]->path, output, !reading->metadata_path);
    for (size_t i = 0; output && i < reading->inputs.streams.count; i++)
        found |= clashes(reading->inputs.streams.items[i]->path, output, false);
    found |= output && clashes(reading->metadata_path, output, false);
    found |= output && clashes(reading->key_path, output, false);
    found |= output && !reading->metadata_path && lies_in_ctf_directory(&reading->request, output);
    free(resolved);
    arena_free(&arena);
    return !found ||
           fail(error, SPUR_EUSAGE,
                "%s: the output cannot replace, or go into, a trace that is being read", path);
}

static void narrow_to_trace(struct audience *audience, const struct trace *trace,
                            struct arena *arena)
{
    audience_narrow(audience, trace->path);
    const char *directory = NULL;
    for (size_t i = 0; i < trace->file_count; i++) {
        const struct data_file *file = &trace->files[i];
        const char *parent = path_parent(arena, file->path);
        if (parent && directory && strcmp(parent, directory) == 0) {
            audience_narrow_to_entry(audience, file->path);
            continue;
        }
        directory = parent;
        audience_narrow(audience, file->path);
        const char *metadata = parent ? path_join(arena, parent, "metadata") : NULL;
        if (!metadata)
            audience->kind = AUDIENCE_OWNER;
        else if (ctf_schema_of(trace) && access(metadata, F_OK) == 0)
            audience_narrow(audience, metadata);
    }
}

/* An output is for those who could read all that went into it. */
static struct output_terms terms_of(const struct reading *reading,
                                    const struct output_choice *choice)
{
    struct output_terms terms = {.replace = choice->force};
    struct arena arena = {0};
    if (!choice->path || (reading->key_path && !choice->seal.key_path))
        terms.audience.kind = AUDIENCE_OWNER;
    if (reading->metadata_path)
        audience_narrow(&terms.audience, reading->metadata_path);
    for (size_t i = 0; i < reading->inputs.traces.count && choice->path; i++)
        narrow_to_trace(&terms.audience, reading->inputs.traces.items[i], &arena);
    arena_free(&arena);
    return terms;
}

struct printing {
    struct reading *reading;
    struct output_file output;
    bool reader_left; /* the pipe was closed */
};

static const char *name_of(const struct output_file *output)
{
    return output->path ? output->path : "standard output";
}

static bool write_out(void *context, const char *data, size_t size, struct spur_error *error)
{
    struct printing *printing = context;
    const char *name = name_of(&printing->output);
    if (progress_is_stopped())
        return fail(error, SPUR_EIO, "%s: stopped, and not written", name);
    if (file_write_all(printing->output.fd, data, size))
        return true;
    printing->reader_left = errno == EPIPE;
    return fail_errno(error, "%s", name);
}

static void report(void *context, const struct notice *notice)
{
    reporter_add(&((struct printing *)context)->reading->reporter, notice);
}

/* What could be read of a faulty input is worth a new output, but not the loss of an old one. */
static bool may_commit(void *context, const struct output_file *output, bool is_empty,
                       struct spur_error *error)
{
    if (!((struct printing *)context)->reading->reporter.error_count || !output->draft_path)
        return true;
    if (((struct printing *)context)->reading->reporter.lacked_memory)
        return fail(error, SPUR_ENOMEM, "%s: not written, since memory ran out", output->path);
    if (((struct printing *)context)->reading->query.is_strict)
        return fail(error, SPUR_EINVALID,
                    "%s: not written, since the input has an error and --strict was given",
                    output->path);
    if (output->replaces)
        return fail(error, SPUR_EINVALID,
                    "%s: not replaced, since the input has errors; give a new name to keep what "
                    "can be read",
                    output->path);
    return !is_empty || fail(error, SPUR_EINVALID, "%s: not written, since no event could be read",
                             output->path);
}

static bool print_all(struct reading *reading, const struct output_choice *choice,
                      struct spur_error *error)
{
    struct printing printing = {.reading = reading};
    const struct export_format *exporter = choice->format->exporter;
    if (!(exporter && exporter->is_directory ? output_directory_open : output_file_open)(
            &printing.output, choice->path, terms_of(reading, choice), error))
        return false;
    struct print_options options = reading->print;
    options.color = wants_color(choice->color, printing.output.fd);
    options.on_terminal = isatty(printing.output.fd);
    if (choice->iso_times)
        options.time_style = TIME_ISO;
    struct print_job job = {&reading->selection,
                            choice->format->open_printer,
                            &options,
                            reading->request.threads,
                            write_out,
                            report,
                            &printing,
                            NULL};
    bool printed = exporter
                       ? export_events(&job, exporter, reading->query.folds,
                                       name_of(&printing.output), printing.output.draft_path, error)
                       : print_events(&job, error);
    if (printed && may_commit(&printing, &printing.output, false, error))
        return output_file_commit(&printing.output, error);
    output_file_abandon(&printing.output);
    return printing.reader_left;
}

static bool is_named(const struct output_choice *choice)
{
    return choice->path && strcmp(choice->path, "-") != 0;
}

static bool write_all(struct reading *reading, const struct output_choice *choice,
                      struct spur_error *error)
{
    if (is_named(choice) && !spares_inputs(reading, choice->path, error))
        return false;
    const struct folding *folding = reading->selection.folding;
    const struct export_format *exporter = choice->format->exporter;
    bool drops_ends = choice->format->sink || (choice->format->spans && !exporter->keeps_records);
    if (folding && folding->ends_have_fields && drops_ends) {
        notices_warn(&reading->notices, "%s: the fields of the events that end spans were left out",
                     is_named(choice) ? choice->path : "standard output");
        reporter_drain(&reading->reporter, &reading->notices);
    }
    if (!choice->format->sink)
        return print_all(reading, choice, error);
    struct conversion conversion = {&reading->selection,
                                    choice->format,
                                    choice->path,
                                    terms_of(reading, choice),
                                    choice->seal,
                                    reading->request.threads,
                                    report,
                                    may_commit,
                                    &(struct printing){.reading = reading},
                                    progress_is_stopped,
                                    NULL,
                                    reading->clocks_agree};
    if (!spur_address_is_url(choice->path))
        return conversion_run(&conversion, error);
    struct sending sending;
    if (!sending_init(&sending, choice->path, error))
        return false;
    conversion.outlet = &sending.outlet;
    bool is_sent = conversion_run(&conversion, error) && sending_finish(&sending, error);
    sending_close(&sending);
    return is_sent;
}

/* An exporter has a track for each thread, and CTF a directory for each input. */
static void plan_reading_back(struct reading *reading, const struct format *format)
{
    const trace_list *traces = &reading->inputs.traces;
    struct selection *selection = &reading->selection;
    selection->is_read_back = reading->print.is_for_reading_back;
    selection->merges_traces =
        selection->is_read_back && !(format->sink && format->sink->keeps_owners);
    selection->mixes_machines = selection->merges_traces && !format->exporter &&
                                traces_count_schedules(traces->items, traces->count) &&
                                !traces_have_one_schedule(traces->items, traces->count);
    if (selection->mixes_machines)
        notices_warn(&reading->notices,
                     "not all inputs ran under one scheduler, and one file cannot tell their CPUs "
                     "and threads apart, so the output is marked as incomplete");
}

static bool answer(struct reading *reading, void *choice)
{
    struct spur_error error = {0};
    plan_reading_back(reading, ((const struct output_choice *)choice)->format);
    bool is_written = write_all(reading, choice, &error);
    if (!is_written)
        reading_fail(reading, &error);
    return is_written;
}

int outputs_write(struct reading *reading, const struct output_choice *choice)
{
    reading->reporter.color = wants_color(choice->color, STDERR_FILENO) && isatty(STDERR_FILENO);
    reading->query.implied_spans = choice->format->spans;
    reading->only_reads_events = !choice->format->sink;
    reading->query.span_rules.marks_unpaired = choice->format->sink != NULL;
    reading->query.span_rules.tells_fates =
        choice->format->exporter && choice->format->exporter->shows_threads;
    /* A bar would get in the way of a terminal, or of a pager at the end of a pipe. */
    struct stat status;
    reading->shows_progress =
        is_named(choice) || (fstat(STDOUT_FILENO, &status) == 0 && !S_ISFIFO(status.st_mode) &&
                             !S_ISSOCK(status.st_mode) && !isatty(STDOUT_FILENO));
    /* Nobody may be reading the warnings, but the output is still wanted. */
    if (is_named(choice))
        signal(SIGPIPE, SIG_IGN);
    bool can_follow =
        choice->format->open_printer && !is_named(choice) && !query_folds(&reading->query);
    if (reading->follows && !can_follow)
        usage_error("--follow prints text or jsonl to standard output, and folds no spans; for "
                    "those see spur spans --follow");
    for (size_t i = 0; i < reading->paths.count && can_follow && !reading->query.shard.count &&
                       !reading->query.intersects;
         i++)
        reading->shows_arrivals |= arrivals_take(reading->paths.items[i], &reading->request, false);
    following_run(reading, true, &(struct answering){answer, (void *)choice, .lists_events = true});
    return reading_finish(reading);
}
