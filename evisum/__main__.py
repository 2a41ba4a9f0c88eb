from evisum.cli import process

process()
