/* A probe's values may be gone after each write, so they are gathered in a draft until the commit.
 */
#include <string.h>
#include <sys/mman.h>

#include "preload/lttng/providers.h"

enum {
    /* Signal handlers may nest. Larger events, and deeper ones, get a mapping for themselves. */
    ROOM_WORDS = 512
};

struct draft {
    const struct step *step;
    union spur_dynamic_value *value;
    char *copies;
    size_t words; /* with the values and the copies */
    union spur_dynamic_value values[];
};

static THREAD_OWN uint64_t room[ROOM_WORDS];
static THREAD_OWN size_t used_words;

static struct draft *draft_of(const struct lttng_ust_ring_buffer_ctx *context)
{
    return (struct draft *)context->priv;
}

static int reserve(struct lttng_ust_ring_buffer_ctx *context)
{
    const struct provided_event *event = context->client_priv;
    /* An array of text gains a NUL. */
    size_t words = sizeof(struct draft) / 8 + event->value_count +
                   (context->data_size + event->value_count + 7) / 8;
    struct draft *draft = (struct draft *)(room + used_words);
    if (SPUR_RARELY(words > ROOM_WORDS - used_words)) {
        int saved_errno = errno;
        draft = mmap(NULL, words * 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        errno = saved_errno;
        if (draft == MAP_FAILED) {
            spur_hooks_note_missing("--lttng: there was no memory for an event");
            return -1;
        }
    } else {
        used_words += words;
        atomic_signal_fence(memory_order_seq_cst);
    }
    draft->step = event->steps;
    draft->value = draft->values;
    draft->copies = (char *)(draft->values + event->value_count);
    draft->words = words;
    context->priv = (void *)draft;
    return 0;
}

static void commit(struct lttng_ust_ring_buffer_ctx *context)
{
    struct draft *draft = draft_of(context);
    spur_dynamic_emit(((const struct provided_event *)context->client_priv)->declared,
                      draft->values);
    size_t at = ((uintptr_t)draft - (uintptr_t)room) / 8;
    if (SPUR_RARELY(at >= ROOM_WORDS))
        munmap(draft, draft->words * 8);
    else
        used_words = at;
}

static void reverse(char *data, size_t size_bytes, size_t element_bytes)
{
    for (; size_bytes; data += element_bytes, size_bytes -= element_bytes) {
        for (size_t low = 0, high = element_bytes - 1; low < high; low++, high--) {
            char byte = data[low];
            data[low] = data[high];
            data[high] = byte;
        }
    }
}

static void add_copy(struct draft *draft, struct step step, size_t size_bytes)
{
    draft->value++->data = draft->copies;
    if (step.kind == STEP_SEQUENCE)
        draft->value++->u64 = size_bytes / step.size_bytes;
    draft->copies += size_bytes;
}

#define LOAD_AS(type, source)                   \
    __extension__({                             \
        type number;                            \
        memcpy(&number, source, sizeof number); \
        number;                                 \
    })

SPUR_OUT_OF_LINE void write_any(struct draft *draft, struct step step, const void *source,
                                size_t size_bytes)
{
    if (step.kind == STEP_LENGTH)
        return;
    if (size_bytes)
        memcpy(draft->copies, source, size_bytes);
    if (step.is_reversed)
        reverse(draft->copies, size_bytes, step.size_bytes);
    if (step.kind != STEP_NUMBER)
        add_copy(draft, step, size_bytes);
    else if (size_bytes == 4 && step.size_bytes == 0)
        draft->value++->f32 = LOAD_AS(float, draft->copies);
    else
        draft->value++->u64 = size_bytes == 8   ? LOAD_AS(uint64_t, draft->copies)
                              : size_bytes == 4 ? LOAD_AS(uint32_t, draft->copies)
                              : size_bytes == 2 ? LOAD_AS(uint16_t, draft->copies)
                                                : LOAD_AS(uint8_t, draft->copies);
}

static void write_field(struct lttng_ust_ring_buffer_ctx *context, const void *source,
                        size_t size_bytes, size_t alignment)
{
    (void)alignment;
    struct draft *draft = draft_of(context);
    struct step step = *draft->step++;
    if (SPUR_RARELY(step.kind != STEP_NUMBER || step.is_reversed || step.size_bytes < 4))
        write_any(draft, step, source, size_bytes);
    else
        draft->value++->u64 =
            size_bytes == 8 ? LOAD_AS(uint64_t, source) : LOAD_AS(uint32_t, source);
}

/* The size is that of a string with its NUL, or of a text that may lack one. */
static void write_text(struct lttng_ust_ring_buffer_ctx *context, const char *text,
                       size_t size_bytes, size_t most_bytes)
{
    struct draft *draft = draft_of(context);
    struct step step = *draft->step++;
    size_t length = most_bytes ? strnlen(text, most_bytes) : 0;
    if (length)
        memcpy(draft->copies, text, length);
    memset(draft->copies + length, 0, size_bytes + 1 - length);
    add_copy(draft, step, size_bytes + (step.kind == STEP_STRING));
}

static void write_string(struct lttng_ust_ring_buffer_ctx *context, const char *text,
                         size_t size_bytes)
{
    write_text(context, text, size_bytes, size_bytes - 1);
}

static void write_padded(struct lttng_ust_ring_buffer_ctx *context, const char *text,
                         size_t size_bytes)
{
    write_text(context, text, size_bytes, size_bytes);
}

static struct lttng_ust_session session = {.struct_size = sizeof session, .active = 1};
static struct lttng_ust_channel_common common = {.struct_size = sizeof common,
                                                 .type = LTTNG_UST_CHANNEL_TYPE_BUFFER,
                                                 .child = &channel,
                                                 .enabled = 1,
                                                 .session = &session};
static struct lttng_ust_channel_buffer_ops operations = {.struct_size = sizeof operations,
                                                         .event_reserve = reserve,
                                                         .event_commit = commit,
                                                         .event_write = write_field,
                                                         .event_strcpy = write_string,
                                                         .event_pstrcpy_pad = write_padded};
struct lttng_ust_channel_buffer channel = {
    .struct_size = sizeof channel, .parent = &common, .ops = &operations};
