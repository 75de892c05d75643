#include "query/discovery.h"

#include <sys/stat.h>

#include "base/directory.h"
#include "base/own_files.h"
#include "formats/formats.h"
#include "formats/unread.h"

enum {
    DEEPEST_ARCHIVE = 2 /* within another */
};

struct search {
    struct discovery *discovery;
    struct notices *notices;
    const struct format *format;
    bool found; /* below the present path, even if it had been found before */
    bool failed;
    bool passes_archives;
    struct directory archives; /* that were met in directories */
};

static void report(struct search *search, const struct spur_error *error)
{
    search->failed |= error->code == SPUR_ENOMEM;
    notices_add_error(search->notices, error);
}

static bool is_claimed(struct search *search, const struct format *format,
                       const struct location *location)
{
    if (!format->source ||
        (location->extents && location->relative_path[0] && format->source->is_foreign))
        return false;
    if (!search->format)
        return format_is_first_of_its_source(format) &&
               format->source->claims(location, &search->failed);
    /* The user's word settles what a file is, but a directory's files must still look the part. */
    bool is_named_file = !location->is_directory && !location->relative_path[0];
    return format == search->format && ((is_named_file && format->source->reads_files) ||
                                        format->source->claims(location, &search->failed));
}

static bool try_formats(struct search *search, const struct location *location)
{
    for (const struct format *format = formats; format->name; format++)
        if (is_claimed(search, format, location)) {
            search->failed |=
                !VECTOR_PUSH(&search->discovery->claims, (struct claim){format->source, *location});
            return true;
        }
    return false;
}

static void visit(struct search *search, struct location location);

static void visit_entries(struct search *search, const struct location *parent)
{
    struct arena *arena = &search->discovery->arena;
    struct directory directory = {0};
    struct spur_error error;
    const struct directory *known =
        parent->extents ? table_get(&parent->extents->listings, parent->path, strlen(parent->path))
                        : NULL;
    if (!known && !directory_list(parent->path, arena, &directory, &error))
        report(search, &error);
    const struct directory *entries = known ? known : &directory;
    for (size_t i = 0; i < entries->count && !search->failed; i++) {
        struct location child = *parent;
        child.path = arena_string(arena, entries->items[i], strlen(entries->items[i]));
        child.relative_path = path_join(arena, parent->relative_path, path_name(entries->items[i]));
        if (child.path && child.relative_path)
            visit(search, child);
        else
            search->failed = true;
    }
    /* Only a directory with traces that are not wanted has such a listing. */
    search->found |= known != NULL;
    VECTOR_FREE(&directory);
}

static void visit(struct search *search, struct location location)
{
    /* What the table holds for a place that has been visited. */
    static char with_trace, without_trace;
    struct stat status;
    struct spur_error error;
    if (stat(location.path, &status) < 0) {
        /* A dangling link among other things is no concern of ours. */
        if (location.relative_path[0])
            return;
        error_set_errno(&error, "%s", location.path);
        report(search, &error);
        search->found = true;
        return;
    }
    location.is_directory = S_ISDIR(status.st_mode);
    if (!location.is_directory && !S_ISREG(status.st_mode))
        return;
    /* Links can form loops, and paths can overlap. */
    struct table *visited = &search->discovery->visited;
    const uint64_t key[] = {status.st_dev, status.st_ino};
    const char *before = table_get(visited, key, sizeof key);
    if (before) {
        search->found |= before == &with_trace;
        return;
    }
    /* Before the formats are asked, since its first member may show through. */
    if (!location.is_directory && unpacking_recognises(location.path)) {
        search->failed |=
            !VECTOR_PUSH(&search->archives, location.path) ||
            (!location.relative_path[0] && !table_put(visited, key, sizeof key, &with_trace));
        return;
    }
    search->failed |= !table_put(visited, key, sizeof key, &without_trace);
    bool found_earlier = search->found;
    search->found = try_formats(search, &location);
    if (!search->found && location.is_directory && location.relative_path[0] && !search->format &&
        !location.extents && own_files_find_stream(location.path)) {
        error_set(&error, SPUR_EINVALID,
                  "%s: it has CTF streams, but their file \"metadata\" is missing", location.path);
        report(search, &error);
    }
    if (!search->found && location.is_directory)
        visit_entries(search, &location);
    if (search->found)
        search->failed |= !table_put(visited, key, sizeof key, &with_trace);
    search->found |= found_earlier;
}

/* Any program may write "[]", which is also a MODMED trace. */
static bool is_nearly_empty(const struct location *location)
{
    struct stat status;
    return !location->is_directory && stat(location->path, &status) == 0 && status.st_size < 8;
}

/* Exports often lie beside their trace, and to read both would count each event twice.
 * Returns whether it has found such a trace. */
