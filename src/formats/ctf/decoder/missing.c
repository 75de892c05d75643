#include "formats/ctf/decoder/missing.h"

#include "formats/ctf/decoder/scalar.h"

#define AT_BITMAP (UINT64_C(1) << 63)

static NOINLINE bool decode_with_bitmap(const struct event *event, struct spur_value *frame,
                                        struct arena *arena, struct spur_error *error)
{
    const struct event_class *class = event->class;
    const struct event_program *program = (const struct event_program *)class;
    uintptr_t origin = event->packet->origin;
    uint64_t bitmap = event->position - AT_BITMAP;
    uint32_t count = scope_size(class, SCOPE_PAYLOAD);
    struct event stored = *event;
    stored.position = bitmap + count;
    if (!program->decode_stored(&stored, frame, arena, error))
        return false;
    struct spur_value *payload =
        frame + scope_size(class, SCOPE_COMMON_CONTEXT) + scope_size(class, SCOPE_SPECIFIC_CONTEXT);
    for (uint32_t i = 0; i < count; i++)
        if (scalar_load_word(program->missing_bit, origin, bitmap + i))
            payload[i] = (struct spur_value){.kind = SPUR_KIND_NULL, .type = payload[i].type};
    return true;
}

static bool decode(const struct event *event, struct spur_value *frame, struct arena *arena,
                   struct spur_error *error)
{
    if (UNLIKELY(event->position & AT_BITMAP))
        return decode_with_bitmap(event, frame, arena, error);
    return ((const struct event_program *)event->class)->decode_stored(event, frame, arena, error);
}

void missing_allow(struct event_program *event, const struct ctf_type *bit)
{
    event->missing_bit = bit;
    event->decode_stored = event->class.decode;
    event->class.decode = decode;
    event->class.decode_run = NULL;
    event->class.locate = NULL;
    event->class.lay_out = NULL;
}

enum fault missing_pass_bitmap(const struct event_program *event, struct machine *machine,
                               uint64_t *event_position)
{
    uint64_t bitmap = machine->position;
    uint32_t count = scope_size(&event->class, SCOPE_PAYLOAD);
    if (count > machine->end - bitmap)
        return FAULT_OVERRUN;
    *event_position = machine->position = bitmap + count;
    for (uint32_t i = 0; i < count; i++)
        if (scalar_load_word(event->missing_bit, machine->origin, bitmap + i))
            *event_position = bitmap + AT_BITMAP;
    return FAULT_NONE;
}
