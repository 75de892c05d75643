/*
 * A capture of a stream with no packets may start in the middle of an event. Those bytes often
 * decode, with a time that is noise, and then all later times would count from it.
 */
#include <inttypes.h>

#include "formats/ctf/reader/lookahead.h"

enum {
    SIGHT_BYTES = 16 << 10,
    FURTHEST_START_BYTES = 1 << 10,
    ROW_EVENTS = 12,
    SHORTEST_ROW = 4,
    OUTLYING_GAPS = 16,
    CLOSE_SHARE = 1024, /* of a wrap: noise is seldom so near to the next time */
};

struct row {
    struct step steps[ROW_EVENTS];
    unsigned count;
    bool is_sound;
};

static struct row read_row(struct lookahead *ahead, uint64_t start_bits, unsigned most)
{
    struct row row = {0};
    struct step step = {.end = start_bits};
    enum stepping stepping = STEP_WHOLE;
    while (row.count < most && (stepping = lookahead_next(ahead, &step)) == STEP_WHOLE)
        row.steps[row.count++] = step;
    row.is_sound = stepping < STEP_UNKNOWN_ID;
    return row;
}

static uint64_t gap_after(const struct row *row, unsigned index)
{
    return row->steps[index + 1].ticks - row->steps[index].ticks;
}

/* Among the later half, which any false events at the start do not reach. */
static uint64_t widest_gap(const struct row *row)
{
    uint64_t widest = 0;
    for (unsigned i = row->count / 2; i + 1 < row->count; i++)
        widest = MAX(widest, gap_after(row, i));
    return widest;
}

static bool is_close(const struct step *earlier, const struct step *later, uint64_t widest)
{
    uint64_t gap = (later->ticks - earlier->ticks) & later->mask;
    return gap <= MIN(later->mask, UINT64_C(1) << 40) / 2 && gap / OUTLYING_GAPS <= widest;
}

static bool starts_well(const struct row *row)
{
    uint64_t widest = widest_gap(row);
    bool is_good =
        row->is_sound && row->count >= SHORTEST_ROW && widest && widest <= row->steps->mask / 2;
    return is_good && is_close(row->steps, row->steps + 1, widest) &&
           gap_after(row, 0) + gap_after(row, 1);
}

static bool has_boundary(const struct row *row, uint64_t position)
{
    for (unsigned i = 0; i < row->count; i++)
        if (row->steps[i].end == position)
            return true;
    return false;
}

/* Whether events from the first byte are true ones, with some other fault after them. */
static bool leads_up_to(const struct row *plain, uint64_t start_bits, const struct row *row)
{
    if (!plain->count || start_bits < plain->steps->end)
        return false;
    /* The fields of one or two may pass for times, so those must fit closely. */
    struct suspect times[ROW_EVENTS];
    for (unsigned i = 0; i < row->count; i++)
        times[i].ticks = row->steps[i].ticks;
    return is_close(plain->steps, row->steps,
                    plain->count > 2 ? widest_gap(row) : resync_usual_gap(times, row->count));
}

/* A field that counts the events passes for a time that grows by the same power of two. */
static uint64_t doubt_of(const struct row *row)
{
    uint64_t gap = gap_after(row, 0);
    bool is_count = !(gap & (gap - 1));
    for (unsigned i = 1; is_count && i + 1 < row->count; i++)
        is_count = gap_after(row, i) == gap;
    return is_count ? UINT64_MAX : widest_gap(row);
}

/* Events of one size may also decode some bytes early, with times that are 256 times as far apart
 * for each byte. So of the starts within one event, that with the closest times is the true one. */
static uint64_t choose_start(struct lookahead *ahead, uint64_t first_bits, const struct row *first)
{
    uint64_t best = first_bits, least_doubt = doubt_of(first);
    uint64_t end = MIN(first->steps->end, 8 * FURTHEST_START_BYTES);
    for (uint64_t start = first_bits + 8; start < end; start += 8) {
        struct row row = read_row(ahead, start, ROW_EVENTS);
        if (row.count == ROW_EVENTS && starts_well(&row) &&
            doubt_of(&row) < least_doubt / OUTLYING_GAPS) {
            best = start;
            least_doubt = doubt_of(&row);
        }
    }
    return best;
}

/* 0 unless the row is whole, and its events have one size. */
static uint64_t common_bits(const struct row *row, uint64_t start_bits)
{
    uint64_t size = row->steps->end - start_bits;
    for (unsigned i = 1; i < row->count; i++)
        if (row->steps[i].end - row->steps[i - 1].end != size)
            return 0;
    return row->count == ROW_EVENTS ? size : 0;
}

/* How a reading of events of one size fares. */
struct course {
    uint64_t end_bits;
    bool ends_well; /* with the file's last byte, or at an event of another size */
    bool has_several_classes;
};

