#include "model/coverage.h"

#include "model/meaning.h"

/* A recording of everything can have a stray mismatch, as when a CPU comes online. */
enum {
    FEWEST_TELLING_MISMATCHES = 3,
    SWITCHES_A_TELLING_MISMATCH = 10,
};

/* A command's threads are younger than the command, and so have higher numbers until those wrap. */
static bool is_outsider(const struct coverage_survey *survey, int64_t number,
                        const struct thread_coverage *thread)
{
    return number == IDLE_THREAD || (number < survey->command && !thread->is_followed);
}

/* As a recording with --scheduler does, which has all switches. */
static bool lists_all_threads(const struct trace *trace)
{
    for (size_t i = 0; i < trace->class_count; i++)
        if (trace->classes[i]->name && strcmp(trace->classes[i]->name, "process_tree") == 0)
            return true;
    return false;
}

int64_t coverage_command(const struct trace *trace)
{
    const char *command = trace->has_kernel_events && !lists_all_threads(trace)
                              ? environment_text(&trace->environment, "command_pid", true)
                              : environment_text(&trace->environment, FOLLOWED_ENTRY, true);
    return command ? strtoll(command, NULL, 10) : 0;
}

int64_t coverage_command_of_class(const struct event_class *class)
{
    return class->trace->has_switches && meaning_of(class).kind == MEANS_SWITCH
               ? coverage_command(class->trace)
               : 0;
}

/* Other threads read the tracks all the time, and each store would take one out of their caches. */
static void note(bool *flag, bool is_so)
{
    if (UNLIKELY(is_so > *flag))
        *flag = true;
}

/* Where only some threads are followed, one of them is on a side of every switch. */
void coverage_take_switch(struct coverage_survey *survey, const struct trace *trace,
                          int64_t from_number, struct thread_coverage *from, int64_t to_number,
                          struct thread_coverage *to)
{
    if (survey->switch_count++ == 0)
        survey->command = coverage_command(trace);
    survey->saw_idle_end |= from_number == IDLE_THREAD;
    bool is_from_outside = is_outsider(survey, from_number, from);
    bool is_to_outside = is_outsider(survey, to_number, to);
    survey->saw_outsiders_switch |= is_from_outside && is_to_outside;
    note(&from->is_followed, !is_from_outside && (is_to_outside || from_number == survey->command));
    note(&to->is_followed, !is_to_outside && (is_from_outside || to_number == survey->command));
    note(&from->has_departed, from_number != IDLE_THREAD);
}

enum coverage coverage_judge(const struct coverage_survey *survey)
{
    uint64_t mismatches = survey->mismatch_count;
    if (survey->command && !survey->saw_outsiders_switch)
        return COVERS_FOLLOWED;
    if (survey->switch_count == 0 || (mismatches && !survey->saw_idle_end))
        return COVERS_DEPARTURES;
    return mismatches >= FEWEST_TELLING_MISMATCHES &&
                   mismatches * SWITCHES_A_TELLING_MISMATCH >= survey->switch_count
               ? COVERS_FOLLOWED
               : COVERS_ALL;
}
