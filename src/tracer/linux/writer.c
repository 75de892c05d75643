/*
 * Finds the ring for an event and makes the move (see ring.h).
 *
 * A thread with restartable sequences writes to its CPU's ring. Any other takes a seat: a ring of
 * its own, which passes to another thread after its death. A signal handler that interrupts an
 * event takes a further seat, so a seat never has two writers.
 *
 * Rings are claimed by the first event that needs them. A child of fork() finds the tables zeroed
 * and claims its own.
 */
#include "tracer/linux/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/linux/processor.h"

enum {
    MOST_CPUS = 8192, /* the highest that Linux can be configured for */
    MOST_NESTED_EVENTS = 4,
    /* A debugger that single-steps would otherwise restart a move for ever. */
    MOST_RESTARTS = 10000,
    CLAIM_PAUSE_NS = 100 * 1000 * 1000,
    RECORDER_CHECK_NS = 200 * 1000 * 1000,
    READING_ATTEMPTS = 3,
    READING_MOST_TICKS = 500,
    FLATTEN_MOST_BYTES = 256,
};

struct seat {
    _Atomic int32_t thread_id;
    /* Tells a seat from the one at that address before fork(). */
    struct seat **holder;
    struct ring *_Atomic ring;
};

struct tables {
    struct ring *_Atomic by_cpu[MOST_CPUS];
    _Atomic int64_t no_claims_before_ns;
    bool in_use;
    _Atomic uint32_t seats_taken;
    struct seat seats[SESSION_MOST_RINGS];
};

static struct {
    ptrdiff_t rseq_offset;
    struct tables *tables;
    const struct session *session;
    bool ticks_are_fit;
} process;

/* Initial-exec, because the other models may allocate on first use. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    uint32_t id; /* 0 until its first event */
    _Atomic uint32_t depth;
    struct seat *seats[MOST_NESTED_EVENTS];
} thread;

/* Starting */

static bool ticks_are_fit(void)
{
#ifdef PROCESSOR_CLOCK_SOURCE
    char sources[256] = " ";
    int fd =
        spur_open(AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/available_clocksource",
                  O_RDONLY, 0);
    bool known = fd >= 0 && read(fd, sources + 1, sizeof sources - 2) > 0;
    spur_close(fd);
    return known && strstr(sources, " " PROCESSOR_CLOCK_SOURCE " ");
#else
    return true;
#endif
}

static void forget_parent(void)
{
    thread.id = 0;
    /* Old kernels refuse MADV_WIPEONFORK, and emulators may accept it and do nothing. */
    if (process.tables->in_use)
        memset(process.tables, 0, sizeof *process.tables);
    process.tables->in_use = true;
}

bool spur_writer_start(const struct session *session)
{
    void *tables = mmap(NULL, sizeof *process.tables, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (tables == MAP_FAILED)
        return false;
    process.tables = tables;
    process.tables->in_use = true;
    process.session = session;
    process.rseq_offset = processor_rseq_offset();
    process.ticks_are_fit = ticks_are_fit();
    /* This also covers _Fork() and clone(), which run no handlers. */
    madvise(tables, sizeof *process.tables, MADV_WIPEONFORK);
    errno = pthread_atfork(NULL, NULL, forget_parent);
    return errno == 0;
}

/* Finding a ring */

static void identify_thread(void)
{
    thread.id = syscall(SYS_gettid) & ((1 << EVENT_THREAD_BITS) - 1);
}

static struct ring *claim_ring(int32_t cpu)
{
    int64_t now_ns = spur_clock_ns(CLOCK_MONOTONIC);
    if (now_ns < process.tables->no_claims_before_ns)
        return NULL;
    struct ring *ring =
        spur_session_claim_ring(process.session, (struct ring_owner){getpid(), cpu});
    if (!ring)
        process.tables->no_claims_before_ns = now_ns + CLAIM_PAUSE_NS;
    return ring;
}

static struct ring *ring_of_cpu(uint32_t cpu)
{
    struct ring *ring = process.tables->by_cpu[cpu];
    if (ring)
        return ring;
    /* This may be the first event in a child that ran no fork handlers. */
    identify_thread();
    struct ring *claimed = claim_ring(cpu);
    if (atomic_compare_exchange_strong(&process.tables->by_cpu[cpu], &ring, claimed))
        return claimed;
    if (claimed)
        spur_session_unmap_ring(process.session, claimed);
    return ring;
}

/* Asking the kernel who has died needs no destructor, and so works in handlers and destructors. */
static struct seat *take_seat(void)
{
    struct tables *tables = process.tables;
    pid_t process_id = getpid();
    uint32_t taken = tables->seats_taken;
    for (struct seat *seat = tables->seats; seat < tables->seats + taken; seat++) {
        int32_t sitter = seat->thread_id;
        if (sitter && syscall(SYS_tgkill, process_id, sitter, 0) != 0 && errno == ESRCH &&
            atomic_compare_exchange_strong(&seat->thread_id, &sitter, thread.id))
            return seat;
    }
    while (taken < SESSION_MOST_RINGS) {
        if (atomic_compare_exchange_weak(&tables->seats_taken, &taken, taken + 1)) {
            tables->seats[taken].thread_id = thread.id;
            return &tables->seats[taken];
        }
    }
    return NULL;
}

SPUR_HOT_INLINE struct seat *held_seat(uint32_t depth)
{
    struct seat *seat = thread.seats[depth];
    return seat && seat->holder == &thread.seats[depth] ? seat : NULL;
}

static struct ring *ring_of_thread(uint32_t depth)
{
    if (depth >= MOST_NESTED_EVENTS)
        return NULL;
    struct seat *seat = held_seat(depth);
    if (!seat) {
        identify_thread();
        seat = take_seat();
        if (!seat)
            return NULL;
        seat->holder = &thread.seats[depth];
        thread.seats[depth] = seat;
    }
    if (!seat->ring)
        seat->ring = claim_ring(RING_NO_CPU);
    return seat->ring;
}

/* A handler that interrupts either of these leaves the depth as it found it. */
SPUR_HOT_INLINE uint32_t enter_seat(void)
{
    uint32_t depth = atomic_load_explicit(&thread.depth, memory_order_relaxed);
    atomic_store_explicit(&thread.depth, depth + 1, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return depth;
}

SPUR_HOT_INLINE void leave_seat(uint32_t depth)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&thread.depth, depth, memory_order_relaxed);
}

