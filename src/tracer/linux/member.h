/*
 * A traced process and the sessions that it is a member of.
 *
 * Learning of changes. Nothing is pushed into the process. It compares the generations of its
 * mailbox and sessions with those that it has seen, joins and leaves accordingly, and then raises
 * `stamp`, which voids each site's shortcut. It looks at every event but one kind: an ordinary move
 * by a shortcut. That move needs a timebase, which lasts half a millisecond from a clock reading
 * after which the process did look. So a controller has only to wait that long.
 *
 * Detaching. A writer may be stopped anywhere for any time, and there is no grace period. Instead:
 *
 *   1. The attachment is marked as ended and taken out of `active`, and `stamp` is raised.
 *   2. Zeroed private memory replaces its rings, header and tables. It reads as no ring, no plan,
 *      no room and no timebase, and what a late writer stores in it goes nowhere.
 *   3. The slot is used again, but the addresses and the attachment itself never are.
 *
 * A shortcut names a slot, so it compares its stamp after it has loaded the lane: if the slot has
 * a new session, the stamp has changed. tests/model/detach.pml is a model of this.
 *
 * Only joining and leaving take the lock, with signals blocked.
 */
#ifndef SPUR_TRACER_LINUX_MEMBER_H
#define SPUR_TRACER_LINUX_MEMBER_H

#include "tracer/linux/claim.h"
#include "tracer/linux/mailbox.h"

enum {
    MOST_CPUS = 8192, /* the highest that Linux can be configured for */
    MOST_SEATS = SESSION_MOST_RINGS,
    MOST_NESTED_EVENTS = 4,
    MOST_LANES = MOST_SESSIONS * MOST_GROUPS,
    STAMP_STEP = 8, /* a shortcut has its way in the bits below */
};

/* No session's generation has it: see plan.h. */
#define STAMP_BIT (UINT32_C(1) << 31)

/* The process's rings for one group of one session. */
struct lane {
    struct ring *no_cpu[2]; /* a thread with no sequences is on CPU -1 or -2 */
    struct ring *_Atomic by_cpu[MOST_CPUS];
    struct ring *_Atomic by_seat[1 + MOST_SEATS]; /* seat 0 is none */
    _Atomic int64_t no_claims_before_ns;
    _Atomic int64_t debt_until_ns; /* see waiting.h */
};

/* These are zeroed in a child of fork(), which claims its own rings. */
struct attachment_tables {
    struct lane lanes[MOST_GROUPS];
    struct timed_spans *_Atomic timed_spans;      /* or NULL */
    _Atomic uint32_t process_instance;            /* 0 until its first event */
    uint32_t early_instance;                      /* what it will be, unless a fork has wiped it */
    _Atomic uint64_t hit_counts[CLASS_TABLE_IDS]; /* by a site's index */
};

struct attachment {
    struct session session;
    _Atomic bool ended;
    _Atomic bool waited_in_vain; /* for the recorder to compile conditions */
    _Atomic uint32_t seen_generation;
    struct post *post; /* or NULL */
    uint32_t ticket;
    uint32_t serial; /* counts the process's attachments from 1 */
    struct attachment_tables *tables;
    _Atomic uint64_t *plans; /* by a site's index; see plan.h */
    _Atomic uint32_t conditions_bytes;
    char *conditions; /* copies, which stay whole when the session's header is replaced */
};

/* This too is zeroed in a child, even one that runs no fork handlers. */
struct process_tables {
    _Atomic int32_t process_id;
    _Atomic uint32_t lock;
    _Atomic uint32_t pid_namespace; /* 0 until it is known */
    _Atomic uint32_t seats_taken;
    _Atomic uint32_t next_seat;          /* where the last search for a free one ended */
    _Atomic int32_t sitters[MOST_SEATS]; /* a thread's ID, or 0 */
};

