#include "tracer/metadata/tsdl.h"

#include <inttypes.h>
#include <string.h>

#include "tracer/core/packet.h"
#include "tracer/metadata/crc32c.h"

static const struct {
    const char *name;
    const char *type;
    const char *attributes;
} scalars[] = {
    [SPUR_SCALAR_U8] = {"u8", "integer", "size = 8;"},
    [SPUR_SCALAR_U16] = {"u16", "integer", "size = 16;"},
    [SPUR_SCALAR_U32] = {"u32", "integer", "size = 32;"},
    [SPUR_SCALAR_U64] = {"u64", "integer", "size = 64;"},
    [SPUR_SCALAR_I8] = {"i8", "integer", "size = 8; signed = true;"},
    [SPUR_SCALAR_I16] = {"i16", "integer", "size = 16; signed = true;"},
    [SPUR_SCALAR_I32] = {"i32", "integer", "size = 32; signed = true;"},
    [SPUR_SCALAR_I64] = {"i64", "integer", "size = 64; signed = true;"},
    [SPUR_SCALAR_X8] = {"x8", "integer", "size = 8; base = 16;"},
    [SPUR_SCALAR_X16] = {"x16", "integer", "size = 16; base = 16;"},
    [SPUR_SCALAR_X32] = {"x32", "integer", "size = 32; base = 16;"},
    [SPUR_SCALAR_X64] = {"x64", "integer", "size = 64; base = 16;"},
    [SPUR_SCALAR_F32] = {"f32", "floating_point", "exp_dig = 8; mant_dig = 24;"},
    [SPUR_SCALAR_F64] = {"f64", "floating_point", "exp_dig = 11; mant_dig = 53;"},
    [SPUR_SCALAR_BOOL] = {"boolean", "integer", "size = 8;"},
};

static void print_stream(FILE *out, const struct tsdl_trace *trace)
{
    fprintf(out,
            "typealias integer { size = 64; map = clock.monotonic.value; } := time64;\n"
            "typealias integer { size = %d; map = clock.monotonic.value; } := short_time;\n\n"
            "stream {\n"
            "    id = 0;\n"
            "    packet.context := struct {\n"
            "        time64 timestamp_begin;\n"
            "        time64 timestamp_end;\n"
            "        u64 content_size;\n"
            "        u64 packet_size;\n"
            "        u64 packet_seq_num;\n"
            "        u64 events_discarded;\n"
            "        i32 cpu_id;\n"
            "        i32 vpid;\n"
            "%s"
            "    }%s;\n"
            "    event.header := struct {\n"
            "        enum : integer { size = %d; } { compact = 0 ... %d, extended = %d } id;\n"
            "        variant <id> {\n"
            "            struct { short_time timestamp; } compact;\n"
            "            struct { time64 timestamp; integer { size = %d; } id; } extended;\n"
            "        } v;\n"
            "    } align(%d);\n"
            "    event.context := struct { integer { size = %d; } vtid; };\n"
            "};\n",
            EVENT_TIME_BITS, trace->is_compressed ? "        u64 " COMPRESSION_MEMBER ";\n" : "",
            trace->is_recorded ? " align(64)" : "", EVENT_ID_BITS, EVENT_ESCAPE_ID - 1,
            EVENT_ESCAPE_ID, EVENT_WIDE_ID_BITS, trace->is_aligned ? 64 : 8, EVENT_THREAD_BITS);
}

static void print_clock(FILE *out, const struct tsdl_trace *trace)
{
    fputs("clock {\n    name = monotonic;\n", out);
    if (trace->clock_uuid)
        fprintf(out, "    uuid = \"%s\";\n", trace->clock_uuid);
    fprintf(out, "    freq = %" PRIu64 ";\n", trace->clock_hz);
    if (trace->clock_uuid)
        fprintf(out,
                "    offset_s = %" PRId64 ";\n"
                "    offset = %" PRIu32 ";\n"
                "    absolute = true;\n",
                trace->epoch_offset_s, trace->epoch_offset_ticks);
    fputs("};\n\n", out);
}

