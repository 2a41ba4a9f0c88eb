"""One host of a job that broadcasts the cache entries named in `sys.argv`."""

import sys

from evisum_core import hosts, transfers
from evisum_core.cache_entries import get_cache_directory

if __name__ == "__main__":
    transfers._PIECE_BYTES = 64  # Each file spans several chunks.
    with hosts.joined():
        for name in sys.argv[1:]:
            transfers.broadcast_directory_entry(get_cache_directory("data") / name)
