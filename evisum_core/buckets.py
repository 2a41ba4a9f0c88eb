"""Files in a bucket, such as gs://NAME/PATH. They are copied to the cache, so that all other code sees a disk."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from evisum_core.cache_entries import ensure_directory_entry, get_cache_directory
from evisum_core.errors import InputError, first_line
from evisum_core.files import digest

Listing = dict[str, dict[str, Any]]  # Each file's details, by its path within the folder.


def is_url(place: str | PathLike[str]) -> bool:
    return "://" in str(place)


class Bucket:
    """A folder in any file system that fsspec knows."""

    def __init__(self, url: str) -> None:
        import fsspec

        self.url = url.rstrip("/")
        with self.failing("opened"):
            self.files, self._root = fsspec.url_to_fs(self.url, use_listings_cache=False)

    def path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def listing(self, folder: str = "") -> Listing:
        with self.failing("read"):
            found = self.files.find(self.path(folder).rstrip("/"), detail=True)
        names = {path.removeprefix(self._root).lstrip("/"): details for path, details in found.items()}
        if outside := [name for name in names if ".." in PurePosixPath(name).parts]:
            raise InputError(f"{self.url} has a file whose name leads out of it: {outside[0]}")
        return {
            name: details for name, details in names.items() if not name.endswith("/") and details["type"] == "file"
        }

    def download(self, names: list[str], folder: Path) -> None:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with self.failing("read"):
            if names:
                self.files.get(list(map(self.path, names)), [str(folder / name) for name in names])

    @contextmanager
    def failing(self, action: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except FileNotFoundError as error:  # Its message may be a bare path.
            raise InputError(f"{self.url} cannot be {action}: no such bucket or file ({first_line(error)})") from error
        except Exception as error:  # Each service's client has types of its own.
            raise InputError(f"{self.url} cannot be {action}: {first_line(error) or repr(error)}") from error


def fetched(url: str, wanted: Callable[[Listing], list[str]] = list) -> Path:
    """A copy of a file, or of the `wanted` files of a folder. A changed or corrupt copy is downloaded again."""
    bucket = Bucket(url)
    if not (listing := bucket.listing()):
        raise InputError(f"{url} does not exist")
    own_name = ""
    if "" in listing:
        parent, _, own_name = bucket.url.rpartition("/")
        bucket, listing, wanted = Bucket(parent), {own_name: listing[""]}, list
    names = sorted(wanted(listing))
    versions = get_cache_directory("buckets") / digest(url)
    folder = versions / digest([(name, repr(sorted(listing[name].items()))) for name in names])

    def download_files(output_directory: Path) -> None:
        print(f"Downloading {url}", file=sys.stderr)
        for outdated in set(versions.glob("?" * len(folder.name))) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        bucket.download(names, output_directory)

    return ensure_directory_entry(folder, download_files) / own_name


def located(place: str | PathLike[str], wanted: Callable[[Listing], list[str]] = list) -> Path:
    """A path or a URL, on this machine's disk."""
    return fetched(str(place), wanted) if is_url(place) else Path(place).expanduser()
