/* Opens a Heph file with one pass over its packets: for the epoch, the losses and the order. */
#include "formats/heph/trace.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bits.h"
#include "base/block_cache.h"
#include "model/limits.h"

enum {
    SMALLEST_METADATA_BYTES = HEPH_AT_OPTION + 2,
    SMALLEST_EVENT_BYTES = HEPH_AT_DESCRIPTION + 2,
};

struct latest {
    uint32_t counter;
    uint32_t earlier_counter;
    bool has_jumped; /* from the one to the other */
    uint64_t end;
    struct heph_key gap; /* held until the next counter bears it out */
    struct latest *next;
};

struct pass {
    struct heph_trace *trace;
    struct block_cache cache;
    uint64_t size_bytes;
    struct extent *extent; /* or NULL */
    struct table streams;  /* of struct latest, by ID */
    struct latest *all;
    bool misses_events;
    struct notices *notices;
    struct spur_error error;
};

static PRINTF_LIKE(4, 5) void report(struct pass *pass, int code, uint64_t offset,
                                     const char *format, ...)
{
    struct spur_error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, code, format, arguments);
    va_end(arguments);
    error_set(&line, code, "%s: byte %" PRIu64 ": %s", pass->trace->file.trace.path, offset,
              line.message);
    struct notice notice = notice_of_line(&line, format);
    notices_add_or_count(pass->notices, &notice);
}

static bool is_wanted(const struct pass *pass, uint64_t offset)
{
    return !pass->extent || offset >= pass->extent->start;
}

static bool add_gap(struct pass *pass, const struct heph_key *gap)
{
    if (pass->trace->tells_losses)
        return true;
    pass->trace->file.stream.lost_events += gap->lost;
    return !gap->lost || !is_wanted(pass, gap->offset) ||
           order_add(&pass->trace->order, *gap, &pass->error);
}

static bool follow_counter(struct pass *pass, struct latest *latest, uint32_t counter,
                           const struct heph_key *key)
{
    if (UNLIKELY(latest->has_jumped) && counter - latest->earlier_counter == 2) {
        report(pass, 0, latest->gap.offset,
               "an event's counter does not fit between those around it, so it may be damaged");
        latest->counter = counter - 1;
    } else if (!add_gap(pass, &latest->gap)) {
        return false;
    }
    /* A counter that steps back was restarted. */
    uint32_t advance = counter - latest->counter;
    latest->gap =
        (struct heph_key){MIN(latest->end, key->end), MAX(latest->end, key->end), key->offset, 0,
                          advance > 1 && advance < UINT32_C(1) << 31 ? advance - 1 : 0};
    latest->has_jumped = advance != 1;
    latest->earlier_counter = latest->counter;
    return true;
}

static bool note_span_record(struct pass *pass, const uint8_t *head, const struct heph_key *key)
{
    enum {
        NAME_BYTES = sizeof PHASE_ARGUMENT - 1,
        AT_WORD = 2 + NAME_BYTES + 1 + 2,
    };
    uint8_t first[AT_WORD + 1]; /* of the attributes */
    uint32_t at =
        SMALLEST_EVENT_BYTES + (head[HEPH_AT_DESCRIPTION] << 8 | head[HEPH_AT_DESCRIPTION + 1]);
    bool *is_found = &pass->trace->file.trace.has_span_records;
    if (*is_found || key->start != key->end || at + sizeof first > key->size_bytes)
        return true;
    if (!block_cache_read(&pass->cache, key->offset + at, first, sizeof first, &pass->error))
        return false;
    *is_found =
        memcmp(first + 2, PHASE_ARGUMENT, NAME_BYTES) == 0 && first[AT_WORD] != *HEPH_INSTANT;
    return true;
}

/* All of a copy's events have the attribute or none does, so each stream's first one tells. */
static bool note_switches(struct pass *pass, const struct heph_key *key)
{
    uint8_t last[HEPH_CONTEXT_SIZE_BYTES];
    if (key->size_bytes < SMALLEST_EVENT_BYTES + sizeof last)
        return true;
    if (!block_cache_read(&pass->cache, key->offset + key->size_bytes - sizeof last, last,
                          sizeof last, &pass->error))
        return false;
    if (!heph_is_context_size(last))
        return true;
    struct heph_trace *trace = pass->trace;
    uint64_t bits = load_be64(last + sizeof last - sizeof bits);
    size_t count = 0;
    snprintf(trace->command, sizeof trace->command, "%" PRIu64, bits >> HEPH_COMMAND_SHIFT);
    if (bits & HEPH_OF_KERNEL)
        trace->entries[count++] = (struct environment_entry){"domain", "kernel", false};
    if (bits >> HEPH_COMMAND_SHIFT)
        trace->entries[count++] = (struct environment_entry){FOLLOWED_ENTRY, trace->command, true};
    trace->file.trace.environment = (struct environment){trace->entries, count};
    trace->file.trace.has_switches = true;
    return true;
}

