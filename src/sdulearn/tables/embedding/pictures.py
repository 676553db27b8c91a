"""Read a picture as a person would see it: upright, in colour, and on a ground that shows it."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

from sdulearn.core.errors import InputError, importing_extra

if TYPE_CHECKING:
    from PIL.Image import Image

Picture = Path | bytes
"""A file, or its content."""

# Decoding this many takes a third of a gigabyte. Cameras have up to 60 million.
_MAX_PIXELS = 80_000_000
# That many pixels of three bytes, uncompressed.
MAX_BYTES = 250_000_000
# A model fits the long side to a few hundred pixels, so nothing would be left of a thinner strip.
_MAX_ASPECT_RATIO = 100

# Pillow reads others too, and some of them by starting another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
# A JPEG decodes several times faster at a fraction of its size. Models look at fewer pixels still.
_MIN_DECODED_SIZE = (512, 512)
# A longer cell is no path, and would bury the message.
_MAX_QUOTED_LENGTH = 300
_BRIGHTEST_OF_8_BITS = 255
# Scanners and cameras store this many bits in a file of 16.
_DEPTHS = (8, 10, 12, 14, 16)
# A picture that is lighter than this, on average, would vanish on white.
_LIGHT_GREY = 215
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
# Enough to get past a title or a fade.
_MAX_FRAMES = 100


class PictureError(InputError):
    """A picture that cannot be used. A caller can add where it was named."""

    def __init__(self, picture: Picture, fault: str) -> None:
        name = "The picture"
        if isinstance(picture, Path):
            name += f" {str(picture)[:_MAX_QUOTED_LENGTH]}"
        super().__init__(f"{name} {fault}")
        self.picture = picture


def check_file(picture: Picture) -> None:
    """Refuse, without reading it, a file that is missing, forbidden or too large."""
    if isinstance(picture, bytes):
        n_bytes = len(picture)
    elif not os.path.isfile(picture):  # noqa: PTH113 (Path.is_file raises for an overlong name.)
        fault = "was not found. In a table's file, a path starts from that file's folder."
        raise PictureError(picture, fault)
    elif not os.access(picture, os.R_OK):
        raise PictureError(picture, "may not be read. Check its permissions.")
    else:
        n_bytes = picture.stat().st_size
    if n_bytes > MAX_BYTES:
        raise PictureError(picture, f"has over {MAX_BYTES:,} bytes, the limit. Shrink it.")


def check_header(picture: Picture) -> None:
    """Refuse, without decoding it, what is no picture or has too many pixels."""
    with _opened(picture):
        pass


def read_picture(picture: Picture) -> "Image":
    """The picture in RGB with no metadata, turned as its EXIF data say.

    Of an animation it is the frame with the most contrast.
    """
    with importing_extra():
        from PIL import ImageSequence

    with _opened(picture) as stored:
        if stored.format not in _ANIMATED_FORMATS:
            return _visible(stored)
        n_frames = min(_MAX_FRAMES, _MAX_PIXELS // (stored.width * stored.height))
        frames = map(_visible, islice(ImageSequence.Iterator(stored), n_frames))
        return max(frames, key=_contrast) if getattr(stored, "is_animated", False) else next(frames)


def read_first_frame(picture: Picture) -> "Image":
    """The picture as the models from before format 3 see it: always on white, and not stretched."""
    with _opened(picture) as stored:
        return _on_ground(_upright(stored, depths=_DEPTHS[-1:]), "white")


def in_square(image: "Image", side: int) -> "Image":
    """All of the picture, resized to fit a square that is filled up with its border's colour."""
    with importing_extra():
        from PIL import ImageOps

    pixels = np.asarray(image)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return ImageOps.pad(image, (side, side), color=tuple(np.median(border, axis=0).astype(int)))


def _visible(stored: "Image") -> "Image":
    image = _upright(stored, _DEPTHS)
    visible = _on_ground(image, "black" if _is_light_on_transparent(image) else "white")
    visible.info = {}
    return visible


def _upright(stored: "Image", depths: tuple[int, ...]) -> "Image":
    with importing_extra():
        from PIL import Image, ImageOps

    stored.draft(None, _MIN_DECODED_SIZE)
    image = ImageOps.exif_transpose(stored)
    return Image.fromarray(_in_8_bits(image, depths)) if image.mode[0] in "IF" else image


def _on_ground(image: "Image", colour: str) -> "Image":
    with importing_extra():
        from PIL import Image

    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA"))
    return image.convert("RGB")


def _is_light_on_transparent(image: "Image") -> bool:
    if not image.has_transparency_data:
        return False
    greys, opacities = np.asarray(image.convert("RGBA").convert("LA")).reshape(-1, 2).T
    is_opaque = opacities > opacities.max() / 2
    return bool(is_opaque.any() and greys[is_opaque].mean() > _LIGHT_GREY)


def _contrast(image: "Image") -> float:
    return float(np.asarray(image).std(axis=(0, 1)).sum())


def _in_8_bits(image: "Image", depths: tuple[int, ...]) -> np.ndarray:
    """Deep greys, which Pillow would clip to white. Those of 32 bits have no set range.

    Those of 16 bits are taken to use the first of the `depths` that holds them.
    """
    levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    if image.mode.startswith("I;16"):
        shares = levels / next(2**bits - 1 for bits in depths if levels.max() < 2**bits)
    else:
        shares = (levels - levels.min()) / (np.ptp(levels) or 1)
    return np.rint(_BRIGHTEST_OF_8_BITS * shares).astype(np.uint8)


def find_file(folder: Path, name: str) -> Path:
    """The file that a cell names, also if it was written on Windows or the file on a Mac."""
    spellings = [
        normalize(form, path) for path in (name, name.replace("\\", "/")) for form in ("NFC", "NFD")
    ]
    paths = [folder / spelling for spelling in dict.fromkeys([name, *spellings])]
    return next(filter(os.path.isfile, paths), paths[0]) if len(paths) > 1 else paths[0]


@contextmanager
def _opened(picture: Picture) -> Iterator["Image"]:
    with importing_extra():
        from PIL import Image, UnidentifiedImageError

    check_file(picture)
    source = picture if isinstance(picture, Path) else io.BytesIO(picture)
    too_large = f"has over {_MAX_PIXELS:,} pixels, the limit. Shrink it."
    with _explaining_faults(picture):
        try:
            image = Image.open(source, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise PictureError(picture, too_large) from None
        except UnidentifiedImageError:
            fault = f"is none of {', '.join(_FORMATS)}. Convert it, or take it out."
            raise PictureError(picture, fault) from None
        with image:
            if image.width * image.height > _MAX_PIXELS:
                raise PictureError(picture, too_large)
            if max(image.size) > _MAX_ASPECT_RATIO * min(image.size):
                fault = f"is over {_MAX_ASPECT_RATIO} times as long as wide, the limit. Crop it."
                raise PictureError(picture, fault)
            yield image


@contextmanager
def _explaining_faults(picture: Picture) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, SyntaxError, ValueError) as error:  # Pillow raises each of these.
        fault = f"cannot be read ({error}). Save it again, or take it out."
        raise PictureError(picture, fault) from error
