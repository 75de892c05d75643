/* Metadata in the JSON of CTF 2. */
#include <inttypes.h>
#include <string.h>

#include "tracer/core/ring.h"
#include "tracer/linux/metadata.h"
#include "tracer/metadata/crc32c.h"

#define FRAGMENT "\x1e{\"type\":"
#define STRUCTURE "{\"type\":\"structure\",\"member-classes\":["
#define ROLE(name) ",\"roles\":[\"" name "\"]"
#define HEXADECIMAL ",\"preferred-display-base\":16"
#define UNSIGNED "unsigned-integer"
#define SIGNED "signed-integer"

struct number {
    const char *type;
    int size_bits;
    const char *more; /* further properties */
};

static const struct number scalars[] = {
    [SPUR_SCALAR_U8] = {UNSIGNED, 8, ""},
    [SPUR_SCALAR_U16] = {UNSIGNED, 16, ""},
    [SPUR_SCALAR_U32] = {UNSIGNED, 32, ""},
    [SPUR_SCALAR_U64] = {UNSIGNED, 64, ""},
    [SPUR_SCALAR_I8] = {SIGNED, 8, ""},
    [SPUR_SCALAR_I16] = {SIGNED, 16, ""},
    [SPUR_SCALAR_I32] = {SIGNED, 32, ""},
    [SPUR_SCALAR_I64] = {SIGNED, 64, ""},
    [SPUR_SCALAR_X8] = {UNSIGNED, 8, HEXADECIMAL},
    [SPUR_SCALAR_X16] = {UNSIGNED, 16, HEXADECIMAL},
    [SPUR_SCALAR_X32] = {UNSIGNED, 32, HEXADECIMAL},
    [SPUR_SCALAR_X64] = {UNSIGNED, 64, HEXADECIMAL},
    [SPUR_SCALAR_F32] = {"floating-point-number", 32, ""},
    [SPUR_SCALAR_F64] = {"floating-point-number", 64, ""},
    [SPUR_SCALAR_BOOL] = {"boolean", 8, ""},
};

/* Leaves the object open. */
static void begin_aligned_number(FILE *out, struct number number, int align_bits)
{
    fprintf(
        out, "{\"type\":\"fixed-length-%s\",\"length\":%d,\"alignment\":%d,\"byte-order\":\"%s\"%s",
        number.type, number.size_bits, align_bits,
        __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "little-endian" : "big-endian", number.more);
}

/* As in TSDL, whole bytes are aligned to a byte at least. */
static void begin_number(FILE *out, struct number number, bool is_aligned)
{
    begin_aligned_number(out, number, number.size_bits % 8 ? 1 : is_aligned ? number.size_bits : 8);
}

static void print_member(FILE *out, const char *name, struct number number, const char *after)
{
    fprintf(out, "\n  {\"name\":\"%s\",\"field-class\":", name);
    begin_number(out, number, false);
    fprintf(out, "}}%s", after);
}

static void print_unsigned(FILE *out, const char *name, int size_bits, const char *role,
                           const char *after)
{
    print_member(out, name, (struct number){UNSIGNED, size_bits, role}, after);
}

static void print_event_header(FILE *out, bool is_aligned)
{
    fprintf(out,
            "\n \"event-record-header-field-class\":"
            "{\"type\":\"structure\",\"minimum-alignment\":%d,\"member-classes\":[",
            is_aligned ? 64 : 8);
    print_unsigned(out, "id", EVENT_ID_BITS, ROLE("event-record-class-id"), ",");
    fprintf(
        out,
        "\n  {\"name\":\"v\",\"field-class\":{\"type\":\"variant\",\"selector-field-location\":"
        "{\"origin\":\"event-record-header\",\"path\":[\"id\"]},\"options\":["
        "\n  {\"name\":\"compact\",\"selector-field-ranges\":[[0,%d]],\"field-class\":" STRUCTURE,
        EVENT_ESCAPE_ID - 1);
    print_unsigned(out, "timestamp", EVENT_TIME_BITS, ROLE("default-clock-timestamp"), "]}},");
    fprintf(out,
            "\n  {\"name\":\"extended\",\"selector-field-ranges\":[[%d,%d]],"
            "\"field-class\":" STRUCTURE,
            EVENT_ESCAPE_ID, EVENT_ESCAPE_ID);
    print_unsigned(out, "timestamp", 64, ROLE("default-clock-timestamp"), ",");
    print_unsigned(out, "id", EVENT_WIDE_ID_BITS, ROLE("event-record-class-id"), "]}}]}}]},");
}

