#include "query/unpacking.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/drafts.h"
#include "base/file.h"
#include "base/stopping.h"
#include "model/file_trace.h"

#define LIBRARY "libarchive.so.13"
#define REMEDY "unpack it yourself, and name the result"

bool unpacking_recognises(const char *path)
{
    static const struct {
        size_t offset, size;
        const char *bytes;
    } magics[] = {{0, 3, "\x1F\x8B\x08"},
                  {0, 4, "\x28\xB5\x2F\xFD"},
                  {0, 6,
                   "\xFD"
                   "7zXZ\0"},
                  {4, 6, "1AY&SY"},
                  {0, 4, "PK\3\4"},
                  {0, 4, "\x50\x2A\x4D\x18"},
                  {257, 5, "ustar"}};
    char start[264] = {0};
    file_trace_peek(&(struct location){.path = path}, start, sizeof start);
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (memcmp(start + magics[i].offset, magics[i].bytes, magics[i].size) == 0)
            return true;
    return false;
}

void unpacking_free(struct unpacking *unpacking)
{
    for (size_t i = unpacking->aliases.count; i-- > 0;)
        aliases_drop(unpacking->aliases.items[i]);
    if (unpacking->directory) {
        directory_remove(unpacking->directory);
        drafts_drop(unpacking->directory);
    }
    VECTOR_FREE(&unpacking->aliases);
    arena_free(&unpacking->arena);
    *unpacking = (struct unpacking){0};
}

#if __has_include(<archive.h>)
#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "base/gunzip.h"
#include "base/library.h"

enum {
    /* All that one input may expand to is this, and so many times its own size. */
    FREE_BYTES = 1 << 30,
    MOST_EXPANSION = 100,
    MOST_MEMBERS = 250000,
    DEEPEST_MEMBER = DEEPEST_REMOVAL - 4,
    READ_BYTES = 64 << 10,
    TAR_BLOCK_BYTES = 512,
};

#define CALLS(X)                 \
    X(read_new)                  \
    X(read_set_options)          \
    X(read_support_filter_bzip2) \
    X(read_support_filter_xz)    \
    X(read_support_filter_zstd)  \
    X(read_support_format_tar)   \
    X(read_support_format_zip)   \
    X(read_support_format_raw)   \
    X(read_open_filename)        \
    X(read_open)                 \
    X(filter_count)              \
    X(filter_bytes)              \
    X(read_next_header)          \
    X(read_data_block)           \
    X(read_free)                 \
    X(format) X(error_string) X(entry_pathname) X(entry_hardlink) X(entry_filetype) X(entry_size)

#define DECLARE(name) __typeof__(archive_##name) *(name);
#define NAME(name) "archive_" #name,
static struct {
    CALLS(DECLARE)
} library;
static bool is_loaded;

static void load_library(void)
{
    is_loaded = library_load(LIBRARY, (const char *const[]){CALLS(NAME) NULL}, &library);
}

struct job {
    struct unpacking *unpacking;
    const char *path;
    struct archive *archive;
    struct gunzip *gzip; /* or NULL */
    bool keeps_damaged, has_reported;
    char *place;
    struct notices *notices;
    struct spur_error error; /* that ends it */
};

/* The archive can go on after it, or at least what came before is of use. */
static void report(struct job *job, const char *member, const char *cause)
{
    struct spur_error line;
    error_set(&line, SPUR_EINVALID, "%s: %s%s%s", job->path, member, *member ? ": " : "",
              cause ? cause : "it is damaged or cut short");
    struct notice notice = notice_of_line(&line, "an archive's damage");
    notices_add_or_count(job->notices, &notice);
}

/* libarchive does not compare gzip's checksum, and drops its last block before a cut. */
static la_ssize_t read_gzip(struct archive *archive, void *context, const void **bytes)
{
    struct job *job = context;
    (void)archive;
    return gunzip_read(job->gzip, bytes);
}

/*
 * Reports why the archive cannot be read on. What came before a cut is sound, but what fails a
 * check may be wrong anywhere: it returns whether that is to be used.
 */
static bool report_fault(struct job *job, const char *member)
{
    enum gunzip_fault fault = job->gzip ? gunzip_fault(job->gzip) : GUNZIP_SOUND;
    const char *cause = fault == GUNZIP_CUT ? "it is truncated"
                        : fault == GUNZIP_JUNK
                            ? "other bytes follow its compressed data, which may so be truncated"
                        : fault == GUNZIP_DAMAGED ? "its compressed data is damaged"
                                                  : library.error_string(job->archive);
    /* The library tells a cut only by its words. */
    bool is_cut = cause && (strcasestr(cause, "truncated") || strstr(cause, "No progress") ||
                            strstr(cause, "(-5)"));
    job->has_reported = true;
    if (is_cut || job->keeps_damaged || (!fault && library.filter_count(job->archive) < 2)) {
        report(job, member, cause);
        return is_cut || job->keeps_damaged;
    }
    return fail(&job->error, SPUR_EINVALID,
                "%s: %s, so any byte may be wrong; --keep-damaged reads what can be restored",
                job->path, cause ? cause : "it is damaged");
}

