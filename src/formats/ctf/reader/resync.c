#include "formats/ctf/reader/resync.h"

#include "base/bits.h"

enum {
    EVENTS_IN_A_ROW = 4,
    LONGEST_ROW_BYTES = 8 << 10, /* which also bounds the work for each byte */
    CHUNK_BYTES = 8 << 10,
    MOST_VALUES = 1 << 12,
    /* The gap across the damage may be this many usual ones, and one more for each byte skipped. */
    USUAL_GAPS = 64,
    /* After so many bytes with no row that follows on in time, the first that was merely sound is
     * taken. */
    PATIENCE_BYTES = 4 << 10,
};

struct search {
    const struct resync_request *request;
    uint64_t mask; /* of the timestamps */
    uint8_t bytes[CHUNK_BYTES + LONGEST_ROW_BYTES + READ_SLACK_BYTES];
    uint64_t offset;
    uint64_t end_bits; /* of those bytes */
};

struct row {
    uint64_t first_ticks; /* only the bits of the mask count */
    uint64_t widest_gap;
    uint64_t second_bits; /* where its first event ends */
    bool is_short;
};

enum passing {
    NO_EVENT,
    WHOLE_EVENT,
    HEADER_ALONE, /* with the unknown ID */
};

static enum passing pass_event(const struct resync_request *request, struct machine *machine)
{
    const struct roles *roles = machine->roles;
    uint64_t start = machine->position;
    machine->roles->seen = 0;
    machine->values_left = MOST_VALUES;
    if (machine_run(machine, request->stream->event_header.ops, NULL) ||
        !(roles->seen & CTF_ROLE_BIT(CTF_ROLE_CLOCK)))
        return NO_EVENT;
    const struct event_program *event = program_find_event(request->stream, roles);
    if (!event)
        return request->has_unknown_id &&
                       roles->values[CTF_ROLE_EVENT_CLASS_ID] == request->unknown_id
                   ? HEADER_ALONE
                   : NO_EVENT;
    return !machine_run(machine, event->skip.ops, NULL) && machine->position > start ? WHOLE_EVENT
                                                                                     : NO_EVENT;
}

static bool is_plausible(uint64_t gap, uint64_t usual_gap, uint64_t skipped_bytes)
{
    return gap <= ((uint128_t)usual_gap + 1) * (USUAL_GAPS + skipped_bytes);
}

/* A row must reach past the fault. It may be short if it ends the stream or meets the unknown ID.
 */
static bool find_row(struct search *search, uint64_t start_bits, struct row *row)
{
    const struct resync_request *request = search->request;
    struct roles roles = {0};
    struct machine machine = {.origin = (uintptr_t)search->bytes - search->offset,
                              .position = start_bits,
                              .end = MIN(search->end_bits, start_bits + 8 * LONGEST_ROW_BYTES),
                              .slots = request->slots,
                              .roles = &roles};
    unsigned count = 0, still = 0;
    *row = (struct row){0};
    for (uint64_t ticks = 0;
         !row->is_short && (count < EVENTS_IN_A_ROW || machine.position <= request->fault_bits);
         count++) {
        if (machine.position >= request->fill_bits) {
            row->is_short = true;
            break;
        }
        uint64_t start = machine.position;
        enum passing passing = pass_event(request, &machine);
        if (passing == NO_EVENT || (passing == HEADER_ALONE && start <= request->fault_bits))
            return false;
        row->is_short = passing == HEADER_ALONE;
        search->mask = bit_mask(roles.size_bits[CTF_ROLE_CLOCK]);
        uint64_t gap = (roles.values[CTF_ROLE_CLOCK] - ticks) & search->mask;
        ticks = roles.values[CTF_ROLE_CLOCK];
        if (count == 0)
            row->first_ticks = ticks;
        else if (gap > search->mask / 2)
            return false;
        else
            row->widest_gap = MAX(row->widest_gap, gap);
        row->second_bits = count ? row->second_bits : machine.position;
        still += count > 0 && gap == 0;
    }
    if (machine.position <= request->fault_bits || (row->is_short && request->may_be_cut) ||
        (count == 1 && !request->usual_gap))
        return false;
    if (row->is_short && request->usual_gap &&
        !is_plausible(row->widest_gap, request->usual_gap, 0))
        return false;
    /* Bytes that never change, such as padding, would pass for a clock that stands still. */
    return count == 1 || still < count - 1 ||
           (request->usual_gap == 0 && request->suspect_count > 1);
}

