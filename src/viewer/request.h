/* One request of the page, and its answer. Nothing here knows HTTP. */
#ifndef SPUR_VIEWER_REQUEST_H
#define SPUR_VIEWER_REQUEST_H

#include "viewer/scene.h"

enum {
    WIDEST_VIEW = 8192,
    /* Past this many events, a view is drawn from the summary or the packets. */
    MOST_EVENTS_A_VIEW = 1500000,
};

struct request {
    struct scene *scene;
    bool is_live;
    /* NULL if the parameter is absent. */
    const char *(*get)(void *connection, const char *name);
    void *connection;
    struct watch watch; /* stopped once nobody waits for the answer */

    struct buffer json; /* the answer, unless it is a file */
    int fd;
    char file_name[40];
    const char *run; /* tells this run of the command from any other */
    struct spur_error error;
};

/* A failure with SPUR_EUSAGE is the asker's. */
typedef bool request_handler(struct request *request);
request_handler answer_info, answer_overview, answer_rows, answer_timeline, answer_drawn,
    answer_plot, answer_events, answer_locate, answer_counts, answer_spans, answer_slowest,
    answer_open, answer_why, answer_flame, answer_diff, answer_download;

/* How much the latest download that is being made has written. */
uint64_t download_progress(void);

static inline const char *request_text(const struct request *request, const char *name)
{
    return request->get(request->connection, name);
}

/* The parameter `where`, or NULL if that is absent or empty. */
static inline const char *request_filter(const struct request *request)
{
    const char *where = request_text(request, "where");
    return where && where[strspn(where, " \t\r\n")] ? where : NULL;
}

/* These leave the result as it is if the parameter is absent. */
bool request_integer(struct request *request, const char *name, int64_t lowest, int64_t highest,
                     int64_t *number);
bool request_range(struct request *request, struct time_range *range);

/* A range that has times, by default the scene's, and a width in pixels. */
bool request_view(struct request *request, struct time_range *view, size_t *width);

/* The row whose key starts the text, or NO_NUMBER. It sets *end to what follows the key. */
int32_t request_find_row(const struct request *request, const char *key, const char **end);

/* Adds an object with a stored span's name, times and rows. */
void request_put_span(struct request *request, const struct stored_span *span);

/* Asks the question with the request's own `where`. */
bool request_select(struct request *request, struct scene_question question,
                    struct scene_query *query);

/* Adds to the answer a list of the unknown names in a parameter's expression. */
void request_put_warnings(struct request *request, const char *name, const char *origin);

#endif
