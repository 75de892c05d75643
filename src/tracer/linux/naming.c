#include "tracer/linux/naming.h"
#include "tracer/linux/span_ids.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    /* Setting a later key may allocate in glibc, which an event must not. */
    INLINE_KEYS = 32
};

static pthread_key_t exit_key;
static _Atomic bool has_exit_key;

static void add_note(const struct attachment *attachment, struct thread_sighting note)
{
    note.process_instance = attachment->tables->process_instance;
    if (note.process_instance && spur_thread_log_add(&attachment->session.header->threads, &note))
        spur_session_ring_doorbell(&attachment->session);
}

static bool tell_all_sessions(struct thread_sighting *note, void *unused)
{
    (void)unused;
    for (uint32_t left = spur_process.active; left; left &= left - 1)
        add_note(spur_process.attachments[__builtin_ctz(left)], *note);
    return true;
}

static struct thread_sighting describe_self(enum sighting_kind kind)
{
    struct thread_sighting note = {.thread_id = spur_thread.id, .kind = kind};
    prctl(PR_GET_NAME, note.name);
    return note;
}

static void at_thread_exit(void *unused)
{
    /* In a child of fork() that has emitted nothing, the ID is the parent's. */
    if (!spur_thread.id || spur_thread.process_id != spur_process.tables->process_id)
        return;
    struct thread_sighting note = describe_self(SIGHTING_AT_EXIT);
    tell_all_sessions(&note, unused);
}

void spur_naming_start(void)
{
    if (pthread_key_create(&exit_key, at_thread_exit) != 0)
        return;
    has_exit_key = exit_key < INLINE_KEYS;
    if (!has_exit_key)
        pthread_key_delete(exit_key);
}

void spur_naming_introduce(void)
{
    int saved_errno = errno;
    uint32_t known_serial = spur_thread.introduced_serial;
    uint32_t latest_serial = spur_thread.introduced_serial = spur_process.latest_serial;
    struct thread_sighting note = describe_self(SIGHTING_AT_EVENT);
    note.copies = 1 << span_ids_half();
    spur_clock_check();
    for (uint32_t left = spur_process.active; left; left &= left - 1) {
        const struct attachment *attachment = spur_process.attachments[__builtin_ctz(left)];
        const struct trace_identity *identity = &attachment->session.settings.identity;
        if (attachment->serial <= known_serial || attachment->serial > latest_serial)
            continue;
        /* An older thread may already have reached this session by an ordinary move. */
        note.since_ns = known_serial ? 0
                                     : identity->epoch_offset_s * SECOND_NS +
                                           identity->epoch_offset_ns + spur_clock_now_ns();
        spur_member_instance(attachment);
        add_note(attachment, note);
    }
    if (has_exit_key)
        pthread_setspecific(exit_key, &exit_key);
    errno = saved_errno;
}

void spur_naming_finish(void)
{
    int saved_errno = errno;
    if (atomic_exchange(&has_exit_key, false))
        pthread_key_delete(exit_key);
    bool has_events = false;
    for (uint32_t left = spur_process.active; left; left &= left - 1)
        has_events |= spur_process.attachments[__builtin_ctz(left)]->tables->process_instance != 0;
    if (has_events) {
        at_thread_exit(NULL);
        spur_threads_list(getpid(), tell_all_sessions, NULL);
    }
    errno = saved_errno;
}
