"""Sentence splitting: the rules behind `evisum_core.text.sentence_spans`."""
