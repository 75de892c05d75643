/* The reading side of the protocols in ring.h and session.h. */
#include "tracer/linux/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/linux/conditions.h"
#include "tracer/linux/guard.h"

struct recorder_ring {
    struct ring *ring; /* NULL until it is published */
    uint32_t group;
    bool damaged;
    uint32_t packet_number; /* the first that is not consumed, and its slot */
    uint32_t slot;
};

/* Rings */

/* Returns NULL if there is no such ring, or it is of no use. */
static struct recorder_ring *find_ring(struct recorder *recorder, uint32_t index)
{
    const struct session *session = &recorder->session;
    struct recorder_ring *found = &recorder->rings[index];
    if (found->ring)
        return found->damaged ? NULL : found;
    uint32_t group = session_group_of(session, index);
    if (group == MOST_GROUPS)
        return NULL;
    *found = (struct recorder_ring){
        .ring = spur_session_map_ring(session, recorder->session_fd, index, group),
        .group = group,
        .packet_number = 1};
    if (found->ring)
        return found;
    spur_transcript_note_fault(&recorder->transcript, "%s: cannot map a buffer: %s", session->path,
                               strerror(errno));
    session->header->nobody_drains = true;
    return NULL;
}

static const struct group *group_of(const struct recorder *recorder,
                                    const struct recorder_ring *ring)
{
    return &recorder->session.settings.groups[ring->group];
}

/* Takes the first packet that is not consumed. An open one has no end of its own. False on damage.
 */
static bool take_packet(struct recorder *recorder, uint32_t index,
                        const struct ring_packet_end *open_end)
{
    struct recorder_ring *source = &recorder->rings[index];
    struct ring_geometry geometry = group_of(recorder, source)->geometry;
    const char *slot =
        (const char *)source->ring + ring_slot_offset(geometry.slot_bytes, source->slot);
    struct ring_packet packet;
    memcpy(&packet, slot, sizeof packet);
    if (open_end)
        packet.end = *open_end;
    uint64_t cursor = packet.end.cursor;
    if (cursor >> CURSOR_PACKET_SHIFT != (source->packet_number & CURSOR_PACKET_MASK) ||
        cursor_bytes(cursor) > ring_room_bytes(geometry.slot_bytes) ||
        packet.end.next_slot >= geometry.slot_count)
        return false;
    bool written = spur_transcript_add_packet(&recorder->transcript, index, &packet,
                                              slot + RING_PACKET_HEADER_BYTES);
    *(written ? &source->ring->delivered : &source->ring->undelivered) += cursor_events(cursor);
    source->slot = packet.end.next_slot;
    return true;
}

static void release_packet(struct recorder_ring *source)
{
    /* Pairs with find_free_slot(), and with await_room(). */
    atomic_store(&source->ring->consumed, ++source->packet_number);
    if (atomic_load(&source->ring->sleepers))
        spur_futex_wake_one(&source->ring->consumed);
}

/* Takes the closed packets, and with is_last also what the open one holds. False on damage. */
static bool drain_ring(struct recorder *recorder, uint32_t index, bool is_last)
{
    struct recorder_ring *source = &recorder->rings[index];
    /* Pairs with the store that ends a move. */
    uint64_t cursor = atomic_load_explicit(&source->ring->cursor, memory_order_acquire);
    uint32_t closed =
        ((cursor >> CURSOR_PACKET_SHIFT) - source->packet_number) & CURSOR_PACKET_MASK;
    if (closed >= group_of(recorder, source)->geometry.slot_count)
        return false;
    for (; closed; closed--) {
        if (!take_packet(recorder, index, NULL))
            return false;
        release_packet(source);
    }
    if (!is_last)
        return true;
    struct ring_packet_end end = {
        .time_ns = source->ring->latest_ns, .cursor = cursor, .lost = source->ring->lost};
    uint64_t now_ns = spur_clock_ns(CLOCK_MONOTONIC);
    end.time_ns = now_ns > end.time_ns ? now_ns : end.time_ns;
    return take_packet(recorder, index, &end);
}

static void drain_rings(struct recorder *recorder, bool is_last)
{
    const struct session *session = &recorder->session;
    for (uint32_t index = 0; index < session->settings.most_rings &&
                             (is_last || index < session->header->rings_claimed);
         index++) {
        struct recorder_ring *source = find_ring(recorder, index);
        if (!source || group_of(recorder, source)->mode == MODE_FLIGHT ||
            drain_ring(recorder, index, is_last))
            continue;
        source->damaged = true;
        spur_transcript_note_fault(&recorder->transcript, TRANSCRIPT_DAMAGED);
        session->header->nobody_drains = true;
    }
}

