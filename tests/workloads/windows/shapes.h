/* Calls that make every kind of frame. Each shape_NAME calls leaf(), at once or through others. */
#pragma once

#include <malloc.h>
#include <stdlib.h>

#include "workload.h"

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static volatile unsigned rounds = 1;

FRAME void leaf(void)
{
    workload_spin(rounds);
}

FRAME int __stdcall drops_arguments(int first, int second, int third)
{
    leaf();
    return first * second + third;
}

FRAME int keeps_arguments(int first, int second, int third)
{
    return drops_arguments(first + 1, third, second) + drops_arguments(third, first, 7) + second;
}

FRAME void shape_plain(void)
{
    KEEP(keeps_arguments((int)rounds, 2, 3));
}

static int(__stdcall *volatile dropping)(int, int, int) = drops_arguments;
static int (*volatile keeping)(int, int, int) = keeps_arguments;

FRAME void shape_pointers(void)
{
    KEEP(keeping(1, dropping(1, 2, 3), 3));
    KEEP(dropping(4, 5, 6));
}

FRAME void shape_large(void)
{
    char bytes[10000];
    KEEP(bytes);
    leaf();
    KEEP(bytes);
}

FRAME void shape_growing(void)
{
    char *bytes = alloca(100 + rounds % 2);
    KEEP(bytes);
    leaf();
    KEEP(bytes);
}

FRAME void shape_aligned(void)
{
    _Alignas(64) char bytes[64];
    KEEP(bytes);
    leaf();
    KEEP(bytes);
}

FRAME __attribute__((optnone)) void shape_unoptimised(void)
{
    leaf();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME int recurse(int depth)
{
    if (depth)
        KEEP(recurse(depth - 1));
    else
        leaf();
    return depth;
}

FRAME void shape_recursive(void)
{
    KEEP(recurse(4));
}

FRAME int choose(unsigned choice)
{
    switch (choice) {
    case 0:
        return drops_arguments(1, 2, 3) + 1;
    case 1:
        return keeps_arguments(3, 2, 1) * 5;
    case 2:
        return recurse(0) ^ 9;
    case 3:
        return dropping(1, 1, 1) - 4;
    default:
        return 0;
    }
}

FRAME void shape_switch(void)
{
    static unsigned choice;
    KEEP(choose(choice++ % 4));
}

FRAME int compare(const void *first, const void *second)
{
    leaf();
    return *(const int *)first - *(const int *)second;
}

FRAME void shape_library(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof(numbers[0]), compare);
}

FRAME void call_shapes(void)
{
    shape_plain();
    shape_pointers();
    shape_large();
    shape_growing();
    shape_aligned();
    shape_unoptimised();
    shape_recursive();
    shape_switch();
    shape_library();
}
