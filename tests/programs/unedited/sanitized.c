/* Does what a sanitizer watches too. Its argument is a plug-in with a thread-local `count`. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static int has_news;

static void work(void *plugin)
{
    void *volatile block = malloc(777);
    free(block);
    pthread_rwlock_wrlock(&table);
    ++*(int *)dlsym(plugin, "count");
    pthread_rwlock_unlock(&table);
}

static void *tell(void *plugin)
{
    work(plugin);
    pthread_mutex_lock(&mutex);
    has_news = 1;
    pthread_cond_signal(&news);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

int main(int count, char **words)
{
    void *plugin = dlopen(words[count - 1], RTLD_NOW | RTLD_GLOBAL);
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, tell, plugin);
    while (!has_news)
        pthread_cond_wait(&news, &mutex);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
    work(plugin);
    puts("done");
    return 0;
}
