/*
 * What depends on the processor: the tick counter, and step 3 of a move (see ring.h) as a
 * restartable sequence. Where there is none, processor_cpu() sends every thread to a ring of its
 * own.
 */
#ifndef SPUR_TRACER_LINUX_PROCESSOR_H
#define SPUR_TRACER_LINUX_PROCESSOR_H

#include "tracer/core/ring.h"
#include "tracer/core/string_copy.h"
#include "tracer/linux/clock.h"

#if defined(__x86_64__) && defined(__LP64__) && defined(__GLIBC__) && __has_include(<sys/rseq.h>)

#include <sys/rseq.h>

/* The counter is fit for use if the kernel offers this clock source. */
#define PROCESSOR_CLOCK_SOURCE "tsc"

SPUR_HOT_INLINE uint64_t processor_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Where the C library keeps each thread's struct rseq, from the thread pointer. */
static inline ptrdiff_t processor_rseq_offset(void)
{
    return __rseq_offset;
}

/* For a thread that is not registered, the C library leaves a negative number here. */
SPUR_HOT_INLINE uint32_t processor_cpu(ptrdiff_t rseq_offset)
{
    uint32_t cpu;
    __asm__ volatile("movl %%fs:%c2(%1), %0"
                     : "=r"(cpu)
                     : "r"(rseq_offset), "i"(offsetof(struct rseq, cpu_id)));
    return cpu;
}

/*
 * If the thread is preempted, moved or signalled between 1 and 2, the kernel resumes it at 4, which
 * must follow the signature that the C library registered. The three bytes before it make it part
 * of an undefined instruction. The pointer to the descriptor is cleared afterwards, since the
 * kernel would follow it into a module that has been unloaded.
 */
#define SEQUENCE_BEGIN                            \
    ".pushsection .data.rel.ro, \"aw\"\n"         \
    ".balign 32\n"                                \
    "3: .long 0, 0\n"                             \
    ".quad 1f, 2f - 1f, 4f\n"                     \
    ".popsection\n"                               \
    ".pushsection .text.spur_restarts, \"ax\"\n"  \
    ".byte 0x0f, 0xb9, 0x3d\n"                    \
    ".long %c[signature]\n"                       \
    "4: movq $0, %%fs:%c[sequence_at](%[rseq])\n" \
    "jmp %l[restart]\n"                           \
    ".popsection\n"                               \
    "leaq 3b(%%rip), %%rax\n"                     \
    "movq %%rax, %%fs:%c[sequence_at](%[rseq])\n" \
    "1: cmpl %[cpu], %%fs:%c[cpu_at](%[rseq])\n"  \
    "jne 4b\n"                                    \
    "cmpq %[cursor], (%[ring])\n"                 \
    "jne 4b\n"

#define SEQUENCE_COMMIT                \
    "movq %[next_cursor], (%[ring])\n" \
    "2: movq $0, %%fs:%c[sequence_at](%[rseq])\n"

#define SEQUENCE_OPERANDS(plan)                                                              \
    [rseq] "r"(rseq_offset), [cpu] "r"(cpu), [ring] "r"(ring), [cursor] "r"((plan)->cursor), \
        [next_cursor] "r"((plan)->next_cursor), [signature] "i"(RSEQ_SIG),                   \
        [sequence_at] "i"(offsetof(struct rseq, rseq_cs)),                                   \
        [cpu_at] "i"(offsetof(struct rseq, cpu_id))

_Static_assert(offsetof(struct ring, cursor) == 0 && offsetof(struct ring, latest_ns) == 8 &&
                   EVENT_HEADER_BYTES == 8 && SPUR_FEWEST_WORDS == 2 &&
                   sizeof(struct ring_store) == 24 && offsetof(struct ring_store, is_string) == 20,
               "the sequences below know these");

/* Both return false, having committed nothing, if the move has to start again. */

