/* A fiber takes turns with the thread, to be single-stepped. Usage: fibers SWITCH BASE.
 *
 * SWITCH is how they change places; switches.S has all but the first:
 *   ucontext   swapcontext, and setcontext when the fiber ends. BASE is ignored.
 *   returning, jumping, storing
 *   launching  BASE is ignored.
 *   borrowing  no fiber, but one call on another stack. BASE is ignored.
 * BASE is what lies at the base of the fiber's stack:
 *   zero, constant   that word as the return address of its function
 *   function, trap   the address of a function, or of code that traps
 *   next             the address of a function that directly follows a call of abort
 *   adjacent         the same after a call of one of our own functions
 *   endless          a zero, above the function that makes that call
 *   caller           code that calls its function
 *   linked           the same, with a table that leads to the thread's stack
 *   overwritten      a constant too, but written over a true return address
 * Meanwhile it handles SIGUSR1. */
#include <alloca.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../workload.h"

enum {
    STACK_SIZE = 1 << 14,
#ifdef __x86_64__
    SAVED_WORDS = 6,
#else
    SAVED_WORDS = 4,
#endif
};

#define CONSTANT ((void *)(intptr_t)-1)

struct context {
    void **pointer;
    void *saved[SAVED_WORDS]; /* only the storing switch keeps them here */
};

typedef void switch_function(struct context *from, struct context *to);
switch_function returning_switch, jumping_switch, storing_switch;
void launch_on_stack(void (*function)(void), void *top, struct context *from);
void call_on_stack(void (*function)(void), void *top);
void calling_base(void), linked_base(void), trapping_base(void), next_function(void);
void endless_function(void), endless_body(void), adjacent_function(void);

static switch_function *transfer;
static struct context thread, fiber;
static ucontext_t thread_context, fiber_context;

static FRAME void on_signal(int number)
{
    (void)number;
}

/* Each side has a frame that is found through the frame pointer, which a switch replaces. */
static FRAME void yield_turn(size_t size)
{
    ESCAPE(alloca(size));
    if (transfer)
        transfer(&fiber, &thread);
    else
        swapcontext(&fiber_context, &thread_context);
}

static FRAME void resume_fiber(size_t size)
{
    ESCAPE(alloca(size));
    if (transfer)
        transfer(&thread, &fiber);
    else
        swapcontext(&thread_context, &fiber_context);
}

static FRAME void short_body(void)
{
    spin(1);
}

static FRAME void fiber_body(void)
{
    spin(1);
    yield_turn(16);
    yield_turn(32);
}

FRAME void endless_body(void)
{
    fiber_body();
    abort();
}

static FRAME void last_function(void)
{
    spin(1);
}

static FRAME void overwriting_frame(void)
{
    void *volatile *slot = (void **)__builtin_frame_address(0) + 1;
    void *address = *slot;
    *slot = CONSTANT;
    short_body();
    *slot = address;
}

static FRAME void run_ucontext(void *stack)
{
    CHECK(getcontext(&fiber_context) == 0);
    fiber_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    fiber_context.uc_link = &thread_context;
    makecontext(&fiber_context, fiber_body, 0);
    for (int turn = 0; turn < 3; turn++)
        resume_fiber(48);
}

static void *base_word(const char *base)
{
    switch (base[0]) {
    case 'c':
        return CONSTANT;
    case 'f':
        return last_function;
    case 't':
        return trapping_base;
    case 'n':
        return next_function;
    case 'a':
        return adjacent_function;
    default:
        return NULL;
    }
}

static FRAME void run_fiber(void **top, const char *base)
{
    if (base[0] == 'l' || (base[0] == 'c' && base[1] == 'a')) {
        *--top = base[0] == 'l' ? linked_base : calling_base;
    } else {
        *--top = base_word(base);
        *--top = base[0] == 'e' ? endless_function : fiber_body;
    }
    void **saved = transfer == storing_switch ? fiber.saved : top - SAVED_WORDS;
    fiber.pointer = transfer == storing_switch ? top : saved;
    saved[0] = fiber_body; /* BX */
    saved[1] = &thread;    /* BP */
    for (int turn = 0; turn < 2; turn++)
        resume_fiber(48);
}

int main(int count, char **arguments)
{
    CHECK(count == 3 && signal(SIGUSR1, on_signal) != SIG_ERR);
    /* A shared mapping merges with no other, so the stack ends where the mapping does. */
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    void **top = (void **)(stack + STACK_SIZE - 64);
    char how = arguments[1][0];
    const char *base = arguments[2];
    transfer = how == 'r'   ? returning_switch
               : how == 'j' ? jumping_switch
               : how == 's' ? storing_switch
                            : NULL;
    if (base[0] == 'o')
        overwriting_frame();
    else if (transfer)
        run_fiber(top, base);
    else if (how == 'l')
        launch_on_stack(short_body, top, &thread);
    else if (how == 'b')
        call_on_stack(short_body, top);
    else
        run_ucontext(stack);
    _exit(0);
}