/* General moves */

/* Takes the ticks halfway between two readings around the clock's, if nothing came between. */
static struct clock_reading read_clock(void)
{
    if (!process.ticks_are_fit)
        return (struct clock_reading){.time_ns = spur_clock_ns(CLOCK_MONOTONIC)};
    struct clock_reading now = {0};
    for (int i = 0; i < READING_ATTEMPTS && !now.has_ticks; i++) {
        uint64_t before_ticks = processor_ticks();
        now.time_ns = spur_clock_ns(CLOCK_MONOTONIC);
        uint64_t took_ticks = processor_ticks() - before_ticks;
        now.time_ticks = before_ticks + took_ticks / 2;
        now.has_ticks = took_ticks <= READING_MOST_TICKS;
    }
    return now;
}

/* Returns false if the event is to be dropped instead. */
static bool await_room(struct ring *ring, uint32_t consumed)
{
    struct session_header *header = process.session->header;
    if (!header->blocking || header->ended)
        return false;
    /* Pairs with release_packet(): it sees the sleeper, or the futex sees the new count. */
    atomic_fetch_add(&ring->sleepers, 1);
    /* Whoever closed the last packet may have died before ringing. */
    spur_session_ring_doorbell(process.session);
    spur_futex_wait(&ring->consumed, consumed, &(struct timespec){.tv_nsec = RECORDER_CHECK_NS});
    atomic_fetch_sub(&ring->sleepers, 1);
    if (atomic_load(&ring->consumed) == consumed && !spur_session_has_recorder(process.session))
        header->blocking = false;
    return true;
}

/*
 * The recorder wakes one sleeper, since one may well fill the packet by itself. A writer that has
 * slept wakes the next when it has finished with that ring.
 */
static void wake_next_sleeper(struct ring *ring)
{
    if (ring && atomic_load(&ring->sleepers))
        spur_futex_wake_one(&ring->consumed);
}

enum attempt {
    ATTEMPT_DONE, /* recorded, or counted as lost */
    ATTEMPT_MADE_ROOM,
    ATTEMPT_RESTARTED,
};

static enum attempt drop(struct ring *ring)
{
    atomic_fetch_add_explicit(ring ? &ring->lost : &process.session->header->lost_without_ring, 1,
                              memory_order_relaxed);
    return ATTEMPT_DONE;
}

/* A cpu of MOST_CPUS or more stands for a seat. */
static enum attempt attempt_move(struct ring *ring, uint32_t cpu, struct ring_event *event)
{
    if (!ring || !ring_can_hold(ring, event) || event->id == SESSION_NO_CLASS)
        return drop(ring);
    struct ring_move move;
    uint32_t consumed = atomic_load(&ring->consumed);
    if (!spur_ring_begin_move(ring, &move, event))
        return spur_session_grow_ring(process.session, ring) || await_room(ring, consumed)
                   ? ATTEMPT_MADE_ROOM
                   : drop(ring);
    event->thread_id = thread.id;
    struct clock_reading now = read_clock();
    spur_ring_plan_move(ring, &move, event, &now);
    if (cpu >= MOST_CPUS)
        spur_ring_commit_move(ring, &move);
    else if (!processor_commit_move(process.rseq_offset, cpu, ring, &move))
        return ATTEMPT_RESTARTED;
    if (move.opens_packet)
        spur_session_ring_doorbell(process.session);
    return ATTEMPT_DONE;
}

