"""Config files: Python modules with a `get_config()` and a table of `VARIANTS`."""

import runpy
from pathlib import Path
from typing import Any

from kgc_jax.errors import UserError, suggest

_PACKAGE = Path(__file__).resolve().parents[1]
SAMPLES = _PACKAGE / "data" / "samples"
# A wheel holds the configs inside the package, a checkout beside it.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def load_config(choice: str) -> Any:
    """The config that `FILE.py[:variant,...]` or `NAME[:variant,...]` names. Variants apply in order,
    but for any that the file lists as `FIRST`.
    """
    path, variants = _parse(choice)
    module = runpy.run_path(str(path))
    if "get_config" not in module:
        raise UserError(f"{path}: a config file must define get_config().")
    config, known = module["get_config"](), module.get("VARIANTS", {})
    for variant in sorted(variants, key=lambda name: name not in module.get("FIRST", ())):
        if variant not in known:
            raise UserError(f"{path.name} has no variant {variant}. {suggest(variant, known)}")
        known[variant](config)
    return config


def default_workdir(choice: str) -> Path:
    path, variants = _parse(choice)
    return Path("runs", "-".join([path.stem, *variants]))


def _parse(choice: str) -> tuple[Path, list[str]]:
    name, listed = (choice, "") if choice.endswith(".py") or ":" not in choice else choice.rsplit(":", 1)
    variants = [variant.strip() for variant in listed.split(",") if variant.strip()]
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.py"))}
    if name in shipped:
        return shipped[name], variants
    path = Path(name).expanduser()
    if not (path.suffix == ".py" and path.is_file()):
        raise UserError(f"{name} is not a .py file or a shipped config. {suggest(path.stem, shipped)}")
    return path, variants
