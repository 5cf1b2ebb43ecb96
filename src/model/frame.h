/* Frames, the modules that they lie in, and their names. Recordings store the enums' numbers, so
 * add values only at the end. The structs borrow their strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

enum module_kind {
    MODULE_NATIVE = 0,
    MODULE_KERNEL = 1,
    MODULE_JIT = 2,       /* executable memory that no binary backs */
    MODULE_UNSAMPLED = 3, /* no code: its one frame stands for CPU time that no sample saw */
    MODULE_KIND_COUNT,
};

/* How a runtime ran the code of a frame. */
enum code_kind {
    CODE_PLAIN = 0, /* nothing more is known than its module says */
    CODE_INTERPRETED = 1,
    CODE_COMPILED = 2,
    CODE_PRECOMPILED = 3,
    CODE_STUB = 4,
    CODE_NATIVE_METHOD = 5, /* a managed method's bridge to native code */
    CODE_KIND_COUNT,
};

enum {
    BUILD_ID_MAX_SIZE = 64,
    /* The most functions, inlined ones included, that one frame is named with. */
    FRAME_MAX_LOCATIONS = 128,
    /* The most functions that are listed for code that they share. */
    FRAME_MAX_SHARERS = 256,
};

struct build_id {
    uint8_t size; /* 0 if there is none */
    uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/* Returned by value, so that `build_id_hex(id).text` needs no freeing. */
struct build_id_text {
    char text[2 * BUILD_ID_MAX_SIZE + 1];
};

/* As ELF tools print it. */
struct build_id_text build_id_hex(const struct build_id *id);

/* As symbol stores name a PDB's folder: the first 16 bytes as a GUID, and then the age. */
struct build_id_text build_id_store_key(const struct build_id *id);

/* The numbers by which Windows knows one build of an image. */
struct image_stamp {
    uint32_t time; /* the file header's TimeDateStamp; 0 if unknown */
    uint32_t size; /* SizeOfImage; 0 if the module is no PE image */
};

/* From Windows 11 24H2 and Server 2025, the page after an image may hold the leaf functions by
 * which Control Flow Guard checks indirect calls (phnt: MEMORY_IMAGE_EXTENSION_INFORMATION). */
static inline bool image_is_cfg_dispatch(uint32_t image_size, uint64_t offset)
{
    return offset - image_size < 0x1000;
}

struct module {
    enum module_kind kind;
    const char *path; /* as the target saw it, or a label such as "[vdso]" or "[kernel]" */
    /* For a PE image, its PDB's GUID as the image stores it, and then the age as a u32. */
    struct build_id build_id;
    struct image_stamp stamp;
    const char *debug_path; /* the PDB's path or the debug link, as the binary gives it, or NULL */
    uint32_t debug_crc;     /* the CRC in the debug link */
    uint32_t runtime;       /* the number of the runtime whose generated code it stands for, or 0 */
    uint32_t host_of;       /* that of the runtime which is all of this program's own code, or 0 */
};

static inline bool module_is_pe(const struct module *module)
{
    return module->stamp.size;
}

/* The last part of the path, by which reports and filters know the module. */
const char *module_name(const struct module *module);

/* Whether NGen made it, by its name. */
bool module_is_ngen(const struct module *module);

struct frame {
    /* An address inside the instruction, as the module's own file counts addresses: in a PE
     * image, from its base. For a caller that is the return address less one. */
    uint64_t offset;
    uint32_t module; /* its number in the recording */
    bool guessed;    /* reached without an unwind table: by a frame pointer or by reading code */
    bool is_hidden;  /* its language's backtraces leave it out, and so does the recording */
};

enum unnamed_cause {
    UNNAMED_PENDING = 0, /* the recording ended before the frame's name was written */
    UNNAMED_NO_SYMBOL = 1,
    UNNAMED_NO_FILE = 2,
    UNNAMED_KERNEL_HIDDEN = 3,
    UNNAMED_JIT = 4,
    UNNAMED_NO_MAPPING = 5,
    UNNAMED_REPLACED = 6,
    UNNAMED_PARTIAL_PDB = 7,
    UNNAMED_DAMAGED_PDB = 8,
    UNNAMED_CAUSE_COUNT,
};

struct location {
    const char *function; /* demangled and bare: no return type, arguments or clone suffix */
    const char *file;     /* "" if unknown */
    uint32_t line;        /* 0 if unknown */
    const char *module;   /* its jar, package or assembly; NULL if the frame's module is its own */
};

struct frame_name {
    /* The innermost inlined call first, and the function that holds the code last. None if the
     * frame has no name, and then `cause` says why. */
    const struct location *locations;
    uint32_t count;
    enum unnamed_cause cause;
    /* Where the function that holds the code starts, or the frame's own offset if unknown. */
    uint64_t start;
    enum code_kind kind;
    bool has_debug_file; /* without a name: its PDB or debug file was read, and lacks it */
    /* The function that the source calls where this offset's call instruction is, or NULL. */
    const char *callee;
    /* NULL unless several functions share the code. Its one location then says so. */
    const struct shared_code *shared;
};

/* Functions whose identical code was folded into one copy. */
struct shared_code {
    /* What the frame's name would be if each had run. All have locations, and none is shared. */
    const struct frame_name *functions;
    uint32_t count;
    uint32_t total; /* with those that are not listed */
};

/* The function that holds the code, for a name that has locations. */
static inline const char *frame_name_function(const struct frame_name *name)
{
    return name->locations[name->count - 1].function;
}

/* Gives a text's lasting copy. */
struct text_keeper {
    const char *(*keep)(struct text_keeper *keeper, const char *text);
};

/* A copy whose arrays are in `arena`, and whose texts are the keeper's. */
struct frame_name frame_name_copy(struct frame_name name, struct arena *arena,
                                  struct text_keeper *keeper);

/* A stable word, such as "interpreted". */
const char *code_kind_key(enum code_kind kind);

/* A stable word for scripts, such as "no_symbol", and a phrase for people. */
const char *unnamed_cause_key(enum unnamed_cause cause);
const char *unnamed_cause_text(enum unnamed_cause cause);
