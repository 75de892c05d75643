/* Which of a kernel's fields reach a payload. The kernel of tests/kernel follows no pointers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "record/kernel/format.h"

/* cmocka has a macro of the same name. */
#undef fail
#include <cmocka.h>

/* Converts a record whose one dynamic field holds "secret", and tells whether that is still there.
 */
static bool keeps(const char *event, const char *field, bool keeps_data)
{
    char text[1024];
    snprintf(text, sizeof text,
             "name: call\nID: 7\nformat:\n"
             "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
             "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
             "\tfield:__data_loc char[] %s;\toffset:8;\tsize:4;\tsigned:0;\n"
             "\tfield:u32 count;\toffset:12;\tsize:4;\tsigned:0;\n\n"
             "print fmt: \"\"\n",
             field);
    struct {
        uint32_t header[2], location, count;
        char data[8];
    } record = {.location = 7 << 16 | 16, .count = 4111, .data = "secret"};
    struct arena arena = {0};
    struct kernel_format format;
    assert_true(format_parse(&format, event, text, keeps_data, &arena, NULL));
    char payload[256];
    struct field_extent extents[CLASS_MOST_FIELDS];
    size_t size = format_convert(&format, (char *)&record, sizeof record, false, payload, extents);
    assert_in_range(size, sizeof record.count, sizeof payload);
    bool is_kept = memmem(payload, size, "secret", 6);
    assert_int_equal(format.class.field_count, 1 + is_kept);
    assert_string_equal(format.class.fields[is_kept].name, "count");
    assert_memory_equal(payload + extents[is_kept].offset_bytes, &record.count,
                        sizeof record.count);
    arena_free(&arena);
    return is_kept;
}

static void data_is_kept_only_when_asked_for(void **state)
{
    (void)state;
    static const char *const fields[][2] = {
        {"syscalls:sys_enter_write", "__buf_val"},
        {"syscalls:sys_enter_mq_timedsend", "__u_msg_ptr_val"},
        {"syscalls:sys_enter_shmdt", "__shmaddr_val"},
        {"syscalls:sys_enter_listxattr", "__list_val"},
        {"syscalls:sys_enter_of_a_later_kernel", "__payload_val"},
        {"i2c:i2c_write", "buf"},
        {"spi:spi_transfer_start", "tx_buf"},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        assert_false(keeps(fields[i][0], fields[i][1], false));
        assert_true(keeps(fields[i][0], fields[i][1], true));
    }
}

static void names_are_always_kept(void **state)
{
    (void)state;
    assert_true(keeps("syscalls:sys_enter_openat", "__filename_val", false));
    assert_true(keeps("syscalls:sys_enter_setxattr", "__name_val", false));
    assert_true(keeps("sched:sched_process_exec", "filename", false));
    assert_true(keeps("i2c:i2c_write", "adapter", false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_is_kept_only_when_asked_for),
        cmocka_unit_test(names_are_always_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
