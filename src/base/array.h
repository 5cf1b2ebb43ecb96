/* Growable arrays of any type. A zeroed array is empty; it owns its storage but not what the items
 * point to. Growing moves the items. The macros evaluate `array` more than once. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/heap.h"

#define ARRAY(type) \
    struct { \
        __typeof__(type) *items; \
        size_t count; \
        size_t capacity; \
    }

static inline void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = MAX(wanted, *capacity + *capacity / 2 + 8);
    return heap_resize(items, *capacity, item_size);
}

/* Makes room for `wanted` items in all. */
#define array_reserve(array, wanted) \
    ((array)->items = array_grow((array)->items, &(array)->capacity, wanted, \
                                 sizeof(__typeof__(*(array)->items))))

#define array_push(array, ...) \
    do { \
        __typeof__(*(array)->items) pushed_ = (__VA_ARGS__); \
        array_reserve(array, (array)->count + 1); \
        (array)->items[(array)->count++] = pushed_; \
    } while (0)

/* Declares `item` as a pointer to each item in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared here. */
#define array_each(item, array) \
    for (__auto_type item = (array)->items; (item) && (item) < (array)->items + (array)->count; \
         (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define array_sort(array, compare) \
    do { \
        if ((array)->count > 1) \
            qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare); \
    } while (0)

/* For a sorted array of structs that each begin with a uint64_t address: how many of them are at
 * or below `address`. */
static inline size_t array_items_up_to(const void *items, size_t count, size_t item_size,
                                       uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        uint64_t start;
        memcpy(&start, (const char *)items + middle * item_size, sizeof(start));
        if (start <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define array_count_up_to(array, address) \
    array_items_up_to((array)->items, (array)->count, sizeof(*(array)->items), address)

#define array_deinit(array) \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* Frees a local array when it leaves its scope: its items pointer is its first member. */
#define AUTO_ARRAY CLEANUP(heap_free_pointer)
