/* Puts the times of all clocks on the trace's own, by the snapshots that read several at once. */
#include "formats/perfetto/reader.h"

enum {
    MOST_READINGS = 64, /* in one snapshot */
    MOST_OFFSETS = 1 << 20,
};

/* How one clock of the whole machine stood to the trace's. */
struct clock_offsets {
    uint64_t unit_ns;
    bool was_missed; /* in this pass */
    VECTOR(struct clock_offset {
        int64_t own_ns;
        int64_t trace_ns;
    })
    list; /* by own_ns */
};

struct reading {
    uint32_t id;
    bool is_incremental;
    uint64_t value, unit_ns;
};

static bool is_of_sequence(uint32_t clock_id)
{
    return clock_id >= FIRST_SEQUENCE_CLOCK && clock_id <= LAST_SEQUENCE_CLOCK;
}

static int64_t as_time(int128_t time_ns)
{
    return time_ns > INT64_MIN && time_ns <= INT64_MAX ? (int64_t)time_ns : NOT_TOLD;
}

static int64_t scale(uint64_t value, uint64_t unit_ns)
{
    return (int64_t)value < 0 ? NOT_TOLD : as_time((int128_t)value * (int128_t)unit_ns);
}

/* How many offsets are from that time or before. */
static size_t count_up_to(const struct clock_offsets *offsets, int64_t own_ns)
{
    size_t low = 0;
    for (size_t high = offsets->list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (offsets->list.items[middle].own_ns <= own_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct clock_offsets *find_offsets(const struct knowledge *known, uint32_t clock_id)
{
    void **slot = table_find_pair(&known->offsets, clock_id, 0);
    return slot ? *slot : NULL;
}

static struct clock_offsets *add_offsets(struct knowledge *known, uint32_t clock_id)
{
    struct clock_offsets *offsets = find_offsets(known, clock_id);
    if (offsets || !(offsets = ARENA_NEW(&known->offsets.keys, struct clock_offsets)))
        return offsets;
    void **slot = table_slot_pair(&known->offsets, clock_id, 0);
    offsets->unit_ns = 1;
    known->offset_count += MOST_READINGS;
    return slot ? *slot = offsets : NULL;
}

/* NOT_TOLD if no snapshot has related the two. */
static int64_t relate(const struct knowledge *known, uint32_t clock_id, int64_t own_ns)
{
    if (clock_id == known->clock_id || own_ns == NOT_TOLD)
        return own_ns;
    const struct clock_offsets *offsets = find_offsets(known, clock_id);
    if (!offsets || !offsets->list.count)
        return NOT_TOLD;
    const struct clock_offset *near =
        &offsets->list.items[MAX(count_up_to(offsets, own_ns), (size_t)1) - 1];
    return as_time((int128_t)own_ns - near->own_ns + near->trace_ns);
}

static bool add_offset(struct knowledge *known, const struct reading *reading, int64_t trace_ns)
{
    struct clock_offset offset = {scale(reading->value, reading->unit_ns), trace_ns};
    if (known->offset_count >= MOST_OFFSETS || offset.own_ns == NOT_TOLD)
        return true;
    struct clock_offsets *offsets = add_offsets(known, reading->id);
    if (!offsets)
        return false;
    size_t at = count_up_to(offsets, offset.own_ns), later = offsets->list.count - at;
    offsets->unit_ns = reading->unit_ns;
    known->came_late |= offsets->was_missed;
    offsets->was_missed = false;
    /* Only a clock that was set back, or a later pass, has many that come after. */
    if ((at && offsets->list.items[at - 1].own_ns == offset.own_ns) || later > MOST_READINGS)
        return true;
    if (!VECTOR_PUSH(&offsets->list, offset))
        return false;
    memmove(offsets->list.items + at + 1, offsets->list.items + at, later * sizeof offset);
    offsets->list.items[at] = offset;
    known->offset_count++;
    return true;
}

static void set_sequence_clock(const struct perfetto_reader *reader, struct sequence *sequence,
                               const struct reading *own, const struct reading *other)
{
    struct sequence_clock *clock = sequence->clocks;
    while (clock < sequence->clocks + MOST_SEQUENCE_CLOCKS - 1 && clock->id && clock->id != own->id)
        clock++;
    *clock = (struct sequence_clock){own->id,
                                     other ? other->id : reader->known->clock_id,
                                     own->is_incremental,
                                     sequence_gaps(reader, sequence),
                                     own->unit_ns,
                                     own->value,
                                     own->value,
                                     other ? scale(other->value, other->unit_ns)
                                           : scale(own->value, own->unit_ns)};
}

bool clocks_take_snapshot(struct perfetto_reader *reader, struct sequence *sequence,
                          struct message snapshot)
{
    struct knowledge *known = reader->known;
    struct reading readings[MOST_READINGS];
    size_t count = 0;
    FOR_FIELDS (field, snapshot) {
        struct message clock = message_in(snapshot, field.bytes);
        if (field.number == SNAPSHOT_CLOCKS && count < MOST_READINGS)
            readings[count++] =
                (struct reading){(uint32_t)message_find(clock, READING_CLOCK_ID).value,
                                 message_find(clock, READING_IS_INCREMENTAL).value,
                                 message_find(clock, READING_TIME).value,
                                 MAX((uint32_t)message_find(clock, READING_UNIT_NS).value, 1u)};
    }
    uint32_t primary = (uint32_t)message_find(snapshot, SNAPSHOT_PRIMARY).value;
    if (reader->is_damaged)
        return true;
    if (primary && primary < FIRST_SEQUENCE_CLOCK && !known->is_clock_told) {
        known->is_clock_told = true;
        if (primary != known->clock_id) {
            known->came_late |= reader->uses_own_clock || known->offset_count;
            known->clock_id = primary;
            clocks_free(known);
        }
    }
    const struct reading *best = NULL;
    int64_t trace_ns = NOT_TOLD;
    for (const struct reading *each = readings; each < readings + count; each++) {
        if (is_of_sequence(each->id))
            continue;
        int64_t time_ns = relate(known, each->id, scale(each->value, each->unit_ns));
        if (!best || each->id == known->clock_id || (trace_ns == NOT_TOLD && time_ns != NOT_TOLD)) {
            best = each;
            trace_ns = time_ns;
        }
    }
    for (const struct reading *each = readings; each < readings + count; each++) {
        if (is_of_sequence(each->id))
            set_sequence_clock(reader, sequence, each, best);
        else if (each != best && trace_ns != NOT_TOLD && !add_offset(known, each, trace_ns))
            return fail_memory(&reader->import->error);
    }
    return true;
}

/* A clock that nothing relates to the trace's is taken to be the same. */
static int64_t convert_ns(struct perfetto_reader *reader, uint32_t clock_id, int64_t own_ns)
{
    struct knowledge *known = reader->known;
    struct clock_offsets *offsets =
        clock_id == known->clock_id ? NULL : find_offsets(known, clock_id);
    if (clock_id == known->clock_id || (offsets && offsets->list.count)) {
        reader->uses_own_clock = true;
        return relate(known, clock_id, own_ns);
    }
    if (!offsets && known->offset_count < MOST_OFFSETS && !(offsets = add_offsets(known, clock_id)))
        reader->import->notices.failed = true;
    if (offsets)
        offsets->was_missed = true;
    reader->uses_own_clock |= reader->unrelated_clock_id && reader->unrelated_clock_id != clock_id;
    reader->unrelated_clock_id = clock_id;
    return own_ns;
}

int64_t clocks_convert(struct perfetto_reader *reader, struct sequence *sequence, uint32_t clock_id,
                       uint64_t reading)
{
    const struct knowledge *known = reader->known;
    if (LIKELY(!clock_id || clock_id == known->clock_id)) {
        reader->uses_own_clock = true;
        return scale(reading, 1);
    }
    if (!is_of_sequence(clock_id)) {
        const struct clock_offsets *offsets = find_offsets(known, clock_id);
        return convert_ns(reader, clock_id, scale(reading, offsets ? offsets->unit_ns : 1));
    }
    for (struct sequence_clock *clock = sequence->clocks;
         clock < sequence->clocks + MOST_SEQUENCE_CLOCKS; clock++) {
        if (clock->id != clock_id || clock->other_ns == NOT_TOLD ||
            (clock->is_incremental && clock->gaps != sequence_gaps(reader, sequence)))
            continue;
        clock->latest = clock->is_incremental ? clock->latest + reading : reading;
        int128_t since_ns =
            (int128_t)(int64_t)(clock->latest - clock->reading) * (int128_t)clock->unit_ns;
        return convert_ns(reader, clock->other_id, as_time(clock->other_ns + since_ns));
    }
    return NOT_TOLD;
}

void clocks_free(struct knowledge *known)
{
    size_t at = 0;
    for (void **slot; (slot = table_next(&known->offsets, &at));)
        VECTOR_FREE(&((struct clock_offsets *)*slot)->list);
    table_free(&known->offsets);
    known->offset_count = 0;
}
