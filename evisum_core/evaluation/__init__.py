"""Measures of summaries, their statistics, and a record of finished work."""
