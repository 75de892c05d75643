/*
 * What the macros of <spur/tracer.h> compile to, and the library's entry points for them. Programs
 * use only the names that <spur/dynamic.h> shows. Their binaries use all, so layouts and numbers
 * here never change.
 */
#ifndef SPUR_TRACER_ABI_H
#define SPUR_TRACER_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Descriptions */

enum spur_scalar {
    SPUR_SCALAR_U8,
    SPUR_SCALAR_U16,
    SPUR_SCALAR_U32,
    SPUR_SCALAR_U64,
    SPUR_SCALAR_I8,
    SPUR_SCALAR_I16,
    SPUR_SCALAR_I32,
    SPUR_SCALAR_I64,
    SPUR_SCALAR_X8,
    SPUR_SCALAR_X16,
    SPUR_SCALAR_X32,
    SPUR_SCALAR_X64,
    SPUR_SCALAR_F32,
    SPUR_SCALAR_F64,
    SPUR_SCALAR_BOOL,
    SPUR_SCALAR_PTR = sizeof(void *) == 8 ? SPUR_SCALAR_X64 : SPUR_SCALAR_X32
};

enum spur_shape {
    SPUR_SHAPE_SCALAR,
    SPUR_SHAPE_ENUM,
    SPUR_SHAPE_STRING, /* an insert, and then its NUL in the words */
    SPUR_SHAPE_ARRAY,
    SPUR_SHAPE_SEQUENCE, /* this one and the next two follow a 32-bit count */
    SPUR_SHAPE_TEXT,
    SPUR_SHAPE_BYTES
};

/* What a field stands for, beyond how it is stored. */
enum spur_meaning {
    SPUR_MEANS_PLAIN,
    SPUR_MEANS_COUNTER,
    SPUR_MEANS_COMPLEX /* of an array of two */
};

struct spur_site_field {
    const char *name;
    uint8_t shape;            /* an enum spur_shape */
    uint8_t scalar;           /* an enum spur_scalar: the value, or each element */
    uint8_t meaning;          /* an enum spur_meaning */
    uint8_t fraction_bits;    /* of an integer that is a fixed-point number, or 0 */
    uint32_t count;           /* an array's elements, or an enumeration's labels */
    const char *label_names;  /* as they were written, with commas between them */
    const void *label_values; /* 32-bit signed integers */
};

/* The two events of a span have a 64-bit substream ID before their fields. */
enum spur_role {
    SPUR_ROLE_EVENT,
    SPUR_ROLE_BEGIN,
    SPUR_ROLE_END,
    SPUR_ROLE_LOG
};

struct spur_site_source {
    const char *format;
    const char *arguments; /* as they were written, with the format first */
    const char *file;
    const char *function;
    uint32_t line;
};

struct spur_site_class {
    const char *name;
    const struct spur_site_field *fields;
    uint8_t field_count;
    uint8_t level;
    uint8_t role;                          /* an enum spur_role */
    const struct spur_site_source *source; /* of a log statement, which has no names of its own */
};

/* One for each event and source file. The linker gathers a module's sites into one array. */
struct spur_site {
    /* These are the library's, and start at 0. */
    uint64_t shortcut __attribute__((aligned(8)));
    uint32_t index;
    uint16_t text_arguments; /* which are strings; of inserts, unless it is a log statement */
    uint8_t has_precision;   /* or a pointer that is no string, so its cells cannot be followed */
    uint8_t was_on; /* if it is set, the library need not be asked before the event is packed */

    const struct spur_site_class *declaration;
};

struct spur_site_state {
    const char *event_name;
    const char *rule;
    size_t line;
};

#if defined(__x86_64__) || defined(__i386__)
#define SPUR_PAGE_BYTES_ 4096
#else
#define SPUR_PAGE_BYTES_ 65536
#endif

/* One for each module. It fills a page, so that the library can map a shared one in its place. */
struct spur_gate {
    uint32_t open __attribute__((aligned(SPUR_PAGE_BYTES_))); /* 0 while nobody records */
    uint32_t ready;
};

/* A span that has begun. Its members are not for programs to use. */
struct spur_span {
#ifdef SPUR_BARE
    const void *end;
#else
    struct spur_site *end;
#endif
    uint64_t substream_id;
    uint32_t sessions; /* the library's own word; 0 if no recording wanted the beginning */
};

/*
 * Payloads. Values are packed into 64-bit words, at least SPUR_FEWEST_WORDS of them, which the
 * library copies a word at a time: loads as wide as the stores before them do not stall. What a
 * field points to is not copied yet, but described by an insert.
 */

enum {
    SPUR_MOST_FIELDS = 16,
    SPUR_FEWEST_WORDS = 2
};

/* No packet holds this many elements, and sizes below it cannot overflow when they are added up. */
#define SPUR_TOO_MANY_ (1 << 24)

/* In place of a NUL in a string that was shortened after it had been measured. */
#define SPUR_STRING_FILLER_ '#'

struct spur_insert {
    const void *data;
    size_t size_bytes;
    size_t after_bytes; /* how much of the words comes before it */
};

/*
 * A payload of numbers and strings may instead be a list of cells. Each is a word of 1 to 8 bytes,
 * or a string's address, so the library measures a string while it copies it. The layout has
 * SPUR_CELL_BITS for each, from its lowest: the bytes, or SPUR_CELL_STRING.
 */
enum {
    SPUR_CELL_BITS = 4,
    SPUR_CELL_STRING = 15,
    SPUR_MOST_CELLS = 16
};

/* Two counts, of which one changes whenever an event may have been turned on. */
struct spur_watch {
    const uint32_t *session;
    const uint32_t *mailbox;
};

