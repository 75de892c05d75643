/*
 * A program that knows nothing of Spur, and leaves its calls in every way that C has. Wherever it
 * calls here(), it prints the calls that are truly under way.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static char **words;

static void here(const char *calls)
{
    dprintf(STDOUT_FILENO, "%s\n", calls);
}

static void inner(void)
{
    here("main plain outer inner");
}

static void outer(void)
{
    inner();
    here("main plain outer");
}

static void plain(void)
{
    outer();
    outer();
    here("main plain");
}

static int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void many(void)
{
    printf("%d\n", fibonacci(atoi(words[0])));
}

static int descend(int left)
{
    volatile int result = left ? descend(left - 1) : 0;
    return result + 1;
}

static void deep(void)
{
    descend(3000);
    here("main deep");
}

/* Long jumps */

static jmp_buf near, far;

static void leap(jmp_buf target)
{
    longjmp(target, 1);
}

static void run_up(jmp_buf target)
{
    leap(target);
}

static void middle(void)
{
    if (!setjmp(near))
        run_up(near);
    here("main jumps middle");
    run_up(far);
}

static void jumps(void)
{
    for (volatile int i = 0; i < 3; i++) {
        if (!setjmp(far))
            middle();
        here("main jumps");
    }
}

/* Signals */

static sigjmp_buf escape;
static volatile sig_atomic_t ticks;

static void handle(int number)
{
    here("main signals provoke handle");
    if (number == SIGUSR2)
        siglongjmp(escape, 1);
}

static void provoke(int number)
{
    raise(number);
    here("main signals provoke");
}

static void signals(void)
{
    /* One lies below the thread's stack, and one within it. */
    static char low[1 << 16];
    char high[1 << 16];
    for (volatile int i = 0; i < 3; i++) {
        sigaltstack(&(stack_t){.ss_sp = i == 1 ? low : high, .ss_size = sizeof low}, NULL);
        struct sigaction action = {.sa_handler = handle, .sa_flags = i ? SA_ONSTACK : 0};
        sigaction(SIGUSR1, &action, NULL);
        sigaction(SIGUSR2, &action, NULL);
        provoke(SIGUSR1);
        if (!sigsetjmp(escape, 1))
            provoke(SIGUSR2);
        here("main signals");
    }
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void tick(int number)
{
    (void)number;
    ticks++;
}

static void storm(void)
{
    int rounds = 0;
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (; ticks < 300; rounds++)
        fibonacci(8);
    signal(SIGALRM, SIG_IGN);
    printf("%d %d\n", rounds, ticks);
}

static void flee(int number)
{
    (void)number;
    siglongjmp(escape, 1);
}

static void flights(void)
{
    signal(SIGALRM, flee);
    if (sigsetjmp(escape, 1))
        ticks++;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = ticks < 100 ? 30 : 0}, NULL);
    while (ticks < 100)
        fibonacci(8);
    here("main flights");
}

/* Threads */

static void quit(void)
{
    here("work quit");
    pthread_exit(NULL);
}

static void *work(void *quits)
{
    here("work");
    if (quits)
        quit();
    return NULL;
}

static void threads(void)
{
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, i % 2 ? &thread : NULL);
        pthread_join(thread, NULL);
        here("main threads");
    }
}

/* Contexts */

static ucontext_t scheduler, tasks[2];

static void yield(int own)
{
    swapcontext(&tasks[own], &scheduler);
    here("task yield");
}

static void task(int own)
{
    here("task");
    yield(own);
    yield(own);
    here("task");
}

static void resume(int which)
{
    swapcontext(&scheduler, &tasks[which]);
    here("main contexts resume");
}

static void contexts(void)
{
    static char stacks[2][1 << 16];
    for (int round = 0; round < 2; round++) {
        for (volatile int i = 0; i < 2; i++) {
            getcontext(&tasks[i]);
            tasks[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof *stacks};
            tasks[i].uc_link = &scheduler;
            makecontext(&tasks[i], (void (*)(void))task, 1, i);
        }
        for (int i = 0; i < 6; i++)
            resume(i % 2);
    }
}

/* Processes */

static void child(void)
{
    here("child");
}

static void forks(void)
{
    if (fork() == 0) {
        child();
        exit(0);
    }
    wait(NULL);
    here("main forks");
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): what is being tested */
    if (vfork() == 0) {
        execl("/proc/self/exe", "calls", "plain", NULL);
        _exit(1);
    }
    wait(NULL);
    here("main forks");
}

/* Each plug-in is likely to get the addresses of the one before it. */
static void plugins(void)
{
    for (; *words; words++) {
        void *plugin = dlopen(*words, RTLD_NOW | (getenv("DEEPBIND") ? RTLD_DEEPBIND : 0));
        void (*enter)(void (*)(const char *));
        *(void **)&enter = dlsym(plugin, "enter");
        enter(here);
        dlclose(plugin);
        if (getenv("AFTER_EACH") && system(getenv("AFTER_EACH")) != 0)
            exit(1);
    }
}

/* Crashes */

static pthread_barrier_t all_are_stuck;

static void hang(void)
{
    pthread_barrier_wait(&all_are_stuck);
    pause();
}

static void *get_stuck(void *unused)
{
    fibonacci(10);
    hang();
    return unused;
}

static void fault(void)
{
    raise(SIGSEGV);
}

static void crash(void)
{
    pthread_t thread;
    pthread_barrier_init(&all_are_stuck, NULL, 3);
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, get_stuck, NULL);
    pthread_barrier_wait(&all_are_stuck);
    fibonacci(atoi(words[0]));
    fault();
}

static void waits(void)
{
    fibonacci(5);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    getchar();
}

int main(int count, char **all)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"plain", plain},     {"many", many},         {"deep", deep},
                     {"jumps", jumps},     {"signals", signals},   {"storm", storm},
                     {"threads", threads}, {"contexts", contexts}, {"forks", forks},
                     {"plugins", plugins}, {"crash", crash},       {"waits", waits},
                     {"flights", flights}};
    words = all + 2;
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(all[1], scenarios[i].name) == 0)
            scenarios[i].run();
    return 0;
}
