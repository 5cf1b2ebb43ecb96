#include "format/pe/pe_code.h"

#include "base/compiler.h"

static struct cursor bytes_at(struct code *code, uint64_t address)
{
    struct pe_code *self = CONTAINER_OF(code, struct pe_code, code);
    uint64_t offset = address - self->recent_address;
    if (offset < self->recent.left)
        return cursor_over(self->recent.next + offset, self->recent.left - offset);
    if (address > UINT32_MAX)
        return (struct cursor){.failed = true};
    self->recent_address = address;
    self->recent = pe_file_at(self->file, (uint32_t)address);
    return self->recent;
}

static bool is_executable(struct code *code, uint64_t address)
{
    const struct pe_file *file = CONTAINER_OF(code, struct pe_code, code)->file;
    const struct pe_section *section =
        address <= UINT32_MAX ? pe_file_section(file, (uint32_t)address) : NULL;
    return section && section->is_code;
}

struct pe_code pe_code_of(const struct pe_file *file)
{
    return (struct pe_code){{file->word_size, bytes_at, .is_executable = is_executable},
                            .file = file};
}
