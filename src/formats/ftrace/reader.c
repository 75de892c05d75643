/*
 * Reads the pages of the kernel's ring buffer that a trace.dat holds. A page has a time, the size
 * of its data with two flags, and then entries. An entry starts with 5 bits for its kind or size,
 * and 27 for the time since the one before.
 */
#include "formats/ftrace/ftrace.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "formats/ftrace/records.h"
#include "model/file_trace.h"

enum {
    ENTRY_PADDING = 29,
    ENTRY_TIME_STEP = 30,
    ENTRY_TIME = 31,
    STEP_BITS = 27,
    TIME_BITS = 32 + STEP_BITS,
    SIZE_MASK = (1 << 27) - 1,
    HAS_LOSS_COUNT = 1 << 30,
    READ_BYTES = 256 << 10,
};

#define FOLLOWS_LOSS (UINT32_C(1) << 31)

/* A loss that reaches the trace's first or last event, whose time is known only at the end. */
struct edge_loss {
    uint32_t stream;
    uint64_t count;
    struct time_range times; /* NOT_TOLD at that edge */
};

struct ftrace_reader {
    struct import *import;
    struct dat_file file;
    struct records records;
    uint32_t size_bytes, data_offset; /* in a page */
    struct time_range times;
    VECTOR(struct edge_loss) edge_losses;
    struct buffer bytes;
    uint64_t claimed_bytes;
    /* Of the pages being read. */
    const struct dat_pages *pages;
    uint32_t stream, stream_count;
    uint64_t offset;
    int64_t latest_ns; /* or NOT_TOLD */
    bool is_after_loss;
    uint64_t lost_count;
};

static bool begin_stream(struct ftrace_reader *reader)
{
    const struct dat_pages *pages = reader->pages;
    char name[320];
    snprintf(name, sizeof name, "%s%s_%" PRId64, *pages->instance ? pages->instance : "kernel",
             pages->cpu == NOT_TOLD ? "_part" : "",
             pages->cpu == NOT_TOLD ? reader->stream_count++ : pages->cpu);
    reader->latest_ns = NOT_TOLD;
    reader->is_after_loss = false;
    return import_find_stream(reader->import, (struct imported_stream){name, 0, true},
                              &reader->stream);
}

static void note_loss(struct ftrace_reader *reader, uint64_t count)
{
    reader->lost_count = reader->is_after_loss ? 0 : count;
    reader->is_after_loss = true;
}

/* It ends at that time, or with NOT_TOLD at the trace's end. */
static bool end_loss(struct ftrace_reader *reader, int64_t time_ns)
{
    struct edge_loss loss = {reader->stream, reader->lost_count, {reader->latest_ns, time_ns}};
    if (!reader->is_after_loss)
        return true;
    reader->is_after_loss = false;
    return time_ns != NOT_TOLD && reader->latest_ns != NOT_TOLD
               ? import_add_loss(reader->import, loss.stream, false, loss.count, loss.times)
               : VECTOR_PUSH(&reader->edge_losses, loss) || fail_memory(&reader->import->error);
}

static void report_damage(struct ftrace_reader *reader, const char *cause)
{
    import_report(reader->import, SPUR_EINVALID, "%s: byte %" PRIu64 ": %s", reader->import->path,
                  reader->offset, cause);
    note_loss(reader, 0);
}

static int64_t to_ns(const struct dat_file *file, uint64_t ticks)
{
    uint128_t time_ns = file->tick_multiplier
                            ? (uint128_t)ticks * file->tick_multiplier >> file->tick_shift
                            : ticks;
    return (int64_t)MIN(time_ns, (uint128_t)INT64_MAX);
}

static bool add_record(struct ftrace_reader *reader, uint64_t ticks, const char *record,
                       size_t size)
{
    struct draft *draft = &reader->import->draft;
    int64_t time_ns = to_ns(&reader->file, ticks);
    draft_clear(draft);
    enum record_outcome outcome = records_draft(&reader->records, record, size);
    if (outcome == RECORD_UNKNOWN)
        report_damage(reader, "an event has no format in the file, or does not fit it; skipped it");
    if (outcome != RECORD_DRAFTED)
        return outcome != RECORD_FAILED;
    if (!end_loss(reader, time_ns))
        return false;
    reader->latest_ns = draft->time_ns = time_ns;
    reader->times = (struct time_range){MIN(reader->times.begin_ns, time_ns),
                                        MAX(reader->times.end_ns, time_ns)};
    draft->stream = reader->stream;
    if (reader->pages->cpu != NOT_TOLD)
        draft_add_number(&draft->context, TEXT("cpu_id"), TAG_U32, (uint64_t)reader->pages->cpu);
    return import_add(reader->import);
}

