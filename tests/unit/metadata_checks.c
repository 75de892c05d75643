#include "metadata_checks.h"

#include <inttypes.h>

static struct ctf_schema *loaded;

int unload(void **state)
{
    (void)state;
    ctf_schema_free(loaded);
    loaded = NULL;
    return 0;
}

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" does not have \"%s\"", text, part);
}

const struct ctf_schema *load_bytes(const void *data, size_t size, const char *warning)
{
    struct notices warnings = {0};
    struct spur_error error;
    unload(NULL);
    loaded = ctf_metadata_parse("m", data, size, &warnings, &error);
    if (!loaded)
        fail_msg("%s", error.message);
    const char *first = warnings.list.count ? warnings.list.items[0].shown.message : "";
    if (warning)
        assert_contains(first, warning);
    else
        assert_string_equal(first, "");
    notices_free(&warnings);
    return loaded;
}

const struct ctf_schema *load_text(const char *text, const char *warning)
{
    return load_bytes(text, strlen(text), warning);
}

void assert_bytes_refused(const void *data, size_t size, int code, const char *message)
{
    struct notices warnings = {0};
    struct spur_error error = {0};
    unload(NULL);
    loaded = ctf_metadata_parse("m", data, size, &warnings, &error);
    notices_free(&warnings);
    assert_contains(error.message, message);
    assert_int_equal(error.code, code);
    assert_null(loaded);
}

void assert_refused(const char *text, int code, const char *message)
{
    assert_bytes_refused(text, strlen(text), code, message);
}

const struct ctf_type *first_payload(const struct ctf_schema *schema)
{
    return schema->stream_classes[0].event_classes[0].payload.root;
}

static void outline_ranges(struct buffer *out, const struct range *ranges, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        buffer_printf(out, "%s%" PRId64, i ? "," : "", (int64_t)ranges[i].low);
        if (ranges[i].high != ranges[i].low)
            buffer_printf(out, "-%" PRId64, (int64_t)ranges[i].high);
    }
}

static void outline_source(struct buffer *out, const struct ctf_type *type)
{
    if (type->source_slot == CTF_NO_SLOT)
        buffer_printf(out, "%" PRIu64, type->length);
    else
        buffer_printf(out, "$%u.%u", type->source_scope, type->source_slot);
}

static void outline_scalar(struct buffer *out, const struct ctf_type *type)
{
    static const char *const kinds[] = {
        [SPUR_KIND_BOOL] = "bool", [SPUR_KIND_UNSIGNED] = "u",  [SPUR_KIND_SIGNED] = "s",
        [SPUR_KIND_FLOAT] = "f",   [SPUR_KIND_STRING] = "text", [SPUR_KIND_BLOB] = "blob",
    };
    const struct spur_type *shown = &type->shown;
    buffer_printf(out, "%s%s", type->layout == CTF_VARIABLE_LENGTH ? "v" : "",
                  shown->flavor == FLAVOR_BIT_ARRAY ? "bits"
                  : shown->flavor == FLAVOR_BIT_MAP ? "map"
                                                    : kinds[shown->kind]);
    if (type->layout == CTF_FIXED)
        buffer_printf(out, "%u%s%s", shown->size_bits, type->big_endian ? "be" : "",
                      type->reversed_bits ? "rev" : "");
    if (type->unit_bits)
        buffer_printf(out, "%%%u", type->unit_bits);
    for (uint32_t i = 0; shown->labels && i < shown->labels->count; i++) {
        const struct label *label = &shown->labels->items[i];
        buffer_printf(out, "%s%s=", i ? " " : "(", label->name);
        outline_ranges(out, label->ranges, label->range_count);
    }
    buffer_puts(out, shown->labels ? ")" : "");
}

static void outline(struct buffer *out, const struct ctf_type *type, bool with_alignment);

/* Also checks that the shown members are those that are not hidden. */
static void outline_members(struct buffer *out, const struct ctf_type *type, bool with_alignment)
{
    uint32_t shown_count = 0;
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct ctf_member *member = &type->members[i];
        buffer_printf(out, "%s%s%s", i ? " " : "", member->type->hidden ? "~" : "",
                      member->name ? member->name : "");
        if (type->shown.kind == SPUR_KIND_VARIANT) {
            buffer_puts(out, "(");
            outline_ranges(out, member->ranges, member->range_count);
            buffer_puts(out, ")");
        }
        buffer_puts(out, type->layout == CTF_ARRAY ? "" : ":");
        outline(out, member->type, with_alignment);
        if (member->type->hidden)
            continue;
        assert_ptr_equal(type->shown.members[shown_count].name, member->name);
        assert_ptr_equal(type->shown.members[shown_count++].type, &member->type->shown);
    }
    assert_int_equal(type->shown.member_count, shown_count);
}

static void outline(struct buffer *out, const struct ctf_type *type, bool with_alignment)
{
    bool has_options = type->shown.kind == SPUR_KIND_VARIANT;
    if (type->shown.kind < SPUR_KIND_STRUCT)
        outline_scalar(out, type);
    if (has_options || type->layout == CTF_ARRAY || type->layout == CTF_BYTES) {
        buffer_puts(out, type->layout == CTF_OPTIONAL ? "?<" : has_options ? "<" : "[");
        outline_source(out, type);
        buffer_puts(out, has_options ? "|" : "]");
    }
    buffer_puts(out, type->layout == CTF_STRUCT ? "{" : "");
    outline_members(out, type, with_alignment);
    buffer_puts(out, type->layout == CTF_STRUCT ? "}" : has_options ? ">" : "");
    if (type->save_slot != CTF_NO_SLOT)
        buffer_printf(out, ">%u", type->save_slot);
    for (int role = 0; role < CTF_ROLE_COUNT; role++)
        if (type->roles & CTF_ROLE_BIT(role))
            buffer_printf(out, "#%d", role);
    if (with_alignment)
        buffer_printf(out, "/%u", type->align_bits);
}

static void compare_outline(const struct ctf_type *type, bool with_alignment, const char *expected)
{
    struct buffer text = {0};
    outline(&text, type, with_alignment);
    buffer_append(&text, "", 1);
    assert_string_equal(text.data, expected);
    buffer_free(&text);
}

void assert_outline(const struct ctf_type *type, const char *expected)
{
    compare_outline(type, false, expected);
}

void assert_aligned_outline(const struct ctf_type *type, const char *expected)
{
    compare_outline(type, true, expected);
}

static void append_word(struct buffer *out, bool big_endian, size_t value)
{
    uint32_t word = big_endian ? htobe32((uint32_t)value) : htole32((uint32_t)value);
    buffer_append(out, &word, sizeof word);
}

void append_metadata_packet(struct buffer *out, struct packet_form form, const char *text,
                            size_t size)
{
    append_word(out, form.big_endian, 0x75D11D57);
    buffer_puts(out, "sixteen-byte-id!");
    append_word(out, form.big_endian, 0);
    append_word(out, form.big_endian, (form.header_bytes + size) * 8);
    append_word(out, form.big_endian, (form.header_bytes + size + form.padding_bytes) * 8);
    buffer_append(out, (uint8_t[]){0, 0, 0, form.major, form.minor}, 5);
    if (form.header_bytes > 37) {
        buffer_append(out, (uint8_t[3]){0}, 3);
        append_word(out, form.big_endian, form.header_bytes * 8);
    }
    buffer_append(out, text, size);
    for (uint32_t i = 0; i < form.padding_bytes; i++)
        buffer_puts(out, "?");
}
