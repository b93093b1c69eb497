"""Turn what users pass into checked blocks, and reduce over them."""
