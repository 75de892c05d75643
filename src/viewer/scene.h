/* Open inputs with their summary. When followed inputs grow, a new scene takes the old one's place.
 */
#ifndef SPUR_VIEWER_SCENE_H
#define SPUR_VIEWER_SCENE_H

#include "base/cache.h"
#include "base/calendar.h"
#include "base/directory.h"
#include "query/discovery.h"
#include "query/query.h"
#include "query/spans/shared_pairing.h"
#include "viewer/placing.h"
#include "viewer/summary.h"

/* What the user asked for when starting. It must outlast the scenes. */
struct scene_options {
    const char *title;
    const struct query *query;
    enum time_style time_style;
    const char *state_glob; /* or NULL */
    unsigned threads;
    /* For running other commands. */
    const struct input_request *request; /* it has no metadata once a receiver has taken that */
    struct directory words; /* all options but that, the times, the limit and the filter */
    struct directory time_words;
    struct directory paths;
    struct directory base_paths; /* to compare with */
};

struct scene {
    const struct scene_options *options;
    struct inputs inputs;
    struct selection bounds; /* only those of time, and the shard */
    struct selection folded; /* those, with the folding that knows the names of spans */
    struct time_range range; /* of the events that have a time; SPUR_NO_TIME if none has */
    int64_t start_ns;        /* from which "+1s" counts */
    uint64_t size_bytes;
    uint64_t generation;
    struct notices messages; /* of opening */
    atomic_int user_count;

    struct shared_pairing pairing;
    struct placing placing;
    struct trace_summary *summary;
    struct summariser *summariser; /* or NULL */
    bool shuns_state;              /* a pass that could be added to has come out wrong */
    struct cache_entry cache;
    struct watch watch;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_summarised; /* or has failed */
    struct spur_error failure; /* if its code is not 0 by then */

    pthread_mutex_t plot_mutex;
    struct kept_plot *plots;
    pthread_mutex_t sieve_mutex;
    struct sieve {
        char *where;
        struct trace_summary *summary; /* of only the events that the filter lets pass */
    } sieve;
};

/*
 * Takes over the bounds' inputs, their stream ranges and the cache, and leaves those zeroed. The
 * caller is its first user, and has to summarise it. NULL with the error.
 */
struct scene *scene_new(const struct scene_options *options, struct selection *bounds,
                        struct cache_entry *cache, struct spur_error *error);

/* The last user frees it. Accepts NULL. */
void scene_release(struct scene *scene);

/* What one request asks, within the scene's own query. */
struct scene_question {
    struct time_range range;
    const char *where; /* or NULL */
    const char *plot;  /* an expression to work out for each event; or NULL */
    bool wants_spans;
    bool wants_rows; /* the events will be placed, so each needs its thread */
};

/* The events of one request. */
struct scene_query {
    struct query query;
    struct selection selection;
    const struct expression *plot;
    bool names_spans; /* its filter does, which is why it folds */
};

/* It may have to wait for the pairing. Free the query even if this fails. */
bool scene_select(struct scene *scene, struct scene_question question, struct watch *watch,
                  struct scene_query *query, struct spur_error *error);

/* Only parses and checks the question, and so never waits. */
bool scene_check(struct scene *scene, struct scene_question question, struct scene_query *query,
                 struct spur_error *error);

void scene_query_free(struct scene_query *query);

/* About how many events a reading of the range would meet. */
uint64_t scene_estimate(struct scene *scene, struct time_range range);

#endif
