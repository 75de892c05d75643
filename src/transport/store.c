#include "transport/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/ctf/metadata/manifest_parser.h"
#include "tracer/linux/live.h"
#include "tracer/linux/output.h"
#include "tracer/linux/system.h"
#include "transport/bounds.h"

enum {
    /* What a file or a directory counts for besides its bytes, which also bounds their number. */
    ENTRY_COST_BYTES = 4096
};

bool store_open(struct store *store, struct spur_error *error)
{
    const char *path = store->options.directory;
    store->fd = store->live_fd = -1;
    spur_private_make_parents(path);
    store->fd = spur_private_open_directory(AT_FDCWD, path, &store->tenure);
    if (store->fd < 0 && errno == EWOULDBLOCK)
        return fail(error, SPUR_EIO, "%s: another spur is writing there; give another directory",
                    path);
    if (store->fd < 0)
        return fail_errno(error, "%s: cannot make the directory", path);
    if (faccessat(store->fd, OUTPUT_METADATA, F_OK, 0) == 0)
        return fail(error, SPUR_EIO, "%s: is a trace itself; give another directory", path);
    struct statvfs disk;
    if (fstatvfs(store->fd, &disk) != 0 || (store->live_fd = spur_live_begin(store->fd)) < 0)
        return fail_errno(error, "%s: cannot write there", path);
    store->room_bytes = store->options.most_disk_bytes
                            ? store->options.most_disk_bytes
                            : (uint64_t)disk.f_bavail * disk.f_frsize / 2;
    return true;
}

void store_close(struct store *store)
{
    spur_private_hand_over(store->fd, &store->tenure);
    spur_live_end(store->fd, store->live_fd);
    spur_close(store->fd);
    store->fd = store->live_fd = -1;
}

void store_tell(struct store *store, enum receiver_news news, const char *format, ...)
{
    struct spur_error line;
    va_list values;
    va_start(values, format);
    error_vset(&line, 0, format, values);
    va_end(values);
    store->had_error |= news == RECEIVER_ERROR;
    store->options.tell(store->options.context, news, line.message);
}

bool folder_open(struct folder *folder, struct store *store, const char *origin)
{
    if (store->sender_count == MOST_SENDERS)
        return false;
    store->sender_count++;
    *folder = (struct folder){store, .fd = -1, .live_fd = -1, .is_first = !store->had_sender};
    snprintf(folder->origin, sizeof folder->origin, "%s", origin);
    store->had_sender = true;
    return true;
}

void folder_tell(const struct folder *folder, enum receiver_news news, const char *format, ...)
{
    struct spur_error line;
    va_list values;
    va_start(values, format);
    error_vset(&line, 0, format, values);
    va_end(values);
    if (folder->fd < 0)
        store_tell(folder->store, news, "%s: %s", folder->origin, line.message);
    else
        store_tell(folder->store, news, "%s/%s: %s", folder->store->options.directory, folder->name,
                   line.message);
}

