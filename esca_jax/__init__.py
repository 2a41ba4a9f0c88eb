"""ESCA (Wang et al., 2021): an interaction matrix over sentences steers a pointer-generator."""
