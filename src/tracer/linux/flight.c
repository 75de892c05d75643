#include "tracer/linux/flight.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/linux/drain.h"
#include "tracer/linux/rescue.h"
#include "tracer/linux/thread_watch.h"

struct flight_copy {
    uint64_t time_ns;
    uint64_t size_bytes;
    uint32_t count;
    struct ring_copy rings[SESSION_MOST_RINGS];
    size_t rescued_count;
    struct rescued_event rescued[2 * SESSION_RESCUE_OFFERS];
};

/* All are copied before anything is written, so that they show the same moment. */
static struct flight_copy *copy_flight_rings(struct recorder *recorder, bool is_snapshot)
{
    struct flight_copy *all = calloc(1, sizeof *all);
    if (!all) {
        spur_transcript_note_fault(&recorder->transcript, "cannot copy the buffers: %s",
                                   strerror(errno));
        return NULL;
    }
    all->rescued_count = is_snapshot ? spur_rescue_collect(&recorder->session, all->rescued) : 0;
    for (uint32_t index = 0; index < recorder->session.settings.most_rings; index++) {
        const struct recorder_ring *source = spur_drain_find_ring(recorder, index);
        if (!source || drain_group_of(recorder, source)->mode != MODE_FLIGHT)
            continue;
        struct ring_copy *copy = &all->rings[all->count++];
        spur_transcript_copy_ring(&recorder->transcript, source->ring, index, source->group, copy);
        for (uint32_t age = 0; age < copy->packet_count; age++)
            all->size_bytes +=
                2 * OUTPUT_HEADER_BYTES + cursor_bytes(ring_copy_packet(copy, age)->end.cursor);
    }
    all->time_ns = spur_clock_now_ns();
    return all;
}

static bool has_copied(const struct flight_copy *all, const struct rescue_origin *origin)
{
    for (const struct ring_copy *copy = all->rings; copy < all->rings + all->count; copy++)
        if (copy->index == origin->ring_index && copy->packet_count)
            return origin->time_ns >= ring_copy_packet(copy, copy->packet_count - 1)->start.time_ns;
    return false;
}

/* Accepts a NULL copy, and with a NULL transcript only frees it. */
static void write_and_free(struct flight_copy *all, struct transcript *transcript)
{
    for (size_t i = 0; all && i < all->rescued_count; i++) {
        if (transcript && !has_copied(all, &all->rescued[i].origin))
            spur_transcript_add_rescued(transcript, &all->rescued[i]);
        free(all->rescued[i].data);
    }
    for (uint32_t i = 0; all && i < all->count; i++) {
        if (transcript)
            spur_transcript_add_copy(transcript, &all->rings[i], all->time_ns);
        free(all->rings[i].slots);
    }
    free(all);
}

/* Frees the copy, and closes the transcript. Returns whether it has begun a trace. One that is sent
 * has no name. */
static bool transcribe_snapshot(struct recorder *recorder, struct flight_copy *all,
                                struct transcript *snapshot, bool is_open, const char *name)
{
    struct settings settings = recorder->session.settings;
    /* Babeltrace would take traces with one UUID for parts of the same trace. */
    spur_identity_renew_uuid(&settings.identity);
    snapshot->namer = recorder->options.namer;
    snapshot->output.compressor = recorder->transcript.output.compressor;
    if (is_open && name)
        spur_transcript_add_snapshot(&recorder->transcript, name, settings.identity.uuid_text);
    bool begun = is_open && spur_transcript_begin(snapshot, recorder->session.header, &settings);
    write_and_free(all, begun ? snapshot : NULL);
    spur_transcript_note_missing(snapshot, recorder->transcript.missing);
    if (begun) {
        spur_thread_watch_catch_up(recorder);
        spur_transcript_add_threads(snapshot, &recorder->threads.table,
                                    recorder->transcript.output.most_bytes);
        spur_transcript_finish(snapshot, spur_clock_now_ns());
    } else {
        spur_transcript_remove(snapshot);
    }
    spur_transcript_close(snapshot);
    recorder->transcript.output.total_bytes += snapshot->output.total_bytes;
    return begun;
}

/* The text is its name, if it has one, and is replaced after a fault. */
static int report_snapshot(struct recorder *recorder, const struct transcript *snapshot,
                           char text[REQUEST_TEXT_BYTES])
{
    if (snapshot->fault[0]) {
        spur_transcript_note_counted_fault(&recorder->transcript, snapshot->fault);
        memcpy(text, snapshot->fault, sizeof snapshot->fault);
        return EIO;
    }
    recorder->options.say("wrote %" PRIu64 " event%s to %s%s%s", snapshot->event_count,
                          snapshot->event_count == 1 ? "" : "s", recorder->options.directory,
                          *text ? "/" : "", text);
    return 0;
}

/* It is written under a hidden name, so that whoever sees a snapshot sees all of it. */
static int write_snapshot(struct recorder *recorder, struct flight_copy *all,
                          char text[REQUEST_TEXT_BYTES])
{
    char hidden[PATH_MAX];
    struct transcript snapshot;
    uint32_t number = ++recorder->snapshot_count;
    snprintf(hidden, sizeof hidden, "%s/." OUTPUT_SNAPSHOT_PREFIX "%" PRIu32,
             recorder->options.directory, number);
    snprintf(text, REQUEST_TEXT_BYTES, OUTPUT_SNAPSHOT_PREFIX "%" PRIu32, number);
    /* Not by the path, which under sudo the user could lead elsewhere meanwhile. */
    const char *name = strrchr(hidden, '/') + 1;
    int fd = recorder->transcript.output.directory_fd;
    bool is_open = spur_transcript_open_within(&snapshot, &recorder->transcript, name, hidden);
    if (transcribe_snapshot(recorder, all, &snapshot, is_open, text) &&
        renameat(fd, name, fd, text) != 0)
        spur_transcript_note_fault(&snapshot, "%s: cannot rename it: %s", hidden, strerror(errno));
    return report_snapshot(recorder, &snapshot, text);
}

/* To the collector it is one more sender. */
static int send_snapshot(struct recorder *recorder, struct flight_copy *all,
                         char text[REQUEST_TEXT_BYTES])
{
    struct transcript snapshot;
    spur_link_retry_now(&recorder->link);
    /* The recording's own trace is the first that a collector sees. */
    spur_output_is_ready(&recorder->transcript.output);
    transcribe_snapshot(recorder, all, &snapshot,
                        spur_transcript_open_link(&snapshot, &recorder->link), NULL);
    text[0] = '\0';
    return report_snapshot(recorder, &snapshot, text);
}

int spur_flight_take_snapshot(struct recorder *recorder, char text[REQUEST_TEXT_BYTES])
{
    if (!spur_settings_have_flight(&recorder->session.settings)) {
        snprintf(text, REQUEST_TEXT_BYTES,
                 "the recording has no flight buffers; start it with --flight");
        return EINVAL;
    }
    const struct output *output = &recorder->transcript.output;
    struct flight_copy *all = copy_flight_rings(recorder, true);
    /* The other half is kept for the trace itself, which has the end of the story. */
    if (all && (!output->most_bytes ||
                recorder->snapshot_bytes + all->size_bytes <= output->most_bytes / 2)) {
        uint64_t before_bytes = output->total_bytes;
        int cause = (recorder->link.url ? send_snapshot : write_snapshot)(recorder, all, text);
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

void spur_flight_finish(struct recorder *recorder)
{
    write_and_free(copy_flight_rings(recorder, false), &recorder->transcript);
}
