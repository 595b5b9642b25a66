"""ELF files, read forward only as a layer streams by."""
