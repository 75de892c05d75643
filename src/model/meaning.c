#include "model/meaning.h"

#include "model/source.h"

/*
 * A name that ends with "*" is a prefix, and of a system call's entry the rest names the call. A
 * part lists the names that its field may have, with spaces between them.
 */
static const struct row {
    const char *name;
    enum meaning_kind kind;
    const char *parts[MEANING_PARTS];
    const char *required; /* a field that tells it from a namesake */
    bool is_only_in_kernel;
    bool is_of_rtos;
    bool is_early;
    bool is_of_timer;
} rows[] = {
#define LINUX_THREAD \
    [PART_THREAD] = "tid pid", [PART_THREAD_NAME] = "comm", [PART_PRIORITY] = "prio"
#define RTOS_THREAD [PART_THREAD] = "thread_id", [PART_THREAD_NAME] = "name"
    {"sched_switch", MEANS_SWITCH,
     .parts = {[PART_THREAD] = "next_tid next_pid",
               [PART_THREAD_NAME] = "next_comm",
               [PART_PRIORITY] = "next_prio",
               [PART_OTHER_THREAD] = "prev_tid prev_pid",
               [PART_OTHER_NAME] = "prev_comm",
               [PART_OTHER_PRIORITY] = "prev_prio",
               [PART_OTHER_STATE] = "prev_state"}},
    {"sched_wakeup", MEANS_WAKEUP, .parts = {LINUX_THREAD, [PART_CPU] = "target_cpu"}},
    {"sched_wakeup_new", MEANS_WAKEUP, .parts = {LINUX_THREAD, [PART_CPU] = "target_cpu"}},
    {"sched_waking", MEANS_WAKEUP, .parts = {LINUX_THREAD, [PART_CPU] = "target_cpu"},
     .is_early = true},
    {"sched_migrate_task", MEANS_MIGRATION, .parts = {LINUX_THREAD, [PART_CPU] = "dest_cpu"}},
    {"task_newtask", MEANS_CLONE, .parts = {[PART_NUMBER] = "clone_flags"},
     .required = "clone_flags"},
    {"sched_process_fork", MEANS_FORK,
     .parts = {[PART_THREAD] = "child_tid",
               [PART_THREAD_NAME] = "child_comm",
               [PART_PROCESS] = "child_pid",
               [PART_OTHER_THREAD] = "parent_tid",
               [PART_OTHER_NAME] = "parent_comm"},
     .required = "child_tid"},
    /* In the kernel's own words a thread is a "pid". */
    {"sched_process_fork", MEANS_FORK,
     .parts = {[PART_THREAD] = "child_pid",
               [PART_THREAD_NAME] = "child_comm",
               [PART_OTHER_THREAD] = "parent_pid",
               [PART_OTHER_NAME] = "parent_comm"}},
    {"sched_process_exec", MEANS_EXEC,
     .parts = {[PART_THREAD] = "tid pid", [PART_OTHER_THREAD] = "old_tid old_pid"}},
    {"sched_process_exit", MEANS_EXIT, .parts = {LINUX_THREAD}},
    {"sched_process_free", MEANS_FREE, .parts = {LINUX_THREAD}},
    {"task_rename", MEANS_NAME, .parts = {[PART_THREAD] = "pid", [PART_THREAD_NAME] = "newcomm"}},
    {"lttng_statedump_process_state", MEANS_NAME,
     .parts = {[PART_THREAD] = "tid",
               [PART_THREAD_NAME] = "name",
               [PART_PROCESS] = "pid",
               [PART_OTHER_THREAD] = "ppid"}},
    {"process_tree", MEANS_NAME,
     .parts = {[PART_THREAD] = "tid", [PART_THREAD_NAME] = "name", [PART_PROCESS] = "pid"}},

    {"irq_handler_entry", MEANS_IRQ_ENTRY,
     .parts = {[PART_NUMBER] = "irq", [PART_HANDLER] = "name"}},
    {"irq_handler_exit", MEANS_IRQ_EXIT, .parts = {[PART_NUMBER] = "irq"}},
    {"softirq_entry", MEANS_SOFTIRQ_ENTRY, .parts = {[PART_NUMBER] = "vec"}},
    {"softirq_exit", MEANS_SOFTIRQ_EXIT, .parts = {[PART_NUMBER] = "vec"}},
    {"irq_softirq_entry", MEANS_SOFTIRQ_ENTRY, .parts = {[PART_NUMBER] = "vec"}},
    {"irq_softirq_exit", MEANS_SOFTIRQ_EXIT, .parts = {[PART_NUMBER] = "vec"}},
#define INTERRUPT(stem, of_timer)                                      \
    {stem "_entry", MEANS_INTERRUPT_ENTRY, .is_of_timer = (of_timer)}, \
    {                                                                  \
        stem "_exit", MEANS_INTERRUPT_EXIT, .parts = { 0 }             \
    }
    INTERRUPT("hrtimer_expire", true),
    INTERRUPT("timer_hrtimer_expire", true),
    INTERRUPT("timer_expire", true),
    INTERRUPT("local_timer", true),
    INTERRUPT("call_function", false),
    INTERRUPT("call_function_single", false),
    INTERRUPT("reschedule", false),
    INTERRUPT("irq_work", false),
    {"block_rq_complete", MEANS_DISK_DONE, .parts = {0}},

    {"isr_enter", MEANS_INTERRUPT_ENTRY, .is_of_rtos = true},
    {"isr_exit", MEANS_INTERRUPT_EXIT, .is_of_rtos = true},
    {"isr_exit_to_scheduler", MEANS_INTERRUPT_EXIT, .is_of_rtos = true},
    {"thread_switched_in", MEANS_SWITCH_IN, .parts = {RTOS_THREAD}},
    {"thread_switched_out", MEANS_SWITCH_OUT, .parts = {RTOS_THREAD}},
    {"thread_ready", MEANS_WAKEUP, .parts = {RTOS_THREAD}, .is_of_rtos = true},
    {"thread_create", MEANS_FORK, .parts = {RTOS_THREAD}},
    {"thread_abort", MEANS_EXIT, .parts = {RTOS_THREAD}, .is_of_rtos = true},
    {"thread_info", MEANS_NAME, .parts = {RTOS_THREAD}},
    {"thread_name_set", MEANS_NAME, .parts = {RTOS_THREAD}},

    {"freertos:switch", MEANS_SWITCH,
     .parts = {[PART_THREAD] = "next_tid",
               [PART_THREAD_NAME] = "next_name",
               [PART_PRIORITY] = "next_prio",
               [PART_OTHER_THREAD] = "prev_tid",
               [PART_OTHER_STATE] = "prev_state"},
     .is_of_rtos = true},
    {"freertos:ready", MEANS_WAKEUP, .parts = {[PART_THREAD] = "tid", [PART_NUMBER] = "cause"},
     .is_of_rtos = true},
    {"freertos:task_create", MEANS_FORK,
     .parts = {[PART_THREAD] = "tid", [PART_THREAD_NAME] = "name"}, .is_of_rtos = true},
    {"freertos:task_delete", MEANS_EXIT, .parts = {[PART_THREAD] = "tid"}, .is_of_rtos = true},
    {"freertos:isr_enter", MEANS_IRQ_ENTRY, .parts = {[PART_NUMBER] = "irq"}, .is_of_rtos = true},
    {"freertos:isr_exit", MEANS_IRQ_EXIT, .parts = {[PART_NUMBER] = "irq"}, .is_of_rtos = true},

    {"sys_enter", MEANS_CALL_ENTRY, .parts = {[PART_NUMBER] = "id"}},
    {"syscall_entry_unknown", MEANS_CALL_ENTRY, .parts = {[PART_NUMBER] = "id"}},
    {"sys_enter_*", MEANS_CALL_ENTRY, .parts = {0}},
    {"syscall_entry_*", MEANS_CALL_ENTRY, .parts = {0}},
    {"syscall_exit_*", MEANS_CALL_EXIT, .parts = {0}},
    {"sys_exit*", MEANS_CALL_EXIT, .required = "ret"},
    /* As LTTng's modules named them before 2.6. */
    {"exit_syscall", MEANS_CALL_EXIT, .parts = {0}},
    {"sys_unknown", MEANS_CALL_ENTRY, .parts = {[PART_NUMBER] = "id"}, .is_only_in_kernel = true},
    {"sys_*", MEANS_CALL_ENTRY, .is_only_in_kernel = true},

    {"lttng_ust_cyg_profile:func_entry", MEANS_FUNCTION_ENTRY, .parts = {[PART_NUMBER] = "addr"}},
    {"lttng_ust_cyg_profile:func_exit", MEANS_FUNCTION_EXIT, .parts = {[PART_NUMBER] = "addr"}},
    {"lttng_ust_cyg_profile_fast:func_entry", MEANS_FUNCTION_ENTRY,
     .parts = {[PART_NUMBER] = "addr"}},
    {"lttng_ust_cyg_profile_fast:func_exit", MEANS_FUNCTION_EXIT,
     .parts = {[PART_NUMBER] = "addr"}},
};

