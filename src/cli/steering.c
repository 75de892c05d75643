#include "cli/steering.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tracer/linux/rules.h"

int steering_level(const struct arguments *arguments)
{
    if (*arguments->value >= '0' && *arguments->value <= '9')
        return (int)arguments_integer(arguments, 0, LOWEST_LEVEL);
    return arguments_choice(arguments);
}

void steering_take_name(const struct arguments *arguments, const char **name)
{
    if (*name)
        usage_error("%s takes one session, but got \"%s\" and \"%s\"", arguments->command->name,
                    *name, arguments->value);
    *name = arguments->value;
}

struct spur_session *steering_open(const char *name)
{
    struct spur_session *session = spur_session_open(name);
    if (session)
        return session;
    if (errno == ENOTUNIQ)
        complain("there are several such recordings; name one by its directory or ID, which spur "
                 "sessions lists");
    else if (errno != ENOENT)
        complain("cannot look for recordings: %s", strerror(errno));
    else if (name)
        complain("%s: no recording of yours has that directory or ID; spur sessions lists them",
                 name);
    else
        complain("no recording of yours is running");
    exit(EXIT_FAULT);
}

bool steering_report(const struct spur_session *session, int result)
{
    if (*spur_session_message(session))
        complain("%s", spur_session_message(session));
    return result == 0;
}

int steering_select(struct arguments *arguments, bool enables)
{
    const char *name = NULL;
    const char *filter = NULL;
    const char *patterns[MOST_RULES] = {"*"};
    size_t pattern_count = 0;
    int level = -1;
    for (int id; (id = arguments_next(arguments)) != ARGUMENTS_END;) {
        if (id == ARGUMENT_OPERAND)
            steering_take_name(arguments, &name);
        else if (id == STEERING_LEVEL)
            level = steering_level(arguments);
        else if (id == STEERING_WHERE)
            filter = arguments->value;
        else if (pattern_count < MOST_RULES)
            patterns[pattern_count++] = arguments->value;
        else
            usage_error("--event may be given %d times at most", MOST_RULES);
    }
    if (!pattern_count && (level >= 0 || !filter))
        pattern_count = 1;
    struct spur_session *session = steering_open(name);
    /* The filter comes first, so that no event that is turned on escapes it. */
    bool is_done = !filter || steering_report(session, spur_session_filter(session, filter));
    for (size_t i = 0; is_done && i < pattern_count; i++)
        is_done = steering_report(
            session,
            enables ? spur_session_enable(session, patterns[i], level < 0 ? LOWEST_LEVEL : level)
                    : spur_session_disable(session, patterns[i], level < 0 ? 0 : level));
    spur_session_close(session);
    return is_done ? EXIT_OK : EXIT_FAULT;
}
