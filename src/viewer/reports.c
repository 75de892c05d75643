/* The answers of spur why, spur spans --tree and spur diff, as their JSON. */
#include "viewer/errand.h"

/* Of spans that begin at one time, the page picks its own. */
enum {
    MOST_NAMESAKES = 20
};

/* It frees the errand. */
static bool report(struct errand *errand, bool is_ready)
{
    bool sound = is_ready && errand_run(errand) && (errand->output.size || errand_fail(errand));
    buffer_append(&errand->request->json, errand->output.data, errand->output.size);
    errand_free(errand);
    return sound;
}

bool answer_why(struct request *request)
{
    struct errand errand = {.request = request};
    const char *name = request_text(request, "name");
    int64_t time_ns = SPUR_NO_TIME;
    bool is_ready = errand_begin(&errand, "why") && errand_add_range(&errand) &&
                    request_integer(request, "at", INT64_MIN + 1, INT64_MAX, &time_ns);
    errand_add(&errand, "--json");
    errand_add(&errand, "--slowest=%d", time_ns == SPUR_NO_TIME ? 1 : MOST_NAMESAKES);
    if (time_ns != SPUR_NO_TIME)
        errand_add_time(&errand, "at", time_ns);
    if (name)
        errand_add(&errand, "--event=%s", name);
    errand_add_inputs(&errand);
    return report(&errand, is_ready);
}

bool answer_flame(struct request *request)
{
    struct errand errand = {.request = request};
    bool is_ready = errand_begin(&errand, "spans") && errand_add_range(&errand);
    errand_add(&errand, "--json");
    errand_add(&errand, "--tree");
    errand_add_inputs(&errand);
    return report(&errand, is_ready);
}

bool answer_diff(struct request *request)
{
    const struct scene_options *options = request->scene->options;
    if (!options->base_paths.count)
        return fail(&request->error, SPUR_EUSAGE, "start spur view with --base to compare traces");
    struct errand errand = {.request = request};
    bool is_ready = errand_begin(&errand, "diff");
    errand_add(&errand, "--json");
    /* A time such as +1s counts from the start of each run. */
    errand_add_all(&errand, &options->time_words);
    for (size_t i = 0; i < options->base_paths.count; i++)
        errand_add(&errand, "%s%s", *options->base_paths.items[i] == '-' ? "./" : "",
                   options->base_paths.items[i]);
    errand_add(&errand, "--vs");
    errand_add_inputs(&errand);
    return report(&errand, is_ready);
}
