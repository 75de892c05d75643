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

/* The factor by which so many bytes move the state that came before them. */
static ACCELERATED uint32_t shift_of(size_t size_bytes)
{
    uint32_t shift = X_TO_THE(0);
    for (uint32_t square = X_TO_THE(8); size_bytes; size_bytes >>= 1) {
        if (size_bytes & 1)
            shift = multiply(shift, square);
        square = multiply(square, square);
    }
    return shift;
}

/* The instruction takes three cycles and can start in each, so three lanes keep it busy. */
static ACCELERATED uint32_t run_lanes(uint32_t state, const uint8_t *bytes, size_t lane_bytes)
{
    uint64_t first = state, second = 0, third = 0;
    uint32_t shift = shift_of(lane_bytes);
#pragma GCC unroll 4
    for (const uint8_t *next = bytes; next < bytes + lane_bytes; next += WORD_BYTES) {
        first = STEP_WORD(first, load_word(next));
        second = STEP_WORD(second, load_word(next + lane_bytes));
        third = STEP_WORD(third, load_word(next + 2 * lane_bytes));
    }
    return multiply(multiply((uint32_t)first, shift) ^ (uint32_t)second, shift) ^ (uint32_t)third;
}

static ACCELERATED uint32_t by_instruction(uint32_t before, const uint8_t *next, size_t size_bytes)
{
    uint64_t state = ~before;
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
