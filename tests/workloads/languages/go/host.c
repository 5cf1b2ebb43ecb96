/* A C program whose first thread calls the library that is built from cgo/. */
#include <stdio.h>

#include "cgo/calls.h"

int main(void)
{
    c_outer();
    puts("ready");
    fflush(stdout);
    for (;;)
        c_outer();
}
