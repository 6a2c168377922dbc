"""tensorflow-datasets builders, which need no TensorFlow. Each stores what the reader of `data.path` gives.

An example is one dialogue as a line of our JSON format, since TFDS needs TensorFlow for nested lists.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import filelock
import msgspec
import tensorflow_datasets as tfds

from kgc_jax.data.dialogue import Dialogue, Splits
from kgc_jax.data.download import Archive
from kgc_jax.data.readers import babi, holle, wizard
from kgc_jax.data.readers.conversions import choose_conversion
from kgc_jax.data.selection import SelectionData, SelectionDialogue
from kgc_jax.data.sources import Source, open_path
from kgc_jax.data.text_file import files_named
from kgc_jax.errors import UserError


def _configs(conversions: Sequence[str]) -> list[Any]:
    return [tfds.core.BuilderConfig(name=name) for name in conversions]


class _Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")  # Raise it whenever a reader's output changes.
    ARCHIVE: ClassVar[Archive]

    def __init__(self, **options: Any) -> None:
        super().__init__(**({"file_format": "parquet"} | options))

    def read(self) -> Splits | SelectionData:
        """The prepared data set, as the reader gave it."""
        extras = self.info.metadata
        kind = SelectionDialogue if "candidates" in extras else Dialogue
        splits: dict[str, Any] = {
            name: [msgspec.json.decode(example["dialogue"], type=kind) for example in self.as_data_source(name)]
            for name in self.info.splits
        }
        return SelectionData(splits, extras["candidates"], extras["facts"]) if kind is SelectionDialogue else splits

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict({"id": tfds.features.Text(), "dialogue": tfds.features.Text()}),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _files(self) -> contextlib.AbstractContextManager[Path]:
        return self.ARCHIVE.unpacked()

    def _split_generators(self, dl_manager: Any) -> Mapping[str, Any]:
        with self._files() as folder:
            data = open_path(folder, self.builder_config.name).read()
        if isinstance(data, SelectionData):
            self.info.metadata.update(candidates=data.candidates, facts=data.facts)
        splits = data.splits if isinstance(data, SelectionData) else data
        return {name: self._generate_examples(dialogues) for name, dialogues in splits.items()}

    def _generate_examples(self, dialogues: Sequence[Dialogue | SelectionDialogue]) -> Iterator[tuple[int, Any]]:
        for position, dialogue in enumerate(dialogues):
            yield position, {"id": dialogue.id, "dialogue": msgspec.json.encode(dialogue)}


class WizardOfWikipedia(_Builder):
    """Wizard of Wikipedia (Dinan et al., 2019), CC BY 4.0."""

    BUILDER_CONFIGS = _configs(wizard.CONVERSIONS)
    ARCHIVE = Archive(
        "http://parl.ai/downloads/wizard_of_wikipedia/wizard_of_wikipedia.tgz",
        "2a549627a83fea745efa2076a41d1c0078ad002ab2b54eae6a4e3d3d66ae24b7",
    )


class DialogBabi(_Builder):
    """dialog bAbI and DSTC2 (Bordes, Boureau and Weston, 2017), CC BY 3.0."""

    BUILDER_CONFIGS = _configs(babi.CONVERSIONS)
    ARCHIVE = Archive(
        "http://parl.ai/downloads/dialog_babi/dialog_babi.tar.gz",
        "bb36155ccd41eac91f806446c5728ee90374e5596156a9f7c1b86f8342cfc383",
    )


class HollE(_Builder):
    """Holl-E (Moghe et al., 2018), which states no licence."""

    BUILDER_CONFIGS = _configs(holle.CONVERSIONS)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "From https://drive.google.com/open?id=1xQBRDs5q_2xLOdOpbq7UeAmUM0Ht370A take train_data.json, dev_data.json "
        f"and test_data.json (in the folder main_data, not raw_data), and {holle.REFERENCES_FILE}."
    )

    def _files(self) -> contextlib.AbstractContextManager[Path]:
        folder = Path(self.data_dir_root, "downloads", "manual", self.name)
        needed = [f"{stem}.json" for (stem,) in holle.SPLIT_FILES.values()] + [holle.REFERENCES_FILE]
        if missing := [name for name in needed if not (folder.is_dir() and files_named(folder, [name]))]:
            raise UserError(
                f"Holl-E is a manual download. {self.MANUAL_DOWNLOAD_INSTRUCTIONS} Put them in {folder}, which lacks "
                f"{', '.join(missing)}; or pass their folder as --config.data.path; or try the :demo variant."
            )
        return contextlib.nullcontext(folder)


def open_by_name(name: str, conversion: str) -> Source:
    """Download and prepare the data set, unless TFDS's folder already has it."""
    kind = {kind.name: kind for kind in (WizardOfWikipedia, HollE, DialogBabi)}[name]
    chosen = choose_conversion(conversion, [config.name for config in kind.BUILDER_CONFIGS], name)
    builder = kind(config=chosen)
    if not builder.is_prepared():
        # Jobs that start together wait for the first. TFDS would print among the results.
        with filelock.FileLock(Path(builder.data_dir_root, f"{name}.lock")), contextlib.redirect_stdout(None):
            kind(config=chosen).download_and_prepare()
        builder = kind(config=chosen)
    return Source(sorted(Path(builder.data_dir).iterdir()), builder.read)
