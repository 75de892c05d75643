/* Decides where each file's store goes, and finds the one that an earlier run has left. */
#include "import/store.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
    /* Of input. Less is read again in a moment, and is not worth a copy on the disk. */
    SMALLEST_CACHED_BYTES = 32 << 20
};

struct opening {
    const struct importer *importer;
    unsigned threads;
    trace_list *traces;
    struct notices *notices;
    struct store_file *in_memory, *on_disk; /* shared by the stores that are not cached */
    uint64_t memory_bytes;
    struct buffer contents;
};

static struct store_file *find_cached(struct opening *opening, const struct cache_entry *cache)
{
    int fd = cache->path ? cache_open(cache) : -1;
    struct store_file *file = fd < 0 ? NULL : store_file_new(fd);
    if (file && store_read_contents(fd, cache->stamp, &opening->contents) &&
        (file->cache_path = strdup(cache->path)))
        return file;
    store_file_release(file);
    return NULL;
}

/* A cache that is full or missing only costs time. */
static struct store_file *write_cached(struct opening *opening, struct import *import,
                                       struct cache_entry *cache)
{
    int fd = cache_open_draft(cache);
    struct store_file *file = fd < 0 ? NULL : store_file_new(fd);
    if (file && store_write(import, fd, cache->stamp, &opening->contents)) {
        cache_keep_draft(cache);
        return file;
    }
    store_file_release(file);
    cache_free(cache);
    *cache = (struct cache_entry){0};
    return NULL;
}

static struct store_file *write_shared(struct opening *opening, struct import *import)
{
    bool is_small = !import->events.run_ends.count &&
                    opening->memory_bytes + import->events.records.size <= SMALLEST_CACHED_BYTES;
    struct store_file **file = is_small ? &opening->in_memory : &opening->on_disk;
    opening->memory_bytes += is_small ? import->events.records.size : 0;
    if (!*file) {
        int fd = is_small ? memfd_create("spur", MFD_CLOEXEC) : file_open_temporary(&import->error);
        if (fd < 0 ? is_small : !(*file = store_file_new(fd)))
            error_set_errno(&import->error, "%s: cannot keep its events", import->path);
    }
    if (!*file || !store_write(import, (*file)->fd, NULL, &opening->contents))
        return NULL;
    (*file)->user_count++;
    return *file;
}

static bool read_all(const struct opening *opening, struct import *import, const char *path,
                     uint64_t size_bytes, bool sorts_marks)
{
    return import_init(import, (struct import_terms){path, size_bytes, opening->threads > 1,
                                                     sorts_marks}) &&
           opening->importer->read(import) && import_finish(import);
}

static struct store_file *import_file(struct opening *opening, const char *path,
                                      uint64_t size_bytes, struct cache_entry *cache,
                                      struct spur_error *error)
{
    struct import import;
    struct store_file *file = NULL;
    bool is_read = read_all(opening, &import, path, size_bytes, false);
    if (!is_read && import.needs_sorted_marks) {
        import_free(&import);
        is_read = read_all(opening, &import, path, size_bytes, true);
    }
    if (is_read && !(file = write_cached(opening, &import, cache)))
        file = write_shared(opening, &import);
    *error = import.error;
    import_free(&import);
    return file;
}

static bool open_one(struct opening *opening, const struct location *location)
{
    struct spur_error error;
    struct stat status;
    struct cache_entry cache = {0};
    struct store_file *file = NULL;
    const char *path = location->path, *format = opening->importer->format;
    if (location->extents) {
        error_set(&error, SPUR_EUSAGE,
                  "%s: Spur cannot follow a file in the format %s, whose events have no order; "
                  "leave out --follow",
                  path, format);
    } else if (stat(path, &status) < 0) {
        error_set_errno(&error, "%s", path);
    } else {
        struct buffer question = {0};
        buffer_printf(&question, "events of %s\n", format);
        if (status.st_size >= SMALLEST_CACHED_BYTES && !location->avoids_cache)
            cache_locate(&cache, &question, &path, 1);
        buffer_free(&question);
        if (!(file = find_cached(opening, &cache)))
            file = import_file(opening, path, (uint64_t)status.st_size, &cache, &error);
    }
    cache_free(&cache);
    if (!file && error.code != SPUR_ENOMEM)
        notices_add_error(opening->notices, &error);
    bool sound = file
                     ? store_open_trace(file, &opening->contents, format, location,
                                        (uint64_t)status.st_size, opening->traces, opening->notices)
                     : error.code != SPUR_ENOMEM;
    store_file_release(file);
    return sound;
}

bool import_open(const struct importer *importer, const struct location *locations, size_t count,
                 unsigned threads, trace_list *traces, struct notices *notices)
{
    struct opening opening = {importer, threads, traces, .notices = notices};
    size_t done = 0;
    while (done < count && open_one(&opening, &locations[done]))
        done++;
    store_file_release(opening.in_memory);
    store_file_release(opening.on_disk);
    buffer_free(&opening.contents);
    return done == count;
}
