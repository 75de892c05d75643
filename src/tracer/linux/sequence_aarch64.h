/*
 * The sequences of sequence.h for aarch64. A move is planned before its sequence, which checks that
 * the CPU and the cursor are still the same. The commit is a store-release, for the reader's sake.
 */
#ifndef SPUR_TRACER_LINUX_SEQUENCE_AARCH64_H
#define SPUR_TRACER_LINUX_SEQUENCE_AARCH64_H

static inline char *sequence_thread_pointer(void)
{
    return __builtin_thread_pointer();
}

/* clang-format off */

/* The label to start again at stays beside the code, since a conditional branch reaches 1 MiB. */
#define SEQUENCE_BEGIN                 \
    SEQUENCE_DESCRIPTOR                \
    "adrp x9, 3b\n"                    \
    "add x9, x9, :lo12:3b\n"           \
    "str x9, [%[area], 8]\n"           \
    "1: ldr w9, [%[area], 4]\n"        \
    "ldr x10, [%[ring]]\n"             \
    "cmp w9, %w[cpu]\n"                \
    "ccmp x10, %[cursor], 0, eq\n"     \
    "b.ne 4f\n"

#define SEQUENCE_COMMIT                  \
    "stlr %[next_cursor], [%[ring]]\n"   \
    "2: b 0f\n"                          \
    ".inst %c[signature]\n"              \
    "4: str xzr, [%[area], 8]\n"         \
    "b %l[restart]\n"                    \
    "0: str xzr, [%[area], 8]\n"

#define SEQUENCE_OPERANDS(from, to)                                                \
    [area] "r"(spur_thread.sequence_area), [cpu] "r"(cpu), [ring] "r"(ring),       \
    [cursor] "r"(from), [next_cursor] "r"(to), [signature] "i"((uint64_t)RSEQ_SIG_CODE)

/* clang-format on */

SPUR_HOT_INLINE bool sequence_step(struct lane *lane, uint64_t id, struct small_payload payload,
                                   struct receipt *receipt)
{
    uint32_t cpu = sequence_cpu();
    struct ring *ring = lane_cpu_ring(lane, cpu);
    uint64_t flat[SMALL_FLAT_WORDS];
    const uint64_t *words = payload.words;
    int64_t size_bytes = payload.size_bytes;
    if (payload.form != SMALL_WORDS || payload.has_span_id) {
        if (!small_store(payload, (char *)flat, SMALL_EVENT_BYTES, &size_bytes))
            return false;
        words = flat;
    }
    struct ring_step step;
    if (SPUR_RARELY(
            !ring ||
            !ring_plan_step(ring, &step, thread_header(id), spur_thread.latest_ns + 1, ticks_now) ||
            size_bytes > step.room_bytes))
        return false;
    uint64_t next_cursor = cursor_after_event(step.cursor, EVENT_HEADER_BYTES + size_bytes);
    __asm__ goto(SEQUENCE_BEGIN "str %[header], [%[place]]\n"
                                "mov x9, 0\n"
                                "5: ldr x10, [%[words], x9]\n"
                                "add x9, x9, 8\n"
                                "str x10, [%[place], x9]\n"
                                "cmp x9, %[size]\n"
                                "b.lo 5b\n"
                                "str %[time], [%[ring], 8]\n" SEQUENCE_COMMIT
                 :
                 : SEQUENCE_OPERANDS(step.cursor, next_cursor), [place] "r"(step.place),
                   [header] "r"(step.header), [time] "r"(step.time_ns), [words] "r"(words),
                   [size] "r"(size_bytes)
                 : "x9", "x10", "cc", "memory"
                 : restart);
    spur_thread.latest_ns = step.time_ns;
    *receipt = (struct receipt){ring, step.time_ns};
    return true;
restart:
    return false;
}

/*
 * Each store goes by blocks of 16 bytes at 6, and its rest by bytes at 7. As in string_copy.h, a
 * NUL in a string becomes a filler: w13 has that, or 0 for other data.
 */
static inline bool sequence_commit_move(uint32_t cpu, struct ring *ring,
                                        const struct ring_move *move)
{
    __asm__ goto(SEQUENCE_BEGIN "mov x9, %[first]\n"
                                "5: ldp x10, x11, [x9]\n"
                                "ldp w12, w13, [x9, 16]\n"
                                "cmp w13, 0\n"
                                "csel w13, %w[filler], wzr, ne\n"
                                "dup v2.16b, w13\n"
                                "6: cmp w12, 16\n"
                                "b.lo 8f\n"
                                "ldr q0, [x11], 16\n"
                                "cmeq v1.16b, v0.16b, 0\n"
                                "bit v0.16b, v2.16b, v1.16b\n"
                                "str q0, [x10], 16\n"
                                "sub w12, w12, 16\n"
                                "b 6b\n"
                                /* The reader may load the ring's latest time meanwhile. */
                                "8: cmp w12, 8\n"
                                "ccmp w13, 0, 0, hs\n"
                                "b.ne 7f\n"
                                "ldr x14, [x11], 8\n"
                                "str x14, [x10], 8\n"
                                "sub w12, w12, 8\n"
                                "7: cbz w12, 9f\n"
                                "ldrb w14, [x11], 1\n"
                                "cmp w14, 0\n"
                                "csel w14, w13, w14, eq\n"
                                "strb w14, [x10], 1\n"
                                "sub w12, w12, 1\n"
                                "b 7b\n"
                                "9: add x9, x9, 24\n"
                                "cmp x9, %[end]\n"
                                "b.lo 5b\n" SEQUENCE_COMMIT
                 :
                 : SEQUENCE_OPERANDS(move->cursor, move->next_cursor), [first] "r"(move->stores),
                   [end] "r"(move->stores + move->store_count), [filler] "r"(SPUR_STRING_FILLER_)
                 : "x9", "x10", "x11", "x12", "x13", "x14", "v0", "v1", "v2", "cc", "memory"
                 : restart);
    return true;
restart:
    return false;
}

#endif
