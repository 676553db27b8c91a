"""Embed texts or pictures: from the cache where it has them, and else by a pretrained network."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.nn.functional import normalize

from sdulearn.core.devices import resolve_device
from sdulearn.core.progress import progress
from sdulearn.tables.embedding import cache
from sdulearn.tables.embedding.models import ITEM_WORDS, PretrainedModel, file_digest
from sdulearn.tables.embedding.networks import load_network
from sdulearn.tables.embedding.pictures import Picture, check_file, check_header

MAX_TEXT_LENGTH = 1_000_000
"""In characters. A CPU core takes a minute or two for so many."""
# Work that is quicker than this shows no progress bar.
_SECONDS_BEFORE_PROGRESS = 2


def embed_texts(
    model: PretrainedModel, texts: Sequence[str], *, device: str = "auto"
) -> NDArray[np.float32]:
    """A unit vector for each of one or more texts, as (n_texts, n_features).

    A text whose characters the model does not know gets zeros.
    """
    digests = [item_digest(text) for text in texts]
    vectors = cache.read_vectors(model.cache_key, digests)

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
    vectors = cache.read_vectors(model.cache_key, digests)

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
    """Without halves of surrogate pairs, which would stop the tokenizer."""
    return text.encode(errors="replace").decode()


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
            cache.write_vectors(model.cache_key, computed)
            vectors |= computed
            bar.update(len(batch))
    return vectors
