/* spur view: the trace in a browser. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/arrivals.h"
#include "cli/caching.h"
#include "cli/commands.h"
#include "cli/following.h"
#include "cli/spool.h"
#include "viewer/launching.h"
#include "viewer/server.h"
#include "viewer/summarising.h"

enum {
    OPTION_PORT = FIRST_COMMAND_OPTION,
    OPTION_ADDRESS_FILE,
    OPTION_PATH,
    OPTION_BASE,
    OPTION_NO_BROWSER,
};

static const struct option view_options[] = {
    {OPTION_PORT, "port", 0, "N", "listen on this port of 127.0.0.1 (default: a free one)"},
    {OPTION_ADDRESS_FILE, "address-file", 0, "FILE",
     "keep the address there, so that bookmarks work in later runs"},
    {OPTION_NO_BROWSER, "no-browser", 0, NULL, "only print the address, even on a desktop"},
    {OPTION_BASE, "base", 0, "INPUT",
     "set the spans against those of this earlier run; may be repeated"},
    {OPTION_PATH, "path", 0, "GLOB", "show these paths of the state as rows"},
    {0},
};

#ifdef HAS_VIEWER

struct viewing {
    struct reading reading;
    struct scene_options options;
    struct notices said;
    struct viewer_address address;
    const char *address_path; /* or NULL */
    struct server *server;
    bool opens_browser;
    char *launch_page;   /* or NULL */
    struct scene *scene; /* the latest, which the server owns */
};

/* While inputs are followed, a signal stops that and the pass of the scene that is being made. */
static struct watch following_watch;
static struct watch *volatile scene_watch;

static void stop_following(int number)
{
    (void)number;
    following_watch.is_stopped = true;
    if (scene_watch)
        scene_watch->is_stopped = true;
}

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

static void catch_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction action = {.sa_handler = stop_following}, before;
        if (sigaction(ending_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
    }
}

static void locate_cache(struct viewing *viewing, struct cache_entry *cache)
{
    const struct time_range *range = &viewing->reading.selection.range;
    struct buffer question = {0};
    buffer_printf(&question, "view %zu %" PRId64 " %" PRId64 " %s\n", sizeof(struct summary_totals),
                  range->begin_ns, range->end_ns,
                  viewing->options.state_glob ? viewing->options.state_glob : "");
    caching_locate(&viewing->reading, &question, cache);
    buffer_free(&question);
}

static bool is_live(const struct reading *reading)
{
    return reading->follows || reading->shows_arrivals;
}

static bool start_server(struct viewing *viewing, struct spur_error *error)
{
    if (viewing->server)
        return true;
    const char *path = viewing->address_path;
    if ((path && !address_load(&viewing->address, path, error)) ||
        !(viewing->server = server_start(&viewing->address, error)))
        return false;
    server_set_live(viewing->server, is_live(&viewing->reading));
    bool is_new = !*viewing->address.token;
    if (path && is_new && !address_save(server_address(viewing->server), path, error))
        return false;
    char url[URL_BYTES];
    address_spell(server_address(viewing->server), url);
    puts(url);
    fflush(stdout);
    struct spur_error cause;
    if (viewing->opens_browser && launching_is_wanted() &&
        !(viewing->launch_page = launching_start(server_address(viewing->server), &cause)))
        complain("warning: cannot open a browser: %s", cause.message);
    complain("%s; Ctrl-C ends the viewer", viewing->launch_page
                                               ? "opening that address in your browser"
                                               : "open that address in a browser");
    return true;
}

/* The page keeps the old picture until the new one is whole. */
static bool summarise(struct viewing *viewing, struct scene *scene, struct spur_error *error)
{
    struct scene *before = viewing->scene;
    while (before && !before->is_summarised && !following_watch.is_stopped)
        poll(NULL, 0, WATCH_PAUSE_MS);
    scene_watch = &scene->watch;
    bool is_made =
        following_watch.is_stopped || scene_summarise(scene, before, viewing->reading.news, error);
    scene_watch = NULL;
    return is_made;
}

