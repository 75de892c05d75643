#include "formats/ctf/reader/completeness.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/table.h"

#define INDEX_SUFFIX ".idx"

struct inspector {
    const struct inspection *of;
    struct table by_name; /* of struct file_findings */
    struct arena *arena;
    struct notices *notices;
    bool failed;
};

struct file_findings *completeness_gather(const struct data_file *files, size_t count,
                                          const segment_list *segments, struct arena *arena)
{
    struct file_findings *all = ARENA_ARRAY(arena, struct file_findings, count);
    for (size_t i = 0; all && i < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        struct file_findings *findings = &all[segment->file - files];
        findings->packet_count += segment->packet_count;
        findings->is_coarse |= segment->is_coarse;
        findings->first = findings->first ? findings->first : segment;
        findings->has_damage |= segment->has_damage;
    }
    return all;
}

static const char *path_of(struct inspector *inspector, const char *name)
{
    const char *path = path_join(inspector->arena, inspector->of->directory, name);
    inspector->failed |= !path;
    return path ? path : "";
}

static struct file_findings *findings_of(const struct inspector *inspector, const char *name)
{
    return table_get(&inspector->by_name, name, strlen(name));
}

static const struct data_file *file_of(const struct inspector *inspector,
                                       const struct file_findings *findings)
{
    return &inspector->of->files[findings - inspector->of->findings];
}

static bool is_asked_for(const struct inspector *inspector, const char *name)
{
    const struct inspection *of = inspector->of;
    return of->is_described_here && (!of->only_name || strcmp(name, of->only_name) == 0);
}

/* Takes the findings of the file, if that has anything of the stream. */
static void report(struct inspector *inspector, const struct spur_error *finding,
                   struct file_findings *findings)
{
    if (findings && findings->first)
        findings->lacks_packets = true;
    else
        inspector->of->trace->lacks_stream = true;
    struct notice notice = notice_of_line(finding, "a stream file that lacks packets");
    notices_add_or_count(inspector->notices, &notice);
}

/* The manifest */

static bool is_of_stream(const struct file_findings *findings, const struct manifest_file *listing)
{
    const struct segment *first = findings->first;
    return !first || !first->has_stream_id || first->stream_id == listing->stream_id ||
           !listing->packet_count;
}

static bool is_just_as_listed(const struct inspector *inspector,
                              const struct file_findings *findings,
                              const struct manifest_file *listing)
{
    return file_of(inspector, findings)->size_bytes == listing->size_bytes &&
           is_of_stream(findings, listing);
}

/* Readers do not go by names, so a file may have been given another. */
static struct file_findings *find_renamed(const struct inspector *inspector,
                                          const struct manifest_file *listing)
{
    for (size_t i = 0; i < inspector->of->file_count; i++) {
        struct file_findings *findings = &inspector->of->findings[i];
        if (!findings->listing && findings->first &&
            is_just_as_listed(inspector, findings, listing))
            return findings;
    }
    return NULL;
}

static void compare_file(struct inspector *inspector, const struct manifest_file *listing,
                         struct file_findings *findings)
{
    const struct data_file *file = findings ? file_of(inspector, findings) : NULL;
    const char *path = file ? file->path : path_of(inspector, listing->name);
    /* Of a file that is followed, the survey has seen only a stretch. */
    bool is_surveyed = file && !file->extent;
    struct stat status = {.st_size = is_surveyed ? (off_t)file->size_bytes : 0};
    /* Damage upsets the counts, and has an error of its own. */
    bool is_counted = is_surveyed && !findings->has_damage;
    struct spur_error finding;
    if (!is_surveyed && (stat(path, &status) < 0 || !S_ISREG(status.st_mode)))
        error_set(&finding, SPUR_EINVALID, "%s: the file is missing", path);
    else if ((uint64_t)status.st_size < listing->size_bytes)
        error_set(&finding, SPUR_EINVALID, "%s: the file has %" PRIu64 " bytes", path,
                  (uint64_t)status.st_size);
    else if (is_counted && !findings->is_coarse && findings->packet_count < listing->packet_count)
        error_set(&finding, SPUR_EINVALID, "%s: the file has %" PRIu64 " packet%s", path,
                  findings->packet_count, findings->packet_count == 1 ? "" : "s");
    else if (is_counted && !is_of_stream(findings, listing))
        error_set(&finding, SPUR_EINVALID, "%s: the file holds another stream", path);
    else
        return;
    error_set(&finding, SPUR_EINVALID,
              "%s, but the metadata says that it was written with %" PRIu64 " packet%s in %" PRIu64
              " bytes",
              finding.message, listing->packet_count, listing->packet_count == 1 ? "" : "s",
              listing->size_bytes);
    report(inspector, &finding, findings && is_of_stream(findings, listing) ? findings : NULL);
}

