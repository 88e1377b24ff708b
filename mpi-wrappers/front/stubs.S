/* The entry points. Each jumps to its target with the arguments and the return address untouched,
 * and with its own index in a scratch register. */

    .hidden entry_targets, entry_definitions, entry_route, shim_call, shim_plain_call
    .text

.macro begin_function name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
.endm

#if defined(__x86_64__)

.macro load_index index
    movl $\index, %r11d
.endm

.macro jump_through table, index
    jmp *\table + 8 * \index(%rip)
.endm

.macro jump_to label
    jmp \label
.endm

.macro find_thread_state
    movq sysprof_mpi_this_thread@gottpoff(%rip), %r10
.endm

.macro jump_unless_note value, label
    cmpl $\value, %fs:(%r10)
    jne \label
.endm

/* MPI_Pcontrol takes any arguments, so every register that may hold one is saved. */
    begin_function route_and_jump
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
    movq 200(%rsp), %rsi
    call entry_route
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
    begin_function shim_entry
    find_thread_state
    movl %r11d, %fs:4(%r10)
    jmp shim_call

    begin_function shim_proven_entry
    find_thread_state
    movl %r11d, %fs:4(%r10)
    cmpl $0, %fs:(%r10)
    je shim_plain_call
    jmp shim_call

#elif defined(__aarch64__)

.macro load_index index
    mov w17, \index
.endm

.macro jump_through table, index
    adrp x16, \table + 8 * \index
    add x16, x16, :lo12:\table + 8 * \index
    ldar x16, [x16]
    br x16
.endm

.macro jump_to label
    b \label
.endm

.macro find_thread_state
    mrs x9, tpidr_el0
    adrp x16, :gottprel:sysprof_mpi_this_thread
    ldr x16, [x16, :gottprel_lo12:sysprof_mpi_this_thread]
    add x16, x16, x9
.endm

.macro jump_unless_note value, label
    ldr w9, [x16]
    cmp w9, \value
    b.ne \label
.endm

    begin_function route_and_jump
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
    mov x1, x30
    bl entry_route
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
    begin_function shim_entry
    find_thread_state
    str w17, [x16, 4]
    b shim_call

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

.macro begin_stub index
    .p2align 4
.Lstub_\index:
    .pushsection .rodata.entry_stub_offsets, "a", %progbits
    .long .Lstub_\index - entry_stubs
    .popsection
    load_index \index
.endm

.macro stub index
    begin_stub \index
    jump_through entry_targets, \index
.endm

/* PMPI_X under a note that names X is the application's call, on its way from Fortran. Under any
 * other note it is part of something else. With none, that depends on the caller. */
.macro c_profiling_stub index, family
    begin_stub \index
    find_thread_state
    jump_unless_note \family, 1f
    jump_through entry_targets, \index
1:  jump_unless_note 0, 2f
    jump_to route_and_jump
2:  jump_through entry_definitions, \index
.endm

.macro fortran_profiling_stub index
    begin_stub \index
    find_thread_state
    jump_unless_note 0, 1f
    jump_through entry_targets, \index
1:  jump_through entry_definitions, \index
.endm

    .pushsection .rodata.entry_stub_offsets, "a", %progbits
    .p2align 2
    .globl entry_stub_offsets
    .hidden entry_stub_offsets
entry_stub_offsets:
    .popsection

    begin_function entry_stubs
#include "generated/stubs.inc"
    .size entry_stubs, . - entry_stubs
    .cfi_endproc

    .section .note.GNU-stack, "", %progbits
