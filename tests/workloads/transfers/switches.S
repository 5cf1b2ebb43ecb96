/* The ways in which fiber libraries switch stacks and start a fiber, for fibers.c. With -DTABLES,
 * each function has the one row that .cfi_startproc gives it, which is wrong after its first push. */
#ifdef __x86_64__
#define WORD 8
#define SP %rsp
#define BP %rbp
#define BX %rbx
#define AX %rax
#define FIRST %rdi
#define SECOND %rsi
#define THIRD %rdx
#define SAVED %rbx, %rbp, %r12, %r13, %r14, %r15
#define SAVED_IN_REVERSE %r15, %r14, %r13, %r12, %rbp, %rbx
#define DWARF_BP 6
#else
#define WORD 4
#define SP %esp
#define BP %ebp
#define BX %ebx
#define AX %eax
#define FIRST %eax
#define SECOND %ecx
#define THIRD %edx
#define SAVED %ebx, %ebp, %esi, %edi
#define SAVED_IN_REVERSE %edi, %esi, %ebp, %ebx
#define DWARF_BP 5
#endif

        .macro begin name
        .globl \name
        .type \name, @function
\name:
        .endm

        .macro function name
        begin \name
#ifdef TABLES
        .cfi_startproc
#endif
        .endm

        .macro end name
#ifdef TABLES
        .cfi_endproc
#endif
        .size \name, . - \name
        .endm

        .macro take_arguments
#ifndef __x86_64__
        mov 4(SP), FIRST
        mov 8(SP), SECOND
        mov 12(SP), THIRD
#endif
        .endm

        .macro exchange_stacks
        take_arguments
        .irp register, SAVED_IN_REVERSE
        push \register
        .endr
        mov SP, (FIRST)
        mov (SECOND), SECOND
        mov SECOND, SP
        .irp register, SAVED
        pop \register
        .endr
        .endm

        .text

/* It ends with a call that never returns, and so seems to run on into the next function. */
        begin failing_function
        .cfi_startproc
        push BX
        .cfi_adjust_cfa_offset WORD
        call *BX
        .cfi_endproc
        .size failing_function, . - failing_function

/* Keeps the registers on the stack, as Ruby does. */
        function returning_switch
        exchange_stacks
        ret
        end returning_switch

/* The same, but ends with a jump, as Boost.Context does. */
        function jumping_switch
        exchange_stacks
        pop THIRD
        jmp *THIRD
        end jumping_switch

/* Keeps them in the context, and loads them before the stack pointer, as libco does. */
        function storing_switch
        take_arguments
        mov SP, (FIRST)
        .set slot, WORD
        .irp register, SAVED
        mov \register, slot(FIRST)
        mov slot(SECOND), \register
        .set slot, slot + WORD
        .endr
        mov (SECOND), SP
        ret
        end storing_switch

/* Saves a context and calls the function on the new stack, as MariaDB's connector does. */
        begin launch_on_stack
        .cfi_startproc
        take_arguments
        push BP
        .cfi_adjust_cfa_offset WORD
        .cfi_rel_offset BP, 0
        mov SP, BP
        .cfi_def_cfa_register BP
        push BX
        .cfi_offset BX, -3 * WORD
        call 2f
3:      mov SP, (THIRD)
        mov THIRD, BX
        mov SECOND, SP
        call *FIRST
        jmp *WORD(BX)
1:      mov (BX), SP
        pop BX
        pop BP
        .cfi_def_cfa SP, WORD
        ret
        .cfi_endproc
        .size launch_on_stack, . - launch_on_stack
/* Notes where launch_on_stack goes on, without an absolute address. */
2:      .cfi_startproc
        mov (SP), BX
        add $1b - 3b, BX
        mov BX, WORD(THIRD)
        ret
        .cfi_endproc

/* Borrows the stack for one call, as libraries do that grow a deep recursion's stack. */
        begin call_on_stack
        .cfi_startproc
        take_arguments
        push BP
        .cfi_adjust_cfa_offset WORD
        .cfi_rel_offset BP, 0
        mov SP, BP
        .cfi_def_cfa_register BP
        mov SECOND, SP
        call *FIRST
        mov BP, SP
        pop BP
        .cfi_def_cfa SP, WORD
        ret
        .cfi_endproc
        .size call_on_stack, . - call_on_stack

        function calling_base
        call *BX
        ud2
        end calling_base

/* CFA = *BP + 2 words, on the stack of the thread that resumed the fiber, as in Wasmtime. */
        begin linked_base
        .cfi_startproc
        .cfi_escape 0x0f, 5, 0x70 + DWARF_BP, 0, 0x06, 0x23, 2 * WORD
        call *BX
        ud2
        .cfi_endproc
        .size linked_base, . - linked_base

        begin aborting_function
        .cfi_startproc
        push BX
        .cfi_adjust_cfa_offset WORD
        call abort@PLT
        .cfi_endproc
        .size aborting_function, . - aborting_function

/* Its address is also that to which the call above would return. */
        begin next_function
        .cfi_startproc
        ret
        .cfi_endproc
        .size next_function, . - next_function

/* The same after a call within the binary. As a fiber's function, it is a true outermost frame. */
        begin endless_function
        .cfi_startproc
        sub $16 - WORD, SP
        .cfi_adjust_cfa_offset 16 - WORD
        call endless_body
        .cfi_endproc
        .size endless_function, . - endless_function

        begin adjacent_function
        .cfi_startproc
        ret
        .cfi_endproc
        .size adjacent_function, . - adjacent_function

        function trapping_base
        hlt
        end trapping_base

        .section .note.GNU-stack, "", @progbits
