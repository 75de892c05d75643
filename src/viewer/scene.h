/* Open inputs with their summary. When followed inputs grow, a new scene takes the old one's place.
 */
#ifndef SPUR_VIEWER_SCENE_H
#define SPUR_VIEWER_SCENE_H

#include "base/calendar.h"
#include "query/spans/roles.h"
#include "query/state/cache.h"
#include "viewer/summary.h"

/* What the user asked for when starting. It must outlast the scenes. */
struct scene_options {
    const char *title;
    const char *const *patterns;
    size_t pattern_count;
    const char *where; /* or NULL */
    struct span_rules span_rules;
    bool folds; /* in the table and the counts too */
    enum time_style time_style;
    bool in_utc;
    const struct state_rules *rules;
    const char *state_glob; /* or NULL, for what ran on each CPU */
    unsigned threads;
};

struct scene {
    const struct scene_options *options;
    struct inputs inputs;
    struct selection bounds; /* only those of time, and the shard */
    struct time_range range; /* of the events that have a time; SPUR_NO_TIME if none has */
    uint64_t size_bytes;
    bool has_kernel; /* some input has events of one */
    uint64_t generation;
    struct notices messages; /* of opening */
    atomic_int user_count;

    pthread_mutex_t pairing_mutex;
    struct folding *folding;
    enum {
        NOT_PAIRED_YET,
        PAIRED,
        PAIRING_FAILED
    } pairing;

    struct placing placing;
    struct trace_summary summary;
    struct journal_cache cache;
    struct watch watch;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_summarised; /* or has failed */
    struct spur_error failure; /* if its code is not 0 by then */

    pthread_mutex_t plot_mutex;
    struct kept_plot *plots;
};

/*
 * Takes over the bounds' inputs, their stream ranges and the cache, and leaves those zeroed. The
 * caller is its first user. NULL without memory.
 */
struct scene *scene_new(const struct scene_options *options, struct selection *bounds,
                        struct journal_cache *cache);

/* Loads the summary, or starts to make it. With `waits`, it is whole on return. */
void scene_summarise(struct scene *scene, bool waits);

/* The last user frees it. Accepts NULL. */
void scene_release(struct scene *scene);

/* Takes one of the mutexes that are held for a whole pass. Fails once the watch is stopped. */
bool scene_lock(pthread_mutex_t *mutex, const struct watch *watch, struct spur_error *error);

/* As expression_parse(), with its times resolved. */
struct expression *scene_parse(const struct scene *scene, const char *text, const char *place,
                               struct spur_error *error);

/* The events of one request. */
struct scene_query {
    struct selection selection;
    struct expression *filter;
    bool asks_for_spans; /* by the options or the filter */
};

/*
 * Selects those in the range for which both the scene's filter and `where`, which may be NULL,
 * hold. Spans are folded if asked for, or if a filter uses durations. Free it even if this fails.
 */
bool scene_select(struct scene *scene, struct time_range range, const char *where, bool folds,
                  struct watch *watch, struct scene_query *query, struct spur_error *error);
/* These two amend a selected query, and may have to wait for the pairing. */

/* Gives events the threads that only a kernel's other events tell, as placing them needs. */
bool scene_tell_threads(struct scene *scene, struct scene_query *query, struct spur_error *error);
/* Gives them the threads that an expression asks for. Fails if it names an end's field in vain. */
bool scene_serve(struct scene *scene, const struct expression *expression,
                 struct scene_query *query, struct spur_error *error);

void scene_query_free(struct scene_query *query);

/* About how many events a reading of the range would meet. */
uint64_t scene_estimate(struct scene *scene, struct time_range range);

#endif
