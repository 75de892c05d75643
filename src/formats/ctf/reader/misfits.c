#include <inttypes.h>

#include "formats/ctf/reader/lookahead.h"

enum {
    SIGHT_BYTES = 64 << 10,
    NEAR_SIGHT_BYTES = 2 << 10,
    MOST_MISSING_BYTES = 256,
    /* The bytes after such an event may pass for a few more before the fault shows. */
    MOST_SUSPECTS = 4,
    MOST_NESTED = 3, /* other misfits that one trial may have to find on its way */
    RECURRENCES = 2,
    WIDEST_GAPS = 16,
    EVENTS_TO_CONFIRM = 3,
    EVENTS_FOR_ONE_CASE = 256,
    MOST_SKIPPED_SEARCHES = 255,
    MOST_REREAD_CLASSES = 32,
    FEWEST_REREAD = 16,
    NEEDLESS_SHARE = 4, /* of its cases, in which the declaration may fit by chance */
};

/* The latest events, the last one first. */
struct suspects {
    struct step items[MOST_SUSPECTS];
    bool
        was_sound[MOST_SUSPECTS]; /* its class, earlier in the packet; so one case proves nothing */
    unsigned count;
};

struct verdict {
    struct misfit misfit;
    unsigned suspect;
    struct step passed;
};

/* A string can make up for bytes before it, and such a case says nothing. */
static bool ends_as_declared(struct lookahead *ahead, struct step step, uint64_t end)
{
    return lookahead_body_as(ahead, &step, NULL) == STEP_WHOLE && step.end == end;
}

/* Whether a header follows the event, with a time in its place. */
static bool has_next_in_place(struct lookahead *ahead, struct step step, uint64_t next_ticks)
{
    uint64_t ticks = step.ticks;
    enum stepping stepping = lookahead_header(ahead, &step);
    return (stepping == STEP_WHOLE ||
            (stepping == STEP_UNKNOWN_ID && step.mask > NARROWEST_JUDGED_MASK)) &&
           step.ticks >= ticks && step.ticks <= next_ticks;
}

static bool fits_as_declared(struct lookahead *ahead, struct step step, uint64_t end,
                             uint64_t next_ticks)
{
    if (lookahead_body_as(ahead, &step, NULL) != STEP_WHOLE || step.end == end)
        return false;
    if (has_next_in_place(ahead, step, next_ticks))
        return true;
    while (step.end < end && lookahead_next(ahead, &step) == STEP_WHOLE)
        continue;
    return step.end == end && step.mask > NARROWEST_JUDGED_MASK;
}

/* Events lie close together, so a leap over some of them often lands on another. */
static bool passes_over_events(struct lookahead *ahead, struct step own, uint64_t end,
                               uint64_t next_ticks)
{
    if (ahead->s->stream->class->stamp_mask <= NARROWEST_JUDGED_MASK)
        return false;
    for (uint64_t at = own.body; at < end; at += 8) {
        struct step step = {.end = at, .ticks = own.ticks};
        if (lookahead_header(ahead, &step) != STEP_WHOLE || step.body > end)
            continue;
        uint64_t ticks = step.ticks;
        if (ticks >= own.ticks && ticks <= next_ticks &&
            is_soon_after(ticks - own.ticks, step.mask))
            return true;
        /* With no packet to bound it, its own time may be noise; then only two in a row show. */
        if (!packet_end_is_sound(&ahead->s->packet.head.marks) &&
            lookahead_body_as(ahead, &step, NULL) == STEP_WHOLE &&
            lookahead_header(ahead, &step) == STEP_WHOLE && step.body <= end &&
            step.ticks > ticks && is_soon_after(step.ticks - ticks, step.mask))
            return true;
    }
    return false;
}

static bool is_needless(struct lookahead *ahead, struct step step, uint64_t end,
                        uint64_t next_ticks)
{
    return fits_as_declared(ahead, step, end, next_ticks) ||
           passes_over_events(ahead, step, end, next_ticks);
}

/* Passes an event by its misfit, and gives the ticks to the next. False if none can follow it so.
 */
static bool pass_misfit(struct lookahead *ahead, struct step *step, const struct misfit *misfit,
                        uint64_t *gap)
{
    struct step before = *step;
    if (lookahead_body_as(ahead, step, misfit) != STEP_WHOLE)
        return false;
    struct step next = *step;
    enum stepping stepping = lookahead_header(ahead, &next);
    *gap = next.ticks - step->ticks;
    if (stepping == STEP_PACKET_END)
        return !is_needless(ahead, before, step->end, ahead->s->highest_ticks);
    return stepping == STEP_WHOLE && *gap <= next.mask / 2 &&
           lookahead_is_in_time(ahead, step->ticks, next.ticks) &&
           !is_needless(ahead, before, step->end, next.ticks);
}

