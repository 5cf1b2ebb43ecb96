/* The private, temporary folder into which ngen.exe writes one PDB, as NAME\ID\NAME. */
#pragma once

#include "os/windows/api.h"

struct pdb_folder {
    char *path;
    HANDLE handle; /* keeps it from being renamed, and from being taken for an orphan */
};

/* It first removes the folders that killed runs have left. The folder needs deinit either way. */
MUST_CHECK struct error *pdb_folder_create(struct pdb_folder *folder);

/* Appends the PDB's bytes. */
MUST_CHECK struct error *pdb_folder_read(const struct pdb_folder *folder, struct buffer *bytes);

/* Removes it. */
void pdb_folder_deinit(struct pdb_folder *folder);
