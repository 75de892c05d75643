/* The recorder's side of the protocols in session.h. */
#include "tracer/linux/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/linux/buffers_note.h"
#include "tracer/linux/conditions.h"
#include "tracer/linux/drain.h"
#include "tracer/linux/feeder.h"
#include "tracer/linux/flight.h"
#include "tracer/linux/guard.h"
#include "tracer/linux/leftovers.h"
#include "tracer/linux/live.h"
#include "tracer/linux/room.h"
#include "tracer/linux/rounds.h"
#include "tracer/linux/thread_watch.h"

enum {
    JOIN_CHECK_US = 5 * 1000
};

/* Classes */

static void name_classes(struct recorder *recorder)
{
    struct class_table *table = &recorder->session.header->classes;
    for (uint32_t id = recorder->first_unnamed;
         recorder->options.namer && id <= class_table_last_id(table); id++) {
        struct class_description class;
        if (id != NO_CLASS && !table->offsets[id])
            continue;
        if (!(recorder->named[id / 8] >> id % 8 & 1))
            free(class_namer_read(recorder->options.namer, table, id, &class));
        if (recorder->options.namer->has_failed)
            recorder->session.header->names_classes = false;
        recorder->named[id / 8] |= 1 << id % 8;
        recorder->first_unnamed += id == recorder->first_unnamed;
    }
}

void spur_recorder_compile(struct recorder *recorder)
{
    name_classes(recorder);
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
            char *copy = class_namer_read(recorder->options.namer, table, id, &class);
            entry = spur_class_table_find(table, id, &size_bytes);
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
    char leftovers[SESSION_LINE_BYTES];
    if (spur_leftovers_describe(leftovers))
        recorder->options.say("%s", leftovers);
    recorder->rings = calloc(SESSION_MOST_RINGS, sizeof *recorder->rings);
    struct clock_origin origin = spur_clock_start();
    if (recorder->rings && spur_identity_make(&recorder->options.settings.identity, origin))
        recorder->session_fd = spur_session_create(&recorder->session, &recorder->options.settings);
    if (recorder->session_fd < 0) {
        spur_transcript_note_fault(&recorder->transcript, "cannot create buffers in /dev/shm: %s",
                                   strerror(errno));
        return false;
    }
    struct session_header *header = recorder->session.header;
    if (recorder->link.url)
        snprintf(header->directory, sizeof header->directory, "%s", recorder->link.url);
    else if (!realpath(recorder->options.directory, header->directory))
        header->directory[0] = '\0';
    header->clock_origin = origin;
    header->has_conditions = recorder->options.has_conditions;
    spur_session_announce(&recorder->session, &recorder->options.rules);
    return true;
}

static bool streams_events(const struct settings *settings)
{
    for (uint32_t i = 0; i < settings->group_count; i++)
        if (settings->groups[i].mode != MODE_FLIGHT)
            return true;
    return false;
}

/* Before the metadata, so that a follower who finds that finds these too. */
static bool announce_recording(struct recorder *recorder)
{
    struct output *output = &recorder->transcript.output;
    if ((output->live_fd = spur_live_begin(output->directory_fd)) >= 0 &&
        spur_buffers_note_write(output->directory_fd, recorder->session.path)) {
        /* Flight buffers are written a stream at a time, and followers must wait for them all. */
        if (!streams_events(&recorder->options.settings))
            spur_live_mark(output->live_fd, 0);
        return true;
    }
    spur_transcript_note_fault(&recorder->transcript, "%s: cannot write the trace: %s",
                               recorder->options.directory, strerror(errno));
    return false;
}

/* A program may be waiting for its filter while we wait for the collector. */
static enum link_mood work_meanwhile(void *context)
{
    struct recorder *recorder = context;
    spur_recorder_compile(recorder);
    return recorder->gives_up                                               ? LINK_GIVING_UP
           : recorder->stop_wanted || recorder->session.header->stop_wanted ? LINK_ENDING
                                                                            : LINK_RECORDING;
}

static bool open_transcript(struct recorder *recorder)
{
    const char *place = recorder->options.directory;
    if (!spur_address_is_url(place))
        return spur_transcript_open(&recorder->transcript, place);
    const char *mistake = spur_link_init(&recorder->link, place, recorder->options.extras);
    if (mistake) {
        errno = EINVAL;
        spur_transcript_note_fault(&recorder->transcript, "%s: %s", place, mistake);
        return false;
    }
    recorder->link.meanwhile = work_meanwhile;
    recorder->link.context = recorder;
    bool is_open = spur_transcript_open_link(&recorder->transcript, &recorder->link);
    recorder->transcript.output.confirms_events = true;
    return is_open;
}

bool spur_recorder_open(struct recorder *recorder, const struct recorder_options *options)
{
    *recorder = (struct recorder){.options = *options, .session_fd = -1, .first_uncompiled = 1};
    if (!open_transcript(recorder))
        return false;
    recorder->transcript.namer = options->namer;
    recorder->transcript.output.most_bytes = options->most_disk_bytes;
    if (!recorder->link.url && options->extras && options->extras->compress)
        recorder->transcript.output.compressor = options->extras;
    if (open_session(recorder) && (recorder->link.url || announce_recording(recorder)) &&
        spur_transcript_begin(&recorder->transcript, recorder->session.header,
                              &recorder->session.settings)) {
        recorder->session.header->names_classes = options->namer != NULL;
        recorder->session.header->is_compressed = recorder->transcript.output.compressor != NULL;
        return true;
    }
    int cause = errno;
    spur_recorder_cancel(recorder);
    errno = cause;
    return false;
}

void spur_recorder_guard(const struct recorder *recorder)
{
    spur_guard_begin(recorder->session_fd, session_file_bytes(&recorder->session));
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
    if (!recorder->link.url)
        unlinkat(recorder->transcript.output.directory_fd, BUFFERS_NOTE, 0);
}

