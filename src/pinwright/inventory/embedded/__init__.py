"""What compilers and packers leave inside a binary or an archive about its contents."""
