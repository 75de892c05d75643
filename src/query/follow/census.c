#include "query/follow/census.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file.h"

enum {
    MARK_DIGITS = 20
};

struct walk {
    struct census *census;
    struct extents found;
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
        census->has_writer = true;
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
    if (table_get(&walk->found.by_file, &key, sizeof key))
        return;
    struct followed_file *file = table_get(&walk->census->extents.by_file, &key, sizeof key);
    if ((!file && !(file = add_file(walk, path))) ||
        !table_put(&walk->found.by_file, &key, sizeof key, file)) {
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
    file->extent.end = size_bytes;
    file->modified = status->st_mtim;
    file->mark = mark;
    file->is_present = true;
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
    struct directory entries = {0};
    struct spur_error error = {0};
    mark = read_mark(walk, path);
    directory_list(path, &walk->arena, &entries, &error);
    walk->failed |=
        error.code == SPUR_ENOMEM || !table_put(&walk->directories, key, sizeof key, walk);
    for (size_t i = 0; i < entries.count && !walk->failed; i++)
        visit(walk, entries.items[i], mark);
    VECTOR_FREE(&entries);
}

/* A file that is named may stand for the CTF trace around it. */
static void visit_input(struct walk *walk, const char *path)
{
    struct stat status;
    const char *parent = path_parent(&walk->arena, path);
    const char *metadata = parent ? path_join(&walk->arena, parent, "metadata") : NULL;
    walk->failed |= !metadata;
    bool is_in_trace = metadata && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                       access(metadata, F_OK) == 0;
    visit(walk, is_in_trace ? parent : path, (struct live_mark){0});
}

static void free_file(struct followed_file *file)
{
    VECTOR_FREE(&file->bookmarks);
    free(file->path);
    free(file);
}

bool census_take(struct census *census, const struct input_request *request,
                 struct notices *notices)
{
    struct walk walk = {.census = census, .notices = notices};
    census->has_changed = census->has_writer = false;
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
        error_set(&error, SPUR_EIO, "%s: the file was deleted before all its events were read",
                  file->path);
        if (file->has_unread_events && !walk.failed)
            notices_add_error(notices, &error);
        free_file(file);
        census->has_changed = true;
    }
    census->files.count = kept;
    table_free(&census->extents.by_file);
    census->extents = walk.found;
    table_free(&walk.directories);
    arena_free(&walk.arena);
    return !walk.failed;
}

void census_free(struct census *census)
{
    for (size_t i = 0; i < census->files.count; i++)
        free_file(census->files.items[i]);
    VECTOR_FREE(&census->files);
    table_free(&census->met);
    table_free(&census->extents.by_file);
}