static bool prefer_own_formats(struct search *search, size_t first, const char *path)
{
    struct claim *claims = search->discovery->claims.items;
    size_t count = search->discovery->claims.count, kept = first;
    const char *example = NULL;
    bool has_own = false;
    for (size_t i = first; i < count; i++)
        has_own |= !claims[i].format->is_foreign && !is_nearly_empty(&claims[i].location);
    for (size_t i = first; has_own && i < count; i++) {
        if (claims[i].format->is_foreign)
            example = example ? example : claims[i].location.path;
        else
            claims[kept++] = claims[i];
    }
    if (!example)
        return has_own;
    search->discovery->claims.count = kept;
    notices_warn(search->notices,
                 "%s: left out %s%s, which may be an export of the traces beside it; name a file "
                 "to read it",
                 path, example, count - kept > 1 ? " and its like" : "");
    return true;
}

static void report_nothing(struct search *search, const char *path)
{
    struct spur_error error;
    const char *advice = unread_advice(path);
    if (advice)
        error_set(&error, SPUR_EINVALID, "%s: %s", path, advice);
    else if (search->archives.count)
        error_set(&error, SPUR_EINVALID,
                  "%s: no trace found; to look into an archive, such as %s, name it", path,
                  search->archives.items[0]);
    else
        error_set(
            &error, SPUR_EINVALID,
            "%s: no trace found; a CTF trace is a directory with a file \"metadata\", "
            "--metadata FILE describes a bare capture, and --from FORMAT names a file's format",
            path);
    report(search, &error);
}

static void search_named(struct search *search, struct location location, int depth);

static void open_archives(struct search *search, struct location location, int depth)
{
    struct directory archives = search->archives;
    search->archives = (struct directory){0};
    for (size_t i = 0; i < archives.count && !search->failed; i++) {
        struct spur_error error;
        if (location.extents) {
            error_set(&error, SPUR_EUSAGE, "%s: Spur cannot follow an archive; leave out --follow",
                      archives.items[i]);
            report(search, &error);
        } else if ((location.path = unpacking_run(&search->discovery->unpacking, archives.items[i],
                                                  location.keeps_damaged, search->notices))) {
            location.avoids_cache = true;
            search_named(search, location, depth + 1);
        }
    }
    search->failed |= notices_lack_memory(search->notices);
    VECTOR_FREE(&archives);
}

static void search_named(struct search *search, struct location location, int depth)
{
    size_t first = search->discovery->claims.count;
    search->found = false;
    search->archives.count = 0;
    visit(search, location);
    bool has_own = search->found && prefer_own_formats(search, first, location.path);
    size_t count = search->archives.count;
    bool opens = count && depth < DEEPEST_ARCHIVE &&
                 (search->archives.items[0] == location.path || (depth && !has_own));
    if (opens && !search->passes_archives)
        open_archives(search, location, depth);
    else if (!opens && !search->found)
        report_nothing(search, location.path);
    else if (!opens && count && !has_own)
        notices_warn(search->notices, "%s: did not look into %s%s; name an archive to read it",
                     location.path, search->archives.items[0],
                     count > 1 ? " and other archives" : "");
}

static int compare_claims(const void *a, const void *b)
{
    return strcmp(((const struct claim *)a)->location.path,
                  ((const struct claim *)b)->location.path);
}

bool discovery_run(struct discovery *discovery, const struct input_request *request,
                   struct notices *notices)
{
    struct search search = {.discovery = discovery,
                            .notices = notices,
                            .format = request->format,
                            .passes_archives = request->passes_archives};
    for (size_t i = 0; i < request->path_count && !search.failed; i++) {
        size_t size = path_size_without_final_slashes(request->paths[i], strlen(request->paths[i]));
        struct location location = {
            .path = arena_string(&discovery->arena, request->paths[i], size),
            .relative_path = "",
            .metadata_path = request->metadata_path,
            .key_path = request->key_path,
            .extents = request->extents,
            .fixes_clocks = request->fixes_clocks,
            .keeps_damaged = request->keeps_damaged,
            .only_seeks = request->only_seeks,
            .avoids_cache = request->avoids_cache || request->key_path,
            .format = request->format ? request->format->name : NULL,
            .shift_ns = request->shifts_ns ? request->shifts_ns[i] : 0,
        };
        search.failed = !location.path;
        if (location.path)
            search_named(&search, location, 0);
    }
    VECTOR_FREE(&search.archives);
    VECTOR_SORT(&discovery->claims, compare_claims);
    return !search.failed;
}

void discovery_free(struct discovery *discovery)
{
    VECTOR_FREE(&discovery->claims);
    arena_free(&discovery->arena);
    table_free(&discovery->visited);
    unpacking_free(&discovery->unpacking);
}
