#include "query/spans/thinning.h"

/*
 * Two records that have one number cancel. Of a thread's system calls only the latest record
 * counts, since they do not nest. That holds even if the thread has been in other streams
 * meanwhile.
 */
static ALWAYS_INLINE void drop_some(struct thinner *thinner, struct span_record *records,
                                    uint32_t number)
{
    struct span_record *record = &records[number - 1];
    struct thinned_thread *thread = &thinner->threads[record->track % THINNED_THREADS];
    if (thread->track != record->track || thread->stretch != thinner->stretch)
        *thread = (struct thinned_thread){record->track, thinner->stretch, 0, 0};
    if (match_family(record->match) == FAMILY_SYSTEM_CALL) {
        if (thread->latest_call)
            records[thread->latest_call - 1].track = 0;
        thread->latest_call = number;
    } else if (match_family(record->match) == FAMILY_IDENTIFIED && record->kind == RECORD_BEGIN) {
        thinner->earlier_begins.items[number - 1] = thread->latest_begin;
        thread->latest_begin = number;
    } else if (thread->latest_begin && records[thread->latest_begin - 1].match == record->match) {
        records[thread->latest_begin - 1].track = record->track = 0;
        thread->latest_begin = thinner->earlier_begins.items[thread->latest_begin - 1];
    }
}

bool thinner_apply(struct thinner *thinner, const struct gap_set *focus, struct record_block *block,
                   size_t first)
{
    struct span_record *records = block->records + first, *kept = records;
    uint32_t count = (uint32_t)(block->count - first);
    while (thinner->earlier_begins.capacity < count)
        if (!vector_grow(&thinner->earlier_begins.items, &thinner->earlier_begins.capacity,
                         sizeof(uint32_t)))
            return false;
    struct time_range clear = {INT64_MAX, INT64_MIN};
    for (uint32_t number = 1; number <= count; number++) {
        const struct span_record *record = &records[number - 1];
        if (record->kind > RECORD_END || record->is_inferred || record->scope)
            continue;
        if (UNLIKELY(record->time_ns < clear.begin_ns || record->time_ns >= clear.end_ns)) {
            clear = (struct time_range){
                record->time_ns,
                gap_set_whole_until(
                    focus, (struct time_range){record->time_ns - (record->time_ns > INT64_MIN),
                                               INT64_MAX})};
            thinner->stretch++;
        }
        if (record->time_ns < clear.end_ns)
            drop_some(thinner, records, number);
    }
    for (const struct span_record *record = records; record < records + count; record++)
        if (record->track || record->kind > RECORD_END)
            *kept++ = *record;
    block->count = (size_t)(kept - block->records);
    return true;
}

void thinner_free(struct thinner *thinner)
{
    VECTOR_FREE(&thinner->earlier_begins);
}
