#include "tracer/linux/hooks.h"

#include <errno.h>
#include <string.h>

#include "tracer/linux/plan.h"
#include "tracer/linux/registration.h"

static const struct module_verdict *await_verdict(struct attachment *attachment, uint32_t index)
{
    struct class_table *table = &attachment->session.header->classes;
    struct class_description class = {.fields = NULL};
    if (!spur_plan_await_name(attachment, spur_plan_add_class(attachment, index), &class))
        return NULL;
    uint64_t offset = class.source.line, reach_bytes = spur_class_table_reach(table);
    const struct module_verdict *verdict = (const void *)(table->data + offset % CLASS_TABLE_BYTES);
    return offset && offset + sizeof *verdict <= reach_bytes &&
                   offset + sizeof *verdict + verdict->count * sizeof *verdict->addresses <=
                       reach_bytes
               ? verdict
               : NULL;
}

/* Of nested recordings, the innermost that started the program decides. */
const struct module_verdict *spur_hooks_await_verdict(const struct spur_site *module)
{
    int saved_errno = errno;
    const struct module_verdict *verdict = NULL;
    member_refresh();
    for (uint32_t left = spur_process.active; left; left &= left - 1) {
        const struct module_verdict *own =
            await_verdict(spur_process.attachments[__builtin_ctz(left)], module->index);
        verdict = own ? own : verdict;
    }
    errno = saved_errno;
    return verdict;
}

static void add_note(struct session_header *header, const char *reason)
{
    size_t size_bytes = strnlen(reason, sizeof *header->notes - 1);
    uint32_t count = header->note_count;
    for (uint32_t i = 0; i < count && i < SESSION_MOST_NOTES; i++)
        if (memcmp(header->notes[i], reason, size_bytes) == 0)
            return;
    if (count < SESSION_MOST_NOTES && (count = header->note_count++) < SESSION_MOST_NOTES)
        memcpy(header->notes[count], reason, size_bytes);
}

void spur_hooks_note_missing(const char *reason)
{
    int saved_errno = errno;
    if (spur_register_sites(NULL, NULL, NULL, NULL)) {
        member_refresh();
        for (uint32_t left = spur_process.active; left; left &= left - 1)
            add_note(spur_process.attachments[__builtin_ctz(left)]->session.header, reason);
    }
    errno = saved_errno;
}

void spur_hooks_note_unhooked(const char *program, enum missed_cause cause)
{
    int saved_errno = errno;
    spur_missed_tell_unhooked(program, cause, false);
    errno = saved_errno;
}

void spur_hooks_withdraw_unhooked(const char *program, enum missed_cause cause)
{
    int saved_errno = errno;
    spur_missed_tell_unhooked(program, cause, true);
    errno = saved_errno;
}

void spur_hooks_identify(void)
{
    int saved_errno = errno;
    if (spur_register_sites(NULL, NULL, NULL, NULL))
        member_identify();
    errno = saved_errno;
}

uint32_t spur_hooks_limit_nesting(uint32_t most)
{
    if (spur_thread.depth > most)
        spur_thread.depth = most;
    return spur_thread.depth;
}
