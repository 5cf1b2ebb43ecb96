#include "symbol/pe/store/stored_file.h"

void stored_file_deinit(struct stored_file *file)
{
    pdb_file_close(file->pdb);
    free(file->image);
    file_view_close(&file->view);
    buffer_deinit(&file->bytes);
    free(file->path);
    *file = (struct stored_file){0};
}
