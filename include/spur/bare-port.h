/*
 * What SPUR_PORT comes to: the buffers, their description, and the writer's ordinary case. That is
 * compiled in the port's own file, where the sizes are constants and its functions can be inlined.
 * tracer/bare/writer.c has the protocol and every other case.
 */
#ifndef SPUR_BARE_PORT_H
#define SPUR_BARE_PORT_H

#ifdef SPUR_DISABLE

#define SPUR_PORT_(cores, packets, bytes, mode, hz, bits) SPUR_ASSERT_(1, "")

#else

/* Only this core and a debugger see the ring, so it is the compiler that must keep the order. */
#define SPUR_KEEP_ORDER_() __asm__ volatile("" ::: "memory")

typedef uint32_t __attribute__((may_alias)) spur_bare_half;

/* Offsets in a packet's header, in bytes. */
enum {
    SPUR_BARE_END_AT = 40,
    SPUR_BARE_CONTENT_AT = 48
};

SPUR_INLINE_ spur_bare_half *spur_bare_half_of(char *packet, size_t offset_bytes, int is_high)
{
    int is_second = is_high != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    return SPUR_CAST_(spur_bare_half *, SPUR_CAST_(void *, packet + offset_bytes)) + is_second;
}

/* The open packet's end serves as the wide clock. Returns the present time. */
SPUR_INLINE_ uint64_t spur_bare_advance(char *packet, uint64_t ticks, uint64_t clock_mask)
{
    spur_bare_half *high = spur_bare_half_of(packet, SPUR_BARE_END_AT, 1);
    spur_bare_half *low = spur_bare_half_of(packet, SPUR_BARE_END_AT, 0);
    uint64_t time_ticks = SPUR_CAST_(uint64_t, *high) << 32 | *low;
    time_ticks += (ticks - time_ticks) & clock_mask;
    /* In this order it is an upper bound in between too. */
    *high = SPUR_CAST_(uint32_t, time_ticks >> 32);
    SPUR_KEEP_ORDER_();
    *low = SPUR_CAST_(uint32_t, time_ticks);
    return time_ticks;
}

SPUR_INLINE_ void spur_bare_take(struct spur_bare_ring *ring, uintptr_t interrupts)
{
    ring->is_busy = 1;
    SPUR_KEEP_ORDER_();
    ring->interrupts = interrupts;
}

SPUR_INLINE_ void spur_bare_leave(struct spur_bare_ring *ring)
{
    uintptr_t interrupts = ring->interrupts;
    SPUR_KEEP_ORDER_();
    ring->is_busy = 0;
    SPUR_KEEP_ORDER_();
    spur_port_unmask(interrupts);
}

SPUR_INLINE_ uintptr_t spur_bare_offset(const void *place)
{
    uintptr_t address = SPUR_ADDRESS_(place);
    /* The compiler may take two names for two places. */
    __asm__("" : "+r"(address));
    return address - SPUR_ADDRESS_(spur_bare_classes);
}

/* Where the next event's header goes. */
SPUR_INLINE_ size_t spur_bare_next_at(char *packet)
{
    size_t at = *spur_bare_half_of(packet, SPUR_BARE_CONTENT_AT, 0) / 8;
    return SPUR_BARE_ALIGNS_ ? at + (-at & 7) : at;
}

SPUR_INLINE_ void spur_bare_store_word(char *place, uint64_t word)
{
    SPUR_STORE_AS_(uint64_t, SPUR_CAST_(void *, place), SPUR_CAST_(void *, &word));
}

SPUR_INLINE_ uint32_t spur_bare_context(const struct spur_bare_ring *ring)
{
    uint32_t context = spur_port_context();
    return (context ? context : ring->task) & ((1u << SPUR_THREAD_BITS) - 1);
}

