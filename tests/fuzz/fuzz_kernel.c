/* The kernel's records, and expressions on them. An input is an expression, a NUL and a record. */
#include "harness.h"
#include "record/kernel/condition.h"

static const char format_text[] =
    "name: sys_enter_all\n"
    "ID: 7\n"
    "format:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
    "\n"
    "\tfield:char comm[8];\toffset:8;\tsize:8;\tsigned:1;\n"
    "\tfield:s8 debt;\toffset:16;\tsize:1;\tsigned:1;\n"
    "\tfield:__data_loc char[] path;\toffset:20;\tsize:4;\tsigned:1;\n"
    "\tfield:__rel_loc u32[] words;\toffset:24;\tsize:4;\tsigned:0;\n"
    "\tfield:int dfd;\toffset:32;\tsize:8;\tsigned:0;\n"
    "\tfield:s16 pair[2];\toffset:40;\tsize:4;\tsigned:1;\n"
    "\tfield:u8 rest[];\toffset:44;\tsize:0;\tsigned:0;\n"
    "\n"
    "print fmt: \"%s\", __get_str(path)\n";

static void test_condition(const char *text, const struct kernel_format *format,
                           const struct kernel_sample *sample)
{
    struct expression *expression = expression_parse(text, "--where", NULL);
    struct settings settings = spur_settings_default();
    struct kernel_condition condition;
    struct arena arena = {0};
    if (expression && !expression_uses(expression, OWN_TIME) &&
        !expression_uses(expression, OWN_DURATION) && !expression_uses(expression, OWN_STREAM) &&
        !expression_uses(expression, OWN_TRACE) && !expression_uses(expression, OWN_MESSAGE) &&
        condition_bind(&condition, expression, format, &settings, &arena) &&
        condition.kind == CONDITION_TESTED) {
        bool is_whole;
        const char *filter = condition_translate(&condition, &arena, &is_whole);
        bool holds = condition_holds(&condition, sample);
        require(!filter || (*filter && !strchr(filter, '\n')));
        require(filter || !is_whole || holds);
    }
    arena_free(&arena);
    expression_free(expression);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct kernel_format format;
    static struct arena names;
    require(format.number || format_parse(&format, "syscalls:sys_enter_all", format_text,
                                          THIS_MACHINE, true, &names, NULL));
    require(format.class.field_count == 7);
    const char *text = (const char *)data, *end = memchr(text, '\0', size);
    if (!end)
        return 0;
    size_t record_bytes = size - (end + 1 - text);
    char *payload = malloc(format_most_payload_bytes(record_bytes));
    struct field_extent extents[KERNEL_MOST_FIELDS];
    for (int is_aligned = 0; payload && is_aligned <= 1; is_aligned++) {
        size_t payload_bytes =
            format_convert(&format, end + 1, record_bytes, is_aligned, payload, extents);
        if (payload_bytes == SIZE_MAX)
            break;
        for (size_t i = 0; i < format.class.field_count; i++)
            require(extents[i].offset_bytes + extents[i].size_bytes <= payload_bytes);
        test_condition(text, &format, &(struct kernel_sample){1, 42, 0, payload, extents});
    }
    free(payload);
    return 0;
}
