/*
 * The sequences of sequence.h for x86-64. An ordinary move is one sequence from its first load, so
 * nothing is read twice, and with a short payload it needs only registers that a call may change.
 */
#ifndef SPUR_TRACER_LINUX_SEQUENCE_X86_64_H
#define SPUR_TRACER_LINUX_SEQUENCE_X86_64_H

#define SEQUENCE_PARK(value) __asm__("" : "+x"(value))
#define SEQUENCE_KEEP_FIRST(value) __asm__ volatile("" : "+D"(value))

static inline char *sequence_thread_pointer(void)
{
    char *pointer;
    __asm__("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* clang-format off */

/*
 * The three bytes before the signature make it part of an undefined instruction. The zero flag
 * tells of failure, since GCC miscompiles an "asm goto" that has outputs.
 */
#define SEQUENCE_BEGIN                           \
    SEQUENCE_DESCRIPTOR                          \
    ".pushsection .text.spur_restarts, \"ax\"\n" \
    ".byte 0x0f, 0xb9, 0x3d\n"                   \
    ".long %c[signature]\n"                      \
    "4: xorl %%eax, %%eax\n"                     \
    "jmp 2f\n"                                   \
    ".popsection\n"                              \
    "movq %[area], %%rdx\n"                      \
    "leaq 3b(%%rip), %%rax\n"                    \
    "movq %%rax, 8(%%rdx)\n"                     \
    "1:\n"

#define SEQUENCE_END           \
    "2: movq %[area], %%rax\n" \
    "movq $0, 8(%%rax)\n"

#define SEQUENCE_OPERANDS [area] "m"(spur_thread.sequence_area), [signature] "i"(RSEQ_SIG)

/* A member of the current window. The cursor's bit for it is 32 in its byte. */
#define WINDOW(offset) "64 + " #offset "(%[ring], %[window], 2)"
#define START_TICKS WINDOW(0)
#define START_NS WINDOW(8)
#define SCALE WINDOW(16)
#define SPAN_TICKS WINDOW(24)
#define EVENTS_OFFSET WINDOW(32)
#define ROOM WINDOW(36)
#define LAST_SHORT_BYTE WINDOW(40)

_Static_assert(offsetof(struct lane, by_cpu) == 16 && offsetof(struct ring, windows) == 64 && offsetof(struct timebase, start_ns) == 8 &&
                   offsetof(struct timebase, scale) == 16 &&
                   offsetof(struct timebase, span_ticks) == 24 &&
                   offsetof(struct ring_window, events_offset_bytes) == 32 &&
                   offsetof(struct ring_window, room_bytes) == 36 &&
                   offsetof(struct ring_window, last_short_byte) == 40 &&
                   CURSOR_WINDOW_SHIFT == 45 && CURSOR_EVENTS_SHIFT == 24 &&
                   TIMEBASE_SCALE_BITS == 32 && EVENT_ID_BITS == 15 && EVENT_TIME_BITS == 27 &&
                   SMALL_EVENT_BYTES == 256 && SPUR_CELL_BITS == 4 && SPUR_CELL_STRING > 8,
               "the sequences know these");

/* It takes a lane for the ring. */
#define STEP_ON_CPU                             \
    SEQUENCE_BEGIN                              \
    "movslq 4(%%rdx), %%rax\n"                  \
    "movq 16(%[ring], %%rax, 8), %[ring]\n"     \
    "testq %[ring], %[ring]\n"                  \
    "jz 4b\n"

/* A ring's only owner needs no sequence, only a place to give up at. */
#define STEP_ALONE                               \
    ".pushsection .text.spur_restarts, \"ax\"\n" \
    "4: xorl %%eax, %%eax\n"                     \
    "jmp 2f\n"                                   \
    ".popsection\n"

/*
 * As ring_plan_step(), with the time in rax. What follows the counter is not hidden by it, so a
 * time that would have to be raised is left to the next way.
 */
#define STEP_TIME                               \
    "movzbl 5(%[ring]), %k[window]\n"           \
    "andl $32, %k[window]\n"                    \
    "orq %[thread], %[id]\n"                    \
    "rdtsc\n"                                   \
    "shlq $32, %%rdx\n"                         \
    "subq " START_TICKS ", %%rax\n"             \
    "addq %%rdx, %%rax\n"                       \
    "cmpq " SPAN_TICKS ", %%rax\n"              \
    "jae 4b\n"                                  \
    "imulq " SCALE ", %%rax\n"                  \
    "shrq $32, %%rax\n"                         \
    "addq " START_NS ", %%rax\n"                \
    "cmpq 8(%[ring]), %%rax\n"                  \
    "jb 4b\n"                                   \
    "cmpq %[latest], %%rax\n"                   \
    "jbe 4b\n"                                  \
    "movq %%rax, 8(%[ring])\n"                  \
    "movq %%rax, %[latest]\n"

/* Leaves the header in rax, and the open packet's bytes in rdx. */
#define STEP_HEADER             \
    "movl (%[ring]), %%edx\n"   \
    "andl $0xFFFFFF, %%edx\n"   \
    "andl $0x7FFFFFF, %%eax\n"  \
    "shlq $15, %%rax\n"         \
    "orq %[id], %%rax\n"

/*
 * Stores the header and any span's number, and leaves the event's offset from the ring in rdx. The
 * recorder has read the lines ahead, and where its core shares no cache with ours, taking each back
 * only when it is stored to would nearly double an event's cost.
 */
#define STEP_PLACE                          \
    "addl " EVENTS_OFFSET ", %%edx\n"       \
    "prefetchw 1024(%[ring], %%rdx)\n"      \
    "movq %%rax, (%[ring], %%rdx)\n"        \
    ".if %c[lead]\n"                        \
    "movd %[span_id], 8(%[ring], %%rdx)\n"  \
    ".endif\n"

#define STEP_COMMIT(size)                                 \
    "leaq (1 << 24) + 8 + %c[lead](" size "), %%rax\n"    \
    "addq %%rax, (%[ring])\n"

#define STEP_OUTPUTS [ring] "+&r"(place), [window] "=&r"(window), [id] "+&r"(id), "=@ccz"(has_failed)

/* The thread's latest time is an input that the clobber of memory covers. */
#define STEP_INPUTS(lead_bytes, span_id_operand)                                    \
    SEQUENCE_OPERANDS, [latest] "m"(spur_thread.latest_ns),                     \
    [thread] "m"(spur_thread.header_bits), [lead] "i"(lead_bytes), [span_id] span_id_operand

#define STEP_SHORT(...) STEP_SHORT_WITHIN(STEP_ON_CPU, SEQUENCE_END, __VA_ARGS__)
#define STEP_SHORT_ALONE(...) STEP_SHORT_WITHIN(STEP_ALONE, "2:\n", __VA_ARGS__)
#define STEP_SHORT_WITHIN(begin, end, ...)                                      \
    __asm__ volatile(                                                           \
        begin                                                                   \
        STEP_TIME                                                               \
        STEP_HEADER                                                             \
        "cmpl " LAST_SHORT_BYTE ", %%edx\n"                                     \
        "ja 4b\n"                                                               \
        STEP_PLACE                                                              \
        "movq %[first], 8 + %c[lead](%[ring], %%rdx)\n"                         \
        "movq %[second], 16 + %c[lead](%[ring], %%rdx)\n"                       \
        STEP_COMMIT("%[size]")                                                  \
        end                                                                     \
        : STEP_OUTPUTS                                                          \
        : STEP_INPUTS(__VA_ARGS__), [first] "S"(payload.first),   \
          [second] "x"(payload.second), [size] "c"(payload.size_bytes)          \
        : "rax", "rdx", "cc", "memory")

#define STEP_WORDS(...)                                                         \
    __asm__ volatile(                                                           \
        STEP_ON_CPU                                                             \
        STEP_TIME                                                               \
        "movq %%rax, %[time]\n"                                                 \
        STEP_HEADER                                                             \
        "leal 8 + %c[lead](%%rdx, %[size]), %k[id]\n"                           \
        "cmpl " ROOM ", %k[id]\n"                                               \
        "ja 4b\n"                                                               \
        STEP_PLACE                                                              \
        "addq %[ring], %%rdx\n"                                                 \
        "xorl %%eax, %%eax\n"                                                   \
        "5: movq (%[words], %%rax), %[id]\n"                                    \
        "movq %[id], 8 + %c[lead](%%rdx, %%rax)\n"                              \
        "addq $8, %%rax\n"                                                      \
        "cmpq %[size], %%rax\n"                                                 \
        "jb 5b\n"                                                               \
        STEP_COMMIT("%[size]")                                                  \
        SEQUENCE_END                                                            \
        : STEP_OUTPUTS, [time] "=&x"(time_ns)                   \
        : STEP_INPUTS(__VA_ARGS__), [words] "r"(payload.words),                 \
          [size] "r"(payload.size_bytes)                                        \
        : "rax", "rdx", "cc", "memory")

/*
 * A string is measured as it is copied, by blocks of 16 bytes that must not cross into another
 * page; that test also refuses NULL. So each byte is read once, and it cannot matter that another
 * thread shortens it. The room
 * is checked once, for the worst case: one block past the bound, and then one for each cell.
 */
#define STEP_CELLS(...)                                                         \
    __asm__ volatile(                                                           \
        STEP_ON_CPU                                                             \
        STEP_TIME                                                               \
        STEP_HEADER                                                             \
        "leal 8 + 256 + 17 * 16(%%rdx), %k[id]\n"                               \
        "cmpl " ROOM ", %k[id]\n"                                               \
        "ja 4b\n"                                                               \
        STEP_PLACE                                                              \
        "leaq 8 + %c[lead](%[ring], %%rdx), %%rdx\n"                            \
        "xorl %k[window], %k[window]\n"                                         \
        "5: movq (%[cells]), %[id]\n"                                           \
        "movl %k[layout], %%eax\n"                                              \
        "andl $15, %%eax\n"                                                     \
        "cmpl $8, %%eax\n"                                                      \
        "ja 6f\n"                                                               \
        "movq %[id], (%%rdx, %[window])\n"                                      \
        "addq %%rax, %[window]\n"                                               \
        "addq $8, %[cells]\n"                                                   \
        "shrq $4, %[layout]\n"                                                  \
        "jnz 5b\n"                                                              \
        "jmp 8f\n"                                                              \
        "7: addq $16, %[id]\n"                                                  \
        "addq $16, %[window]\n"                                                 \
        "cmpq $256, %[window]\n"                                                \
        "ja 4b\n"                                                               \
        "6: leal 15(%[id]), %%eax\n"                                            \
        "testl $0xFF0, %%eax\n"                                                 \
        "jz 4b\n"                                                               \
        "movdqu (%[id]), %%xmm14\n"                                             \
        "movdqu %%xmm14, (%%rdx, %[window])\n"                                  \
        "pxor %%xmm15, %%xmm15\n"                                               \
        "pcmpeqb %%xmm15, %%xmm14\n"                                            \
        "pmovmskb %%xmm14, %%eax\n"                                             \
        "bsfl %%eax, %%eax\n"                                                   \
        "jz 7b\n"                                                               \
        "leaq 1(%[window], %%rax), %[window]\n"                                 \
        "addq $8, %[cells]\n"                                                   \
        "shrq $4, %[layout]\n"                                                  \
        "jnz 5b\n"                                                              \
        "8: cmpq $256 - %c[lead], %[window]\n"                                  \
        "ja 4b\n"                                                               \
        STEP_COMMIT("%[window]")                                                \
        SEQUENCE_END                                                            \
        : STEP_OUTPUTS, [cells] "+&r"(payload.words),           \
          [layout] "+&r"(payload.layout)                                        \
        : STEP_INPUTS(__VA_ARGS__)                                              \
        : "rax", "rdx", "xmm14", "xmm15", "cc", "memory")

#define STEP_AS(form)                                   \
    do {                                                \
        if (payload.has_span_id)                        \
            form(SPAN_ID_BYTES, "x"(payload.span_id));  \
        else                                            \
            form(0, "i"(0));                            \
    } while (0)

/* clang-format on */

SPUR_HOT_INLINE bool sequence_step(struct lane *lane, uint64_t given_id,
                                   struct small_payload payload, struct receipt *receipt)
{
    /* Registers that hold no argument, which would otherwise have to be moved out of the way. */
    register void *place __asm__("r10") = lane;
    register uint64_t window __asm__("r11");
    register uint64_t id __asm__("r8") = given_id;
    uint64_t time_ns;
    bool has_failed;
    if (payload.form == SMALL_SHORT) {
        STEP_AS(STEP_SHORT);
    } else if (payload.form == SMALL_CELLS) {
        STEP_AS(STEP_CELLS);
    } else {
        STEP_AS(STEP_WORDS);
        *receipt = (struct receipt){place, time_ns};
    }
    return !SPUR_RARELY(has_failed);
}

/* The same code is a tenth quicker than the compiler's on a thread's own ring too. */
#define sequence_step_alone sequence_step_alone
SPUR_HOT_INLINE bool sequence_step_alone(struct ring *ring, uint64_t given_id,
                                         struct small_payload payload)
{
    register void *place __asm__("r10") = ring;
    register uint64_t window __asm__("r11");
    register uint64_t id __asm__("r8") = given_id;
    bool has_failed;
    STEP_AS(STEP_SHORT_ALONE);
    return !SPUR_RARELY(has_failed);
}

/*
 * Short stores go a word at a time, because "rep movsb" is slow to start. Strings are copied as in
 * string_copy.h, from their end: by blocks at 9, or by bytes at 8.
 */
static inline bool sequence_commit_move(uint32_t cpu, struct ring *ring,
                                        const struct ring_move *move)
{
    const string_block fillers = (string_block){0} + SPUR_STRING_FILLER_;
    bool has_failed;
    __asm__ volatile(
        SEQUENCE_BEGIN "cmpl %[cpu], 4(%%rdx)\n"
                       "jne 4b\n"
                       "cmpq %[cursor], (%[ring])\n"
                       "jne 4b\n"
                       "movq %[first], %%rdx\n"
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
                       "jb 5b\n"
                       "testq %[ring], %[ring]\n"
                       "movq %[next_cursor], (%[ring])\n" SEQUENCE_END
        : "=@ccz"(has_failed)
        : SEQUENCE_OPERANDS, [cpu] "r"(cpu), [ring] "r"(ring), [cursor] "r"(move->cursor),
          [next_cursor] "r"(move->next_cursor), [first] "r"(move->stores),
          [end] "r"(move->stores + move->store_count), [fillers] "m"(fillers)
        : "rax", "rcx", "rdx", "rsi", "rdi", "xmm0", "xmm1", "cc", "memory");
    return !has_failed;
}

#endif
