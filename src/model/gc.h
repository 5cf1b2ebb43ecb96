/* Pauses of a garbage collector. Recordings store the flags' numbers. */
#pragma once

enum gc_flag {
    /* The runtime gave only a total, or no exact time. The sample's weight is that total, and its
     * pauses lie somewhere within its length. */
    GC_IS_SUM = 1,
    /* It is no pause, and weighs 0. It says that the process has a collector whose pauses are
     * being recorded, and its label names that collector. */
    GC_IS_MARK = 2,
    /* These go with a mark: */
    GC_IS_UNREADABLE = 4, /* the pauses are not recorded, and the label says why */
    GC_IS_CONCURRENT = 8, /* the collector does most of its work while the program runs */
    /* These go with a pause: */
    GC_IS_UNFINISHED = 16, /* it still lasted at the recording's end */
    /* It is the total of the stops of one concurrent cycle, and ends where the last of them did. */
    GC_IS_CYCLE = 32,
};
