"""From a corpus to batches: readers, oracle labels, seqio tasks and their cache."""
