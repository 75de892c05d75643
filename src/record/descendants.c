#include "record/descendants.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/linux/system.h"

enum {
    MOST_NAMES = 5
};

struct child {
    pid_t id;
    char line[256];
    const char *name;
};

static bool has_children(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool is_stranger(const struct descendants *descendants, pid_t id)
{
    for (size_t i = 0; i < descendants->stranger_count; i++)
        if (descendants->strangers[i] == id)
            return true;
    return false;
}

/* Finds the next of our children that runs, and is no stranger. */
static bool next_child(DIR *processes, const struct descendants *descendants, struct child *child)
{
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        child->id = (pid_t)strtol(entry->d_name, NULL, 10);
        snprintf(child->line, sizeof child->line, "/proc/%d/stat", child->id);
        if (!child->id || is_stranger(descendants, child->id) ||
            !spur_read_text(child->line, child->line, sizeof child->line))
            continue;
        /* It reads "ID (NAME) STATE PARENT ...", and the name may have brackets of its own. */
        char *begin = strchr(child->line, '(');
        char *end = strrchr(child->line, ')');
        if (begin && end && strlen(end) > strlen(") Z ") && end[2] != 'Z' &&
            strtol(end + strlen(") Z "), NULL, 10) == getpid()) {
            *end = '\0';
            child->name = begin + 1;
            return true;
        }
    }
    if (processes)
        closedir(processes);
    return false;
}

void descendants_exclude(struct descendants *descendants, pid_t id)
{
    if (id && descendants->stranger_count < MOST_STRANGERS)
        descendants->strangers[descendants->stranger_count++] = id;
}

void descendants_adopt(struct descendants *descendants)
{
    DIR *processes = has_children() ? opendir("/proc") : NULL;
    for (struct child child; next_child(processes, descendants, &child);)
        descendants_exclude(descendants, child.id);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool descendants_exist(const struct descendants *descendants)
{
    if (!descendants->stranger_count || !has_children())
        return has_children();
    /* One that ends while we look may leave a child where we have looked already. */
    size_t count = 0;
    for (int pass = 0; pass < 2 && !count; pass++) {
        DIR *processes = opendir("/proc");
        for (struct child child; next_child(processes, descendants, &child);)
            count++;
    }
    return count;
}

void descendants_list(const struct descendants *descendants, struct buffer *names)
{
    size_t count = 0;
    DIR *processes = opendir("/proc");
    for (struct child child; next_child(processes, descendants, &child); count++)
        if (count < MOST_NAMES)
            buffer_printf(names, "%s%s (%d)", count ? ", " : "", child.name, child.id);
    if (count > MOST_NAMES)
        buffer_printf(names, " and %zu more", count - MOST_NAMES);
}
