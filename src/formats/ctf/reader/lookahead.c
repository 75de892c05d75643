#include "formats/ctf/reader/lookahead.h"

#include "base/bits.h"
#include "formats/ctf/decoder/missing.h"
#include "model/limits.h"

enum {
    /* Trials of one place multiply, so the work is bounded as a whole. */
    STEPS_A_BYTE = 4,
    EVENTS_TO_CHOOSE_BY = 3,
    LONGEST_HEADER_BYTES = 64,
};

struct lookahead lookahead_open(struct ctf_scanner *s, uint64_t from_bits, size_t most_bytes)
{
    uint64_t content_bits = s->packet.head.content_bits, first = from_bits / 8;
    size_t size = (size_t)MIN((MAX(content_bits, from_bits) + 7) / 8 - first, (uint64_t)most_bytes);
    struct lookahead ahead = {
        s,          s->shared->packet.origin,           MIN(content_bits, 8 * (first + size)), NULL,
        s->misfits, STEPS_A_BYTE * (uint64_t)most_bytes};
    if (s->offset + first >= s->window_offset &&
        s->offset + first + size + MOST_SURPLUS_BYTES <= s->window_end)
        return ahead;
    ahead.copy = calloc(size + MOST_SURPLUS_BYTES + READ_SLACK_BYTES, 1);
    ahead.origin = (uintptr_t)ahead.copy - first;
    s->failed |= !ahead.copy;
    if (ahead.copy && s->restored.size)
        memcpy(ahead.copy, s->restored.data + first, size);
    else if (!ahead.copy || !data_handle_read(&s->walker.handle, s->segment->file,
                                              s->offset + first, ahead.copy, size, NULL))
        ahead.steps_left = 0;
    return ahead;
}

void lookahead_close(struct lookahead *ahead)
{
    free(ahead->copy);
}

static enum stepping overrun(const struct lookahead *ahead)
{
    const struct ctf_scanner *s = ahead->s;
    if (ahead->end < s->packet.head.content_bits)
        return STEP_OUT_OF_SIGHT;
    return s->damage || s->packet.head.is_unsized ? STEP_CUT : STEP_FAULT;
}

static enum stepping stepping_of(const struct lookahead *ahead, enum fault fault)
{
    return !fault ? STEP_WHOLE : fault == FAULT_OVERRUN ? overrun(ahead) : STEP_FAULT;
}

static struct machine machine_at(const struct lookahead *ahead, uint64_t position,
                                 struct roles *roles)
{
    return (struct machine){.origin = ahead->origin,
                            .position = position,
                            .end = ahead->end,
                            .slots = ahead->s->slots,
                            .roles = roles,
                            .values_left = LIMIT_EVENT_VALUES,
                            .last_big_endian = ahead->s->last_big_endian};
}

enum stepping lookahead_header(struct lookahead *ahead, struct step *step)
{
    const struct ctf_scanner *s = ahead->s;
    if (is_past_content(s, step->end) || step->end >= s->fill_bits)
        return STEP_PACKET_END;
    if (!ahead->steps_left || step->end > ahead->end)
        return STEP_OUT_OF_SIGHT;
    ahead->steps_left--;
    struct roles roles = {.values[CTF_ROLE_CLOCK] = step->ticks};
    struct machine machine = machine_at(ahead, step->end, &roles);
    enum fault fault = machine_run(&machine, s->stream->class->event_header.ops, NULL);
    if (fault)
        return stepping_of(ahead, fault);
    step->ticks = roles.values[CTF_ROLE_CLOCK];
    step->mask = roles_stamp_mask(&roles);
    step->body = machine.position;
    step->has_bitmap = roles.seen & CTF_ROLE_BIT(CTF_ROLE_MISSING_FIELDS);
    step->event = program_find_event(s->stream->class, &roles);
    return step->event ? STEP_WHOLE : STEP_UNKNOWN_ID;
}

bool lookahead_next_packet(struct ctf_scanner *s, struct step *step)
{
    const struct segment *segment = s->segment;
    uint64_t offset = s->packet.end_offset;
    if (offset >= segment->end_offset)
        return false;
    struct stretch next;
    struct spur_error finding;
    walker_examine(&s->walker, segment->file, offset, segment->end_offset, &next, &finding);
    buffer_free(&s->walker.window);
    const struct packet_head *head = &next.head;
    if (!stretch_has_packet(&next) || head->stream != s->stream->class ||
        seal_is_used(head->seal) || head->content_bits <= head->head_bits)
        return false;
    uint8_t bytes[LONGEST_HEADER_BYTES + READ_SLACK_BYTES];
    uint64_t first = head->head_bits / 8;
    size_t size = (size_t)MIN((head->content_bits + 7) / 8 - first, (uint64_t)LONGEST_HEADER_BYTES);
    if (!data_handle_read(&s->walker.handle, segment->file, offset + first, bytes, size, NULL))
        return false;
    struct lookahead ahead = {
        .s = s, .origin = (uintptr_t)bytes - first, .end = 8 * (first + size)};
    struct roles roles = {.values[CTF_ROLE_CLOCK] = step->ticks};
    struct machine machine = machine_at(&ahead, head->head_bits, &roles);
    if (machine_run(&machine, s->stream->class->event_header.ops, NULL))
        return false;
    step->ticks = roles.values[CTF_ROLE_CLOCK];
    step->mask = roles_stamp_mask(&roles);
    return true;
}

