#include "model/batch.h"

enum {
    WINDOW_BYTES_AN_EVENT = 32
};

struct batch *batch_new(size_t window_bytes)
{
    struct batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return NULL;
    batch->window_bytes = window_bytes;
    batch->room = batch->capacity = (uint32_t)(window_bytes / WINDOW_BYTES_AN_EVENT);
    batch->events = malloc(batch->capacity * sizeof *batch->events);
    if (!batch->events) {
        batch_free(batch);
        return NULL;
    }
    return batch;
}

static void drop_data(struct batch *batch)
{
    free(batch->data);
    batch->data = NULL;
    batch->data_capacity = 0;
}

void batch_clear(struct batch *batch)
{
    batch->count = 0;
    batch->has_notices = false;
    batch->input_bytes = 0;
    arena_reset(&batch->arena);
    /* One huge event should not leave every batch huge. */
    if (batch->data_capacity > 4 * batch->window_bytes)
        drop_data(batch);
}

bool batch_reserve_data(struct batch *batch, size_t size)
{
    if (batch->data && size <= batch->data_capacity)
        return true;
    drop_data(batch);
    size = MAX(size, batch->window_bytes);
    void *data;
    if (posix_memalign(&data, 64, size + READ_SLACK_BYTES) != 0)
        return false;
    batch->data = data;
    batch->data_capacity = size;
    return true;
}

bool batch_add_notice(struct batch *batch, int64_t time_ns, const struct notice *notice)
{
    const char *message = notice->shown.message;
    struct notice *copy = arena_copy(&batch->arena, notice, sizeof *notice);
    if (!copy)
        return false;
    copy->shown.message = arena_string(&batch->arena, message, strlen(message));
    if (!copy->shown.message)
        return false;
    batch->has_notices = true;
    batch->events[batch->count++] = (struct event){.time_ns = time_ns, .notice = copy};
    return true;
}

bool batch_replace_events(struct batch *batch, const struct event *events, size_t count)
{
    if (count > batch->room) {
        struct event *more =
            count <= UINT32_MAX ? realloc(batch->events, count * sizeof *more) : NULL;
        if (!more)
            return false;
        batch->events = more;
        batch->room = count;
    }
    if ((batch->count = (uint32_t)count))
        memcpy(batch->events, events, count * sizeof *events);
    return true;
}

void batch_free(struct batch *batch)
{
    while (batch) {
        struct batch *next = batch->next;
        free(batch->events);
        free(batch->data);
        arena_free(&batch->arena);
        free(batch);
        batch = next;
    }
}
