#include "base/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/drafts.h"
#include "base/file.h"
#include "base/openssl.h"
#include "base/table.h"

#define STATE_PREFIX "state-"
#define DRAFT_PREFIX "draft-"
#define INPUTS_PREFIX "inputs-"
#define MOST_OLDER_BYTES (UINT64_C(8) << 30)

enum {
    UNUSED_SECONDS = 14 * 24 * 3600,
    /* Every run of spur looks at each of them. */
    MOST_ENTRIES = 32,
    /* The viewer needs two for one trace. They stay whatever their size. */
    LATEST_ENTRIES = 2,
    MOST_INPUTS_BYTES = 64 << 20,
    NAME_DIGITS = 2 * STAMP_BYTES,
};

_Static_assert(STAMP_BYTES <= SHA256_DIGEST_LENGTH, "a stamp is the start of a digest");

/* A file of inputs is a list of paths, each with its NUL and then one of these. */
struct file_facts {
    uint64_t device, inode;
    uint64_t size_bytes;
    uint64_t modified[2], changed[2];
};

static struct file_facts facts_of(const struct stat *status)
{
    return (struct file_facts){
        status->st_dev,
        status->st_ino,
        (uint64_t)status->st_size,
        {(uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec},
        {(uint64_t)status->st_ctim.tv_sec, (uint64_t)status->st_ctim.tv_nsec}};
}

/* The directory */

/* The specification of these variables says to pass over a relative path. */
static char *find_directory(struct arena *arena)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!base || *base != '/')
        base = home && *home == '/' ? path_join(arena, home, ".cache") : NULL;
    return base ? path_join(arena, base, "spur") : NULL;
}

