#include "transport/senders.h"

#include "transport/bounds.h"
#include "transport/run.h"

struct known_sender {
    uint64_t identity;
    bool is_unique;
    const void *link; /* the latest, or NULL */
    int64_t heard_ms;
    int64_t cut_off_ms; /* when to stop waiting for it to reconnect */
    struct run run;
};

static void remove_sender(struct senders *senders, size_t index, const char *ending)
{
    struct known_sender *sender = senders->all.items[index];
    run_finish(&sender->run, ending);
    run_free(&sender->run);
    free(sender);
    senders->all.items[index] = senders->all.items[--senders->all.count];
}

/* Those that have ended are remembered until their place is needed. */
static bool make_room(struct senders *senders)
{
    size_t best = 0;
    int64_t best_ms = senders->store->now_ms - SILENCE_MS;
    bool is_found = false;
    for (size_t i = 0; i < senders->all.count; i++) {
        const struct known_sender *sender = senders->all.items[i];
        int64_t rank_ms = sender->heard_ms - (run_is_over(&sender->run) ? INT64_MAX / 2 : 0);
        if (rank_ms < best_ms) {
            best = i;
            best_ms = rank_ms;
            is_found = true;
        }
    }
    if (is_found)
        remove_sender(senders, best, "closed to make room");
    return is_found;
}

static struct known_sender *add_sender(struct senders *senders, const struct frame *frame,
                                       const char *origin)
{
    if (senders->all.count == MOST_SENDERS && !make_room(senders))
        return NULL;
    struct known_sender *sender = calloc(1, sizeof *sender);
    if (sender && VECTOR_PUSH(&senders->all, sender)) {
        sender->identity = frame->header.sender;
        sender->is_unique = frame->header.flags & FRAME_UNIQUE;
        if (run_begin(&sender->run, senders->store, frame, origin))
            return sender;
        senders->all.count--;
    }
    free(sender);
    return NULL;
}

static struct known_sender *find_sender(struct senders *senders, const struct frame *frame,
                                        const void *link, const char *origin)
{
    bool is_unique = frame->header.flags & FRAME_UNIQUE;
    for (size_t i = 0; i < senders->all.count; i++) {
        struct known_sender *sender = senders->all.items[i];
        if (sender->identity != frame->header.sender || sender->is_unique != is_unique ||
            (!is_unique && sender->link != link))
            continue;
        if (is_unique || !run_is_succeeded_by(&sender->run, frame))
            return sender;
        run_finish(&sender->run, "restarted");
        return run_begin(&sender->run, senders->store, frame, origin) ? sender : NULL;
    }
    return add_sender(senders, frame, origin);
}

bool senders_take(struct senders *senders, const struct frame *frame, const void *link,
                  const char *origin)
{
    struct known_sender *sender = find_sender(senders, frame, link, origin);
    if (!sender) {
        if (!senders->was_full)
            store_tell(senders->store, RECEIVER_ERROR,
                       "%s: refused, since there are %d senders already; run another collector",
                       origin, MOST_SENDERS);
        senders->was_full = true;
        return false;
    }
    sender->link = link;
    sender->heard_ms = senders->store->now_ms;
    sender->cut_off_ms = NEVER_MS;
    bool is_echoed = run_take(&sender->run, frame);
    if (sender->is_unique && run_is_over(&sender->run))
        run_free(&sender->run);
    return is_echoed;
}

bool senders_use(const struct senders *senders, const void *link)
{
    for (size_t i = 0; i < senders->all.count; i++)
        if (senders->all.items[i]->link == link && !run_is_over(&senders->all.items[i]->run))
            return true;
    return false;
}

void senders_forget_link(struct senders *senders, const void *link, bool is_connection,
                         const char *ending)
{
    for (size_t i = senders->all.count; i--;) {
        struct known_sender *sender = senders->all.items[i];
        if (sender->link != link)
            continue;
        sender->link = NULL;
        if (!sender->is_unique)
            remove_sender(senders, i, ending);
        else if (is_connection && !run_is_over(&sender->run))
            sender->cut_off_ms = senders->store->now_ms + RECONNECT_WAIT_MS;
    }
}

int64_t senders_tick(struct senders *senders)
{
    int64_t next_ms = NEVER_MS;
    for (size_t i = senders->all.count; i--;) {
        struct known_sender *sender = senders->all.items[i];
        if (sender->cut_off_ms <= senders->store->now_ms) {
            remove_sender(senders, i, "cut off");
            continue;
        }
        int64_t due_ms = run_tick(&sender->run);
        next_ms = MIN(next_ms, MIN(due_ms, sender->cut_off_ms));
    }
    return next_ms;
}

void senders_finish(struct senders *senders, const char *ending)
{
    while (senders->all.count)
        remove_sender(senders, senders->all.count - 1, ending);
    VECTOR_FREE(&senders->all);
}
