/* A program of functions whose tables are unusual or wrong, as in hand-written code. */
#ifdef __x86_64__
#define WORD 8
#define SP %rsp
#define BP %rbp
#define AX %rax
#define CX %rcx
#else
#define WORD 4
#define SP %esp
#define BP %ebp
#define AX %eax
#define CX %ecx
#endif

        .macro function name
        .type \name, @function
\name:  .cfi_startproc
        .endm

        .macro end name
        ret
        .cfi_endproc
        .size \name, . - \name
        .endm

        .macro scratch_frame name, callee
        function \name
        mov SP, AX
        .cfi_def_cfa_register AX
        sub $256, SP
        and $-128, SP
        call \callee
        mov AX, SP
        .cfi_def_cfa_register SP
        end \name
        .endm

        .text
        function sparing_callee
        dec CX
        end sparing_callee

/* For a moment, the register points to its own return address. */
        function borrowing_callee
        mov AX, CX
        mov SP, AX
        mov CX, AX
        end borrowing_callee

        scratch_frame spared_frame, sparing_callee
        scratch_frame borrowed_frame, borrowing_callee

/* It pushes main's return address, and its table does not say so. */
        function unlisted_push
        push WORD(BP)
        push WORD(BP)
        push WORD(BP)
        call sparing_callee
        add $3 * WORD, SP
        end unlisted_push

/* It keeps its caller's frame pointer in another register, and its table does not say so. */
        function unlisted_save
        mov BP, CX
        lea -2 * WORD(SP), BP
        nop
        mov CX, BP
        end unlisted_save

/* Its table counts one pop too many, as that of glibc's memcpy for SSSE3 does on i386. */
        function short_frame
        .cfi_adjust_cfa_offset -WORD
        end short_frame

        .globl main
        function main
        push BP
        .cfi_adjust_cfa_offset WORD
        .cfi_rel_offset BP, 0
        mov SP, BP
        .cfi_def_cfa_register BP
        and $-16, SP
        call spared_frame
        call borrowed_frame
        call unlisted_push
        call unlisted_save
        call short_frame
        xor AX, AX
        leave
        .cfi_def_cfa SP, WORD
        .cfi_restore BP
        end main

        .section .note.GNU-stack, "", @progbits
