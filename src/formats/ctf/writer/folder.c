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
#include "formats/ctf/writer/names.h"

enum {
    INDEX_FLUSH_BYTES = 16 << 10,
    LEAST_RESERVED_BYTES = 64 << 10,
};

/* The size of the directories that all the traces' paths start with. */
static size_t measure_common_start(const struct write_request *request)
{
    const char *first = request->traces[0]->path;
    size_t size = strlen(first);
    for (size_t i = 1; i < request->trace_count; i++)
        while (strncmp(first, request->traces[i]->path, size) != 0)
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
            name_take(&taken, name_for_file(request->traces[i]->path + common_size, &taken.keys),
                      &taken.keys);
        folders[i].request = request;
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
    for (size_t i = 0; folders && i < count; i++)
        table_free(&folders[i].names);
    free(folders);
}

static int open_at_end(const struct folder *folder, const char *path, struct spur_error *error)
{
    /* Not O_APPEND, which copy_file_range refuses. */
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0 && lseek(fd, 0, SEEK_END) >= 0)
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
    int fd = open_at_end(folder, path, error);
    return fd >= 0 &&
           close_written(folder, fd, file_write_all(fd, bytes->data, bytes->size), error);
}

bool folder_write_metadata(struct folder *folder, const struct buffer *text,
                           struct spur_error *error)
{
    return append(folder, path_join(&folder->names.keys, folder->path, "metadata"), text, error);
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

int stream_file_open(const struct stream_file *file, struct spur_error *error)
{
    return open_at_end(file->folder, file->path, error);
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

bool stream_file_list(struct stream_file *file, uint64_t words[WORD_COUNT],
                      struct spur_error *error)
{
    const uint32_t header[] = {htobe32(INDEX_MAGIC), htobe32(1), htobe32(1),
                               htobe32(8 * WORD_COUNT)};
    if (!file->has_index)
        buffer_append(&file->index, header, sizeof header);
    file->has_index = true;
    words[WORD_OFFSET_BYTES] = file->size_bytes;
    file->size_bytes += words[WORD_TOTAL_BITS] / 8;
    for (int i = 0; i < WORD_COUNT; i++)
        buffer_append(&file->index, &(uint64_t){htobe64(words[i])}, 8);
    return file->index.size < INDEX_FLUSH_BYTES || stream_file_flush_index(file, error);
}

bool stream_file_flush_index(struct stream_file *file, struct spur_error *error)
{
    bool flushed = !file->has_index || append(file->folder, file->index_path, &file->index, error);
    file->index.size = 0;
    return flushed;
}
