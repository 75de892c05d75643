/* A state is a polynomial over GF(2), whose top bit is the coefficient of x^0. */
#include "tracer/metadata/crc32c.h"

#include <endian.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#define POLYNOMIAL UINT32_C(0x82F63B78)
#define X_TO_THE(power) (UINT32_C(1) << (31 - (power)))

enum {
    WORD_BYTES = 8
};

static uint32_t times_x(uint32_t state)
{
    return state >> 1 ^ (-(state & 1) & POLYNOMIAL);
}

static uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* What a byte adds to the state when so many more follow it. */
static uint32_t steps[WORD_BYTES][UINT8_MAX + 1];

static void fill_steps(void)
{
    for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
        uint32_t state = byte;
        for (int following = 0; following < WORD_BYTES; following++) {
            for (int bit = 0; bit < 8; bit++)
                state = times_x(state);
            steps[following][byte] = state;
        }
    }
}

uint32_t spur_crc32c_by_table(uint32_t before, const void *data, size_t size_bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_steps);
    const uint8_t *next = data;
    uint32_t state = ~before;
    for (; size_bytes >= WORD_BYTES; size_bytes -= WORD_BYTES, next += WORD_BYTES) {
        uint64_t word = load_word(next) ^ state;
        state = 0;
#pragma GCC unroll 8
        for (int i = 0; i < WORD_BYTES; i++)
            state ^= steps[WORD_BYTES - 1 - i][(uint8_t)(word >> 8 * i)];
    }
    for (; size_bytes; size_bytes--)
        state = state >> 8 ^ steps[0][(uint8_t)state ^ *next++];
    return ~state;
}

#if defined(__x86_64__)

#include <cpuid.h>
#include <immintrin.h>

#define ACCELERATED __attribute__((target("sse4.2,pclmul")))
#define STEP_WORD _mm_crc32_u64
#define STEP_BYTE _mm_crc32_u8
#define LEAST_BYTES_FOR_LANES 2048

static bool ask_processor(void)
{
    unsigned version, brand, features, older_features;
    return __get_cpuid(1, &version, &brand, &features, &older_features) && features & bit_SSE4_2 &&
           features & bit_PCLMUL;
}

static ACCELERATED uint32_t multiply(uint32_t a, uint32_t b)
{
    __m128i wide = _mm_clmulepi64_si128(_mm_cvtsi32_si128((int)a), _mm_cvtsi32_si128((int)b), 0);
    uint64_t product = (uint64_t)_mm_cvtsi128_si64(wide) << 1;
    return _mm_crc32_u32(0, (uint32_t)product) ^ (uint32_t)(product >> 32);
}

#elif defined(__aarch64__)

#include <sys/auxv.h>

#define ACCELERATED
#define STEP_WORD step_word
#define STEP_BYTE step_byte
#define LEAST_BYTES_FOR_LANES 32768

static bool ask_processor(void)
{
    return getauxval(AT_HWCAP) & HWCAP_CRC32;
}

/* GCC and Clang name these instructions differently, but their assemblers agree. */
static uint64_t step_word(uint64_t state, uint64_t word)
{
    __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
    return state;
}

static uint32_t step_byte(uint32_t state, uint32_t byte)
{
    __asm__(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(state) : "r"(byte));
    return state;
}

static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a; a <<= 1, b = times_x(b))
        product ^= -(a >> 31) & b;
    return product;
}

#endif

#ifdef ACCELERATED

static ACCELERATED uint32_t power_of_x(uint64_t exponent)
{
    uint32_t power = X_TO_THE(0);
    for (uint32_t square = X_TO_THE(1); exponent; exponent >>= 1) {
        if (exponent & 1)
            power = multiply(power, square);
        square = multiply(square, square);
    }
    return power;
}

/* The factor by which so many bytes move the state that came before them. */
static ACCELERATED uint32_t shift_of(size_t size_bytes)
{
    return power_of_x(8 * (uint64_t)size_bytes);
}

static ACCELERATED uint32_t join_lanes(uint64_t first, uint64_t second, uint64_t third,
                                       size_t lane_bytes)
{
    uint32_t shift = shift_of(lane_bytes);
    return multiply(multiply((uint32_t)first, shift) ^ (uint32_t)second, shift) ^ (uint32_t)third;
}

/* The instruction takes three cycles and can start in each, so three lanes keep it busy. */
static ACCELERATED uint32_t run_lanes(uint32_t state, const uint8_t *bytes, size_t lane_bytes)
{
    uint64_t first = state, second = 0, third = 0;
#pragma GCC unroll 4
    for (const uint8_t *next = bytes; next < bytes + lane_bytes; next += WORD_BYTES) {
        first = STEP_WORD(first, load_word(next));
        second = STEP_WORD(second, load_word(next + lane_bytes));
        third = STEP_WORD(third, load_word(next + 2 * lane_bytes));
    }
    return join_lanes(first, second, third, lane_bytes);
}

