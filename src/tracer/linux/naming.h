/* A member's side of thread_log.h. Only starting and finishing are unsafe in signal handlers. */
#ifndef SPUR_TRACER_LINUX_NAMING_H
#define SPUR_TRACER_LINUX_NAMING_H

#include "tracer/linux/member.h"

void spur_naming_start(void);

/* When the process exits, or the tracer is unloaded. */
void spur_naming_finish(void);

/* Tells the sessions that do not know this thread yet. Keeps errno. */
void spur_naming_introduce(void);

/* Also makes the IDs in spur_thread valid, without which no event takes a shortcut. */
SPUR_HOT_INLINE void naming_identify(const struct attachment *attachment)
{
    member_identify();
    if (SPUR_RARELY(attachment->serial > spur_thread.introduced_serial))
        spur_naming_introduce();
}

#endif
