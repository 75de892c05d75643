#include "record/kernel/scheduling.h"

#include <glob.h>
#include <unistd.h>

bool scheduling_needs_of_all(const char *name)
{
    static const char *const names[] = {
        "sched:sched_switch",       "sched:sched_waking",         "sched:sched_wakeup",
        "sched:sched_wakeup_new",   "sched:sched_migrate_task",   "sched:sched_process_fork",
        "sched:sched_process_exit", "task:task_newtask",          "task:task_rename",
        "irq:irq_handler_entry",    "irq:irq_handler_exit",       "irq:softirq_entry",
        "irq:softirq_exit",         "timer:hrtimer_expire_entry", "timer:hrtimer_expire_exit",
        "block:block_rq_issue",     "block:block_rq_complete"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool scheduling_needs_of_command(const char *name)
{
    return strncmp(name, "syscalls:", strlen("syscalls:")) == 0;
}

bool scheduling_list_threads(struct pump *pump, struct spur_error *error)
{
    struct spur_site_field fields[] = {{.name = "pid", .scalar = SPUR_SCALAR_I32},
                                       {.name = "tid", .scalar = SPUR_SCALAR_I32}};
    uint32_t id = catalog_declare(pump->catalog,
                                  &(struct class_description){.name = "process_tree",
                                                              .level = KERNEL_LEVEL,
                                                              .role = CLASS_ROLE_KERNEL,
                                                              .field_count = COUNT_OF(fields),
                                                              .state_rules = "",
                                                              .fields = fields},
                                  error);
    glob_t paths = {0};
    if (id == NO_CLASS)
        return false;
    glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        int32_t numbers[] = {(int32_t)strtol(paths.gl_pathv[i] + strlen("/proc/"), NULL, 10),
                             (int32_t)strtol(strrchr(paths.gl_pathv[i], '/') + 1, NULL, 10)};
        pump_add(pump, id, numbers, sizeof numbers);
    }
    globfree(&paths);
    return true;
}
