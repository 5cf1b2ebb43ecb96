#include "unwind/elf/go_runtime.h"

#include "arch/sysv_rules.h"

enum {
    MAX_FUNCTIONS = 64,
};

/* The functions of Go's assembly code, in src/runtime, above which a stack does not go on. */
static const struct {
    const char *name;
    enum stack_end end;
} last_frames[] = {
    {"runtime.rt0_go", STACK_WHOLE},
    {"runtime.mstart", STACK_WHOLE},
    /* The scheduler runs on an emptied stack, on no goroutine's behalf. */
    {"runtime.mcall", STACK_WHOLE},
    {"runtime.systemstack", STACK_CUT_SWITCHED},
    {"runtime.morestack", STACK_CUT_SWITCHED},
    {"runtime.asmcgocall", STACK_CUT_SWITCHED},
    {"runtime.cgocallback", STACK_CUT_SWITCHED},
    {"runtime.nanotime1", STACK_CUT_SWITCHED},
    {"runtime.walltime", STACK_CUT_SWITCHED},
    {"time.now", STACK_CUT_SWITCHED},
    {"gogo", STACK_CUT_SWITCHED},
};

static void add_if_last_frame(struct go_runtime *go, const char *name, const GElf_Sym *symbol)
{
    for (size_t index = 0; index < COUNT_OF(last_frames); index++) {
        size_t length = strlen(last_frames[index].name);
        if (strncmp(name, last_frames[index].name, length) == 0 &&
            (!name[length] || strcmp(name + length, ".abi0") == 0))
            array_push(&go->functions, (struct go_function){symbol->st_value, symbol->st_size,
                                                            last_frames[index].end});
    }
}

void go_runtime_init(struct go_runtime *go, const struct elf_file *file)
{
    *go = (struct go_runtime){.present = elf_file_section(file, ".go.buildinfo", NULL)};
    GElf_Shdr header;
    Elf_Scn *section = go->present ? elf_file_section(file, ".symtab", &header) : NULL;
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int index = 0;
         symbols && go->functions.count < MAX_FUNCTIONS && gelf_getsym(symbols, index, &symbol);
         index++) {
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            add_if_last_frame(go, name, &symbol);
    }
}

void go_runtime_deinit(struct go_runtime *go)
{
    array_deinit(&go->functions);
}

bool go_runtime_find_rule(const struct go_runtime *go, struct code *code, uint64_t offset,
                          struct rule *rule)
{
    if (!go->present)
        return false;
    if (sysv_is_go_exit(code, offset)) {
        *rule = rule_ending(STACK_WHOLE);
        return true;
    }
    array_each (function, &go->functions) {
        if (offset - function->start < function->size) {
            *rule = rule_ending(function->end);
            return true;
        }
    }
    return false;
}