/* A jump through the linkage table would be a tenth of an event's cost. */
#if defined(__has_attribute) && defined(__linux__)
#if __has_attribute(noplt)
#define SPUR_DIRECT_ __attribute__((noplt))
#endif
#endif
#ifndef SPUR_DIRECT_
#define SPUR_DIRECT_
#endif

#pragma GCC visibility push(default)

/* Announces a module's sites. Calling it again for the same ones is harmless. */
void spur_tracer_register(struct spur_gate *gate, struct spur_site *begin, struct spur_site *end,
                          const struct spur_site_state *states,
                          const struct spur_site_state *states_end);

/* The rest may be called only once the module's gate has been seen open. */
extern struct spur_watch spur_tracer_watch;
int spur_tracer_wants(struct spur_site *site);

/* The first takes up to two words as they are. */
void spur_tracer_emit_short(struct spur_site *site, uint64_t first, uint64_t second,
                            size_t size_bytes) SPUR_DIRECT_;
void spur_tracer_emit(struct spur_site *site, const uint64_t *words,
                      size_t size_bytes) SPUR_DIRECT_;
void spur_tracer_emit_cells(struct spur_site *site, const uint64_t *cells,
                            uint64_t layout) SPUR_DIRECT_;
void spur_tracer_emit_inserts(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                              const struct spur_insert *inserts, size_t insert_count) SPUR_DIRECT_;

/* For a log statement with pointers in its words. The format tells which of them are strings. */
void spur_tracer_log(struct spur_site *site, const uint64_t *words, size_t size_bytes) SPUR_DIRECT_;

/* These return the span's `sessions`, which its end is given. Payloads start with the substream. */
uint32_t spur_tracer_begin_short(struct spur_site *site, uint64_t first, uint64_t second,
                                 size_t size_bytes) SPUR_DIRECT_;
uint32_t spur_tracer_begin_cells(struct spur_site *site, const uint64_t *cells,
                                 uint64_t layout) SPUR_DIRECT_;
uint32_t spur_tracer_begin_span(struct spur_site *site, const uint64_t *words, size_t size_bytes,
                                const struct spur_insert *inserts,
                                size_t insert_count) SPUR_DIRECT_;
void spur_tracer_end_span(struct spur_site *site, uint64_t substream_id,
                          uint32_t sessions) SPUR_DIRECT_;

void spur_tracer_snapshot(void);

#pragma GCC visibility pop

/* With -finstrument-functions, the tracer's own functions are not the program's calls. */
#define SPUR_UNHOOKED_ __attribute__((no_instrument_function))
#define SPUR_INLINE_ static inline SPUR_UNHOOKED_ __attribute__((always_inline, unused))

/*
 * Compares a word that other threads change. On x86 that is one instruction, where compilers make
 * two of an atomic load.
 */
#if defined(__x86_64__) && defined(__GCC_ASM_FLAG_OUTPUTS__) && !defined(__clang__)
#define SPUR_COMPARE_(differs, word, value) \
    __asm__ volatile("cmp{%z1 %2, %1| %1, %2}" : "=@ccne"(differs) : "m"(word), "ri"(value))
#else
#define SPUR_COMPARE_(differs, word, value) \
    ((differs) = __atomic_load_n(&(word), __ATOMIC_RELAXED) != (value))
#endif

SPUR_INLINE_ int spur_word_differs(const uint32_t *word, uint32_t value)
{
    int differs;
    SPUR_COMPARE_(differs, *word, value);
    return differs;
}

SPUR_INLINE_ int spur_was_on(const struct spur_site *site)
{
    int differs;
    SPUR_COMPARE_(differs, site->was_on, 0);
    return differs;
}

/* A site whose shortcut equals this is off. */
SPUR_INLINE_ uint64_t spur_watch_read(void)
{
    const uint32_t *session = __atomic_load_n(&spur_tracer_watch.session, __ATOMIC_RELAXED);
    uint64_t mailbox = __atomic_load_n(spur_tracer_watch.mailbox, __ATOMIC_RELAXED);
    return mailbox << 32 | __atomic_load_n(session, __ATOMIC_RELAXED);
}

/*
 * Adds the value, which must fit size_bits, to zeroed words in CTF's bit order for this machine.
 * Returns the next offset.
 */
SPUR_INLINE_ size_t spur_pack_bits(uint64_t *words, size_t offset_bits, uint64_t value,
                                   size_t size_bits)
{
    uint64_t *word = words + offset_bits / 64;
    size_t used_bits = offset_bits % 64;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    word[0] |= value << used_bits;
    if (used_bits && used_bits + size_bits > 64)
        word[1] |= value >> (64 - used_bits);
#else
    value <<= 64 - size_bits;
    word[0] |= value >> used_bits;
    if (used_bits && used_bits + size_bits > 64)
        word[1] |= value << (64 - used_bits);
#endif
    return offset_bits + size_bits;
}

/* The short header of an event in a packet: its ID, the low bits of its time, and its thread. */
enum {
    SPUR_ID_BITS = 15,
    SPUR_TIME_BITS = 27,
    SPUR_THREAD_BITS = 22 /* Linux's PID_MAX_LIMIT */
};

SPUR_INLINE_ uint64_t spur_pack_header(uint32_t id, uint64_t time, uint32_t thread_id)
{
    uint64_t header = 0;
    size_t at = spur_pack_bits(&header, 0, id, SPUR_ID_BITS);
    at = spur_pack_bits(&header, at, time & ((1 << SPUR_TIME_BITS) - 1), SPUR_TIME_BITS);
    spur_pack_bits(&header, at, thread_id, SPUR_THREAD_BITS);
    return header;
}

#ifdef __cplusplus
}
#endif

#endif
