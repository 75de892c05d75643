/* Joins a session when the first module registers its sites, and turns them on. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/linux/standalone.h"
#include "tracer/linux/writer.h"

enum {
    FIRST_SESSION_BIT = 1
};

static struct session session;
static bool recording;

static bool join_named_session(const char *path)
{
    if (spur_session_join(&session, path))
        return true;
    if (errno == EPROTO)
        spur_report("%s: this program's tracer and spur differ in version or word size; "
                    "not recording",
                    path);
    /* A program may well be started after the recording that it inherited has ended. */
    else if (errno != ENOENT && errno != ESRCH)
        spur_report("%s: %s; not recording", path, strerror(errno));
    return false;
}

static void start(void)
{
    const char *path = secure_getenv(SESSION_VARIABLE);
    const char *directory = secure_getenv(OUTPUT_VARIABLE);
    bool joined = (path && *path && join_named_session(path)) ||
                  (directory && *directory && spur_standalone_join(&session, directory));
    recording = joined && spur_writer_start(&session);
    if (joined && !recording)
        spur_report("cannot start the tracer: %s; not recording", strerror(errno));
}

void spur_tracer_register(struct spur_site *begin, struct spur_site *end)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (begin == end || begin->id)
        return;
    int saved_errno = errno;
    pthread_once(&once, start);
    if (recording) {
        for (struct spur_site *site = begin; site < end; site++) {
            site->id = spur_session_add_class(&session, site->declaration);
            /* Pairs with the fence in spur_tracer_emit(). */
            __atomic_store_n(&site->sessions, FIRST_SESSION_BIT, __ATOMIC_RELEASE);
        }
        spur_session_ring_doorbell(&session);
    }
    errno = saved_errno;
}

/* The last priority open to programs, so that their own destructors can emit. */
static __attribute__((destructor(101))) void finish(void)
{
    if (recording && session.header->founder_id)
        spur_standalone_leave(&session);
}
