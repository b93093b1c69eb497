"""Shared by the tests and the docstrings' examples."""

from tailsafe.kernels import jit

# Compiled, so that simulations are quick and equal calls agree to the last digit. Tests of the
# other tier use the fixture `each_tier`, and commands run as processes choose for themselves.
jit.compile_everything()