struct terms {
    bool may_be_alone;    /* one case is proof if the packet then decodes to its end */
    unsigned most_others; /* misfits that the trial may assume on its way */
};

static bool search(struct lookahead *ahead, const struct suspects *suspects, struct terms terms,
                   struct verdict *verdict);

static void add_suspect(struct suspects *suspects, struct step step)
{
    memmove(suspects->items + 1, suspects->items, (MOST_SUSPECTS - 1) * sizeof step);
    suspects->items[0] = step;
    suspects->count = MIN(suspects->count + 1, MOST_SUSPECTS);
}

/* Reads on with the latest misfit in force, and gives the widest gap between other events. */
static bool holds_up(struct lookahead *ahead, struct step step, struct terms terms,
                     uint64_t *widest_gap)
{
    const struct misfit *misfit = &ahead->misfits.items[ahead->misfits.count - 1];
    struct suspects others = {0};
    unsigned recurrences = 0, count = 0;
    enum stepping stepping;
    for (*widest_gap = 0;; count++) {
        uint64_t before_ticks = step.ticks, gap;
        if ((stepping = lookahead_header(ahead, &step)) != STEP_WHOLE)
            break;
        if (!lookahead_is_in_time(ahead, before_ticks, step.ticks)) {
            stepping = STEP_FAULT;
            break;
        }
        if (count && (!terms.most_others || recurrences))
            *widest_gap = MAX(*widest_gap, step.ticks - before_ticks);
        struct step header = step;
        if (step.event != misfit->event) {
            if ((stepping = lookahead_body(ahead, &step)) != STEP_WHOLE)
                break;
            if (!misfits_find(&ahead->misfits, step.event) && !step.event->is_doubtful)
                add_suspect(&others, header);
            continue;
        }
        if (!pass_misfit(ahead, &step, misfit, &gap))
            return false;
        others.count = 0;
        recurrences += !ends_as_declared(ahead, header, step.end);
        if (recurrences >= RECURRENCES && lookahead_goes_on(ahead, step, EVENTS_TO_CONFIRM))
            return true;
    }
    if (stepping == STEP_PACKET_END || stepping == STEP_CUT)
        return recurrences || (terms.may_be_alone && stepping == STEP_PACKET_END);
    if (stepping == STEP_OUT_OF_SIGHT)
        return ahead->steps_left &&
               (recurrences || (terms.may_be_alone && count >= EVENTS_FOR_ONE_CASE));
    struct verdict other;
    return recurrences >= RECURRENCES ||
           (terms.most_others &&
            search(ahead, &others, (struct terms){terms.may_be_alone, terms.most_others - 1},
                   &other));
}

/* Each in turn, so that the first to hold up passes over the least. */
static bool make_candidate(unsigned number, struct misfit *misfit)
{
    static const struct {
        enum misfit_form form;
        int first;
        unsigned count;
    } ranges[] = {{MISFIT_BYTES_AFTER, -MOST_SURPLUS_BYTES, MOST_SURPLUS_BYTES},
                  {MISFIT_BYTES_AFTER, 1, MOST_MISSING_BYTES},
                  {MISFIT_STRING_AFTER, 0, 1},
                  {MISFIT_BYTES_BEFORE, 1, MOST_SURPLUS_BYTES},
                  {MISFIT_STRING_WITHIN, 0, MOST_SURPLUS_BYTES}};
    for (size_t i = 0; i < COUNT_OF(ranges); number -= ranges[i++].count)
        if (number < ranges[i].count) {
            misfit->form = ranges[i].form;
            misfit->bytes = ranges[i].first + (int)number;
            return true;
        }
    return false;
}

/* Fields may pass for a run of headers, but their times do not follow on from the true ones. */
static bool follows_soon(const struct ctf_scanner *s, uint64_t gap, uint64_t widest_gap)
{
    return packet_end_is_sound(&s->packet.head.marks) || gap / WIDEST_GAPS <= widest_gap ||
           is_soon_after(gap, s->stream->class->stamp_mask);
}

