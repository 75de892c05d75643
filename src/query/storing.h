/* An output being written in any format that stores traces. */
#ifndef SPUR_QUERY_STORING_H
#define SPUR_QUERY_STORING_H

#include "base/output_file.h"
#include "formats/formats.h"
#include "query/gap_times.h"

struct storing {
    const struct sink_format *sink;
    struct write_request request;
    struct output_file output;
    struct added_context *added;           /* from the first record on */
    struct writer *writer;                 /* from the first record on */
    VECTOR(struct open_span *) open_spans; /* a heap, by their ends */
    uint64_t record_count;
    struct gap_times gap_times;
};

/* Zero it, then fill the request but for its fd and directory. Close it even if this fails. */
bool storing_open(struct storing *storing, const struct format *format, struct output_terms terms,
                  struct spur_error *error);

/* Opens the format's writer, which otherwise happens with the first record. */
bool storing_start(struct storing *storing, struct spur_error *error);

/* Records come whole. Where the format has no durations, one that has becomes two. */
bool storing_add(struct storing *storing, const struct record *record, struct spur_error *error);

static inline bool storing_splits(const struct storing *storing, const struct event_class *class)
{
    return class->duration_end && !storing->sink->has_durations;
}

/* Instead of a record of that time that it does not split. */
bool storing_add_prepared(struct storing *storing, int64_t time_ns, const char *prepared,
                          size_t size, struct spur_error *error);

bool storing_add_loss(struct storing *storing, const struct notice *loss, struct spur_error *error);

/* After the last record. If ends of spans are still to come, says that the stream lacks its other
 * events from the cut on. */
bool storing_add_cut(struct storing *storing, const struct stream *stream, int64_t cut_ns,
                     struct spur_error *error);

/* Instead of records: see sink_format.copy. If it copied, the output is complete and in place. */
bool storing_copy(struct storing *storing, bool *copied, struct spur_error *error);

/* Completes the output, and puts it in place. */
bool storing_finish(struct storing *storing, struct spur_error *error);

/* Throws away an output that was not finished. */
void storing_close(struct storing *storing);

#endif