static bool fail_in_scratch(struct job *job)
{
    return fail_errno(&job->error, "%s: cannot unpack it in %s (TMPDIR says where)", job->path,
                      file_temporary_directory());
}

static bool claim_room(struct job *job, uint64_t size)
{
    struct unpacking *unpacking = job->unpacking;
    return (size <= unpacking->allowed_bytes &&
            (unpacking->written_bytes += size) <= unpacking->allowed_bytes) ||
           fail(&job->error, SPUR_ELIMIT,
                "%s: it expands past the limit of 1 GiB and %d times its size; " REMEDY, job->path,
                MOST_EXPANSION);
}

/* Nothing in the scratch directory is a link, so a path with no ".." stays in it. */
static bool place_member(const struct job *job, const char *name, char path[PATH_MAX])
{
    for (const char *at = name; (at = strstr(at, "..")); at++)
        if ((at == name || strchr("/\\", at[-1])) && strchr("/\\", at[2]))
            return false;
    if (snprintf(path, PATH_MAX, "%s/%s", job->place, name) >= PATH_MAX)
        return false;
    size_t depth = 0;
    /* Some of Windows's tools part names with backslashes. */
    for (char *at = path + strlen(job->place); (at = strpbrk(at, "/\\")); depth++)
        *at++ = '/';
    return depth <= DEEPEST_MEMBER;
}

static void make_parents(const struct job *job, char *path)
{
    for (char *slash = path + strlen(job->place); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        job->unpacking->member_count += mkdir(path, 0700) == 0;
    }
}

/* Runs of zeros, as pad many packets, take no room. */
static bool write_block(int fd, const char *bytes, size_t size, uint64_t offset)
{
    return (!*bytes && memcmp(bytes, bytes + 1, size - 1) == 0) ||
           (lseek(fd, (off_t)offset, SEEK_SET) >= 0 && file_write_all(fd, bytes, size));
}

static bool copy_data(struct job *job, const char *name, int fd, uint64_t told_bytes, bool *goes_on)
{
    uint64_t end = 0;
    const void *bytes;
    size_t size;
    la_int64_t offset;
    int status;
    if (!claim_room(job, told_bytes))
        return false;
    while ((status = library.read_data_block(job->archive, &bytes, &size, &offset)) == ARCHIVE_OK) {
        uint64_t reach = (uint64_t)offset + size, paid = MAX(end, told_bytes);
        if (!claim_room(job, reach - MIN(reach, paid)) || !stopping_allows_more(&job->error))
            return false;
        if (size && !write_block(fd, bytes, size, (uint64_t)offset))
            return fail_in_scratch(job);
        end = MAX(end, reach);
    }
    if (status != ARCHIVE_EOF && !report_fault(job, name))
        end = 0;
    if (job->error.code)
        return false;
    *goes_on = status != ARCHIVE_FATAL;
    return ftruncate(fd, (off_t)(status == ARCHIVE_EOF ? MAX(end, told_bytes) : end)) == 0 ||
           fail_in_scratch(job);
}

static bool take_member(struct job *job, struct archive_entry *entry, const char *name,
                        bool *goes_on)
{
    char path[PATH_MAX], target[PATH_MAX];
    const char *linked = library.entry_hardlink(entry);
    if (++job->unpacking->member_count > MOST_MEMBERS)
        return fail(&job->error, SPUR_ELIMIT, "%s: it is past the limit of %d members; " REMEDY,
                    job->path, MOST_MEMBERS);
    if (!name) {
        report(job, "", "a member's name cannot be read; skipped it");
        return true;
    }
    if (!place_member(job, name, path) || (linked && !place_member(job, linked, target))) {
        report(job, name, "its path leads out of the archive, or is too long; skipped it");
        return true;
    }
    if (library.entry_filetype(entry) == AE_IFLNK)
        notices_warn_once(job->notices, "%s: %s: left out this and any other symbolic link",
                          job->path, name);
    if (!linked && library.entry_filetype(entry) != AE_IFREG)
        return true;
    make_parents(job, path);
    unlink(path);
    int fd =
        linked ? link(target, path) : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && (errno == ENOSPC || errno == EDQUOT || errno == EMFILE || errno == ENOMEM))
        return fail_in_scratch(job);
    if (fd < 0)
        report(job, name, "its path is not one that a file can have here; skipped it");
    if (fd < 0 || linked)
        return true;
    bool is_copied = copy_data(job, library.format(job->archive) == ARCHIVE_FORMAT_RAW ? "" : name,
                               fd, (uint64_t)MAX(library.entry_size(entry), 0), goes_on);
    close(fd);
    return is_copied;
}

