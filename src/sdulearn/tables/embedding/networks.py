"""The pretrained networks. No code that comes with a model is ever run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from sdulearn.core.errors import InputError, importing_extra, setting
from sdulearn.tables.embedding.models import ITEM_WORDS, PretrainedModel, files_of
from sdulearn.tables.embedding.pictures import Picture, in_square, read_first_frame, read_picture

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

# Attention takes memory for the square of a window's tokens, in each head. A batch has this many.
_MAX_ATTENTION_CELLS = 2**22
_MAX_WINDOW_TOKENS = 512
# A window is tokenised anew, and may then have a few more tokens at its ends.
_SPARE_TOKENS = 4
# A text is unreadable if the model has no token for this share of its characters.
_MAX_UNKNOWN_SHARE = 0.4
# Of a model's own prompts, those that suit our use, the best first.
_PROMPT_NAMES = ("classification", "clustering", "query")


@lru_cache(_MAX_LOADED_NETWORKS)
def load_network(model: PretrainedModel, device: torch.device) -> "TextNetwork | PictureNetwork":
    """The network of `model` on `device`.

    Called on a batch, it gives vectors of any length, as (n_items, n_features).
    """
    folder = files_of(model)
    network = TextNetwork if model.kind == "text" else PictureNetwork
    with _quiet_transformers():
        try:
            return network(model, folder, device)
        except (InputError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # Each architecture fails in a way of its own.
            reason = str(error).strip().partition("\n")[0]
            items = ITEM_WORDS[model.kind]
            raise InputError(
                f"{model.name} cannot encode {items} ({reason}). Give {setting(model.option)} a "
                f"model of {items} that needs no code of its own."
            ) from error


class TextNetwork:
    """Pools the tokens as the model's makers say, and by their mean if they do not.

    A long text gets the mean over windows of equal length, and an unreadable one zeros.
    """

    batch_size = 64

    def __init__(self, model: PretrainedModel, folder: Path, device: torch.device) -> None:
        with importing_extra():
            from sentence_transformers import SentenceTransformer

        self._network = SentenceTransformer(
            str(folder), device=str(device), model_kwargs=dict(_WEIGHT_OPTIONS), **_NO_FOREIGN_CODE
        )
        # A model of static word vectors has no transformer, and no limit on a text's length.
        transformer = getattr(self._network[0], "auto_model", None)
        if transformer is not None:
            _load_checked(type(transformer), Path(transformer.name_or_path))
        self._max_tokens = 1 if transformer is None else int(self._network.max_seq_length or 1)
        self._has_windows = model.reads_whole and transformer is not None
        self._prompt = (model.prefix or self._own_prompt()) if model.reads_whole else None
        self(["A trial."])

    def __call__(self, items: Sequence[str]) -> Tensor:
        if not self._has_windows:
            return self._encode(items, self._max_tokens)
        with _quiet_transformers():
            windows = [self._windows(text) for text in items]
        longest = min(self._max_tokens, _MAX_WINDOW_TOKENS)
        every_window = [window for of_text in windows for window in of_text]
        vectors = normalize(self._encode(every_window or [""], longest))
        ends = np.cumsum([len(of_text) for of_text in windows])
        return torch.stack([part.sum(dim=0) for part in vectors.tensor_split(ends.tolist())[:-1]])

    def _own_prompt(self) -> str | None:
        """None leaves it to the model's default."""
        if self._network.default_prompt_name is not None:
            return None
        prompts = {name.casefold(): text for name, text in self._network.prompts.items() if text}
        return next((prompts[name] for name in _PROMPT_NAMES if name in prompts), None)

    def _windows(self, text: str) -> list[str]:
        """The parts of the text that the model reads at once. An unreadable text has none."""
        tokenizer = self._network.tokenizer
        tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        spans = np.array(tokens["offset_mapping"], np.int64).reshape(-1, 2)
        lengths = np.diff(spans)[:, 0]
        is_unknown = np.array(tokens["input_ids"]) == tokenizer.unk_token_id
        if not len(spans) or lengths[is_unknown].sum() > _MAX_UNKNOWN_SHARE * lengths.sum():
            return []

        n_added = len(tokenizer(self._prompt or "")["input_ids"]) + _SPARE_TOKENS
        capacity = max(min(self._max_tokens, _MAX_WINDOW_TOKENS) - n_added, 1)
        parts = np.array_split(spans, math.ceil(len(spans) / capacity))
        return [text[part[0, 0] : part[-1, 1]] for part in parts]

    def _encode(self, texts: Sequence[str], max_tokens: int) -> Tensor:
        # No token is shorter than a byte.
        n_tokens = min(max(len(text.encode()) for text in texts) + _SPARE_TOKENS, max_tokens)
        return self._network.encode(
            list(texts),
            prompt=self._prompt,
            batch_size=min(max(_MAX_ATTENTION_CELLS // n_tokens**2, 1), self.batch_size),
            convert_to_tensor=True,
            show_progress_bar=False,
        )


class PictureNetwork:
    """Takes the model's pooled output, or its class token if it has no trained pooler."""

    batch_size = 16

    def __init__(self, model: PretrainedModel, folder: Path, device: torch.device) -> None:
        with importing_extra():
            from PIL import Image
            from transformers import AutoImageProcessor, AutoModel

        # torchvision resizes slightly otherwise, and vectors must not depend on its presence.
        self._processor = AutoImageProcessor.from_pretrained(
            folder, backend="pil", **_NO_FOREIGN_CODE
        )
        network, self._has_trained_pooler = _load_checked(AutoModel, folder)
        # CLIP and its like have a network for texts too.
        self._network = getattr(network, "vision_model", network).to(device)
        self._device = device
        self._reads_whole = model.reads_whole
        trial = self._processed(Image.new("RGB", _TRIAL_PICTURE_SIZE))
        self._side = trial.shape[-1]
        self._forward(trial)

    def __call__(self, items: Sequence[Picture]) -> Tensor:
        # One at a time, so that only one is in memory at its full size.
        return self._forward(torch.cat([self._pixels(item) for item in items]))

    def _pixels(self, picture: Picture) -> Tensor:
        if not self._reads_whole:
            return self._processed(read_first_frame(picture))
        square = in_square(read_picture(picture), self._side)
        return self._processed(square, do_resize=False, do_center_crop=False)

    def _processed(self, image: Any, **steps: bool) -> Tensor:
        return self._processor(image, return_tensors="pt", **steps)["pixel_values"]

    @torch.inference_mode()
    def _forward(self, pixels: Tensor) -> Tensor:
        output = self._network(pixel_values=pixels.to(self._device))
        if self._has_trained_pooler and "pooler_output" in output:
            return output.pooler_output.flatten(start_dim=1)
        return output.last_hidden_state[:, 0]


def _load_checked(network_class: Any, folder: Path) -> tuple[Any, bool]:
    """A network, and whether its pooler is trained. transformers makes up weights that it lacks."""
    network, report = network_class.from_pretrained(
        folder, output_loading_info=True, **_WEIGHT_OPTIONS, **_NO_FOREIGN_CODE
    )
    untrained = report["missing_keys"]
    if any("pooler" not in name for name in untrained):
        raise ValueError("its file lacks some of the weights")
    return network, not untrained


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
