#include "collect/calls/linux/command_files.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "format/elf/elf_data.h"
#include "os/linux/descriptor.h"

enum {
    /* The kernel's two limits on interpreter scripts; see execve(2). */
    MAX_FIRST_LINE = 255,
    MAX_INTERPRETERS = 4,
    OUTPUT = 1, /* the descriptors of the child */
    ERRORS = 2,
};

/* As execvp would. The caller frees the result, which may be NULL. */
static char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return realpath(name, NULL);
    const char *search_path = getenv("PATH");
    AUTO_FREE char *folders = heap_string(search_path ? search_path : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = heap_format("%s/%s", *folder ? folder : ".", name);
        if (access(path, X_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

/* The program that runs a script, which the caller frees, or NULL. */
static char *find_interpreter(const char *path)
{
    char line[MAX_FIRST_LINE + 1] = {0};
    AUTO_CLOSE int fd = descriptor_open_regular(path);
    if (fd < 0 || read(fd, line, MAX_FIRST_LINE) < 2 || strncmp(line, "#!", 2) != 0)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    char *rest = NULL;
    const char *word = strtok_r(line + 2, " \t", &rest);
    if (word && strcmp(basename(word), "env") == 0)
        word = strtok_r(NULL, " \t", &rest);
    return word ? find_program(word) : NULL;
}

static struct call_image *open_file(const char *name, struct call_images *images)
{
    AUTO_FREE char *path = realpath(name, NULL);
    int fd = path ? descriptor_open_regular(path) : -1;
    int root = root_table_find(&images->roots, (uint32_t)getpid());
    return fd < 0 ? NULL : call_images_open(images, fd, path, root, (uint32_t)getpid());
}

/* The loaders of glibc and musl print the libraries, and run none of their code. */
static void run_loader(const char *loader, const char *program, struct buffer *listing)
{
    AUTO_CLOSE int output = memfd_create("libraries", MFD_CLOEXEC);
    if (output < 0 || strncmp(basename(loader), "ld-", 3) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, OUTPUT);
    posix_spawn_file_actions_adddup2(&actions, output, ERRORS);
    char *const arguments[] = {(char *)loader, "--list", (char *)program, NULL};
    pid_t pid;
    if (posix_spawn(&pid, loader, &actions, NULL, arguments, environ) == 0)
        waitpid(pid, NULL, 0);
    posix_spawn_file_actions_destroy(&actions);
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", output);
    descriptor_read_file(path, listing);
}

void command_files_open(const char *command, struct call_images *images)
{
    AUTO_FREE char *program = find_program(command);
    char *interpreter;
    for (int depth = 0;
         program && depth < MAX_INTERPRETERS && (interpreter = find_interpreter(program));
         depth++) {
        free(program);
        program = interpreter;
    }
    const struct call_image *image = program ? open_file(program, images) : NULL;
    GElf_Phdr segment;
    if (!image || !elf_data_segment(image->file, PT_INTERP, &segment))
        return;
    struct cursor name = elf_data_at(image->file, segment.p_vaddr);
    const char *loader = cursor_string(&name);
    CLEANUP(buffer_deinit) struct buffer listing = {0};
    if (!name.failed)
        run_loader(loader, program, &listing);
    /* A line reads "libc.so.6 => /lib/libc.so.6 (0x...)", or starts with the path. */
    for (char *rest = buffer_string(&listing), *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => ");
        char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");
        char *end = strstr(path, " (0x");
        if (end) {
            *end = '\0';
            open_file(path, images);
        }
    }
}
