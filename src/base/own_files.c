#include "base/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/directory.h"
#include "base/file.h"
#include "base/table.h"

#define PACKET_MAGIC UINT32_C(0xC1FC1FC1)
#define INDEX_MAGIC UINT32_C(0xC1F1DCC1)
#define METADATA_PACKET_MAGIC UINT32_C(0x75D11D57)
/* Each name of a directory, with a NUL after it. */
#define LIST_OF_TRACES ".converted"
/* As tracer/metadata/manifest.h has them. */
#define SNAPSHOT_RECORD "{\"manifest\":\"snapshot\",\"name\":\""
#define SNAPSHOT_UUID "\",\"uuid\":\""
#define CLOSING_RECORD "{\"manifest\":\"closed\","

enum {
    START_BYTES = 64,
    /* After its creator, a table's footer has three bytes for each column. */
    TABLE_END_BYTES = 64 << 10,
    LARGEST_MARKER_BYTES = 4096,
    LARGEST_LIST_BYTES = 64 << 20,
    LARGEST_METADATA_BYTES = 256 << 20,
    UUID_CHARACTERS = 36,
    UUID_WITHIN_BYTES = 4096,
    MOST_DEPTH = 8,
};

/* What an entry is. All from TRACE on are directories. */
enum role {
    STRANGER,
    OWN_FILE,
    TRACE,
    INDEXES,
    TABLES,
    EVENT_TABLES,
    SEVERAL_TRACES,
};

struct sample {
    off_t file_bytes; /* -1 for what is no regular file that can be read */
    char start[START_BYTES + 1];
};

