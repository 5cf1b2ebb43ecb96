#include "track/linux/debug_frame.h"

#include "format/elf/elf_data.h"
#include "os/memory.h"

static bool has_table(const struct elf_file *file)
{
    return file && (elf_file_section(file, ".debug_frame", NULL) ||
                    elf_file_section(file, ".zdebug_frame", NULL));
}

struct debug_frame debug_frame_load(const struct elf_file *binary, const struct elf_origin *origin,
                                    const struct symbol_search *search)
{
    struct debug_frame frame = {0};
    const struct elf_file *holder = binary;
    if (!has_table(holder) && origin)
        holder = frame.debug_file = debug_file_find_local(binary, origin, search);
    if (has_table(holder)) {
        /* Without the table, frames are guessed from the code and marked so. */
        struct error *shortage = memory_check_optional(elf_data_inflated_size(holder));
        frame.dwarf = shortage ? NULL : dwarf_begin_elf(holder->elf, DWARF_C_READ, NULL);
        error_free(shortage);
    }
    if (!frame.dwarf)
        debug_frame_deinit(&frame);
    return frame;
}

void debug_frame_deinit(struct debug_frame *frame)
{
    dwarf_end(frame->dwarf);
    elf_file_close(frame->debug_file);
    *frame = (struct debug_frame){0};
}
