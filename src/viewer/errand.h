/*
 * Runs another command of spur on the viewer's inputs. What the page shows of its answer is then
 * what the command line would show, and a request that is given up can end it at once.
 */
#ifndef SPUR_VIEWER_ERRAND_H
#define SPUR_VIEWER_ERRAND_H

#include "viewer/request.h"

/* Set the request, and zero the rest. */
struct errand {
    struct request *request;
    void (*on_wait)(struct errand *errand); /* or NULL; it is called now and then */
    struct directory words;
    struct buffer output;
    struct buffer messages; /* its standard error */
    bool failed;            /* for want of memory */
    struct arena arena;
};

void errand_add(struct errand *errand, const char *format, ...) PRINTF_LIKE(2, 3);
void errand_add_all(struct errand *errand, const struct directory *words);
void errand_add_time(struct errand *errand, const char *option, int64_t time_ns);

/* Adds the command's name, the viewer's own options, and the request's filter. */
bool errand_begin(struct errand *errand, const char *command);

/* Adds the request's range of time, within the viewer's own. */
bool errand_add_range(struct errand *errand);

void errand_add_inputs(struct errand *errand);

/* It succeeds if the command ends by itself, with whatever status. */
bool errand_run(struct errand *errand);

/* Fails with what the command has said. */
bool errand_fail(struct errand *errand);

/* Adds that to the answer, as the list "messages". */
void errand_put_messages(struct errand *errand);

void errand_free(struct errand *errand);

#endif
