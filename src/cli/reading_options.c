/* The options that every reading command has. */
#include "base/directory.h"
#include "base/threads.h"
#include "cli/reading.h"

enum {
    OPTION_BEGIN = 1,
    OPTION_END,
    OPTION_TIMERANGE,
    OPTION_INTERSECTION,
    OPTION_EVENT,
    OPTION_WHERE,
    OPTION_SPANS,
    OPTION_PAIR,
    OPTION_KEY,
    OPTION_END_KEY,
    OPTION_FAN_OUT,
    OPTION_ALL_SPANS,
    OPTION_RULES,
    OPTION_RULE,
    OPTION_SHARD,
    OPTION_LIMIT,
    OPTION_THREADS,
    OPTION_STRICT,
    OPTION_KEEP_DAMAGED,
    OPTION_NO_CACHE,
    OPTION_FIX_CLOCKS,
    OPTION_METADATA,
    OPTION_FROM,
    OPTION_KEY_FILE,
    OPTION_DEBUG_FOLDER,
    OPTION_TARGET_PREFIX,
    OPTION_SHIFT,
    OPTION_OFFSET,
    OPTION_OFFSET_NS,
    OPTION_CORRELATE,
    OPTION_GMT,
    OPTION_DATE,
    OPTION_SECONDS,
};

const struct option selection_options[] = {
    {OPTION_BEGIN, "begin", 'b', "TIME",
     "start here: 12:00:01.5, 2024-05-17T12:00Z, seconds, +200ms"},
    {OPTION_END, "end", 'e', "TIME", "stop after this time"},
    {OPTION_TIMERANGE, "timerange", 't', "BEGIN,END", "both at once"},
    {OPTION_INTERSECTION, "stream-intersection", 0, NULL,
     "keep the time that all of a trace's streams cover"},
    {OPTION_EVENT, "event", 0, "GLOB", "keep events with such a name; may be repeated"},
    {OPTION_WHERE, "where", 0, "EXPR",
     "keep events for which it holds: size > 4096 && path ~ \"/api/*\""},
    {OPTION_SPANS, "spans", 0, NULL, "fold the two events of each span into one with a duration"},
    {OPTION_PAIR, "pair", 0, "BEGIN,END",
     "make spans of these two events instead; may be repeated"},
    {OPTION_KEY, "key", 0, "EXPR",
     "pair those by this value, not by thread; repeat it for several"},
    {OPTION_END_KEY, "end-key", 0, "EXPR",
     "the end's key, where it is not the same as the begin's"},
    {OPTION_FAN_OUT, "fan-out", 0, NULL, "a begin serves every later end that has its key"},
    {OPTION_ALL_SPANS, "all-spans", 0, NULL, "keep the trace's own spans beside those of --pair"},
    {OPTION_RULES, "rules", 0, "FILE",
     "rules of state, in place of the built-in ones; may be repeated"},
    {OPTION_RULE, "rule", 0, "RULE", "one such rule: 'login => user[field/id] = field/name'"},
    {OPTION_SHARD, "shard", 0, "I/N", "read share I, from 0, of N that make up the whole"},
    {OPTION_LIMIT, "limit", 0, "N", "stop after N events"},
    {OPTION_STRICT, "strict", 0, NULL, "stop at the first fault of the input"},
    {OPTION_KEEP_DAMAGED, "keep-damaged", 0, NULL,
     "give the events of packets whose checksums fail; they are still errors"},
    {OPTION_NO_CACHE, "no-cache", 0, NULL, "neither use nor keep anything in the cache"},
    {OPTION_THREADS, "threads", 0, "N", "use N threads (default: one a CPU, up to 16)"},
    {OPTION_FROM, "from", 'i', "FORMAT", "read the inputs as that format, whatever they look like",
     .format_uses = FORMAT_READ},
    {OPTION_METADATA, "metadata", 0, "FILE",
     "read the inputs as bare CTF streams that FILE describes"},
    {OPTION_KEY_FILE, "key-file", 0, "FILE", "the 32-byte key of encrypted CTF packets"},
    {OPTION_DEBUG_FOLDER, "debug-info-dir", 0, "DIR",
     "LTTng: look for separate debug information there"},
    {OPTION_TARGET_PREFIX, "debug-info-target-prefix", 0, "DIR",
     "LTTng: the traced machine's files are under that directory"},
    {0},
};

