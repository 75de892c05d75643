/*
 * A port of the bare-metal tracer to a Linux process, with a clock and cores that a script drives.
 * Each line of standard input is a letter and a number; see obey(). With HOSTED, it runs the main()
 * of another program, renamed to that, and sends its events.
 */
#ifndef SPUR_BARE
#define SPUR_BARE
#endif

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <spur/bare.h>

#ifndef MODE
#define MODE SPUR_DISCARD
#endif
#ifndef CLOCK_BITS
#define CLOCK_BITS 16
#endif
#ifndef PACKETS
#define PACKETS 3
#endif

enum {
    CORES = 2,
    PACKET_BYTES = 256,
    MOST_OPEN_SPANS = 8,
    BUFFERS_BYTES = CORES * (sizeof(struct spur_bare_ring) + (size_t)PACKETS * PACKET_BYTES),
};

SPUR_PORT(CORES, PACKETS, PACKET_BYTES, MODE, 1000000000, CLOCK_BITS);
SPUR_EVENT(test, step, SPUR_INFO, SPUR_STR(text), SPUR_U32(n));
SPUR_STATE(test, step, "last = field/n");
SPUR_SPAN_EVENT(test, job, SPUR_INFO, SPUR_U32(n));

static uint64_t now_ticks;
static uint32_t core, context, next_number;
static uintptr_t is_masked;
static struct spur_span spans[MOST_OPEN_SPANS];
static int breaks_in; /* as an interrupt that cannot be masked, at the next reading of the clock */

static void emit(size_t size)
{
    char text[1000] = "";
    memset(text, 'a' + (int)(next_number % 26), size % sizeof text);
    SPUR_EMIT(test, step, text, next_number++);
}

uintptr_t spur_port_mask(void)
{
    uintptr_t state = is_masked;
    is_masked = 1;
    return state;
}

void spur_port_unmask(uintptr_t state)
{
    is_masked = state;
}

uint64_t spur_port_clock(void)
{
    if (!is_masked)
        abort();
    if (breaks_in) {
        breaks_in = 0;
        emit(0);
    }
    return now_ticks | ~(UINT64_MAX >> (64 - CLOCK_BITS));
}

uint32_t spur_port_core(void)
{
    return core;
}

uint32_t spur_port_context(void)
{
    return context;
}

static void put(uint8_t byte)
{
    if (is_masked)
        abort();
    putchar(byte);
}

/* The packet must not change while that many events come. */
static void write_raw_packet(uint64_t event_count)
{
    size_t size;
    const void *packet = spur_bare_borrow(&size);
    while (event_count--)
        emit(20);
    if (packet)
        fwrite(packet, 1, size, stdout);
    spur_bare_release();
}

/* Runs that many events an instruction at a time, and writes each new state of the buffers. */
static void write_every_state(uint64_t event_count)
{
    pid_t child = fork();
    if (!child) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGSTOP);
        for (; event_count--; now_ticks += 30000)
            emit(50);
        _exit(0);
    }
    static char state[BUFFERS_BYTES], last[BUFFERS_BYTES];
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", child);
    int status, fd = -1;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        fd = fd < 0 ? open(path, O_RDONLY) : fd;
        if (pread(fd, state, sizeof state, (off_t)(uintptr_t)spur_bare_the_port.rings) < 0)
            abort();
        if (memcmp(state, last, sizeof state) != 0)
            fwrite(memcpy(last, state, sizeof state), 1, sizeof state, stdout);
        ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
    }
}

static void obey(char letter, uint64_t number)
{
    if (letter == 'e')
        emit(number);
    else if (letter == '(')
        spans[number % MOST_OPEN_SPANS] = SPUR_SPAN_BEGIN(test, job, 0, next_number++);
    else if (letter == ')')
        SPUR_SPAN_END(spans[number % MOST_OPEN_SPANS]);
    else if (letter == 'n')
        breaks_in = 1;
    else if (letter == '+')
        now_ticks += number;
    else if (letter == 't')
        spur_bare_tick();
    else if (letter == 'c')
        core = number;
    else if (letter == 'x')
        context = number;
    else if (letter == 'f')
        spur_bare_flush();
    else if (letter == 's')
        spur_bare_send(put);
    else if (letter == 'z')
        spur_bare_finish(put);
    else if (letter == 'b')
        write_raw_packet(number);
    else if (letter == 'i')
        fwrite(spur_bare_the_port.rings, 1, BUFFERS_BYTES, stdout);
    else if (letter == 'w')
        write_every_state(number);
    else
        abort();
}

#ifdef HOSTED
int HOSTED(void);
#endif

int main(void)
{
#ifdef HOSTED
    HOSTED();
#endif
    for (char line[64]; fgets(line, sizeof line, stdin);)
        obey(line[0], strtoull(line + 1, NULL, 10));
    return (int)is_masked;
}
