"""Draw plain arrays with Matplotlib."""
