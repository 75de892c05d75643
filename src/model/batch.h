/* Events move in batches. A batch owns all that its events point to, their classes aside. */
#ifndef SPUR_MODEL_BATCH_H
#define SPUR_MODEL_BATCH_H

#include "model/event.h"

struct batch {
    struct event *events;
    uint32_t count;
    uint32_t capacity; /* for a scanner, whatever room there is */
    size_t room;
    bool has_notices;
    size_t window_bytes; /* how much input one batch should take in */
    size_t input_bytes;  /* how much it did, to show progress by */
    uint8_t *data;       /* the input, followed by READ_SLACK_BYTES */
    size_t data_capacity;
    struct arena arena;
    /* For its owner. */
    struct batch *next;
    int64_t reached_ns;
    bool ends_turn;
};

/* Small enough that a window and its events stay in a core's own cache. */
enum {
    SMALLEST_WINDOW_BYTES = 1 << 10,
    USUAL_WINDOW_BYTES = 128 << 10,
};

struct batch *batch_new(size_t window_bytes);
void batch_clear(struct batch *batch);

/* Makes room for size bytes of input, and loses what was there. False without memory. */
bool batch_reserve_data(struct batch *batch, size_t size);

/* Copies a notice and its message into the flow. There must be room for one more event. */
bool batch_add_notice(struct batch *batch, int64_t time_ns, const struct notice *notice);

/* Puts copies in the place of its events, of which there may be more. False without memory. */
bool batch_replace_events(struct batch *batch, const struct event *events, size_t count);

/* Frees the batch and those linked after it. Accepts NULL. */
void batch_free(struct batch *batch);

#endif