static void take_wanted_snapshot(struct recorder *recorder)
{
    char text[REQUEST_TEXT_BYTES];
    /* Pairs with the exchange in spur_session_want_snapshot(). */
    bool is_wanted = atomic_exchange(&recorder->session.header->snapshot_wanted, false);
    /* Triggers that came during the last snapshot share the next, or we would fall ever further
     * behind. */
    if (spur_feeder_catch_up(recorder, is_wanted ? INT64_MAX : recorder->snapshot_ns) ||
        is_wanted) {
        spur_flight_take_snapshot(recorder, text);
        recorder->snapshot_ns = spur_clock_now_ns();
    }
}

/* Returns when there is more to do, or 0 if only the doorbell can tell. */
static int64_t do_work(struct recorder *recorder)
{
    take_wanted_snapshot(recorder);
    spur_recorder_compile(recorder);
    spur_recorder_answer(recorder);
    bool streams = streams_events(&recorder->session.settings);
    int64_t watch_ns = spur_thread_watch_keep(recorder, streams);
    if (!streams)
        return watch_ns;
    recorder->is_live |=
        recorder->options.is_live || recorder->link.url || recorder->session.header->is_followed;
    spur_transcript_add_classes(&recorder->transcript);
    spur_drain_rings(recorder, DRAIN_CLOSED);
    spur_room_set_budget(&recorder->session, recorder->session_fd);
    int64_t round_ns = recorder->is_live ? spur_rounds_keep(recorder) : 0;
    return round_ns && (!watch_ns || round_ns < watch_ns) ? round_ns : watch_ns;
}

static void close_link(struct recorder *recorder)
{
    struct transcript *transcript = &recorder->transcript;
    spur_link_close(&recorder->link);
    uint64_t count = recorder->link.unconfirmed_events;
    if (!count)
        return;
    transcript->event_count -= count;
    transcript->lost_count += count;
    spur_transcript_note_fault(transcript,
                               "%s: the collector did not confirm %" PRIu64
                               " of the events, which count as lost; see its messages",
                               recorder->link.url, count);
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
    if (recorder->options.before_finish)
        recorder->options.before_finish();
    if (recorder->link.url)
        spur_link_retry_now(&recorder->link);
    if (spur_feeder_finish(recorder))
        spur_flight_take_snapshot(recorder, (char[REQUEST_TEXT_BYTES]){0});
    spur_drain_rings(recorder, DRAIN_LAST);
    spur_flight_finish(recorder);
    spur_thread_watch_catch_up(recorder);
    spur_transcript_add_new_threads(&recorder->transcript, &recorder->threads.table);
    spur_thread_table_free(&recorder->threads.table);
    spur_transcript_finish(&recorder->transcript, spur_clock_now_ns());
    if (recorder->link.url)
        close_link(recorder);
    remove_session(recorder);
    spur_transcript_close(&recorder->transcript);
    /* An idle process keeps the file until its next event. */
    for (uint32_t index = 0; has_members && index < session->settings.most_rings; index++)
        if (recorder->rings[index].ring)
            spur_room_free_ring(session, recorder->session_fd, index, recorder->rings[index].group);
}

void spur_recorder_run(struct recorder *recorder)
{
    struct session_header *header = recorder->session.header;
    if (!spur_output_is_ready(&recorder->transcript.output))
        recorder->options.say("%s: %s; trying again while recording", recorder->link.url,
                              strerror(errno));
    for (;;) {
        uint32_t rung = atomic_load(&header->doorbell);
        bool is_last = recorder->stop_wanted || header->stop_wanted;
        int64_t due_ns = spur_feeder_next_ns(recorder, do_work(recorder));
        if (is_last)
            break;
        int64_t left_ns = due_ns ? due_ns - spur_clock_now_ns() : 0;
        left_ns = left_ns > 0 ? left_ns : 0;
        struct timespec limit = {.tv_sec = left_ns / SECOND_NS, .tv_nsec = left_ns % SECOND_NS};
        atomic_store(&header->recorder_sleeps, true);
        if (!recorder->stop_wanted)
            spur_futex_wait(&header->doorbell, rung, due_ns ? &limit : NULL);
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
    /* A program may have zeroed the doorbell, and one more could then be what was last seen. */
    atomic_fetch_add(&recorder->session.header->doorbell, UINT32_C(1) << 24);
    spur_futex_wake_all(&recorder->session.header->doorbell);
}

bool spur_recorder_has_members(const struct recorder *recorder)
{
    return spur_lock_holder(recorder->session_fd, SESSION_LOCK_MEMBERS) != F_UNLCK;
}

bool spur_recorder_await_members(const struct recorder *recorder, bool (*may_join)(void *context),
                                 void *context)
{
    const struct session_header *header = recorder->session.header;
    int64_t deadline_ns = 0;
    for (uint32_t joined = 0;; usleep(JOIN_CHECK_US)) {
        bool had_members = spur_recorder_has_members(recorder);
        /* While we hold it none can join, so it is kept if this is the end. */
        spur_lock_await(recorder->session_fd, SESSION_LOCK_MEMBERS, F_WRLCK);
        int64_t now_ns = spur_clock_ns(CLOCK_MONOTONIC);
        if (!deadline_ns || had_members || joined != header->join_count)
            deadline_ns = now_ns + (int64_t)RECORDER_PATIENCE_S * SECOND_NS;
        joined = header->join_count;
        if (!may_join || header->ended || !may_join(context))
            return false;
        if (now_ns > deadline_ns)
            return true;
        spur_lock_try(recorder->session_fd, SESSION_LOCK_MEMBERS, F_UNLCK);
    }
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