/* What perf and ftrace put before the kernel's names, and LTTng before those of 32-bit calls. */
static const char *without_system(const char *name)
{
    static const char *const systems[] = {
        "sched:",           "task:",         "irq:",      "timer:", "block:", "irq_vectors:",
        "x86_irq_vectors_", "raw_syscalls:", "syscalls:", "compat_"};
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        if (strncmp(name, systems[i], strlen(systems[i])) == 0)
            name += strlen(systems[i]);
    return name;
}

static struct place find_field(const struct event_class *class, const char *names)
{
    struct place place = {0};
    for (size_t size; names && *names && !place.type; names += size + (names[size] == ' ')) {
        char name[32] = "";
        memcpy(name, names, size = strcspn(names, " "));
        place = place_of_name(class, IN_PAYLOAD, name, 0);
    }
    return place;
}

/* Some formats have no environment. */
bool meaning_is_of_kernel(const struct trace *trace)
{
    const char *domain = environment_text(&trace->environment, "domain", false);
    for (size_t i = 0; !domain && !trace->classes_to_come && i < trace->class_count; i++)
        if (trace->classes[i]->name && strcmp(trace->classes[i]->name, "exit_syscall") == 0)
            return true;
    return environment_is_of_kernel(&trace->environment);
}

/* Returns the rest of the name, or NULL if the row is not for the class. */
static const char *match(const struct row *row, const struct event_class *class, const char *name,
                         size_t own_size)
{
    size_t size = strcspn(row->name, "*");
    if (strncmp(name, row->name, size) != 0 || (size < own_size && !row->name[size]) ||
        (row->required && !find_field(class, row->required).type) ||
        (row->parts[PART_THREAD] && !find_field(class, row->parts[PART_THREAD]).type))
        return NULL;
    return !row->is_only_in_kernel || (class->trace && meaning_is_of_kernel(class->trace))
               ? name + size
               : NULL;
}