const struct option clock_options[] = {
    {OPTION_GMT, "clock-gmt", 0, NULL, "print and read times in UTC"},
    {OPTION_DATE, "clock-date", 0, NULL, "print the date too"},
    {OPTION_SECONDS, "clock-seconds", 0, NULL, "print seconds from the clock's origin"},
    {OPTION_SHIFT, "shift", 0, "INPUT=TIME", "move one input's times, as in robot=-1.5ms"},
    {OPTION_OFFSET, "clock-offset", 0, "SECONDS", "move all times"},
    {OPTION_OFFSET_NS, "clock-offset-ns", 0, "NS", "move all times by nanoseconds"},
    {OPTION_FIX_CLOCKS, "clock-fix", 0, NULL,
     "undo a 32-bit counter's wraps, and swaps by interrupts"},
    {OPTION_CORRELATE, "clock-force-correlate", 0, NULL,
     "merge unrelated clocks without a warning"},
    {0},
};

static void require(bool succeeded, const struct spur_error *error)
{
    if (!succeeded && error->code == SPUR_EUSAGE)
        usage_error("%s", error->message);
    require_memory(succeeded);
}

void arguments_time(const struct arguments *arguments, const char *text, struct time_spec *spec)
{
    if (!time_spec_parse(text, spec))
        usage_error("--%s: \"%s\" is no time; " TIME_SPEC_FORMS, arguments->option->name, text);
}

static void parse_timerange(struct reading *reading, const struct arguments *arguments)
{
    const char *value = arguments->value;
    size_t size = strlen(value);
    bool has_brackets = size >= 2 && value[0] == '[' && value[size - 1] == ']';
    char text[128] = "";
    if (size < sizeof text)
        memcpy(text, value + has_brackets, size - 2 * has_brackets);
    char *comma = strchr(text, ',');
    if (!comma)
        usage_error("--timerange takes BEGIN,END, not \"%s\"", value);
    *comma = '\0';
    arguments_time(arguments, text, &reading->query.begin);
    arguments_time(arguments, comma + 1 + strspn(comma + 1, " "), &reading->query.end);
}

static void parse_bound(struct reading *reading, const struct arguments *arguments, int id)
{
    bool has_any = reading->query.begin.kind || reading->query.end.kind;
    if (has_any && reading->has_timerange != (id == OPTION_TIMERANGE))
        usage_error("--timerange cannot be combined with --begin or --end");
    reading->has_timerange = id == OPTION_TIMERANGE;
    if (reading->has_timerange)
        parse_timerange(reading, arguments);
    else
        arguments_time(arguments, arguments->value,
                       id == OPTION_BEGIN ? &reading->query.begin : &reading->query.end);
}

static void parse_shift(struct reading *reading, const char *text)
{
    const char *equals = strrchr(text, '=');
    struct shift shift = {text, equals ? (size_t)(equals - text) : 0, 0};
    if (!equals || !duration_parse(equals + 1, &shift.ns))
        usage_error("--shift takes INPUT=TIME, with a unit of ns, us, ms, s, min or h, not \"%s\"",
                    text);
    require_memory(VECTOR_PUSH(&reading->shifts, shift));
}

const struct format *arguments_format(const struct arguments *arguments)
{
    /* Babeltrace has one name for all dialects. */
    if (arguments->option->format_uses == FORMAT_READ && strcmp(arguments->value, "ctf") == 0)
        return format_named("ctf1");
    int position = arguments_choice(arguments);
    return format_named(option_choices(arguments->option)[position]);
}

static const char *place_of_option(struct reading *reading, const struct arguments *arguments)
{
    const char *place = arena_printf(&reading->arena, "--%s", arguments->option->name);
    require_memory(place);
    return place;
}

const struct expression *reading_parse_expression(struct reading *reading,
                                                  const struct arguments *arguments)
{
    struct spur_error error;
    const struct expression *expression =
        query_parse(&reading->query, arguments->value, place_of_option(reading, arguments), &error);
    require(expression, &error);
    return expression;
}

