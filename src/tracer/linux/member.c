#include "tracer/linux/member.h"
#include "tracer/linux/span_ids.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracer/linux/forks.h"
#include "tracer/linux/sequence.h"

enum {
    PLANS_BYTES = CLASS_TABLE_IDS * sizeof(uint64_t)
};

/* The inode that the kernel reserves for it. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct process spur_process = {.stamp = STAMP_BIT};
struct sequence_area spur_no_sequence_area = {.cpu = -1};
THREAD_LOCAL struct thread spur_thread = {.sequence_area = &spur_no_sequence_area};

static const uint32_t no_generation = 0, unwatched_generation = STAMP_BIT - 1;
/* Weak, since a program may have the static library and the shared one, which then share it. */
__attribute__((weak)) struct spur_watch spur_tracer_watch = {&unwatched_generation, &no_generation};

static void raise_stamp(void)
{
    uint32_t stamp = spur_process.stamp;
    while (!atomic_compare_exchange_weak(&spur_process.stamp, &stamp,
                                         (stamp + STAMP_STEP) | STAMP_BIT))
        continue;
}

/* See plan.h. */
static void set_active(uint32_t active)
{
    const void *generation = &unwatched_generation;
    if (!(active & (active - 1)))
        generation = active ? (const void *)&spur_process.attachments[__builtin_ctz(active)]
                                  ->session.header->generation
                            : &no_generation;
    spur_process.active = active;
    __atomic_store_n(&spur_tracer_watch.session, generation, __ATOMIC_SEQ_CST);
}

static void *map_wiped_on_fork(size_t size_bytes)
{
    void *memory = spur_map_private(size_bytes);
    /* This also covers _Fork() and clone(), which run no handlers. */
    if (memory)
        madvise(memory, size_bytes, MADV_WIPEONFORK);
    return memory;
}

static uint32_t learn_pid_namespace(void)
{
    struct stat status;
    if (!spur_process.tables->pid_namespace && stat("/proc/self/ns/pid", &status) == 0)
        spur_process.tables->pid_namespace = status.st_ino;
    return spur_process.tables->pid_namespace;
}

/* It is the same in each copy of the tracer that a process has, and differs after an exec. */
static uint64_t mark_of_process(uint32_t namespace)
{
    uint64_t random = 0;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives its address as a number */
    const void *bytes = (const void *)getauxval(AT_RANDOM);
    if (bytes)
        memcpy(&random, bytes, sizeof random);
    /* Those bytes are the stack's guard, so only a few bits of a mix of them are shown. */
    return ((random ^ random >> 29) + getpid() + ((uint64_t) namespace << 32)) *
               UINT64_C(0x9E3779B97F4A7C15) >>
           44;
}

/*
 * A program with the static tracer has a second copy once libraries are preloaded. Its spans nest
 * only if both have one instance, so the first leaves word for the second: a mark of the process,
 * which half of the spans' numbers it uses, and the instance. The copy's own place tells the second
 * from a later child that has the same number.
 */
static uint32_t take_instance(struct session_header *header)
{
    uint32_t namespace = learn_pid_namespace();
    uint64_t process = mark_of_process(namespace);
    uint32_t place = getpid() % SESSION_NEWCOMERS,
             copy = (uint32_t)((uintptr_t)&spur_process / 4096);
    _Atomic uint64_t *word = &header->newcomers[place];
    uint64_t left = atomic_exchange(word, 0);
    uint32_t left_by = atomic_exchange(&header->newcomer_copies[place], copy);
    if ((uint32_t)left && left >> 44 == process && left_by != copy &&
        span_ids_avoid_half(left >> 32 & 1))
        return (uint32_t)left;
    uint32_t own = header->process_count++ % (PROCESS_IN_NAMESPACE - 1) + 1;
    if (namespace && namespace != FIRST_PID_NAMESPACE)
        own |= PROCESS_IN_NAMESPACE;
    *word = process << 44 | (uint64_t)span_ids_half() << 32 | own;
    return own;
}

/* Joining and leaving */

