/* kernel.h for a build without the libraries. Nothing opens, so nothing joins or starts. */
#include "record/kernel/kernel.h"

static bool refuse(struct spur_error *error)
{
    return fail(error, SPUR_EIO,
                "this spur was built without kernel events; install libtracefs and libtraceevent "
                "(Debian: libtracefs-dev, libtraceevent-dev), and build it again");
}

bool kernel_list(const struct kernel_options *options, struct buffer *out, struct spur_error *error)
{
    (void)options, (void)out;
    return refuse(error);
}

struct kernel *kernel_open(const struct kernel_options *options, const struct settings *settings,
                           struct spur_error *error)
{
    (void)options, (void)settings;
    refuse(error);
    return NULL;
}

bool kernel_join(struct kernel *kernel, struct recorder *recorder, const struct compiler *compiler,
                 struct spur_error *error)
{
    (void)kernel, (void)recorder, (void)compiler;
    return refuse(error);
}

bool kernel_start(struct kernel *kernel)
{
    (void)kernel;
    return false;
}

bool kernel_attach(struct kernel *kernel, pid_t process_id, struct spur_error *error)
{
    (void)kernel, (void)process_id;
    return refuse(error);
}

bool kernel_close(struct kernel *kernel, struct spur_error *error)
{
    return !kernel || refuse(error);
}