static void compare_files(struct inspector *inspector)
{
    const struct manifest *manifest = inspector->of->manifest;
    const struct manifest_file *end = manifest->files + manifest->file_count;
    for (const struct manifest_file *listing = manifest->files; listing < end; listing++) {
        struct file_findings *findings = findings_of(inspector, listing->name);
        if (findings &&
            (inspector->of->is_described_here || is_just_as_listed(inspector, findings, listing)))
            findings->listing = listing;
    }
    for (const struct manifest_file *listing = manifest->files; listing < end; listing++) {
        struct file_findings *findings = findings_of(inspector, listing->name);
        if (!findings && (findings = find_renamed(inspector, listing)))
            findings->listing = listing;
        if (is_asked_for(inspector, listing->name))
            compare_file(inspector, listing, findings);
    }
}

/* Other witnesses */

static void compare_indexes(struct inspector *inspector)
{
    struct directory indexes = {0};
    struct spur_error finding = {0};
    directory_list(path_of(inspector, "index"), inspector->arena, &indexes, &finding);
    inspector->failed |= finding.code == SPUR_ENOMEM;
    for (size_t i = 0; i < indexes.count && !inspector->failed; i++) {
        const char *name = path_name(indexes.items[i]), *suffix = strrchr(name, '.');
        if (!suffix || strcmp(suffix, INDEX_SUFFIX) != 0)
            continue;
        name = arena_string(inspector->arena, name, (size_t)(suffix - name));
        inspector->failed |= !name;
        struct file_findings *findings = name ? findings_of(inspector, name) : NULL;
        bool is_settled =
            findings && (findings->has_damage || (findings->first && findings->first->is_indexed));
        if (name && !is_settled && is_asked_for(inspector, name) &&
            index_lists_more(inspector->of->program, indexes.items[i], path_of(inspector, name),
                             &finding))
            report(inspector, &finding, findings);
    }
    VECTOR_FREE(&indexes);
}

enum writer_state {
    WRITER_GONE,
    WRITER_RUNS,
    WRITER_KILLED,
};

static enum writer_state ask_writer(struct inspector *inspector)
{
    int fd = open(path_of(inspector, ".live"), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return WRITER_GONE;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) < 0;
    close(fd);
    return is_locked ? WRITER_RUNS : WRITER_KILLED;
}

/* NULL if nothing says that the trace is unfinished. */
static const char *explain_unfinished(struct inspector *inspector, enum writer_state writer)
{
    struct stat status;
    if (writer == WRITER_RUNS)
        return "it is still being written; --follow reads on to its end";
    if (lstat(path_of(inspector, ".buffers"), &status) == 0)
        return "its recorder was killed; spur recover saves the latest events, if its buffers are "
               "still there";
    if (writer == WRITER_KILLED)
        return "its writer was killed or cut off";
    return inspector->of->manifest->state == MANIFEST_OPEN
               ? "its metadata has no closing record, so its writer was killed, cut off or out of "
                 "room, or this copy was made too early"
               : NULL;
}

static void inspect_unclosed(struct inspector *inspector)
{
    enum writer_state writer = ask_writer(inspector);
    const char *reason =
        inspector->of->may_be_unfinished ? NULL : explain_unfinished(inspector, writer);
    if (reason)
        notices_add_missing(inspector->notices, inspector->of->directory, reason);
    if (writer != WRITER_RUNS || inspector->of->is_followed)
        compare_indexes(inspector);
}

/* Firmware numbers a core's packets from 0, and has a file to a run. */
static void inspect_starts(struct inspector *inspector)
{
    for (size_t i = 0; i < inspector->of->file_count; i++) {
        const struct segment *first = inspector->of->findings[i].first;
        bool is_start = first && !(first->file->extent && first->file->extent->start);
        if (is_start && !inspector->of->findings[i].listing && first->first.sequence_number)
            notices_add_missing(inspector->notices, first->file->path,
                                "it lacks the firmware's first packets");
    }
}

bool completeness_inspect(const struct inspection *inspection, struct notices *notices)
{
    struct inspector inspector = {.of = inspection, .notices = notices};
    inspector.arena = &inspector.by_name.keys;
    for (size_t i = 0; i < inspection->file_count && !inspector.failed; i++) {
        const char *name = inspection->files[i].name;
        inspector.failed =
            !table_put(&inspector.by_name, name, strlen(name), &inspection->findings[i]);
    }
    if (inspection->manifest->state == MANIFEST_CLOSED)
        compare_files(&inspector);
    else if (inspection->is_described_here)
        inspect_unclosed(&inspector);
    if (inspection->is_firmware)
        inspect_starts(&inspector);
    table_free(&inspector.by_name);
    return !inspector.failed;
}