static struct course follow(struct ctf_scanner *s, uint64_t start_bits, uint64_t size_bits)
{
    struct lookahead ahead = lookahead_open(s, 0, FURTHEST_LOOK_BYTES);
    struct course course = {.end_bits = start_bits};
    struct step step = {.end = start_bits}, before = step;
    enum stepping stepping;
    for (; (stepping = lookahead_next(&ahead, &step)) == STEP_WHOLE; before = step) {
        if (step.end - before.end != size_bits) {
            course.ends_well = lookahead_goes_on(&ahead, step, ROW_EVENTS);
            break;
        }
        course.has_several_classes |= before.event && before.event != step.event;
        course.end_bits = step.end;
    }
    lookahead_close(&ahead);
    course.ends_well |= stepping != STEP_WHOLE && stepping < STEP_UNKNOWN_ID &&
                        (s->packet.head.content_bits - start_bits) % size_bits == 0;
    return course;
}

/* Two starts that are less than a timestamp apart read the same field, be it a count or a time. */
static bool has_closer_times(const struct row *row, const struct row *other, uint64_t apart_bits)
{
    if (!starts_well(row))
        return false;
    if (!starts_well(other))
        return true;
    return apart_bits < (uint64_t)__builtin_popcountll(row->steps->mask) - 8
               ? widest_gap(row) < widest_gap(other) / OUTLYING_GAPS
               : doubt_of(row) < doubt_of(other) / OUTLYING_GAPS;
}

/*
 * Events of one size may decode from a wrong byte to the end, where zeros pass for an ID. A start
 * within the first of them is the true one if its times are closer, or else if it alone ends with
 * the file and has several classes. A stream that ends well from its first byte is never doubted.
 */
static uint64_t find_rival_start(struct lookahead *ahead)
{
    struct row best = read_row(ahead, 0, ROW_EVENTS);
    uint64_t size = common_bits(&best, 0), best_start = 0, whole_start;
    if (!size || size % 8 || size > 8 * FURTHEST_START_BYTES)
        return 0;
    for (uint64_t start = 8; best.steps->mask > NARROWEST_JUDGED_MASK && start < size; start += 8) {
        struct row row = read_row(ahead, start, ROW_EVENTS);
        if (common_bits(&row, start) == size && has_closer_times(&row, &best, start - best_start)) {
            best = row;
            best_start = start;
        }
    }
    whole_start = ahead->s->packet.head.content_bits % size;
    uint64_t start = best.steps->mask > NARROWEST_JUDGED_MASK ? best_start : whole_start;
    struct row row = read_row(ahead, start, ROW_EVENTS);
    if (!start || common_bits(&row, start) != size)
        return 0;
    struct course plain = follow(ahead->s, 0, size), rival = follow(ahead->s, start, size);
    bool is_better = best_start ? rival.end_bits + size >= plain.end_bits
                                : rival.ends_well && rival.has_several_classes;
    return is_better && !plain.ends_well && !plain.has_several_classes ? start : 0;
}

static uint64_t find_start(struct lookahead *ahead)
{
    struct row plain = read_row(ahead, 0, SHORTEST_ROW);
    if (plain.count == SHORTEST_ROW && gap_after(&plain, 0) &&
        gap_after(&plain, 0) <= MIN(plain.steps->mask, UINT32_MAX) / CLOSE_SHARE)
        return 0;
    plain = read_row(ahead, 0, ROW_EVENTS);
    if (plain.is_sound && plain.count &&
        (plain.count < SHORTEST_ROW || is_close(plain.steps, plain.steps + 1, widest_gap(&plain))))
        return 0;
    for (uint64_t start = 8; start <= 8 * FURTHEST_START_BYTES; start += 8) {
        struct row row = read_row(ahead, start, ROW_EVENTS);
        if (!starts_well(&row))
            continue;
        if (leads_up_to(&plain, start, &row))
            return 0;
        /* A first event that is only followed by a pause has no rival for its bytes. */
        bool has_rival =
            !has_boundary(&plain, start) && has_boundary(&plain, row.steps[SHORTEST_ROW - 1].end);
        bool goes_back = plain.count > 1 && is_ages_after(plain.steps->ticks, row.steps->ticks,
                                                          ahead->s->stream->stream.clock);
        return !plain.is_sound || !plain.count || has_rival || goes_back
                   ? choose_start(ahead, start, &row)
                   : 0;
    }
    return 0;
}

enum progress first_event_find(struct ctf_scanner *s)
{
    struct lookahead ahead = lookahead_open(s, 0, SIGHT_BYTES);
    uint64_t start = find_rival_start(&ahead);
    bool has_times = s->stream->class->stamp_mask > NARROWEST_JUDGED_MASK;
    start = start || !has_times ? start : find_start(&ahead);
    lookahead_close(&ahead);
    if (!start || (has_times && misfits_explain_start(s)))
        return GO_ON;
    scanner_report_event(s, "a start within an event", SPUR_EINVALID,
                         "the stream does not start with a whole event; skipped from byte %" PRIu64
                         " to byte %" PRIu64 ", where events decode, which is a guess",
                         s->offset, s->offset + start / 8);
    return scanner_resume_at(s, start);
}