/* With its NUL. It reaches past the end if that has none. */
static uint64_t string_bits(const struct lookahead *ahead, uint64_t position)
{
    size_t room = (size_t)(ahead->end - MIN(position, ahead->end)) / 8;
    return 8 * (1 + (room ? strnlen((const char *)byte_at(ahead->origin, position), room) : 0));
}

enum stepping lookahead_body_as(struct lookahead *ahead, struct step *step,
                                const struct misfit *misfit)
{
    if (!ahead->steps_left)
        return STEP_OUT_OF_SIGHT;
    int form = misfit ? (int)misfit->form : -1;
    uint64_t bits = misfit ? (uint64_t)(8 * misfit->bytes) : 0, start;
    struct roles roles = {.values[CTF_ROLE_CLOCK] = step->ticks};
    struct machine machine = machine_at(ahead, step->body, &roles);
    machine.position += form == MISFIT_BYTES_BEFORE    ? bits
                        : form == MISFIT_STRING_WITHIN ? string_bits(ahead, step->body + bits)
                                                       : 0;
    if (machine.position > ahead->end)
        return overrun(ahead);
    /* The field that is not there may lie past the packet's end. */
    if (form == MISFIT_BYTES_AFTER && misfit->bytes < 0)
        machine.end -= bits;
    enum fault fault =
        step->has_bitmap ? missing_pass_bitmap(step->event, &machine, &start) : FAULT_NONE;
    fault = fault ? fault : machine_run(&machine, step->event->skip.ops, NULL);
    if (fault)
        return stepping_of(ahead, fault);
    machine.position += form == MISFIT_BYTES_AFTER    ? bits
                        : form == MISFIT_STRING_AFTER ? string_bits(ahead, machine.position)
                                                      : 0;
    if ((int64_t)machine.position < (int64_t)step->body || machine.position == step->end)
        return STEP_FAULT;
    if (machine.position > ahead->end)
        return overrun(ahead);
    step->end = machine.position;
    step->ticks = roles.values[CTF_ROLE_CLOCK];
    return STEP_WHOLE;
}

static enum stepping pass_body(struct lookahead *ahead, struct step *step, unsigned count);

bool lookahead_goes_on(struct lookahead *ahead, struct step step, unsigned count)
{
    enum stepping stepping = STEP_WHOLE;
    while (stepping == STEP_WHOLE && count--) {
        uint64_t before_ticks = step.ticks;
        if ((stepping = lookahead_header(ahead, &step)) != STEP_WHOLE)
            break;
        if (!lookahead_is_in_time(ahead, before_ticks, step.ticks))
            return false;
        stepping = pass_body(ahead, &step, count);
    }
    return stepping < STEP_UNKNOWN_ID;
}

/* Of the classes that share an ID, it takes the one after which events go on, and soonest. */
static enum stepping pass_doubtful(struct lookahead *ahead, struct step *step, unsigned count)
{
    const struct stream_program *stream = ahead->s->stream->class;
    const struct event_program *rival = step->event;
    while (rival > stream->events && rival[-1].class.id == rival->class.id)
        rival--;
    struct step best = *step;
    enum stepping result = STEP_FAULT;
    uint128_t least_cost = (uint128_t)-1;
    for (; rival < stream->events + stream->class->event_class_count &&
           rival->class.id == step->event->class.id;
         rival++) {
        struct step tried = *step;
        tried.event = rival;
        enum stepping stepping = lookahead_body_as(ahead, &tried, NULL);
        if (stepping != STEP_WHOLE || (result == STEP_WHOLE && tried.end == best.end)) {
            result = result == STEP_FAULT ? stepping : result;
            continue;
        }
        struct step next = tried;
        bool has_next = lookahead_header(ahead, &next) == STEP_WHOLE;
        uint128_t cost = (uint128_t)!lookahead_goes_on(ahead, tried, count) << 64 |
                         (has_next ? next.ticks - tried.ticks : UINT64_MAX);
        if (cost < least_cost)
            best = tried;
        least_cost = MIN(least_cost, cost);
        result = STEP_WHOLE;
    }
    *step = best;
    return result;
}

static enum stepping pass_body(struct lookahead *ahead, struct step *step, unsigned count)
{
    return step->event->is_doubtful
               ? pass_doubtful(ahead, step, MIN(count, EVENTS_TO_CHOOSE_BY))
               : lookahead_body_as(ahead, step, misfits_find(&ahead->misfits, step->event));
}

enum stepping lookahead_body(struct lookahead *ahead, struct step *step)
{
    return pass_body(ahead, step, EVENTS_TO_CHOOSE_BY);
}

enum stepping lookahead_next(struct lookahead *ahead, struct step *step)
{
    enum stepping stepping = lookahead_header(ahead, step);
    return stepping == STEP_WHOLE ? lookahead_body(ahead, step) : stepping;
}
