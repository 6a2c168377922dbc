"""Fetching an archive. TFDS's own downloader has no time-out, and cannot unpack without TensorFlow."""

import contextlib
import hashlib
import http.client
import logging
import shutil
import tarfile
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kgc_jax.errors import UserError, brief
from kgc_jax.progress import track

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8
_BLOCK = 2**20


class Archive(NamedTuple):
    url: str
    sha256: str

    @contextlib.contextmanager
    def unpacked(self) -> Iterator[Path]:
        """A temporary folder with the archive's files, all at its top whatever folders they were in."""
        with tempfile.TemporaryDirectory() as name:
            packed, folder = Path(name, "archive"), Path(name, "files")
            try:
                self._fetch(packed)
            except (OSError, http.client.HTTPException) as error:
                raise UserError(
                    f"Could not download {self.url}: {brief(error)}. Fetch and unpack it yourself and pass "
                    "--config.data.path=FOLDER, or try the :demo variant, which needs no data set."
                ) from error
            folder.mkdir()
            with tarfile.open(packed, "r|*") as tar:
                for member in tar:
                    if member.isfile() and (content := tar.extractfile(member)):
                        with (folder / PurePosixPath(member.name).name).open("wb") as file:
                            shutil.copyfileobj(content, file)
            packed.unlink()
            yield folder

    def _fetch(self, target: Path) -> None:
        log.info("Downloading %s", self.url)
        digest = hashlib.sha256()
        with urllib.request.urlopen(self.url, timeout=TIMEOUT_SECONDS) as response, target.open("wb") as file:
            size = response.length or 0
            for block in track(iter(lambda: response.read(_BLOCK), b""), "MiB", -(-size // _BLOCK)):
                file.write(block)
                digest.update(block)
            if file.tell() < size:
                raise OSError(f"it was cut off after {file.tell():,} of {size:,} bytes")
        if digest.hexdigest() != self.sha256:
            raise OSError(f"its SHA-256 checksum is {digest.hexdigest()}, not {self.sha256}")
