#include "formats/ctf/writer/folder.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"
#include "formats/ctf/instance.h"
#include "formats/ctf/metadata/manifest_parser.h"
#include "formats/ctf/writer/names.h"

enum {
    INDEX_FLUSH_BYTES = 16 << 10,
    LEAST_RESERVED_BYTES = 64 << 10,
};

/* The size of the directories that all the traces' paths start with. */
static size_t measure_common_start(const struct write_request *request)
{
    const char *first = request->traces[0]->name;
    size_t size = strlen(first);
    for (size_t i = 1; i < request->trace_count; i++)
        while (strncmp(first, request->traces[i]->name, size) != 0)
            size--;
    while (size > 0 && first[size - 1] != '/')
        size--;
    return size;
}

static bool make_folder(struct folder *folder, const char *name, struct spur_error *error)
{
    static const char *const reserved[] = {"metadata", "index"};
    const struct write_request *request = folder->request;
    struct arena *arena = &folder->names.keys;
    folder->path = name ? path_join(arena, request->directory, name) : request->directory;
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (!folder->path || !name_take(&folder->names, reserved[i], arena))
            return fail_memory(error);
    /* It saves ext4 a quarter of its work, but would keep others from compressing or sharing. */
    struct statfs system;
    folder->reserves_space =
        statfs(request->directory, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC;
    return !name || mkdir(folder->path, 0777) == 0 || fail_errno(error, "%s", request->name);
}

struct folder *folders_make(const struct write_request *request, struct spur_error *error)
{
    struct folder *folders = calloc(request->trace_count, sizeof *folders);
    struct table taken = {0};
    size_t common_size = measure_common_start(request);
    bool made = (folders && name_take(&taken, "metadata", &taken.keys)) || fail_memory(error);
    for (size_t i = 0; made && i < request->trace_count; i++) {
        const char *name =
            name_take(&taken, name_for_file(request->traces[i]->name + common_size, &taken.keys),
                      &taken.keys);
        folders[i].request = request;
        folders[i].trace = request->traces[i];
        made = name ? make_folder(&folders[i], request->trace_count > 1 ? name : NULL, error)
                    : fail_memory(error);
    }
    table_free(&taken);
    if (made)
        return folders;
    folders_free(folders, request->trace_count);
    return NULL;
}

void folders_free(struct folder *folders, size_t count)
{
    for (size_t i = 0; folders && i < count; i++) {
        table_free(&folders[i].names);
        VECTOR_FREE(&folders[i].files);
        VECTOR_FREE(&folders[i].missing);
    }
    free(folders);
}

static int open_at(const struct folder *folder, const char *path, off_t offset, int whence,
                   struct spur_error *error)
{
    /* Not O_APPEND, which copy_file_range refuses. */
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0 && lseek(fd, offset, whence) >= 0)
        return fd;
    error_set_errno(error, "%s", folder->request->name);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool close_written(const struct folder *folder, int fd, bool written,
                          struct spur_error *error)
{
    written = written || fail_errno(error, "%s", folder->request->name);
    return close(fd) == 0 ? written : written && fail_errno(error, "%s", folder->request->name);
}

static bool append(const struct folder *folder, const char *path, const struct buffer *bytes,
                   struct spur_error *error)
{
    if (!path || bytes->failed)
        return fail_memory(error);
    int fd = open_at(folder, path, 0, SEEK_END, error);
    return fd >= 0 &&
           close_written(folder, fd, file_write_all(fd, bytes->data, bytes->size), error);
}

bool folder_note_missing(struct folder *folder, const char *reason)
{
    const char *copy = arena_printf(&folder->names.keys, "%s", reason);
    return copy && VECTOR_PUSH(&folder->missing, copy);
}

/* The manifest opens as early as it can, so that metadata which was cut anywhere has that. */
static size_t find_opening_place(enum ctf_dialect dialect, const struct buffer *text, size_t end)
{
    const char *found = NULL;
    if (dialect == CTF_DIALECT_1_6)
        return 0;
    if (dialect == CTF_DIALECT_1_8 && (found = memmem(text->data, end, "*/", 2)))
        found += 2;
    const char *brace = dialect == CTF_DIALECT_2 ? memchr(text->data, '{', end) : NULL;
    if (brace)
        found = memchr(brace, '\x1E', (size_t)(text->data + end - brace));
    if (found && found < text->data + end && *found == '\n')
        found++;
    return found ? (size_t)(found - text->data) : end;
}

static void print_lines(FILE *out, const char *text, size_t size)
{
    fwrite(text, 1, size, out);
    if (size && text[size - 1] != '\n')
        fputc('\n', out);
}

static void print_threads(struct manifest_printer *printer, const struct trace *trace)
{
    if (!trace->thread_note_count)
        return;
    spur_manifest_begin_threads(printer);
    for (size_t i = 0; i < trace->thread_note_count; i++) {
        const struct thread_note *note = &trace->thread_notes[i];
        spur_manifest_print_thread(
            printer, &(struct manifest_thread){
                         instance_to_stored(note->process_instance), (uint32_t)note->thread,
                         note->since_ns == INT64_MIN ? 0 : note->since_ns, note->name});
    }
    spur_manifest_end_list(printer);
}

static void print_metadata(FILE *out, const struct folder *folder, enum ctf_dialect dialect,
                           const struct buffer *text)
{
    struct manifest_printer printer = {.out = out, .syntax = manifest_syntax_of(dialect)};
    const char *bracket =
        dialect == CTF_DIALECT_2_PROPOSAL ? memrchr(text->data, ']', text->size) : NULL;
    size_t end = bracket ? (size_t)(bracket - text->data) : text->size;
    /* The proposal's own examples end their array with a comma. */
    while (bracket && end && strchr(", \t\r\n", text->data[end - 1]))
        end--;
    size_t opening = find_opening_place(dialect, text, end);
    print_lines(out, text->data, opening);
    spur_manifest_print_open(&printer);
    if (folder->crcs_at)
        spur_manifest_print_checksums(&printer, folder->crcs_at);
    if (folder->process_at)
        spur_manifest_print_processes(&printer, folder->process_at);
    print_lines(out, text->data + opening, end - opening);
    print_threads(&printer, folder->trace);
    for (size_t i = 0; i < folder->missing.count; i++)
        spur_manifest_print_missing(&printer, folder->missing.items[i]);
    spur_manifest_begin_closed(&printer);
    for (size_t i = 0; i < folder->files.count; i++)
        spur_manifest_print_file(&printer, &folder->files.items[i]);
    spur_manifest_end_list(&printer);
    fputs(bracket ? "]\n" : "", out);
}

bool folder_write_metadata(struct folder *folder, enum ctf_dialect dialect,
                           const struct buffer *text, struct spur_error *error)
{
    struct buffer whole = {0};
    FILE *out = text->failed ? NULL : open_memstream(&whole.data, &whole.size);
    if (!out)
        return fail_memory(error);
    print_metadata(out, folder, dialect, text);
    whole.failed = ferror(out);
    whole.failed |= fclose(out) != 0 || !whole.data;
    bool written =
        append(folder, path_join(&folder->names.keys, folder->path, "metadata"), &whole, error);
    free(whole.data);
    return written;
}

bool stream_file_init(struct stream_file *file, struct folder *folder, const char *name,
                      struct spur_error *error)
{
    struct arena *arena = &folder->names.keys;
    *file = (struct stream_file){.folder = folder};
    name = name_take(&folder->names, name_for_file(name, arena), arena);
    const char *indexes = path_join(arena, folder->path, "index");
    if (!name || !indexes || !(file->path = path_join(arena, folder->path, name)) ||
        !(file->index_path = arena_printf(arena, "%s/%s.idx", indexes, name)))
        return fail_memory(error);
    return mkdir(indexes, 0777) == 0 || errno == EEXIST ||
           fail_errno(error, "%s", folder->request->name);
}

int stream_file_open(const struct stream_file *file, uint64_t offset_bytes,
                     struct spur_error *error)
{
    return open_at(file->folder, file->path, (off_t)offset_bytes, SEEK_SET, error);
}

void stream_file_reserve(const struct stream_file *file, int fd, uint64_t size_bytes)
{
    if (file->folder->reserves_space && size_bytes >= LEAST_RESERVED_BYTES)
        fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_CUR), (off_t)size_bytes);
}