/* The file's end may have cut the page, and then what is_whole says. */
static bool take_entries(struct ftrace_reader *reader, uint64_t ticks, const char *at,
                         const char *end, bool is_whole)
{
    struct kernel_machine machine = reader->file.machine;
    for (size_t size; end - at >= 4; at += size) {
        uint32_t head = (uint32_t)machine_load(machine, at, 4);
        uint32_t kind = machine.is_big_endian ? head >> STEP_BITS : head & 31;
        uint64_t step = machine.is_big_endian ? head & SIZE_MASK : head >> 5;
        uint64_t word = end - at >= 8 ? machine_load(machine, at + 4, 4) : 0;
        if (kind == ENTRY_PADDING && !step)
            return true;
        size_t lead = kind && kind < ENTRY_PADDING ? 4 : 8;
        size = lead == 4              ? 4 + 4 * (size_t)kind
               : kind > ENTRY_PADDING ? 8
                                      : 4 + (size_t)((word + 3) & ~UINT64_C(3));
        if (size < lead || size > (size_t)(end - at)) {
            if (is_whole)
                report_damage(reader, "an event runs past its page; skipped the rest of the page");
            return true;
        }
        step |= kind > ENTRY_PADDING ? word << STEP_BITS : 0;
        ticks = kind == ENTRY_TIME ? ticks >> TIME_BITS << TIME_BITS | step : ticks + step;
        if (kind < ENTRY_PADDING && !add_record(reader, ticks, at + lead, size - lead))
            return false;
    }
    return true;
}

static bool take_page(struct ftrace_reader *reader, const char *page, size_t size)
{
    struct kernel_machine machine = reader->file.machine;
    if (size < reader->data_offset)
        return true;
    uint64_t ticks = machine_load(machine, page, 8);
    uint32_t state = (uint32_t)machine_load(machine, page + 8, reader->size_bytes);
    size_t end = reader->data_offset + (state & SIZE_MASK);
    if (end > reader->pages->page_bytes) {
        report_damage(reader, "a page claims more than it can hold; skipped it");
        return true;
    }
    /* With no table of the CPUs, only a step back in time shows where the next one's pages begin.
     */
    if (reader->pages->cpu == NOT_TOLD && end > reader->data_offset &&
        to_ns(&reader->file, ticks) < reader->latest_ns && !begin_stream(reader))
        return false;
    if (state & FOLLOWS_LOSS)
        note_loss(reader, state & HAS_LOSS_COUNT && end + machine.long_bytes <= size
                              ? machine_load(machine, page + end, machine.long_bytes)
                              : 0);
    return take_entries(reader, ticks, page + reader->data_offset, page + MIN(end, size),
                        end <= size);
}

static bool take_pages(struct ftrace_reader *reader)
{
    size_t page_bytes = reader->pages->page_bytes;
    for (size_t at = 0; at < reader->bytes.size; at += page_bytes) {
        if (!take_page(reader, reader->bytes.data + at, MIN(page_bytes, reader->bytes.size - at)))
            return false;
        reader->offset += reader->pages->is_compressed ? 0 : page_bytes;
    }
    return true;
}

static bool read_plain(struct ftrace_reader *reader, uint64_t end)
{
    size_t step =
        MAX(READ_BYTES / reader->pages->page_bytes, 1u) * (size_t)reader->pages->page_bytes;
    while (reader->offset < end) {
        size_t size = (size_t)MIN(end - reader->offset, step);
        reader->bytes.size = 0;
        if (!buffer_reserve(&reader->bytes, size))
            return fail_memory(&reader->import->error);
        ssize_t got = reader->offset >= reader->import->size_bytes
                          ? 0
                          : file_read_at(reader->file.fd, reader->bytes.data, size, reader->offset);
        reader->bytes.size = (size_t)MAX(got, 0);
        if (!take_pages(reader))
            return false;
        if (got != (ssize_t)size) {
            reader->offset = MIN(reader->offset, reader->import->size_bytes);
            report_damage(reader, "the file ends before a CPU's events do, so it was cut short");
            break;
        }
    }
    return true;
}

/* A CPU's chunks follow their count. */
static bool read_chunks(struct ftrace_reader *reader, bool *is_whole)
{
    char bytes[4];
    *is_whole = reader->offset < reader->import->size_bytes &&
                file_read_at(reader->file.fd, bytes, sizeof bytes, reader->offset) == sizeof bytes;
    uint64_t next = reader->offset + sizeof bytes;
    for (uint64_t count = *is_whole ? machine_load(reader->file.machine, bytes, sizeof bytes) : 0;
         count && *is_whole; count--) {
        reader->offset = next;
        bool is_sound = dat_file_unpack(&reader->file, &next, &reader->bytes);
        if (reader->import->error.code || !take_pages(reader))
            return false;
        *is_whole = next > reader->offset + 2 * sizeof bytes && next <= reader->import->size_bytes;
        if (!is_sound && *is_whole)
            report_damage(reader, "a compressed chunk is damaged; skipped it");
    }
    if (!*is_whole)
        report_damage(reader, "a CPU's compressed events break off here; skipped the rest");
    reader->offset = next;
    return true;
}

