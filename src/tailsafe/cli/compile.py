"""`tailsafe compile`."""

import sys


def compile_kernels() -> None:
    """Fill the compile cache ahead of time, so that no later job waits for the compiler."""
    from tailsafe.base.errors import InputError
    from tailsafe.cli.warm_up import JOBS
    from tailsafe.kernels import cache, jit

    if jit.process.mode == "never":
        raise InputError("compiling is turned off by TAILSAFE_COMPILE or NUMBA_DISABLE_JIT")
    folder = cache.writable_folder()
    if folder is None:
        raise InputError("the compile cache cannot be written; set NUMBA_CACHE_DIR to a folder")
    jit.compile_everything()
    for name, job in JOBS.items():
        print(f"Compiling {name}...", file=sys.stderr)
        job()
    print(f"The cache is in {folder}")
