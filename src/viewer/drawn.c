/* The spans and states that are drawn at some place of the timeline, the longest first. */
#include "viewer/request.h"

enum {
    MOST_FOUND = 200
};

struct finding {
    struct request *request;
    struct time_range range;
    int32_t row;
    int64_t lane; /* or NO_NUMBER, for the spans that the row's thread began in the range */
    stored_spans spans;
};

static int compare_lengths(const void *a, const void *b)
{
    const struct stored_span *left = a, *right = b;
    int order = COMPARE(right->duration_ns, left->duration_ns);
    return order ? order : COMPARE(left->begin_ns, right->begin_ns);
}

static void keep_longest(struct finding *finding)
{
    VECTOR_SORT(&finding->spans, compare_lengths);
    finding->spans.count = MIN(finding->spans.count, (size_t)MOST_FOUND);
}

static bool take_spans(void *context, const struct stored_span *spans, size_t count)
{
    struct finding *finding = context;
    for (const struct stored_span *span = spans; span < spans + count; span++) {
        bool fits = finding->lane == NO_NUMBER
                        ? span->begin_row == finding->row && span->lane < LANE_STAY &&
                              span->begin_ns >= finding->range.begin_ns
                        : span->row == finding->row && span->lane == finding->lane &&
                              span_end(span) >= finding->range.begin_ns;
        if (fits && span->begin_ns <= finding->range.end_ns && !VECTOR_PUSH(&finding->spans, *span))
            return false;
    }
    if (finding->spans.count > 8 * (size_t)MOST_FOUND)
        keep_longest(finding);
    return !finding->request->watch.is_stopped;
}

bool answer_drawn(struct request *request)
{
    struct trace_summary *summary = request->scene->summary;
    const char *key = request_text(request, "row");
    struct finding finding = {request, ALL_TIME,
                              key ? request_find_row(request, key, &key) : NO_NUMBER,
                              .lane = NO_NUMBER};
    if (!request_range(request, &finding.range) ||
        !request_integer(request, "lane", 0, LANES - 1, &finding.lane))
        return false;
    struct span_extract extract = {0};
    summary_lock(summary);
    summary_extract(summary,
                    (struct span_wish){finding.range, 0,
                                       finding.lane < LANE_STAY ? STORED_SPANS : STORED_STATES},
                    &extract);
    summary_unlock(summary);
    bool is_read =
        span_extract_read(&extract, take_spans, &finding) || fail_memory(&request->error);
    keep_longest(&finding);
    json_open_object(&request->json, NULL);
    json_open_array(&request->json, "spans");
    for (size_t i = 0; i < finding.spans.count; i++)
        request_put_span(request, &finding.spans.items[i]);
    json_close_array(&request->json);
    json_close_object(&request->json);
    VECTOR_FREE(&finding.spans);
    return is_read;
}
