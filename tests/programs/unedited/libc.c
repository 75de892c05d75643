/* A program that knows nothing of Spur, and leaks and waits by known amounts. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART static __attribute__((noinline))

static void *volatile kept;

APART void leak_much(void)
{
    for (int i = 0; i < 10; i++)
        kept = malloc(1000);
}

APART void leak_little(void)
{
    kept = calloc(3, 100);
    kept = strdup("123456789");
    kept = aligned_alloc(64, 128);
    kept = realloc(kept, 190);
}

APART void *churn(void *unused)
{
    for (int i = 0; i < 2000; i++) {
        void *volatile block = malloc(5000);
        block = realloc(block, 6000);
        free(block);
    }
    return unused;
}

static pthread_mutex_t hot = PTHREAD_MUTEX_INITIALIZER, quiet = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static int has_news;
static _Atomic pid_t waiter;

APART void *want_mutex(void *unused)
{
    waiter = gettid();
    pthread_mutex_lock(&hot);
    pthread_mutex_unlock(&hot);
    return unused;
}

APART void *want_to_read(void *unused)
{
    waiter = gettid();
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_unlock(&table);
    return unused;
}

APART void *want_to_write(void *unused)
{
    waiter = gettid();
    pthread_rwlock_wrlock(&table);
    pthread_rwlock_unlock(&table);
    return unused;
}

APART void *want_news(void *unused)
{
    pthread_mutex_lock(&quiet);
    waiter = gettid();
    while (!has_news)
        pthread_cond_wait(&news, &quiet);
    pthread_mutex_unlock(&quiet);
    return unused;
}

/* The first wait of a kind may also sleep while its class is named. */
static int waits_for(const void *lock, size_t size_bytes)
{
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", waiter);
    FILE *file = fopen(path, "r");
    const char *space = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    return space && strtoul(space, NULL, 16) - (unsigned long)lock < size_bytes;
}

static pthread_t keep_waiting(void *(*want)(void *), const void *lock, size_t size_bytes, int ms)
{
    pthread_t thread;
    waiter = 0;
    pthread_create(&thread, NULL, want, NULL);
    while (!waits_for(lock, size_bytes))
        usleep(1000);
    usleep(ms * 1000);
    return thread;
}

static void contend(void)
{
    pthread_mutex_lock(&hot);
    pthread_t thread = keep_waiting(want_mutex, &hot, sizeof hot, 50);
    pthread_mutex_unlock(&hot);
    pthread_join(thread, NULL);
    want_mutex(NULL);
    for (int i = 0; i < 2; i++) {
        pthread_rwlock_wrlock(&table);
        thread = keep_waiting(i ? want_to_write : want_to_read, &table, sizeof table, 5);
        pthread_rwlock_unlock(&table);
        pthread_join(thread, NULL);
    }
    thread = keep_waiting(want_news, &news, sizeof news, 5);
    pthread_mutex_lock(&quiet);
    has_news = 1;
    pthread_mutex_unlock(&quiet);
    pthread_cond_signal(&news);
    pthread_join(thread, NULL);
    printf("%lu %lu %lu\n", (unsigned long)&hot, (unsigned long)&table, (unsigned long)&news);
}

static void *die_holding(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void fail_to_lock(void)
{
    pthread_mutexattr_t robust;
    pthread_mutex_t mutex;
    pthread_t thread;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &robust);
    pthread_create(&thread, NULL, die_holding, &mutex);
    pthread_join(thread, NULL);
    for (int i = 0; i < 3; i++) {
        printf("%d ", pthread_mutex_lock(&mutex));
        if (i == 0)
            pthread_mutex_unlock(&mutex);
    }
    printf("%d ", pthread_rwlock_timedrdlock(&table, &(struct timespec){.tv_nsec = -1}));
    printf("%d\n", pthread_mutex_clocklock(&hot, CLOCK_BOOTTIME, &(struct timespec){0}));
}

int main(int count, char **words)
{
    if (count > 1 && strcmp(words[1], "faults") == 0) {
        fail_to_lock();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    leak_much();
    churn(NULL);
    leak_little();
    pthread_join(thread, NULL);
    contend();
    return 0;
}