static bool take_event(struct pass *pass, const uint8_t *head, uint64_t offset)
{
    struct heph_key key = {load_be64(head + HEPH_AT_START), load_be64(head + HEPH_AT_END), offset,
                           load_be32(head + HEPH_AT_SIZE), 0};
    uint32_t counter = load_be32(head + HEPH_AT_COUNTER);
    void **slot = table_slot(&pass->streams, head + HEPH_AT_STREAM, 4);
    struct latest *latest = slot ? *slot : NULL;
    if (!latest) {
        if (!slot || !(*slot = latest = ARENA_NEW(&pass->streams.keys, struct latest)))
            return fail_memory(&pass->error);
        *latest = (struct latest){.next = pass->all};
        pass->all = latest;
        if (!note_switches(pass, &key))
            return false;
    } else if (!follow_counter(pass, latest, counter, &key)) {
        return false;
    }
    latest->counter = counter;
    latest->end = key.end;
    return note_span_record(pass, head, &key) &&
           (!is_wanted(pass, offset) || order_add(&pass->trace->order, key, &pass->error));
}

static bool take_loss(struct pass *pass, uint64_t offset)
{
    uint8_t packet[HEPH_LOSS_BYTES];
    if (!block_cache_read(&pass->cache, offset, packet, sizeof packet, &pass->error))
        return false;
    struct stream *stream = &pass->trace->file.stream;
    uint64_t count = load_be64(packet + HEPH_AT_LOSS_COUNT);
    bool of_packets = packet[HEPH_AT_LOSS_FLAGS] & HEPH_LOSS_OF_PACKETS;
    *(of_packets ? &stream->lost_packets : &stream->lost_events) += count;
    stream->uncounted_losses += !count;
    pass->trace->tells_losses = true;
    struct heph_key key = {load_be64(packet + HEPH_AT_LOSS_BEGIN),
                           load_be64(packet + HEPH_AT_LOSS_END), offset, 0, 0};
    return !is_wanted(pass, offset) || order_add(&pass->trace->order, key, &pass->error);
}

static bool take_option(struct pass *pass, const uint8_t *head, uint64_t offset)
{
    enum {
        EPOCH_BYTES = sizeof HEPH_EPOCH_OPTION - 1
    };
    uint32_t left = load_be32(head + HEPH_AT_SIZE) - SMALLEST_METADATA_BYTES;
    uint32_t name_bytes = load_be32(head + HEPH_AT_OPTION) >> 16;
    const uint8_t *name = head + SMALLEST_METADATA_BYTES;
    if (name_bytes > left) {
        report(pass, SPUR_EINVALID, offset, "an option's name runs past its packet; skipped it");
    } else if (name_bytes == strlen(HEPH_MISSING_OPTION) &&
               memcmp(name, HEPH_MISSING_OPTION, name_bytes) == 0) {
        if (load_be32(head + HEPH_AT_SIZE) == HEPH_LOSS_BYTES)
            return take_loss(pass, offset);
        pass->misses_events = true;
    } else if (name_bytes != EPOCH_BYTES || memcmp(name, HEPH_EPOCH_OPTION, EPOCH_BYTES) != 0) {
        report(pass, 0, offset, "skipped the unknown option \"%.*s\"",
               (int)MIN(name_bytes, (uint32_t)SMALLEST_EVENT_BYTES - SMALLEST_METADATA_BYTES),
               name);
    } else if (left != EPOCH_BYTES + 8) {
        report(pass, SPUR_EINVALID, offset, "the epoch is not 64 bits; skipped it");
    } else {
        pass->trace->epoch_ns = load_be64(name + EPOCH_BYTES);
        pass->trace->file.clock.from_epoch = true;
    }
    return true;
}

/* Says what is wrong with the packet that seems to start here, or NULL. */
static const char *find_fault(const uint8_t *head, uint64_t left)
{
    uint32_t magic = load_be32(head), size = load_be32(head + HEPH_AT_SIZE);
    if (left < HEPH_AT_OPTION)
        return "the file ends inside a packet";
    if (magic != HEPH_EVENT_MAGIC && magic != HEPH_METADATA_MAGIC)
        return "no packet starts here, since the magic number is wrong";
    if (size < (magic == HEPH_EVENT_MAGIC ? SMALLEST_EVENT_BYTES : SMALLEST_METADATA_BYTES))
        return "a packet's size is too small for its fixed fields";
    if (size > left)
        return "a packet runs past the end of the file";
    return size > LIMIT_EVENT_BYTES ? "a packet is past the limit on an event's size" : NULL;
}

static bool read_head(struct pass *pass, uint64_t offset, uint8_t *head)
{
    size_t size = MIN(pass->size_bytes - offset, (uint64_t)SMALLEST_EVENT_BYTES);
    return block_cache_read(&pass->cache, offset, head, size, &pass->error);
}

/* Returns where the next packet starts. That is before the fault if the size before was too large.
 */