/* Under sudo the variables may name another user's, which is then left alone. */
static bool make_private(const char *directory)
{
    struct stat status;
    return stat(directory, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           (!(status.st_mode & 077) || chmod(directory, 0700) == 0);
}

static bool make_directory(char *directory)
{
    for (char *slash = directory; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(directory, 0700);
    }
    mkdir(directory, 0700);
    return make_private(directory);
}

/* The NAME in one of our files' names, which is NAME_DIGITS long; NULL for any other file. */
static const char *entry_name(const char *file_name)
{
    /* Release 1.0 hid its drafts. */
    static const char *const prefixes[] = {STATE_PREFIX, DRAFT_PREFIX, INPUTS_PREFIX, ".state-"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (strncmp(file_name, prefixes[i], size) == 0 &&
            strspn(file_name + size, "0123456789abcdef") == NAME_DIGITS)
            return file_name + size;
    }
    return NULL;
}

/* The path of another file of the same entry, for the caller to free; or NULL. */
static char *sibling_path(const struct cache_entry *cache, const char *prefix, const char *suffix)
{
    const char *file_name = path_name(cache->path);
    char *path;
    return asprintf(&path, "%.*s%s%s%s", (int)(file_name - cache->path), cache->path, prefix,
                    entry_name(file_name), suffix) < 0
               ? NULL
               : path;
}

/* Describing inputs */

struct survey {
    const char *cache_directory;
    struct table seen;
    struct buffer stamped;
    struct buffer *inputs;
};

static void digest(const struct buffer *text, uint8_t *stamp)
{
    uint8_t whole[SHA256_DIGEST_LENGTH];
    openssl.SHA256((const uint8_t *)text->data, text->size, whole);
    memcpy(stamp, whole, STAMP_BYTES);
}

/*
 * False for what has no lasting name and state, such as a pipe's temporary file. A directory's time
 * shows that a file has left it, so one of its files is enough to notice that they were
 * overwritten.
 */
static bool describe_files(struct survey *survey, const char *path, bool *lists_file)
{
    struct stat status, own;
    if (stat(path, &status) < 0 || (stat(survey->cache_directory, &own) == 0 &&
                                    own.st_dev == status.st_dev && own.st_ino == status.st_ino))
        return true;
    bool is_directory = S_ISDIR(status.st_mode);
    struct file_facts facts = facts_of(&status);
    buffer_append(&survey->stamped, path, strlen(path) + 1);
    buffer_append(&survey->stamped, &facts, is_directory ? 0 : sizeof facts);
    if (is_directory || *lists_file) {
        buffer_append(survey->inputs, path, strlen(path) + 1);
        buffer_append(survey->inputs, &facts, sizeof facts);
    }
    *lists_file &= is_directory;
    size_t identity_bytes = offsetof(struct file_facts, size_bytes);
    if (!is_directory || table_get(&survey->seen, &facts, identity_bytes))
        return status.st_nlink > 0;
    struct directory entries = {0};
    bool lists_next = true;
    bool described = table_put(&survey->seen, &facts, identity_bytes, survey) &&
                     directory_list(path, &survey->seen.keys, &entries, NULL);
    for (size_t i = 0; described && i < entries.count; i++)
        described = describe_files(survey, entries.items[i], &lists_next);
    VECTOR_FREE(&entries);
    return described;
}

void cache_locate(struct cache_entry *cache, const struct buffer *question,
                  const char *const *paths, size_t path_count)
{
    struct survey survey = {.inputs = &cache->inputs};
    struct buffer text = {0};
    char *directory = find_directory(&survey.seen.keys);
    /* It is made first, since it may lie in an input and change that one's time. */
    bool is_lasting = directory && !question->failed && make_directory(directory);
    survey.cache_directory = directory;
    buffer_puts(&text, SPUR_VERSION);
    buffer_append(&text, question->data, question->size);
    for (size_t i = 0; i < path_count && is_lasting; i++) {
        char *resolved = realpath(paths[i], NULL);
        is_lasting = resolved && describe_files(&survey, resolved, &(bool){true});
        buffer_printf(&text, "%s\n%s\n", paths[i], resolved ? resolved : "");
        free(resolved);
    }
    uint8_t name[STAMP_BYTES];
    if (is_lasting && !text.failed && !survey.stamped.failed && !cache->inputs.failed &&
        openssl_load(&(struct spur_error){0})) {
        digest(&text, name);
        digest(&survey.stamped, cache->stamp);
        text.size = 0;
        buffer_printf(&text, "%s/" STATE_PREFIX, directory);
        for (size_t i = 0; i < sizeof name; i++)
            buffer_printf(&text, "%02x", name[i]);
        cache->path = text.failed ? NULL : strndup(text.data, text.size);
    }
    buffer_free(&text);
    buffer_free(&survey.stamped);
    table_free(&survey.seen);
}

/* Removing */

struct entry {
    char name[NAME_DIGITS + 1];
    struct timespec used;
    uint64_t size_bytes;
};

struct entry_list {
    struct entry *items;
    size_t count;
    size_t capacity;
};

/* Many questions are about the same inputs, so `found` has those that were checked already. */
static bool are_inputs_there(const struct buffer *inputs, struct table *found)
{
    if (table_get(found, inputs->data, inputs->size))
        return true;
    for (size_t at = 0; at < inputs->size; at += sizeof(struct file_facts)) {
        const char *path = inputs->data + at;
        struct stat status;
        at += strnlen(path, inputs->size - at) + 1;
        if (at + sizeof(struct file_facts) > inputs->size || stat(path, &status) < 0)
            return false;
        struct file_facts facts = facts_of(&status);
        if (memcmp(&facts, inputs->data + at, sizeof facts) != 0)
            return false;
    }
    return inputs->size > 0 && table_put(found, inputs->data, inputs->size, found);
}

static int compare_latest_first(const void *a, const void *b)
{
    struct timespec first = ((const struct entry *)a)->used,
                    second = ((const struct entry *)b)->used;
    if (first.tv_sec != second.tv_sec)
        return first.tv_sec > second.tv_sec ? -1 : 1;
    return (first.tv_nsec < second.tv_nsec) - (first.tv_nsec > second.tv_nsec);
}

/* One for which there is no memory goes, which is always allowed. */
static void list_live_entries(DIR *files, const char *directory, struct entry_list *live)
{
    struct buffer inputs = {0};
    struct table found = {0};
    time_t now = time(NULL);
    for (const struct dirent *file; (file = readdir(files));) {
        char path[PATH_MAX];
        struct stat status;
        struct entry entry = {0};
        inputs.size = 0;
        if (!entry_name(file->d_name) ||
            strncmp(file->d_name, INPUTS_PREFIX, strlen(INPUTS_PREFIX)) != 0 ||
            snprintf(path, sizeof path, "%s/%s", directory, file->d_name) >= (int)sizeof path ||
            stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
            now - status.st_mtime > UNUSED_SECONDS ||
            !file_load(path, MOST_INPUTS_BYTES, &inputs, NULL) ||
            !are_inputs_there(&inputs, &found))
            continue;
        memcpy(entry.name, entry_name(file->d_name), NAME_DIGITS);
        entry.used = status.st_mtim;
        snprintf(path, sizeof path, "%s/" STATE_PREFIX "%s", directory, entry.name);
        entry.size_bytes = stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
        (void)VECTOR_PUSH(live, entry);
    }
    buffer_free(&inputs);
    table_free(&found);
    VECTOR_SORT(live, compare_latest_first);
    live->count = MIN(live->count, MOST_ENTRIES);
    uint64_t older_bytes = 0;
    for (size_t i = LATEST_ENTRIES; i < live->count; i++)
        if ((older_bytes += live->items[i].size_bytes) > MOST_OLDER_BYTES)
            live->count = i;
}

static bool is_listed(const struct entry_list *entries, const char *name)
{
    for (size_t i = 0; i < entries->count; i++)
        if (memcmp(entries->items[i].name, name, NAME_DIGITS) == 0)
            return true;
    return false;
}

void cache_sweep(void)
{
    struct arena arena = {0};
    const char *directory = find_directory(&arena);
    DIR *files = directory && make_private(directory) ? opendir(directory) : NULL;
    if (files) {
        struct entry_list live = {0};
        list_live_entries(files, directory, &live);
        rewinddir(files);
        for (const struct dirent *file; (file = readdir(files));) {
            const char *name = entry_name(file->d_name);
            if (name && !is_listed(&live, name))
                unlinkat(dirfd(files), file->d_name, 0);
        }
        VECTOR_FREE(&live);
        closedir(files);
    }
    arena_free(&arena);
}

/* Using an entry */

/* It appears whole, so that another run's sweep never takes the entry for a dead one. */
static bool write_inputs(const struct cache_entry *cache)
{
    char *path = sibling_path(cache, INPUTS_PREFIX, ""),
         *draft_path = sibling_path(cache, DRAFT_PREFIX, "-XXXXXX");
    int fd = path && draft_path ? mkostemp(draft_path, O_CLOEXEC) : -1;
    bool is_written = fd >= 0 && file_write_all(fd, cache->inputs.data, cache->inputs.size) &&
                      rename(draft_path, path) == 0;
    if (fd >= 0 && !is_written)
        unlink(draft_path);
    if (fd >= 0)
        close(fd);
    free(path);
    free(draft_path);
    return is_written;
}

int cache_open(const struct cache_entry *cache)
{
    int fd = cache->path ? open(cache->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    char *inputs_path = fd >= 0 ? sibling_path(cache, INPUTS_PREFIX, "") : NULL;
    if (inputs_path)
        utimensat(AT_FDCWD, inputs_path, NULL, 0);
    free(inputs_path);
    return fd;
}

int cache_open_draft(struct cache_entry *cache)
{
    if (!cache->path)
        return -1;
    /* What is there came from other inputs than those about to be named, or is damaged. */
    unlink(cache->path);
    char *path = write_inputs(cache) ? sibling_path(cache, DRAFT_PREFIX, "-XXXXXX") : NULL;
    int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (fd >= 0)
        drafts_add(cache->draft_path = path);
    else
        free(path);
    return fd;
}

void cache_keep_draft(struct cache_entry *cache)
{
    if (rename(cache->draft_path, cache->path) == 0) {
        drafts_drop(cache->draft_path);
        free(cache->draft_path);
        cache->draft_path = NULL;
    }
    /* The inputs may have gone meanwhile. */
    cache_sweep();
}

void cache_free(struct cache_entry *cache)
{
    char *inputs_path = cache->draft_path && access(cache->path, F_OK) != 0
                            ? sibling_path(cache, INPUTS_PREFIX, "")
                            : NULL;
    if (cache->draft_path) {
        unlink(cache->draft_path);
        drafts_drop(cache->draft_path);
    }
    if (inputs_path)
        unlink(inputs_path);
    free(inputs_path);
    free(cache->draft_path);
    free(cache->path);
    buffer_free(&cache->inputs);
}
