#include "model/run.h"

#include "base/error.h"
#include "model/formless.h"

enum {
    MOST_BYTES_OF_VALUES = 16 << 20
};

static COLD bool admit_class(struct runs *runs, uint32_t index)
{
    size_t count = 2 * (size_t)index + 1;
    uint32_t *by_class = realloc(runs->by_class, count * sizeof *by_class);
    if (!by_class)
        return false;
    memset(by_class + runs->class_index_count, 0,
           (count - runs->class_index_count) * sizeof *by_class);
    runs->by_class = by_class;
    runs->class_index_count = count;
    return true;
}

/* Returns 1 more than its position, or 0 without memory. */
static NOINLINE uint32_t start_run(struct runs *runs, const struct event_class *class)
{
    if ((class->index >= runs->class_index_count && !admit_class(runs, class->index)) ||
        !VECTOR_PUSH(&runs->list, (struct run){.class = class}))
        return 0;
    if (class->index != OWN_CLASS_INDEX)
        runs->by_class[class->index] = (uint32_t)runs->list.count;
    return (uint32_t)runs->list.count;
}

/* The events are those of `pointers`, or else of `batch`. */
static ALWAYS_INLINE bool sort(struct runs *runs, const struct event *const *pointers,
                               const struct event *batch, bool is_batch, size_t count)
{
    arena_reset(&runs->arena);
    runs->list.count = 0;
    uint32_t *keys = arena_take(&runs->arena, count * sizeof *keys);
    uint32_t *positions = arena_take(&runs->arena, count * sizeof *positions);
    uint32_t *ranks = arena_take(&runs->arena, count * sizeof *ranks);
    const struct event **events = arena_take(&runs->arena, count * sizeof(const struct event *));
    bool sound = keys && positions && ranks && events;
    for (size_t i = 0; sound && i < count; i++) {
        const struct event_class *class = is_batch ? batch[i].class : pointers[i]->class;
        if (is_batch && UNLIKELY(!class)) {
            keys[i] = 0;
            continue;
        }
        uint32_t key = class->index < runs->class_index_count ? runs->by_class[class->index] : 0;
        if (UNLIKELY(!key) && !(sound = (key = start_run(runs, class))))
            break;
        keys[i] = key;
        ranks[i] = (uint32_t)runs->list.items[key - 1].count++;
    }
    for (size_t i = 0, used = 0; i < runs->list.count; used += runs->list.items[i++].count) {
        struct run *run = &runs->list.items[i];
        runs->by_class[run->class->index] = 0;
        run->events = events + used;
        run->positions = positions + used;
    }
    for (size_t i = 0; sound && i < count; i++) {
        if (is_batch && UNLIKELY(!keys[i]))
            continue;
        const struct run *run = &runs->list.items[keys[i] - 1];
        run->events[ranks[i]] = is_batch ? &batch[i] : pointers[i];
        run->positions[ranks[i]] = (uint32_t)i;
    }
    return sound;
}

bool runs_sort(struct runs *runs, const struct event *const *events, size_t count)
{
    return sort(runs, events, NULL, false, count);
}

bool runs_sort_batch(struct runs *runs, const struct event *events, size_t count)
{
    return sort(runs, NULL, events, true, count);
}

void runs_free(struct runs *runs)
{
    VECTOR_FREE(&runs->list);
    arena_free(&runs->arena);
    free(runs->by_class);
    *runs = (struct runs){0};
}

bool series_start(struct series *series, enum series_form form, const struct spur_type *type,
                  size_t count, struct arena *arena)
{
    *series = (struct series){form, type, NULL, NULL, NULL};
    return (form == SERIES_VALUES ||
            (series->words = arena_take(arena, count * sizeof *series->words))) &&
           (form == SERIES_NUMBERS ||
            (series->pointers = arena_take(arena, count * sizeof *series->pointers)));
}

