#include "cli/dying.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/drafts.h"

static bool is_harmless(int number)
{
    return number == SIGCHLD || number == SIGCONT || number == SIGTSTP || number == SIGTTIN ||
           number == SIGTTOU || number == SIGURG || number == SIGWINCH;
}

void dying_prepare(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action = {.sa_handler = dying_of}, before;
        if (!is_harmless(number) && sigaction(number, NULL, &before) == 0 &&
            before.sa_handler == SIG_DFL)
            sigaction(number, &action, NULL);
    }
}

void dying_of(int number)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    drafts_remove_all();
    signal(number, SIG_DFL);
    raise(number);
    sigdelset(&all, number);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
}