/* For an event that fits the open packet, with a short header. */
SPUR_INLINE_ struct spur_bare_ring *spur_bare_try(const struct spur_bare_port *port,
                                                  const void *record, size_t payload_bytes)
{
    uintptr_t interrupts = spur_port_mask();
    uint32_t core = port->core_count > 1 ? spur_port_core() : 0;
    struct spur_bare_ring *ring = SPUR_CAST_(
        struct spur_bare_ring *,
        SPUR_CAST_(void *, port->rings + (core < port->core_count ? core * port->ring_bytes : 0)));
    SPUR_KEEP_ORDER_();
    if (core >= port->core_count || ring->is_busy || !ring->open) {
        spur_port_unmask(interrupts);
        return spur_bare_reserve_any(record, payload_bytes);
    }
    spur_bare_take(ring, interrupts);
    uint64_t time_ticks = spur_bare_advance(ring->open, spur_port_clock(), port->clock_mask);
    uintptr_t offset_bytes = spur_bare_offset(record);
    size_t at = spur_bare_next_at(ring->open);
    size_t end = at + sizeof(uint64_t) + payload_bytes;
    if (__builtin_expect((time_ticks - ring->event_ticks) >> SPUR_TIME_BITS ||
                             end > port->packet_bytes ||
                             offset_bytes >= spur_bare_offset(spur_bare_classes_short),
                         0)) {
        spur_bare_leave(ring);
        return spur_bare_reserve_any(record, payload_bytes);
    }
    char *place = ring->open + at;
    ring->event_ticks = time_ticks;
    ring->next_bits = SPUR_CAST_(uint32_t, end * 8);
    ring->payload = place + sizeof(uint64_t);
    spur_bare_store_word(place,
                         spur_pack_header(SPUR_CAST_(uint32_t, offset_bytes / SPUR_BARE_ID_BYTES),
                                          time_ticks, spur_bare_context(ring)));
    return ring;
}

#define SPUR_PORT_(cores, packets, bytes, mode, hz, bits)                                      \
    static struct {                                                                            \
        struct spur_bare_ring ring;                                                            \
        uint64_t slots[packets][(bytes) / 8];                                                  \
    } spur_bare_buffers[cores];                                                                \
    static const struct spur_bare_target spur_bare_the_target __attribute__((                  \
        section("spur_target"), aligned(8), used)) = {SPUR_BARE_MAGIC,                         \
                                                      SPUR_BARE_VERSION,                       \
                                                      __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,  \
                                                      sizeof(void *),                          \
                                                      SPUR_BARE_ALIGNS_,                       \
                                                      cores,                                   \
                                                      packets,                                 \
                                                      bytes,                                   \
                                                      hz,                                      \
                                                      &spur_bare_the_target};                  \
    const struct spur_bare_port spur_bare_the_port = {                                         \
        UINT64_MAX >> (64 - (bits)),                                                           \
        SPUR_CAST_(char *, SPUR_CAST_(void *, spur_bare_buffers)),                             \
        sizeof *spur_bare_buffers,                                                             \
        cores,                                                                                 \
        packets,                                                                               \
        bytes,                                                                                 \
        (mode) == SPUR_OVERWRITE};                                                             \
    __attribute__((flatten)) struct spur_bare_ring *spur_bare_reserve(const void *spur_record, \
                                                                      size_t spur_bytes)       \
    {                                                                                          \
        return spur_bare_try(&spur_bare_the_port, spur_record, spur_bytes);                    \
    }                                                                                          \
    __attribute__((flatten)) void spur_bare_commit(struct spur_bare_ring *spur_ring)           \
    {                                                                                          \
        SPUR_KEEP_ORDER_();                                                                    \
        *spur_bare_half_of(spur_ring->open, SPUR_BARE_CONTENT_AT, 0) = spur_ring->next_bits;   \
        spur_bare_leave(spur_ring);                                                            \
    }                                                                                          \
    SPUR_ASSERT_((cores) >= 1 && (packets) >= 2, "a buffer has at least 2 packets");           \
    SPUR_ASSERT_((bytes) % 8 == 0 && (bytes) + 0 >= SPUR_BARE_LEAST_PACKET_BYTES &&            \
                     (bytes) + 0 <= SPUR_BARE_MOST_PACKET_BYTES,                               \
                 "a packet has 128 to 32768 bytes, and a multiple of 8");                      \
    SPUR_ASSERT_((hz) >= 1 && (bits) >= 8 && (bits) <= 64, "a clock has a rate and 8 to 64 bits")

#endif

#endif