static void parse_pair(struct reading *reading, const char *text)
{
    struct spur_error error;
    const char *comma = strchr(text, ',');
    if (!comma || comma == text || !comma[1])
        usage_error("--pair takes the names of two events, as in --pair app:start,app:stop");
    const char *begin = arena_string(&reading->arena, text, (size_t)(comma - text));
    require_memory(begin);
    require(query_add_pair(&reading->query, begin, comma + 1 + strspn(comma + 1, " "), &error),
            &error);
}

static void parse_key(struct reading *reading, const struct arguments *arguments, enum side side)
{
    struct spur_error error;
    require(query_add_key(&reading->query, side, arguments->value,
                          place_of_option(reading, arguments), &error),
            &error);
}

static void parse_rules(struct reading *reading, const char *value, bool is_file)
{
    struct spur_error error;
    reading->query.has_own_rules = true;
    if (is_file ? rules_add_file(&reading->query.rules, value, &error)
                : rules_add_text(&reading->query.rules, value, "--rule", NULL, &error))
        return;
    complain("%s", error.message);
    exit(is_file || error.code == SPUR_ENOMEM ? EXIT_FAULT : EXIT_USAGE);
}

static void parse_shard(struct reading *reading, const char *text)
{
    static const char digits[] = "0123456789";
    size_t first_size = strspn(text, digits),
           second_size = text[first_size] == '/' ? strspn(text + first_size + 1, digits) : 0;
    if (first_size && second_size && MAX(first_size, second_size) <= 9 &&
        !text[first_size + 1 + second_size])
        reading->query.shard = (struct shard){(uint32_t)strtoul(text, NULL, 10),
                                              (uint32_t)strtoul(text + first_size + 1, NULL, 10)};
    else
        reading->query.shard.count = 0;
    if (reading->query.shard.index >= reading->query.shard.count)
        usage_error("--shard takes I/N with I from 0 to N - 1, as in 0/4, not \"%s\"", text);
}

static void take_option(struct reading *reading, const struct arguments *arguments, int id)
{
    switch (id) {
    case ARGUMENT_OPERAND:
        require_memory(VECTOR_PUSH(&reading->paths, arguments->value));
        break;
    case OPTION_BEGIN:
    case OPTION_END:
    case OPTION_TIMERANGE:
        parse_bound(reading, arguments, id);
        break;
    case OPTION_INTERSECTION:
        reading->query.intersects = true;
        break;
    case OPTION_EVENT:
        require_memory(VECTOR_PUSH(&reading->query.patterns, arguments->value));
        break;
    case OPTION_WHERE:
        if (reading->query.where)
            usage_error("--where can be given only once; join the conditions with &&");
        reading->query.where = reading_parse_expression(reading, arguments);
        break;
    case OPTION_KEY:
    case OPTION_END_KEY:
        parse_key(reading, arguments, id == OPTION_KEY ? SIDE_BEGIN : SIDE_END);
        break;
    case OPTION_FAN_OUT:
        query_latest_pair(&reading->query)->fans_out = true;
        break;
    case OPTION_ALL_SPANS:
        reading->query.folds = reading->query.span_rules.keeps_own = true;
        break;
    case OPTION_PAIR:
        parse_pair(reading, arguments->value);
        break;
    case OPTION_SPANS:
        reading->query.folds = true;
        break;
    case OPTION_RULES:
    case OPTION_RULE:
        parse_rules(reading, arguments->value, id == OPTION_RULES);
        break;
    case OPTION_SORT:
    case OPTION_TOP:
        ranking_take_option(&reading->ranking, arguments, id);
        break;
    case OPTION_SHARD:
        parse_shard(reading, arguments->value);
        break;
    case OPTION_LIMIT:
        reading->query.has_limit = true;
        reading->query.limit = (uint64_t)arguments_integer(arguments, 0, INT64_MAX);
        break;
    case OPTION_THREADS:
        reading->threads = (uint64_t)arguments_integer(arguments, 1, INT32_MAX);
        break;
    case OPTION_FOLLOW:
        reading->follows = true;
        break;
    case OPTION_STRICT:
        reading->query.is_strict = true;
        break;
    case OPTION_NO_CACHE:
        reading->request.avoids_cache = true;
        break;
    case OPTION_KEEP_DAMAGED:
        reading->keeps_damaged = true;
        break;
    case OPTION_FIX_CLOCKS:
        reading->fixes_clocks = true;
        break;
    case OPTION_METADATA:
        reading->metadata_path = arguments->value;
        break;
    case OPTION_KEY_FILE:
        reading->key_path = arguments->value;
        break;
    case OPTION_DEBUG_FOLDER:
        reading->query.symbols.debug_folder = arguments->value;
        break;
    case OPTION_TARGET_PREFIX:
        reading->query.symbols.target_prefix = arguments->value;
        break;
    case OPTION_FROM:
        reading->format = arguments_format(arguments);
        break;
    case OPTION_SHIFT:
        parse_shift(reading, arguments->value);
        break;
    case OPTION_OFFSET:
        reading->offset_s =
            arguments_integer(arguments, INT64_MIN / NS_PER_S, INT64_MAX / NS_PER_S);
        break;
    case OPTION_OFFSET_NS:
        reading->offset_ns = arguments_integer(arguments, INT64_MIN, INT64_MAX);
        break;
    case OPTION_CORRELATE:
        reading->clocks_agree = true;
        break;
    case OPTION_GMT:
        reading->print.in_utc = true;
        break;
    default:
        /* Seconds override the date, whichever comes first. */
        reading->print.time_style =
            MAX(reading->print.time_style, id == OPTION_DATE ? TIME_DATE : TIME_SECONDS);
    }
}

