#include "tracer/metadata/manifest.h"

#include <inttypes.h>
#include <string.h>

const char *const spur_stand_in_names[STAND_IN_KINDS] = {"events", "packets", "missing"};

static void begin_record(const struct manifest_printer *printer, const char *kind)
{
    uint64_t number = printer->offset_bytes + (uint64_t)ftell(printer->out);
    if (printer->syntax == MANIFEST_IN_TSDL)
        fputs("/* ", printer->out);
    else if (printer->syntax == MANIFEST_IN_CTF2)
        fprintf(printer->out,
                "\x1e{\"type\":\"field-class-alias\",\"name\":\"spur-%s-%" PRIu64
                "\",\"field-class\":{\"type\":\"null-terminated-string\"},\"attributes\":{",
                kind, number);
    else
        fprintf(printer->out,
                ",{\"fragment\":\"field-type-alias\",\"name\":\"spur-%s-%" PRIu64
                "\",\"field-type\":{\"field-type\":\"null\"},\"user-attrs\":{",
                kind, number);
    fprintf(printer->out, MANIFEST_KEY MANIFEST_START "\"%s\"", kind);
}

static void end_record(const struct manifest_printer *printer)
{
    fputs(printer->syntax == MANIFEST_IN_TSDL ? "} */\n" : "}}}\n", printer->out);
}

/* A path need not be UTF-8, which JSON must be, so only ASCII is kept. */
static void print_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (strchr("\"\\*}", *at))
            fprintf(out, "\\u%04x", *at);
        else
            fputc(*at < ' ' || *at > '~' ? '?' : *at, out);
    }
    fputc('"', out);
}

void spur_manifest_print_checksums(struct manifest_printer *printer, unsigned at_bytes)
{
    begin_record(printer, "checksums");
    fprintf(printer->out, ",\"at\":%u", at_bytes);
    end_record(printer);
}

void spur_manifest_print_processes(struct manifest_printer *printer, unsigned at_bytes)
{
    begin_record(printer, "processes");
    fprintf(printer->out, ",\"at\":%u", at_bytes);
    end_record(printer);
}

void spur_manifest_print_open(struct manifest_printer *printer)
{
    begin_record(printer, "open");
    end_record(printer);
}

void spur_manifest_print_snapshot(struct manifest_printer *printer, const char *name,
                                  const char *uuid)
{
    begin_record(printer, "snapshot");
    fprintf(printer->out, ",\"name\":\"%s\",\"uuid\":\"%s\"", name, uuid);
    end_record(printer);
}

void spur_manifest_print_missing(struct manifest_printer *printer, const char *reason)
{
    begin_record(printer, "missing");
    fputs(",\"reason\":", printer->out);
    print_string(printer->out, reason);
    end_record(printer);
}

static void begin_item(struct manifest_printer *printer)
{
    fputs(printer->has_item ? ",[" : "[", printer->out);
    printer->has_item = true;
}

void spur_manifest_begin_closed(struct manifest_printer *printer)
{
    begin_record(printer, "closed");
    fputs(",\"files\":[", printer->out);
}

void spur_manifest_print_file(struct manifest_printer *printer, const struct manifest_file *file)
{
    FILE *out = printer->out;
    begin_item(printer);
    print_string(out, file->name);
    fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, file->stream_id, file->packet_count,
            file->size_bytes);
    for (size_t i = 0; i < file->stand_in_count; i++)
        fprintf(out, ",[%" PRIu64 ",\"%s\"]", file->stand_ins[i].sequence_number,
                spur_stand_in_names[file->stand_ins[i].kind]);
    fputc(']', out);
}

void spur_manifest_begin_threads(struct manifest_printer *printer)
{
    begin_record(printer, "threads");
    fputs(",\"threads\":[", printer->out);
}

void spur_manifest_print_thread(struct manifest_printer *printer,
                                const struct manifest_thread *thread)
{
    begin_item(printer);
    fprintf(printer->out, "%" PRIu32 ",%" PRIu32 ",%" PRId64 ",\"", thread->process_instance,
            thread->thread_id, thread->since_ns);
    for (const unsigned char *at = (const unsigned char *)thread->name; *at; at++) {
        if (*at < ' ' || *at > '~' || strchr("\"\\*}%", *at))
            fprintf(printer->out, "%%%02X", *at);
        else
            fputc(*at, printer->out);
    }
    fputs("\"]", printer->out);
}

void spur_manifest_end_list(struct manifest_printer *printer)
{
    printer->has_item = false;
    fputc(']', printer->out);
    end_record(printer);
}
