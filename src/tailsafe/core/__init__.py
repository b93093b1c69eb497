"""Mathematics on arrays and numbers. No I/O and no frames."""