static int compare_gaps(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t resync_usual_gap(const struct suspect *suspects, size_t count)
{
    uint64_t gaps[SUSPECT_EVENTS] = {0};
    count = count ? MIN(count - 1, (size_t)SUSPECT_EVENTS) : 0;
    for (size_t i = 0; i < count; i++)
        gaps[i] = suspects[i + 1].ticks - suspects[i].ticks;
    qsort(gaps, count, sizeof *gaps, compare_gaps);
    return gaps[count ? (count - 1) / 2 : 0];
}

static size_t count_ended(const struct resync_request *request, uint64_t position_bits)
{
    size_t count = request->suspect_count;
    while (count && request->suspects[count - 1].end_bits > position_bits)
        count--;
    return count;
}

/* How many suspects are left if the last is to be one that the row follows in time; or 0. */
static size_t count_followed(const struct search *search, const struct row *row,
                             uint64_t start_bits)
{
    const struct resync_request *request = search->request;
    size_t count = count_ended(request, start_bits);
    for (; count; count--) {
        const struct suspect *last = &request->suspects[count - 1];
        uint64_t gap = (row->first_ticks - last->ticks) & search->mask;
        uint64_t usual = request->usual_gap ? request->usual_gap : row->widest_gap;
        if (gap <= search->mask / 2 && is_plausible(gap, usual, (start_bits - last->end_bits) / 8))
            break;
    }
    return count;
}

static bool is_known_start(const struct resync_request *request, uint64_t position_bits)
{
    size_t count = count_ended(request, position_bits);
    return position_bits == request->fault_bits ||
           (count && (request->suspects[count - 1].end_bits + 7) / 8 == position_bits / 8);
}

static bool load_chunk(struct search *search, uint64_t offset)
{
    const struct resync_request *request = search->request;
    size_t size =
        (size_t)MIN(request->end_bits / 8 - offset, (uint64_t)CHUNK_BYTES + LONGEST_ROW_BYTES);
    search->offset = offset;
    search->end_bits = 8 * (offset + size);
    return data_handle_read(&request->walker->handle, request->file,
                            request->packet_offset + offset, search->bytes, size, NULL);
}

bool resync_find(const struct resync_request *request, struct resync_result *result)
{
    struct search search = {.request = request};
    uint64_t first = (request->suspect_count && !request->may_be_cut ? request->suspects->end_bits
                                                                     : request->fault_bits) /
                         8 +
                     1,
             last = request->fill_bits / 8;
    bool is_found = false;
    for (uint64_t offset = first; offset < last; offset++) {
        struct row row;
        if ((offset - first) % CHUNK_BYTES == 0 && !load_chunk(&search, offset))
            break;
        if (is_known_start(request, 8 * offset) || !find_row(&search, 8 * offset, &row))
            continue;
        size_t followed = count_followed(&search, &row, 8 * offset);
        if (followed || (request->suspect_count == 0 && row.widest_gap)) {
            /* Where two events claim the same bytes, nothing tells which of them lost one. */
            *result = (struct resync_result){
                followed, 8 * offset < request->fault_bits ? row.second_bits : 8 * offset};
            return true;
        }
        if (!is_found && 8 * offset > request->fault_bits && row.widest_gap && !row.is_short) {
            *result = (struct resync_result){request->suspect_count, 8 * offset};
            last = MIN(last, offset + PATIENCE_BYTES);
            is_found = true;
        }
    }
    return is_found;
}

uint64_t resync_find_fill(struct walker *walker, const struct data_file *file, uint64_t begin,
                          uint64_t end)
{
    uint8_t bytes[CHUNK_BYTES + READ_SLACK_BYTES];
    for (int fill = -1; end > begin;) {
        size_t size = (size_t)MIN(end - begin, (uint64_t)CHUNK_BYTES);
        if (!data_handle_read(&walker->handle, file, end - size, bytes, size, NULL))
            break;
        fill = fill < 0 ? bytes[size - 1] & 0x80 ? 0xFF : 0 : fill;
        if (bytes[0] == fill && memcmp(bytes, bytes + 1, size - 1) == 0) {
            end -= size;
            continue;
        }
        for (; bytes[size - 1] == fill; size--)
            end--;
        break;
    }
    return end;
}
