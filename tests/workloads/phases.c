/* Works in `first`, `second` and `third`, each after a line on its input, and then waits for one
 * more. It builds for Linux and for Windows. With the argument "alone" it works through them
 * without waiting, and exits with 3. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PHASE(name, step) \
    static __attribute__((noinline)) void name(void) \
    { \
        for (unsigned left = 150000000, value = 1; left; left--) { \
            value = value * value + (step); \
            __asm__ volatile("" : "+r"(value)); \
        } \
        puts(#name " is done"); \
    }

PHASE(first, 1)
PHASE(second, 3)
PHASE(third, 5)

int main(int count, char **arguments)
{
    void (*const phases[])(void) = {first, second, third};
    int is_alone = count > 1 && strcmp(arguments[1], "alone") == 0;
    char folder[4096];
    printf("ready %d in %s\n", (int)getpid(), getcwd(folder, sizeof(folder)) ? folder : "");
    for (int index = 0; index < 3; index++) {
        if (fflush(stdout) != 0 || (!is_alone && getchar() == EOF))
            return 1;
        phases[index]();
    }
    return fflush(stdout) == 0 && (is_alone || getchar() != EOF) ? 3 : 1;
}
