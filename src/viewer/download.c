/* A range of the trace as one file. A format that is a directory comes as a tar archive. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/drafts.h"
#include "base/file.h"
#include "query/conversion.h"
#include "query/exporting.h"
#include "viewer/archive.h"
#include "viewer/request.h"

#define BASE_NAME "selection"

/* A conversion's question has no context to ask by. */
static _Thread_local const struct watch *present_watch;

static bool should_stop(void)
{
    return present_watch && present_watch->is_stopped;
}

/* The page has already shown the losses and the damage, and the output records them. */
static void ignore(void *context, const struct notice *notice)
{
    (void)context, (void)notice;
}

static bool always_commit(void *context, const struct output_file *output, bool is_empty,
                          struct spur_error *error)
{
    (void)context, (void)output, (void)is_empty, (void)error;
    return true;
}

static bool write_out(void *fd, const char *data, size_t size, struct spur_error *error)
{
    return file_write_all(*(int *)fd, data, size) || fail_errno(error, "the temporary file");
}

static bool is_directory(const struct format *format)
{
    return format->sink ? format->sink->is_directory
                        : format->exporter && format->exporter->is_directory;
}

static bool store(struct request *request, const struct scene_query *query,
                  const struct format *format, const char *path)
{
    const struct selection *selection = &query->selection;
    unsigned threads = request->scene->options->threads;
    struct spur_error *error = &request->error;
    present_watch = &request->watch;
    if (format->sink)
        return conversion_run(&(struct conversion){.selection = selection,
                                                   .format = format,
                                                   .path = path,
                                                   .terms.audience.kind = AUDIENCE_OWNER,
                                                   .threads = threads,
                                                   .on_notice = ignore,
                                                   .may_commit = always_commit,
                                                   .should_stop = should_stop},
                              error);
    static const struct print_options options = {.names = NAMES_PAYLOAD | NAMES_CONTEXT,
                                                 .fields = FIELDS_HOSTNAME | FIELDS_PROCNAME |
                                                           FIELDS_VPID,
                                                 .losses = true};
    int fd = is_directory(format) ? -1 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (is_directory(format) ? mkdir(path, 0700) < 0 : fd < 0)
        return fail_errno(error, "%s", path);
    struct print_job job = {
        selection, format->open_printer, &options, threads, write_out, ignore, &fd, NULL};
    bool is_stored = format->exporter ? export_events(&job, format->exporter, query->query.folds,
                                                      path, path, error)
                                      : print_events(&job, error);
    if (fd >= 0)
        close(fd);
    return is_stored;
}

static bool make_file(struct request *request, const struct scene_query *query,
                      const struct format *format, const char *path)
{
    if (!store(request, query, format, path))
        return false;
    if (!is_directory(format))
        return (request->fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0 ||
               fail_errno(&request->error, "%s", path);
    return (request->fd = file_open_temporary(&request->error)) >= 0 &&
           archive_write(request->fd, path, &request->error);
}

bool answer_download(struct request *request)
{
    const char *name = request_text(request, "to");
    const struct format *format = format_named(name ? name : "");
    struct time_range range = ALL_TIME;
    if (!format || format_uses(format) == FORMAT_READ)
        return fail(&request->error, SPUR_EUSAGE, "\"to\" must name a format");
    if (!request_range(request, &range))
        return false;
    const char *extension = is_directory(format) ? "tar" : format->extension;
    snprintf(request->file_name, sizeof request->file_name, BASE_NAME ".%.*s",
             (int)strcspn(extension, " "), extension);
    struct arena arena = {0};
    struct scene_query query;
    char *directory = path_join(&arena, file_temporary_directory(), "spur-XXXXXX");
    bool is_made =
        request_select(
            request,
            (struct scene_question){range, .wants_spans = format->spans != IMPLIES_NO_SPANS},
            &query) &&
        (directory || fail_memory(&request->error)) &&
        (mkdtemp(directory) || fail_errno(&request->error, "%s", file_temporary_directory()));
    if (is_made) {
        drafts_add(directory);
        const char *path = path_join(&arena, directory, BASE_NAME);
        is_made = path ? make_file(request, &query, format, path) : fail_memory(&request->error);
        directory_remove(directory);
        drafts_drop(directory);
    }
    scene_query_free(&query);
    arena_free(&arena);
    return is_made;
}
