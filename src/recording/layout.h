/* The numbers that the writer and the reader share. docs/file-format.md explains each. */
#pragma once

#include <stdint.h>

/* A transfer in text mode changes the first byte or the line ends, which makes it detectable. */
#define RECORDING_MAGIC "\x89STKOUT\r\n\x1a\n"

enum {
    RECORDING_MAGIC_SIZE = sizeof(RECORDING_MAGIC), /* the NUL is part of it */
    RECORDING_VERSION = 1,
};

enum chunk_kind {
    CHUNK_HEADER = 1,
    CHUNK_DATA = 2,
};

/* A record refers only to sections above its own, so a chunk holds them in this order. */
enum section_kind {
    SECTION_STRINGS = 1,
    SECTION_MODULES = 2,
    SECTION_THREADS = 3,
    SECTION_FRAMES = 4,
    SECTION_NAMES = 5,
    SECTION_NODES = 6,
    SECTION_SAMPLES = 7,
    SECTION_LOG = 8,
    SECTION_PROGRESS = 9,
    SECTION_END = 10,
    SECTION_LOAD = 11,
    SECTION_KIND_COUNT,
};

/* An even key comes before a number, and an odd one before a length and that many bytes. */
enum attribute_key {
    ATTRIBUTES_END = 0,
    ATTRIBUTE_HEADER_INTERVAL = 2,
    ATTRIBUTE_MODULE_BUILD_ID = 1,
    ATTRIBUTE_MODULE_TIME = 2,
    ATTRIBUTE_MODULE_DEBUG_PATH = 3,
    ATTRIBUTE_MODULE_SIZE = 4,
    ATTRIBUTE_MODULE_DEBUG_CRC = 6,
    ATTRIBUTE_MODULE_RUNTIME = 8,
    ATTRIBUTE_MODULE_HOST_OF = 10,
    ATTRIBUTE_FRAME_GUESSED = 2,
    ATTRIBUTE_NAME_MODULES = 1,
    ATTRIBUTE_NAME_CAUSE = 2,
    ATTRIBUTE_NAME_SHARED = 3,
    ATTRIBUTE_NAME_START = 4,
    ATTRIBUTE_NAME_KIND = 6,
    ATTRIBUTE_NAME_HAS_DEBUG_FILE = 8,
    ATTRIBUTE_NAME_CALLEE = 10,
    ATTRIBUTE_SAMPLE_KIND = 2,
    ATTRIBUTE_SAMPLE_END = 4,
    ATTRIBUTE_SAMPLE_WEIGHT = 6,
    ATTRIBUTE_WAIT_KIND = 8,
    ATTRIBUTE_WAIT_FLAGS = 10,
    ATTRIBUTE_WAIT_LENGTH = 12,
    ATTRIBUTE_WAIT_ADDRESS = 14,
    ATTRIBUTE_WAIT_BYTES = 16,
    ATTRIBUTE_WAIT_OBJECT = 18,
    ATTRIBUTE_WAIT_DEVICE = 20,
    ATTRIBUTE_WAIT_VARIABLE = 22,
    ATTRIBUTE_WAKER_THREAD = 24,
    ATTRIBUTE_WAKER_STACK = 26,
    ATTRIBUTE_WAKER_END = 28,
    ATTRIBUTE_RUNNING_READY = 30,
    ATTRIBUTE_RUNNING_BLOCKED = 32,
    ATTRIBUTE_SAMPLE_FLAGS = 34,
    ATTRIBUTE_SAMPLE_EVENT = 36,
    ATTRIBUTE_CLOCK_EXPLAINED = 38,
    ATTRIBUTE_RUNNING_MISSED = 40,
    ATTRIBUTE_SAMPLE_LABEL = 42,
    ATTRIBUTE_PAUSE_COUNT = 44,
    ATTRIBUTE_LOG_PAUSE = 2,
    ATTRIBUTE_PROGRESS_LOST = 2,
    ATTRIBUTE_HYPERVISOR = 4,
    ATTRIBUTE_STOLEN = 6,
    ATTRIBUTE_STEAL_WANTED = 8,
    ATTRIBUTE_STOLEN_NOTE = 10,
    ATTRIBUTE_THROTTLED = 12,
    ATTRIBUTE_QUOTA_PERIODS = 14,
    ATTRIBUTE_THROTTLED_PERIODS = 16,
    ATTRIBUTE_QUOTA_NOTE = 18,
    ATTRIBUTE_PROGRESS_LOST_TIME = 20,
    ATTRIBUTE_PROGRESS_LOST_HISTORY = 22,
    ATTRIBUTE_PROGRESS_GAPS = 34,
    ATTRIBUTE_PROGRESS_GAP_TIME = 36,
    ATTRIBUTE_PROGRESS_MEAN_PERIOD = 38,
    ATTRIBUTE_PROGRESS_MAX_PERIOD = 40,
    ATTRIBUTE_PROGRESS_MAX_FRAMES = 50,
    ATTRIBUTE_PROGRESS_MAX_STACK = 52,
    ATTRIBUTE_PROGRESS_CUT_COPY = 54,
    ATTRIBUTE_LOAD_NEIGHBOURS = 1,
    ATTRIBUTE_LOAD_FIRST_AMOUNT = 2, /* each of enum load_amount has the next even key */
};

/* What a section's records are coded against. It is zero at the start of each section. */
struct section_state {
    uint64_t previous; /* the last record's time, frame offset or frame number */
    uint64_t module;   /* the last frame's module */
    uint64_t highest;  /* the highest reference so far */
};

enum {
    RECORDING_MAX_CHUNK_SIZE = 16 << 20,
    RECORDING_MAX_EXPANSION = 64,
    RECORDING_MAX_STRING_SIZE = 16 << 10,
    RECORDING_MAX_DEPTH = 2 << 20,
    RECORDING_MAX_TABLE_COST = 384 << 20,
};

/* What each entry counts towards RECORDING_MAX_TABLE_COST: about its bytes in a reader. */
enum {
    COST_STRING = 16, /* and its length */
    COST_MODULE = 112,
    COST_THREAD = 24,
    COST_FRAME = 48,
    COST_LOCATION = 32,
    COST_NODE = 12,
    COST_LOG_ENTRY = 24,
    COST_PAUSE = 16,
};

/* Estimated calls are stored as a kind of their own, so that an older reader skips them and does
 * not take them for counted ones. */
enum {
    STORED_KIND_EXTRAPOLATED_CALLS = 6,
};
