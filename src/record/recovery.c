#include "record/recovery.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/ctf/metadata/manifest_parser.h"
#include "formats/ctf/seal.h"
#include "model/limits.h"
#include "record/namer.h"
#include "tracer/linux/buffers_note.h"
#include "tracer/linux/migration.h"
#include "transport/extras.h"

struct recovery {
    struct session session;
    struct transcript transcript;
    struct ring_copy copies[SESSION_MOST_RINGS];
    bool meets_copy[SESSION_MOST_RINGS]; /* the recorder had written up to the ring's copy */
    bool has_checksums;                  /* in what the recorder had written */
    struct extras extras;                /* it compresses if the recorder did */
    struct buffer restored;
    struct namer namer;
    struct thread_table threads;
    uint64_t end_ns;
};

static bool begin(struct recovery *recovery, const char *directory)
{
    struct settings settings = recovery->session.settings;
    /* Babeltrace would take it and what the recorder left for parts of one trace. */
    spur_identity_renew_uuid(&settings.identity);
    recovery->end_ns = settings.identity.start_ns;
    if (!spur_transcript_open(&recovery->transcript, directory))
        return false;
    recovery->transcript.namer = &recovery->namer.base;
    struct spur_error error;
    if (recovery->session.header->is_compressed) {
        if (!recovery->extras.base.compress &&
            !extras_init(&recovery->extras, NULL, true, &error)) {
            spur_transcript_note_fault(&recovery->transcript, "%s", error.message);
            return false;
        }
        recovery->transcript.output.compressor = &recovery->extras.base;
    }
    if (recovery->session.header->has_private_rings)
        spur_transcript_note_missing(&recovery->transcript,
                                     "the kernel's buffers ended with the recorder");
    return spur_transcript_begin(&recovery->transcript, recovery->session.header, &settings);
}

static void copy_ring(struct recovery *recovery, const struct ring *ring, uint32_t index,
                      uint32_t group)
{
    struct ring_copy *copy = &recovery->copies[index];
    spur_transcript_copy_ring(&recovery->transcript, ring, index, group, copy);
    if (copy->packet_count)
        recovery->end_ns = MAX(recovery->end_ns, ring_copy_packet(copy, 0)->end.time_ns);
    recovery->transcript.streams[index].output_lost = ring->undelivered;
}

static bool finish(struct recovery *recovery, transcript_speaker *say, struct spur_error *error)
{
    struct transcript *transcript = &recovery->transcript;
    bool has_begun = transcript->output.metadata_bytes;
    for (uint32_t index = 0; has_begun && index < SESSION_MOST_RINGS; index++) {
        spur_transcript_add_copy(transcript, &recovery->copies[index], recovery->end_ns);
        free(recovery->copies[index].slots);
    }
    if (has_begun) {
        spur_thread_table_take_log(&recovery->threads, &recovery->session.header->threads);
        spur_transcript_add_threads(transcript, &recovery->threads, 0);
        spur_transcript_finish(transcript, recovery->end_ns);
    }
    spur_thread_table_free(&recovery->threads);
    spur_transcript_close(transcript);
    bool is_whole = !transcript->fault[0] || fail(error, SPUR_EIO, "%s", transcript->fault);
    transcript->fault[0] = '\0';
    if (has_begun)
        spur_transcript_summarize(transcript, "from the buffers, recovered", say);
    return is_whole;
}

/* What the recorder had written */

static void keep_threads(struct recovery *recovery, const char *path, const struct buffer *text)
{
    struct arena arena = {0};
    struct manifest manifest;
    /* What comes before a record that the recorder did not finish is still good. */
    manifest_parse(&manifest, path, text->data, text->size, &arena, NULL);
    for (size_t i = 0; i < manifest.thread_count; i++) {
        const struct manifest_thread *thread = &manifest.threads[i];
        struct thread_sighting sighting = {
            thread->since_ns, thread->process_instance, thread->thread_id,
            .kind = thread->since_ns ? SIGHTING_AT_EVENT : SIGHTING_FROM_OUTSIDE};
        snprintf(sighting.name, sizeof sighting.name, "%s", thread->name);
        spur_thread_table_restore(&recovery->threads, &sighting);
    }
    arena_free(&arena);
}