struct attachment *spur_member_attach(struct session *session, struct post *post, uint32_t ticket)
{
    uint32_t slot = __builtin_ctz(~spur_process.active);
    size_t size_bytes = sizeof(struct attachment) + PLANS_BYTES + CLASS_TABLE_BYTES;
    errno = EUSERS;
    char *memory = slot < MOST_SESSIONS
                       ? spur_map_partly(-1, 0, size_bytes, size_bytes - CLASS_TABLE_BYTES)
                       : NULL;
    struct attachment_tables *tables = memory ? map_wiped_on_fork(sizeof *tables) : NULL;
    if (!tables) {
        if (memory)
            munmap(memory, size_bytes);
        spur_session_leave(session);
        spur_session_unmap(session, -1);
        return NULL;
    }
    struct attachment *attachment = (struct attachment *)(memory + PLANS_BYTES);
    attachment->session = *session;
    attachment->post = post;
    attachment->ticket = ticket;
    attachment->serial = spur_process.latest_serial + 1;
    attachment->tables = tables;
    attachment->plans = (_Atomic uint64_t *)memory;
    attachment->conditions = (char *)(attachment + 1);
    for (uint32_t group = 0; group < MOST_GROUPS; group++)
        spur_process.lanes[lane_index(slot, group)] = &tables->lanes[group];
    /* Now, since the process may change its root before its first event. */
    learn_pid_namespace();
    /* And before any span has a number. */
    tables->early_instance = take_instance(session->header);
    spur_process.attachments[slot] = attachment;
    set_active(spur_process.active | 1u << slot);
    spur_process.latest_serial = attachment->serial;
    raise_stamp();
    return attachment;
}

void spur_member_retire_ring(const struct attachment *attachment, uint32_t group,
                             struct ring *_Atomic *place)
{
    struct ring *ring = *place ? atomic_exchange(place, NULL) : NULL;
    if (ring)
        spur_claim_retire(&attachment->session, group, ring);
}

static void detach(uint32_t slot)
{
    struct attachment *attachment = spur_process.attachments[slot];
    /* Pairs with claim_ring(): it sees this, or we see its ring. */
    attachment->ended = true;
    set_active(spur_process.active & ~(1u << slot));
    raise_stamp();
    for (uint32_t group = 0; group < settings_count_with_reserve(&attachment->session.settings);
         group++) {
        struct lane *lane = &attachment->tables->lanes[group];
        for (size_t cpu = 0; cpu < MOST_CPUS; cpu++)
            spur_member_retire_ring(attachment, group, &lane->by_cpu[cpu]);
        for (size_t seat = 1; seat <= MOST_SEATS; seat++)
            spur_member_retire_ring(attachment, group, &lane->by_seat[seat]);
    }
    spur_session_retire(&attachment->session);
    spur_replace_mapping(attachment->tables, sizeof *attachment->tables);
    spur_replace_mapping((void *)attachment->plans, PLANS_BYTES);
    if (attachment->post)
        mailbox_withdraw(spur_process.mailbox, attachment->post, attachment->ticket);
    spur_session_leave(&attachment->session);
}

/* Whoever can write to the mailbox, only the process's own user may get its events. */
static int accept_post(struct post *post, uint32_t ticket)
{
    char path[SESSION_PATH_BYTES] = "";
    memcpy(path, post->path, sizeof path - 1);
    struct stat status;
    struct session session;
    if (!session_is_path(path))
        return EINVAL;
    if (lstat(path, &status) != 0)
        return errno;
    if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        return EACCES;
    return spur_session_join(&session, path) && spur_member_attach(&session, post, ticket) ? 0
                                                                                           : errno;
}

static void read_mailbox(void)
{
    struct mailbox *mailbox = spur_process.mailbox;
    uint32_t generation = mailbox->generation;
    for (struct post *post = mailbox->posts; post < mailbox->posts + MAILBOX_POSTS; post++) {
        uint32_t ticket = post->ticket;
        if (ticket > TICKET_CLAIMED && post->outcome == POST_UNREAD && post->process_id == getpid())
            post->outcome = accept_post(post, ticket);
    }
    /* Only now, so that other threads wait for the lock rather than miss the session. */
    spur_process.seen_generation = generation;
}

/* Returns whether some session has ended. */
static bool note_generations(void)
{
    bool some_ended = false;
    for (uint32_t left = spur_process.active; left; left &= left - 1) {
        struct attachment *attachment = spur_process.attachments[__builtin_ctz(left)];
        uint32_t generation = attachment->session.header->generation;
        if (attachment->session.header->ended) {
            some_ended = true;
        } else if (generation != attachment->seen_generation) {
            raise_stamp();
            attachment->seen_generation = generation;
        }
    }
    return some_ended;
}

