#include "query/conversion.h"

#include "model/decoding.h"
#include "model/derivation.h"
#include "model/meaning.h"
#include "query/added_context.h"
#include "query/merge.h"
#include "query/printing.h"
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

/* All threads prepare slices as far as the format allows, and one at a time stores them. */
struct converter {
    struct exporter exporter;
    const struct conversion *conversion;
    struct storing *storing;
    struct decoding decoding;
    struct notices *warnings;          /* of the preparers, each once */
    const struct notice *slice_notice; /* of the latest that was stored */
    bool has_events, has_cut;
    bool has_whole_spans; /* that were not folded */
    bool seeks_switch;    /* in an input that declares no classes, and has shown none yet */
    struct table seen_classes;
    int64_t latest_ns;
    int64_t limit_ns; /* of the last event that the limit lets through, or INT64_MAX */
};

/* Its page has for each event a size_t, and that many bytes for write_prepared. */
struct slice_preparer {
    struct printer printer;
    const struct storing *storing;
    struct preparer *preparer; /* or NULL, and then the page is empty */
    struct added_context *added;
    struct decoding decoding;
    struct notices warnings;
};

static ALWAYS_INLINE bool decode_record(struct decoding *decoding, const struct event *event,
                                        struct record *record, struct spur_error *error)
{
    if (UNLIKELY(event->class->frame_size >= decoding->capacity) &&
        !decoding_reserve(decoding, event->class->frame_size + 1))
        return fail_memory(error);
    const struct derivation *derivation = event_derivation(event);
    *record = (struct record){event->class,
                              event->packet->stream,
                              event->time_ns,
                              event->ticks,
                              PHASE_WHOLE,
                              event->packet->context,
                              decoding->values,
                              event->packet->process_instance,
                              derivation ? derivation->track : NULL,
                              event_is_folded(event) && !derivation->nests,
                              false};
    return decoding_run(decoding, event, decoding->values, error);
}

static bool prepare_slice(struct printer *printer, const struct slice *slice, struct buffer *page,
                          struct notices *faults)
{
    struct slice_preparer *own = (struct slice_preparer *)printer;
    size_t warned = own->warnings.list.count;
    for (size_t i = 0; own->preparer && i < slice->count; i++) {
        const struct event *event = slice->events[i];
        size_t size = 0, start = page->size + sizeof size;
        struct record record;
        __builtin_prefetch(slice->events[i + PREFETCH_EVENTS]);
        buffer_append(page, &size, sizeof size);
        if (page->failed)
            return false;
        /* Storing meets the same fault, and reports it in its place. */
        if (storing_splits(own->storing, event->class) ||
            !decode_record(&own->decoding, event, &record, NULL))
            continue;
        const struct record *fuller =
            added_context_apply(own->added, &record, slice->events_before + i);
        if (!fuller || !own->preparer->prepare(own->preparer, fuller, page))
            return false;
        size = page->size - start;
        memcpy(page->data + start - sizeof size, &size, sizeof size);
    }
    while (warned < own->warnings.list.count)
        notices_add(faults, &own->warnings.list.items[warned++]);
    return !own->warnings.failed;
}

static void close_preparer(struct printer *printer)
{
    struct slice_preparer *own = (struct slice_preparer *)printer;
    if (own->preparer)
        own->preparer->close(own->preparer);
    added_context_free(own->added);
    decoding_free(&own->decoding);
    notices_free(&own->warnings);
    free(own);
}

static struct printer *open_preparer(struct exporter *converter)
{
    const struct storing *storing = ((struct converter *)converter)->storing;
    const struct writer *writer = storing->writer;
    struct slice_preparer *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = (struct slice_preparer){{prepare_slice, close_preparer}, .storing = storing};
    if (!writer->open_preparer || added_context_needs_order(storing->sink, &storing->request) ||
        ((own->added = added_context_new(storing->sink, &storing->request)) &&
         (own->preparer = writer->open_preparer(writer, &own->warnings))))
        return &own->printer;
    close_preparer(&own->printer);
    return NULL;
}

static bool may_go_on(const struct conversion *conversion, struct spur_error *error)
{
    return !conversion->should_stop() ||
           fail(error, SPUR_EIO, "%s: stopped, and not written", conversion->path);
}

