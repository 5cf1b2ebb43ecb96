/* Converts between an image's RVAs and the CodeView addresses in its PDB's records. */
#pragma once

#include "format/pdb/pdb_file.h"
#include "format/pe/pe_file.h"

struct pdb_sections {
    struct pdb_file *file; /* borrowed */
    struct pe_section items[PE_MAX_SECTIONS];
    size_t count;
};

/* False if the PDB does not tell where the sections lie in an image of that size. */
bool pdb_sections_init(struct pdb_sections *sections, struct pdb_file *file, uint32_t image_size);

/* For a PDB that does not tell. */
void pdb_sections_copy(struct pdb_sections *sections, const struct pe_file *image);

/* Each gives 0 if there is no counterpart in a section of code. */
uint64_t pdb_sections_code_address(const struct pdb_sections *sections, uint32_t address);
uint32_t pdb_sections_rva(const struct pdb_sections *sections, uint64_t cv_address);

/* The same as the first, for the other sections. */
uint64_t pdb_sections_data_address(const struct pdb_sections *sections, uint32_t address);