static bool read_pages(struct ftrace_reader *reader, const struct dat_pages *pages)
{
    uint64_t end = pages->offset + MIN(pages->size_bytes, UINT64_MAX - pages->offset);
    reader->pages = pages;
    reader->offset = pages->offset;
    if (pages->page_bytes <= reader->data_offset || pages->page_bytes > LARGEST_PAGE_BYTES)
        return fail(&reader->import->error, SPUR_EINVALID,
                    "%s: its pages cannot have %" PRIu32 " bytes", reader->import->path,
                    pages->page_bytes);
    /* Each byte is read once, however the tables overlap. */
    if ((reader->claimed_bytes +=
         MIN(end, reader->import->size_bytes) - MIN(pages->offset, reader->import->size_bytes)) >
        reader->import->size_bytes)
        return fail(&reader->import->error, SPUR_EINVALID, "%s: the events of its CPUs overlap",
                    reader->import->path);
    for (bool goes_on = true; goes_on;) {
        if (!begin_stream(reader) ||
            !(pages->is_compressed ? read_chunks(reader, &goes_on) : read_plain(reader, end)) ||
            !end_loss(reader, NOT_TOLD))
            return false;
        reader->offset += -reader->offset % pages->page_bytes;
        goes_on &= pages->is_compressed && pages->cpu == NOT_TOLD && reader->offset < end;
    }
    return true;
}

/* The size of a page's second field is that of the kernel's long. */
static void measure_pages(struct ftrace_reader *reader)
{
    const char *text = reader->file.page_format, *field = text ? strstr(text, " commit;") : NULL;
    const char *size = field ? strstr(field, "size:") : NULL;
    if (size)
        reader->file.machine.long_bytes = size[strlen("size:")] == '4' ? 4 : 8;
    reader->size_bytes = reader->file.machine.long_bytes;
    reader->data_offset = 8 + reader->size_bytes;
}

static bool describe(struct ftrace_reader *reader)
{
    struct import *import = reader->import;
    const struct dat_file *file = &reader->file;
    const char *clock = file->clock ? file->clock : "";
    /* It reads "SYSTEM HOST RELEASE MACHINE". */
    const char *host = file->uname ? strchr(file->uname, ' ') : NULL;
    import->origin_ns = file->offset_ns;
    if (!file->tick_multiplier && (!strcmp(clock, "counter") || !strcmp(clock, "uptime") ||
                                   !strcmp(clock, "x86-tsc") || !strcmp(clock, "ppc-tb")))
        import_report(import, 0,
                      "%s: its clock \"%s\" has ticks of no known length; each is shown as a "
                      "nanosecond",
                      import->path, clock);
    if (file->dropped_count &&
        !import_add_loss(import, 0, false, file->dropped_count, UNKNOWN_TIMES))
        return false;
    return import_describe(import, "domain", TEXT("kernel"), false) &&
           (!host || import_describe(import, "hostname",
                                     (struct literal){host + 1, strcspn(host + 1, " ")}, false)) &&
           (!*clock || import_describe(import, "trace_clock", text_of(clock), false));
}

static bool add_edge_losses(struct ftrace_reader *reader)
{
    bool has_events = reader->times.begin_ns <= reader->times.end_ns;
    for (size_t i = 0; i < reader->edge_losses.count; i++) {
        const struct edge_loss *loss = &reader->edge_losses.items[i];
        struct time_range times = {
            loss->times.begin_ns == NOT_TOLD ? reader->times.begin_ns : loss->times.begin_ns,
            loss->times.end_ns == NOT_TOLD ? reader->times.end_ns : loss->times.end_ns};
        if (has_events && !import_add_loss(reader->import, loss->stream, false, loss->count, times))
            return false;
    }
    return true;
}

static bool read_file(struct import *import)
{
    struct ftrace_reader reader = {import, {.import = import}, .times = {INT64_MAX, INT64_MIN}};
    bool sound = dat_file_open(&reader.file) && records_init(&reader.records, &reader.file) &&
                 describe(&reader);
    measure_pages(&reader);
    for (size_t i = 0; sound && i < reader.file.pages.count; i++)
        sound = read_pages(&reader, &reader.file.pages.items[i]);
    sound = sound && add_edge_losses(&reader);
    records_free(&reader.records);
    dat_file_close(&reader.file);
    VECTOR_FREE(&reader.edge_losses);
    buffer_free(&reader.bytes);
    return sound;
}

static bool claims(const struct location *location, bool *failed)
{
    (void)failed;
    char start[sizeof DAT_MAGIC] = "";
    file_trace_peek(location, start, strlen(DAT_MAGIC));
    return strcmp(start, DAT_MAGIC) == 0;
}

static bool open_traces(const struct location *locations, size_t count, unsigned threads,
                        trace_list *traces, struct notices *notices)
{
    return import_open(&(struct importer){"trace-dat", read_file}, locations, count, threads,
                       traces, notices);
}

const struct source_format ftrace_source = {true, claims, open_traces, .is_foreign = true};
