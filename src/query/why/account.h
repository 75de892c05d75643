/* Where some time went: by its cause, and by the span that was innermost. */
#ifndef SPUR_QUERY_WHY_ACCOUNT_H
#define SPUR_QUERY_WHY_ACCOUNT_H

#include "base/table.h"
#include "query/schedule/interval.h"

/* Both are numbers of paths. The spans in `base`, which may be 0, are left out of the place's name.
 */
struct place_time {
    uint32_t base, path;
    uint64_t total_ns;
};

/* All of these are empty and ready when they are zeroed. */

struct place_times {
    VECTOR(struct place_time) list;
    struct table positions;
};

struct cause {
    enum cause_kind kind;
    uint32_t thread;     /* the track that had the CPU, ended the wait or sent the data; or 0 */
    const char *handler; /* of an interrupt, or NULL */
    bool is_interrupt;
    bool is_unsure;
    uint64_t total_ns, count;
    struct place_times places; /* where the waits were */
    struct account *meanwhile; /* of a thread that ended them, or NULL */
};

struct account {
    uint64_t total_ns;
    uint64_t states_ns[THREAD_STATES];
    uint64_t interrupted_ns[CAUSE_KINDS]; /* of the time running, by the interrupts' kinds */
    VECTOR(struct cause) causes;          /* once it is closed, the largest first */
    struct table positions;
    struct place_times places;
};

/* These fail without memory. */

bool place_times_add(struct place_times *places, uint32_t base, uint32_t path, uint64_t time_ns);

/* The result lasts until the next call. */
struct cause *account_add(struct account *account, enum thread_state state, enum cause_kind kind,
                          uint32_t thread, uint64_t time_ns);

/* What its causes leave of its total is unknown. */
bool account_close(struct account *account);

/* Keeps only its total and its places. */
void account_forget_causes(struct account *account);

uint64_t account_total_of(const struct account *account, enum cause_kind kind);

uint64_t account_interrupted_ns(const struct account *account);

void account_free(struct account *account);

#endif