static void read_written_metadata(struct recovery *recovery, const char *source)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    snprintf(path, sizeof path, "%s/" OUTPUT_METADATA, source);
    bool is_loaded = file_load(path, LIMIT_METADATA_BYTES, &text, NULL) && text.size;
    buffer_append(&text, "", 1);
    is_loaded &= !text.failed;
    /* Release 1.0 stored a header just as it is, with no checksums. */
    recovery->has_checksums = !is_loaded || manifest_find_crcs(text.data, text.size);
    if (is_loaded)
        keep_threads(recovery, path, &text);
    buffer_free(&text);
}

/* Returns its size as it is stored, or 0 if there is no sound one. */
static size_t read_header(const struct recovery *recovery, int fd, uint64_t offset_bytes,
                          struct packet_header *header, uint32_t *content_crc)
{
    uint8_t stored[OUTPUT_HEADER_BYTES + sizeof(uint64_t)];
    size_t size_bytes = recovery->has_checksums ? output_header_bytes(&recovery->transcript.output)
                                                : sizeof *header;
    if (file_read_at(fd, stored, size_bytes, offset_bytes) != (ssize_t)size_bytes)
        return 0;
    if (!recovery->has_checksums) {
        memcpy(header, stored, sizeof *header);
        header->ring_index = MIN(header->stream_instance, UINT32_MAX);
        header->process_instance = 0;
    } else if (!spur_output_load_header(stored, size_bytes, header, content_crc)) {
        return 0;
    }
    bool is_sound = header->magic == PACKET_MAGIC && header->ring_index <= SESSION_MOST_RINGS &&
                    header->packet_bits / 8 >= size_bytes &&
                    header->packet_bits / 8 <= 2 * LARGEST_PACKET_BYTES;
    return is_sound ? size_bytes : 0;
}

/* False at the first packet that the recorder did not finish, or that the ring still holds. */
static bool keep_packet(struct recovery *recovery, int fd, uint64_t *offset_bytes,
                        struct buffer *events)
{
    struct packet_header header;
    uint32_t content_crc = 0;
    size_t header_bytes = read_header(recovery, fd, *offset_bytes, &header, &content_crc);
    if (!header_bytes)
        return false;
    uint32_t index = header.ring_index;
    size_t size_bytes = header.packet_bits / 8 - header_bytes;
    const struct ring_copy *copy = index < SESSION_MOST_RINGS ? &recovery->copies[index] : NULL;
    if (copy && copy->packet_count &&
        header.begin_ns >= ring_copy_packet(copy, copy->packet_count - 1)->start.time_ns) {
        recovery->meets_copy[index] = true;
        return false;
    }
    struct transcript *transcript = &recovery->transcript;
    struct transcript_stream *stream = &transcript->streams[index];
    /* A flight buffer is written only at the end, and is now written afresh. */
    uint32_t group = copy ? session_group_of(&recovery->session, index) : MOST_GROUPS;
    if (group == MOST_GROUPS ? !copy || !recovery->session.header->has_private_rings
                             : recovery->session.settings.groups[group].mode == MODE_FLIGHT)
        return false;
    bool has_room = buffer_reserve(events, size_bytes + 1);
    if (has_room && file_read_at(fd, events->data, size_bytes, *offset_bytes + header_bytes) !=
                        (ssize_t)size_bytes)
        return false;
    *offset_bytes += header_bytes + size_bytes;
    if (has_room && recovery->has_checksums &&
        spur_crc32c(0, events->data, size_bytes) != content_crc) {
        spur_transcript_note_missing(transcript, "a packet that was to be recovered was damaged");
        return true;
    }
    if (has_room && size_bytes && transcript->output.compressor) {
        recovery->restored.size = 0;
        errno = ENOMEM;
        has_room =
            seal_restore((struct seal){.compression = SEAL_ZSTD}, NULL, (uint8_t *)events->data,
                         size_bytes, false, &recovery->restored, NULL);
        events = &recovery->restored;
        size_bytes = events->size;
    }
    memcpy(header.uuid, transcript->settings.identity.uuid, sizeof header.uuid);
    stream->file.instance = index;
    stream->file.packet_count = header.sequence_number;
    if (!has_room || !spur_output_append_packet(&transcript->output, &stream->file, &header,
                                                events->data, size_bytes, 0)) {
        spur_transcript_note_fault(transcript, "%s: cannot write the trace: %s",
                                   transcript->directory, strerror(errno));
        return false;
    }
    stream->end_ns = header.end_ns;
    stream->reported_lost = header.lost;
    return true;
}

