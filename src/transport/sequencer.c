#include "transport/sequencer.h"

#include "base/arena.h"
#include "transport/bounds.h"

enum {
    LATEST_REPEAT_MS = 2000
};

struct parcel_part {
    uint32_t number;
    uint32_t offset_bytes;
    uint32_t size_bytes;
};

int64_t sequencer_widen(const struct sequencer *sequencer, uint32_t sequence)
{
    if (!sequencer->has_begun)
        return sequence;
    return (int64_t)sequencer->known_count + (int32_t)(sequence - (uint32_t)sequencer->known_count);
}

/* The last one whose number is not higher, or NULL. Most parts belong at the end. */
static struct parcel *parcel_up_to(const struct sequencer *sequencer, uint64_t sequence)
{
    struct parcel *parcel = sequencer->last;
    while (parcel && parcel->sequence > sequence)
        parcel = parcel->earlier;
    return parcel;
}

bool sequencer_sees_restart(const struct sequencer *sequencer, const struct frame *part,
                            int64_t now_ms)
{
    int64_t sequence = sequencer_widen(sequencer, part->header.sequence);
    bool is_first = part->header.part == 0;
    bool may_repeat = part->is_from_datagram || sequencer->has_seen_disorder;
    if (sequence >= (int64_t)sequencer->next) {
        const struct parcel *parcel = parcel_up_to(sequencer, sequence);
        return is_first && parcel && parcel->sequence == (uint64_t)sequence &&
               parcel->parts.count && parcel->parts.items[0].number == 0 &&
               (!may_repeat || parcel->fingerprint != part->checksum);
    }
    if (!may_repeat || sequence < 0 || sequencer->next - sequence > SEQUENCER_HISTORY)
        return true;
    size_t at = sequence % SEQUENCER_HISTORY;
    return (uint32_t)now_ms - sequencer->history[at].time_ms > LATEST_REPEAT_MS ||
           (is_first && sequencer->history[at].was_taken &&
            sequencer->history[at].fingerprint != part->checksum);
}

void sequencer_expect(struct sequencer *sequencer, uint64_t count)
{
    sequencer->has_begun = true;
    sequencer->known_count = MAX(sequencer->known_count, count);
}

/* Adding */

static void hold(struct sequencer *sequencer, struct parcel *parcel, size_t size_bytes)
{
    parcel->held_bytes += size_bytes;
    sequencer->held_bytes += size_bytes;
    *sequencer->all_held_bytes += size_bytes;
}

static struct parcel *find_parcel(struct sequencer *sequencer, uint64_t sequence,
                                  const struct frame_header *header)
{
    struct parcel *earlier = parcel_up_to(sequencer, sequence);
    if (earlier && earlier->sequence == sequence)
        return earlier;
    struct parcel *parcel = malloc(sizeof *parcel);
    if (!parcel)
        return NULL;
    struct parcel **link = earlier ? &earlier->later : &sequencer->first;
    *parcel = (struct parcel){sequence, *header, .earlier = earlier, .later = *link};
    *(parcel->later ? &parcel->later->earlier : &sequencer->last) = parcel;
    *link = parcel;
    sequencer->parcel_count++;
    hold(sequencer, parcel, sizeof *parcel);
    return parcel;
}

static void complete(struct parcel *parcel)
{
    if (parcel->is_shuffled) {
        struct buffer ordered = {0};
        for (size_t i = 0; i < parcel->parts.count; i++)
            buffer_append(&ordered, parcel->data.data + parcel->parts.items[i].offset_bytes,
                          parcel->parts.items[i].size_bytes);
        buffer_free(&parcel->data);
        parcel->data = ordered;
    }
    parcel->is_whole = !parcel->data.failed && buffer_reserve(&parcel->data, READ_SLACK_BYTES);
    if (parcel->is_whole)
        memset(parcel->data.data + parcel->data.size, 0, READ_SLACK_BYTES);
}

static void add_part(struct sequencer *sequencer, struct parcel *parcel, const struct frame *frame)
{
    struct parcel_part part = {frame->header.part, (uint32_t)parcel->data.size,
                               frame->header.payload_bytes};
    size_t at = parcel->parts.count;
    while (at && parcel->parts.items[at - 1].number > part.number)
        at--;
    bool is_last = !(frame->header.flags & FRAME_MORE);
    bool is_repeat = at && parcel->parts.items[at - 1].number == part.number;
    bool is_past_end = parcel->part_count && part.number >= parcel->part_count;
    if (is_repeat || is_past_end || (is_last && at < parcel->parts.count) ||
        parcel->data.size + part.size_bytes > MOST_PACKET_BYTES ||
        !buffer_reserve(&parcel->data, part.size_bytes + READ_SLACK_BYTES) ||
        !VECTOR_PUSH(&parcel->parts, part))
        return;
    struct parcel_part *place = &parcel->parts.items[at];
    memmove(place + 1, place, (parcel->parts.count - 1 - at) * sizeof part);
    *place = part;
    parcel->is_shuffled |= at + 1 < parcel->parts.count;
    buffer_append(&parcel->data, frame->payload, part.size_bytes);
    hold(sequencer, parcel, sizeof part + part.size_bytes);
    if (part.number == 0)
        parcel->fingerprint = frame->checksum;
    if (is_last)
        parcel->part_count = part.number + 1;
    if (parcel->parts.count == parcel->part_count)
        complete(parcel);
}

