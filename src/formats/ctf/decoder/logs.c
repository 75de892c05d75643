#include "formats/ctf/decoder/logs.h"

#include "model/formless.h"
#include "model/message.h"

static bool decode_with_message(const struct event *event, struct spur_value *frame,
                                struct arena *arena, struct spur_error *error)
{
    const struct event_class *class = event->class;
    if (!((const struct event_program *)class)->decode_fields(event, frame, arena, error))
        return false;
    struct buffer text = {0};
    const char *format = class->annotations.format;
    message_fill(&text, format, strlen(format), frame_payload(class, frame),
                 scope_size(class, SCOPE_PAYLOAD));
    struct spur_value *message = &frame[class->message_end - 1];
    *message = plain_value(SPUR_KIND_STRING);
    message->count = (uint32_t)text.size;
    message->as.text =
        text.failed ? NULL : arena_string(arena, text.size ? text.data : "", text.size);
    buffer_free(&text);
    return message->as.text || fail_memory(error);
}

void logs_add_message(struct event_program *event)
{
    event->decode_fields = event->class.decode;
    event->class.decode = decode_with_message;
    event->class.lay_out = NULL;
    event->class.decode_run = NULL;
    event->class.message_end = ++event->class.frame_size;
}