static bool names_path(const struct shift *shift, const char *path)
{
    size_t size = path_size_without_final_slashes(shift->text, shift->path_size);
    return size == path_size_without_final_slashes(path, strlen(path)) &&
           memcmp(shift->text, path, size) == 0;
}

static void make_request(struct reading *reading)
{
    size_t count = reading->paths.count;
    int64_t *shifts_ns = ARENA_ARRAY(&reading->arena, int64_t, count);
    require_memory(shifts_ns);
    bool overflows = false;
    for (size_t i = 0; i < count; i++)
        overflows |=
            __builtin_add_overflow(reading->offset_s * NS_PER_S, reading->offset_ns, &shifts_ns[i]);
    for (size_t j = 0; j < reading->shifts.count; j++) {
        const struct shift *shift = &reading->shifts.items[j];
        bool is_known = false;
        for (size_t i = 0; i < count; i++)
            if (names_path(shift, reading->paths.items[i])) {
                is_known = true;
                overflows |= __builtin_add_overflow(shifts_ns[i], shift->ns, &shifts_ns[i]);
            }
        if (!is_known)
            usage_error("--shift %s names none of the inputs; spell it as you spelt the input",
                        shift->text);
    }
    if (overflows)
        usage_error("the offsets add up to more than 64 bits of nanoseconds");
    reading->request = (struct input_request){reading->paths.items,
                                              count,
                                              shifts_ns,
                                              reading->metadata_path,
                                              threads_resolve(reading->threads),
                                              reading->format,
                                              reading->key_path,
                                              reading->fixes_clocks,
                                              NULL,
                                              reading->keeps_damaged,
                                              false,
                                              .avoids_cache = reading->request.avoids_cache};
}

int reading_next_option(struct reading *reading, struct arguments *arguments)
{
    int id;
    while ((id = arguments_next(arguments)) != ARGUMENTS_END) {
        if (id >= FIRST_COMMAND_OPTION)
            return id;
        take_option(reading, arguments, id);
    }
    if (reading->paths.count == 0)
        usage_error("name a trace to read; see spur %s --help", arguments->command->name);
    struct spur_error error;
    require(query_settle(&reading->query, &error), &error);
    reading->query.in_utc = reading->print.in_utc;
    if (reading->follows && query_looks_up(&reading->query))
        usage_error("state(...) needs the whole trace, so it cannot be combined with --follow");
    make_request(reading);
    reading->reporter.times = &reading->print;
    return ARGUMENTS_END;
}
