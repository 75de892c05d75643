/* A module that emits an event for each name written to /sys/module/spur_example/parameters/greet.
 */
#include <linux/module.h>

#define CREATE_TRACE_POINTS
#include "spur_example_events.h"

enum {
    LONGEST_NAME = 100
};

/* The kernel holds a lock around the writing of a module's parameters. */
static int greetings;

static int greet(const char *who, const struct kernel_param *parameter)
{
    if (strlen(who) > LONGEST_NAME)
        return -EINVAL;
    trace_example_greeting(who, ++greetings);
    return 0;
}

static const struct kernel_param_ops greet_operations = {.set = greet};
module_param_cb(greet, &greet_operations, NULL, 0200);

MODULE_DESCRIPTION("An event for spur record --kernel");
/* The kernel offers its tracing calls to no other kind of module. */
MODULE_LICENSE("GPL");
