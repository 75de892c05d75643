/* spur cat: prints events, merged by time. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"
#include "base/output_file.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "formats/formats.h"
#include "query/printing.h"

enum {
    OPTION_TO = FIRST_COMMAND_OPTION,
    OPTION_OUTPUT,
    OPTION_OUTPUT_AS_IN_BABELTRACE,
    OPTION_FORCE,
    OPTION_NAMES,
    OPTION_FIELDS,
    OPTION_NO_DELTA,
    OPTION_CYCLES,
    OPTION_COLOR,
    OPTION_TIME_FORMAT,
    OPTION_LOSSES,
};

static const struct option cat_options[] = {
    {OPTION_TO, "to", 0, "FORMAT", "text (the default) or jsonl"},
    {OPTION_OUTPUT, "output", 'o', "FILE", "write there, not to standard output (also -w)"},
    {OPTION_OUTPUT_AS_IN_BABELTRACE, "output", 'w', "FILE", NULL},
    {OPTION_FORCE, "force", 0, NULL, "replace that file if it exists"},
    {OPTION_NAMES, "names", 'n', "LIST",
     "text: name these: payload, context, scope, header, all, none"},
    {OPTION_FIELDS, "fields", 'f', "LIST",
     "text: show these: trace[:hostname|:domain|:procname|:vpid], loglevel, emf, all"},
    {OPTION_NO_DELTA, "no-delta", 0, NULL, "text: leave out the time since the event before"},
    {OPTION_CYCLES, "clock-cycles", 0, NULL, "text: print the clock's raw ticks"},
    {OPTION_COLOR, "color", 0, "WHEN", "text: auto (the default), never or always"},
    {OPTION_TIME_FORMAT, "time-format", 0, "FORM", "jsonl: ns (the default) or iso"},
    {OPTION_LOSSES, "losses", 0, NULL, "jsonl: print losses as lines too"},
    {0},
};

enum color_choice {
    COLOR_AUTO,
    COLOR_NEVER,
    COLOR_ALWAYS,
};

struct cat {
    struct reading reading;
    const struct format *format;
    const char *output_path;
    bool force;
    enum color_choice color;
    bool iso_times;
    struct output_file output;
    bool reader_left; /* the pipe was closed */
};

struct list_item {
    const char *name;
    unsigned bits;
};

static const struct list_item name_items[] = {
    {"payload", NAMES_PAYLOAD},
    {"arg", NAMES_PAYLOAD},
    {"args", NAMES_PAYLOAD},
    {"context", NAMES_CONTEXT},
    {"ctx", NAMES_CONTEXT},
    {"scope", NAMES_SCOPE},
    {"header", NAMES_HEADER},
    {"all", ~0u},
    {"none", 0},
    {0},
};

static const struct list_item field_items[] = {
    {"trace", FIELDS_TRACE},
    {"trace:hostname", FIELDS_HOSTNAME},
    {"trace:domain", FIELDS_DOMAIN},
    {"trace:procname", FIELDS_PROCNAME},
    {"trace:vpid", FIELDS_VPID},
    {"loglevel", FIELDS_LOGLEVEL},
    {"emf", FIELDS_EMF},
    {"callsite", 0},
    {"all", ~0u},
    {"none", 0},
    {0},
};

static unsigned parse_list(const struct arguments *arguments, const struct list_item *items)
{
    unsigned bits = 0;
    for (const char *text = arguments->value;; text++) {
        text += strspn(text, " ");
        size_t size = strcspn(text, ", ");
        const struct list_item *item = items;
        while (item->name && (strlen(item->name) != size || memcmp(item->name, text, size) != 0))
            item++;
        text += size + strspn(text + size, " ");
        if (!item->name || (*text && *text != ','))
            usage_error("--%s: \"%s\" has an unknown item; see spur cat --help",
                        arguments->option->name, arguments->value);
        bits |= item->bits;
        if (!*text)
            return bits;
    }
}

static const struct format *find_printable(const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (format->open_printer && strcmp(format->name, name) == 0)
            return format;
    usage_error("--to takes text or jsonl, not \"%s\"", name);
}