SPUR_HOT_INLINE bool processor_commit_step(ptrdiff_t rseq_offset, uint32_t cpu, struct ring *ring,
                                           const struct ring_step *step, const uint64_t *words,
                                           size_t payload_bytes)
{
    __asm__ goto(SEQUENCE_BEGIN "movq %[header], (%[place])\n"
                                "movq (%[words]), %%rax\n"
                                "movq %%rax, 8(%[place])\n"
                                "movq 8(%[words]), %%rax\n"
                                "movq %%rax, 16(%[place])\n"
                                "cmpq $16, %[size]\n"
                                "jbe 6f\n"
                                "movl $16, %%eax\n"
                                "5: movq (%[words], %%rax), %%xmm0\n"
                                "movq %%xmm0, 8(%[place], %%rax)\n"
                                "addq $8, %%rax\n"
                                "cmpq %[size], %%rax\n"
                                "jb 5b\n"
                                "6: movq %[time], 8(%[ring])\n" SEQUENCE_COMMIT
                 :
                 : SEQUENCE_OPERANDS(step), [place] "r"(step->place), [header] "r"(step->header),
                   [time] "r"(step->time_ns), [words] "r"(words), [size] "r"(payload_bytes)
                 : "rax", "xmm0", "cc", "memory"
                 : restart);
    return true;
restart:
    return false;
}

/*
 * Short stores go a word at a time, because "rep movsb" is slow to start. Strings are copied as in
 * string_copy.h, from their end: by blocks at 9, or by bytes at 8.
 */
static inline bool processor_commit_move(ptrdiff_t rseq_offset, uint32_t cpu, struct ring *ring,
                                         const struct ring_move *move)
{
    const string_block fillers = (string_block){0} + SPUR_STRING_FILLER_;
    __asm__ goto(SEQUENCE_BEGIN "movq %[first], %%rdx\n"
                                "5: movq (%%rdx), %%rdi\n"
                                "movq 8(%%rdx), %%rsi\n"
                                "movl 16(%%rdx), %%ecx\n"
                                "cmpl $0, 20(%%rdx)\n"
                                "je 11f\n"
                                "cmpq $16, %%rcx\n"
                                "jae 9f\n"
                                "8: movzbl -1(%%rsi, %%rcx), %%eax\n"
                                "testl %%eax, %%eax\n"
                                "cmovel %[fillers], %%eax\n"
                                "movb %%al, -1(%%rdi, %%rcx)\n"
                                "decq %%rcx\n"
                                "jnz 8b\n"
                                "jmp 7f\n"
                                "9: movdqu -16(%%rsi, %%rcx), %%xmm0\n"
                                "pxor %%xmm1, %%xmm1\n"
                                "pcmpeqb %%xmm0, %%xmm1\n"
                                "pand %[fillers], %%xmm1\n"
                                "por %%xmm1, %%xmm0\n"
                                "movdqu %%xmm0, -16(%%rdi, %%rcx)\n"
                                "subq $16, %%rcx\n"
                                "jz 7f\n"
                                "cmpq $16, %%rcx\n"
                                "jae 9b\n"
                                "movl $16, %%ecx\n"
                                "jmp 9b\n"
                                "11: leaq -8(%%rcx), %%rax\n"
                                "cmpq $120, %%rax\n"
                                "jbe 6f\n"
                                "rep movsb\n"
                                "jmp 7f\n"
                                "6: movq -8(%%rsi, %%rcx), %%rax\n"
                                "movq %%rax, -8(%%rdi, %%rcx)\n"
                                "subq $8, %%rcx\n"
                                "cmpq $8, %%rcx\n"
                                "ja 6b\n"
                                "movq (%%rsi), %%rax\n"
                                "movq %%rax, (%%rdi)\n"
                                "7: addq $24, %%rdx\n"
                                "cmpq %[end], %%rdx\n"
                                "jb 5b\n" SEQUENCE_COMMIT
                 :
                 : SEQUENCE_OPERANDS(move), [first] "r"(move->stores),
                   [end] "r"(move->stores + move->store_count), [fillers] "m"(fillers)
                 : "rax", "rcx", "rdx", "rsi", "rdi", "xmm0", "xmm1", "cc", "memory"
                 : restart);
    return true;
restart:
    return false;
}

#else

static inline uint64_t processor_ticks(void)
{
    return spur_clock_ns(CLOCK_BOOTTIME);
}

#define processor_rseq_offset() 0
#define processor_cpu(rseq_offset) UINT32_MAX
#define processor_commit_step(rseq_offset, cpu, ...) ((void)(cpu), false)
#define processor_commit_move(...) false

#endif

#endif
