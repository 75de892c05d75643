/* spur convert: writes traces in any format. */
#include "base/directory.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "tracer/linux/address.h"

enum {
    OPTION_OUTPUT = FIRST_COMMAND_OPTION,
    OPTION_TO,
    OPTION_FORCE,
    OPTION_COMPRESS,
    OPTION_CHECKSUM,
    OPTION_NO_ENCRYPT,
    OPTION_TIME_FORMAT,
    OPTION_LOSSES,
};

static const char *const compressions[] = {COMPRESSION_NAMES};
static const char *const checksums[] = {CHECKSUM_NAMES};

static const struct option convert_options[] = {
    {OPTION_OUTPUT, "output", 'o', "OUT",
     "the file or directory to write; - is standard output. Heph can go to a URL"},
    {OPTION_TO, "to", 0, "FORMAT", "the default follows OUT's extension, and is ctf1 with none",
     .format_uses = FORMAT_STORE | FORMAT_PRINT},
    {OPTION_FORCE, "force", 0, NULL, "replace OUT if it exists"},
    {OPTION_COMPRESS, "compress", 0, "SCHEME", "CTF: compress each packet: bzip2, gzip, xz or zstd",
     compressions},
    {OPTION_CHECKSUM, "checksum", 0, "SCHEME",
     "CTF: give each packet a checksum: md5, sha1 or crc32", checksums},
    {OPTION_NO_ENCRYPT, "no-encrypt", 0, NULL,
     "CTF: use --key-file only to read; by default it encrypts OUT too"},
    {OPTION_TIME_FORMAT, "time-format", 0, "FORM", "jsonl, csv: ns (the default) or iso",
     time_format_choices},
    {OPTION_LOSSES, "losses", 0, NULL,
     "csv: write losses as rows too; other formats always have them"},
    {0},
};

static const struct format *format_by_extension(const char *path)
{
    const struct format *format = format_for_path(path);
    if (!format && (strchr(path_name(path), '.') || strcmp(path, "-") == 0))
        usage_error("the name %s does not tell the format; choose one with --to", path);
    return format ? format : format_named("ctf1");
}

static int run_convert(struct arguments *arguments)
{
    struct reading reading = {0};
    struct output_choice choice = {0};
    bool encrypts = true;
    outputs_prepare(&reading);
    for (int id; (id = reading_next_option(&reading, arguments)) != ARGUMENTS_END;) {
        if (id == OPTION_OUTPUT)
            choice.path = arguments_output_path(arguments);
        else if (id == OPTION_TO)
            choice.format = arguments_format(arguments);
        else if (id == OPTION_COMPRESS)
            choice.seal.compression = (uint8_t)arguments_choice(arguments);
        else if (id == OPTION_CHECKSUM)
            choice.seal.checksum = (uint8_t)arguments_choice(arguments);
        else if (id == OPTION_TIME_FORMAT)
            choice.iso_times = arguments_choice(arguments);
        choice.force |= id == OPTION_FORCE;
        reading.print.losses |= id == OPTION_LOSSES;
        encrypts &= id != OPTION_NO_ENCRYPT;
    }
    if (!choice.path || !choice.path[0])
        usage_error("name the output with -o; see spur convert --help");
    bool is_url = spur_address_is_url(choice.path);
    if (!choice.format)
        choice.format = is_url ? format_named("heph") : format_by_extension(choice.path);
    if (is_url && !(choice.format->sink && choice.format->sink->can_send))
        usage_error("only heph can be sent to a URL, not %s", choice.format->name);
    if (is_url && reading.key_path && encrypts)
        usage_error("Heph's packets are sent with no encryption; add --no-encrypt to accept that");
    /* What Spur can read back must not pass for complete. */
    reading.print.losses |= reading.print.is_for_reading_back = choice.format->source != NULL;
    bool takes_seals = choice.format->sink && choice.format->sink->takes_seals;
    if (!takes_seals && (choice.seal.compression || choice.seal.checksum))
        usage_error("--compress and --checksum are for CTF, not for %s", choice.format->name);
    choice.seal.key_path = takes_seals && encrypts ? reading.key_path : NULL;
    return outputs_write(&reading, &choice);
}

const struct command convert_command = {
    .name = "convert",
    .summary = "Write traces in another format, whole or in part",
    .usage = "[OPTION]... INPUT... -o OUT",
    .description = "Keeps all that the target can hold, and names the rest once, in a warning. OUT "
                   "appears only when it is complete. A damaged input gives a clean trace, with "
                   "its gaps recorded as losses.",
    .page = "converting",
    .example = "spur convert trace --begin +2s --end +3s -o second --to ctf2",
    .options = {convert_options, selection_options, clock_options},
    .run = run_convert,
};
