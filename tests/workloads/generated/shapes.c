/* Runs generated code in the shapes that JIT compilers give it, over stale return addresses. It is
 * for x86-64, and must be linked at a fixed address, since the code jumps into the program.
 * Usage: shapes [rewritten] */
#include <sys/mman.h>

#include "../workload.h"

#define CODE 0x200000 /* below the program, so that each jump is forwards */
#define TEXT(value) #value
#define NUMBER(value) TEXT(value)

/* Each routine takes a function to call in RDI. The template is copied to CODE. */
__asm__(
    ".macro leave_to target\n"
    "   .byte 0xe9; .long \\target - (" NUMBER(
        CODE) " + . + 4 - template)\n"
              ".endm\n"
              ".section .rodata\n"
              "template:\n"
              /* As CPython's. */
              "trampoline: sub $8, %rsp; call *%rdi; add $8, %rsp; ret\n"
              /* It writes nothing to its frame, so all the stale return addresses stay. */
              "untouched: sub $0x108, %rsp; nop; call *%rdi; nop; add $0x108, %rsp; ret\n"
              /* As sljit's, it uses RBP as any other register. */
              "saving: push %rbx; push %rbp; push %r12; sub $0x40, %rsp\n"
              "   lea 16(%rsp), %rbp; xor %ebx, %ebx; mov %rdi, %r12\n"
              "   call untouched; call subroutine; mov %r12, %rdi; call trampoline\n"
              "   add $0x40, %rsp; pop %r12; pop %rbp; pop %rbx; ret\n"
              /* As PCRE's, it keeps its return address in its caller's frame. */
              "subroutine: popq 8(%rsp); nop; mov 8(%rsp), %rax; push %rax; ret\n"
              "tail_calling: sub $0x48, %rsp; nop; add $0x48, %rsp; leave_to leaf\n"
              /* The nearest return belongs to the next function. */
              "throwing: sub $0x48, %rsp; mov %rdi, (%rsp); xor %eax, %eax; jnz 1f\n"
              "   call *(%rsp); call *(%rsp); add $0x48, %rsp; ret\n"
              "1: call *%rdi\n"
              "   ret\n"
              /* As V8's: a frame pointer, no alignment, and a callee that drops its arguments. */
              "framed: push %rbp; mov %rsp, %rbp; push %rdi; push %rdi; push %rdi; call dropping\n"
              "   xor %eax, %eax; jnz 1f; call *-8(%rbp); leave; ret\n"
              "1: call *%rdi\n"
              "   pop %rax; ret\n"
              "dropping: push %rbp; mov %rsp, %rbp; mov $2, %ecx; mov %rbp, %rsp; pop %rbp\n"
              "   pop %r10; lea (%rsp,%rcx,8), %rsp; push %r10; ret\n"
              /* As LuaJIT's: the interpreter jumps here, and only it knows how to drop the frame.
               */
              "trace: sub $0x200, %rsp; nop; call *%rdi; push $1; leave_to exit_handler\n"
              "template_end:\n"
              /* interpret(function, trace) calls the function, or jumps to the trace if there is
                 one. */
              ".text\n"
              ".type interpret, @function\n"
              "interpret: .cfi_startproc\n"
              "   push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset rbx, -16\n"
              "   push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -24\n"
              "   sub $0x18, %rsp; .cfi_adjust_cfa_offset 0x18\n"
              "   mov %rsp, %rbx; xor %ebp, %ebp; test %rsi, %rsi; jz 1f\n"
              "   movq $0, -8(%rsp); jmp *%rsi\n"
              "1: call *%rdi\n"
              "exit_handler: mov %rbx, %rsp\n"
              "   add $0x18, %rsp; .cfi_adjust_cfa_offset -0x18\n"
              "   pop %rbp; .cfi_adjust_cfa_offset -8; .cfi_restore rbp\n"
              "   pop %rbx; .cfi_adjust_cfa_offset -8; .cfi_restore rbx\n"
              "   ret; .cfi_endproc\n"
              ".size interpret, . - interpret\n");

typedef void routine(void (*function)(void));
extern const char template[], trampoline[], untouched[], saving[], tail_calling[], throwing[],
    framed[], trace[], template_end[];
void interpret(void (*function)(void), routine *trace);

static routine *copy_of(const char *start)
{
    return (routine *)((char *)CODE + (start - template));
}

__attribute__((used)) static FRAME void leaf(void)
{
    BURN(1);
}

/* It leaves a chain of return addresses after indirect calls, any of which could have entered
 * generated code, and which joins the live chain. */
static FRAME void bait(void (*function)(void))
{
    static int depth;
    routine *volatile next = bait;
    if (++depth < 12)
        next(function);
    depth--;
}

static FRAME void run(routine *code, void (*function)(void))
{
    code(function);
    ESCAPE(code);
}

static FRAME void run_nested(void)
{
    run(copy_of(trampoline), leaf);
    ESCAPE(0);
}

static FRAME void reenter(void)
{
    interpret(leaf, NULL);
    ESCAPE(0);
}

/* The first call leaves a stale return address of a call of the interpreter. */
static FRAME void run_trace(void)
{
    interpret(reenter, NULL);
    interpret(leaf, copy_of(trace));
    ESCAPE(0);
}

static void write_code(char *page, const char *start, const char *end)
{
    CHECK(mprotect(page, 1, PROT_READ | PROT_WRITE) == 0);
    memcpy(page, start, (size_t)(end - start));
    CHECK(mprotect(page, 1, PROT_READ | PROT_EXEC) == 0);
}

int main(int count, char **arguments)
{
    (void)count;
    char *page =
        mmap((void *)CODE, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(page != MAP_FAILED);
    if (workload_mode(arguments, "rewritten")) {
        /* The two have an instruction at the same address, and frames of different sizes. */
        write_code(page, trampoline, untouched);
        run(bait, NULL);
        run((routine *)page, leaf);
        write_code(page, untouched, saving);
        run(bait, NULL);
        run((routine *)page, leaf);
        return 0;
    }
    write_code(page, template, template_end);
    const char *const starts[] = {trampoline, untouched, saving, tail_calling, throwing, framed};
    for (size_t index = 0; index < sizeof(starts) / sizeof(*starts); index++) {
        run(bait, NULL);
        run(copy_of(starts[index]), leaf);
    }
    run(copy_of(untouched), run_nested);
    run_trace();
    /* An older call of the interpreter is live, and must not be taken for the trace's caller. */
    interpret(run_trace, NULL);
}
