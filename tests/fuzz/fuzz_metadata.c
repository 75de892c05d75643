/* The four dialects of CTF metadata, as text or in packets; their manifests and their plans. */
#include "formats/ctf/decoder/program.h"
#include "formats/ctf/metadata/manifest_parser.h"
#include "formats/ctf/metadata/salvage.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct notices warnings = {0};
    struct spur_error error = {0};
    struct ctf_schema *schema = ctf_metadata_parse("metadata", data, size, &warnings, &error);
    require(schema || (error.code && error.code != SPUR_ENOMEM));
    schema = schema ? schema : ctf_metadata_salvage("metadata", data, size, &error);
    harness_check_line(error.message);
    struct arena arena = {0};
    require(!schema || program_compile(schema, &(struct trace){0}, &arena, &(struct program){0}));
    struct manifest manifest;
    if (schema &&
        !manifest_parse(&manifest, "metadata", schema->text, schema->text_size, &arena, &error))
        harness_check_line(error.message);
    struct buffer stripped = {0};
    if (schema)
        manifest_strip(schema->text, schema->text_size, &stripped);
    buffer_free(&stripped);
    arena_free(&arena);
    ctf_schema_free(schema);
    notices_free(&warnings);
    return 0;
}
