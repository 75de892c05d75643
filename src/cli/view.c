/* spur view: the trace in a browser. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "cli/arrivals.h"
#include "cli/caching.h"
#include "cli/commands.h"
#include "cli/following.h"
#include "viewer/server.h"

enum {
    OPTION_PORT = FIRST_COMMAND_OPTION,
    OPTION_ADDRESS_FILE,
    OPTION_PATH,
};

static const struct option view_options[] = {
    {OPTION_PORT, "port", 0, "N", "listen on this port of 127.0.0.1 (default: a free one)"},
    {OPTION_ADDRESS_FILE, "address-file", 0, "FILE",
     "keep the address there, so that bookmarks work in later runs"},
    {OPTION_PATH, "path", 0, "GLOB",
     "show these paths of the state as rows (default: cpu[*]/name)"},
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
    size_t scene_count;
};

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
    complain("open that address in a browser; Ctrl-C ends the viewer");
    return true;
}

static bool show(struct reading *reading, void *context)
{
    struct viewing *viewing = context;
    struct cache_entry cache = {0};
    struct spur_error error;
    struct scene *scene = NULL;
    bool is_ready = reading_gather_rules(reading, &error);
    viewing->scene_count++;
    reporter_drain(&reading->reporter, &reading->notices);
    if (is_ready && !reading->request.avoids_cache && !is_live(reading))
        locate_cache(viewing, &cache);
    is_ready = is_ready && start_server(viewing, &error) &&
               (scene = scene_new(&viewing->options, &reading->selection, &cache, &error));
    cache_free(&cache);
    if (!is_ready) {
        reading_fail(reading, &error);
        server_stop(viewing->server);
        viewing->server = NULL;
        return false;
    }
    for (size_t i = 0; i < viewing->said.list.count; i++)
        notices_add_or_count(&scene->messages, &viewing->said.list.items[i]);
    notices_free(&viewing->said);
    /* The page keeps the old picture until the new one is whole. */
    scene_summarise(scene, viewing->scene_count > 1);
    server_show(viewing->server, scene);
    return true;
}

static bool parse_options(struct viewing *viewing, struct arguments *arguments,
                          struct spur_error *error)
{
    struct reading *reading = &viewing->reading;
    for (int id; (id = reading_next_option(reading, arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_PORT)
            viewing->address.port = (uint16_t)arguments_integer(arguments, 0, UINT16_MAX);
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
    options->query = &reading->query;
    options->time_style = reading->print.time_style;
    options->threads = reading->request.threads;
    for (size_t i = 0; i < reading->paths.count; i++)
        reading->shows_arrivals |= arrivals_take(reading->paths.items[i], &reading->request, false);
    return options->title || fail_memory(error);
}

/* One that ended a live input was meant for the viewer too. */
static void await_signal(void)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    if (!arrivals_signal())
        sigwait(&awaited, &(int){0});
}

static int run_view(struct arguments *arguments)
{
    struct viewing viewing = {.reading.last_step = QUERY_BOUNDS};
    struct reading *reading = &viewing.reading;
    struct spur_error error;
    reading->reporter.drained = &viewing.said;
    bool is_ready = parse_options(&viewing, arguments, &error);
    if (!is_ready || (is_live(reading) && !start_server(&viewing, &error))) {
        reading_fail(reading, &error);
    } else {
        following_run(
            reading, true,
            &(struct answering){.answer = show, .context = &viewing, .prints_nothing = true});
    }
    reading_sum_up(reading);
    if (viewing.server && viewing.scene_count) {
        server_set_live(viewing.server, false);
        await_signal();
    }
    server_stop(viewing.server);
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
