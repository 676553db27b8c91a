"""Read a picture as a person would see it: upright, in colour, and on white."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sdulearn.core.errors import InputError, importing_extra

if TYPE_CHECKING:
    from PIL.Image import Image

Picture = Path | bytes
"""A file, or its content."""

# Decoding this many takes a third of a gigabyte. Cameras have up to 60 million.
MAX_PIXELS = 80_000_000
# That many pixels of three bytes, uncompressed.
MAX_BYTES = 250_000_000
# A model enlarges the short side to a few hundred pixels, so a thinner strip would become huge.
MAX_ASPECT_RATIO = 100

# Pillow reads others too, and some of them by starting another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
# A JPEG decodes several times faster at a fraction of its size. Models look at fewer pixels still.
_MIN_DECODED_SIZE = (512, 512)
# A longer cell is no path, and would bury the message.
_MAX_QUOTED_LENGTH = 300
_BRIGHTEST_OF_8_BITS = 255
_BRIGHTEST_OF_16_BITS = 65_535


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
    """The picture in RGB, turned as its EXIF data say. Of an animation, the first frame."""
    with importing_extra():
        from PIL import Image, ImageOps

    with _opened(picture) as stored:
        stored.draft(None, _MIN_DECODED_SIZE)
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(_in_8_bits(image))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")


def _in_8_bits(image: "Image") -> np.ndarray:
    """Deep greys, which Pillow would clip to white. Those of 32 bits have no set range."""
    levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    if image.mode.startswith("I;16"):
        shares = levels / _BRIGHTEST_OF_16_BITS
    else:
        shares = (levels - levels.min()) / (np.ptp(levels) or 1)
    return np.rint(_BRIGHTEST_OF_8_BITS * shares).astype(np.uint8)


@contextmanager
def _opened(picture: Picture) -> Iterator["Image"]:
    with importing_extra():
        from PIL import Image, UnidentifiedImageError

    check_file(picture)
    source = picture if isinstance(picture, Path) else io.BytesIO(picture)
    too_large = f"has over {MAX_PIXELS:,} pixels, the limit. Shrink it."
    with _explaining_faults(picture):
        try:
            image = Image.open(source, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise PictureError(picture, too_large) from None
        except UnidentifiedImageError:
            fault = f"is none of {', '.join(_FORMATS)}. Convert it, or take it out."
            raise PictureError(picture, fault) from None
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise PictureError(picture, too_large)
            if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
                fault = f"is over {MAX_ASPECT_RATIO} times as long as wide, the limit. Crop it."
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