#ifdef __x86_64__

#define WIDE __attribute__((target("sse4.2,pclmul,avx2,vpclmulqdq")))

/* A round is as much as keeps the two units equally busy on AMD's Zen 3 and 4. */
enum {
    VECTORS = 4,
    VECTOR_ROUND_BYTES = VECTORS * sizeof(__m256i),
    LANE_ROUND_BYTES = 5 * WORD_BYTES,
    ROUND_BYTES = VECTOR_ROUND_BYTES + 3 * LANE_ROUND_BYTES,
    LEAST_BYTES_FOR_VECTORS = 16384,
};

static bool has_vectors;

static __attribute__((target("xsave"))) bool ask_for_vectors(void)
{
    enum {
        SAVES_VECTORS = 6
    };
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE &&
           (_xgetbv(0) & SAVES_VECTORS) == SAVES_VECTORS &&
           __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2 && c & bit_VPCLMULQDQ;
}

/*
 * The vector unit is idle beside the three lanes, so it takes the bytes after theirs. Each round
 * multiplies what it holds forward onto the next bytes, and what is left has the CRC of them all.
 */
static WIDE uint32_t run_lanes_and_vectors(uint32_t state, const uint8_t *bytes, size_t rounds)
{
    size_t lane_bytes = rounds * LANE_ROUND_BYTES;
    /* A product of 64 by 32 bits lands 33 bits further on, and the low word is 64 bits earlier. */
    __m256i factors = _mm256_broadcastsi128_si256(_mm_set_epi64x(
        power_of_x(8 * VECTOR_ROUND_BYTES - 33), power_of_x(8 * VECTOR_ROUND_BYTES - 33 + 64)));
    __m256i held[VECTORS] = {{0}};
    uint64_t first = state, second = 0, third = 0;
    const uint8_t *wide = bytes + 3 * lane_bytes;
    for (const uint8_t *next = bytes; next < bytes + lane_bytes; next += LANE_ROUND_BYTES) {
#pragma GCC unroll 4
        for (int i = 0; i < VECTORS; i++, wide += sizeof *held)
            held[i] = _mm256_clmulepi64_epi128(held[i], factors, 0x00) ^
                      _mm256_clmulepi64_epi128(held[i], factors, 0x11) ^
                      _mm256_loadu_si256((const void *)wide);
#pragma GCC unroll 5
        for (int at = 0; at < LANE_ROUND_BYTES; at += WORD_BYTES) {
            first = STEP_WORD(first, load_word(next + at));
            second = STEP_WORD(second, load_word(next + lane_bytes + at));
            third = STEP_WORD(third, load_word(next + 2 * lane_bytes + at));
        }
    }
    uint8_t left[VECTOR_ROUND_BYTES];
#pragma GCC unroll 4
    for (int i = 0; i < VECTORS; i++)
        _mm256_storeu_si256((void *)(left + i * sizeof *held), held[i]);
    uint64_t last = 0;
    for (size_t at = 0; at < sizeof left; at += WORD_BYTES)
        last = STEP_WORD(last, load_word(left + at));
    return multiply(join_lanes(first, second, third, lane_bytes),
                    shift_of(rounds * VECTOR_ROUND_BYTES)) ^
           (uint32_t)last;
}

#endif

static ACCELERATED uint32_t by_instruction(uint32_t before, const uint8_t *next, size_t size_bytes)
{
    uint64_t state = ~before;
#ifdef __x86_64__
    if (has_vectors && size_bytes >= LEAST_BYTES_FOR_VECTORS) {
        state = run_lanes_and_vectors((uint32_t)state, next, size_bytes / ROUND_BYTES);
        next += size_bytes - size_bytes % ROUND_BYTES;
        size_bytes %= ROUND_BYTES;
    }
#endif
    if (size_bytes >= LEAST_BYTES_FOR_LANES) {
        size_t lane_bytes = size_bytes / 3 / WORD_BYTES * WORD_BYTES;
        state = run_lanes((uint32_t)state, next, lane_bytes);
        next += 3 * lane_bytes;
        size_bytes -= 3 * lane_bytes;
    }
    for (; size_bytes >= WORD_BYTES; size_bytes -= WORD_BYTES, next += WORD_BYTES)
        state = STEP_WORD(state, load_word(next));
    for (; size_bytes; size_bytes--)
        state = STEP_BYTE((uint32_t)state, *next++);
    return ~(uint32_t)state;
}

static bool has_instruction;

static void look_for_instruction(void)
{
    has_instruction = ask_processor();
#ifdef __x86_64__
    has_vectors = ask_for_vectors();
#endif
}

#endif

uint32_t spur_crc32c(uint32_t before, const void *data, size_t size_bytes)
{
#ifdef ACCELERATED
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_instruction);
    if (has_instruction)
        return by_instruction(before, data, size_bytes);
#endif
    return spur_crc32c_by_table(before, data, size_bytes);
}
