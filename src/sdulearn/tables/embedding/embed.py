"""Embed texts or pictures: from the cache where it has them, and else by a pretrained network."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from sdulearn.core.devices import resolve_device
from sdulearn.core.errors import InputError, importing_extra, setting
from sdulearn.core.progress import progress
from sdulearn.tables.embedding import cache
from sdulearn.tables.embedding.models import ITEM_WORDS, PretrainedModel, file_digest, files_of
from sdulearn.tables.embedding.pictures import Picture, check_file, check_header, read_picture

# No model reads further, and splitting a whole book into tokens would take long.
MAX_TEXT_LENGTH = 50_000
# Work that is quicker than this shows no progress bar.
_SECONDS_BEFORE_PROGRESS = 2

_NO_FOREIGN_CODE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_WEIGHT_OPTIONS: dict[str, Any] = {
    "use_safetensors": True,
    "dtype": torch.float32,
    # Either of these would otherwise let transformers fetch compiled code from the hub.
    "use_kernels": False,
    "attn_implementation": "eager",
}
# One for texts and one for pictures.
_MAX_LOADED_NETWORKS = 2
_TRIAL_PICTURE_SIZE = (224, 224)


def embed_texts(
    model: PretrainedModel, texts: Sequence[str], *, device: str = "auto"
) -> NDArray[np.float32]:
    """A unit vector for each of one or more texts, as (n_texts, n_features)."""
    digests = [item_digest(text) for text in texts]
    vectors = cache.read_vectors(model.digest, digests)

    # A batch is padded to its longest text, so those of like length go together.
    by_length = sorted(zip(digests, texts, strict=True), key=lambda entry: len(entry[1]))
    new = {digest: _as_read(text) for digest, text in by_length if digest not in vectors}
    vectors |= _compute(model, new, device)
    return np.stack([vectors[digest] for digest in digests])


def embed_pictures(
    model: PretrainedModel, pictures: Sequence[Picture], *, device: str = "auto"
) -> NDArray[np.float32]:
    """A unit vector for each of one or more pictures, as (n_pictures, n_features).

    One that cannot be used raises a `PictureError`, if possible before any is encoded.
    """
    for picture in pictures:
        check_file(picture)
    reading = progress(pictures, "read", unit=" pictures", delay=_SECONDS_BEFORE_PROGRESS)
    digests = [item_digest(picture) for picture in reading]
    vectors = cache.read_vectors(model.digest, digests)

    by_digest = zip(digests, pictures, strict=True)
    new = {digest: picture for digest, picture in by_digest if digest not in vectors}
    for picture in new.values():
        check_header(picture)
    vectors |= _compute(model, new, device)
    return np.stack([vectors[digest] for digest in digests])


def item_digest(item: str | Picture) -> str:
    """The cache's key for a text or a picture: the SHA-256 of its content."""
    if isinstance(item, Path):
        return file_digest(item)
    content = _as_read(item).encode() if isinstance(item, str) else item
    return hashlib.sha256(content).hexdigest()


def _as_read(text: str) -> str:
    """Cut short, and without halves of surrogate pairs, which would stop the tokenizer."""
    return text[:MAX_TEXT_LENGTH].encode(errors="replace").decode()


def _compute(
    model: PretrainedModel, items: Mapping[str, Any], device: str
) -> dict[str, NDArray[np.float32]]:
    """The vectors of `items`, by digest. Each batch is cached at once, so a new start resumes."""
    if not items:
        return {}
    network = load_network(model, resolve_device(device))
    digests = list(items)
    vectors: dict[str, NDArray[np.float32]] = {}
    unit = f" {ITEM_WORDS[model.kind]}"
    with progress(
        None, "encode", total=len(items), unit=unit, delay=_SECONDS_BEFORE_PROGRESS
    ) as bar:
        for start in range(0, len(digests), network.batch_size):
            batch = digests[start : start + network.batch_size]
            outputs = network([items[digest] for digest in batch])
            computed = dict(zip(batch, normalize(outputs).cpu().numpy(), strict=True))
            cache.write_vectors(model.digest, computed)
            vectors |= computed
            bar.update(len(batch))
    return vectors


@lru_cache(_MAX_LOADED_NETWORKS)
def load_network(model: PretrainedModel, device: torch.device) -> "_TextNetwork | _PictureNetwork":
    """The network of `model` on `device`. No code that comes with a model is ever run.

    Called on a batch, it gives vectors of any length, as (n_items, n_features).
    """
    folder = files_of(model)
    network = _TextNetwork if model.kind == "text" else _PictureNetwork
    with _quiet_transformers():
        try:
            return network(folder, device)
        except (InputError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # Each architecture fails in a way of its own.
            reason = str(error).strip().partition("\n")[0]
            items = ITEM_WORDS[model.kind]
            raise InputError(
                f"{model.name} cannot encode {items} ({reason}). Give {setting(model.option)} a "
                f"model of {items} that needs no code of its own."
            ) from error


class _TextNetwork:
    """Pools the tokens as the model's makers say, and by their mean if they do not."""

    batch_size = 64

    def __init__(self, folder: Path, device: torch.device) -> None:
        with importing_extra():
            from sentence_transformers import SentenceTransformer

        self._network = SentenceTransformer(
            str(folder), device=str(device), model_kwargs=dict(_WEIGHT_OPTIONS), **_NO_FOREIGN_CODE
        )
        self(["A trial."])

    def __call__(self, items: Sequence[str]) -> torch.Tensor:
        return self._network.encode(
            list(items), batch_size=self.batch_size, convert_to_tensor=True, show_progress_bar=False
        )


class _PictureNetwork:
    """Takes the model's pooled output, or its class token if it has no trained pooler."""

    batch_size = 16

    def __init__(self, folder: Path, device: torch.device) -> None:
        with importing_extra():
            from PIL import Image
            from transformers import AutoImageProcessor, AutoModel

        # torchvision resizes slightly otherwise, and vectors must not depend on its presence.
        self._processor = AutoImageProcessor.from_pretrained(
            folder, backend="pil", **_NO_FOREIGN_CODE
        )
        network, report = AutoModel.from_pretrained(
            folder, output_loading_info=True, **_WEIGHT_OPTIONS, **_NO_FOREIGN_CODE
        )
        # transformers fills the weights that a file lacks with random numbers.
        untrained = report["missing_keys"]
        if any("pooler" not in name for name in untrained):
            raise ValueError("its file lacks some of the weights")
        self._has_trained_pooler = not untrained
        # CLIP and its like have a network for texts too.
        self._network = getattr(network, "vision_model", network).to(device)
        self._device = device
        self._forward(self._pixels(Image.new("RGB", _TRIAL_PICTURE_SIZE)))

    def __call__(self, items: Sequence[Picture]) -> torch.Tensor:
        # One at a time, so that only one is in memory at its full size.
        return self._forward(torch.cat([self._pixels(read_picture(item)) for item in items]))

    def _pixels(self, image: Any) -> torch.Tensor:
        return self._processor(image, return_tensors="pt")["pixel_values"]

    @torch.inference_mode()
    def _forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = self._network(pixel_values=pixels.to(self._device))
        if self._has_trained_pooler and "pooler_output" in output:
            return output.pooler_output.flatten(start_dim=1)
        return output.last_hidden_state[:, 0]


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Without its progress bar and its table of unused weights, which tell a user nothing."""
    with importing_extra():
        from transformers.utils import logging

    verbosity = logging.get_verbosity()
    had_progress_bar = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()
