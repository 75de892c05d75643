/*
 * The selection as one file, which spur convert writes. A format that is a directory comes as a tar
 * archive. A browser tells a page nothing of a download, so the page first asks for the file to be
 * made and kept, and then sends the browser for it with a ticket.
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/drafts.h"
#include "base/file.h"
#include "formats/formats.h"
#include "viewer/archive.h"
#include "viewer/errand.h"

#define BASE_NAME "selection"

enum {
    MOST_OPEN_DIRECTORIES = 8
};

static _Atomic uint64_t written_bytes;

/* Only the latest is kept. */
static struct {
    pthread_mutex_t mutex;
    int64_t ticket;
    int fd;
    char name[sizeof((struct request *)0)->file_name];
} kept = {PTHREAD_MUTEX_INITIALIZER, .fd = -1};

uint64_t download_progress(void)
{
    return written_bytes;
}

struct download {
    struct errand errand;
    char *directory;
};

static _Thread_local uint64_t counted_bytes;

static int count_bytes(const char *path, const struct stat *status, int kind)
{
    (void)path;
    counted_bytes += kind == FTW_F ? (uint64_t)status->st_size : 0;
    return 0;
}

static void note_progress(struct errand *errand)
{
    counted_bytes = 0;
    ftw(((struct download *)errand)->directory, count_bytes, MOST_OPEN_DIRECTORIES);
    written_bytes = counted_bytes;
}

static bool is_directory(const struct format *format)
{
    return format->sink ? format->sink->is_directory
                        : format->exporter && format->exporter->is_directory;
}

/* The command writes what it can of a damaged trace, so the file tells whether it has failed. */
static bool convert(struct download *download, const struct format *format)
{
    struct errand *errand = &download->errand;
    struct request *request = errand->request;
    const char *path = path_join(&errand->arena, download->directory, BASE_NAME);
    if (!path)
        return fail_memory(&request->error);
    if (!errand_begin(errand, "convert") || !errand_add_range(errand))
        return false;
    errand_add(errand, "--to=%s", format->name);
    errand_add(errand, "--output=%s", path);
    errand_add_inputs(errand);
    if (!errand_run(errand))
        return false;
    if (access(path, F_OK) < 0)
        return errand_fail(errand);
    if (!is_directory(format))
        return (request->fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0 ||
               fail_errno(&request->error, "%s", path);
    return (request->fd = file_open_temporary(&request->error)) >= 0 &&
           archive_write(request->fd, path, &request->error);
}

static void keep(struct download *download)
{
    struct request *request = download->errand.request;
    struct buffer *out = &request->json;
    json_open_object(out, NULL);
    json_add_string(out, "name", request->file_name);
    /* The messages name the file there. */
    json_add_string(out, "directory", download->directory);
    json_add_integer(out, "bytes", lseek(request->fd, 0, SEEK_END));
    errand_put_messages(&download->errand);
    pthread_mutex_lock(&kept.mutex);
    if (kept.fd >= 0)
        close(kept.fd);
    kept.fd = request->fd;
    memcpy(kept.name, request->file_name, sizeof kept.name);
    json_add_integer(out, "ticket", ++kept.ticket);
    pthread_mutex_unlock(&kept.mutex);
    json_close_object(out);
    request->fd = -1;
}

static bool hand_out(struct request *request, int64_t ticket)
{
    pthread_mutex_lock(&kept.mutex);
    if (ticket == kept.ticket) {
        request->fd = kept.fd;
        kept.fd = -1;
        memcpy(request->file_name, kept.name, sizeof kept.name);
    }
    pthread_mutex_unlock(&kept.mutex);
    return request->fd >= 0 ||
           fail(&request->error, SPUR_EUSAGE, "that download is gone; ask for it again");
}

bool answer_download(struct request *request)
{
    int64_t ticket = 0;
    if (!request_integer(request, "ticket", 1, INT64_MAX, &ticket) || ticket)
        return !request->error.code && hand_out(request, ticket);
    const char *name = request_text(request, "to");
    const struct format *format = format_named(name ? name : "");
    if (!format || format_uses(format) == FORMAT_READ)
        return fail(&request->error, SPUR_EUSAGE, "\"to\" must name a format");
    const char *extension = is_directory(format) ? "tar" : format->extension;
    snprintf(request->file_name, sizeof request->file_name, BASE_NAME ".%.*s",
             (int)strcspn(extension, " "), extension);
    struct download download = {.errand = {request, .on_wait = note_progress}};
    download.directory =
        path_join(&download.errand.arena, file_temporary_directory(), "spur-XXXXXX");
    bool is_made = (download.directory || fail_memory(&request->error)) &&
                   (mkdtemp(download.directory) ||
                    fail_errno(&request->error, "%s", file_temporary_directory()));
    if (is_made) {
        drafts_add(download.directory);
        if ((is_made = convert(&download, format)) && request_text(request, "keep"))
            keep(&download);
        directory_remove(download.directory);
        drafts_drop(download.directory);
    }
    written_bytes = 0;
    errand_free(&download.errand);
    return is_made;
}
