/* An x86 ELF file, mapped into memory behind libelf. One thread at a time may use it.
 *
 * It keeps no descriptor. If the file is cut short on disk, the missing part reads as zeros. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/cursor.h"
#include "base/error.h"
#include "model/frame.h"
#include "os/linux/pinned_file.h"

enum {
    ELF_MAX_LOAD_BIASES = 6,
};

struct elf_file {
    Elf *elf;          /* NULL while it is suspended, as is the image */
    uint8_t word_size; /* 4 for i386, 8 for x86-64 */
    uint64_t entry;
    struct build_id build_id;
    ARRAY(GElf_Phdr) code_segments;
    /* Each distinct amount by which a loaded segment's addresses exceed its offsets in the file. */
    uint64_t load_biases[ELF_MAX_LOAD_BIASES];
    uint8_t load_bias_count;
    uint64_t segments_end; /* the offset in the file that its segments reach */
    uint64_t data_start;   /* the addresses that its writable segments span */
    uint64_t data_end;
    const uint8_t *image; /* the whole file */
    size_t size;
    uint32_t fingerprint;
    const struct pinned_file *pin; /* once it has been suspended */
    unsigned suspensions_left;     /* its user suspends it again after each of this many uses */
};

/* Borrows `fd` for the call alone. */
MUST_CHECK struct error *elf_file_open(int fd, struct elf_file **file);

/* The same for an image in memory, which it copies. */
MUST_CHECK struct error *elf_file_open_bytes(const void *bytes, size_t size,
                                             struct elf_file **file);

/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

/* Unmaps the file and frees libelf's tables, which take about 10 KB. What its headers gave stays.
 * It has no code and is not intact until it is resumed. Borrows the pin, which holds this file. */
void elf_file_suspend(struct elf_file *file, const struct pinned_file *pin);

/* Maps the file again if it is suspended. Returns whether it is intact. */
bool elf_file_resume(struct elf_file *file);

/* False once the file has been overwritten in place. Nothing read from it since can be trusted. */
bool elf_file_is_intact(const struct elf_file *file);

/* The first section of that name that has bytes in the file, or NULL. `header` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* What to add to a file offset to get its address, in a mapping of code from the given range of
 * the file. False if the range holds no code. */
bool elf_file_code_bias(const struct elf_file *file, uint64_t offset, uint64_t size,
                        uint64_t *bias);

/* The executable segment that holds the address: its bytes, and the address of the first. */
bool elf_file_code(const struct elf_file *file, uint64_t address, struct cursor *code,
                   uint64_t *start);

bool elf_file_has_variable_at(const struct elf_file *file, uint64_t address);
