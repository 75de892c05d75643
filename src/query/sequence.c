#include "query/sequence.h"

#include "base/bits.h"
#include "model/place.h"

/* CTF gives it no role, so it is known by its name. */
static struct place place_of_sequence(const struct event_class *class)
{
    static const char *const names[] = {"sequence", "sequence_number", "seq_num", "seqnum", "seq"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct place place = place_of_name(
            class, 1 << SCOPE_COMMON_CONTEXT | 1 << SCOPE_SPECIFIC_CONTEXT, names[i], 0);
        if (place.type && place.type->kind == SPUR_KIND_UNSIGNED && place.type->size_bits <= 64)
            return place;
    }
    return (struct place){0};
}

bool stream_is_ordered_by_sequence(const struct stream *stream)
{
    const struct trace *trace = stream->trace;
    if (stream->clock || trace->stream_count < 2)
        return false;
    for (size_t i = 0; i < trace->class_count; i++)
        if (trace->classes[i]->stream_class_id == stream->class_id &&
            place_of_sequence(trace->classes[i]).type)
            return true;
    return false;
}

bool sequence_stamp(struct sequence *sequence, struct batch *batch)
{
    const struct event_class *class = NULL;
    struct place place = {0};
    for (struct event *event = batch->events; event < batch->events + batch->count; event++) {
        struct spur_error error = {0};
        if (event->class && event->class != class)
            place = place_of_sequence(class = event->class);
        /* Whoever shows an event that cannot be decoded reports it. */
        if (event->class && place.type &&
            decoding_run_as(&sequence->decoding, class, event, &error)) {
            uint64_t number = sequence->decoding.values[place.index].as.u64;
            unsigned size_bits = place.type->size_bits ? place.type->size_bits : 64;
            sequence->latest += (number - sequence->latest) & bit_mask(size_bits);
        }
        if (error.code == SPUR_ENOMEM)
            return false;
        event->ticks = sequence->latest;
    }
    return true;
}