static bool make_directory(struct folder *folder)
{
    struct store *store = folder->store;
    do
        snprintf(folder->name, sizeof folder->name, "sender-%" PRIu64, ++store->last_number);
    while (faccessat(store->fd, folder->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
    int fd = spur_private_open_directory(store->fd, folder->name, &folder->tenure);
    if (fd >= 0 && !folder->tenure.is_taken) {
        spur_close(fd);
        errno = ENOTEMPTY;
        return false;
    }
    if ((folder->fd = fd) < 0 || (folder->live_fd = spur_live_begin(folder->fd)) < 0)
        return false;
    folder_tell(folder, RECEIVER_PROGRESS, "receiving from %s", folder->origin);
    return true;
}

static bool write_end(const struct folder *folder, const char *name, uint64_t file_bytes,
                      const void *data, size_t size)
{
    int fd = file_bytes ? spur_open(folder->fd, name, O_WRONLY | O_APPEND | O_NOFOLLOW, 0)
                        : spur_private_open_file(folder->fd, name, O_APPEND);
    if (fd < 0)
        return false;
    bool written = file_write_all(fd, data, size);
    int cause = errno;
    if (!written && ftruncate(fd, (off_t)file_bytes) != 0)
        cause = errno;
    spur_close(fd);
    errno = cause;
    return written;
}

bool folder_append(struct folder *folder, const char *name, uint64_t *file_bytes, const void *data,
                   size_t size, bool is_note)
{
    struct store *store = folder->store;
    uint64_t cost_bytes = size + (uint64_t)ENTRY_COST_BYTES * (!*file_bytes + (folder->fd < 0));
    bool fits = is_note || cost_bytes <= store->room_bytes;
    if (fits && (folder->fd >= 0 || make_directory(folder)) &&
        write_end(folder, name, *file_bytes, data, size)) {
        store->room_bytes -= MIN(cost_bytes, store->room_bytes);
        *file_bytes += size;
        folder->size_bytes += size;
        return true;
    }
    if (!folder->has_failed && fits)
        folder_tell(folder, RECEIVER_ERROR, "cannot write the trace: %s", strerror(errno));
    else if (!folder->has_failed)
        folder_tell(folder, RECEIVER_ERROR,
                    "the limit on disk use is reached, so packets are dropped; see --max-disk");
    folder->has_failed = true;
    return false;
}

/* The text comes first, and with no conclusion the manifest's opening. */
static bool append_records(struct folder *folder, const char *text, size_t size,
                           const struct conclusion *conclusion)
{
    char *data = NULL;
    size_t data_size = 0;
    struct manifest_printer printer = {open_memstream(&data, &data_size), folder->syntax,
                                       folder->metadata_bytes, false};
    if (!printer.out)
        return false;
    fwrite(text, 1, size, printer.out);
    fputc('\n', printer.out);
    if (!conclusion)
        spur_manifest_print_open(&printer);
    if (conclusion && conclusion->missing)
        spur_manifest_print_missing(&printer, conclusion->missing);
    if (conclusion && conclusion->is_finished) {
        spur_manifest_begin_closed(&printer);
        for (size_t i = 0; i < conclusion->file_count; i++)
            spur_manifest_print_file(&printer, &conclusion->files[i]);
        spur_manifest_end_list(&printer);
    }
    bool is_printed = !ferror(printer.out);
    bool is_added = fclose(printer.out) == 0 && is_printed && data &&
                    folder_append(folder, OUTPUT_METADATA, &folder->metadata_bytes, data, data_size,
                                  conclusion != NULL);
    free(data);
    return is_added;
}

bool folder_add_metadata(struct folder *folder, const struct ctf_schema *schema, const char *text,
                         size_t size)
{
    bool is_first = folder->metadata_bytes == 0;
    folder->syntax = manifest_syntax_of(schema->dialect);
    folder->has_manifest = (is_first || folder->has_manifest) &&
                           folder->syntax != MANIFEST_IN_PROPOSAL && !memchr(text, '\0', size);
    return is_first && folder->has_manifest
               ? append_records(folder, text, size, NULL)
               : folder_append(folder, OUTPUT_METADATA, &folder->metadata_bytes, text, size, false);
}

void folder_conclude(struct folder *folder, const struct conclusion *conclusion)
{
    if (!folder->metadata_bytes)
        return;
    if (folder->has_manifest)
        append_records(folder, "", 0, conclusion);
    else
        folder->keeps_live_file = conclusion->missing || !conclusion->is_finished;
}

void folder_mark(const struct folder *folder, uint64_t time_ticks)
{
    if (folder->live_fd >= 0)
        spur_live_mark(folder->live_fd, time_ticks);
}

void folder_close(struct folder *folder)
{
    if (!folder->store)
        return;
    spur_private_hand_over(folder->fd, &folder->tenure);
    if (folder->keeps_live_file)
        spur_close(folder->live_fd);
    else
        spur_live_end(folder->fd, folder->live_fd);
    spur_close(folder->fd);
    folder->store->sender_count--;
    folder->store->first_has_ended |= folder->is_first;
    folder->store = NULL;
}
