#include "query/follow/census.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"
#include "query/follow/resting.h"

enum {
    MARK_DIGITS = 20,
    SETTLING_MS = 50, /* more than a tick of the clock that files get their times from */
};

/* Of a directory with resting traces, which are not in it. */
struct listing {
    struct directory entries; /* first, as extents.listings has it */
    struct timespec modified;
    bool is_lasting; /* while the directory keeps that time */
    struct arena arena;
};

struct walk {
    struct census *census;
    struct table found;       /* as extents.by_file */
    struct table directories; /* which links may lead to twice */
    struct arena arena;
    struct notices *notices;
    bool failed;
};

/* The mark is rewritten in place, so it is believed once two readings agree. */
static struct live_mark read_mark(struct walk *walk, const char *directory)
{
    const char *path = path_join(&walk->arena, directory, ".live");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct live_mark mark = {0};
    walk->failed |= !path;
    if (fd < 0)
        return mark;
    if (flock(fd, LOCK_SH | LOCK_NB) < 0) {
        char text[MARK_DIGITS + 1] = "", again[MARK_DIGITS + 1] = "";
        do
            mark.is_known = file_read_at(fd, text, MARK_DIGITS, 0) == MARK_DIGITS &&
                            file_read_at(fd, again, MARK_DIGITS, 0) == MARK_DIGITS;
        while (mark.is_known && strcmp(text, again) != 0);
        mark.ticks = strtoull(text, NULL, 10);
        struct census *census = walk->census;
        void **met = table_slot(&census->met, directory, strlen(directory));
        if (met && !*met && census->meet_writer)
            census->meet_writer(directory);
        if (met)
            *met = census;
        walk->failed |= !met;
        census->has_writer = mark.has_writer = true;
    }
    close(fd);
    return mark;
}

static struct followed_file *add_file(struct walk *walk, const char *path)
{
    struct followed_file *file = calloc(1, sizeof *file);
    if (file && (file->path = strdup(path)) && VECTOR_PUSH(&walk->census->files, file))
        return file;
    free(file ? file->path : NULL);
    free(file);
    return NULL;
}

static void count_file(struct walk *walk, const char *path, const struct stat *status,
                       struct live_mark mark)
{
    struct extent_key key = extent_key_of(path, status);
    if (table_get(&walk->found, &key, sizeof key))
        return;
    struct followed_file *file = table_get(&walk->census->extents.by_file, &key, sizeof key);
    if ((!file && !(file = add_file(walk, path))) ||
        !table_put(&walk->found, &key, sizeof key, file)) {
        walk->failed = true;
        return;
    }
    uint64_t size_bytes = (uint64_t)status->st_size;
    if (size_bytes < file->extent.end && (file->extent.start || file->bookmarks.count)) {
        notices_warn(walk->notices, "%s: the file shrank, so it is read from its start again",
                     path);
        file->extent.start = file->bookmarks.count = 0;
    }
    walk->census->has_changed |=
        size_bytes != file->extent.end || mark.is_known != file->mark.is_known ||
        mark.ticks != file->mark.ticks ||
        memcmp(&file->modified, &status->st_mtim, sizeof file->modified) != 0;
    file->key = key;
    file->extent.end = size_bytes;
    file->modified = status->st_mtim;
    file->mark = mark;
    file->is_present = true;
}

bool time_is_settled(struct timespec modified)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    /* Some file systems keep only whole seconds, or even ones. */
    return (now.tv_sec - modified.tv_sec) * 1000 + (now.tv_nsec - modified.tv_nsec) / 1000000 >
           (modified.tv_nsec ? SETTLING_MS : 3000);
}

static void free_listing(struct listing *listing)
{
    if (!listing)
        return;
    VECTOR_FREE(&listing->entries);
    arena_free(&listing->arena);
    free(listing);
}

void census_forget_listings(struct census *census)
{
    void **slot;
    for (size_t at = 0; (slot = table_next(&census->extents.listings, &at));)
        free_listing(*slot);
    table_free(&census->extents.listings);
}

