/*
 * The begins of open spans, kept for a trigger that needs their duration. It is tested at the end,
 * on the begin's fields, and the begin may have left the buffers by then.
 *
 * They are found by their numbers, in a small table that stays in the cache, or else in a large
 * one. A place is taken by swapping its key. Where both are full, the oldest span nearby is given
 * up and counted, so spans that never end do no lasting harm.
 *
 * All of this is safe in signal handlers, and keeps errno.
 */
#ifndef SPUR_TRACER_LINUX_TIMED_SPANS_H
#define SPUR_TRACER_LINUX_TIMED_SPANS_H

#include "tracer/linux/member.h"
#include "tracer/linux/rescue.h"

struct timed_span {
    const struct spur_site *site;
    uint64_t plan;
    uint32_t thread_id;
    struct rescue_origin origin;
    struct payload contexts;
    struct payload payload;
};

/* Copies all that the payloads point to. */
void spur_timed_span_keep(const struct attachment *attachment, uint32_t span_id,
                          const struct timed_span *span);

/* NULL if it was not kept. Release it afterwards. */
struct timed_span *spur_timed_span_take(const struct attachment *attachment, uint32_t span_id);
void spur_timed_span_release(struct timed_span *span);

#endif
