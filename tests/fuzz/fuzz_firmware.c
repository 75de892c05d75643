/* An ELF file or the descriptions from one, and perhaps after the separator an image of its RAM. */
#include <string.h>

#include "formats/ctf/metadata/metadata.h"
#include "harness.h"
#include "record/ram_image.h"

static const char separator[] = "\n-- next file --\n";

PRINTF_LIKE(1, 2) static void check_line(const char *format, ...)
{
    struct spur_error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, SPUR_EINVALID, format, arguments);
    va_end(arguments);
    harness_check_line(line.message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = memmem(data, size, separator, strlen(separator));
    struct spur_error error = {0};
    if (!end) {
        struct notices warnings = {0};
        struct ctf_schema *schema = ctf_metadata_parse("firmware", data, size, &warnings, &error);
        if (!schema)
            harness_check_line(error.message);
        ctf_schema_free(schema);
        notices_free(&warnings);
        return 0;
    }
    const uint8_t *image = end + strlen(separator);
    harness_write("firmware", data, end - data);
    harness_write("ram", image, data + size - image);
    if (!ram_image_recover("ram", "firmware", "trace", false, check_line, &error))
        harness_check_line(error.message);
    directory_remove("trace");
    return 0;
}
