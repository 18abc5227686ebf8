"""A zip of JSON, arrays and opaque bytes. Nothing in it can run code."""

import json
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ..core import InputError
from .atomic import atomic_file

MAX_UNPACKED_BYTES = 2**31
_INDEX = "model.json"


def write_archive(path: Path, contents: dict[str, Any]) -> None:
    """Nested JSON values go in the index; arrays and ONNX graphs in members that it points to."""
    members: dict[str, bytes] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, bytes):
            name, packed = f"graphs/{len(members)}.onnx", value
        elif isinstance(value, np.ndarray):
            buffer = BytesIO()
            np.save(buffer, value, allow_pickle=False)
            name, packed = f"arrays/{len(members)}.npy", buffer.getvalue()
        else:
            raise TypeError(f"A model file cannot hold a {type(value).__name__}.")
        members[name] = packed
        return {"$member": name}

    index = json.dumps(contents, default=set_aside, indent=1, allow_nan=False)
    with atomic_file(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, packed in {_INDEX: index.encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), packed)  # undated, so that runs repeat exactly


def read_archive(path: Path) -> Any:
    """The contents given to `write_archive`, with lists in place of tuples."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES:,} for "
                "a model file. Train the model again."
            )
        unread = set(archive.namelist())

        def fetch(entry: dict[str, Any]) -> object:
            if list(entry) != ["$member"]:
                return entry
            name = entry["$member"]
            unread.remove(name)  # each member once, so that the size limit holds
            packed = archive.read(name)
            return np.load(BytesIO(packed), allow_pickle=False) if name.endswith(".npy") else packed

        return json.loads(archive.read(_INDEX), object_hook=fetch)
