#include "viewer/archive.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/directory.h"
#include "base/file.h"

enum {
    BLOCK_BYTES = 512,
    NAME_BYTES = 100,
    MODE_AT = 100,
    SIZE_AT = 124,
    TIME_AT = 136,
    CHECKSUM_AT = 148,
    TYPE_AT = 156,
    MAGIC_AT = 257,
};

static const char zeros[2 * BLOCK_BYTES];

static bool pad(int fd, uint64_t size)
{
    return file_write_all(fd, zeros, -size % BLOCK_BYTES);
}

static bool write_header(int fd, const char *name, char type, uint64_t size, time_t modified)
{
    size_t name_size = strlen(name) + 1;
    if (name_size > NAME_BYTES && !(write_header(fd, "././@LongLink", 'L', name_size, 0) &&
                                    file_write_all(fd, name, name_size) && pad(fd, name_size)))
        return false;
    char block[BLOCK_BYTES] = {[TYPE_AT] = type};
    memcpy(block, name, MIN(name_size, (size_t)NAME_BYTES));
    memcpy(block + MODE_AT, type == '5' ? "0000700" : "0000600", 8);
    snprintf(block + SIZE_AT, 12, "%011llo", (unsigned long long)size & 077777777777);
    /* A size that 11 octal digits cannot hold is binary, with the top bit set. */
    for (int i = 0; size >> 33 && i < 12; i++)
        block[SIZE_AT + i] = (char)(i == 0 ? 0x80 : i < 4 ? 0 : size >> 8 * (11 - i));
    snprintf(block + TIME_AT, 12, "%011llo", (unsigned long long)modified & 077777777777);
    memcpy(block + MAGIC_AT, "ustar  ", 8);
    memset(block + CHECKSUM_AT, ' ', 8);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof block; i++)
        sum += (uint8_t)block[i];
    snprintf(block + CHECKSUM_AT, 7, "%06o", sum & 0777777);
    return file_write_all(fd, block, sizeof block);
}

static bool copy_file(int fd, const char *path, uint64_t size)
{
    int source = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t left = size;
    for (ssize_t got; source >= 0 && left &&
                      (got = sendfile(fd, source, NULL, MIN(left, UINT64_C(1) << 30))) > 0;)
        left -= (uint64_t)got;
    if (source >= 0)
        close(source);
    return left == 0 && pad(fd, size);
}

static bool add(int fd, const char *path, size_t name_start, struct arena *arena,
                struct spur_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return fail_errno(error, "%s", path);
    bool is_directory = S_ISDIR(status.st_mode);
    uint64_t size = is_directory ? 0 : (uint64_t)status.st_size;
    if (!write_header(fd, path + name_start, is_directory ? '5' : '0', size, status.st_mtime) ||
        (!is_directory && !copy_file(fd, path, size)))
        return fail_errno(error, "the temporary file");
    struct directory entries = {0};
    bool is_added = !is_directory || directory_list(path, arena, &entries, error);
    for (size_t i = 0; is_added && i < entries.count; i++)
        is_added = add(fd, entries.items[i], name_start, arena, error);
    free(entries.items);
    return is_added;
}

bool archive_write(int fd, const char *directory, struct spur_error *error)
{
    struct arena arena = {0};
    bool is_written =
        add(fd, directory, (size_t)(path_name(directory) - directory), &arena, error) &&
        (file_write_all(fd, zeros, sizeof zeros) || fail_errno(error, "the temporary file"));
    arena_free(&arena);
    return is_written;
}
