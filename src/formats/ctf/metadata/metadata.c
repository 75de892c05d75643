#include "formats/ctf/metadata/metadata.h"

#include "formats/ctf/metadata/amend.h"
#include "formats/ctf/metadata/dialects.h"
#include "formats/ctf/metadata/manifest_parser.h"

static bool parse_text(struct builder *builder, const struct buffer *text)
{
    struct ctf_schema *schema = builder->schema;
    /* Text that was dumped from a C string or a fixed buffer ends with zeros. */
    schema->text_size = text->size;
    while (schema->text_size && text->data[schema->text_size - 1] == '\0')
        schema->text_size--;
    schema->text = builder_string(builder, text->data, schema->text_size);
    if (!schema->text)
        return false;

    uint32_t first = (uint32_t)strspn(schema->text, METADATA_BLANKS);
    if (first == schema->text_size)
        return reject(builder, 0, "the metadata is empty");
    if (schema->text[first] == '{')
        return reject(builder, first,
                      "the JSON lacks its record separator; put byte 0x1E before each fragment");
    if (schema->text[first] == CTF2_RECORD_SEPARATOR)
        return ctf2_parse(builder);
    if (schema->text[first] == '[')
        return proposal_parse(builder);
    uint64_t word_bits;
    return ctf16_recognise(schema->text, schema->text_size, &word_bits)
               ? ctf16_parse(builder, word_bits)
               : tsdl_parse(builder);
}

struct ctf_schema *ctf_metadata_parse(const char *path, const void *data, size_t size,
                                      struct notices *warnings, struct spur_error *error)
{
    return ctf_metadata_try(path, data, size, warnings, error, &(uint32_t){0});
}

struct ctf_schema *ctf_metadata_try(const char *path, const void *data, size_t size,
                                    struct notices *warnings, struct spur_error *error,
                                    uint32_t *fault_at)
{
    struct builder builder = {.path = path, .warnings = warnings, .error = error};
    struct buffer text = {0};
    builder.schema = builder_checked(&builder, calloc(1, sizeof *builder.schema));
    bool parsed = builder.schema && ctf_metadata_unwrap(path, data, size, &text, warnings, error) &&
                  parse_text(&builder, &text);
    buffer_free(&text);
    *fault_at = builder.fault_at;
    builder_free(&builder);
    if (parsed) {
        schema_find_named_fields(builder.schema);
        builder.schema->crcs_at =
            manifest_find_crcs(builder.schema->text, builder.schema->text_size);
        builder.schema->process_at =
            manifest_find_process(builder.schema->text, builder.schema->text_size);
        return builder.schema;
    }
    ctf_schema_free(builder.schema);
    return NULL;
}

void ctf_schema_free(struct ctf_schema *schema)
{
    if (schema)
        arena_free(&schema->arena);
    free(schema);
}