static bool search(struct lookahead *ahead, const struct suspects *suspects, struct terms terms,
                   struct verdict *verdict)
{
    if (ahead->misfits.count == MOST_MISFITS)
        return false;
    bool is_found = false;
    struct misfit *tried = &ahead->misfits.items[ahead->misfits.count++];
    for (unsigned i = 0; i < suspects->count && !is_found; i++) {
        struct terms own = {terms.may_be_alone && !suspects->was_sound[i], terms.most_others};
        tried->event = suspects->items[i].event;
        for (unsigned number = 0;
             !is_found && !tried->event->reads_header && make_candidate(number, tried); number++) {
            struct step step = suspects->items[i];
            uint64_t gap, widest_gap;
            is_found = pass_misfit(ahead, &step, tried, &gap) &&
                       !ends_as_declared(ahead, suspects->items[i], step.end) &&
                       holds_up(ahead, step, own, &widest_gap) &&
                       follows_soon(ahead->s, gap, widest_gap);
            *verdict = (struct verdict){*tried, i, step};
        }
    }
    ahead->misfits.count--;
    return is_found;
}

/* With enough misfits anything fits, so the fewest are tried first, and several only where times
 * can refute them. */
static bool find_fewest(struct lookahead *ahead, const struct suspects *suspects, bool may_be_alone,
                        struct verdict *verdict)
{
    unsigned most = ahead->s->stream->class->stamp_mask > NARROWEST_JUDGED_MASK ? MOST_NESTED : 0;
    for (unsigned others = 0; others <= most; others++)
        if (search(ahead, suspects, (struct terms){may_be_alone, others}, verdict))
            return true;
    return false;
}

/*
 * The bytes that a declaration lacks may pass for events, or shift the reading to where all later
 * bytes do. The fault then shows long after its cause. But a misfit holds for every event of its
 * class, so each class is also tried from its first event that can still be taken back.
 */

struct rereading {
    unsigned events;
    unsigned still; /* those at the time of the one before, as zeros would be */
    unsigned cases;
    unsigned needless_cases;
    uint64_t widest_gap;
};

static bool reread(struct lookahead *ahead, struct step step, const struct misfit *misfit,
                   struct rereading *found)
{
    const struct ctf_scanner *s = ahead->s;
    enum stepping stepping = STEP_WHOLE;
    for (*found = (struct rereading){0}; stepping == STEP_WHOLE; found->events++) {
        struct step declared = step;
        bool is_case = step.event == misfit->event;
        stepping = is_case ? lookahead_body_as(ahead, &step, misfit) : lookahead_body(ahead, &step);
        uint64_t before_ticks = step.ticks;
        if (stepping != STEP_WHOLE || (stepping = lookahead_header(ahead, &step)) != STEP_WHOLE)
            break;
        uint64_t gap = step.ticks - before_ticks;
        if (!lookahead_is_in_time(ahead, before_ticks, step.ticks) ||
            (gap > step.mask / 2 && !packet_end_is_sound(&s->packet.head.marks)))
            return false;
        found->still += !gap;
        found->widest_gap = MAX(found->widest_gap, gap);
        found->cases += is_case;
        found->needless_cases +=
            is_case && (passes_over_events(ahead, declared, step.end, step.ticks) ||
                        (lookahead_body_as(ahead, &declared, NULL) == STEP_WHOLE &&
                         has_next_in_place(ahead, declared, step.ticks)));
        if (found->needless_cases > 1 + found->cases / NEEDLESS_SHARE)
            return false;
    }
    bool ends_packet = stepping == STEP_PACKET_END && !s->packet.head.is_unsized;
    /* Nothing else judges the narrowest timestamps, and each false event adds a wrap to them. */
    bool one_is_proof = ends_packet && packet_end_is_sound(&s->packet.head.marks) &&
                        s->stream->class->stamp_mask == NARROWEST_JUDGED_MASK;
    return stepping < STEP_UNKNOWN_ID && ahead->steps_left &&
           found->cases >= found->needless_cases + (one_is_proof ? 1 : RECURRENCES) &&
           (ends_packet || found->events >= FEWEST_REREAD) && found->still < found->events / 2;
}

/* Of the misfits that let all in sight decode, it takes the one with the closest times. */
static bool find_by_rereading(struct lookahead *ahead, const struct step *firsts, unsigned count,
                              struct verdict *verdict)
{
    uint64_t least_gap = UINT64_MAX;
    for (unsigned i = 0; i < count && ahead->misfits.count < MOST_MISFITS; i++) {
        struct misfit tried = {.event = firsts[i].event};
        for (unsigned number = 0; !tried.event->reads_header && make_candidate(number, &tried);
             number++) {
            struct rereading found;
            if (!reread(ahead, firsts[i], &tried, &found) || found.widest_gap >= least_gap)
                continue;
            least_gap = found.widest_gap;
            *verdict = (struct verdict){tried, i, firsts[i]};
            lookahead_body_as(ahead, &verdict->passed, &tried);
        }
    }
    return least_gap != UINT64_MAX;
}

