"""Files from a folder or from the Hugging Face hub."""

from pathlib import Path

import huggingface_hub

from kgc_jax.errors import UserError


def fetch(name: str, patterns: list[str], kind: str) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        cause = f"huggingface.co did not supply it ({type(error).__name__})"
        raise UserError(f"The {kind} {name} is not a folder, and {cause}.") from error
