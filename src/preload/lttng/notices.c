/* What programs and LTTng's helpers tell its library of. The tracer learns all that by itself. */
#include "preload/preload.h"

#define IGNORED(name)                    \
    EXPORTED int lttng_ust_##name(void); \
    int lttng_ust_##name(void)           \
    {                                    \
        return 0;                        \
    }

IGNORED(before_fork)
IGNORED(after_fork_parent)
IGNORED(after_fork_child)
IGNORED(after_setns)
IGNORED(after_unshare)
IGNORED(after_setuid)
IGNORED(after_setgid)
IGNORED(after_seteuid)
IGNORED(after_setegid)
IGNORED(after_setreuid)
IGNORED(after_setregid)
IGNORED(after_setresuid)
IGNORED(after_setresgid)
IGNORED(context_procname_reset)
IGNORED(context_provider_register)
IGNORED(context_provider_unregister)
IGNORED(dl_update)
IGNORED(init_thread)
IGNORED(lock_fd_tracker)
IGNORED(unlock_fd_tracker)
IGNORED(delete_fd_from_tracker)

/* By this a program tells whether the library is there. */
EXPORTED int lttng_ust_loaded = 1;