static void print_stream(FILE *out, bool is_aligned, bool is_compressed)
{
    fputs(FRAGMENT "\"data-stream-class\",\"default-clock-class-id\":\"monotonic\","
                   "\n \"packet-context-field-class\":"
                   "{\"type\":\"structure\",\"minimum-alignment\":64,\"member-classes\":[",
          out);
    print_unsigned(out, "timestamp_begin", 64, ROLE("default-clock-timestamp"), ",");
    print_unsigned(out, "timestamp_end", 64, ROLE("packet-end-default-clock-timestamp"), ",");
    print_unsigned(out, "content_size", 64, ROLE("packet-content-length"), ",");
    print_unsigned(out, "packet_size", 64, ROLE("packet-total-length"), ",");
    print_unsigned(out, "packet_seq_num", 64, ROLE("packet-sequence-number"), ",");
    print_unsigned(out, "events_discarded", 64, ROLE("discarded-event-record-counter-snapshot"),
                   ",");
    print_member(out, "cpu_id", scalars[SPUR_SCALAR_I32], ",");
    print_member(out, "vpid", scalars[SPUR_SCALAR_I32], is_compressed ? "," : "]},");
    if (is_compressed)
        print_unsigned(out, COMPRESSION_MEMBER, 64, "", "]},");
    print_event_header(out, is_aligned);
    fputs("\n \"event-record-common-context-field-class\":" STRUCTURE, out);
    print_unsigned(out, "vtid", EVENT_THREAD_BITS, "", "]}}\n");
}

static void print_entries(FILE *out, const struct metadata_entry *entries, size_t count)
{
    for (const struct metadata_entry *entry = entries; entry < entries + count; entry++) {
        fprintf(out, "%s\"%s\":", entry > entries ? "," : "", entry->key);
        if (!entry->text) {
            fprintf(out, "%" PRId64, entry->number);
            continue;
        }
        fputc('"', out);
        for (const unsigned char *at = (const unsigned char *)entry->text; *at; at++)
            fprintf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
        fputc('"', out);
    }
}

static void print_trace(FILE *out, const struct settings *settings, bool is_compressed)
{
    const struct trace_identity *identity = &settings->identity;
    fputs(FRAGMENT "\"preamble\",\"version\":2,\"uuid\":", out);
    for (int i = 0; i < UUID_BYTES; i++)
        fprintf(out, "%c%d", i ? ',' : '[', identity->uuid[i]);
    fprintf(out,
            "]}\n" FRAGMENT "\"trace-class\",\"name\":\"spur\",\"uid\":\"%s\","
            "\n \"environment\":{",
            identity->uuid_text);
    struct metadata_entry entries[METADATA_MOST_ENTRIES];
    print_entries(out, entries, spur_metadata_list_environment(identity, entries));
    fputs("},\n \"packet-header-field-class\":" STRUCTURE, out);
    print_unsigned(out, "magic", 32, ROLE("packet-magic-number"), ",");
    fputs("\n  {\"name\":\"uuid\",\"field-class\":{\"type\":\"static-length-blob\",\"length\":16,"
          "\"roles\":[\"metadata-stream-uuid\"]}},",
          out);
    print_unsigned(out, "stream_id", 32, ROLE("data-stream-class-id"), ",");
    fputs("\n  {\"name\":\"stream_instance_id\",\"field-class\":", out);
    begin_aligned_number(out, (struct number){UNSIGNED, 32, ROLE("data-stream-id")},
                         RECORDED_INSTANCE_ALIGN_BITS);
    fputs("}}]}}\n", out);
    fprintf(out,
            FRAGMENT "\"clock-class\",\"id\":\"monotonic\",\"name\":\"monotonic\",\"uid\":\"%s\","
                     "\n \"frequency\":1000000000,\"origin\":\"unix-epoch\","
                     "\"offset-from-origin\":{\"seconds\":%" PRId64 ",\"cycles\":%" PRIu32 "}}\n",
            identity->boot_id, identity->epoch_offset_s, identity->epoch_offset_ns);
    print_stream(out, settings->is_aligned, is_compressed);
}

