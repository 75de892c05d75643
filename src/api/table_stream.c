/* A table as Arrow's stream. A thread makes its batches, a few ahead of the caller. */
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "api/table.h"

enum {
    MOST_WAITING = 4,
    PAUSE_NS = 5000000,
};

struct stream_state {
    struct table_pass pass;
    struct spur_table *table;
    size_t taken_count;
    bool has_thread;
    pthread_t thread;
    pid_t process;           /* that has the thread */
    struct spur_error fault; /* the first damage */
    struct spur_error error; /* once it has a code, that is the answer to all further calls */

    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    struct arrow_batch *waiting[MOST_WAITING];
    size_t made_count;
    struct notices notices;
    bool has_ended;
    struct spur_error ending; /* of the pass; its code is 0 if that went well */
};

static bool offer_batch(struct table_pass *pass, struct table_output *output,
                        struct arrow_batch *batch, struct spur_error *error)
{
    (void)output;
    struct stream_state *state = (struct stream_state *)pass;
    pthread_mutex_lock(&state->mutex);
    while (state->made_count - state->taken_count == MOST_WAITING && !pass->watch.is_stopped)
        pthread_cond_wait(&state->changed, &state->mutex);
    bool is_wanted = !pass->watch.is_stopped;
    if (is_wanted)
        state->waiting[state->made_count++ % MOST_WAITING] = batch;
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    return is_wanted || fail(error, SPUR_ESTOPPED, "the stream was released");
}

static void offer_notice(void *context, const struct notice *notice)
{
    struct stream_state *state = context;
    pthread_mutex_lock(&state->mutex);
    if (!notice->was_reported)
        notices_add(&state->notices, notice);
    pthread_mutex_unlock(&state->mutex);
}

static void *make_batches(void *context)
{
    struct stream_state *state = context;
    struct spur_error error;
    bool sound = table_pass_run(&state->pass, state->table->source, &error);
    grouping_free(&state->pass.grouping);
    pthread_mutex_lock(&state->mutex);
    if (!sound)
        state->ending = error;
    state->has_ended = true;
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    return NULL;
}

/* Waits for a moment. It returns whether there is a batch now, or will be no more. */
static bool await_batch(struct stream_state *state, struct arrow_batch **batch)
{
    struct timespec due;
    clock_gettime(CLOCK_REALTIME, &due);
    due.tv_sec += (due.tv_nsec + PAUSE_NS) / NS_PER_S;
    due.tv_nsec = (due.tv_nsec + PAUSE_NS) % NS_PER_S;
    pthread_mutex_lock(&state->mutex);
    if (state->taken_count == state->made_count && !state->has_ended)
        pthread_cond_timedwait(&state->changed, &state->mutex, &due);
    if (state->taken_count < state->made_count) {
        *batch = state->waiting[state->taken_count++ % MOST_WAITING];
        pthread_cond_broadcast(&state->changed);
    }
    bool is_over = *batch || state->has_ended;
    struct notices notices = state->notices;
    state->notices = (struct notices){0};
    pthread_mutex_unlock(&state->mutex);

    for (size_t i = 0; i < notices.list.count; i++)
        reader_deliver(state->table->source->reader, &notices.list.items[i], &state->fault);
    if (notices.failed)
        (void)fail_memory(&state->error);
    notices_free(&notices);
    return is_over;
}

static bool is_inherited(const struct stream_state *state)
{
    return state->has_thread && state->process != getpid();
}

/* NULL at the end, and with an error. */
static struct arrow_batch *read_batch(struct stream_state *state)
{
    const struct spur_reader *reader = state->table->source->reader;
    struct arrow_batch *batch = NULL;
    if (is_inherited(state))
        return error_set(&state->error, SPUR_EUSAGE,
                         "the stream began before fork(); start a new one"),
               NULL;
    state->process = getpid();
    if (!state->has_thread &&
        !(state->has_thread = thread_start(&state->thread, make_batches, state)))
        return error_set(&state->error, SPUR_EIO, "cannot start a thread"), NULL;
    struct stopping stopping = reader_stopping(reader);
    stopping_begin(&stopping);
    while (!await_batch(state, &batch) && stopping_allows_more(NULL))
        continue;
    if (!stopping_end(&stopping, &state->error))
        state->pass.watch.is_stopped = true;
    if (!batch && !state->error.code && state->ending.code)
        state->error = state->ending;
    else if (!batch && !state->error.code && reader_fails_at_damage(reader))
        state->error = state->fault;
    return batch;
}

static int errno_of(const struct spur_error *error)
{
    return !error->code                   ? 0
           : error->code == SPUR_ENOMEM   ? ENOMEM
           : error->code == SPUR_ESTOPPED ? ECANCELED
                                          : EIO;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    struct stream_state *state = stream->private_data;
    const struct spur_table *table = state->table;
    struct arrow_batch *batch = state->error.code ? NULL
                                : table->source   ? read_batch(state)
                                : state->taken_count < table->batches.count
                                    ? table->batches.items[state->taken_count++]
                                    : NULL;
    *out = (struct ArrowArray){0};
    if (batch && !state->error.code && !arrow_share(batch, out))
        (void)fail_memory(&state->error);
    if (table->source)
        arrow_release(batch);
    return errno_of(&state->error);
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    struct stream_state *state = stream->private_data;
    return arrow_copy_schema(state->table->schema, out) || fail_memory(&state->error) ? 0 : ENOMEM;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const struct stream_state *state = stream->private_data;
    return state->error.code ? state->error.message : NULL;
}

static void release(struct ArrowArrayStream *stream)
{
    struct stream_state *state = stream->private_data;
    stream->release = NULL;
    /* Its threads are gone, and may have left locks held and memory half changed. */
    if (is_inherited(state))
        return;
    pthread_mutex_lock(&state->mutex);
    state->pass.watch.is_stopped = true;
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    if (state->has_thread)
        pthread_join(state->thread, NULL);
    while (state->taken_count < state->made_count)
        arrow_release(state->waiting[state->taken_count++ % MOST_WAITING]);
    notices_free(&state->notices);
    spur_table_close(state->table);
    free(state);
}

int spur_table_stream(struct spur_table *table, struct ArrowArrayStream *stream,
                      struct spur_error *error)
{
    struct stream_state *state = calloc(1, sizeof *state);
    if (!state)
        return (void)fail_memory(error), SPUR_ENOMEM;
    state->pass.take = offer_batch;
    state->pass.on_notice = offer_notice;
    (state->table = table)->user_count++;
    if (table->source)
        state->fault = table->source->reader->opening_fault;
    state->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    state->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, state};
    return 0;
}