static uint64_t pass_damage(struct pass *pass, uint64_t from, uint64_t fault_offset,
                            const char *fault)
{
    uint8_t head[SMALLEST_EVENT_BYTES] = {0};
    const uint64_t file_bytes = pass->size_bytes;
    bool zeros = fault_offset > 0, ones = zeros;
    uint64_t offset = from;
    for (; offset < file_bytes && read_head(pass, offset, head) &&
           find_fault(head, file_bytes - offset);
         offset++) {
        zeros &= offset < fault_offset || head[0] == 0;
        ones &= offset < fault_offset || head[0] == 0xFF;
    }
    if (offset == file_bytes && pass->extent && pass->extent->may_grow)
        return offset;
    if (offset <= fault_offset && offset < file_bytes)
        report(pass, SPUR_EINVALID, from - 1,
               "a packet claims %" PRIu64 " bytes, but the next one starts after %" PRIu64,
               fault_offset - from + 1, offset - from + 1);
    else if (offset == file_bytes && (zeros || ones))
        report(pass, 0, fault_offset, "ignored %" PRIu64 " bytes of fill", offset - fault_offset);
    else
        report(pass, SPUR_EINVALID, fault_offset, "%s; skipped %" PRIu64 " bytes", fault,
               offset - fault_offset);
    return offset;
}

static bool walk_packets(struct pass *pass)
{
    uint8_t head[SMALLEST_EVENT_BYTES] = {0};
    pass->extent = pass->trace->file.data.extent;
    const uint64_t file_bytes = pass->size_bytes =
        MIN(pass->cache.size_bytes, pass->trace->file.data.size_bytes);
    for (uint64_t offset = 0, searched_from = 1; offset < file_bytes;) {
        if (!read_head(pass, offset, head))
            return false;
        const char *fault = find_fault(head, file_bytes - offset);
        if (fault) {
            offset = pass_damage(pass, searched_from, offset, fault);
            searched_from = offset + 1;
            continue;
        }
        searched_from = offset + 1;
        if (!(load_be32(head) == HEPH_METADATA_MAGIC ? take_option : take_event)(pass, head,
                                                                                 offset))
            return false;
        pass->trace->file.stream.packet_count++;
        offset += load_be32(head + HEPH_AT_SIZE);
        if (pass->extent)
            pass->extent->sorted_end = offset;
    }
    for (const struct latest *latest = pass->all; latest; latest = latest->next)
        if (!add_gap(pass, &latest->gap))
            return false;
    return sorter_finish(&pass->trace->order, &pass->error);
}

static void close_trace(struct trace *base)
{
    struct heph_trace *trace = (struct heph_trace *)base;
    sorter_free(&trace->order);
    file_trace_free(&trace->file);
    free(trace);
}

static bool open_trace(const struct location *location, unsigned threads, trace_list *traces,
                       struct notices *notices)
{
    struct heph_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return false;
    trace->order.may_use_thread = threads > 1;
    struct pass pass = {.trace = trace, .notices = notices, .error.code = SPUR_ENOMEM};
    size_t first_notice = notices->list.count;
    bool opened = file_trace_init(&trace->file, "heph", location) &&
                  block_cache_open(&pass.cache, location->path, 1, &pass.error) &&
                  walk_packets(&pass) &&
                  (VECTOR_PUSH(traces, &trace->file.trace) || fail_memory(&pass.error));
    trace->file.trace.close = close_trace;
    trace->file.trace.has_tasks_per_thread = !trace->file.trace.has_switches;
    trace->file.stream.open = heph_scanner_open;

    block_cache_close(&pass.cache);
    table_free(&pass.streams);
    for (size_t i = first_notice; opened && i < notices->list.count; i++)
        notices->list.items[i].stream = &trace->file.stream;
    if (opened && pass.misses_events) {
        notices_add_missing(notices, location->path, "its writer says so");
        if (!notices->failed)
            notices->list.items[notices->list.count - 1].trace = &trace->file.trace;
    }
    if (opened)
        return true;
    close_trace(&trace->file.trace);
    if (pass.error.code != SPUR_ENOMEM)
        notices_add_error(notices, &pass.error);
    return pass.error.code != SPUR_ENOMEM;
}

static bool open_traces(const struct location *locations, size_t count, unsigned threads,
                        trace_list *traces, struct notices *notices)
{
    for (size_t i = 0; i < count; i++)
        if (!open_trace(&locations[i], threads, traces, notices))
            return false;
    return true;
}

static bool claims(const struct location *location, bool *failed)
{
    enum {
        LONGEST_BANNER_BYTES = 4 << 10
    };
    (void)failed;
    uint8_t bytes[LONGEST_BANNER_BYTES];
    size_t size = file_trace_peek(location, bytes, sizeof bytes);
    /* A capture of a console may start with text. */
    for (size_t at = 0; at + 4 <= size; at++) {
        if (load_be32(bytes + at) == HEPH_EVENT_MAGIC ||
            load_be32(bytes + at) == HEPH_METADATA_MAGIC)
            return true;
        if (bytes[at] > '~')
            break;
    }
    return false;
}

const struct source_format heph_source = {true, claims, open_traces, NULL, false};
