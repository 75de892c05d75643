/*
 * Serves requests, of which every fifth is slow for the reason that the first argument names. The
 * second is how many there are.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <spur/tracer.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

SPUR_SPAN_EVENT(shop, request, SPUR_INFO, SPUR_U32(id), SPUR_STR(path));
SPUR_SPAN_EVENT(shop, step, SPUR_INFO);
SPUR_SPAN_EVENT(helper, refresh, SPUR_INFO);

enum {
    SLOW_MS = 80
};

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_ready;
static _Atomic int is_over;
static int ends[2];

static void compute(long ms)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

static pthread_t start(void *(*work)(void *), const char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, (void *)name);
    sem_wait(&is_ready);
    return thread;
}

static void announce(const char *name)
{
    prctl(PR_SET_NAME, name);
    sem_post(&is_ready);
}

static void *sleep_holding(void *name)
{
    pthread_mutex_lock(&inner);
    announce(name);
    {
        SPUR_SPAN(helper, refresh);
        usleep(SLOW_MS * 1000);
    }
    pthread_mutex_unlock(&inner);
    return NULL;
}

static void *wait_holding(void *name)
{
    pthread_mutex_lock(&outer);
    announce(name);
    pthread_mutex_lock(&inner);
    pthread_mutex_unlock(&inner);
    pthread_mutex_unlock(&outer);
    return NULL;
}

static void *hog(void *name)
{
    for (announce(name); !is_over;)
        continue;
    return NULL;
}

static void *answer_late(void *name)
{
    announce(name);
    usleep(SLOW_MS * 1000);
    return write(ends[1], "x", 1) == 1 ? NULL : name;
}

static void connect_ends(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) ||
        connect(ends[0], (void *)&address, sizeof address))
        exit(1);
    ends[1] = accept(listener, NULL, NULL);
}

static const char *cause;

static int is(const char *name)
{
    return strcmp(cause, name) == 0;
}

static void step_slowly(void)
{
    static char block[4096];
    if (is("lock") || is("chain")) {
        pthread_mutex_lock(is("lock") ? &inner : &outer);
        pthread_mutex_unlock(is("lock") ? &inner : &outer);
    } else if (is("hog") || is("compute")) {
        compute(is("hog") ? SLOW_MS / 8 : SLOW_MS);
    } else if (is("sleep")) {
        usleep(SLOW_MS * 1000);
    } else if (is("fsync")) {
        for (int i = 0; i < 3; i++)
            if (write(ends[0], block, sizeof block) < 0 || fsync(ends[0]) != 0)
                exit(1);
    } else if (read(ends[0], block, 1) != 1) {
        exit(1);
    }
}

static void *serve(void *count)
{
    prctl(PR_SET_NAME, "server");
    /* So that the hog, which starts from the main thread, gets nine tenths of the CPU. */
    setpriority(PRIO_PROCESS, gettid(), is("hog") ? 10 : 0);
    for (int id = 0; id < atoi(count); id++) {
        pthread_t helpers[2];
        int is_slow = id % 5 == 4, helper_count = 0;
        if (is_slow && (is("lock") || is("chain")))
            helpers[helper_count++] = start(sleep_holding, "sleeper");
        if (is_slow && is("chain"))
            helpers[helper_count++] = start(wait_holding, "middle");
        if (is_slow && (is("pipe") || is("socket")))
            helpers[helper_count++] = start(answer_late, "peer");
        {
            SPUR_SPAN(shop, request, id, is_slow ? "/login" : "/");
            SPUR_SPAN(shop, step);
            if (is_slow)
                step_slowly();
        }
        while (helper_count)
            pthread_join(helpers[--helper_count], NULL);
    }
    is_over = 1;
    return NULL;
}

int main(int count, char **words)
{
    cpu_set_t one = {0};
    pthread_t server;
    if (count != 3)
        return 2;
    cause = words[1];
    sem_init(&is_ready, 0, 0);
    if (is("socket"))
        connect_ends();
    else if (is("fsync"))
        ends[0] = open("data", O_WRONLY | O_CREAT | O_APPEND, 0600);
    else if (pipe(ends) != 0)
        return 1;
    CPU_SET(sched_getcpu(), &one);
    if (is("hog") && sched_setaffinity(0, sizeof one, &one) == 0)
        start(hog, "hog");
    pthread_create(&server, NULL, serve, words[2]);
    return pthread_join(server, NULL);
}
