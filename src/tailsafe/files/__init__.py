"""Read files and pipes into batches, and write tables."""
