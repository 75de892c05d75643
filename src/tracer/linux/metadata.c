/* What both dialects need. */
#include "tracer/linux/metadata.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "tracer/linux/system.h"

enum {
    OFFSET_ATTEMPTS = 8
};

_Static_assert(sizeof(struct packet_header) == 88, "the metadata declares no padding");

static bool make_uuid(struct trace_identity *identity)
{
    uint8_t *uuid = identity->uuid;
    if (getrandom(uuid, UUID_BYTES, 0) != UUID_BYTES)
        return false;
    /* RFC 4122's marks of a random UUID. */
    uuid[6] = (uuid[6] & 0x0f) | 0x40;
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
    char *text = identity->uuid_text;
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *text++ = '-';
        text += snprintf(text, sizeof "ff", "%02x", uuid[i]);
    }
    return true;
}

/* Of several readings, the quickest was the least disturbed. */
static int64_t measure_epoch_offset_ns(void)
{
    int64_t offset_ns = 0;
    int64_t quickest_ns = INT64_MAX;
    for (int i = 0; i < OFFSET_ATTEMPTS; i++) {
        int64_t before_ns = spur_clock_ns(CLOCK_MONOTONIC);
        int64_t real_ns = spur_clock_ns(CLOCK_REALTIME);
        int64_t took_ns = spur_clock_ns(CLOCK_MONOTONIC) - before_ns;
        if (took_ns < quickest_ns) {
            quickest_ns = took_ns;
            offset_ns = real_ns - before_ns - took_ns / 2;
        }
    }
    return offset_ns;
}

bool spur_metadata_identify(struct trace_identity *identity)
{
    *identity = (struct trace_identity){0};
    if (!make_uuid(identity))
        return false;
    gethostname(identity->hostname, sizeof identity->hostname - 1);

    int fd = spur_open(AT_FDCWD, "/proc/sys/kernel/random/boot_id", O_RDONLY, 0);
    if (fd < 0 || read(fd, identity->boot_id, UUID_TEXT_BYTES - 1) != UUID_TEXT_BYTES - 1)
        memcpy(identity->boot_id, identity->uuid_text, UUID_TEXT_BYTES);
    spur_close(fd);

    int64_t offset_ns = measure_epoch_offset_ns();
    identity->epoch_offset_s = offset_ns / NS_PER_S - (offset_ns % NS_PER_S < 0);
    identity->epoch_offset_ns = offset_ns - identity->epoch_offset_s * NS_PER_S;
    return true;
}

void spur_metadata_quote(FILE *out, const char *text, size_t size_bytes)
{
    fputc('"', out);
    for (const char *next = text; next < text + size_bytes; next++) {
        if (*next == '"' || *next == '\\')
            fputc('\\', out);
        fputc((unsigned char)*next < ' ' ? '?' : *next, out);
    }
    fputc('"', out);
}

bool spur_metadata_next_label(const struct spur_site_field *field, struct label *label)
{
    if (label->taken == field->count)
        return false;
    const char *next = label->taken ? label->rest : field->label_names;
    next += strspn(next, ", ");
    label->name = next;
    for (int depth = 0; *next && (depth || *next != ','); next++) {
        depth += (*next == '(') - (*next == ')');
        /* A C++ constant is shown without its scope. */
        if (!depth && *next == ':')
            label->name = next + 1;
    }
    label->rest = next;
    while (next > label->name && next[-1] == ' ')
        next--;
    label->name_bytes = next - label->name;
    memcpy(&label->value, (const char *)field->label_values + label->taken++ * sizeof label->value,
           sizeof label->value);
    return true;
}