/* Where a limit will cut is not known yet. */
static bool passes_cut(const struct converter *converter, const struct record *record)
{
    const struct selection *selection = converter->conversion->selection;
    const struct spur_value *duration = frame_extra(record->frame, record->class->duration_end);
    return (selection->limit != NO_LIMIT ||
            (int128_t)record->time_ns + duration->as.u64 >
                selection_range(selection, record->stream->index).end_ns);
}

static bool store_event(struct converter *converter, const struct event *event,
                        struct spur_error *error)
{
    const struct conversion *conversion = converter->conversion;
    struct record record;
    if (LIKELY(decode_record(&converter->decoding, event, &record, error))) {
        if (storing_splits(converter->storing, event->class)) {
            converter->has_whole_spans |= !event_is_folded(event);
            record.passes_cut = event_is_folded(event) && passes_cut(converter, &record);
        }
        return storing_add(converter->storing, &record, error);
    }
    if (error->code == SPUR_ENOMEM)
        return false;
    struct notice fault = notice_of_line(error, "an event that cannot be decoded");
    fault.stream = event->packet->stream;
    conversion->on_notice(conversion->context, &fault);
    return store_gap(conversion, converter->storing, &fault, event->time_ns, error);
}

/*
 * A thread's state lasts until the last event, which must not be a span's end past the cut. Spans
 * that the input has whole may have been cut before, so there its own last event counts as one.
 */
static bool store_cuts(struct converter *converter, struct spur_error *error)
{
    const struct selection *selection = converter->conversion->selection;
    const struct inputs *inputs = selection->inputs;
    if (converter->has_cut)
        return true;
    converter->has_cut = true;
    for (size_t i = 0; i < inputs->traces.count; i++) {
        const struct trace *trace = inputs->traces.items[i];
        int64_t end_ns = streams_range(trace->streams, trace->stream_count).end_ns;
        bool has_switches =
            trace->has_switches || (trace->classes_to_come && !converter->seeks_switch);
        for (size_t j = 0; has_switches && j < trace->stream_count; j++) {
            const struct stream *stream = trace->streams[j];
            int64_t cut_ns =
                MIN(selection_range(selection, stream->index).end_ns, converter->limit_ns);
            if (converter->has_whole_spans && converter->latest_ns != SPUR_NO_TIME)
                cut_ns = MIN(cut_ns, converter->latest_ns);
            if (stream->clock && cut_ns != SPUR_NO_TIME &&
                (cut_ns < end_ns || end_ns == SPUR_NO_TIME || converter->has_whole_spans) &&
                !storing_add_cut(converter->storing, stream, cut_ns, error))
                return false;
        }
    }
    return true;
}

static void seek_switch(struct converter *converter, const struct slice *slice)
{
    for (size_t i = 0; i < slice->count && converter->seeks_switch; i++) {
        const struct event_class *class = slice->events[i]->class;
        void **seen = class->index == OWN_CLASS_INDEX
                          ? NULL
                          : table_slot_pair(&converter->seen_classes, class->index, 0);
        if (class->trace->classes_to_come && !(seen && *seen))
            converter->seeks_switch = !meaning_is_switch(meaning_of(class).kind);
        if (seen)
            *seen = converter;
    }
}

