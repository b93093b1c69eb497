"""Arrays, frames and labels, checked and cut into blocks."""
