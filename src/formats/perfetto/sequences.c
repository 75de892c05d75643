/* What a writer's earlier packets have told for the sake of its later ones. */
#include "formats/perfetto/reader.h"

#include "model/timeline/timeline.h"

enum {
    SUMS = 0,         /* as a kind of state */
    ENTRY_BYTES = 96, /* with its share of the table */
};

struct sequence *sequences_find(struct perfetto_reader *reader, uint32_t id)
{
    struct import *import = reader->import;
    void **slot = table_find_pair(&reader->sequences, id, 0);
    if (LIKELY(slot))
        return *slot;
    if (reader->sequences.count == MOST_SEQUENCES) {
        error_set(&import->error, SPUR_ELIMIT,
                  "%s: it is past the limit of %d sequences of packets", import->path,
                  MOST_SEQUENCES);
        return NULL;
    }
    struct sequence *sequence = ARENA_NEW(&reader->sequences.keys, struct sequence);
    if (!sequence || !(slot = table_slot_pair(&reader->sequences, id, 0)))
        return (void)fail_memory(&import->error), NULL;
    *sequence =
        (struct sequence){id, (uint32_t)reader->sequences.count - 1, .whole_since = UINT32_MAX,
                          .latest_ns = NOT_TOLD, .time_us = NOT_TOLD};
    return *slot = sequence;
}

void sequence_clear(struct perfetto_reader *reader, struct sequence *sequence)
{
    table_free(&sequence->state);
    reader->state_bytes -= sequence->state_bytes;
    sequence->state_bytes = 0;
    sequence->whole_since = sequence_gaps(reader, sequence);
    sequence->first_names = NULL;
    sequence->default_clock_id = 0;
    sequence->default_track = 0;
    sequence->event_defaults.size = 0;
}

static void *take_room(struct perfetto_reader *reader, struct sequence *sequence, size_t size)
{
    struct import *import = reader->import;
    sequence->state_bytes += size + ENTRY_BYTES;
    if ((reader->state_bytes += size + ENTRY_BYTES) > MOST_STATE_BYTES) {
        error_set(&import->error, SPUR_ELIMIT,
                  "%s: what it has interned at one time is past the limit of %d MiB", import->path,
                  MOST_STATE_BYTES >> 20);
        return NULL;
    }
    void *room = arena_zeroed(&sequence->state.keys, 1, size);
    return room ? room : ((void)fail_memory(&import->error), NULL);
}

static struct literal *keep(struct perfetto_reader *reader, struct sequence *sequence,
                            struct literal bytes)
{
    struct literal *copy = take_room(reader, sequence, sizeof *copy + bytes.size + 1);
    if (copy)
        *copy = (struct literal){(char *)(copy + 1), bytes.size};
    if (copy && bytes.size)
        memcpy(copy + 1, bytes.text, bytes.size);
    return copy;
}

static void *file_under(struct perfetto_reader *reader, struct sequence *sequence, unsigned kind,
                        uint64_t id, void *value)
{
    if (value && (kind == INTERNED_EVENT_NAMES || kind == INTERNED_ANNOTATION_NAMES) &&
        id < FIRST_NAMES) {
        if (!sequence->first_names && !(sequence->first_names = take_room(
                                            reader, sequence, 2 * sizeof *sequence->first_names)))
            return NULL;
        sequence->first_names[kind - INTERNED_EVENT_NAMES][id] = value;
        return value;
    }
    void **slot = value ? table_slot_pair(&sequence->state, kind, id) : NULL;
    if (value && !slot)
        (void)fail_memory(&reader->import->error);
    return slot ? *slot = value : NULL;
}

bool sequence_take_defaults(struct perfetto_reader *reader, struct sequence *sequence,
                            struct message defaults)
{
    const struct literal *of_events =
        keep(reader, sequence, message_find(defaults, PACKET_EVENT).bytes);
    if (!of_events)
        return false;
    sequence->default_clock_id = (uint32_t)message_find(defaults, PACKET_CLOCK_ID).value;
    sequence->event_defaults = *of_events;
    sequence->default_track = message_find(message_in(defaults, *of_events), EVENT_TRACK).value;
    return true;
}

bool sequence_intern(struct perfetto_reader *reader, struct sequence *sequence, struct message data)
{
    FOR_FIELDS (field, data) {
        unsigned kind = field.number;
        if (kind > INTERNED_SOURCES && kind != INTERNED_LOG_BODIES && kind != INTERNED_STRINGS)
            continue;
        struct message entry = message_in(data, field.bytes);
        uint64_t id = message_find(entry, NAME_ID).value;
        struct literal text =
            kind == INTERNED_SOURCES ? field.bytes : message_find(entry, NAME_TEXT).bytes;
        const struct literal *known = sequence_find(sequence, kind, id);
        if (known && known->size == text.size &&
            (!text.size || !memcmp(known->text, text.text, text.size)))
            continue;
        /* Spur's own traces start with this one. */
        reader->events.is_own_export |= kind == INTERNED_ANNOTATION_NAMES && id == 1 &&
                                        !sequence->number && TEXT_IS(text, LEVEL_ARGUMENT);
        if (!file_under(reader, sequence, kind, id, keep(reader, sequence, text)))
            return false;
    }
    return true;
}

void *sequence_find_sum(struct perfetto_reader *reader, struct sequence *sequence, uint64_t track,
                        size_t size)
{
    void **slot = table_find_pair(&sequence->state, SUMS, track);
    return slot ? *slot
                : file_under(reader, sequence, SUMS, track, take_room(reader, sequence, size));
}

void sequences_free(struct perfetto_reader *reader)
{
    size_t at = 0;
    for (void **slot; (slot = table_next(&reader->sequences, &at));)
        table_free(&((struct sequence *)*slot)->state);
    table_free(&reader->sequences);
}
