/* Inlined calls, clones, a cold part, a static function and calls through the PLT. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mixing.h"

int second_unit(int value);

__attribute__((noinline)) int exported_before(int value)
{
    return mix_twice(value) + 1;
}

__attribute__((noinline)) static int hidden_after(int value, int factor)
{
    for (int round = 0; round < value; round++)
        factor += mix_twice(round * factor);
    return factor;
}

__attribute__((noinline)) int with_cold_part(const char *text)
{
    if (!*text) {
        fprintf(stderr, "empty: %d\n", mix_twice(text[1]));
        abort();
    }
    return hidden_after((int)strlen(text), 7);
}

int main(int count, char **arguments)
{
    puts(arguments[0]);
    return exported_before(count) + with_cold_part(arguments[0]) + second_unit(count);
}
