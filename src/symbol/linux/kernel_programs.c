#include "symbol/linux/kernel_programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/buffer.h"
#include "os/linux/descriptor.h"

enum {
    MAX_FUNCTIONS = 256, /* BPF_MAX_SUBPROGS in include/linux/bpf_verifier.h */
};

struct listing {
    uint64_t starts[MAX_FUNCTIONS];
    uint32_t sizes[MAX_FUNCTIONS];
    uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
    struct bpf_func_info functions[MAX_FUNCTIONS];
};

void kernel_programs_init(struct kernel_programs *programs)
{
    *programs = (struct kernel_programs){.symbols = jit_symbols_create()};
}

void kernel_programs_deinit(struct kernel_programs *programs)
{
    jit_symbols_destroy(programs->symbols);
    address_space_deinit(&programs->space);
}

void kernel_programs_apply(struct kernel_programs *programs, const struct code_event *code)
{
    struct mapping mapping = {code->start, .end = code->end};
    if (code->method) {
        mapping.bias =
            jit_symbols_add_range(programs->symbols, code->method, code->end - code->start) -
            code->start;
        mapping.owner = programs;
    }
    address_space_add(&programs->space, mapping);
}

/* The name is built as bpf_prog_ksym_set_name builds it, in kernel/bpf/core.c. */
static void add_function(struct kernel_programs *programs, const struct listing *listing,
                         uint32_t index, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, "bpf_prog_");
    for (size_t at = 0; at < BPF_TAG_SIZE; at++)
        buffer_format(&text, "%02x", listing->tags[index][at]);
    if (*name)
        buffer_format(&text, "_%s", name);
    uint64_t start = listing->starts[index];
    kernel_programs_apply(programs, &(struct code_event){start, start + listing->sizes[index], NULL,
                                                         buffer_string(&text)});
}

static void add_program(struct kernel_programs *programs, int fd)
{
    struct listing listing = {0};
    struct bpf_prog_info info = {
        .nr_jited_ksyms = MAX_FUNCTIONS,
        .jited_ksyms = (uintptr_t)listing.starts,
        .nr_jited_func_lens = MAX_FUNCTIONS,
        .jited_func_lens = (uintptr_t)listing.sizes,
        .nr_prog_tags = MAX_FUNCTIONS,
        .prog_tags = (uintptr_t)listing.tags,
        .nr_func_info = MAX_FUNCTIONS,
        .func_info_rec_size = sizeof(struct bpf_func_info),
        .func_info = (uintptr_t)listing.functions,
    };
    if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof(info)}) != 0)
        return;
    info.name[sizeof(info.name) - 1] = '\0';
    struct btf *types = info.btf_id ? btf__load_from_kernel_by_id(info.btf_id) : NULL;
    for (uint32_t index = 0; index < MIN(info.nr_jited_ksyms, MAX_FUNCTIONS); index++) {
        const struct btf_type *type = types && index < info.nr_func_info
                                          ? btf__type_by_id(types, listing.functions[index].type_id)
                                          : NULL;
        const char *name = type ? btf__name_by_offset(types, type->name_off) : NULL;
        if (listing.starts[index])
            add_function(programs, &listing, index, name ? name : info.name);
    }
    btf__free(types);
}

void kernel_programs_list(struct kernel_programs *programs)
{
    programs->space.mappings.count = 0;
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);
        if (fd >= 0)
            add_program(programs, fd);
    }
}

bool kernel_programs_find(const struct kernel_programs *programs, uint64_t address,
                          uint64_t *offset)
{
    const struct mapping *mapping = address_space_find(&programs->space, address);
    if (!mapping || !mapping->owner)
        return false;
    *offset = address + mapping->bias;
    return true;
}
