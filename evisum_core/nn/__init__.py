"""Transformer layers, BART and BERT."""