bool stream_file_close(const struct stream_file *file, int fd, bool written,
                       struct spur_error *error)
{
    return close_written(file->folder, fd, written, error);
}

static bool flush_index(struct stream_file *file, struct spur_error *error)
{
    bool flushed = !file->has_index || append(file->folder, file->index_path, &file->index, error);
    file->index.size = 0;
    return flushed;
}

bool stream_file_list(struct stream_file *file, uint64_t words[WORD_COUNT],
                      struct spur_error *error)
{
    const uint32_t header[] = {htobe32(INDEX_MAGIC), htobe32(1), htobe32(1),
                               htobe32(8 * WORD_COUNT)};
    if (!file->has_index)
        buffer_append(&file->index, header, sizeof header);
    file->has_index = true;
    file->packet_count++;
    file->stream_id = words[WORD_STREAM_ID];
    words[WORD_OFFSET_BYTES] = file->size_bytes;
    file->size_bytes += words[WORD_TOTAL_BITS] / 8;
    for (int i = 0; i < WORD_COUNT; i++)
        buffer_append(&file->index, &(uint64_t){htobe64(words[i])}, 8);
    return file->index.size < INDEX_FLUSH_BYTES || flush_index(file, error);
}

bool stream_file_finish(struct stream_file *file, struct spur_error *error)
{
    struct folder *folder = file->folder;
    struct manifest_file listing = {
        path_name(file->path), file->stream_id, file->packet_count, file->size_bytes, NULL,
        file->stand_ins.count};
    if (listing.stand_in_count &&
        !(listing.stand_ins = arena_copy(&folder->names.keys, file->stand_ins.items,
                                         listing.stand_in_count * sizeof *listing.stand_ins)))
        return fail_memory(error);
    return flush_index(file, error) &&
           (!file->packet_count || VECTOR_PUSH(&folder->files, listing) || fail_memory(error));
}

void stream_file_free(struct stream_file *file)
{
    buffer_free(&file->index);
    VECTOR_FREE(&file->stand_ins);
}
