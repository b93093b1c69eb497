"""Settings, limits, the read-outs that turn a summary into an interval, and results."""