void sequencer_add(struct sequencer *sequencer, const struct frame *part)
{
    int64_t sequence = sequencer_widen(sequencer, part->header.sequence);
    if (sequence < (int64_t)sequencer->next)
        return;
    uint64_t place = (uint64_t)part->header.sequence << 32 | part->header.part;
    sequencer->has_seen_disorder |=
        (int64_t)(place - sequencer->next_place) < 0 && sequencer->next_place;
    sequencer->next_place = place + 1;
    sequencer_expect(sequencer, sequence + !(part->header.flags & FRAME_MORE));
    struct parcel *parcel = *sequencer->all_held_bytes < MOST_HELD_BYTES
                                ? find_parcel(sequencer, sequence, &part->header)
                                : NULL;
    if (parcel)
        add_part(sequencer, parcel, part);
}

/* Taking */

static void drop_first(struct sequencer *sequencer)
{
    struct parcel *parcel = sequencer->first;
    sequencer->first = parcel->later;
    *(parcel->later ? &parcel->later->earlier : &sequencer->last) = NULL;
    sequencer->parcel_count--;
    sequencer->held_bytes -= parcel->held_bytes;
    *sequencer->all_held_bytes -= parcel->held_bytes;
    buffer_free(&parcel->data);
    VECTOR_FREE(&parcel->parts);
    free(parcel);
}

static void advance(struct sequencer *sequencer, int64_t now_ms, const struct parcel *taken)
{
    size_t at = sequencer->next++ % SEQUENCER_HISTORY;
    sequencer->history[at].time_ms = (uint32_t)now_ms;
    sequencer->history[at].was_taken = taken;
    sequencer->history[at].fingerprint = taken ? taken->fingerprint : 0;
}

static void give_up_before(struct sequencer *sequencer, uint64_t end, int64_t now_ms)
{
    sequencer->lost_count += end - sequencer->next;
    if (end - sequencer->next > SEQUENCER_HISTORY)
        sequencer->next = end - SEQUENCER_HISTORY;
    while (sequencer->next < end)
        advance(sequencer, now_ms, NULL);
}

struct parcel *sequencer_peek(struct sequencer *sequencer, int64_t now_ms, bool is_urgent)
{
    for (;;) {
        struct parcel *first = sequencer->first;
        bool is_here = first && first->sequence == sequencer->next;
        if (is_here && first->is_whole)
            return first;
        if (sequencer->next >= sequencer->known_count)
            return NULL;
        if (sequencer->due_count <= sequencer->next) {
            sequencer->due_count = sequencer->known_count;
            sequencer->due_ms = now_ms + REORDER_WAIT_MS;
        }
        if (now_ms < sequencer->due_ms && !is_urgent && !sequencer_is_full(sequencer))
            return NULL;
        uint64_t end = is_here ? sequencer->next + 1
                               : MIN(first ? first->sequence : UINT64_MAX, sequencer->due_count);
        if (is_here)
            drop_first(sequencer);
        give_up_before(sequencer, end, now_ms);
    }
}

void sequencer_pass(struct sequencer *sequencer, int64_t now_ms)
{
    advance(sequencer, now_ms, sequencer->first);
    drop_first(sequencer);
}

bool sequencer_is_full(const struct sequencer *sequencer)
{
    return sequencer->parcel_count > MOST_WAITING_PACKETS ||
           sequencer->held_bytes > MOST_WAITING_BYTES;
}

int64_t sequencer_deadline(const struct sequencer *sequencer)
{
    const struct parcel *first = sequencer->first;
    bool is_ready = first && first->sequence == sequencer->next && first->is_whole;
    return !is_ready && sequencer->due_count > sequencer->next ? sequencer->due_ms : NEVER_MS;
}

void sequencer_clear(struct sequencer *sequencer)
{
    while (sequencer->first)
        drop_first(sequencer);
    *sequencer = (struct sequencer){.all_held_bytes = sequencer->all_held_bytes};
}
