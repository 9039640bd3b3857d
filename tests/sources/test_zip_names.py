"""The names in a ZIP are read in the encoding in which they were written."""

import io
import struct
import zipfile
import zlib

import pytest
from PIL import Image

from engine import analyze


def write_zip(path, stored_names, extras=None):
    """Write a ZIP with names in any encoding.

    `zipfile` writes only UTF-8, so ASCII placeholders of the same length are written and then replaced.
    """
    placeholders = [f"{index}~".ljust(len(name), "~") for index, name in enumerate(stored_names)]
    with zipfile.ZipFile(path, "w") as archive:
        for index, placeholder in enumerate(placeholders):
            Image.new("L", (4, 4), 10 * index).save(image := io.BytesIO(), "PNG")
            member = zipfile.ZipInfo(placeholder)
            member.extra = extras[index] if extras else b""
            archive.writestr(member, image.getvalue())
    data = path.read_bytes()
    for placeholder, name in zip(placeholders, stored_names, strict=True):
        data = data.replace(placeholder.encode(), name)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("pattern", ["{word}/img_{n}.png", "{n}/{word}{n}.png"])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp932", "表面の写真 裏面の写真"),  # The second byte of 表 is a backslash.
        ("cp932", "表 裏"),
        ("cp932", "犬 猫"),
        ("cp932", "ソフト ハード"),
        ("gbk", "猫 狗"),
        ("gbk", "训练集 测试集"),
        ("gbk", "正常 异常"),
        ("cp437", "Müller Meier"),
        ("cp437", "Äpfel Größe"),
        ("cp437", "niño niña"),
        ("cp437", "café thé"),
        ("cp850", "blå rød"),
        ("cp850", "maçã pêra"),
        ("utf-8", "café tea"),
        ("utf-8", "é a"),
        ("utf-8", "犬 猫"),
        ("utf-8", "кошки собаки"),
    ],
)
def test_names_without_the_utf8_flag(encoding, words, pattern, tmp_path, read):
    names = [pattern.format(word=word, n=n) for word in words.split() for n in range(3)]
    dataset = read(write_zip(tmp_path / "set.zip", [name.encode(encoding) for name in names]))
    assert sorted(dataset.files) == sorted(names)


def test_backslashes_between_japanese_names_still_separate_folders(tmp_path):
    names = [f"{word}\\{n}.png".encode("cp932") for word in ("予定表", "写真") for n in range(2)]
    assert set(analyze(write_zip(tmp_path / "set.zip", names)).classes) == {"予定表", "写真"}


def test_a_unicode_path_field_gives_the_name(tmp_path, read):
    names = [f"кошки/{n}.png" for n in range(3)]
    stored = [name.encode("cp866") for name in names]
    extras = [
        struct.pack("<HHBL", 0x7075, 5 + len(name.encode()), 1, zlib.crc32(old)) + name.encode()
        for name, old in zip(names, stored, strict=True)
    ]
    assert list(read(write_zip(tmp_path / "set.zip", stored, extras)).files) == names