extern struct process {
    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t stamp;
    _Atomic uint32_t active; /* a bit for each slot */
    _Atomic uint32_t seen_generation;
    _Atomic uint32_t latest_serial;
    bool ticks_are_fit;
    uint16_t program;       /* see union ring_holder */
    uint32_t pid_namespace; /* a copy for the next child */
    struct mailbox *mailbox;
    struct process_tables *tables;
    struct lane *_Atomic lanes[MOST_LANES];
    struct attachment *_Atomic attachments[MOST_SESSIONS];
    _Alignas(CACHE_LINE_BYTES) _Atomic uint32_t next_span_id; /* see span_ids.h */
} spur_process __attribute__((visibility("hidden")));

/*
 * In glibc the other models may allocate on first use. musl allocates when it loads a module, and
 * refuses this one in a plug-in.
 */
#ifdef __GLIBC__
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

/* What the kernel and a thread share for its restartable sequences. */
struct sequence_area {
    uint32_t first_cpu;
    volatile int32_t cpu;
    uint64_t descriptor;
};

extern struct sequence_area spur_no_sequence_area __attribute__((visibility("hidden")));

extern THREAD_LOCAL __attribute__((visibility("hidden"))) struct thread {
    /* That of no CPU until its first event, so an ordinary move need not ask whether it had one. */
    struct sequence_area *sequence_area;
    uint64_t header_bits; /* its ID, as an event's header has it */
    uint32_t id;          /* 0 until its first event */
    _Atomic uint32_t depth;
    uint64_t latest_ns; /* of its events, so that its times rise from ring to ring */
    uint32_t seats[MOST_NESTED_EVENTS]; /* each counted from 1, or 0; see writer.h */
    struct counters *counters;
    int32_t process_id; /* as of when it learnt its own */
    uint32_t next_span_id;
    uint32_t introduced_serial; /* the attachments up to this one have its name */
} spur_thread;

SPUR_HOT_INLINE uint64_t thread_header(uint32_t event_id)
{
    return spur_thread.header_bits | spur_pack_header(event_id, 0, 0);
}

static inline uint32_t lane_index(uint32_t slot, uint32_t group)
{
    return slot * MOST_GROUPS + group;
}

static inline uint32_t lane_slot(uint32_t index)
{
    return index / MOST_GROUPS;
}

SPUR_HOT_INLINE struct ring *lane_cpu_ring(struct lane *lane, uint32_t cpu)
{
    /* Pairs with the exchange in claim_ring(). */
    return cpu < MOST_CPUS ? atomic_load_explicit(&lane->by_cpu[cpu], memory_order_acquire) : NULL;
}

/* Call it once, with a mailbox. Fails with errno. */
bool spur_member_start(struct mailbox *mailbox);

/* Takes over a session that has been joined. On failure, with errno, it leaves the session. */
struct attachment *spur_member_attach(struct session *session, struct post *post, uint32_t ticket);

/* The rest are safe in signal handlers, and keep errno. */

void spur_member_catch_up(void);

/* Acts on any change, and returns the stamp. */
SPUR_HOT_INLINE uint32_t member_refresh(void)
{
    bool is_stale = spur_process.mailbox->generation != spur_process.seen_generation;
    for (uint32_t left = spur_process.active; left; left &= left - 1) {
        const struct attachment *attachment = spur_process.attachments[__builtin_ctz(left)];
        is_stale |= attachment->session.header->generation != attachment->seen_generation;
    }
    if (SPUR_RARELY(is_stale))
        spur_member_catch_up();
    return spur_process.stamp;
}

void spur_member_learn_identity(void);

/* Makes the IDs in spur_thread valid. */
SPUR_HOT_INLINE void member_identify(void)
{
    if (SPUR_RARELY(!spur_thread.id || spur_thread.process_id != spur_process.tables->process_id))
        spur_member_learn_identity();
}

/* This process, as the holder of a ring. May change errno. */
union ring_holder spur_member_holder(void);

/* This process in that session: see packet.h. May change errno. */
uint32_t spur_member_instance(const struct attachment *attachment);

/* Takes a ring out of its table, for good. May change errno. */
void spur_member_retire_ring(const struct attachment *attachment, uint32_t group,
                             struct ring *_Atomic *place);

#endif
