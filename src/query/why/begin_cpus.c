#include "query/why/begin_cpus.h"

struct begin {
    struct span span;
    struct inquiry *inquiry;
};

struct reader {
    struct revisitor base;
    VECTOR(struct begin) begins;
};

/* A tracer that keeps its own trace beside the kernel's, as LTTng does, has it in the packet. */
static bool read_begin(struct revisitor *base, size_t index, const struct event *event,
                       unsigned worker)
{
    (void)worker;
    struct inquiry *inquiry = ((struct reader *)base)->begins.items[index].inquiry;
    struct place place = place_of_owner(event->class, OWNER_CPU);
    inquiry->cpu = place.in_packet ? number_told(place, event->packet, NULL) : NO_NUMBER_TOLD;
    /* A thread's own buffer has -1. */
    inquiry->has_cpu = inquiry->cpu >= 0;
    return true;
}

bool begin_cpus_read(struct inquiries *inquiries, struct revisitor revisitor)
{
    struct reader reader = {.base = revisitor};
    bool sound = true;
    reader.base.visit = read_begin;
    for (size_t i = 0; sound && i < inquiries->list.count; i++) {
        struct inquiry *inquiry = &inquiries->list.items[i];
        const struct trace *trace =
            revisitor.selection->inputs->streams.items[inquiry->span.stream]->trace;
        if (inquiry->is_thorough && trace->kernel && trace->kernel != trace)
            sound = VECTOR_PUSH(&reader.begins, (struct begin){inquiry->span, inquiry});
    }
    VECTOR_SORT(&reader.begins, spans_compare_places);
    sound = sound && (!reader.begins.count ||
                      spans_revisit(&reader.base, reader.begins.items, reader.begins.count,
                                    sizeof *reader.begins.items));
    VECTOR_FREE(&reader.begins);
    return sound;
}