static bool show(struct reading *reading, void *context)
{
    struct viewing *viewing = context;
    struct cache_entry cache = {0};
    struct spur_error error;
    struct scene *scene = NULL;
    bool is_ready = reading_gather_rules(reading, &error);
    reporter_drain(&reading->reporter, &reading->notices);
    if (is_ready && !reading->request.avoids_cache && !is_live(reading))
        locate_cache(viewing, &cache);
    is_ready = is_ready && start_server(viewing, &error) &&
               (scene = scene_new(&viewing->options, &reading->selection, &cache, &error)) &&
               summarise(viewing, scene, &error);
    cache_free(&cache);
    if (!is_ready || following_watch.is_stopped) {
        if (!is_ready)
            reading_fail(reading, &error);
        scene_release(scene);
        viewing->scene = NULL;
        return false;
    }
    for (size_t i = 0; i < viewing->said.list.count; i++)
        notices_add_or_count(&scene->messages, &viewing->said.list.items[i]);
    notices_free(&viewing->said);
    /* Once there is a picture, a signal is the usual way to end. */
    if (!is_live(reading))
        catch_signals();
    server_show(viewing->server, viewing->scene = scene);
    return true;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

/* The options of reading, for the commands that the viewer runs. False without memory. */
static bool copy_options(struct viewing *viewing, struct arguments arguments)
{
    static const char *const of_time[] = {"begin", "end", "timerange", "limit", NULL};
    static const char *const added_later[] = {"where", "metadata", NULL};
    struct scene_options *options = &viewing->options;
    for (int id; (id = arguments_next(&arguments)) != ARGUMENTS_END;) {
        const struct option *option = arguments.option;
        if (id == ARGUMENT_OPERAND || id >= OPTION_FOLLOW || is_among(option->name, added_later))
            continue;
        const char *word =
            arena_printf(&viewing->reading.arena, "--%s%s%s", option->name,
                         option->value_name ? "=" : "", option->value_name ? arguments.value : "");
        struct directory *words =
            is_among(option->name, of_time) ? &options->time_words : &options->words;
        if (!word || !VECTOR_PUSH(words, word))
            return false;
    }
    return true;
}

static bool parse_options(struct viewing *viewing, struct arguments *arguments,
                          struct spur_error *error)
{
    struct reading *reading = &viewing->reading;
    bool sound = copy_options(viewing, *arguments);
    for (int id; (id = reading_next_option(reading, arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_PORT)
            viewing->address.port = (uint16_t)arguments_integer(arguments, 0, UINT16_MAX);
        sound = sound &&
                (id != OPTION_BASE || VECTOR_PUSH(&viewing->options.base_paths, arguments->value));
        viewing->opens_browser &= id != OPTION_NO_BROWSER;
        if (id == OPTION_ADDRESS_FILE)
            viewing->address_path = arguments->value;
        viewing->options.state_glob =
            id == OPTION_PATH ? arguments->value : viewing->options.state_glob;
    }
    struct scene_options *options = &viewing->options;
    options->title = reading->paths.count == 1
                         ? reading->paths.items[0]
                         : arena_printf(&reading->arena, "%s and %zu more", reading->paths.items[0],
                                        reading->paths.count - 1);
    options->state_glob =
        options->state_glob || !reading->query.has_own_rules ? options->state_glob : "*";
    if (options->base_paths.count && reading->paths.count > 1)
        usage_error("--base compares one input with earlier runs; put several into one directory");
    /* Each comparison reads them again, which a pipe does not allow. */
    for (size_t i = 0; i < options->base_paths.count; i++) {
        const char **path = &options->base_paths.items[i];
        if (!spool_if_piped(path, &reading->arena, error))
            return false;
        if (access(*path, R_OK) < 0)
            return fail_errno(error, "%s", *path);
    }
    /* What comes over a link or a pipe gets the path of its copy later. */
    options->paths = (struct directory){reading->paths.items, .count = reading->paths.count};
    options->request = &reading->request;
    options->query = &reading->query;
    options->time_style = reading->print.time_style;
    options->threads = reading->request.threads;
    for (size_t i = 0; i < reading->paths.count; i++)
        reading->shows_arrivals |= arrivals_take(reading->paths.items[i], &reading->request, false);
    return (sound && options->title) || fail_memory(error);
}

/* One that ended a live input was meant for the viewer too. */
static void await_signal(void)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaddset(&awaited, ending_signals[i]);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    if (!arrivals_signal() && !following_watch.is_stopped)
        sigwait(&awaited, &(int){0});
}

static int run_view(struct arguments *arguments)
{
    struct viewing viewing = {.reading.last_step = QUERY_BOUNDS, .opens_browser = true};
    struct reading *reading = &viewing.reading;
    struct spur_error error;
    reading->reporter.drained = &viewing.said;
    bool is_ready = parse_options(&viewing, arguments, &error);
    if (is_live(reading))
        catch_signals();
    if (!is_ready || (is_live(reading) && !start_server(&viewing, &error))) {
        reading_fail(reading, &error);
    } else {
        following_run(reading, true,
                      &(struct answering){.answer = show,
                                          .context = &viewing,
                                          .prints_nothing = true,
                                          .watch = &following_watch});
    }
    reading_sum_up(reading);
    if (viewing.scene) {
        server_set_live(viewing.server, false);
        await_signal();
    }
    server_stop(viewing.server);
    launching_end(viewing.launch_page);
    VECTOR_FREE(&viewing.options.words);
    VECTOR_FREE(&viewing.options.time_words);
    VECTOR_FREE(&viewing.options.base_paths);
    int status = reading_finish(reading);
    notices_free(&viewing.said);
    return status;
}

#else

static int run_view(struct arguments *arguments)
{
    while (arguments_next(arguments) != ARGUMENTS_END)
        continue;
    complain("this spur was built without libmicrohttpd; install that (Debian: libmicrohttpd-dev) "
             "and build again");
    return EXIT_FAULT;
}

#endif

const struct command view_command = {
    .name = "view",
    .summary = "Show a timeline and tables in a browser",
    .usage = "[OPTION]... INPUT...",
    .description = "Serves one page on the loopback interface, prints its address, and runs until "
                   "Ctrl-C. An overview shows at once, and detail fills in from a background pass "
                   "that is cached for the next time.",
    .page = "viewer",
    .example = "spur view trace --pair srv:req_begin,srv:req_end --key id",
    .options = {view_options, follow_options, selection_options, clock_options},
    .run = run_view,
};