/* Snapshots */

struct flight_copy {
    uint64_t time_ns;
    uint64_t size_bytes;
    uint32_t count;
    struct ring_copy rings[SESSION_MOST_RINGS];
};

/* All are copied before anything is written, so that they show the same moment. */
static struct flight_copy *copy_flight_rings(struct recorder *recorder)
{
    struct flight_copy *all = calloc(1, sizeof *all);
    if (!all) {
        spur_transcript_note_fault(&recorder->transcript, "cannot copy the buffers: %s",
                                   strerror(errno));
        return NULL;
    }
    for (uint32_t index = 0; index < recorder->session.settings.most_rings; index++) {
        const struct recorder_ring *source = find_ring(recorder, index);
        if (!source || group_of(recorder, source)->mode != MODE_FLIGHT)
            continue;
        struct ring_copy *copy = &all->rings[all->count++];
        spur_transcript_copy_ring(&recorder->transcript, source->ring, index, source->group, copy);
        for (uint32_t age = 0; age < copy->packet_count; age++)
            all->size_bytes += 2 * sizeof(struct packet_header) +
                               cursor_bytes(ring_copy_packet(copy, age)->end.cursor);
    }
    all->time_ns = spur_clock_ns(CLOCK_MONOTONIC);
    return all;
}

/* Accepts a NULL copy, and with a NULL transcript only frees it. */
static void write_and_free(struct flight_copy *all, struct transcript *transcript)
{
    for (uint32_t i = 0; all && i < all->count; i++) {
        if (transcript)
            spur_transcript_add_copy(transcript, &all->rings[i], all->time_ns);
        free(all->rings[i].slots);
    }
    free(all);
}

/* It is written under a hidden name, so that whoever sees a snapshot sees all of it. */
static int write_snapshot(struct recorder *recorder, struct flight_copy *all,
                          char text[REQUEST_TEXT_BYTES])
{
    char hidden[PATH_MAX];
    struct settings settings = recorder->session.settings;
    struct transcript snapshot;
    uint32_t number = ++recorder->snapshot_count;
    snprintf(hidden, sizeof hidden, "%s/." OUTPUT_SNAPSHOT_PREFIX "%" PRIu32,
             recorder->options.directory, number);
    snprintf(text, REQUEST_TEXT_BYTES, OUTPUT_SNAPSHOT_PREFIX "%" PRIu32, number);
    /* Babeltrace would take traces with one UUID for parts of the same trace. */
    spur_identity_renew_uuid(&settings.identity);
    bool begun = spur_transcript_open(&snapshot, hidden) &&
                 spur_transcript_begin(&snapshot, recorder->session.header, &settings);
    write_and_free(all, begun ? &snapshot : NULL);
    if (begun)
        spur_transcript_finish(&snapshot, spur_clock_ns(CLOCK_MONOTONIC));
    else
        spur_transcript_remove(&snapshot);
    spur_transcript_close(&snapshot);
    recorder->transcript.output.total_bytes += snapshot.output.total_bytes;
    if (begun && renameat(AT_FDCWD, hidden, recorder->transcript.output.directory_fd, text) != 0)
        spur_transcript_note_fault(&snapshot, "%s: cannot rename it: %s", hidden, strerror(errno));
    if (snapshot.fault[0]) {
        spur_transcript_note_fault(&recorder->transcript, "%s", snapshot.fault);
        memcpy(text, snapshot.fault, sizeof snapshot.fault);
        return EIO;
    }
    recorder->options.say("wrote %" PRIu64 " event%s to %s/%s", snapshot.event_count,
                          snapshot.event_count == 1 ? "" : "s", recorder->options.directory, text);
    return 0;
}

