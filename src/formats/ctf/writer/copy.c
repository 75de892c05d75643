#include "formats/ctf/writer/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/ctf/ctf.h"
#include "formats/ctf/reader/stream.h"
#include "formats/ctf/writer/folder.h"
#include "formats/ctf/writer/origins.h"
#include "formats/ctf/writer/translate.h"

enum {
    RUN_BYTES = 32 << 20, /* between two chances to stop */
    CHUNK_BYTES = 128 << 10,
};

/* Packets that follow each other in one file, and are still to be copied. */
struct run {
    const struct data_file *file;
    uint64_t offset;
    uint64_t end_offset;
};

struct copying {
    struct stream_file out;
    struct walker walker;
    struct run run;
    int fd;
    uint8_t *chunk;
};

/* Babeltrace stops where time goes back, and the begins and ends of packets count for that. */
static bool has_odd_times(const struct ctf_stream *stream, size_t index)
{
    const struct segment *segment = &stream->segments[index];
    return segment->has_unsound_end || segment->has_overlap || segment->first.has_false_begin ||
           (index && segment->first.has_begin &&
            segment->first.begin_ticks < segment[-1].last.end_ticks);
}

/* Packets with no size reach to the end of their file, so no other can follow them. */
static bool can_copy_stream(const struct ctf_stream *stream)
{
    const struct ctf_type *context = stream->class->class->packet_context.root;
    bool has_sizes = false;
    if (stream->stand_in_count)
        return false;
    for (uint32_t i = 0; context && i < context->member_count; i++)
        has_sizes |= context->members[i].type->roles & CTF_ROLE_BIT(CTF_ROLE_TOTAL_BITS);
    for (size_t i = 0; i < stream->segment_count; i++)
        if (stream->segments[i].has_seal || stream->segments[i].shares_numbers ||
            has_odd_times(stream, i) ||
            (!has_sizes && stream->segments[i].file != stream->segments->file))
            return false;
    /* Only some dialects forgive packets whose magic number or UUID is not the metadata's. */
    const struct packet_signature *signature = &stream->program->signature;
    if (stream->program->fixes_clocks || signature->magic != CTF_MAGIC ||
        signature->snapshot_count ||
        memcmp(signature->uuid, stream->program->schema->uuid, CTF_UUID_BYTES) != 0)
        return false;
    return !stream->stream.clock || stream->stream.clock->shift_ns == 0;
}

static bool prepare_trace(const struct trace *trace, enum ctf_dialect dialect,
                          struct buffer *metadata)
{
    const struct ctf_schema *schema = ctf_schema_of(trace);
    for (size_t i = 0; schema && i < trace->stream_count; i++)
        if (!can_copy_stream((const struct ctf_stream *)trace->streams[i]))
            return false;
    return schema && schema_translate(schema, dialect, metadata);
}

/* Lets the file system share or move the bytes itself, as far as it can. */
static void copy_in_kernel(struct run *run, int to)
{
    int from = open(run->file->path, O_RDONLY | O_CLOEXEC);
    off_t offset = (off_t)run->offset;
    while (from >= 0 && run->offset < run->end_offset &&
           copy_file_range(from, &offset, to, NULL, run->end_offset - run->offset, 0) > 0)
        run->offset = (uint64_t)offset;
    if (from >= 0)
        close(from);
}

static bool copy_run(struct copying *copying, struct spur_error *error)
{
    const struct write_request *request = copying->out.folder->request;
    struct run *run = &copying->run;
    if (request->should_stop())
        return fail(error, SPUR_EIO, "%s: stopped, and not written", request->name);
    stream_file_reserve(&copying->out, copying->fd, run->end_offset - run->offset);
    if (run->offset < run->end_offset)
        copy_in_kernel(run, copying->fd);
    for (size_t size; (size = MIN(run->end_offset - run->offset, (uint64_t)CHUNK_BYTES));
         run->offset += size) {
        if (!data_handle_read(&copying->walker.handle, run->file, run->offset, copying->chunk, size,
                              error))
            return false;
        if (!file_write_all(copying->fd, copying->chunk, size))
            return fail_errno(error, "%s", request->name);
    }
    return true;
}

