"""Links each sentence of a summary to its evidence."""
