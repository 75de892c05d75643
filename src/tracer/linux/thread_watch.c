#include "tracer/linux/thread_watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "tracer/linux/claim.h"
#include "tracer/linux/drain.h"

enum {
    NAMING_TIME_NS = 100 * MILLISECOND_NS,
    LOOK_PAUSE_NS = SECOND_NS,
    /* Longer would let the rings overflow. */
    LONGEST_LOOK_NS = 2 * MILLISECOND_NS,
    WRITE_PAUSE_NS = 20 * MILLISECOND_NS,
    /* Followers and collectors parse all the metadata each time that it grows. */
    WRITE_PAUSE_NS_PER_BYTE = 1000,
};

struct look {
    struct thread_table *table;
    int64_t deadline_ns;
    uint32_t process_instance;
};

static bool take_thread(struct thread_sighting *thread, void *context)
{
    const struct look *look = context;
    thread->process_instance = look->process_instance;
    spur_thread_table_add(look->table, thread);
    return spur_clock_now_ns() < look->deadline_ns;
}

static bool is_among(const uint32_t *instances, size_t count, uint32_t instance)
{
    while (count && instances[count - 1] != instance)
        count--;
    return count;
}

/* A ring's lock proves that its holder's number still means that process, and that program. */
static void look_in_proc(struct recorder *recorder, int64_t deadline_ns)
{
    const struct session *session = &recorder->session;
    struct look look = {&recorder->threads.table, deadline_ns, 0};
    uint32_t seen[SESSION_MOST_RINGS];
    size_t seen_count = 0;
    struct stat own;
    if (stat("/proc/self/ns/pid", &own) != 0)
        return;
    for (uint32_t index = 0;
         index < session->settings.most_rings && index < session->header->rings_claimed &&
         spur_clock_now_ns() < deadline_ns;
         index++) {
        const struct recorder_ring *source = spur_drain_find_ring(recorder, index);
        union ring_holder holder = {session->header->ring_holders[index]};
        look.process_instance = source ? source->ring->process_instance : 0;
        if (!look.process_instance || holder.pid_namespace != (uint32_t)own.st_ino ||
            source->ring->owner.process_id != (int32_t)holder.process_id ||
            is_among(seen, seen_count, look.process_instance) ||
            spur_lock_holder(recorder->session_fd, SESSION_LOCK_RINGS + index) == F_UNLCK)
            continue;
        seen[seen_count++] = look.process_instance;
        spur_threads_list(holder.process_id, take_thread, &look);
    }
}

int64_t spur_thread_watch_keep(struct recorder *recorder, bool writes)
{
    struct thread_watch *watch = &recorder->threads;
    struct thread_log *log = &recorder->session.header->threads;
    int64_t now_ns = spur_clock_now_ns();
    bool is_due = watch->look_due_ns && now_ns >= watch->look_due_ns;
    if (is_due)
        watch->look_due_ns = 0;
    /* Before reading, so that a later note rings. While a look is due, none need. */
    if (!watch->look_due_ns)
        log->is_awaited = true;
    if (spur_thread_table_take_log(&watch->table, log)) {
        watch->newcomer_ns = now_ns;
        if (!watch->look_due_ns)
            watch->look_due_ns = now_ns + NAMING_TIME_NS;
    }
    if (is_due || now_ns - watch->looked_ns >= LOOK_PAUSE_NS) {
        watch->looked_ns = now_ns;
        look_in_proc(recorder, now_ns + LONGEST_LOOK_NS);
        if (!watch->look_due_ns && now_ns < watch->newcomer_ns + NAMING_TIME_NS)
            watch->look_due_ns = watch->newcomer_ns + NAMING_TIME_NS;
    }
    if (!writes || !watch->table.unwritten_count)
        return watch->look_due_ns;
    if (now_ns < watch->next_write_ns)
        return watch->look_due_ns && watch->look_due_ns < watch->next_write_ns
                   ? watch->look_due_ns
                   : watch->next_write_ns;
    spur_transcript_add_new_threads(&recorder->transcript, &watch->table);
    watch->next_write_ns =
        now_ns + WRITE_PAUSE_NS +
        (int64_t)recorder->transcript.output.metadata_bytes * WRITE_PAUSE_NS_PER_BYTE;
    return watch->look_due_ns;
}

void spur_thread_watch_catch_up(struct recorder *recorder)
{
    spur_thread_table_take_log(&recorder->threads.table, &recorder->session.header->threads);
    look_in_proc(recorder, INT64_MAX);
}
