/* A program of scenarios runs the one that its first argument names, with up to two numbers. */
#ifndef SPUR_TESTS_SCENARIO_H
#define SPUR_TESTS_SCENARIO_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <spur/tracer.h>

/* Each source counts up from 0, so that a test can tell what is missing or out of order. */
SPUR_EVENT(test, count, SPUR_INFO, SPUR_U32(source), SPUR_U64(number));

#define REQUIRE(condition) require(condition, #condition)

static inline void require(int holds, const char *condition)
{
    if (!holds) {
        perror(condition);
        _exit(99);
    }
}

static inline void emit_counts(uint32_t source, long from, long to)
{
    for (long number = from; number < to; number++)
        SPUR_EMIT(test, count, source, number);
}

/* Prints the process's ID, and waits for the test to answer or to close the pipe. */
static inline void meet_test(void)
{
    char answer;
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    REQUIRE(read(STDIN_FILENO, &answer, 1) >= 0);
}

/* A table of these ends with a zeroed one. */
struct scenario {
    const char *name;
    void (*run)(long first, long second);
};

static inline int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
    for (; argc > 1 && scenario->name; scenario++) {
        if (strcmp(scenario->name, argv[1]) == 0) {
            scenario->run(argc > 2 ? strtol(argv[2], NULL, 10) : 0,
                          argc > 3 ? strtol(argv[3], NULL, 10) : 0);
            return 0;
        }
    }
    return 2;
}

#endif