int spur_recorder_take_snapshot(struct recorder *recorder, char text[REQUEST_TEXT_BYTES])
{
    if (!spur_settings_have_flight(&recorder->session.settings)) {
        snprintf(text, REQUEST_TEXT_BYTES,
                 "the recording has no flight buffers; start it with --flight");
        return EINVAL;
    }
    const struct output *output = &recorder->transcript.output;
    struct flight_copy *all = copy_flight_rings(recorder);
    /* The other half is kept for the trace itself, which has the end of the story. */
    if (all && (!output->most_bytes ||
                recorder->snapshot_bytes + all->size_bytes <= output->most_bytes / 2)) {
        uint64_t before_bytes = output->total_bytes;
        int cause = write_snapshot(recorder, all, text);
        recorder->snapshot_bytes += output->total_bytes - before_bytes;
        spur_output_trim(&recorder->transcript.output, 0);
        return cause;
    }
    int cause = all ? EDQUOT : ENOMEM;
    write_and_free(all, NULL);
    snprintf(text, REQUEST_TEXT_BYTES, "no snapshot was taken: %s",
             cause == EDQUOT ? "snapshots may use only half of --max-disk" : strerror(cause));
    if (!recorder->skipped_snapshot)
        recorder->options.say("%s", text);
    recorder->skipped_snapshot = true;
    return cause;
}

/* Classes */

void spur_recorder_compile(struct recorder *recorder)
{
    struct class_table *table = &recorder->session.header->classes;
    struct condition_compiler *compiler = recorder->options.compiler;
    bool has_news = false;
    for (uint32_t id = recorder->first_uncompiled;
         recorder->options.has_conditions && id <= class_table_last_id(table); id++) {
        size_t size_bytes;
        struct class_entry *entry = spur_class_table_find(table, id, &size_bytes);
        if (!entry)
            continue;
        if (!(recorder->compiled[id / 8] >> id % 8 & 1)) {
            struct class_description class;
            char *copy = spur_class_table_read(table, id, &class);
            entry->conditions =
                copy ? compiler->compile(compiler, &recorder->session, &class) : CONDITIONS_FAILED;
            free(copy);
            recorder->compiled[id / 8] |= 1 << id % 8;
            has_news = true;
        }
        recorder->first_uncompiled += id == recorder->first_uncompiled;
    }
    if (has_news)
        spur_session_announce(&recorder->session, &recorder->options.rules);
}

bool spur_recorder_knows(const struct recorder *recorder, const char *pattern, size_t pattern_bytes)
{
    struct class_table *table = &recorder->session.header->classes;
    bool is_known = false;
    for (uint32_t id = 1; !is_known && id <= class_table_last_id(table); id++) {
        struct class_description class;
        char *copy = spur_class_table_read(table, id, &class);
        is_known = copy && spur_pattern_matches(pattern, pattern_bytes, &class);
        free(copy);
    }
    return is_known;
}

/* The recorder's life */

static bool open_session(struct recorder *recorder)
{
    recorder->rings = calloc(SESSION_MOST_RINGS, sizeof *recorder->rings);
    if (recorder->rings && spur_identity_make(&recorder->options.settings.identity))
        recorder->session_fd = spur_session_create(&recorder->session, &recorder->options.settings);
    if (recorder->session_fd < 0) {
        spur_transcript_note_fault(&recorder->transcript, "cannot create buffers in /dev/shm: %s",
                                   strerror(errno));
        return false;
    }
    struct session_header *header = recorder->session.header;
    if (!realpath(recorder->options.directory, header->directory))
        header->directory[0] = '\0';
    header->has_conditions = recorder->options.has_conditions;
    spur_session_announce(&recorder->session, &recorder->options.rules);
    return true;
}

static bool link_buffers(struct recorder *recorder)
{
    /* A file system without links can still hold a trace. */
    if (symlinkat(recorder->session.path, recorder->transcript.output.directory_fd,
                  OUTPUT_BUFFERS_LINK) == 0 ||
        errno == EPERM || errno == EOPNOTSUPP)
        return true;
    spur_transcript_note_fault(&recorder->transcript, "%s: cannot write the trace: %s",
                               recorder->options.directory, strerror(errno));
    return false;
}

bool spur_recorder_open(struct recorder *recorder, const struct recorder_options *options)
{
    *recorder = (struct recorder){.options = *options, .session_fd = -1, .first_uncompiled = 1};
    if (!spur_transcript_open(&recorder->transcript, options->directory))
        return false;
    recorder->transcript.output.most_bytes = options->most_disk_bytes;
    if (open_session(recorder) &&
        spur_transcript_begin(&recorder->transcript, recorder->session.header,
                              &recorder->session.settings) &&
        link_buffers(recorder))
        return true;
    int cause = errno;
    spur_recorder_cancel(recorder);
    errno = cause;
    return false;
}

void spur_recorder_guard(const struct recorder *recorder)
{
    spur_guard_begin(recorder->session_fd, spur_session_file_bytes(&recorder->session.settings));
}

