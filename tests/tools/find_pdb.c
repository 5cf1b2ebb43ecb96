/* Looks twice for the PDB of an image, as a recording of it on this machine would, and prints the
 * log and then the path found. Usage: find_pdb IMAGE [FILE...], where the files form a bundle. */
#include <stdio.h>

#include "symbol/pe/store/seen_set.h"
#include "symbol/pe/store/store.h"

struct listed_bundle {
    struct file_bundle bundle;
    char **paths;
    size_t count;
};

static void check(struct error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->lines.items[0]);
        exit(1);
    }
}

static bool read_listed(struct file_bundle *bundle, const char *name, size_t index,
                        struct buffer *bytes)
{
    (void)name;
    struct listed_bundle *listed = CONTAINER_OF(bundle, struct listed_bundle, bundle);
    if (index >= listed->count)
        return false;
    struct file_view view;
    check(file_view_open(listed->paths[index], &view));
    buffer_append(bytes, view.bytes, view.size);
    file_view_close(&view);
    return true;
}

static void print(struct log *log, enum log_level level, const char *message)
{
    (void)log;
    (void)level;
    puts(message);
}

int main(int argc, char **argv)
{
    struct file_view view;
    struct pe_file image;
    check(file_view_open(argv[1], &view));
    check(pe_file_parse(view.bytes, view.size, PE_LAYOUT_FILE, &image));
    struct module module = {.path = argv[1],
                            .build_id = image.build_id,
                            .stamp = image.stamp,
                            .debug_path = image.pdb_path};
    struct listed_bundle listed = {{.read = read_listed}, argv + 2, (size_t)argc - 2};
    struct symbol_search search = {.bundle = &listed.bundle,
                                   .is_local = true,
                                   .seen = seen_set_create(),
                                   .log = &(struct log){print}};
    for (int round = 0; round < 2; round++) {
        struct stored_file found;
        bool is_found = store_find_pdb(&module, &search, &found);
        if (round)
            puts(is_found ? found.path : "none");
        stored_file_deinit(&found);
    }
    seen_set_destroy(search.seen);
    file_view_close(&view);
    return 0;
}
