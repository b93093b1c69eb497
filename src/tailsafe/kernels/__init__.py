"""The loops that Numba compiles. Their source, and no other, names the compile cache."""
