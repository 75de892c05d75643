#include "query/follow/resting.h"

#include <sys/stat.h>

enum {
    LOOKS_A_CENSUS = 64
};

static void free_resting(struct resting_trace *resting)
{
    for (size_t i = 0; i < resting->files.count; i++)
        followed_file_free(resting->files.items[i]);
    VECTOR_FREE(&resting->files);
    notices_free(&resting->gaps);
    free(resting->path);
    free(resting);
}

static bool names_place_in(const char *text, const char *directory)
{
    size_t size = strlen(directory);
    return strncmp(text, directory, size) == 0 && (text[size] == '/' || text[size] == ':');
}

bool resting_add(struct census *census, const struct input_request *request,
                 const struct inputs *inputs, const struct trace *trace)
{
    struct stat status;
    bool is_below = false;
    for (size_t i = 0; i < request->path_count; i++)
        is_below |= strncmp(trace->path, request->paths[i], strlen(request->paths[i])) == 0 &&
                    strlen(trace->path) > strlen(request->paths[i]);
    if (!is_below || stat(trace->path, &status) < 0 || !time_is_settled(status.st_mtim))
        return true;
    struct resting_trace *resting = calloc(1, sizeof *resting);
    if (!resting)
        return false;
    resting->modified = status.st_mtim;
    if (!(resting->path = strdup(trace->path)) || !VECTOR_PUSH(&census->resting, resting)) {
        free_resting(resting);
        return false;
    }
    for (size_t i = 0; i < inputs->gaps.list.count; i++) {
        struct notice gap = inputs->gaps.list.items[i];
        gap.stream = NULL;
        gap.trace = NULL;
        if (names_place_in(gap.shown.message, trace->path))
            notices_add(&resting->gaps, &gap);
    }
    census->resting_gap_count += resting->gaps.list.count;
    census_forget_listings(census);
    return !resting->gaps.failed &&
           table_put(&census->resting_by_path, trace->path, strlen(trace->path), resting);
}

static bool wake(struct census *census, size_t index)
{
    struct resting_trace *resting = census->resting.items[index];
    census->resting.items[index] = census->resting.items[--census->resting.count];
    census->resting_gap_count -= resting->gaps.list.count;
    census->has_changed = true;
    void **slot = table_slot(&census->resting_by_path, resting->path, strlen(resting->path));
    if (slot)
        table_remove(&census->resting_by_path, slot);
    census_forget_listings(census);
    bool sound = slot != NULL;
    while (sound && resting->files.count) {
        struct followed_file *file = resting->files.items[resting->files.count - 1];
        resting->files.count -= sound = VECTOR_PUSH(&census->files, file);
        sound = sound && table_put(&census->extents.by_file, &file->key, sizeof file->key, file);
    }
    free_resting(resting);
    return sound;
}

bool resting_wake(struct census *census, bool all)
{
    bool sound = true;
    for (size_t left = all ? census->resting.count
                           : MIN(census->resting.count, (size_t)LOOKS_A_CENSUS);
         sound && left > 0; left--) {
        size_t index = census->next_look++ % census->resting.count;
        const struct resting_trace *resting = census->resting.items[index];
        struct stat status;
        if (all || stat(resting->path, &status) < 0 ||
            memcmp(&status.st_mtim, &resting->modified, sizeof status.st_mtim) != 0)
            sound = wake(census, index);
    }
    return sound;
}

void resting_list_gaps(const struct census *census, struct notices *gaps)
{
    for (size_t i = 0; census->resting_gap_count && i < census->resting.count; i++)
        for (size_t j = 0; j < census->resting.items[i]->gaps.list.count; j++)
            notices_add(gaps, &census->resting.items[i]->gaps.list.items[j]);
}

void resting_free(struct census *census)
{
    for (size_t i = 0; i < census->resting.count; i++)
        free_resting(census->resting.items[i]);
    VECTOR_FREE(&census->resting);
    table_free(&census->resting_by_path);
}