static void print_mappings(FILE *out, const struct spur_site_field *field)
{
    fputs(",\"mappings\":{", out);
    for (struct site_label label = {0}; spur_metadata_next_label(field, &label);) {
        if (label.taken > 1)
            fputc(',', out);
        spur_metadata_quote(out, label.name, label.name_bytes);
        fputs(":[[", out);
        spur_metadata_print_label_end(out, field, label.low);
        fputc(',', out);
        spur_metadata_print_label_end(out, field, label.high);
        fputs("]]", out);
    }
    fputc('}', out);
}

/* A field's name is an identifier of C, so it needs no escapes. */
static void print_field(FILE *out, const struct spur_site_field *field, bool is_aligned)
{
    static const char *const counted_types[] = {
        [SPUR_SHAPE_SEQUENCE] = "array", [SPUR_SHAPE_TEXT] = "string", [SPUR_SHAPE_BYTES] = "blob"};
    bool is_counted = field_is_counted(field);
    if (is_counted) {
        fprintf(out, "\n  {\"name\":\"_%s_length\",\"field-class\":", field->name);
        begin_number(out, scalars[SPUR_SCALAR_U32], is_aligned);
        fputs("}},", out);
    }
    fprintf(out, "\n  {\"name\":\"%s\",\"field-class\":", field->name);
    if (is_counted)
        fprintf(out,
                "{\"type\":\"dynamic-length-%s\",\"length-field-location\":"
                "{\"origin\":\"event-record-payload\",\"path\":[\"_%s_length\"]}",
                counted_types[field->shape], field->name);
    else if (field->shape == SPUR_SHAPE_ARRAY)
        fprintf(out, "{\"type\":\"static-length-array\",\"length\":%" PRIu32, field->count);
    else if (field->shape == SPUR_SHAPE_STRING)
        fputs("{\"type\":\"null-terminated-string\"", out);
    else
        begin_number(out, scalars[field->scalar], is_aligned);

    if (field->shape == SPUR_SHAPE_ENUM)
        print_mappings(out, field);
    if (field->shape == SPUR_SHAPE_ARRAY || field->shape == SPUR_SHAPE_SEQUENCE) {
        fputs(",\"element-field-class\":", out);
        begin_number(out, scalars[field->scalar], is_aligned);
        fputc('}', out);
    }
    fputs("}}", out);
}

static void print_structure(FILE *out, const char *name, const struct spur_site_field *fields,
                            size_t count, bool is_aligned)
{
    fprintf(out, ",\n \"%s-field-class\":" STRUCTURE, name);
    for (size_t i = 0; i < count; i++) {
        if (i)
            fputc(',', out);
        print_field(out, &fields[i], is_aligned);
    }
    fputs("]}", out);
}

static void print_class(FILE *out, const struct settings *settings, uint32_t id,
                        const struct class_description *class)
{
    fprintf(out, FRAGMENT "\"event-record-class\",\"id\":%" PRIu32 ",\"name\":", id);
    spur_metadata_quote(out, class->name, strlen(class->name));
    fprintf(out, ",\"attributes\":{\"babeltrace.org,2020\":{\"log-level\":\"%s\"}",
            spur_ctf2_level_names[class_ctf_level(class)]);
    struct metadata_annotations annotations;
    size_t entry_count = spur_metadata_list_annotations(class, &annotations);
    if (entry_count) {
        fputs(",\n \"spur,2026\":{\"version\":1,", out);
        print_entries(out, annotations.entries, entry_count);
        fputc('}', out);
    }
    fputc('}', out);
    struct spur_site_field contexts[CONTEXT_COUNT + 2];
    size_t context_count = spur_metadata_list_contexts(settings, class, contexts);
    if (context_count)
        print_structure(out, "specific-context", contexts, context_count, settings->is_aligned);
    print_structure(out, "payload", class->fields, class->field_count, settings->is_aligned);
    fputs("}\n", out);
}

const struct metadata_dialect spur_metadata_ctf2 = {MANIFEST_IN_CTF2, print_trace, print_class};
