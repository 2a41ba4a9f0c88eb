"""Speed beside the fastest peers."""