static void join_and_leave(void)
{
    _Atomic uint32_t *lock = &spur_process.tables->lock;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (atomic_exchange(lock, 1))
        spur_futex_wait(lock, 1, NULL);
    for (uint32_t left = spur_process.active; left; left &= left - 1)
        if (spur_process.attachments[__builtin_ctz(left)]->session.header->ended)
            detach(__builtin_ctz(left));
    read_mailbox();
    *lock = 0;
    spur_futex_wake_all(lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void spur_member_catch_up(void)
{
    int saved_errno = errno;
    if (note_generations() || spur_process.mailbox->generation != spur_process.seen_generation)
        join_and_leave();
    errno = saved_errno;
}

/* Processes and threads */

void spur_member_learn_identity(void)
{
    /* Any seats are from before a fork. */
    memset(spur_thread.seats, 0, sizeof spur_thread.seats);
    spur_thread.introduced_serial = 0;
    spur_thread.id = syscall(SYS_gettid) & ((1 << EVENT_THREAD_BITS) - 1);
    spur_thread.header_bits = spur_pack_header(0, 0, spur_thread.id);
    spur_process.tables->process_id = spur_thread.process_id = getpid();
    atomic_signal_fence(memory_order_seq_cst);
    spur_thread.sequence_area = sequence_find_area();
}

union ring_holder spur_member_holder(void)
{
    return (union ring_holder){.pid_namespace = learn_pid_namespace(),
                               .process_id = spur_thread.process_id,
                               .program = spur_process.program};
}

uint32_t spur_member_instance(const struct attachment *attachment)
{
    uint32_t known = attachment->tables->process_instance;
    if (known)
        return known;
    uint32_t own = attachment->tables->early_instance;
    if (!own)
        own = take_instance(attachment->session.header);
    return atomic_compare_exchange_strong(&attachment->tables->process_instance, &known, own)
               ? own
               : known;
}

/* A parent that emits nothing itself must still join, for its children to be followed. */
static void before_fork(void)
{
    member_refresh();
    spur_process.tables->process_id = getpid();
    spur_process.pid_namespace = spur_process.tables->pid_namespace;
}

/* Old kernels refuse MADV_WIPEONFORK, and emulators may accept it and do nothing. */
static void wipe_tables(void)
{
    memset(spur_process.tables, 0, sizeof *spur_process.tables);
    for (uint32_t left = spur_process.active; left; left &= left - 1)
        spur_replace_mapping(spur_process.attachments[__builtin_ctz(left)]->tables,
                             sizeof(struct attachment_tables));
}

static void in_child(void)
{
    spur_thread.sequence_area = &spur_no_sequence_area;
    spur_thread.id = spur_thread.process_id = 0;
    memset(spur_thread.seats, 0, sizeof spur_thread.seats);
    if (spur_process.tables->process_id)
        wipe_tables();
    /* For a child that has no /proc to ask. A parent in another namespace has no number. */
    if (spur_process.pid_namespace && getppid())
        spur_process.tables->pid_namespace = spur_process.pid_namespace;
    int saved_errno = errno;
    for (uint32_t left = spur_process.active; left; left &= left - 1) {
        struct session_header *header =
            spur_process.attachments[__builtin_ctz(left)]->session.header;
        if (header->founder_id)
            spur_forks_add_self(header);
    }
    errno = saved_errno;
}

static bool ticks_are_fit(void)
{
#ifdef TICKS_CLOCK_SOURCE
    char sources[256] = " ";
    return spur_read_text("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                          sources + 1, sizeof sources - 1) &&
           strstr(sources, " " TICKS_CLOCK_SOURCE " ");
#else
    return true;
#endif
}

bool spur_member_start(struct mailbox *mailbox)
{
    spur_process.tables = map_wiped_on_fork(sizeof *spur_process.tables);
    if (!spur_process.tables)
        return false;
    spur_process.mailbox = mailbox;
    set_active(0);
    spur_tracer_watch.mailbox = (const uint32_t *)&mailbox->generation;
    spur_process.ticks_are_fit = ticks_are_fit();
    spur_process.program = spur_clock_ns(CLOCK_MONOTONIC) >> 10;
    errno = pthread_atfork(before_fork, NULL, in_child);
    return errno == 0;
}
