"""EASE: an abstractor that reads only the evidence that an extractor lets through."""
