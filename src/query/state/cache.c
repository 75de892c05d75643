#include "query/state/cache.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/table.h"

#define PREFIX "state-"

enum {
    UNUSED_SECONDS = 14 * 24 * 3600
};

_Static_assert(STAMP_BYTES <= SHA256_DIGEST_LENGTH, "a stamp is the start of a digest");

static void digest(const struct buffer *text, uint8_t *stamp)
{
    uint8_t whole[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)text->data, text->size, whole);
    memcpy(stamp, whole, STAMP_BYTES);
}

/* False for what has no lasting name and state, such as a pipe's temporary file. */
static bool describe_files(const char *path, const char *cache_directory, struct table *seen,
                           struct buffer *out)
{
    struct stat status, own;
    if (stat(path, &status) < 0 || (stat(cache_directory, &own) == 0 &&
                                    own.st_dev == status.st_dev && own.st_ino == status.st_ino))
        return true;
    bool is_directory = S_ISDIR(status.st_mode);
    const uint64_t facts[] = {status.st_dev,
                              status.st_ino,
                              (uint64_t)status.st_size,
                              (uint64_t)status.st_mtim.tv_sec,
                              (uint64_t)status.st_mtim.tv_nsec,
                              (uint64_t)status.st_ctim.tv_sec,
                              (uint64_t)status.st_ctim.tv_nsec};
    buffer_append(out, path, strlen(path) + 1);
    buffer_append(out, facts, is_directory ? 0 : sizeof facts);
    if (!is_directory || table_get(seen, facts, 2 * sizeof *facts))
        return status.st_nlink > 0;
    struct directory entries = {0};
    bool described = table_put(seen, facts, 2 * sizeof *facts, seen) &&
                     directory_list(path, &seen->keys, &entries, NULL);
    for (size_t i = 0; described && i < entries.count; i++)
        described = describe_files(entries.items[i], cache_directory, seen, out);
    VECTOR_FREE(&entries);
    return described;
}

/* The specification of these variables says to pass over a relative path. */
static const char *find_directory(struct arena *arena)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!base || *base != '/')
        base = home && *home == '/' ? path_join(arena, home, ".cache") : NULL;
    return base ? path_join(arena, base, "spur") : NULL;
}

void cache_locate(struct journal_cache *cache, const struct buffer *question,
                  const char *const *paths, size_t path_count)
{
    struct table seen = {0};
    struct buffer text = {0}, files = {0};
    const char *directory = find_directory(&seen.keys);
    bool is_lasting = directory && !question->failed;
    buffer_puts(&text, SPUR_VERSION);
    buffer_append(&text, question->data, question->size);
    for (size_t i = 0; i < path_count && is_lasting; i++) {
        char *resolved = realpath(paths[i], NULL);
        is_lasting = resolved && describe_files(resolved, directory, &seen, &files);
        buffer_printf(&text, "%s\n%s\n", paths[i], resolved ? resolved : "");
        free(resolved);
    }
    uint8_t name[STAMP_BYTES];
    if (is_lasting && !text.failed && !files.failed) {
        digest(&text, name);
        digest(&files, cache->stamp);
        text.size = 0;
        buffer_printf(&text, "%s/" PREFIX, directory);
        for (size_t i = 0; i < sizeof name; i++)
            buffer_printf(&text, "%02x", name[i]);
        cache->path = text.failed ? NULL : strndup(text.data, text.size);
    }
    buffer_free(&text);
    buffer_free(&files);
    table_free(&seen);
}

int cache_open(const struct journal_cache *cache)
{
    int fd = cache->path ? open(cache->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd >= 0)
        futimens(fd, NULL);
    return fd;
}

int cache_open_draft(struct journal_cache *cache)
{
    if (!cache->path)
        return -1;
    /* For the owner only: a journal holds values from the trace. */
    for (char *slash = cache->path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(cache->path, 0700);
    }
    cache->has_draft = output_file_open(&cache->draft, cache->path, true, NULL);
    if (!cache->has_draft || !cache->draft.draft_path || fchmod(cache->draft.fd, 0600) < 0)
        return -1;
    return open(cache->draft.draft_path, O_RDWR | O_CLOEXEC);
}

void cache_keep_draft(struct journal_cache *cache)
{
    struct arena arena = {0};
    struct directory entries = {0};
    const char *directory = path_parent(&arena, cache->path);
    cache->has_draft = false;
    if (output_file_commit(&cache->draft, NULL) && directory)
        directory_list(directory, &arena, &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        struct stat status;
        if (strncmp(path_name(entries.items[i]), PREFIX, strlen(PREFIX)) == 0 &&
            stat(entries.items[i], &status) == 0 && time(NULL) - status.st_mtime > UNUSED_SECONDS)
            unlink(entries.items[i]);
    }
    VECTOR_FREE(&entries);
    arena_free(&arena);
}

void cache_free(struct journal_cache *cache)
{
    if (cache->has_draft)
        output_file_abandon(&cache->draft);
    free(cache->path);
}