static void keep(struct misfits *misfits, struct misfit misfit)
{
    const struct misfit *old = misfits_find(misfits, misfit.event);
    misfits->items[old ? old - misfits->items : misfits->count++] = misfit;
}

static enum progress leave_out(struct ctf_scanner *s, const struct step *passed)
{
    const struct misfit *misfit = misfits_find(&s->misfits, passed->event);
    const struct event_class *class = &passed->event->class;
    const char *name = class->name ? class->name : "with no name";
    s->ticks = passed->ticks;
    if (!misfit)
        scanner_report_event(s, "a doubtful ID", SPUR_EINVALID,
                             "left out an event of ID %" PRIu64
                             ", which the metadata declares in more than one way",
                             class->id);
    else if (misfit->form > MISFIT_BYTES_BEFORE)
        scanner_report_event(s, "a misfit", SPUR_EINVALID,
                             "left out an event %s, whose declaration seems to lack a string",
                             name);
    else
        scanner_report_event(s, "a misfit", SPUR_EINVALID,
                             "left out an event %s, which has %d byte%s %s than its declaration; "
                             "that seems to %s",
                             name, abs(misfit->bytes), abs(misfit->bytes) == 1 ? "" : "s",
                             misfit->bytes > 0 ? "more" : "fewer",
                             misfit->bytes > 0 ? "lack a field" : "have a field too many");
    s->tally.misfit_events += misfit != NULL;
    s->tally.misfit_classes = MAX(s->tally.misfit_classes, s->misfits.count);
    return scanner_resume_at(s, passed->end);
}

static struct step step_of(const struct event *event)
{
    return (struct step){.ticks = event->ticks,
                         .body = event->position,
                         .event = (const struct event_program *)event->class};
}

static bool was_sound_before(const struct ctf_scanner *s, const struct event_class *class,
                             uint32_t end)
{
    for (uint32_t i = s->first_item; i < end; i++)
        if (s->batch->events[i].class == class)
            return true;
    return false;
}

/* A length that is read from the wrong place makes the fault show in the event itself. */
static bool blame_present(struct lookahead *ahead, bool may_be_alone, struct verdict *verdict)
{
    const struct ctf_scanner *s = ahead->s;
    struct step header = {.end = s->position, .ticks = s->ticks};
    if (lookahead_header(ahead, &header) != STEP_WHOLE || header.event->is_doubtful ||
        header.mask <= NARROWEST_JUDGED_MASK ||
        !lookahead_is_in_time(ahead, s->ticks, header.ticks))
        return false;
    struct step step = header;
    struct suspects own = {
        .was_sound = {was_sound_before(s, &header.event->class, s->batch->count)}};
    add_suspect(&own, header);
    return lookahead_body(ahead, &step) != STEP_WHOLE &&
           search(ahead, &own, (struct terms){may_be_alone, 0}, verdict);
}

/* Where faults are many and have another cause, searching at each would be slow. */
static bool is_worth_searching(struct ctf_scanner *s)
{
    unsigned number = s->unexplained_count++;
    return !s->stream->is_literal && !s->damage && !has_bitmaps(s) &&
           (number <= 2 * MOST_SUSPECTS || !(number & (number - 1) & MOST_SKIPPED_SEARCHES));
}

static enum progress accept(struct ctf_scanner *s, const struct verdict *verdict)
{
    s->unexplained_count = 0;
    keep(&s->misfits, verdict->misfit);
    s->position = verdict->passed.body;
    return leave_out(s, &verdict->passed);
}

/* True if it is the first of its class. */
static bool add_if_first(struct step *firsts, unsigned *count, struct step step)
{
    for (unsigned i = 0; i < *count; i++)
        if (firsts[i].event == step.event)
            return false;
    firsts[(*count)++] = step;
    return true;
}

static bool explain_by_rereading(struct ctf_scanner *s, enum progress *progress)
{
    struct batch *batch = s->batch;
    struct step firsts[MOST_REREAD_CLASSES];
    uint32_t places[MOST_REREAD_CLASSES], at = batch->count;
    unsigned count = 0;
    while (at > s->first_item && batch->events[at - 1].class)
        at--;
    for (; at < batch->count && count < MOST_REREAD_CLASSES; at++)
        if (add_if_first(firsts, &count, step_of(&batch->events[at])))
            places[count - 1] = at;
    if (!count || s->stream->class->stamp_mask < NARROWEST_JUDGED_MASK)
        return false;
    struct lookahead ahead =
        lookahead_open(s, firsts->body, (s->position - firsts->body) / 8 + SIGHT_BYTES);
    struct verdict verdict;
    bool is_found = find_by_rereading(&ahead, firsts, count, &verdict);
    lookahead_close(&ahead);
    if (is_found) {
        batch->count = places[verdict.suspect];
        *progress = accept(s, &verdict);
    }
    return is_found;
}

