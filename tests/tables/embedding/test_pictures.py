"""Pictures as cameras, scanners and editors save them, and folders of them."""

import io
import os
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from sdulearn import DataWarning, InputError
from sdulearn.asking.items import thumbnail
from sdulearn.tables.embedded import pictures_in
from sdulearn.tables.embedding.pictures import check_header, find_file, in_square, read_picture
from sdulearn.tables.spec import TableSpec
from sdulearn.tables.task import read_points

RED = (255, 0, 0)
WHITE = (255, 255, 255)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def png_that_claims(width, height):
    """A small PNG with another size in its header."""
    content = saved(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("image", "format", "options", "seen"),
    [
        (Image.new("L", (8, 8), 90), "JPEG", {}, (90, 90, 90)),
        (Image.new("1", (8, 8), 1), "BMP", {}, WHITE),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", {}, RED),
        (Image.new("I;16", (8, 8), 100 * 257), "PNG", {}, (100, 100, 100)),
        (Image.new("I;16B", (8, 8), 100 * 257), "TIFF", {}, (100, 100, 100)),
        (Image.fromarray(np.float32([[0.1, 0], [0.5, 0]])), "TIFF", {}, (51, 51, 51)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", {}, WHITE),
        (Image.new("RGBA", (8, 8), (*RED, 128)), "WEBP", {"lossless": True}, (255, 127, 127)),
        (Image.new("LA", (8, 8), (0, 0)), "PNG", {}, WHITE),
        (Image.new("P", (8, 8), 0), "GIF", {"transparency": 0}, WHITE),
        (Image.new("RGB", (8, 8), RED), "AVIF", {}, RED),
    ],
    ids=lambda value: getattr(value, "mode", None),
)
def test_every_mode_is_read_as_a_viewer_shows_it(image, format, options, seen):
    picture = read_picture(saved(image, format, **options))
    assert picture.mode == "RGB"
    np.testing.assert_allclose(picture.getpixel((0, 0)), seen, atol=2)


def test_a_photo_is_turned_upright():
    upright = Image.new("RGB", (32, 64), WHITE)
    upright.paste(RED, (0, 0, 32, 32))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # Turn it clockwise to show it.
    picture = read_picture(saved(upright.rotate(90, expand=True), "JPEG", exif=exif))
    assert picture.size == (32, 64)
    np.testing.assert_allclose(picture.getpixel((16, 8)), RED, atol=3)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (png_that_claims(9_000, 9_000), "over 80,000,000 pixels"),
        (png_that_claims(10_000, 10_000), "over 80,000,000 pixels"),
        (png_that_claims(50_000, 50_000), "over 80,000,000 pixels"),
        (png_that_claims(1, 5_000), "times as long as wide"),
        (b"", "is none of JPEG"),
        (b"<html>Not found</html>", "is none of JPEG"),
        (saved(Image.new("RGB", (8, 8)), "EPS"), "is none of JPEG"),
    ],
)
def test_what_is_no_usable_picture_is_refused_by_its_header(tmp_path, content, fault):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=f"a.png.*{fault}"):
        check_header(tmp_path / "a.png")


def test_a_truncated_picture_is_refused():
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    content = saved(Image.fromarray(noise), "JPEG")
    with pytest.raises(InputError, match=r"cannot be read.*Save it again"):
        read_picture(content[: len(content) // 2])


def test_only_a_regular_file_within_the_limit_is_opened(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe.png")
    for name in ("absent.png", "pipe.png", "x" * 5_000, "."):
        with pytest.raises(InputError, match="was not found") as raised:
            read_picture(tmp_path / name)
        assert len(str(raised.value)) < 500
    monkeypatch.setattr("sdulearn.tables.embedding.pictures.MAX_BYTES", 10)
    with pytest.raises(InputError, match="over 10 bytes"):
        read_picture(saved(Image.new("L", (8, 8)), "PNG"))


def test_a_folder_is_a_table_of_its_pictures(tmp_path):
    pictures = ["B.JPG", "a b.png", "cats/deep/é.jpeg", "dogs.png/1.Tif"]
    for name in [*pictures, "notes.txt", "cats/._1.jpg", ".thumbnails/1.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "cats/loop").symlink_to(tmp_path)
    with pytest.warns(DataWarning, match="4 of the entries.*skipped"):
        points = read_points(tmp_path, TableSpec())
    assert points.ids == pictures
    assert points.table.cells.columns.tolist() == ["image"]
    assert pictures_in(points.table, "image") == [tmp_path / name for name in pictures]


def test_a_folder_with_no_pictures_or_too_many_files_is_refused(tmp_path, monkeypatch):
    for name in ("a.heic", "b.heic"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"no pictures \(.jpg"):
        read_points(tmp_path, TableSpec())
    monkeypatch.setattr("sdulearn.tables.io.reading.MAX_FILES", 1)
    with pytest.raises(InputError, match="over 1 files"):
        read_points(tmp_path, TableSpec())


def test_paths_start_from_the_folder_of_the_table_and_may_be_the_ids(tmp_path):
    (tmp_path / "items.csv").write_text("photo,size\nimg/a.png,1\n/b.png,2\nn/a,3\n")
    points = read_points(tmp_path / "items.csv", TableSpec(id_column="photo", image=["Photo"]))
    assert points.ids[0] == "img/a.png"
    expected = [tmp_path / "img/a.png", tmp_path / "/b.png", None]
    assert pictures_in(points.table, "photo") == expected


def test_a_light_icon_a_deep_scan_and_an_animation_that_fades_in_stay_visible():
    shape = np.zeros((16, 16), bool)
    shape[4:12, 4:12] = True
    icon = Image.fromarray(np.uint8(255 * np.dstack([np.ones((16, 16, 3)), shape])))
    scan = Image.fromarray(np.uint16(4095 * shape))
    frames = [Image.new("L", (16, 16)), Image.fromarray(np.uint8(255 * shape))]
    animation = saved(frames[0], "GIF", save_all=True, append_images=frames[1:])
    for content in (saved(icon, "PNG"), saved(scan, "PNG"), animation):
        np.testing.assert_array_equal(np.asarray(read_picture(content))[..., 0], 255 * shape)


def test_a_wide_picture_is_padded_and_not_cropped():
    wide = Image.new("RGB", (160, 90), WHITE)
    wide.paste(RED, (2, 30, 12, 60))
    assert in_square(wide, 160).getpixel((7, 80)) == RED


def test_a_thumbnail_holds_no_comment_of_its_photo():
    photo = saved(Image.new("RGB", (8, 8), RED), "JPEG", comment=b"patient 17")
    assert b"patient 17" in photo
    assert b"patient 17" not in thumbnail(photo, 8)


def test_paths_from_windows_and_file_names_from_a_mac_are_found(tmp_path):
    (tmp_path / "pics").mkdir()
    file = tmp_path / "pics/cafe\u0301.png"
    file.touch()
    assert find_file(tmp_path, "pics\\caf\u00e9.png") == file


def test_a_parquet_column_of_bytes_and_paths_holds_pictures(tmp_path):
    content = saved(Image.new("RGB", (8, 8), RED), "PNG")
    cells = [{"bytes": content, "path": "red.png"}] * 2
    pd.DataFrame({"image": cells}).to_parquet(tmp_path / "items.parquet")
    table = read_points(tmp_path / "items.parquet", TableSpec(image=("image",))).table
    assert pictures_in(table, "image") == [content] * 2
