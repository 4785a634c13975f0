"""Writes small music files with tags."""

import struct


def write_flac(path, seconds=200, **tags):
    """Its headers alone: the length, and Vorbis comments. A list gives a tag several times."""
    info = struct.pack(">HH6xQ16x", 4096, 4096, 44100 << 44 | 1 << 41 | 15 << 36 | 44100 * seconds)
    pairs = [(name, each) for name, value in tags.items() for each in (value if isinstance(value, list) else [value])]
    texts = [f"{name.upper()}={value}".encode() for name, value in pairs]
    comments = struct.pack("<II", 0, len(texts)) + b"".join(struct.pack("<I", len(text)) + text for text in texts)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"fLaC" + struct.pack(">I", len(info)) + info + struct.pack(">I", 0x84 << 24 | len(comments)) + comments
    )
    return path
