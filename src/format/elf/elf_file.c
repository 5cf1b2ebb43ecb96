#include "format/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <zlib.h>

#include "arch/elf/machine.h"
#include "os/linux/descriptor.h"
#include "os/linux/file_view.h"

enum {
    PAGE_BYTES = 4096,
    MAX_CODE_SEGMENTS = 64,
};

static void prepare_process(void)
{
    elf_version(EV_CURRENT);
    file_view_guard_against_truncation();
}

/* The first page holds the headers and the build id, and the last the section table. */
static uint32_t fingerprint_of(const struct elf_file *file)
{
    size_t size = MIN(file->size, PAGE_BYTES);
    return (uint32_t)crc32_z(crc32_z(0, file->image, size), file->image + file->size - size, size);
}

static void add_load_bias(struct elf_file *file, uint64_t bias)
{
    uint8_t count = file->load_bias_count;
    if (count < ELF_MAX_LOAD_BIASES && (!count || file->load_biases[count - 1] != bias))
        file->load_biases[file->load_bias_count++] = bias;
}

static void read_segments(struct elf_file *file)
{
    size_t count = 0;
    elf_getphdrnum(file->elf, &count);
    GElf_Phdr segment;
    for (size_t index = 0; index < count && file->code_segments.count < MAX_CODE_SEGMENTS &&
                           gelf_getphdr(file->elf, (int)index, &segment);
         index++) {
        file->segments_end = MAX(file->segments_end, segment.p_offset + segment.p_filesz);
        if (segment.p_type == PT_LOAD)
            add_load_bias(file, segment.p_vaddr - segment.p_offset);
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset <= file->size && segment.p_filesz <= file->size - segment.p_offset)
            array_push(&file->code_segments, segment);
        if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_W | PF_X)) == PF_W) {
            file->data_start = file->data_end ? file->data_start : segment.p_vaddr;
            file->data_end = segment.p_vaddr + segment.p_memsz;
        }
    }
}

static struct error *read_headers(struct elf_file *file, int fd)
{
    GElf_Ehdr header;
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!file->elf)
        return error_new("reading it as ELF failed: %s", elf_errmsg(-1));
    if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header))
        return error_new("it is not an ELF file");
    file->word_size = machine_word_size(header.e_machine);
    if (!file->word_size)
        return error_new("it is not for %s (its ELF machine is %u)", machine_name(),
                         header.e_machine);
    file->image = (const uint8_t *)elf_rawfile(file->elf, &file->size);
    if (!file->image || elf_cntl(file->elf, ELF_C_FDDONE) != 0)
        return error_new("mapping it failed: %s", elf_errmsg(-1));
    file->entry = header.e_entry;
    file->fingerprint = fingerprint_of(file);
    read_segments(file);

    const void *build_id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);
    if (size > 0 && size <= BUILD_ID_MAX_SIZE) {
        file->build_id.size = (uint8_t)size;
        memcpy(file->build_id.bytes, build_id, (size_t)size);
    }
    return NULL;
}

struct error *elf_file_open(int fd, struct elf_file **file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    *file = heap_allocate(1, sizeof(**file));
    struct error *error = read_headers(*file, fd);
    if (error) {
        elf_file_close(*file);
        *file = NULL;
    }
    return error;
}

struct error *elf_file_open_bytes(const void *bytes, size_t size, struct elf_file **file)
{
    *file = NULL;
    AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        return error_system(errno, "copying it");
    return elf_file_open(fd, file);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    array_deinit(&file->code_segments);
    free(file);
}

void elf_file_suspend(struct elf_file *file, const struct pinned_file *pin)
{
    elf_end(file->elf);
    file->elf = NULL;
    file->image = NULL;
    file->pin = pin;
}

bool elf_file_resume(struct elf_file *file)
{
    if (file->elf)
        return elf_file_is_intact(file);
    AUTO_CLOSE int fd = pinned_file_open(file->pin);
    file->elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    size_t size = 0;
    file->image = (const uint8_t *)elf_rawfile(file->elf, &size);
    if (size >= file->size && elf_file_is_intact(file) && elf_cntl(file->elf, ELF_C_FDDONE) == 0)
        return true;
    elf_file_suspend(file, file->pin);
    return false;
}

bool elf_file_is_intact(const struct elf_file *file)
{
    return file->image && fingerprint_of(file) == file->fingerprint;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    GElf_Shdr own_header;
    header = header ? header : &own_header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(file->elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

bool elf_file_code_bias(const struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *bias)
{
    /* lld packs segments, so that one page of the file can belong to several of them, each at its
     * own distance from its address. The segment that fills most of the mapping is the one. */
    uint64_t best = 0;
    array_each (segment, &file->code_segments) {
        uint64_t start = MAX(offset, segment->p_offset);
        uint64_t end = MIN(offset + size, segment->p_offset + segment->p_filesz);
        if (end > start && end - start > best) {
            best = end - start;
            *bias = segment->p_vaddr - segment->p_offset;
        }
    }
    return best > 0;
}

static const GElf_Phdr *code_segment_at(const struct elf_file *file, uint64_t address)
{
    array_each (segment, &file->code_segments) {
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

bool elf_file_code(const struct elf_file *file, uint64_t address, struct cursor *code,
                   uint64_t *start)
{
    const GElf_Phdr *segment = code_segment_at(file, address);
    if (!segment || !file->image)
        return false;
    *code = cursor_over(file->image + segment->p_offset, segment->p_filesz);
    *start = segment->p_vaddr;
    return true;
}

bool elf_file_has_variable_at(const struct elf_file *file, uint64_t address)
{
    return address >= file->data_start && address < file->data_end &&
           !code_segment_at(file, address);
}
