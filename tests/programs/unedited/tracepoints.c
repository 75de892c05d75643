/* A program for LTTng-UST. With IN_PLUGIN, its argument is the library that has the provider. */
#ifdef IN_PLUGIN
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#endif
#include "provider.h"

#include <dlfcn.h>
#include <lttng/tracef.h>
#include <lttng/tracelog.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *walk(void *unused)
{
    lttng_ust_tracepoint(robot, left, 1);
    lttng_ust_tracepoint(robot, right, 2);
    return unused;
}

static void emit_all(void)
{
    static const int64_t numbers[] = {0, 1, -1, 3, 50, 300, -70000, INT64_MIN, INT64_MAX};
    static int32_t values[3000] = {1, -2, 0x01020304, 4};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        lttng_ust_tracepoint(robot, numbers, numbers[i]);
    lttng_ust_tracepoint(robot, lists, "a \"text\"\n", values, 3);
    lttng_ust_tracepoint(robot, lists, "ab\0\0", values, 0);
    lttng_ust_tracepoint(robot, lists, NULL, values, 3000);
    lttng_ust_tracepoint(robot, empty);
    pthread_t thread;
    pthread_create(&thread, NULL, walk, NULL);
    pthread_join(thread, NULL);
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        lttng_ust_tracepoint(robot, left, -1);
        void *plugin = dlopen(words[i], RTLD_NOW);
        emit_all();
        dlclose(plugin);
    }
    emit_all();
    lttng_ust_tracef("%s and %d", "text", 5);
    lttng_ust_tracef("%2000d", 1);
    lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR, "at %.1f", 2.5);
    lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT, "%s", "");
    void *volatile block = malloc(12345);
    free(block);
    if (fork() == 0) {
        lttng_ust_tracepoint(robot, right, 3);
        _exit(0);
    }
    wait(NULL);
    return 0;
}