static void emit_on_any_cpu(struct ring_event *event, uint32_t cpu)
{
    struct ring *slept_on = NULL;
    for (int restarts = 0;; cpu = processor_cpu(process.rseq_offset)) {
        struct ring *ring = cpu < MOST_CPUS ? ring_of_cpu(cpu) : NULL;
        if (ring != slept_on) {
            wake_next_sleeper(slept_on);
            slept_on = NULL;
        }
        enum attempt outcome =
            restarts < MOST_RESTARTS ? attempt_move(ring, cpu, event) : drop(ring);
        if (outcome == ATTEMPT_DONE)
            break;
        if (outcome == ATTEMPT_MADE_ROOM)
            slept_on = ring;
        else
            restarts++;
    }
    wake_next_sleeper(slept_on);
}

static void emit_generally(struct spur_site *site, struct ring_event *event)
{
    if (process.session->header->ended) {
        __atomic_store_n(&site->sessions, 0, __ATOMIC_RELAXED);
        return;
    }
    int saved_errno = errno;
    if (!thread.id)
        identify_thread();
    event->id = site->id;
    uint32_t cpu = processor_cpu(process.rseq_offset);
    if (cpu < MOST_CPUS) {
        emit_on_any_cpu(event, cpu);
    } else {
        uint32_t depth = enter_seat();
        struct ring *ring = ring_of_thread(depth);
        while (attempt_move(ring, cpu, event) != ATTEMPT_DONE)
            continue;
        leave_seat(depth);
    }
    errno = saved_errno;
}

SPUR_OUT_OF_LINE void emit_words_generally(struct spur_site *site, const uint64_t *words,
                                           size_t size_bytes)
{
    struct ring_event event = {
        .words = words, .words_bytes = size_bytes, .payload_bytes = size_bytes};
    emit_generally(site, &event);
}

/* Ordinary moves */

SPUR_OUT_OF_LINE void emit_from_seat(struct spur_site *site, const uint64_t *words,
                                     size_t size_bytes)
{
    uint32_t depth = enter_seat();
    struct seat *seat = depth < MOST_NESTED_EVENTS ? held_seat(depth) : NULL;
    struct ring *ring = seat ? atomic_load_explicit(&seat->ring, memory_order_relaxed) : NULL;
    struct ring_step step;
    if (SPUR_RARELY(
            !ring || site->id >= EVENT_ESCAPE_ID ||
            !ring_plan_step(ring, &step, site->id, thread.id, size_bytes, processor_ticks))) {
        leave_seat(depth);
        emit_words_generally(site, words, size_bytes);
        return;
    }
    ring_commit_step(ring, &step, words, size_bytes);
    leave_seat(depth);
}

void spur_tracer_emit(struct spur_site *site, const uint64_t *words, size_t size_bytes)
{
    /* Pairs with the store that turned the site on, which the caller has seen. */
    atomic_thread_fence(memory_order_acquire);
    uint32_t cpu = processor_cpu(process.rseq_offset);
    if (SPUR_RARELY(cpu >= MOST_CPUS)) {
        emit_from_seat(site, words, size_bytes);
        return;
    }
    /* Pairs with the exchange in ring_of_cpu(). */
    struct ring *ring = atomic_load_explicit(&process.tables->by_cpu[cpu], memory_order_acquire);
    struct ring_step step;
    if (SPUR_RARELY(
            !ring || !thread.id || site->id >= EVENT_ESCAPE_ID ||
            !ring_plan_step(ring, &step, site->id, thread.id, size_bytes, processor_ticks) ||
            !processor_commit_step(process.rseq_offset, cpu, ring, &step, words, size_bytes)))
        emit_words_generally(site, words, size_bytes);
}

static char *append(char *place, const void *data, size_t size_bytes)
{
    return size_bytes ? mempcpy(place, data, size_bytes) : place;
}

void spur_tracer_emit_inserts(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                              const struct spur_insert *inserts, size_t insert_count)
{
    size_t payload_bytes = size_bytes;
    for (size_t i = 0; i < insert_count; i++)
        payload_bytes += inserts[i].size_bytes;
    if (payload_bytes > FLATTEN_MOST_BYTES) {
        struct ring_event event = {.words = words,
                                   .words_bytes = size_bytes,
                                   .inserts = inserts,
                                   .insert_count = insert_count,
                                   .payload_bytes = payload_bytes};
        /* As in spur_tracer_emit(). */
        atomic_thread_fence(memory_order_acquire);
        emit_generally(site, &event);
        return;
    }
    /* Copying a small event twice costs less than a general move. */
    uint64_t flat[FLATTEN_MOST_BYTES / 8];
    char *place = (char *)flat;
    size_t done_bytes = 0;
    for (const struct spur_insert *insert = inserts; insert < inserts + insert_count; insert++) {
        place = append(place, (const char *)words + done_bytes, insert->after_bytes - done_bytes);
        place = append(place, insert->data, insert->size_bytes);
        done_bytes = insert->after_bytes;
    }
    append(place, (const char *)words + done_bytes, size_bytes - done_bytes);
    spur_tracer_emit(site, flat, payload_bytes);
}
