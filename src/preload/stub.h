/*
 * For functions that return twice, or that ask who called them, so that no frame of ours may lie
 * below them. A stub calls an action with the first two arguments and the caller's stack pointer,
 * and then jumps to the real function. STUB is not defined on other processors.
 */
#ifndef SPUR_PRELOAD_STUB_H
#define SPUR_PRELOAD_STUB_H

#include "preload/preload.h"

/* clang-format off */
#if defined(__x86_64__)
#define STUB_BODY(before)                                                                     \
    "endbr64\n push %rdi\n .cfi_adjust_cfa_offset 8\n push %rsi\n .cfi_adjust_cfa_offset 8\n" \
    "push %rdx\n .cfi_adjust_cfa_offset 8\n lea 32(%rsp), %rdx\n call " before "\n"           \
    "mov (%rsp), %rdx\n mov 8(%rsp), %rsi\n mov 16(%rsp), %rdi\n add $24, %rsp\n"             \
    ".cfi_adjust_cfa_offset -24\n jmp *%rax\n"
#elif defined(__aarch64__)
#define STUB_BODY(before)                                                                     \
    "hint 34\n stp x0, x1, [sp, -32]!\n .cfi_adjust_cfa_offset 32\n stp x30, x2, [sp, 16]\n"  \
    ".cfi_rel_offset x30, 16\n add x2, sp, 32\n bl " before "\n mov x16, x0\n"                \
    "ldp x30, x2, [sp, 16]\n ldp x0, x1, [sp], 32\n .cfi_adjust_cfa_offset -32\n"             \
    ".cfi_restore x30\n br x16\n"
#endif

#ifdef STUB_BODY
#define STUB(name, action)                                                                      \
    void *before_##name(const void *first, int second, uintptr_t stack_pointer);                \
    __attribute__((used)) void *before_##name(const void *first, int second,                    \
                                              uintptr_t stack_pointer)                          \
    {                                                                                           \
        action(first, second, stack_pointer);                                                   \
        return NEXT_AS(void *, #name);                                                          \
    }                                                                                           \
    __asm__(".pushsection .text\n .balign 16\n .globl " #name "\n .type " #name ", %function\n" \
            #name ":\n .cfi_startproc\n" STUB_BODY("before_" #name)                             \
            ".cfi_endproc\n .size " #name ", . - " #name "\n .popsection")
#endif
/* clang-format on */

#endif
