/* spur cat: prints events, merged by time. */
#include "cli/commands.h"
#include "cli/following.h"
#include "cli/outputs.h"

enum {
    OPTION_TO = FIRST_COMMAND_OPTION,
    OPTION_OUTPUT,
    OPTION_OUTPUT_AS_IN_BABELTRACE,
    OPTION_FORCE,
    OPTION_NAMES,
    OPTION_FIELDS,
    OPTION_NO_DELTA,
    OPTION_NO_MESSAGES,
    OPTION_DEBUG_INFO,
    OPTION_FULL_PATHS,
    OPTION_CYCLES,
    OPTION_COLOR,
    OPTION_TIME_FORMAT,
    OPTION_LOSSES,
};

static const char *const color_choices[] = {"auto", "never", "always", NULL};

static const struct option cat_options[] = {
    {OPTION_TO, "to", 0, "FORMAT", "text (the default), jsonl or csv", .format_uses = FORMAT_PRINT},
    {OPTION_OUTPUT, "output", 'o', "FILE", "write there, not to standard output (also -w)"},
    {OPTION_OUTPUT_AS_IN_BABELTRACE, "output", 'w', "FILE", NULL},
    {OPTION_FORCE, "force", 0, NULL, "replace that file if it exists"},
    {OPTION_NAMES, "names", 'n', "LIST",
     "text: name these: payload, context, scope, header, all, none"},
    {OPTION_FIELDS, "fields", 'f', "LIST",
     "text: show these: trace[:hostname|:domain|:procname|:vpid], loglevel, emf, all"},
    {OPTION_NO_DELTA, "no-delta", 0, NULL, "text: leave out the time since the event before"},
    {OPTION_NO_MESSAGES, "no-messages", 0, NULL,
     "text: show the fields of events that have a message"},
    {OPTION_DEBUG_INFO, "debug-info", 0, NULL,
     "text: add the binary, function and line of LTTng's addresses"},
    {OPTION_FULL_PATHS, "debug-info-full-path", 0, NULL,
     "text: the same, with the whole paths of the files"},
    {OPTION_CYCLES, "clock-cycles", 0, NULL, "text: print the clock's raw ticks"},
    {OPTION_COLOR, "color", 0, "WHEN", "text: auto (the default), never or always", color_choices},
    {OPTION_TIME_FORMAT, "time-format", 0, "FORM", "jsonl, csv: ns (the default) or iso",
     time_format_choices},
    {OPTION_LOSSES, "losses", 0, NULL, "jsonl, csv: print losses as lines too"},
    {0},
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

static void take_option(struct output_choice *choice, struct reading *reading,
                        const struct arguments *arguments, int id)
{
    struct print_options *print = &reading->print;
    switch (id) {
    case OPTION_TO:
        choice->format = arguments_format(arguments);
        break;
    case OPTION_OUTPUT:
        choice->path = arguments_output_path(arguments);
        break;
    case OPTION_OUTPUT_AS_IN_BABELTRACE:
        choice->path = arguments->value;
        break;
    case OPTION_FORCE:
        choice->force = true;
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
    case OPTION_NO_MESSAGES:
        print->no_messages = true;
        break;
    case OPTION_DEBUG_INFO:
    case OPTION_FULL_PATHS:
        print->debug_info = reading->query.names_addresses = true;
        reading->query.symbols.has_full_paths |= id == OPTION_FULL_PATHS;
        break;
    case OPTION_CYCLES:
        print->cycles = true;
        break;
    case OPTION_COLOR:
        choice->color = arguments_choice(arguments);
        break;
    case OPTION_TIME_FORMAT:
        choice->iso_times = arguments_choice(arguments);
        break;
    default:
        print->losses = true;
    }
}

static int run_cat(struct arguments *arguments)
{
    struct reading reading = {0};
    struct output_choice choice = {.format = format_named("text")};
    outputs_prepare(&reading);
    for (int id; (id = reading_next_option(&reading, arguments)) != ARGUMENTS_END;)
        take_option(&choice, &reading, arguments, id);
    return outputs_write(&reading, &choice);
}

const struct command cat_command = {
    .name = "cat",
    .summary = "Print events, merged by time",
    .usage = "[OPTION]... INPUT...",
    .description =
        "Prints the events of all inputs, one a line. An INPUT is a file, a directory that is "
        "searched downward, - or a URL, and its format is recognised by content. The text is "
        "Babeltrace's. Damage and losses are reported on standard error, and all that can be read "
        "is still printed. The word cat may be left out.",
    .page = "reading",
    .example = "spur cat --event 'shop:*' --begin +1.5s --limit 20 trace",
    .options = {cat_options, follow_options, selection_options, clock_options},
    .run = run_cat,
};