struct meaning meaning_of(const struct event_class *class)
{
    struct meaning meaning = {0};
    const char *name = without_system(class->name ? class->name : "");
    /* A conversion to MODMED puts " field=%s" after the name for each field. */
    size_t size = class->message_end && strstr(name, "=%s") ? strcspn(name, " ") : strlen(name);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        const char *rest = match(row, class, name, size);
        if (!rest)
            continue;
        meaning.kind = row->kind;
        meaning.is_of_rtos = row->is_of_rtos;
        for (enum meaning_part part = 0; part < MEANING_PARTS; part++)
            meaning.parts[part] = find_field(class, row->parts[part]);
        meaning.is_early = row->is_early;
        meaning.is_of_timer = row->is_of_timer;
        if (row->kind == MEANS_WAKEUP) {
            meaning.parts[PART_MODE] = place_of_name(class, IN_CONTEXT, MODE_CONTEXT, 0);
            meaning.parts[PART_FLAGS] =
                place_of_name(class, IN_CONTEXT | IN_PAYLOAD, FLAGS_CONTEXT, 0);
        }
        if (row->kind == MEANS_CALL_ENTRY) {
            meaning.call = rest < name + size ? rest : "syscall";
            meaning.call_size =
                meaning.call == rest ? (size_t)(name + size - rest) : strlen(meaning.call);
        }
        if (strchr(row->name, '*') && !row->is_only_in_kernel)
            meaning.family_size = (size_t)(rest - class->name);
        break;
    }
    return meaning;
}
