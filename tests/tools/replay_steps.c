/* Walks the stacks that tests/workloads/windows/stepper.c wrote, and compares each with its true
 * callers.
 *
 * Usage: replay_steps STEPS [PDB...]
 * It prints a line for each: "whole", "cut", "skips" or "invents"; "guessed" or "sure"; the last
 * true frame; and the leaf. A frame is its image's base and an offset. */
#include <inttypes.h>
#include <stdio.h>

#include "../workloads/windows/steps.h"
#include "arch/registers.h"
#include "base/array.h"
#include "model/stack_copy.h"
#include "unwind/pe/pe_walker.h"

enum {
    MAX_FRAMES = 1024,
};

struct image {
    struct frame_data_source source;
    struct traced_image site;
    struct pe_file file;
    struct pdb_file *pdb;
    struct frame_walker *walker;
};

struct replay {
    struct code_map map;
    ARRAY(struct image *) images;
};

struct snapshot {
    struct traced_step step;
    const uint8_t *return_addresses;
    const uint8_t *stack;
};

static struct pdb_file *open_pdb(struct frame_data_source *source)
{
    return CONTAINER_OF(source, struct image, source)->pdb;
}

static void ignore(struct frame_data_source *source)
{
    (void)source;
}

static struct frame_walker *find(struct code_map *map, uint64_t address, struct frame *frame)
{
    struct replay *replay = CONTAINER_OF(map, struct replay, map);
    for (uint32_t index = 0; index < replay->images.count; index++) {
        struct image *image = replay->images.items[index];
        *frame = (struct frame){.module = index, .offset = address - image->site.base};
        if (frame->offset < image->site.size)
            return image->walker;
    }
    return NULL;
}

static bool take(struct cursor *bytes, void *into, size_t size)
{
    const uint8_t *from = cursor_bytes(bytes, size);
    return from && memcpy(into, from, size);
}

static bool next_snapshot(struct cursor *bytes, struct snapshot *snapshot)
{
    if (!take(bytes, &snapshot->step, sizeof(snapshot->step)))
        return false;
    snapshot->return_addresses = cursor_bytes(bytes, 8ULL * snapshot->step.call_count);
    snapshot->stack = cursor_bytes(bytes, snapshot->step.stack_size);
    return snapshot->step.stack_size && !bytes->failed;
}

static struct buffer read_file(const char *path)
{
    struct buffer bytes = {0};
    FILE *file = fopen(path, "rb");
    if (!file)
        exit(1);
    uint8_t piece[65536];
    for (size_t size; (size = fread(piece, 1, sizeof(piece), file));)
        buffer_append(&bytes, piece, size);
    fclose(file);
    return bytes;
}

static void add_images(struct replay *replay, struct cursor bytes)
{
    for (struct snapshot snapshot; next_snapshot(&bytes, &snapshot);)
        continue;
    for (struct traced_image site; take(&bytes, &site, sizeof(site));) {
        struct image *image = heap_allocate(1, sizeof(*image));
        *image = (struct image){.source = {open_pdb, ignore}, .site = site};
        if (pe_file_parse(cursor_bytes(&bytes, site.size), site.size, PE_LAYOUT_MEMORY,
                          &image->file))
            exit(1);
        image->walker = pe_walker_create(&image->file, &image->source);
        array_push(&replay->images, image);
    }
}

static void add_pdb(struct replay *replay, const struct buffer *bytes)
{
    struct pdb_file *pdb;
    if (pdb_file_open(bytes->bytes, bytes->size, &pdb))
        exit(1);
    struct build_id id = pdb_file_build_id(pdb);
    array_each (image, &replay->images) {
        if (!memcmp((*image)->file.build_id.bytes, id.bytes, id.size))
            (*image)->pdb = pdb;
    }
}

static uint64_t base_of(const struct replay *replay, const struct frame *frame)
{
    return replay->images.items[frame->module]->site.base;
}

/* Counts from 1 at the outermost, and gives 0 if none of the first `count` returns there. */
static size_t place_among_calls(const struct snapshot *snapshot, size_t count, uint64_t address)
{
    while (count && memcmp(snapshot->return_addresses + 8 * (count - 1), &address, 8) != 0)
        count--;
    return count;
}

static void check_step(struct replay *replay, const struct snapshot *snapshot)
{
    struct registers registers = {.known = REGISTERS_ALL,
                                  .word_size = replay->images.items[0]->file.word_size};
    memcpy(registers.values, snapshot->step.registers, sizeof(registers.values));
    struct stack_segment segment = {registers.values[REGISTER_SP], snapshot->step.stack_size,
                                    snapshot->stack};
    struct stack_copy copy = stack_copy_over(&segment, 1, 0);
    struct frame frames[MAX_FRAMES] = {0};
    struct unwound unwound =
        unwind_stack(&replay->map, &registers, &copy.memory, frames, MAX_FRAMES);

    const char *verdict = unwound.end == STACK_WHOLE ? "whole" : "cut";
    const struct frame *culprit = NULL;
    bool is_guessed = false;
    /* The callers of the function that began the stepping are not known. */
    size_t calls = snapshot->step.call_count, index = 1;
    for (; calls && index < unwound.count; index++) {
        uint64_t address = base_of(replay, &frames[index]) + frames[index].offset + 1;
        size_t place = place_among_calls(snapshot, calls, address);
        if (place != calls) {
            verdict = place ? "skips" : "invents";
            culprit = &frames[index - 1];
            is_guessed = frames[index].guessed;
            break;
        }
        is_guessed |= frames[index].guessed;
        calls--;
    }
    if (!culprit && calls && unwound.end == STACK_WHOLE)
        verdict = "skips";
    if (!culprit)
        culprit = &frames[MAX(unwound.count, (size_t)1) - 1];
    printf("%s %s %" PRIx64 "+%" PRIx64 " %" PRIx64 "+%" PRIx64 "\n", verdict,
           is_guessed ? "guessed" : "sure", base_of(replay, culprit), culprit->offset,
           base_of(replay, frames), frames->offset);
}

int main(int argc, char **argv)
{
    struct replay replay = {.map.find = find};
    AUTO_ARRAY ARRAY(struct buffer) files = {0};
    for (int index = 1; index < argc; index++)
        array_push(&files, read_file(argv[index]));
    if (!files.count)
        return 1;
    struct cursor steps = cursor_over(files.items->bytes, files.items->size);
    add_images(&replay, steps);
    for (size_t index = 1; index < files.count; index++)
        add_pdb(&replay, &files.items[index]);
    for (struct snapshot snapshot; replay.images.count && next_snapshot(&steps, &snapshot);)
        check_step(&replay, &snapshot);
    array_each (image, &replay.images) {
        (*image)->walker->destroy((*image)->walker);
        pdb_file_close((*image)->pdb);
        free(*image);
    }
    array_deinit(&replay.images);
    array_each (file, &files)
        buffer_deinit(file);
    return 0;
}
