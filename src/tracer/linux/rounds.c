#include "tracer/linux/rounds.h"

#include "tracer/linux/drain.h"
#include "tracer/linux/feeder.h"

enum {
    ROUND_NS = 25 * MILLISECOND_NS,
    MARK_LAG_NS = 60 * MILLISECOND_NS,
    /* By the round after this, the mark has passed the last event. */
    QUIET_NS = 75 * MILLISECOND_NS,
};

int64_t spur_rounds_keep(struct recorder *recorder)
{
    struct session_header *header = recorder->session.header;
    struct transcript *transcript = &recorder->transcript;
    struct rounds *rounds = &recorder->rounds;
    int64_t now_ns = spur_clock_now_ns();
    if (rounds->next_ns ? now_ns < rounds->next_ns : header->awaits_event && rounds->news_ns)
        return rounds->next_ns;

    bool was_awaiting = header->awaits_event;
    bool took_all = spur_drain_rings(recorder, DRAIN_SO_FAR);
    const struct feeder *feeder = recorder->feeder;
    took_all &= !feeder || now_ns - feeder->fed_ns < ROUND_NS;
    /* The events of flight buffers come only at the end, so then there is no telling. */
    if (took_all && !spur_settings_have_flight(&recorder->session.settings))
        spur_output_mark(&transcript->output, now_ns - MARK_LAG_NS);

    uint64_t count = transcript->event_count + transcript->lost_count;
    if (!took_all || !rounds->next_ns || count != rounds->event_count)
        rounds->news_ns = spur_clock_now_ns();
    rounds->event_count = count;
    bool is_quiet = now_ns - rounds->news_ns >= QUIET_NS;
    if (is_quiet && was_awaiting)
        return rounds->next_ns = header->awaits_event ? 0 : now_ns + ROUND_NS;
    header->awaits_event = is_quiet;
    /* From now, so that a whole round lies between setting the flag and trusting it. */
    return rounds->next_ns = (is_quiet ? spur_clock_now_ns() : now_ns) + ROUND_NS;
}
