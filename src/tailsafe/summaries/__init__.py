"""What a pass over the data computes, and who runs it: threads or Dask."""