const struct spur_value *series_value(const struct series *series, size_t at,
                                      struct spur_value *room, struct arena *arena)
{
    const struct spur_type *type = series->type;
    if (series->form == SERIES_ABSENT || (series->nulls && series->nulls[at])) {
        *room = plain_value(SPUR_KIND_NULL);
    } else if (series->form == SERIES_VALUES) {
        return series->pointers[at];
    } else if (series->form == SERIES_NUMBERS) {
        *room = (struct spur_value){type->kind, 0, type, {series->words[at]}};
    } else if (series->form == SERIES_TEXTS) {
        *room = (struct spur_value){
            type->kind, (uint32_t)series->words[at], type, {.text = series->pointers[at]}};
    } else {
        const struct spur_type *element = type->members->type;
        const uint64_t *words = series->pointers[at];
        struct spur_value *items = arena_take(arena, series->words[at] * sizeof *items);
        if (!items)
            return NULL;
        for (size_t i = 0; i < series->words[at]; i++)
            items[i] = (struct spur_value){element->kind, 0, element, {words[i]}};
        *room =
            (struct spur_value){type->kind, (uint32_t)series->words[at], type, {.items = items}};
    }
    return room;
}

/* Returns a frame for each event, in a row. */
static const struct spur_value *decode_frames(const struct run *run,
                                              const struct event_class *decoder,
                                              struct arena *arena, struct spur_error *error)
{
    size_t frame_bytes = decoder->frame_size * sizeof(struct spur_value);
    size_t most_bytes = run->count == 1 ? SIZE_MAX : arena_size(arena) + MOST_BYTES_OF_VALUES;
    bool fits = run->count * frame_bytes < most_bytes;
    struct spur_value *frames = fits ? arena_take(arena, run->count * frame_bytes) : NULL;
    const struct arena_block *measured = NULL;
    for (size_t i = 0; frames && fits && i < run->count; i++) {
        struct event narrowed = *run->events[i];
        narrowed.class = decoder;
        if (!decoder->decode(&narrowed, frames + i * decoder->frame_size, arena, error))
            return NULL;
        fits = arena->blocks == measured || arena_size(arena) < most_bytes;
        measured = arena->blocks;
    }
    return (frames && fits) || fail_memory(error) ? frames : NULL;
}

/* Integers become numbers, which are quicker to use. */
static bool take_values(const struct run *run, struct place place, const struct spur_value *frames,
                        size_t frame_size, struct series *series, struct arena *arena)
{
    const struct spur_type *type = place.type;
    bool are_numbers = type->kind == SPUR_KIND_UNSIGNED || type->kind == SPUR_KIND_SIGNED;
    if (!series_start(series, are_numbers ? SERIES_NUMBERS : SERIES_VALUES, type, run->count,
                      arena))
        return false;
    for (size_t i = 0; are_numbers && i < run->count; i++) {
        const struct spur_value *value =
            (place.in_packet ? run->events[i]->packet->context : frames + i * frame_size) +
            place.index;
        series->words[i] = value->as.u64;
        if (UNLIKELY(value->kind != type->kind)) {
            are_numbers = false;
            if (!series_start(series, SERIES_VALUES, type, run->count, arena))
                return false;
        }
    }
    for (size_t i = 0; !are_numbers && i < run->count; i++)
        series->pointers[i] =
            (place.in_packet ? run->events[i]->packet->context : frames + i * frame_size) +
            place.index;
    return true;
}

bool run_decode(const struct run *run, const struct event_class *decoder,
                const struct place *places, size_t place_count, struct series *series,
                struct arena *arena, struct spur_error *error)
{
    const struct spur_value *frames = NULL;
    struct series *decoded = NULL;
    for (size_t i = 0; i < place_count; i++) {
        struct place place = places[i];
        bool is_in_frame = place.type && !place.in_packet;
        if (is_in_frame && decoder->decode_run && !decoded &&
            (!(decoded = ARENA_ARRAY(arena, struct series, decoder->frame_size)) ||
             !decoder->decode_run(decoder, run, decoded, arena)))
            return fail_memory(error);
        if (is_in_frame && !decoded && !frames &&
            !(frames = decode_frames(run, decoder, arena, error)))
            return false;
        if (!place.type)
            series[i] = (struct series){0};
        else if (is_in_frame && decoded)
            series[i] = decoded[place.index];
        else if (!take_values(run, place, frames, decoder->frame_size, &series[i], arena))
            return fail_memory(error);
    }
    return true;
}