static void take_option(struct cat *cat, const struct arguments *arguments, int id)
{
    struct print_options *print = &cat->reading.print;
    switch (id) {
    case OPTION_TO:
        cat->format = find_printable(arguments->value);
        break;
    case OPTION_OUTPUT:
        cat->output_path = arguments_output_path(arguments);
        break;
    case OPTION_OUTPUT_AS_IN_BABELTRACE:
        cat->output_path = arguments->value;
        break;
    case OPTION_FORCE:
        cat->force = true;
        break;
    case OPTION_NAMES:
        print->names = parse_list(arguments, name_items);
        break;
    case OPTION_FIELDS:
        print->fields = parse_list(arguments, field_items);
        break;
    case OPTION_NO_DELTA:
        print->no_delta = true;
        break;
    case OPTION_CYCLES:
        print->cycles = true;
        break;
    case OPTION_COLOR:
        cat->color = arguments_choice(arguments, (const char *[]){"auto", "never", "always", NULL});
        break;
    case OPTION_TIME_FORMAT:
        cat->iso_times = arguments_choice(arguments, (const char *[]){"ns", "iso", NULL});
        break;
    default:
        print->losses = true;
    }
}

static bool wants_color(enum color_choice choice, int fd)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return choice == COLOR_ALWAYS ||
           (choice == COLOR_AUTO && isatty(fd) && !(refusal && *refusal) && terminal &&
            strcmp(terminal, "dumb") != 0);
}

/* A file in a trace's directory would be taken for a stream from then on, or would replace one. */
static bool is_in_a_trace(const struct cat *cat)
{
    struct arena arena = {0};
    struct stat parent, other;
    const char *parent_path = path_parent(&arena, cat->output_path);
    bool found = false;
    const struct inputs *inputs = &cat->reading.inputs;
    if (parent_path && stat(parent_path, &parent) == 0 && !cat->reading.metadata_path)
        for (size_t i = 0; i < inputs->traces.count; i++)
            found |= stat(inputs->traces.items[i]->path, &other) == 0 &&
                     other.st_dev == parent.st_dev && other.st_ino == parent.st_ino;
    if (stat(cat->output_path, &parent) == 0)
        for (size_t i = 0; i < inputs->streams.count; i++)
            found |= stat(inputs->streams.items[i]->path, &other) == 0 &&
                     other.st_dev == parent.st_dev && other.st_ino == parent.st_ino;
    arena_free(&arena);
    return found;
}

static bool write_out(void *context, const char *data, size_t size, struct spur_error *error)
{
    struct cat *cat = context;
    if (file_write_all(cat->output.fd, data, size))
        return true;
    cat->reader_left = errno == EPIPE;
    return fail_errno(error, "%s", cat->output_path ? cat->output_path : "standard output");
}

static void report(void *context, const struct notice *notice)
{
    reporter_add(&((struct cat *)context)->reading.reporter, notice);
}

static bool print_all(struct cat *cat, struct spur_error *error)
{
    struct reading *reading = &cat->reading;
    if (cat->output_path && is_in_a_trace(cat))
        return fail(error, SPUR_EUSAGE, "%s: the output cannot go into a trace that is being read",
                    cat->output_path);
    if (!output_file_open(&cat->output, cat->output_path, cat->force, error))
        return false;
    struct print_options options = reading->print;
    options.color = wants_color(cat->color, cat->output.fd);
    options.on_terminal = isatty(cat->output.fd);
    if (cat->iso_times)
        options.time_style = TIME_ISO;
    reading->reporter.color = wants_color(cat->color, STDERR_FILENO) && isatty(STDERR_FILENO);
    struct print_job job = {&reading->selection,
                            cat->format->open_printer,
                            &options,
                            reading->request.threads,
                            write_out,
                            report,
                            cat};
    if (print_events(&job, error))
        return output_file_commit(&cat->output, error);
    output_file_abandon(&cat->output);
    return cat->reader_left;
}

static int run_cat(struct arguments *arguments)
{
    struct cat cat = {.format = find_printable("text")};
    struct reading *reading = &cat.reading;
    reading->print.names = NAMES_PAYLOAD | NAMES_CONTEXT;
    reading->print.fields = FIELDS_HOSTNAME | FIELDS_PROCNAME | FIELDS_VPID;
    for (int id; (id = reading_next_option(reading, arguments)) != ARGUMENTS_END;)
        take_option(&cat, arguments, id);
    struct spur_error error;
    if (reading_open(reading, true) && !print_all(&cat, &error))
        reporter_add_error(&reading->reporter, &error);
    return reading_finish(reading);
}

const struct command cat_command = {
    .name = "cat",
    .summary = "Print events, merged by time",
    .usage = "[OPTION]... INPUT...",
    .example = "spur cat --event 'shop:*' --begin +1.5s --limit 20 trace",
    .options = {cat_options, selection_options, clock_options},
    .run = run_cat,
};