bool misfits_explain_time(struct ctf_scanner *s, enum progress *progress)
{
    return !s->stream->program->schema->crcs_at && is_worth_searching(s) &&
           explain_by_rereading(s, progress);
}

bool misfits_explain(struct ctf_scanner *s, enum progress *progress)
{
    if (!is_worth_searching(s))
        return false;
    if (explain_by_rereading(s, progress))
        return true;
    struct batch *batch = s->batch;
    struct suspects suspects = {0};
    uint32_t at = batch->count;
    for (; suspects.count < MOST_SUSPECTS && at > s->first_item && batch->events[at - 1].class;
         at--)
        suspects.items[suspects.count++] = step_of(&batch->events[at - 1]);
    if (suspects.count < MOST_SUSPECTS && at == s->first_item && s->latest.class)
        suspects.items[suspects.count++] = step_of(&s->latest);
    struct lookahead ahead = lookahead_open(
        s, suspects.count ? suspects.items[suspects.count - 1].body : s->position, SIGHT_BYTES);
    struct verdict verdict;
    for (uint32_t i = 0; i < batch->count - at; i++)
        suspects.was_sound[i] =
            was_sound_before(s, &suspects.items[i].event->class, batch->count - 1 - i);
    bool may_be_alone = !s->packet.head.is_unsized && s->stream->class->stamp_mask;
    bool is_present = blame_present(&ahead, may_be_alone, &verdict);
    bool is_found = is_present || find_fewest(&ahead, &suspects, may_be_alone, &verdict);
    lookahead_close(&ahead);
    if (!is_found)
        return false;
    if (!is_present)
        batch->count -= MIN(verdict.suspect + 1, batch->count - at);
    *progress = accept(s, &verdict);
    return true;
}

bool misfits_explain_start(struct ctf_scanner *s)
{
    struct lookahead ahead = lookahead_open(s, 0, SIGHT_BYTES);
    struct suspects suspects = {0};
    struct step step = {0}, firsts[MOST_SUSPECTS];
    unsigned count = 0;
    while (suspects.count < MOST_SUSPECTS && lookahead_header(&ahead, &step) == STEP_WHOLE) {
        add_suspect(&suspects, step);
        add_if_first(firsts, &count, step);
        if (lookahead_body(&ahead, &step) != STEP_WHOLE)
            break;
    }
    struct verdict verdict;
    bool is_found = find_by_rereading(&ahead, firsts, count, &verdict);
    if (is_found)
        keep(&s->misfits, verdict.misfit);
    is_found = is_found || search(&ahead, &suspects, (struct terms){0}, &verdict);
    lookahead_close(&ahead);
    return is_found;
}

bool misfits_meet(struct ctf_scanner *s, enum progress *progress)
{
    struct step header = {.end = s->position, .ticks = s->ticks}, step;
    struct lookahead ahead = lookahead_open(s, s->position, NEAR_SIGHT_BYTES);
    enum stepping stepping = lookahead_header(&ahead, &header);
    bool is_in_time = lookahead_is_in_time(&ahead, s->ticks, header.ticks);
    step = header;
    stepping = stepping == STEP_WHOLE ? lookahead_body(&ahead, &step) : stepping;
    bool goes_on = stepping == STEP_WHOLE && lookahead_goes_on(&ahead, step, 1);
    lookahead_close(&ahead);
    if (!goes_on && header.event && is_in_time) {
        /* The event is long, or the misfit held for its earlier cases only by chance. */
        struct verdict verdict;
        struct suspects own = {0};
        add_suspect(&own, header);
        ahead = lookahead_open(s, s->position, SIGHT_BYTES);
        step = header;
        stepping = lookahead_body(&ahead, &step);
        if (!header.event->is_doubtful &&
            (stepping != STEP_WHOLE || !lookahead_goes_on(&ahead, step, 1)) &&
            find_fewest(&ahead, &own, true, &verdict)) {
            keep(&s->misfits, verdict.misfit);
            step = verdict.passed;
            stepping = STEP_WHOLE;
        }
        lookahead_close(&ahead);
    }
    if (stepping != STEP_WHOLE || !is_in_time)
        return false;
    *progress = leave_out(s, &step);
    return true;
}
