#include "formats/ctf/reader/survey.h"

#include "base/threads.h"
#include "formats/ctf/reader/probes.h"

enum {
    SMALLEST_SEGMENT_BYTES = 1 << 20,
    SEGMENTS_A_TRACE = 4096,
    SEGMENTS_A_SHARE = 4,
};

/*
 * A file with no index is walked in shares. Packets are nearly always of one size, so a share
 * starts at a multiple of the first one's. The guess holds if the share before ends just there.
 */
struct share {
    const struct data_file *file;
    uint64_t from;
    uint64_t to;
    uint64_t reached;
    struct survey survey;
};

struct job {
    const struct program *program;
    uint64_t segment_bytes;
    VECTOR(struct share) shares;
};

static void walk_share(void *context, size_t item, unsigned worker)
{
    (void)worker;
    const struct job *job = context;
    struct share *share = &job->shares.items[item];
    if (share->reached == share->to)
        return;
    struct walker walker = {.program = job->program};
    struct stretch first = {.kind = STRETCH_PACKET};
    struct spur_error finding;
    /* Bounded, since at a wrong guess it would search the whole file for a packet. */
    if (share->from > 0)
        walker_examine(&walker, share->file, share->from, share->to, &first, &finding);
    if (first.kind == STRETCH_PACKET)
        share->reached = survey_walk(&share->survey, &walker, share->file, share->from, share->to,
                                     share->file->size_bytes, job->segment_bytes);
    walker_close(&walker);
}

static bool add_shares(struct job *job, struct walker *walker, const struct data_file *file)
{
    struct share whole = {.file = file, .to = file->size_bytes};
    if (survey_from_index(&whole.survey, walker, file, job->segment_bytes) ||
        (job->program->only_seeks && survey_from_probes(&whole.survey, walker, file)))
        whole.reached = whole.to;
    uint64_t share_bytes = job->segment_bytes * SEGMENTS_A_SHARE;
    if (whole.reached == 0 && file->size_bytes > share_bytes) {
        struct stretch first;
        struct spur_error finding;
        walker_examine(walker, file, 0, file->size_bytes, &first, &finding);
        if (first.kind == STRETCH_PACKET)
            whole.to = MAX(share_bytes / first.end_offset, 1) * first.end_offset;
    }
    if (!VECTOR_PUSH(&job->shares, whole)) {
        survey_free(&whole.survey);
        return false;
    }
    for (uint64_t from = whole.to; from < file->size_bytes; from += whole.to) {
        struct share share = {.file = file, .from = from, .reached = from};
        share.to = MIN(from + whole.to, file->size_bytes);
        if (!VECTOR_PUSH(&job->shares, share))
            return false;
    }
    return true;
}

/* Each packet is a segment, so that the parts stay the same however the file grows. */
static void survey_extents(struct survey *survey, const struct program *program,
                           const struct data_file *files, size_t count)
{
    struct walker walker = {.program = program};
    for (const struct data_file *file = files; file < files + count; file++)
        survey_walk(survey, &walker, file, file->extent->start, file->size_bytes, file->size_bytes,
                    0);
    walker_close(&walker);
}

void survey_files(struct survey *survey, const struct program *program,
                  const struct data_file *files, size_t count, unsigned threads)
{
    if (count && files->extent) {
        survey_extents(survey, program, files, count);
        return;
    }
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < count; i++)
        total_bytes += files[i].size_bytes;
    struct job job = {program, MAX(total_bytes / SEGMENTS_A_TRACE, SMALLEST_SEGMENT_BYTES), {0}};
    struct walker walker = {.program = program};
    for (size_t i = 0; i < count && !survey->failed; i++)
        survey->failed = !add_shares(&job, &walker, &files[i]);

    uint64_t unindexed_bytes = 0;
    for (size_t i = 0; i < job.shares.count; i++)
        unindexed_bytes += job.shares.items[i].to - job.shares.items[i].reached;
    bool worth_threads = unindexed_bytes > SEGMENTS_A_SHARE * SMALLEST_SEGMENT_BYTES;
    threads_for_each(worth_threads ? threads : 1, job.shares.count, walk_share, &job);

    uint64_t reached = 0;
    for (size_t i = 0; i < job.shares.count; i++) {
        struct share *share = &job.shares.items[i];
        reached = share->from == 0 ? 0 : reached;
        if (share->from != reached || share->reached == share->from) {
            survey_free(&share->survey);
            share->reached = survey_walk(&share->survey, &walker, share->file, reached, share->to,
                                         share->file->size_bytes, job.segment_bytes);
        }
        reached = share->reached;
        survey_join(survey, &share->survey);
    }
    walker_close(&walker);
    VECTOR_FREE(&job.shares);
}
