#include "query/conversion.h"

#include "model/decoding.h"
#include "model/derivation.h"
#include "query/prefetch.h"
#include "query/tally.h"

/* Of its own file or trace, which its message starts with; else the first of all. */
static const struct stream *stream_nearest(const struct inputs *inputs, const struct notice *gap)
{
    const struct stream *nearest = NULL;
    for (size_t i = 0, longest = 0; i < inputs->streams.count; i++) {
        const struct stream *stream = inputs->streams.items[i];
        size_t shared = 0;
        while (stream->path[shared] && stream->path[shared] == gap->shown.message[shared])
            shared++;
        if ((!gap->trace || gap->trace == stream->trace) && (!nearest || shared > longest)) {
            nearest = stream;
            longest = shared;
        }
    }
    return nearest;
}

/* Damage becomes a loss of unknown size, so that the output tells of it too. */
static bool store_gap(const struct conversion *conversion, struct storing *storing,
                      const struct notice *gap, int64_t time_ns, struct spur_error *error)
{
    if (!notice_is_gap(gap) || gap->spares_events)
        return true;
    struct notice loss = *gap;
    if (!gap->stream)
        loss.stream = stream_nearest(conversion->selection->inputs, gap);
    if (!notice_is_loss(gap) && gap->shown.begin_ns == SPUR_NO_TIME && gap->stream)
        loss.shown.begin_ns = time_ns;
    if (!notice_is_loss(gap))
        loss.shown.kind = SPUR_NOTICE_LOST_EVENTS;
    return storing_add_loss(storing, &loss, error);
}

static bool store_slice(const struct conversion *conversion, struct storing *storing,
                        const struct slice *slice, struct decoding *decoding,
                        struct spur_error *error)
{
    for (size_t i = 0; i < slice->count; i++) {
        struct writer *writer = storing->writer;
        size_t taken = 0;
        if (writer && writer->write_undecoded && !storing->open_spans.count &&
            !writer->write_undecoded(writer, slice->events + i, slice->count - i, &taken, error))
            return false;
        if ((i += taken) == slice->count)
            break;
        const struct event *event = slice->events[i];
        __builtin_prefetch(slice->events[i + PREFETCH_EVENTS]);
        if (UNLIKELY(event->class->frame_size >= decoding->capacity) &&
            !decoding_reserve(decoding, event->class->frame_size + 1))
            return fail_memory(error);
        if (UNLIKELY(!decoding_run(decoding, event, decoding->values, error))) {
            struct notice fault = notice_of_line(error, "an event that cannot be decoded");
            fault.stream = event->packet->stream;
            conversion->on_notice(conversion->context, &fault);
            if (!store_gap(conversion, storing, &fault, event->time_ns, error))
                return false;
            continue;
        }
        struct record record = {event->class,
                                event->packet->stream,
                                event->time_ns,
                                event->ticks,
                                PHASE_WHOLE,
                                event->packet->context,
                                decoding->values,
                                event->packet->process_instance,
                                event_is_folded(event) && !event_derivation(event)->nests};
        if (!storing_add(storing, &record, error))
            return false;
    }
    if (!slice->notice)
        return true;
    conversion->on_notice(conversion->context, slice->notice);
    return store_gap(conversion, storing, slice->notice, slice->notice_time_ns, error);
}

static bool store_events(const struct conversion *conversion, struct storing *storing,
                         struct spur_error *error)
{
    struct prefetch *prefetch = prefetch_open(conversion->selection, conversion->threads);
    struct decoding decoding = {0};
    const struct slice *slice;
    enum scan_status status = prefetch ? SCAN_BATCH : SCAN_FAILED;
    bool stored = true, is_empty = true;
    while (stored && status == SCAN_BATCH &&
           (status = prefetch_next(prefetch, &slice)) == SCAN_BATCH) {
        is_empty &= slice->count == 0;
        stored = conversion->should_stop()
                     ? fail(error, SPUR_EIO, "%s: stopped, and not written", conversion->path)
                     : store_slice(conversion, storing, slice, &decoding, error);
    }
    decoding_free(&decoding);
    prefetch_close(prefetch);
    return stored && (status == SCAN_END || fail_memory(error)) &&
           conversion->may_commit(conversion->context, &storing->output, is_empty, error) &&
           storing_finish(storing, error);
}

/* A copy would carry damage and oddities along, and say nothing of it, so the events are walked
 * first. */
static bool try_copy(const struct conversion *conversion, struct storing *storing, bool *copied,
                     struct spur_error *error)
{
    const struct inputs *inputs = conversion->selection->inputs;
    *copied = false;
    if (!storing->sink->copy || !selection_is_all(conversion->selection) || inputs->gaps.list.count)
        return true;
    for (size_t i = 0; i < inputs->traces.count; i++)
        if (inputs->traces.items[i]->classes_to_come)
            return true;
    struct notices notices = {0};
    struct tally tally;
    bool sound = tally_events(conversion->selection, conversion->threads, NULL, &tally, &notices) ||
                 fail_memory(error);
    bool is_clean = sound;
    for (size_t i = 0; i < notices.list.count; i++)
        is_clean &= notice_is_loss(&notices.list.items[i]);
    sound = sound && (!is_clean || (conversion->may_commit(conversion->context, &storing->output,
                                                           false, error) &&
                                    storing_copy(storing, copied, error)));
    for (size_t i = 0; i < notices.list.count && *copied; i++)
        conversion->on_notice(conversion->context, &notices.list.items[i]);
    notices_free(&notices);
    return sound;
}

bool conversion_run(const struct conversion *conversion, struct spur_error *error)
{
    const struct inputs *inputs = conversion->selection->inputs;
    struct notices warnings = {0};
    struct storing storing = {
        .request = {.name = conversion->path,
                    .traces = inputs->traces.items,
                    .trace_count = inputs->traces.count,
                    .class_index_count = inputs->class_index_count,
                    .seal = conversion->seal,
                    .notices = &warnings,
                    .should_stop = conversion->should_stop},
    };
    bool copied;
    bool stored = storing_open(&storing, conversion->format, conversion->terms, error) &&
                  try_copy(conversion, &storing, &copied, error) &&
                  (copied || store_events(conversion, &storing, error));
    storing_close(&storing);
    for (size_t i = 0; i < warnings.list.count && stored; i++)
        conversion->on_notice(conversion->context, &warnings.list.items[i]);
    notices_free(&warnings);
    return stored;
}
