/* Which of a kernel's fields reach a payload. The kernel of tests/kernel follows no pointers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "formats/ftrace/format.h"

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
             "\tfield:__data_loc %s;\toffset:8;\tsize:4;\tsigned:0;\n"
             "\tfield:u32 count;\toffset:12;\tsize:4;\tsigned:0;\n\n"
             "print fmt: \"\"\n",
             field);
    struct {
        uint32_t header[2], location, count;
        char data[8];
    } record = {.location = 8 << 16 | 16, .count = 4111, .data = "secret"};
    struct arena arena = {0};
    struct kernel_format format;
    assert_true(format_parse(&format, event, text, THIS_MACHINE, keeps_data, &arena, NULL));
    char payload[256];
    struct field_extent extents[KERNEL_MOST_FIELDS];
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
        {"syscalls:sys_enter_write", "char[] __buf_val"},
        {"syscalls:sys_enter_mq_timedsend", "char[] __u_msg_ptr_val"},
        {"syscalls:sys_enter_shmdt", "char[] __shmaddr_val"},
        {"syscalls:sys_enter_listxattr", "char[] __list_val"},
        {"syscalls:sys_enter_of_a_later_kernel", "char[] __payload_val"},
        {"i2c:i2c_write", "__u8[] buf"},
        {"spi:spi_transfer_start", "u8[] tx_buf"},
        {"spi:spi_transfer_stop", "u8[] rx_buf"},
        {"spi-mem:spi_mem_start_op", "u8[] data"},
        {"9p:9p_protocol_dump", "unsigned char[] line"},
        {"regmap:regmap_bulk_write", "char[] buf"},
        {"firewire:async_request_inbound", "u32[] data"},
        {"ath10k:ath10k_tx_payload", "u8[] payload"},
        {"cfg80211:rdev_set_pmk", "u8[] pmk"},
        {"driver:of_a_later_kernel", "uint8_t[] anything"},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        assert_false(keeps(fields[i][0], fields[i][1], false));
        assert_true(keeps(fields[i][0], fields[i][1], true));
    }
}

static void names_are_always_kept(void **state)
{
    (void)state;
    assert_true(keeps("syscalls:sys_enter_openat", "char[] __filename_val", false));
    assert_true(keeps("syscalls:sys_enter_setxattr", "char[] __name_val", false));
    assert_true(keeps("sched:sched_process_exec", "char[] filename", false));
    assert_true(keeps("i2c:i2c_write", "char[] adapter", false));
    assert_true(keeps("scsi:scsi_dispatch_cmd_start", "unsigned char[] cmnd", false));
    assert_true(keeps("sunrpc:svc_process", "u8[] addr", false));
    assert_true(keeps("ipi:ipi_raise", "unsigned long[] target_cpus", false));
}

static void fixed_arrays_of_data_are_left_out_too(void **state)
{
    (void)state;
    static const char text[] =
        "name: smbus_write\nID: 7\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
        "\tfield:__u8 len;\toffset:8;\tsize:1;\tsigned:0;\n"
        "\tfield:__u8 buf[32 + 2];\toffset:9;\tsize:34;\tsigned:0;\n\n"
        "print fmt: \"\"\n";
    for (unsigned keeps_data = 0; keeps_data < 2; keeps_data++) {
        struct arena arena = {0};
        struct kernel_format format;
        assert_true(format_parse(&format, "smbus:smbus_write", text, THIS_MACHINE, keeps_data,
                                 &arena, NULL));
        assert_int_equal(format.class.field_count, 1 + keeps_data);
        arena_free(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_is_kept_only_when_asked_for),
        cmocka_unit_test(names_are_always_kept),
        cmocka_unit_test(fixed_arrays_of_data_are_left_out_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