static bool store_slice(struct exporter *exporter, const struct slice *slice,
                        const struct buffer *page, struct buffer *out, struct spur_error *error)
{
    (void)out;
    struct converter *converter = (struct converter *)exporter;
    const struct conversion *conversion = converter->conversion;
    struct storing *storing = converter->storing;
    struct writer *writer = storing->writer;
    if (!may_go_on(conversion, error))
        return false;
    converter->has_events |= slice->count > 0;
    converter->slice_notice = slice->notice;
    seek_switch(converter, slice);
    if (slice->count)
        converter->latest_ns = slice->events[slice->count - 1]->time_ns;
    if (slice->count && slice->events_before + slice->count == conversion->selection->limit)
        converter->limit_ns = slice->events[slice->count - 1]->time_ns;
    for (size_t i = 0, at = 0; i < slice->count; i++) {
        size_t taken = 0, size = 0;
        if (writer->write_undecoded && !storing->open_spans.count &&
            !writer->write_undecoded(writer, slice->events + i, slice->count - i, &taken, error))
            return false;
        if ((i += taken) == slice->count)
            break;
        __builtin_prefetch(slice->events[i + PREFETCH_EVENTS]);
        if (page->size) {
            memcpy(&size, page->data + at, sizeof size);
            at += sizeof size + size;
        }
        storing->record_count = slice->events_before + i;
        if (!(size ? storing_add_prepared(storing, slice->events[i]->time_ns,
                                          page->data + at - size, size, error)
                   : store_event(converter, slice->events[i], error)))
            return false;
    }
    /* Damage may lie past the cut, and storing it ends the spans before it. */
    const struct stream *stream = slice->notice ? slice->notice->stream : NULL;
    if (stream &&
        slice->notice_time_ns > selection_range(conversion->selection, stream->index).end_ns &&
        !store_cuts(converter, error))
        return false;
    return !slice->notice ||
           store_gap(conversion, storing, slice->notice, slice->notice_time_ns, error);
}

static void catch_up(struct exporter *converter, unsigned worker)
{
    (void)worker;
    struct writer *writer = ((struct converter *)converter)->storing->writer;
    if (writer->catch_up)
        writer->catch_up(writer);
}

static void take_notice(void *context, const struct notice *notice)
{
    struct converter *converter = context;
    if (notice == converter->slice_notice)
        converter->conversion->on_notice(converter->conversion->context, notice);
    else
        notices_add_once(converter->warnings, notice);
}

static bool store_events(const struct conversion *conversion, struct storing *storing,
                         struct notices *warnings, struct spur_error *error)
{
    struct converter converter = {
        {.open_printer = open_preparer, .collect = store_slice, .catch_up = catch_up},
        conversion,
        storing,
        .warnings = warnings,
        .seeks_switch = inputs_have_late_classes(conversion->selection->inputs),
        .latest_ns = SPUR_NO_TIME,
        .limit_ns = INT64_MAX};
    struct print_job job = {conversion->selection, .threads = conversion->threads,
                            .on_notice = take_notice, .context = &converter,
                            .exporter = &converter.exporter};
    bool stored =
        storing_start(storing, error) && print_events(&job, error) && store_cuts(&converter, error);
    decoding_free(&converter.decoding);
    table_free(&converter.seen_classes);
    return stored && may_go_on(conversion, error) &&
           conversion->may_commit(conversion->context, &storing->output, !converter.has_events,
                                  error) &&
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
        if (inputs->traces.items[i]->is_formless)
            return true;
    struct notices notices = {0};
    struct tally tally;
    struct selection thorough = *conversion->selection;
    thorough.is_thorough = true;
    bool sound =
        tally_events(&thorough, conversion->threads, NULL, &tally, &notices) || fail_memory(error);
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
    /* Where slices end varies from run to run, so the preparers' warnings are kept apart. */
    struct notices warnings = {0}, of_writer = {0};
    struct storing storing = {
        .request = {.name = conversion->path,
                    .outlet = conversion->outlet,
                    .traces = inputs->traces.items,
                    .trace_count = inputs->traces.count,
                    .class_index_count = inputs->class_index_count,
                    .seal = conversion->seal,
                    .clocks_agree = conversion->clocks_agree,
                    .has_helpers = conversion->threads > 1,
                    .notices = &of_writer,
                    .should_stop = conversion->should_stop},
    };
    bool copied;
    bool stored = storing_open(&storing, conversion->format, conversion->terms, error) &&
                  try_copy(conversion, &storing, &copied, error) &&
                  (copied || store_events(conversion, &storing, &warnings, error));
    storing_close(&storing);
    for (size_t i = 0; i < of_writer.list.count; i++)
        notices_add_once(&warnings, &of_writer.list.items[i]);
    notices_free(&of_writer);
    for (size_t i = 0; i < warnings.list.count && stored; i++)
        conversion->on_notice(conversion->context, &warnings.list.items[i]);
    notices_free(&warnings);
    return stored;
}
