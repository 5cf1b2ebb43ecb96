# Symbols as hand-written assembly has them.
        .text
        .globl sized, unsized, bare_label

        .type sized, @function
sized:  .fill 8, 1, 0x90
loop_label:
        .fill 8, 1, 0x90
        .type nested, @function
nested: .fill 4, 1, 0x90
        .size nested, 4
        .fill 4, 1, 0x90
        .size sized, 24
        .fill 8, 1, 0xcc

        .type unsized, @function
unsized:
        .cfi_startproc
        .fill 16, 1, 0x90
        .cfi_endproc
        # A function that has lost its symbol.
        .cfi_startproc
        .fill 16, 1, 0x90
        .cfi_endproc

bare_label:
        .fill 16, 1, 0x90

        .section .note.GNU-stack, "", @progbits