void spur_recorder_set_command_id(struct recorder *recorder, int32_t id)
{
    struct session *session = &recorder->session;
    session->header->settings.identity.command_id = session->settings.identity.command_id = id;
    spur_transcript_begin(&recorder->transcript, session->header, &session->settings);
}

static void remove_session(const struct recorder *recorder)
{
    if (recorder->session_fd >= 0)
        unlink(recorder->session.path);
    unlinkat(recorder->transcript.output.directory_fd, OUTPUT_BUFFERS_LINK, 0);
}

static bool streams_events(const struct settings *settings)
{
    for (uint32_t i = 0; i < settings->group_count; i++)
        if (settings->groups[i].mode != MODE_FLIGHT)
            return true;
    return false;
}

static void do_work(struct recorder *recorder)
{
    char text[REQUEST_TEXT_BYTES];
    /* Pairs with the exchange in spur_session_want_snapshot(). */
    if (atomic_exchange(&recorder->session.header->snapshot_wanted, false))
        spur_recorder_take_snapshot(recorder, text);
    spur_recorder_compile(recorder);
    spur_recorder_answer(recorder);
    if (streams_events(&recorder->session.settings)) {
        spur_transcript_add_classes(&recorder->transcript);
        drain_rings(recorder, false);
    }
}

static void check_file(struct recorder *recorder)
{
    const struct session *session = &recorder->session;
    /* A header of zeroes lists no rings, so nothing else would tell that they are gone. */
    if (spur_guard_saw_cut() ||
        memcmp(session->header->magic, SESSION_MAGIC, sizeof session->header->magic) != 0)
        spur_transcript_note_fault(&recorder->transcript, TRANSCRIPT_DAMAGED);
    /* systemd empties a user's part of /dev/shm at logout. */
    struct stat status;
    if (fstat(recorder->session_fd, &status) == 0 && status.st_nlink == 0)
        spur_transcript_note_fault(&recorder->transcript,
                                   "%s was deleted while recording; programs that started after "
                                   "that are missing",
                                   session->path);
}

static void complete_trace(struct recorder *recorder)
{
    const struct session *session = &recorder->session;
    session->header->ended = true;
    spur_session_announce(session, &recorder->options.rules);
    bool has_members = spur_recorder_has_members(recorder);
    if (has_members)
        spur_session_await_heeding();
    check_file(recorder);
    drain_rings(recorder, true);
    write_and_free(copy_flight_rings(recorder), &recorder->transcript);
    spur_transcript_finish(&recorder->transcript, spur_clock_ns(CLOCK_MONOTONIC));
    remove_session(recorder);
    spur_transcript_close(&recorder->transcript);
    /* An idle process keeps the file until its next event. */
    for (uint32_t index = 0; has_members && index < session->settings.most_rings; index++)
        if (recorder->rings[index].ring)
            spur_session_empty_ring(session, recorder->session_fd, index);
}

void spur_recorder_run(struct recorder *recorder)
{
    struct session_header *header = recorder->session.header;
    for (;;) {
        uint32_t rung = atomic_load(&header->doorbell);
        bool is_last = recorder->stop_wanted || header->stop_wanted;
        do_work(recorder);
        if (is_last)
            break;
        atomic_store(&header->recorder_sleeps, true);
        spur_futex_wait(&header->doorbell, rung, NULL);
        atomic_store(&header->recorder_sleeps, false);
    }
    complete_trace(recorder);
}

void spur_recorder_resign(const struct recorder *recorder)
{
    spur_lock_try(recorder->session_fd, SESSION_LOCK_RECORDER, F_UNLCK);
}

void spur_recorder_stop(struct recorder *recorder)
{
    recorder->stop_wanted = true;
    atomic_fetch_add(&recorder->session.header->doorbell, 1);
    spur_futex_wake_all(&recorder->session.header->doorbell);
}

bool spur_recorder_has_members(const struct recorder *recorder)
{
    return spur_lock_holder(recorder->session_fd, SESSION_LOCK_MEMBERS) != F_UNLCK;
}

void spur_recorder_await_members(const struct recorder *recorder)
{
    spur_lock_await(recorder->session_fd, SESSION_LOCK_MEMBERS, F_WRLCK);
}

void spur_recorder_cancel(struct recorder *recorder)
{
    remove_session(recorder);
    spur_transcript_remove(&recorder->transcript);
    spur_recorder_release(recorder);
}

void spur_recorder_release(struct recorder *recorder)
{
    spur_session_unmap(&recorder->session, recorder->session_fd);
    spur_transcript_close(&recorder->transcript);
    free(recorder->rings);
}