void spur_tsdl_print_trace(FILE *out, const struct tsdl_trace *trace)
{
    fputs("/* CTF 1.8 */\n\n", out);
    for (size_t i = 0; i < sizeof scalars / sizeof *scalars; i++)
        fprintf(out, "typealias %s { %s align = %zu; } := %s;\n", scalars[i].type,
                scalars[i].attributes, trace->is_aligned ? 8 * scalar_bytes(i) : 8,
                scalars[i].name);
    fputs("typealias integer { size = 8; encoding = UTF8; } := utf8;\n\n"
          "trace {\n"
          "    major = 1;\n"
          "    minor = 8;\n",
          out);
    if (trace->uuid)
        fprintf(out, "    uuid = \"%s\";\n", trace->uuid);
    fprintf(out,
            "    byte_order = %s;\n"
            "    packet.header := struct {\n"
            "        x32 magic;\n"
            "        u8 uuid[16];\n"
            "        u32 stream_id;\n",
            trace->is_big_endian ? "be" : "le");
    if (trace->is_recorded)
        fprintf(out, "        integer { size = 32; align = %d; } stream_instance_id;\n",
                RECORDED_INSTANCE_ALIGN_BITS);
    else
        fputs("        u64 stream_instance_id;\n", out);
    fputs("    };\n"
          "};\n\n"
          "env {\n",
          out);
    const struct metadata_entry *entries = trace->environment;
    for (size_t i = 0; i < trace->environment_count; i++) {
        fprintf(out, "    %s = ", entries[i].key);
        if (entries[i].text)
            spur_metadata_quote(out, entries[i].text, strlen(entries[i].text));
        else
            fprintf(out, "%" PRId64, entries[i].number);
        fputs(";\n", out);
    }
    fputs("};\n\n", out);
    print_clock(out, trace);
    print_stream(out, trace);
}

static bool is_alphanumeric(unsigned char character)
{
    return ((character | ' ') >= 'a' && (character | ' ') <= 'z') ||
           (character >= '0' && character <= '9');
}

/*
 * Readers drop one leading underscore, which keeps a name from being a keyword. TSDL has no way to
 * spell "$" or what is not ASCII, so such bytes are written in hexadecimal.
 */
static void print_name(FILE *out, const char *prefix, const char *name, const char *suffix)
{
    fprintf(out, "_%s", prefix);
    for (const unsigned char *next = (const unsigned char *)name; *next; next++) {
        if (is_alphanumeric(*next) || *next == '_')
            fputc(*next, out);
        else
            fprintf(out, "x%02x", *next);
    }
    fputs(suffix, out);
}

static void print_type(FILE *out, const struct spur_site_field *field)
{
    if (field->shape != SPUR_SHAPE_ENUM) {
        fputs(field->shape == SPUR_SHAPE_STRING ? "string"
              : field->shape == SPUR_SHAPE_TEXT ? "utf8"
                                                : scalars[field->scalar].name,
              out);
        return;
    }
    fprintf(out, "enum : %s {", scalars[field->scalar].name);
    for (struct site_label label = {0}; spur_metadata_next_label(field, &label);) {
        fputs(label.taken > 1 ? ", " : " ", out);
        spur_metadata_quote(out, label.name, label.name_bytes);
        fputs(" = ", out);
        spur_metadata_print_label_end(out, field, label.low);
        if (label.high != label.low) {
            fputs(" ... ", out);
            spur_metadata_print_label_end(out, field, label.high);
        }
    }
    fputs(" }", out);
}

static void print_field(FILE *out, const struct spur_site_field *field)
{
    bool is_counted = field_is_counted(field);
    fputs("        ", out);
    if (is_counted) {
        fputs("u32 ", out);
        print_name(out, "_", field->name, "_length; ");
    }
    print_type(out, field);
    fputc(' ', out);
    print_name(out, "", field->name, is_counted ? "[" : "");
    if (is_counted)
        print_name(out, "_", field->name, "_length]");
    if (field->shape == SPUR_SHAPE_ARRAY)
        fprintf(out, "[%" PRIu32 "]", field->count);
    fputs(";\n", out);
}

static void print_structure(FILE *out, const char *name, const struct spur_site_field *fields,
                            size_t count)
{
    fprintf(out, "    %s := struct {\n", name);
    for (size_t i = 0; i < count; i++)
        print_field(out, &fields[i]);
    fputs("    };\n", out);
}

static void print_annotations(FILE *out, const struct class_description *class)
{
    struct metadata_annotations annotations;
    const struct metadata_entry *entries = annotations.entries;
    size_t count = spur_metadata_list_annotations(class, &annotations);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%s=", i ? "&" : "    model.emf.uri = \"spur:1?", entries[i].key);
        if (!entries[i].text)
            fprintf(out, "%" PRId64, entries[i].number);
        for (const char *at = entries[i].text; at && *at; at++)
            fprintf(out, is_alphanumeric(*at) || strchr("-._~/:", *at) ? "%c" : "%%%02X",
                    (unsigned char)*at);
    }
    if (count)
        fputs("\";\n", out);
}

void spur_tsdl_print_class(FILE *out, uint32_t id, const struct class_description *class,
                           const struct spur_site_field *contexts, size_t context_count)
{
    fputs("\nevent {\n    name = ", out);
    spur_metadata_quote(out, class->name, strlen(class->name));
    fprintf(out,
            ";\n"
            "    id = %" PRIu32 ";\n"
            "    stream_id = 0;\n"
            "    loglevel = %d;\n",
            id, class_ctf_level(class));
    print_annotations(out, class);
    if (context_count)
        print_structure(out, "context", contexts, context_count);
    print_structure(out, "fields", class->fields, class->field_count);
    fputs("};\n", out);
}
