/*
 * The search starts at the end of the last whole event and not at the fault: where closing marks
 * are lost, sound events pass for parts of the damaged one until the fault shows.
 */
#include "formats/modmed/resync.h"

enum {
    TRIAL_BYTES = 1 << 20,
    MOST_TRIALS_A_BYTE = 64, /* or hostile input could take quadratic time */
};

bool trial_add_record(struct trial *trial, size_t end, uint32_t roles, uint32_t needed_roles)
{
    if (trial->record_count++ == 0)
        trial->starts_with_event = (roles & needed_roles) == needed_roles;
    trial->records_end = end;
    return trial->starts_with_event;
}

static void pass_over(struct reader *reader, size_t size)
{
    struct window *window = &reader->window;
    struct place *here = &reader->here;
    const char *at = window->bytes.data + window->at;
    window->at += size;
    for (; size; size--, at++) {
        bool ends_line = window->is_text && (*at == '\n' || (*at == '\r' && at[1] != '\n'));
        *here = (struct place){here->line + ends_line, ends_line ? 1 : here->column + 1};
    }
}

/* Returns how many bytes to pass over, or 0 to read on from here. */
static size_t judge(const struct trial *trial, uint64_t bytes_to_fault)
{
    if (trial->record_count == 0)
        return 1;
    /* Records before the fault were read as parts of another, unless this reading explains it. */
    bool explains_fault = trial->is_sound || trial->stop > bytes_to_fault;
    return trial->starts_with_event && !trial->is_nested && explains_fault ? 0 : trial->records_end;
}

static bool search(struct reader *reader, uint64_t fault_offset,
                   void (*try_bytes)(void *state, struct trial *trial), void *state)
{
    struct window *window = &reader->window;
    while (!reader->has_ended) {
        uint64_t offset = window_offset(window);
        uint64_t bytes_to_fault = fault_offset - MIN(offset, fault_offset);
        size_t left = window->bytes.size - window->at, wanted = bytes_to_fault + TRIAL_BYTES;
        if (left <= wanted && !window->is_last) {
            reader_advance(reader);
            continue;
        }
        if (left == 0 || reader->tried_bytes / MOST_TRIALS_A_BYTE > offset + wanted)
            return false;
        struct trial trial = {window->bytes.data + window->at, MIN(left, wanted),
                              .is_last = left <= wanted};
        if (offset >= reader->resumed_end)
            try_bytes(state, &trial);
        reader->tried_bytes += trial.stop;
        size_t size = judge(&trial, bytes_to_fault);
        if (size == 0)
            return true;
        pass_over(reader, size);
    }
    return false;
}

bool resync(struct reader *reader, uint64_t fault_offset,
            void (*try_bytes)(void *state, struct trial *trial), void *state)
{
    struct window *window = &reader->window;
    struct place fault_place = reader->here;
    bool can_go_back = window->kept_offset >= window->first_offset;
    uint64_t start = can_go_back ? window->kept_offset : MAX(fault_offset, window->first_offset);
    window->at = (size_t)MIN(start - window->first_offset, window->bytes.size);
    window->kept_offset = UINT64_MAX;
    if (can_go_back)
        reader->here = reader->kept_place;
    reader->has_ended = reader->lacks_memory;
    bool is_found = try_bytes && search(reader, fault_offset, try_bytes, state);
    reader_report_damage(reader, fault_place, is_found);
    if (!is_found)
        return false;
    reader_keep_from(reader, window_offset(window), reader->here);
    reader->resumed_end = window_offset(window) + 1;
    reader->has_events = true;
    reader->depth = reader->events_depth = 1 + reader->levels[0].is_record;
    reader->levels[reader->depth - 1] = (struct level){0};
    reader_doubt_carried(reader, 0);
    return true;
}