static bool add_packet(struct copying *copying, const struct data_file *file, uint64_t offset,
                       const struct stretch *packet, struct spur_error *error)
{
    struct run *run = &copying->run;
    if (run->file != file || run->end_offset != offset ||
        run->end_offset - run->offset >= RUN_BYTES) {
        if (!copy_run(copying, error))
            return false;
        *run = (struct run){file, offset, offset};
    }
    run->end_offset = packet->end_offset;
    const struct packet_head *head = &packet->head;
    uint64_t words[WORD_COUNT] = {
        [WORD_TOTAL_BITS] = 8 * head->total_bytes,
        [WORD_CONTENT_BITS] = head->content_bits,
        [WORD_BEGIN_TICKS] = head->marks.begin_ticks,
        [WORD_END_TICKS] = head->marks.end_ticks,
        [WORD_DISCARDED_EVENTS] = head->marks.discarded_events,
        [WORD_STREAM_CLASS_ID] = head->stream->class->id,
        [WORD_STREAM_ID] = head->has_stream_id ? head->stream_id : 0,
        [WORD_SEQUENCE_NUMBER] = head->marks.sequence_number,
    };
    return stream_file_list(&copying->out, words, error);
}

static bool copy_segment(struct copying *copying, const struct segment *segment,
                         struct spur_error *error)
{
    struct stretch stretch;
    for (uint64_t offset = segment->offset; offset < segment->end_offset;
         offset = stretch.end_offset) {
        struct spur_error finding;
        walker_examine(&copying->walker, segment->file, offset, segment->end_offset, &stretch,
                       &finding);
        if (stretch.kind != STRETCH_PACKET && finding.code)
            return fail(error, finding.code, "%s", finding.message);
        if (stretch.kind == STRETCH_PACKET &&
            !add_packet(copying, segment->file, offset, &stretch, error))
            return false;
    }
    return true;
}

static bool copy_stream(const struct ctf_stream *stream, struct folder *folder,
                        struct spur_error *error)
{
    struct copying copying = {.walker.program = stream->program,
                              .fd = -1,
                              .chunk = malloc(CHUNK_BYTES + READ_SLACK_BYTES)};
    bool copied = (copying.chunk || fail_memory(error)) &&
                  stream_file_init(&copying.out, folder, stream->stream.name, error) &&
                  (copying.fd = stream_file_open(&copying.out, 0, error)) >= 0;
    for (size_t i = 0; copied && i < stream->segment_count; i++)
        copied = copy_segment(&copying, &stream->segments[i], error);
    copied = copied && copy_run(&copying, error) && stream_file_finish(&copying.out, error);
    if (copying.fd >= 0)
        copied &= stream_file_close(&copying.out, copying.fd, true, copied ? error : NULL);
    walker_close(&copying.walker);
    stream_file_free(&copying.out);
    free(copying.chunk);
    return copied;
}

static bool copy_traces(const struct write_request *request, const struct buffer *metadata,
                        struct spur_error *error)
{
    struct folder *folders = folders_make(request, error);
    bool copied = folders != NULL;
    for (size_t i = 0; copied && i < request->trace_count; i++) {
        const struct trace *trace = request->traces[i];
        folders[i].crcs_at = ctf_schema_of(trace)->crcs_at;
        folders[i].process_at = ctf_schema_of(trace)->process_at;
        for (size_t j = 0; copied && j < trace->stream_count; j++)
            copied = copy_stream((const struct ctf_stream *)trace->streams[j], &folders[i], error);
        for (size_t j = 0; j < trace->class_count; j++)
            if (!trace->classes[j]->name)
                dialect_warn_of_no_name(dialect_named(request->format), request);
        if (ctf_schema_of(trace)->dialect != dialect_named(request->format))
            dialect_warn_of_attributes(ctf_schema_of(trace), false, request);
        copied = copied && folder_write_metadata(&folders[i], dialect_named(request->format),
                                                 &metadata[i], error);
    }
    folders_free(folders, request->trace_count);
    return copied;
}

bool ctf_copy(const struct write_request *request, bool *copied, struct spur_error *error)
{
    struct buffer *metadata = calloc(request->trace_count, sizeof *metadata);
    if (!metadata)
        return fail_memory(error);
    *copied = !request->seal.compression && !request->seal.checksum && !request->seal.key_path &&
              origins_choose(request) == ORIGINS_KEPT;
    for (size_t i = 0; *copied && i < request->trace_count; i++)
        *copied = prepare_trace(request->traces[i], dialect_named(request->format), &metadata[i]);
    if (*copied)
        origins_warn_of_mix(request);
    bool sound = !*copied || copy_traces(request, metadata, error);
    for (size_t i = 0; i < request->trace_count; i++)
        buffer_free(&metadata[i]);
    free(metadata);
    return sound;
}
