/* The exported MPI entry points. Each jumps to its target with the arguments and the return
 * address untouched, and with its own index in a scratch register. An entry with no target yet
 * goes through entry_bind first. */

    .hidden entry_targets, entry_bind, shim_call, shim_plain_call
    .text

.macro begin_function name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
.endm

#if defined(__x86_64__)

.macro jump_to_target index
.Lentry_\index:
    movl $\index, %r11d
    movq entry_targets + 8 * \index(%rip), %r10
    testq %r10, %r10
    jz bind_and_jump
    jmp *%r10
.endm

/* PMPI_X is the application's call only while the thread's note names X. */
.macro check_note family, wrapped
    movq sysprof_mpi_this_thread@gottpoff(%rip), %r10
    cmpl $\family, %fs:(%r10)
    je .Lentry_\wrapped
.endm

/* A name like mpi_init may belong to some other library's function, so save every argument. */
bind_and_jump:
    .cfi_startproc
    subq $184, %rsp
    .cfi_adjust_cfa_offset 184
    .set offset, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    movq %\register, 128 + offset(%rsp)
    .set offset, offset + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\number, 16 * \number(%rsp)
    .endr
    pushq %r11
    pushq %r11
    .cfi_adjust_cfa_offset 16
    movl %r11d, %edi
    call entry_bind
    movq %rax, %r10
    popq %r11
    popq %r11
    .cfi_adjust_cfa_offset -16
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \number(%rsp), %xmm\number
    .endr
    .set offset, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    movq 128 + offset(%rsp), %\register
    .set offset, offset + 8
    .endr
    addq $184, %rsp
    .cfi_adjust_cfa_offset -184
    jmp *%r10
    .cfi_endproc

    .cfi_startproc
    .hidden shim_entry
    begin_function shim_entry
    movq sysprof_mpi_this_thread@gottpoff(%rip), %r10
    movl %r11d, %fs:4(%r10)
    jmp shim_call

    .hidden shim_proven_entry
    begin_function shim_proven_entry
    movq sysprof_mpi_this_thread@gottpoff(%rip), %r10
    movl %r11d, %fs:4(%r10)
    cmpl $0, %fs:(%r10)
    je shim_plain_call
    jmp shim_call

#elif defined(__aarch64__)

.macro jump_to_target index
.Lentry_\index:
    mov w17, \index
    adrp x16, entry_targets + 8 * \index
    add x16, x16, :lo12:entry_targets + 8 * \index
    ldar x16, [x16]
    cbz x16, bind_and_jump
    br x16
.endm

.macro find_thread_state
    mrs x9, tpidr_el0
    adrp x16, :gottprel:sysprof_mpi_this_thread
    ldr x16, [x16, :gottprel_lo12:sysprof_mpi_this_thread]
    add x16, x16, x9
.endm

.macro check_note family, wrapped
    find_thread_state
    ldr w16, [x16]
    cmp w16, \family
    b.eq .Lentry_\wrapped
.endm

bind_and_jump:
    .cfi_startproc
    stp x29, x30, [sp, -224]!
    .cfi_adjust_cfa_offset 224
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    stp x8, x17, [sp, 80]
    stp q0, q1, [sp, 96]
    stp q2, q3, [sp, 128]
    stp q4, q5, [sp, 160]
    stp q6, q7, [sp, 192]
    mov w0, w17
    bl entry_bind
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp x8, x17, [sp, 80]
    ldp q0, q1, [sp, 96]
    ldp q2, q3, [sp, 128]
    ldp q4, q5, [sp, 160]
    ldp q6, q7, [sp, 192]
    ldp x29, x30, [sp], 224
    .cfi_adjust_cfa_offset -224
    .cfi_restore x29
    .cfi_restore x30
    br x16
    .cfi_endproc

    .cfi_startproc
    .hidden shim_entry
    begin_function shim_entry
    find_thread_state
    str w17, [x16, 4]
    b shim_call

    .hidden shim_proven_entry
    begin_function shim_proven_entry
    find_thread_state
    str w17, [x16, 4]
    ldr w16, [x16]
    cbnz w16, 1f
    b shim_plain_call
1:  b shim_call

#else
#error "sysprof runs on x86-64 and aarch64"
#endif

.macro stub name, index
    begin_function \name
    jump_to_target \index
    .size \name, . - \name
.endm

.macro gated_stub name, index, family, wrapped
    begin_function \name
    check_note \family, \wrapped
    jump_to_target \index
    .size \name, . - \name
.endm

#include "generated/stubs.inc"
    .cfi_endproc

    .section .note.GNU-stack, "", %progbits
