"""The mean of a column or of each segment, and the median of means."""
