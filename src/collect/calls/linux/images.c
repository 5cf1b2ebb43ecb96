#include "collect/calls/linux/images.h"

#include <unistd.h>

#include "os/os.h"
#include "process/linux/proc.h"

struct call_image *call_images_open(struct call_images *images, int fd, const char *path, int root,
                                    uint32_t tid)
{
    struct stat status = {0};
    fstat(fd, &status);
    /* Not by device: an overlay shows one file on two. */
    uint64_t stamp =
        map_mix((uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec) ^
        (uint64_t)status.st_size;
    struct call_image *image = map_get_pointer(&images->by_file, status.st_ino, stamp);
    if (image) {
        inode_set_add(&image->inodes, fd, tid);
        return image;
    }
    struct elf_file *file = NULL;
    error_free(elf_file_open(fd, &file));
    if (!file) {
        close(fd);
        return NULL;
    }
    image = heap_allocate(1, sizeof(*image));
    *image = (struct call_image){.path = heap_string(path), .file = file};
    inode_set_add(&image->inodes, fd, tid);
    proc_trim_path(image->path);
    image->origin = (struct elf_origin){root, image->path};
    elf_plt_init(&image->plt, file);
    map_put_pointer(&images->by_file, status.st_ino, stamp, image);
    array_push(&images->all, image);
    return image;
}

struct mapping call_images_resolve(struct call_images *images, const struct mapping_event *event,
                                   uint32_t tid, uint64_t time)
{
    struct mapping mapping = {.start = event->start, .end = event->end};
    if (!event->inode)
        return mapping;
    int root = root_table_find(&images->roots, tid);
    struct stat status;
    int fd = mapped_file_open(tid, root, event, time, &status);
    struct call_image *image = fd < 0 ? NULL : call_images_open(images, fd, event->path, root, tid);
    if (image && elf_file_code_bias(image->file, event->file_offset, event->end - event->start,
                                    &mapping.bias)) {
        mapping.bias += event->file_offset - event->start;
        mapping.owner = image;
    }
    return mapping;
}

const struct function_list *call_image_functions(struct call_image *image,
                                                 const struct call_images *images)
{
    struct symbol_search search = *images->search;
    /* The symbolizer searches for the same files, and reports their problems. */
    search.log = &(struct log){log_ignore};
    if (!image->list.binary)
        function_list_init(&image->list, image->file, &image->origin, &search);
    return &image->list;
}

const struct intern_table *call_image_inlined(struct call_image *image,
                                              const struct call_images *images, uint64_t deadline)
{
    struct symbol_search search = *images->search;
    /* The symbolizer searches for the same files, and reports their problems. */
    search.log = &(struct log){log_ignore};
    if (!image->has_read_inlined && os_monotonic_time() < deadline) {
        image->has_read_inlined = true;
        function_list_inlined(call_image_functions(image, images), &image->origin, &search,
                              deadline, &image->inlined);
    }
    return &image->inlined;
}

uint64_t call_image_file_offset(const struct call_image *image, uint64_t address)
{
    array_each (segment, &image->file->code_segments) {
        if (address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    }
    return UINT64_MAX;
}

void call_images_deinit(struct call_images *images)
{
    array_each (slot, &images->all) {
        struct call_image *image = *slot;
        function_list_deinit(&image->list);
        intern_deinit(&image->inlined);
        intern_deinit(&image->matched);
        intern_deinit(&image->resolved);
        array_deinit(&image->chosen);
        map_deinit(&image->sites);
        map_deinit(&image->trap_addresses);
        map_deinit(&image->call_paths);
        elf_plt_deinit(&image->plt);
        elf_file_close(image->file);
        inode_set_deinit(&image->inodes);
        free(image->path);
        free(image);
    }
    array_deinit(&images->all);
    map_deinit(&images->by_file);
    root_table_deinit(&images->roots);
}
