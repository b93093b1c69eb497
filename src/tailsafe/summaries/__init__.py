"""What a pass over the data computes, and who runs it: threads, Dask or a SQL engine."""
