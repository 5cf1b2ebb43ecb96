/* Names addresses in an ELF file, for tests to compare with other tools.
 *
 *     symbolize [-r ROOT] [-s FOLDER]... [-n] FILE
 *
 * FILE is a path inside ROOT, or "[vdso]" for our own. -s adds a folder of debug files, and -n
 * allows debuginfod. For each hexadecimal address on standard input it prints one line of fields,
 * separated by tabs: the start, and then either the cause or each location's function, file and
 * line. The log goes to standard error. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "os/linux/descriptor.h"
#include "print_name.h"
#include "symbol/elf/elf_symbols.h"

static struct error *open_binary(struct elf_origin *origin, const char *root,
                                 struct elf_file **binary)
{
    if (strcmp(origin->path, "[vdso]") == 0) {
        const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
        return elf_file_open_bytes(image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr),
                                   binary);
    }
    origin->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd = descriptor_open_in_root(origin->root, origin->path);
    return fd < 0 ? error_system(-fd, "opening it") : elf_file_open(fd, binary);
}

int main(int count, char **arguments)
{
    AUTO_FREE const char **folders = heap_allocate(count, sizeof(*folders));
    struct log log = {write_log};
    struct symbol_search search = {.folders = folders, .log = &log};
    const char *root = "/";
    for (int option; (option = getopt(count, arguments, "r:s:n")) != -1;) {
        if (option == 'r')
            root = optarg;
        else if (option == 's')
            folders[search.folder_count++] = optarg;
        else if (option == 'n')
            search.use_network = true;
        else
            return 2;
    }
    if (optind != count - 1)
        return 2;

    struct elf_origin origin = {.root = -1, .path = arguments[optind]};
    struct elf_file *binary = NULL;
    struct error *error = open_binary(&origin, root, &binary);
    if (error) {
        fprintf(stderr, "error: %s\n", error->lines.items[0]);
        error_free(error);
        return 3;
    }
    print_names(elf_symbols_create(binary, &origin, &search));
    return 0;
}
