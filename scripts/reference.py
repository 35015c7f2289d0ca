"""Prints docs/reference.md, from the protos and their comments."""

import pathlib
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

PROTOS = pathlib.Path(__file__).resolve().parents[1] / "proto"
FILES = [
    f"feedline/v1/{name}.proto"
    for name in ("pipeline", "function", "image", "audio", "video", "tensor")
]
PREFIX = ".feedline.v1."
HEAD = """# Reference

Every message of a spec. [spec.md](spec.md) and [kernels.md](kernels.md) explain how they behave.
`scripts/reference.py` writes this page from [the protos](../proto/feedline/v1)."""

Path = tuple[int, ...]


def parse() -> FileDescriptorSet:
    with tempfile.NamedTemporaryFile() as file:
        flags = ["-I", ".", "-I", "/usr/include", "--include_source_info", "-o", file.name]
        subprocess.run(["protoc", *flags, *FILES], cwd=PROTOS, check=True)
        return FileDescriptorSet.FromString(file.read())


def type_of(field: Any) -> str:
    name = field.type_name.removeprefix(PREFIX)
    if field.type_name.startswith(PREFIX):
        name = f"[{name}](#{name.lower().replace('.', '')})"
    name = name.lstrip(".") or FieldDescriptorProto.Type.Name(field.type)[5:].lower()
    return f"list of {name}" if field.label == field.LABEL_REPEATED else name


def section(name: str, comment: str, columns: str, rows: list[str]) -> str:
    table = [f"| {columns} |", "|---" * (columns.count("|") + 1) + "|", *rows] if rows else []
    return "\n\n".join(filter(None, [f"### {name}", comment, "\n".join(table)]))


def enum_section(enum: Any, scope: str, path: Path, comments: dict[Path, str]) -> str:
    rows = [
        f"| `{value.name}` | {comments.get((*path, 2, i), '')} |"
        for i, value in enumerate(enum.value)
    ]
    return section(scope + enum.name, comments.get(path, ""), "Value | Meaning", rows)


def message_sections(
    message: Any, scope: str, path: Path, comments: dict[Path, str]
) -> Iterator[str]:
    name = scope + message.name
    rows = [
        f"| `{field.name}` | {type_of(field)} | {comments.get((*path, 2, i), '')} |"
        for i, field in enumerate(message.field)
    ]
    yield section(name, comments.get(path, ""), "Field | Type | Meaning", rows)
    for i, nested in enumerate(message.nested_type):
        yield from message_sections(nested, name + ".", (*path, 3, i), comments)
    for i, enum in enumerate(message.enum_type):
        yield enum_section(enum, name + ".", (*path, 4, i), comments)


def sections() -> Iterator[str]:
    yield HEAD
    for file in sorted(parse().file, key=lambda file: FILES.index(file.name)):
        # A path is the field numbers and indices that lead to a declaration in its descriptor.
        comments = {
            tuple(place.path): " ".join(place.leading_comments.split()).replace("|", "\\|")
            for place in file.source_code_info.location
        }
        yield f"## {pathlib.Path(file.name).name}"
        for i, message in enumerate(file.message_type):
            yield from message_sections(message, "", (4, i), comments)
        for i, enum in enumerate(file.enum_type):
            yield enum_section(enum, "", (5, i), comments)


if __name__ == "__main__":
    print("\n\n".join(sections()))