/* A file that was only compressed keeps its name, less the last extension. */
static const char *take_members(struct job *job)
{
    struct arena *arena = &job->unpacking->arena;
    const char *result = job->place, *own = path_name(job->path), *dot = strrchr(own, '.');
    struct archive_entry *entry;
    int64_t members_end = 0;
    int status;
    for (bool goes_on = true;
         goes_on && (status = library.read_next_header(job->archive, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
            if (!report_fault(job, "") && job->error.code)
                return NULL;
            /* Tar finds its next header, a block at a time. */
            goes_on = status == ARCHIVE_RETRY;
            continue;
        }
        const char *name = library.entry_pathname(entry);
        if (library.format(job->archive) == ARCHIVE_FORMAT_RAW &&
            (!(name = arena_string(arena, own,
                                   dot && *own != '.' ? (size_t)(dot - own) : strlen(own))) ||
             !(result = path_join(arena, job->place, name))))
            return (void)fail_memory(&job->error), NULL;
        if (!take_member(job, entry, name, &goes_on))
            return NULL;
        members_end = library.filter_bytes(job->archive, 0);
    }
    if (job->has_reported)
        return result;
    if (job->gzip && gunzip_fault(job->gzip))
        return report_fault(job, "") ? result : NULL;
    if ((library.format(job->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        library.filter_bytes(job->archive, 0) - members_end < TAR_BLOCK_BYTES)
        report(job, "", "it lacks its last block, so it was cut between two members");
    return result;
}

static bool make_place(struct job *job)
{
    struct unpacking *unpacking = job->unpacking;
    if (!unpacking->directory) {
        char *directory = path_join(&unpacking->arena, file_temporary_directory(), "spur-XXXXXX");
        if (!directory)
            return fail_memory(&job->error);
        if (!mkdtemp(directory))
            return fail_in_scratch(job);
        drafts_add(unpacking->directory = directory);
    }
    /* The dot keeps one from being the start of another. */
    job->place =
        arena_printf(&unpacking->arena, "%s/%zu.", unpacking->directory, unpacking->aliases.count);
    return (job->place || fail_memory(&job->error)) &&
           (mkdir(job->place, 0700) == 0 || fail_in_scratch(job));
}

static bool open_archive(struct job *job)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct unpacking *unpacking = job->unpacking;
    struct stat status;
    pthread_once(&once, load_library);
    if (!is_loaded)
        return fail(&job->error, SPUR_EIO,
                    "%s: it is an archive, and " LIBRARY
                    " is missing; install libarchive, or " REMEDY,
                    job->path);
    if (stat(job->path, &status) < 0)
        return fail_errno(&job->error, "%s", job->path);
    /* An archive within another gets nothing of its own. */
    if (!unpacking->directory ||
        strncmp(job->path, unpacking->directory, strlen(unpacking->directory)) != 0) {
        unpacking->allowed_bytes = FREE_BYTES + MOST_EXPANSION * (uint64_t)status.st_size;
        unpacking->written_bytes = unpacking->member_count = 0;
    }
    struct archive *archive = job->archive = library.read_new();
    if (!archive)
        return fail_memory(&job->error);
    library.read_support_filter_bzip2(archive);
    library.read_support_filter_xz(archive);
    library.read_support_filter_zstd(archive);
    library.read_support_format_tar(archive);
    library.read_support_format_zip(archive);
    library.read_support_format_raw(archive);
    /* So it goes on to the very end, where the checks are. */
    library.read_set_options(archive, "tar:read_concatenated_archives");
    if (!gunzip_open(job->path, &job->gzip, &job->error))
        return false;
    if ((job->gzip ? library.read_open(archive, job, NULL, read_gzip, NULL)
                   : library.read_open_filename(archive, job->path, READ_BYTES)) == ARCHIVE_OK)
        return true;
    const char *cause = library.error_string(archive);
    return fail(&job->error, SPUR_EINVALID, "%s: cannot unpack it: %s", job->path,
                cause && !job->gzip ? cause : "its compressed data is damaged or cut short");
}

const char *unpacking_run(struct unpacking *unpacking, const char *path, bool keeps_damaged,
                          struct notices *notices)
{
    struct job job = {unpacking, path, .notices = notices, .keeps_damaged = keeps_damaged};
    /* The library gives only those names that the locale can spell. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    const char *result = open_archive(&job) && make_place(&job) ? take_members(&job) : NULL;
    if (job.archive)
        library.read_free(job.archive);
    gunzip_close(job.gzip);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    struct alias *alias = result ? ARENA_NEW(&unpacking->arena, struct alias) : NULL;
    if (alias && (alias->shown = arena_printf(&unpacking->arena, "%s", path)) &&
        VECTOR_PUSH(&unpacking->aliases, alias)) {
        alias->real = result;
        aliases_add(alias);
        return result;
    }
    if (job.place)
        directory_remove(job.place);
    if (result)
        (void)fail_memory(&job.error);
    notices_add_error(notices, &job.error);
    return NULL;
}

#else

const char *unpacking_run(struct unpacking *unpacking, const char *path, bool keeps_damaged,
                          struct notices *notices)
{
    struct spur_error error;
    (void)unpacking, (void)keeps_damaged;
    error_set(&error, SPUR_EINVALID,
              "%s: it is an archive, and this Spur was built without libarchive; " REMEDY, path);
    notices_add_error(notices, &error);
    return NULL;
}

#endif
