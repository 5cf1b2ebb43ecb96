#include "process/inventory.h"

#include <fnmatch.h>

#include "format/elf/elf_symtab.h"
#include "model/task_name.h"
#include "os/linux/descriptor.h"
#include "process/linux/cgroup.h"
#include "process/linux/proc.h"

const bool inventory_has_windows_facts = false;

struct runtime_search {
    struct mapping_visitor visitor;
    const signature_list *signatures;
    const char *runtime;
};

static void detect_runtime(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    struct runtime_search *search = CONTAINER_OF(visitor, struct runtime_search, visitor);
    AUTO_FREE char *name = heap_string(basename(mapping->path));
    proc_trim_path(name);
    array_each (signature, search->signatures) {
        if (!search->runtime && !signature->symbol && fnmatch(signature->pattern, name, 0) == 0)
            search->runtime = signature->key;
    }
}

static const char *runtime_by_sections(const struct elf_file *program,
                                       const signature_list *signatures)
{
    array_each (signature, signatures) {
        if (signature->symbol && *signature->symbol == '.' &&
            elf_file_section(program, signature->symbol, NULL))
            return signature->key;
    }
    return NULL;
}

static const char *runtime_by_exports(const struct elf_file *program,
                                      const signature_list *signatures)
{
    struct elf_symtab table = elf_symtab_dynamic(program);
    for (size_t number = 0; number < table.count; number++) {
        struct elf_symbol symbol = elf_symtab_get(&table, number);
        const char *name = symbol.section ? cursor_string(&symbol.name) : "";
        array_each (signature, signatures) {
            if (signature->symbol && strcmp(name, signature->symbol) == 0)
                return signature->key;
        }
    }
    return NULL;
}

/* Returns whether we may read the process's maps. */
static bool describe_program(uint32_t tid, const signature_list *signatures,
                             struct inventory_entry *entry)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (descriptor_read_file(proc_path(tid, "maps").text, &maps))
        return false;
    struct runtime_search search = {{detect_runtime}, signatures, NULL};
    proc_parse_maps(buffer_string(&maps), &search.visitor);
    entry->runtime = search.runtime ? search.runtime : "native";

    AUTO_CLOSE int fd = descriptor_open_regular(proc_path(tid, "exe").text);
    struct elf_file *program = NULL;
    if (fd >= 0)
        error_free(elf_file_open(fd, &program));
    if (program) {
        entry->bits = program->word_size * 8U;
        entry->runtime = runtime_by_sections(program, signatures)
                             ?: search.runtime
                             ?: runtime_by_exports(program, signatures)
                             ?: entry->runtime;
    }
    elf_file_close(program);
    return true;
}

static char *command_of(uint32_t tid)
{
    struct buffer arguments = {0};
    descriptor_read_file(proc_path(tid, "cmdline").text, &arguments);
    for (size_t index = 0; index < arguments.size; index++) {
        if (!arguments.bytes[index])
            arguments.bytes[index] = ' ';
    }
    while (arguments.size && arguments.bytes[arguments.size - 1] == ' ')
        arguments.size--;
    return buffer_string(&arguments);
}

struct error *inventory_take(struct inventory *inventory, const signature_list *signatures)
{
    *inventory = (struct inventory){0};
    TRY(proc_check_mount());
    AUTO_ARRAY id_list pids = {0};
    proc_list_processes(&pids);
    array_each (pid, &pids) {
        struct proc_status status;
        uint32_t uid;
        if (*pid == (uint32_t)getpid() || !proc_read_status(*pid, &status) ||
            status.is_kernel_thread || !proc_is_running(&status) ||
            !proc_read_status_number(*pid, "Uid", &uid))
            continue;
        uint32_t tid = proc_live_thread(*pid);
        struct inventory_entry entry = {
            .pid = *pid,
            .name = heap_string(task_name_of(status.name).text),
            .account = proc_account_name(uid),
            .service = cgroup_service_of(*pid),
            .command = command_of(tid),
        };
        inventory->refused += !describe_program(tid, signatures, &entry);
        array_push(&inventory->entries, entry);
    }
    return NULL;
}