static int is_stream_file(const struct dirent *entry)
{
    return strncmp(entry->d_name, OUTPUT_STREAM_PREFIX, strlen(OUTPUT_STREAM_PREFIX)) == 0;
}

/* A packet starts when the one before it ends, so anything else is a gap. */
static void check_seam(struct recovery *recovery, uint32_t index)
{
    const struct ring_copy *copy = &recovery->copies[index];
    const struct transcript_stream *stream = &recovery->transcript.streams[index];
    if (copy->packet_count && !recovery->meets_copy[index] &&
        stream->file.size_bytes > output_header_bytes(&recovery->transcript.output) &&
        stream->end_ns < ring_copy_packet(copy, copy->packet_count - 1)->start.time_ns)
        spur_transcript_note_missing(&recovery->transcript,
                                     "some packets were neither in the files nor in the buffers");
}

static void keep_written_packets(struct recovery *recovery, int directory_fd, const char *source)
{
    struct dirent **entries;
    struct buffer events = {0};
    read_written_metadata(recovery, source);
    int count = scandirat(directory_fd, ".", &entries, is_stream_file, versionsort);
    if (count < 0)
        spur_transcript_note_fault(&recovery->transcript, "%s: %s", source, strerror(errno));
    for (int i = 0; i < count; i++) {
        int fd = spur_open(directory_fd, entries[i]->d_name, O_RDONLY, 0);
        if (fd < 0)
            spur_transcript_note_fault(&recovery->transcript, "%s/%s: %s", source,
                                       entries[i]->d_name, strerror(errno));
        for (uint64_t offset_bytes = 0;
             fd >= 0 && keep_packet(recovery, fd, &offset_bytes, &events);)
            continue;
        spur_close(fd);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    buffer_free(&events);
    buffer_free(&recovery->restored);
    for (uint32_t index = 0; index < SESSION_MOST_RINGS; index++) {
        check_seam(recovery, index);
        if (recovery->transcript.streams[index].file.packet_count)
            recovery->transcript.lost_count += recovery->transcript.streams[index].output_lost;
    }
}

/* A session's file */

static void copy_file_rings(struct recovery *recovery, int fd)
{
    const struct session *session = &recovery->session;
    for (uint32_t index = 0; index < session->settings.most_rings; index++) {
        uint32_t group = session_group_of(session, index);
        if (group == MOST_GROUPS)
            continue;
        struct ring *ring = spur_session_map_ring(session, fd, index, group);
        if (!ring) {
            spur_transcript_note_fault(&recovery->transcript, "%s: cannot map a buffer: %s",
                                       session->path, strerror(errno));
            continue;
        }
        copy_ring(recovery, ring, index, group);
        munmap(ring, session_ring_bytes(session, group));
    }
}

/* The directory's descriptor may be -1. It closes the session's. */
static bool recover_session(struct recovery *recovery, int fd, int directory_fd, const char *source,
                            const char *directory, transcript_speaker *say,
                            struct spur_error *error)
{
    bool is_whole =
        spur_lock_holder(fd, SESSION_LOCK_RECORDER) != F_WRLCK ||
        fail(error, SPUR_EIO, "%s: its recorder is still running; see spur snapshot and spur stop",
             source);
    bool has_members = spur_lock_holder(fd, SESSION_LOCK_MEMBERS) != F_UNLCK;
    if (is_whole && begin(recovery, directory)) {
        copy_file_rings(recovery, fd);
        if (directory_fd >= 0)
            keep_written_packets(recovery, directory_fd, source);
    }
    is_whole = is_whole && finish(recovery, say, error);
    if (is_whole && has_members)
        say("a process still writes to these buffers; spur stop --force %.8s deletes them",
            recovery->session.settings.identity.uuid_text);
    else if (is_whole && session_is_path(recovery->session.path) &&
             unlink(recovery->session.path) == 0 && directory_fd >= 0)
        unlinkat(directory_fd, BUFFERS_NOTE, 0);
    spur_session_unmap(&recovery->session, fd);
    return is_whole;
}

/* An image of memory */

struct image {
    const char *path;
    const char *data;
    const char *end;
};

/* Returns the next place, from `from` on, where a structure has that magic, of any version, at that
 * offset. */
static const char *find_magic(const struct image *image, const char *from, const char *magic,
                              size_t offset_bytes, size_t size_bytes)
{
    size_t left_bytes = image->end - from;
    const char *found = left_bytes < size_bytes ? NULL
                                                : memmem(from + offset_bytes,
                                                         left_bytes - size_bytes + MAGIC_NAME_BYTES,
                                                         magic, MAGIC_NAME_BYTES);
    return found ? found - offset_bytes : NULL;
}

/* What lies in an image may not be aligned, so it is copied before it is used. */
static void copy_image_rings(struct recovery *recovery, const struct image *image)
{
    const struct settings *settings = &recovery->session.settings;
    for (const char *at = image->data;
         (at =
              find_magic(image, at, RING_MAGIC, offsetof(struct ring, label), sizeof(struct ring)));
         at++) {
        struct ring start;
        memcpy(&start, at, sizeof start);
        const struct ring_label *label = &start.label;
        if (memcmp(label->session_uuid, settings->identity.uuid, UUID_BYTES) != 0 ||
            label->index >= SESSION_MOST_RINGS ||
            label->group >= settings_count_with_reserve(settings) ||
            recovery->copies[label->index].slots)
            continue;
        size_t whole_bytes = session_ring_bytes(&recovery->session, label->group);
        size_t used_bytes = spur_migrate_ring_bytes(&start, whole_bytes);
        struct ring *ring = used_bytes && used_bytes <= (size_t)(image->end - at)
                                ? spur_map_private(whole_bytes)
                                : NULL;
        if (!ring) {
            spur_transcript_note_fault(
                &recovery->transcript,
                "%s: byte %td: a buffer is cut short, and its events are missing; raise ulimit -c",
                image->path, at - image->data);
            continue;
        }
        copy_ring(recovery, memcpy(ring, at, used_bytes), label->index, label->group);
        munmap(ring, whole_bytes);
        at += used_bytes - 1;
    }
    for (uint32_t index = 0; index < settings->most_rings; index++)
        if (session_group_of(&recovery->session, index) != MOST_GROUPS &&
            !recovery->copies[index].slots)
            spur_transcript_note_missing(&recovery->transcript,
                                         "the image of memory lacked some of the buffers");
}

/* Finds the next session from *at on, and copies its header. */
static bool next_session(const struct image *image, const char **at, struct session *session,
                         struct session_header *header)
{
    for (; (*at = find_magic(image, *at, SESSION_MAGIC, 0, sizeof header->magic)); ++*at) {
        if (spur_migrate_header(session, header, *at, image->end - *at)) {
            *at += header->header_bytes;
            return true;
        }
    }
    return false;
}

static bool recover_sessions(struct recovery *recovery, const struct image *image,
                             struct session_header *header, const char *directory,
                             transcript_speaker *say, struct spur_error *error)
{
    int count = 0;
    for (const char *at = image->data; next_session(image, &at, &recovery->session, header);)
        count++;
    bool is_whole = count || fail(error, SPUR_EIO,
                                  "%s: there are no trace buffers in it; was the process being "
                                  "recorded, and is the file whole? For firmware, give --metadata",
                                  image->path);
    for (const char *at = image->data; next_session(image, &at, &recovery->session, header);) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s%s", directory, count > 1 ? "/" : "",
                 count > 1 ? recovery->session.settings.identity.uuid_text : "");
        memset(recovery->copies, 0, sizeof recovery->copies);
        if (begin(recovery, path))
            copy_image_rings(recovery, image);
        is_whole &= finish(recovery, say, error);
    }
    return is_whole;
}

