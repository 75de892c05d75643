/*
 * Counts an event's instructions by stepping through it, which needs no hardware counter. A step
 * would restart a restartable sequence and outlast the clock's line, so the stepper hides the one
 * from the kernel and slows the counter down. Only for x86-64.
 */
#ifndef SPUR_BENCH_RECORDING_COUNTING_H
#define SPUR_BENCH_RECORDING_COUNTING_H

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/rseq.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COUNTED_EVENTS = 25,
    EVENTS_BETWEEN = 100003,
    TICKS_A_READING = 40,
    RDTSC = 0x310F,
    INT3 = 0xCC,
};

/* The instructions between the marker at which the child has stopped and the next. */
static inline long step_to_marker(pid_t child)
{
    struct user_regs_struct now;
    ptrace(PTRACE_GETREGS, child, NULL, &now);
    unsigned long long ticks = now.rbx;
    for (long count = 0;; count++) {
        long code = ptrace(PTRACE_PEEKTEXT, child, now.rip, NULL);
        ptrace(PTRACE_POKEDATA, child, now.fs_base + __rseq_offset + offsetof(struct rseq, rseq_cs),
               NULL);
        ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
        waitpid(child, NULL, 0);
        if ((code & 0xFF) == INT3 || ptrace(PTRACE_GETREGS, child, NULL, &now) != 0)
            return count;
        if ((code & 0xFFFF) == RDTSC) {
            ticks += TICKS_A_READING;
            now.rax = (uint32_t)ticks;
            now.rdx = ticks >> 32;
            ptrace(PTRACE_SETREGS, child, NULL, &now);
        }
    }
}

/* The fewest of several, since an event may be the one that renews the line. */
static inline __attribute__((always_inline)) long count_instructions(void (*emit)(uint32_t,
                                                                                  uint64_t))
{
    pid_t child = fork();
    if (child == 0) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(sched_getcpu(), &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        for (uint64_t i = 0; i < COUNTED_EVENTS; i++) {
            for (uint32_t k = 0; k < EVENTS_BETWEEN; k++)
                emit(k, i);
            uint32_t small = (uint32_t)i;
            uint64_t large = i * 3;
            __asm__ volatile("int3"
                             : "+r"(small), "+r"(large)
                             : "b"(__builtin_ia32_rdtsc())
                             : "memory");
            emit(small, large);
            __asm__ volatile("int3" ::: "memory");
        }
        _exit(0);
    }
    long fewest = LONG_MAX;
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
        long count = step_to_marker(child);
        fewest = count < fewest ? count : fewest;
        ptrace(PTRACE_CONT, child, NULL, NULL);
    }
    return fewest;
}

#endif
