"""Which pretrained model encodes a column: its name, where it lies, and a digest of its files."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Literal

from sdulearn.core.errors import InputError, importing_extra, setting
from sdulearn.tables.embedding import cache

Kind = Literal["text", "image"]
ModelName = str | PathLike[str]

DEFAULT_MODELS: dict[Kind, str] = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "image": "facebook/dinov2-small",
}
ITEM_WORDS: dict[Kind, str] = {"text": "texts", "image": "pictures"}

# The files that decide a model's vectors. Copies of one model differ in the others that they have.
_DIGESTED_FILES = (
    "*.safetensors",
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "preprocessor_config.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "[0-9]_*/*.safetensors",
    "[0-9]_*/config.json",
)

# Weights, settings and vocabularies. Code and pickled weights are never downloaded.
_FETCHED_FILES = ["*.safetensors", "*.json", "*.txt", "*.model"]

_E5_MODEL = re.compile(r"\be5-(small|base|large)(?!-instruct)", re.IGNORECASE)

# About 100 MB of paths and digests, and more pictures than a CPU encodes in half a day.
_MAX_REMEMBERED_FILES = 200_000


@dataclass(frozen=True, kw_only=True)
class PretrainedModel:
    """Enough to find a model again, and to notice if it has become another. It is plain data."""

    kind: Kind
    name: str
    """As the user gave it: a name on the hub, or a folder."""
    digest: str
    """The SHA-256 of its weights and settings."""
    revision: str | None = None
    """The commit, if it is from the hub."""
    folder: str | None = None
    """The absolute path, if it is not."""
    reads_whole: bool = False
    """False in models from before format 3, which saw a text's start and a picture's middle."""
    prefix: str = ""
    """What the model's makers ask to have before each text, if its files do not say so."""

    @property
    def cache_key(self) -> str:
        """All that decides an item's vector."""
        return f"{self.digest} whole {self.prefix}" if self.reads_whole else self.digest

    @property
    def option(self) -> str:
        """The setting that names it."""
        return _option_of(self.kind)


def find_model(kind: Kind, name: ModelName | None = None) -> PretrainedModel:
    """The model in the folder `name`, or else under that name on the hub, or the default one."""
    name = DEFAULT_MODELS[kind] if name is None else fspath(name)
    prefix = "query: " if _E5_MODEL.search(Path(name).name) else ""
    found = partial(PretrainedModel, kind=kind, name=name, reads_whole=True, prefix=prefix)
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        folder = folder.resolve()
        return found(digest=_digest(folder, name), folder=str(folder))

    known = cache.read_hub_model(name)
    if known is None:
        folder = _download(name, None, option=_option_of(kind))
        known = (folder.name, _digest(folder, name))
        cache.write_hub_model(name, *known)
    revision, digest = known
    return found(digest=digest, revision=revision)


def find_copy(model: PretrainedModel, name: ModelName | None) -> PretrainedModel:
    """The same model under another name, such as a folder that has moved. None keeps the name."""
    if name is None or fspath(name) == model.name:
        return model
    copy = find_model(model.kind, name)
    _check_same(model, copy.digest, copy.name)
    return replace(copy, reads_whole=model.reads_whole, prefix=model.prefix)


def files_of(model: PretrainedModel) -> Path:
    """The folder of a model's files, which are downloaded if need be, and checked."""
    if model.folder is None:
        folder = _cached_copy(model) or _download(model.name, model.revision, option=model.option)
    else:
        folder = Path(model.folder)
    if not folder.is_dir():
        raise InputError(
            f"The fit used the pretrained model in {folder}, which is gone. Say where it is now "
            f"with {setting(model.option)}."
        )
    _check_same(model, _digest(folder, model.name), str(folder))
    return folder


def _option_of(kind: Kind) -> str:
    return f"{kind}_model"


def _check_same(model: PretrainedModel, digest: str, found: str) -> None:
    if digest != model.digest:
        raise InputError(
            f"The files of {found} differ from those that {model.name} had at the fit, so its "
            f"embeddings would mislead the classifier. Name a copy of that model with "
            f"{setting(model.option)}, or fit anew."
        )


def _digest(folder: Path, name: str) -> str:
    files = sorted(path for pattern in _DIGESTED_FILES for path in folder.glob(pattern))
    if not any(path.suffix == ".safetensors" for path in files):
        raise InputError(
            f"{name} has no weights in a .safetensors file, the only kind that sdulearn loads. "
            "Choose another model, or save it again with `save_pretrained`."
        )
    lines = [f"{file_digest(path)} {path.relative_to(folder).as_posix()}" for path in files]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _cached_copy(model: PretrainedModel) -> Path | None:
    """The model's folder in the hub's cache, if that holds all of its files."""
    with suppress(OSError, InputError):
        folder = _snapshot(model.name, model.revision, local_files_only=True)
        if _digest(folder, model.name) == model.digest:
            return folder
    return None


def _snapshot(name: str, revision: str | None, *, local_files_only: bool) -> Path:
    with importing_extra():
        from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(
            name,
            revision=revision,
            allow_patterns=_FETCHED_FILES,
            local_files_only=local_files_only,
        )
    )


def _seems_whole(folder: Path) -> bool:
    """Whether it has weights, and the settings of each part that it lists."""
    listing = folder / "modules.json"
    modules = json.loads(listing.read_bytes()) if listing.exists() else []
    parts = [module["path"] for module in modules if not module["type"].endswith("Normalize")]
    has_parts = all((folder / part / "config.json").exists() for part in parts)
    return has_parts and any(folder.glob("*.safetensors"))


def _download(name: str, revision: str | None, *, option: str) -> Path:
    """The folder of the model's files, which is named after their revision.

    Other programs leave only some of them in the cache, so that is trusted only with no network.
    `option` is the setting by which the user can give a folder instead.
    """
    with importing_extra():
        import httpx2
        from huggingface_hub import constants, errors, model_info

    try:
        # The download itself would wait for a silent network without end.
        model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return _snapshot(name, revision, local_files_only=False)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise InputError(
            f"{name} is neither a folder nor a model on the Hugging Face Hub that you may read. "
            f"Check {setting(option)}. A private model needs `hf auth login`."
        ) from error
    except (OSError, httpx2.HTTPError) as error:
        with suppress(OSError):
            if _seems_whole(folder := _snapshot(name, revision, local_files_only=True)):
                return folder
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"The model {name} is not on this machine, and could not be downloaded ({reason}). "
            f"Connect to the internet once. Or run `hf download {name} --local-dir FOLDER` "
            f"elsewhere, copy the folder here, and name it with {setting(option)}."
        ) from error


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. A process reads it again only if it has changed."""
    status = path.stat()
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _digest_of_version(path.absolute(), version)


@lru_cache(_MAX_REMEMBERED_FILES)
def _digest_of_version(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
