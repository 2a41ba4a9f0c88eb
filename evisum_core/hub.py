"""Files of a pretrained model, named by its hub name or by a local folder."""

import json
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from evisum_core.errors import InputError


def find_file(model: str, filename: str) -> Path | None:
    """The file, or None if the model has none of that name. A file that was downloaded once needs no network."""
    if Path(model).is_dir():
        path = Path(model, filename)
        return path if path.is_file() else None
    try:
        cached = huggingface_hub.try_to_load_from_cache(model, filename)
        if cached is not None:
            return Path(cached) if isinstance(cached, str) else None
        return Path(huggingface_hub.hf_hub_download(model, filename))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError as error:
        raise InputError(
            f"{model} is a gated model. Please log in with `hf auth login`, or set HF_TOKEN, as a user who has "
            f"accepted its terms at {huggingface_hub.constants.ENDPOINT}/{model}"
        ) from error
    except (OSError, errors.HFValidationError) as error:
        cause = " ".join(str(error).split())  # The first line of an HTTP error has only its status.
        raise InputError(f"{model} is not a folder, and its {filename} cannot be downloaded: {cause}") from error


def require_file(model: str, filename: str) -> Path:
    path = find_file(model, filename)
    if path is None:
        raise InputError(f"{model} has no {filename}")
    return path


def identity(model: str) -> list[str | int]:
    """What tells one checkpoint from another. One in a local folder can change under its name."""
    return [model, *(file.stat().st_mtime_ns for file in sorted(Path(model).glob("*")))]


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a JSON object: {error}") from error