static int open_regular(int directory_fd, const char *name, off_t *file_bytes)
{
    struct stat status;
    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return -1;
    *file_bytes = status.st_size;
    return openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static struct sample sample_of(int directory_fd, const char *name)
{
    struct sample sample = {0};
    int fd = open_regular(directory_fd, name, &sample.file_bytes);
    if (fd < 0 || file_read_at(fd, sample.start, START_BYTES, 0) < 0)
        sample.file_bytes = -1;
    if (fd >= 0)
        close(fd);
    return sample;
}

/* The file's start, with a NUL after it. It is empty if it cannot be read; NULL without memory. */
static char *load_text(int directory_fd, const char *name, size_t most_bytes, struct arena *arena,
                       size_t *size)
{
    off_t file_bytes = 0;
    int fd = open_regular(directory_fd, name, &file_bytes);
    size_t wanted = fd < 0 ? 0 : MIN((size_t)file_bytes, most_bytes);
    char *text = arena_zeroed(arena, 1, wanted + 1);
    *size = text && wanted && file_read_at(fd, text, wanted, 0) == (ssize_t)wanted ? wanted : 0;
    if (text)
        text[*size] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

static bool has_magic(const struct sample *sample, uint32_t magic)
{
    const uint8_t *start = (const uint8_t *)sample->start;
    return load_le32(start) == magic || load_be32(start) == magic;
}

/* Returns the rest of the text, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *after_number(const char *text)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits ? text + digits : NULL;
}

static bool is_all(const char *rest)
{
    return rest && !*rest;
}

static bool has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot + 1, extension) == 0;
}

static bool exists(int directory_fd, const char *name)
{
    return faccessat(directory_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool has_metadata(int directory_fd)
{
    static const char *const starts[] = {"/* CTF 1", "\x1e{", "[\"CTF 2\"",
                                         "/* \"spur,2026\":", "trace {\n    major = 1;\n"};
    struct sample sample = sample_of(directory_fd, "metadata");
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (after(sample.start, starts[i]))
            return true;
    /* A recorder can be killed before it has written any. */
    return has_magic(&sample, METADATA_PACKET_MAGIC) ||
           (sample.file_bytes <= 0 && exists(directory_fd, ".live"));
}

static bool is_index(int directory_fd, const char *name)
{
    struct sample sample = sample_of(directory_fd, name);
    return has_extension(name, "idx") &&
           (sample.file_bytes == 0 || has_magic(&sample, INDEX_MAGIC));
}

/* Where the last packet that an index lists ends; or 0. */
static uint64_t indexed_bytes(int directory_fd, const char *name)
{
    uint8_t header[16], entry[16];
    off_t file_bytes = 0;
    int fd = open_regular(directory_fd, name, &file_bytes);
    if (fd < 0)
        return 0;
    bool is_read = file_read_at(fd, header, sizeof header, 0) == sizeof header &&
                   load_be32(header + 12) <= file_bytes &&
                   file_read_at(fd, entry, sizeof entry,
                                (uint64_t)file_bytes - load_be32(header + 12)) == sizeof entry;
    close(fd);
    return is_read ? load_be64(entry) + load_be64(entry + 8) / 8 : 0;
}

static bool has_recorders_name(const char *name)
{
    const char *rest = after_number(after(name, "stream_"));
    return is_all(rest) || is_all(after_number(after(rest, "_"))) ||
           !strcmp(name, STREAM_OF_LOSSES);
}

/* A copy that someone has put beside a stream has its magic number, but a name of its own. */
static bool is_stream(int directory_fd, const char *name)
{
    char index[NAME_MAX + sizeof "index/.idx"];
    snprintf(index, sizeof index, "index/%s.idx", name);
    struct sample sample = sample_of(directory_fd, name);
    if (sample.file_bytes >= 0 && is_index(directory_fd, index))
        return sample.file_bytes == 0 || has_magic(&sample, PACKET_MAGIC) ||
               indexed_bytes(directory_fd, index) == (uint64_t)sample.file_bytes;
    if (has_recorders_name(name))
        return sample.file_bytes == 0 || has_magic(&sample, PACKET_MAGIC);
    return has_magic(&sample, PACKET_MAGIC) && !strpbrk(name, ".~ ") &&
           !exists(directory_fd, "index");
}

/* What a directory's own records say that it holds. */
struct claims {
    struct table names; /* a snapshot's has the text that starts with its UUID */
    bool lists_streams;
};

/* Takes the name up to the next quote, and returns where that is. */
static char *claim(struct claims *claims, char *name)
{
    char *end = name + strcspn(name, "\"");
    const char *uuid = after(end, SNAPSHOT_UUID);
    return table_put(&claims->names, name, (size_t)(end - name), uuid ? (void *)uuid : "") ? end
                                                                                           : NULL;
}

/* These two fail without memory. */

static bool load_manifest_claims(int directory_fd, struct claims *claims)
{
    size_t size;
    char *text =
        load_text(directory_fd, "metadata", LARGEST_METADATA_BYTES, &claims->names.keys, &size);
    if (!text)
        return false;
    for (char *at = text; (at = strstr(at, SNAPSHOT_RECORD));)
        if (!(at = claim(claims, at + strlen(SNAPSHOT_RECORD))))
            return false;
    char *at = strstr(text, CLOSING_RECORD);
    claims->lists_streams = at && strchr(at, '}');
    while (claims->lists_streams && (at = strstr(at, "[\"")))
        if (!(at = claim(claims, at + strlen("[\""))))
            return false;
    return true;
}

static bool load_converted_claims(int directory_fd, struct claims *claims)
{
    size_t size;
    char *text =
        load_text(directory_fd, LIST_OF_TRACES, LARGEST_LIST_BYTES, &claims->names.keys, &size);
    bool sound = text != NULL;
    for (size_t at = 0; sound && at < size; at += strlen(text + at) + 1)
        sound = table_put(&claims->names, text + at, strlen(text + at), text);
    return sound;
}

static const char *find_claim(const struct claims *claims, const char *name)
{
    return table_get(&claims->names, name, strlen(name));
}

/* The list spells odd characters in its own way, and leaves out a file with no packet. */
static bool is_left_off(const struct claims *claims, const char *name, const struct stat *status)
{
    for (const char *at = name; *at; at++)
        if (*at < ' ' || *at > '~' || strchr("\"\\*}", *at))
            return false;
    return claims->lists_streams && status->st_size && !find_claim(claims, name);
}

static bool has_uuid(int directory_fd, const char *uuid)
{
    char start[UUID_WITHIN_BYTES];
    int fd = open_regular(directory_fd, "metadata", &(off_t){0});
    ssize_t size = fd < 0 ? 0 : file_read_at(fd, start, sizeof start, 0);
    if (fd >= 0)
        close(fd);
    return uuid && strnlen(uuid, UUID_CHARACTERS) == UUID_CHARACTERS && size > 0 &&
           memmem(start, (size_t)size, uuid, UUID_CHARACTERS);
}

/* Release 1.0 made `.buffers` a link. */
static bool is_marker(const char *name, const struct stat *status)
{
    bool names_buffers = strcmp(name, ".buffers") == 0;
    if (S_ISLNK(status->st_mode))
        return names_buffers;
    return S_ISREG(status->st_mode) && status->st_size <= LARGEST_MARKER_BYTES &&
           (names_buffers || strcmp(name, ".live") == 0 || strcmp(name, ".live-new") == 0);
}

static bool is_table(int directory_fd, const char *name)
{
    off_t file_bytes = 0;
    int fd = has_extension(name, "parquet") ? open_regular(directory_fd, name, &file_bytes) : -1;
    if (fd < 0)
        return false;
    char end[TABLE_END_BYTES];
    size_t size = MIN((size_t)file_bytes, sizeof end);
    bool is_own = size >= 8 &&
                  file_read_at(fd, end, size, (uint64_t)file_bytes - size) == (ssize_t)size &&
                  memcmp(end + size - 4, "PAR1", 4) == 0;
    close(fd);
    size_t footer_bytes = is_own ? MIN(load_le32((uint8_t *)end + size - 8), size - 8) : 0;
    return is_own && memmem(end + size - 8 - footer_bytes, footer_bytes, TABLE_CREATOR,
                            strlen(TABLE_CREATOR));
}

static int open_directory(int parent_fd, const char *name)
{
    return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static enum role role_of_output(int fd)
{
    return has_metadata(fd) ? TRACE : is_table(fd, TABLE_OF_LOSSES) ? TABLES : SEVERAL_TRACES;
}

static enum role role_of_directory(int parent_fd, enum role parent, const struct claims *claims,
                                   const char *name)
{
    if (parent == TRACE && strcmp(name, "index") == 0)
        return INDEXES;
    if (parent == TABLES && strcmp(name, TABLES_OF_EVENTS) == 0)
        return EVENT_TABLES;
    bool is_hidden = *name == '.';
    bool is_snapshot =
        parent == TRACE && is_all(after_number(after(name + is_hidden, "snapshot-")));
    bool is_aside = strcmp(name, ".replaced") == 0 || strcmp(name, UNFINISHED_TRACE) == 0;
    bool is_converted = parent == SEVERAL_TRACES && find_claim(claims, name);
    int fd = is_snapshot || is_aside || is_converted ? open_directory(parent_fd, name) : -1;
    if (fd < 0)
        return STRANGER;
    enum role role = role_of_output(fd);
    /* A snapshot is hidden until it is whole, and at first has no metadata. */
    bool is_own =
        is_aside ||
        (role == TRACE ? is_converted || has_uuid(fd, find_claim(claims, name + is_hidden))
                       : is_snapshot && is_hidden);
    close(fd);
    return is_own ? role : STRANGER;
}

static bool is_named_as_table(const char *name)
{
    return strcmp(name, TABLE_OF_LOSSES) == 0 || strcmp(name, TABLE_OF_SPANS) == 0 ||
           strcmp(name, TABLE_OF_THREADS) == 0;
}

static enum role role_of(int directory_fd, enum role parent, const struct claims *claims,
                         const char *name)
{
    struct stat status;
    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return STRANGER;
    if (S_ISDIR(status.st_mode))
        return role_of_directory(directory_fd, parent, claims, name);
    bool is_own = false;
    if (parent == TRACE)
        is_own = strcmp(name, "metadata") == 0
                     ? S_ISREG(status.st_mode)
                     : is_marker(name, &status) ||
                           (is_stream(directory_fd, name) && !is_left_off(claims, name, &status));
    else if (parent == SEVERAL_TRACES)
        is_own = strcmp(name, LIST_OF_TRACES) == 0 && S_ISREG(status.st_mode);
    else if (parent == INDEXES)
        is_own = is_index(directory_fd, name);
    else if (parent == EVENT_TABLES || (parent == TABLES && is_named_as_table(name)))
        is_own = is_table(directory_fd, name);
    return is_own ? OWN_FILE : STRANGER;
}

struct walk {
    bool removes;
    bool refuses_several;
    const char *name;   /* of the top, for messages */
    const char *spared; /* at the top; or NULL */
    struct arena arena;
    struct spur_error *error;
};

static bool walk_directory(struct walk *walk, int fd, enum role role, const char *path, int depth);

static bool walk_entry(struct walk *walk, int parent_fd, const char *name, enum role role,
                       const char *parent_path, int depth)
{
    if (role == OWN_FILE)
        return !walk->removes || unlinkat(parent_fd, name, 0) == 0;
    const char *path = path_join(&walk->arena, parent_path, name);
    if (!path)
        return fail_memory(walk->error);
    if (role == STRANGER || depth == MOST_DEPTH)
        return fail(
            walk->error, SPUR_EIO,
            "%s: holds %s, which is no part of the old output; Spur never deletes that, so not "
            "even --force replaces the directory",
            walk->name, path);
    int fd = open_directory(parent_fd, name);
    if (fd < 0)
        return fail_errno(walk->error, "%s", path);
    bool is_own = walk_directory(walk, fd, role, path, depth + 1);
    close(fd);
    return is_own && (!walk->removes || unlinkat(parent_fd, name, AT_REMOVEDIR) == 0);
}

static bool is_being_written(int fd)
{
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return is_locked;
}

/* One file can vouch for another, so all are judged before any is removed. */
static bool walk_directory(struct walk *walk, int fd, enum role role, const char *path, int depth)
{
    if (!walk->removes && is_being_written(fd))
        return fail(walk->error, SPUR_EIO, "%s: another recording is writing there", path);
    struct directory names = {0};
    enum role *roles = NULL;
    bool is_listed =
        (directory_list_names(fd, &walk->arena, &names) || fail_errno(walk->error, "%s", path)) &&
        ((roles = ARENA_ARRAY(&walk->arena, enum role, names.count)) || fail_memory(walk->error));
    struct claims claims = {0};
    if (role == TRACE)
        is_listed = is_listed && (load_manifest_claims(fd, &claims) || fail_memory(walk->error));
    else if (role == SEVERAL_TRACES && !walk->refuses_several)
        is_listed = is_listed && (load_converted_claims(fd, &claims) || fail_memory(walk->error));
    for (size_t i = 0; is_listed && i < names.count; i++)
        roles[i] = role_of(fd, role, &claims, names.items[i]);
    table_free(&claims.names);
    bool is_own = is_listed;
    for (size_t i = 0; is_listed && i < names.count && (is_own || walk->removes); i++)
        if (depth || !walk->spared || strcmp(names.items[i], walk->spared) != 0)
            is_own &= walk_entry(walk, fd, names.items[i], roles[i], path, depth);
    VECTOR_FREE(&names);
    return is_own;
}

bool own_files_check(int directory_fd, const char *path, bool may_be_several,
                     struct spur_error *error)
{
    struct walk walk = {.refuses_several = !may_be_several, .name = path, .error = error};
    bool is_own = walk_directory(&walk, directory_fd, role_of_output(directory_fd), path, 0);
    arena_free(&walk.arena);
    return is_own;
}

bool own_files_note_traces(int directory_fd)
{
    if (role_of_output(directory_fd) != SEVERAL_TRACES)
        return true;
    struct arena arena = {0};
    struct directory names = {0};
    int fd =
        directory_list_names(directory_fd, &arena, &names)
            ? openat(directory_fd, LIST_OF_TRACES, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
            : -1;
    bool is_written = fd >= 0;
    for (size_t i = 0; is_written && i < names.count; i++)
        is_written = file_write_all(fd, names.items[i], strlen(names.items[i]) + 1);
    is_written &= fd >= 0 && close(fd) == 0;
    VECTOR_FREE(&names);
    arena_free(&arena);
    return is_written;
}

bool own_files_find_stream(const char *directory)
{
    struct arena arena = {0};
    struct directory names = {0};
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_found = false, is_listed = fd >= 0 && directory_list_names(fd, &arena, &names);
    bool has_index = is_listed && exists(fd, "index");
    for (size_t i = 0; is_listed && i < names.count && !is_found; i++)
        is_found =
            (has_index || has_recorders_name(names.items[i])) && is_stream(fd, names.items[i]);
    if (fd >= 0)
        close(fd);
    VECTOR_FREE(&names);
    arena_free(&arena);
    return is_found;
}

void own_files_remove(int directory_fd, const char *spared)
{
    struct walk walk = {.removes = true, .name = "", .spared = spared};
    walk_directory(&walk, directory_fd, role_of_output(directory_fd), "", 0);
    arena_free(&walk.arena);
}

void own_files_remove_directory(int parent_fd, const char *name)
{
    int fd = open_directory(parent_fd, name);
    if (fd < 0)
        return;
    own_files_remove(fd, NULL);
    close(fd);
    unlinkat(parent_fd, name, AT_REMOVEDIR);
}