static bool recover_image(struct recovery *recovery, int fd, size_t size_bytes, const char *source,
                          const char *directory, transcript_speaker *say, struct spur_error *error)
{
    struct session_header *header = spur_map_private(sizeof *header);
    char *data = mmap(NULL, size_bytes + !size_bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    bool is_whole =
        header && data != MAP_FAILED
            ? recover_sessions(recovery, &(struct image){source, data, data + size_bytes}, header,
                               directory, say, error)
            : fail_errno(error, "%s", source);
    if (data != MAP_FAILED)
        munmap(data, size_bytes + !size_bytes);
    if (header)
        munmap(header, sizeof *header);
    return is_whole;
}

static bool recover_source(struct recovery *recovery, int fd, const char *source,
                           const char *directory, transcript_speaker *say, struct spur_error *error)
{
    struct stat status;
    char path[PATH_MAX];
    if (fd < 0 || fstat(fd, &status) != 0 || !realpath(source, path))
        return fail_errno(error, "%s", source);
    bool is_directory = S_ISDIR(status.st_mode);
    if (is_directory && !spur_buffers_note_read(fd, path))
        return fail(error, SPUR_EIO,
                    "%s: no buffers were left for it, so there is nothing to recover", source);
    int session_fd = spur_session_map(&recovery->session, path);
    if (session_fd >= 0)
        return recover_session(recovery, session_fd, is_directory ? fd : -1, source, directory, say,
                               error);
    if (is_directory)
        return fail(error, SPUR_EIO, "%s: cannot open its buffers, %s: %s", source, path,
                    errno == EPROTO ? "they are damaged, or of another version" : strerror(errno));
    return recover_image(recovery, fd, status.st_size, source, directory, say, error);
}

bool recovery_run(const char *source, const char *directory, transcript_speaker *say,
                  struct spur_error *error)
{
    struct recovery *recovery = calloc(1, sizeof *recovery);
    if (!recovery)
        return fail_memory(error);
    namer_init(&recovery->namer, NULL, say);
    int fd = spur_open(AT_FDCWD, source, O_RDONLY | O_NONBLOCK, 0);
    bool is_whole = recover_source(recovery, fd, source, directory, say, error);
    spur_close(fd);
    namer_free(&recovery->namer);
    extras_free_compressor(&recovery->extras);
    free(recovery);
    return is_whole;
}

bool recovery_discard(const char *id, struct spur_error *error)
{
    char path[SESSION_PATH_BYTES];
    struct session session;
    snprintf(path, sizeof path, SESSION_PATH_PREFIX "%s", id);
    int fd = spur_session_map(&session, path);
    bool is_removed = (fd >= 0 && unlink(path) == 0) || fail_errno(error, "%s", path);
    if (is_removed) {
        session.header->ended = true;
        spur_session_announce(&session, &(struct rules){0});
    }
    spur_session_unmap(&session, fd);
    return is_removed;
}