/* NULL without memory. It is the caller's to free unless the census has kept it. */
static struct listing *list_wanted(struct census *census, const char *path,
                                   const struct stat *status, bool *is_kept)
{
    struct table *listings = &census->extents.listings;
    struct listing *known = table_get(listings, path, strlen(path));
    *is_kept = known;
    if (known && known->is_lasting &&
        memcmp(&known->modified, &status->st_mtim, sizeof known->modified) == 0)
        return known;
    struct listing *listing = calloc(1, sizeof *listing);
    struct spur_error error = {0};
    if (!listing)
        return NULL;
    listing->modified = status->st_mtim;
    listing->is_lasting = time_is_settled(status->st_mtim);
    struct directory *entries = &listing->entries;
    directory_list(path, &listing->arena, entries, &error);
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++)
        if (!table_get(&census->resting_by_path, entries->items[i], strlen(entries->items[i])))
            entries->items[kept++] = entries->items[i];
    *is_kept |= kept < entries->count;
    entries->count = kept;
    if (error.code == SPUR_ENOMEM ||
        (*is_kept && !table_put(listings, path, strlen(path), listing))) {
        free_listing(listing);
        return NULL;
    }
    free_listing(known);
    return listing;
}

/* What cannot be looked at is left for the opening of the inputs to report. */
static void visit(struct walk *walk, const char *path, struct live_mark mark)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return;
    const uint64_t key[] = {status.st_dev, status.st_ino};
    if (S_ISREG(status.st_mode))
        count_file(walk, path, &status, mark);
    if (!S_ISDIR(status.st_mode) || table_get(&walk->directories, key, sizeof key))
        return;
    mark = read_mark(walk, path);
    bool is_kept;
    struct listing *listing = list_wanted(walk->census, path, &status, &is_kept);
    walk->failed |= !listing || !table_put(&walk->directories, key, sizeof key, walk);
    for (size_t i = 0; listing && i < listing->entries.count && !walk->failed; i++)
        visit(walk, listing->entries.items[i], mark);
    if (!is_kept)
        free_listing(listing);
}

/* A file that is named may stand for the CTF trace around it. */
static void visit_input(struct walk *walk, const char *input)
{
    /* Spelt as the opening spells it, since listings go by their paths. */
    const char *path =
        arena_string(&walk->arena, input, path_size_without_final_slashes(input, strlen(input)));
    if ((walk->failed |= !path))
        return;
    struct stat status;
    const char *parent = path_parent(&walk->arena, path);
    const char *metadata = parent ? path_join(&walk->arena, parent, "metadata") : NULL;
    walk->failed |= !metadata;
    bool is_in_trace = metadata && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                       access(metadata, F_OK) == 0;
    visit(walk, is_in_trace ? parent : path, (struct live_mark){0});
}

void followed_file_free(struct followed_file *file)
{
    VECTOR_FREE(&file->bookmarks);
    free(file->path);
    free(file);
}

static struct resting_trace *find_resting(const struct census *census, const char *file_path)
{
    struct resting_trace *resting = NULL;
    for (const char *slash = file_path; !resting && (slash = strchr(slash + 1, '/'));)
        resting = table_get(&census->resting_by_path, file_path, (size_t)(slash - file_path));
    return resting;
}

bool census_take(struct census *census, const struct input_request *request,
                 struct notices *notices)
{
    struct walk walk = {.census = census, .notices = notices};
    census->has_changed = census->has_writer = false;
    walk.failed = !resting_wake(census, false);
    for (size_t i = 0; i < census->files.count; i++)
        census->files.items[i]->is_present = false;
    for (size_t i = 0; i < request->path_count; i++)
        visit_input(&walk, request->paths[i]);
    size_t kept = 0;
    for (size_t i = 0; i < census->files.count; i++) {
        struct followed_file *file = census->files.items[i];
        struct spur_error error;
        if (file->is_present) {
            census->files.items[kept++] = file;
            continue;
        }
        struct resting_trace *resting = find_resting(census, file->path);
        if (resting && VECTOR_PUSH(&resting->files, file))
            continue;
        walk.failed |= resting != NULL;
        error_set(&error, SPUR_EIO, "%s: the file was deleted before all its events were read",
                  file->path);
        if (file->has_unread_events && !walk.failed)
            notices_add_error(notices, &error);
        followed_file_free(file);
        census->has_changed = true;
    }
    census->files.count = kept;
    table_free(&census->extents.by_file);
    census->extents.by_file = walk.found;
    table_free(&walk.directories);
    arena_free(&walk.arena);
    return !walk.failed;
}

void census_free(struct census *census)
{
    for (size_t i = 0; i < census->files.count; i++)
        followed_file_free(census->files.items[i]);
    VECTOR_FREE(&census->files);
    resting_free(census);
    census_forget_listings(census);
    table_free(&census->met);
    table_free(&census->extents.by_file);
}
