"""Raw TilingData bytes, decoded with the C++ declaration that laid them out."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from npulayout.core.dtypes import Dtype
from npulayout.core.shapes import round_up
from npulayout.tiling.errors import TilingError

MAX_DECLARATION = 1 << 17

_SCALARS = {
    **{
        f"{sign}int{width}_t": f"<{sign or 'i'}{width // 8}"
        for sign in ("", "u")
        for width in (8, 16, 32, 64)
    },
    **{"float": "<f4", "double": "<f8", "half": "<f2", "bool": "u1", "char": "i1", "size_t": "<u8"},
    **{"short": "<i2", "int": "<i4", "long": "<i8", "long long": "<i8", "unsigned": "<u4"},
    **{"unsigned char": "u1", "unsigned short": "<u2", "unsigned int": "<u4"},
    **{"unsigned long": "<u8", "unsigned long long": "<u8"},
}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_CONSTANT = re.compile(
    r"#define[ \t]+(\w+)[ \t]+\(?(\d{1,9})"
    r"|\b(?:const|constexpr)[ \t][\w \t:]{1,40}?\b(\w+)\s*=\s*(\d{1,9})\w*\s*;"
)
_OPENING = re.compile(
    r"BEGIN_TILING_DATA_DEF\s*\(\s*(?P<macro>\w+)\s*\)"
    r"|\b(?:struct|class)\b\s*(?P<head>[^{};]{0,200})\{"
    r"|#\s*pragma\s+pack\s*\((?P<pack>[^)\n]*)\)"
)
_MACRO_FIELD = re.compile(r"TILING_DATA_FIELD_DEF(_ARR|_STRUCT)?\s*\(([^()]*)\)")
_INITIALISER = re.compile(r"\{[^{}]*\}")
_BODY = re.compile(r"((?:[^{}]|\{[^{}]*\})*)\}([^;{}]*)")
_DECLARATOR = re.compile(r"([A-Za-z_]\w*)\s*(?:\[\s*(\w+)\s*\])?")


@dataclass
class Struct:
    """Where a struct's members lie. `scalars` lists (name, offset, type), those of nested structs too."""

    name: str
    size: int = 0
    alignment: int = 1
    scalars: list[tuple[str, int, Dtype]] = field(default_factory=list)
    nested: set[str] = field(default_factory=set)
    # The type of a member that is declared elsewhere. Nothing after it has a known offset.
    opaque: str = ""


def decode(data: Any, declaration: str) -> list[tuple[str, Any]]:
    """The (name, value) of every scalar member. `data` is the bytes, or their digits in hexadecimal."""
    struct = parse_struct(declaration)
    raw = _raw_bytes(data, struct)
    sizes = sorted({struct.size, round_up(struct.size, 8)})
    if len(raw) < struct.size or not (struct.opaque or len(raw) in sizes):
        expected = f"at least {struct.size}" if struct.opaque else " or ".join(map(str, sizes))
        raise TilingError(
            f"The data has {len(raw)} bytes, but {struct.name} takes {expected}, padding included. "
            "Use the declaration that this kernel was built with, and save GetDataSize() bytes."
        )
    return [(name, np.frombuffer(raw, dtype, 1, offset)[0].item()) for name, offset, dtype in struct.scalars]


def _raw_bytes(data: Any, struct: Struct) -> bytes:
    try:
        raw = data.encode(errors="replace") if isinstance(data, str) else bytes(memoryview(data))
    except TypeError:
        raise TilingError(
            f"With a struct, the fields must be raw bytes, not {type(data).__name__}."
        ) from None
    digits = re.sub(rb"0[xX]|[\s,]|^\xef\xbb\xbf", b"", raw)
    # Hexadecimal is at least twice as long as the struct, so true bytes of the right size are never mistaken.
    if re.fullmatch(rb"(?:[0-9a-fA-F]{2})+", digits) and (
        isinstance(data, str) or len(raw) >= 2 * struct.size
    ):
        if any(len(group) > 2 for group in re.findall(rb"(?<=0[xX])\w+", raw)) or (
            len(groups := re.split(rb"[\s,]+", raw.strip())) > 1 and len(groups[0]) in (4, 8, 16)
        ):
            raise TilingError(
                "The hexadecimal is grouped in words, whose byte order is open. Print single bytes, "
                "as `xxd -p` does."
            )
        return bytes.fromhex(digits.decode())
    if isinstance(data, str):
        raise TilingError(
            f"With a struct, text must be bytes in hexadecimal, as `xxd -p` prints them, not {data[:40]!r}."
        )
    return raw


def parse_struct(declaration: str) -> Struct:
    """The outermost struct of a header, in the macro form or as plain C++."""
    if not isinstance(declaration, str) or len(declaration) > MAX_DECLARATION:
        raise TilingError("The struct must be the text of its declaration, of at most 128 KiB.")
    text = _COMMENT.sub(" ", declaration)
    constants = {each[1] or each[3]: int(each[2] or each[4]) for each in _CONSTANT.finditer(text)}
    structs: dict[str, Struct] = {}
    packs = [8]
    for opening in _OPENING.finditer(text):
        if opening["pack"] is not None:
            packs = _repacked(packs, opening["pack"])
            continue
        if opening["macro"]:
            name, members = opening["macro"], _macro_members(text, opening)
            struct = _lay_out(name, members, structs, constants, pack=8, struct_alignment=8)
        else:
            name, members = _plain_members(text, opening)
            struct = _lay_out(name, members, structs, constants, pack=packs[-1], struct_alignment=1)
        structs[name] = struct
    outermost = [name for name in structs if not any(name in other.nested for other in structs.values())]
    if len(outermost) != 1:
        found = f"declares {', '.join(outermost)}" if outermost else "declares no struct"
        raise TilingError(
            f"The text {found}. Give one TilingData declaration: `struct Name {{ ... }};`, or "
            "BEGIN_TILING_DATA_DEF(Name) to END_TILING_DATA_DEF, after any structs that it contains."
        )
    return structs[outermost[0]]


def _repacked(packs: list[int], arguments: str) -> list[int]:
    if "pop" in arguments:
        return packs[:-1] or [8]
    width = re.search(r"\b(1|2|4|8|16)\b", arguments)
    if "push" in arguments:
        return [*packs, int(width[1]) if width else packs[-1]]
    return [*packs[:-1], int(width[1]) if width else 8]


# Type, name, and an array's length.
_Member = tuple[str, str, str | None]


def _macro_members(text: str, opening: re.Match[str]) -> list[_Member]:
    body, closed, _ = text[opening.end() :].partition("END_TILING_DATA_DEF")
    leftover = _MACRO_FIELD.sub("", body).replace(";", " ").strip()
    if leftover or not closed:
        found = f"holds {leftover[:60]!r}" if closed else "has no END_TILING_DATA_DEF"
        raise TilingError(f"{opening['macro']} {found}. Only TILING_DATA_FIELD_DEF lines can be read.")
    members: list[_Member] = []
    for match in _MACRO_FIELD.finditer(body):
        parts = [part.strip() for part in match[2].split(",")]
        if len(parts) != (3 if match[1] == "_ARR" else 2):
            raise TilingError(f"{match[0][:80]!r} has the wrong number of arguments.")
        members.append((parts[0], parts[-1], parts[1] if match[1] == "_ARR" else None))
    return members


def _plain_members(text: str, opening: re.Match[str]) -> tuple[str, list[_Member]]:
    body = _BODY.match(text, opening.end())
    head = re.sub(r"alignas\s*\(\s*[1248]\s*\)", "", opening["head"]).strip()
    if not body or not re.fullmatch(r"\w*", head) or not re.fullmatch(r"\s*\w*\s*", body[2]):
        raise TilingError(
            f"Cannot lay out {opening[0][:80]!r}: it must be closed, and have no base class or attribute. "
            "For a packed struct write `#pragma pack(1)` before it."
        )
    name = head or body[2].strip() or "the struct"
    members: list[_Member] = []
    statements = re.sub(r"\b(?:public|private)\s*:", "", _INITIALISER.sub("", body[1]))
    for statement in filter(None, map(str.strip, statements.split(";"))):
        if statement.startswith("static "):
            continue
        first, *rest = [part.partition("=")[0].strip() for part in statement.split(",")]
        typed = re.fullmatch(r"([\w:\s]+?)\s+(\w+\s*(?:\[.*\])?)", first[:200])
        declarators = [_DECLARATOR.fullmatch(each) for each in (typed[2] if typed else "", *rest)]
        if not typed or not all(declarators):
            raise TilingError(
                f"Cannot read the member {statement[:80]!r} of {name}. Write it as `TYPE name;`."
            )
        members += [(typed[1], each[1], each[2]) for each in declarators if each]
    return name, members


def _lay_out(
    name: str,
    members: list[_Member],
    structs: dict[str, Struct],
    constants: dict[str, int],
    pack: int,
    struct_alignment: int,
) -> Struct:
    struct = Struct(name, alignment=struct_alignment)
    for spelling, member, length in members:
        if struct.opaque:
            raise TilingError(
                f"{name}.{member} follows a {struct.opaque}, whose size is unknown. Put that type's "
                f"declaration before {name}, or spell it as one of {', '.join(list(_SCALARS)[:9])}."
            )
        kind = " ".join(spelling.rpartition("::")[2].removeprefix("const ").split())
        if length is not None and length not in constants and not re.fullmatch("[0-9]{1,9}", length):
            raise TilingError(f"The length {length!r} of {name}.{member} is unknown. Write it as a number.")
        if kind in _SCALARS:
            dtype = np.dtype(_SCALARS[kind])
            inner = Struct(kind, dtype.itemsize, dtype.itemsize, [(member, 0, dtype)])
        else:
            inner = structs.get(kind) or Struct(kind, opaque=kind)
            struct.nested.add(kind)
        alignment = min(inner.alignment if kind in _SCALARS else max(inner.alignment, struct_alignment), pack)
        offset = round_up(struct.size, alignment)
        if length is None:
            struct.scalars += [(each, offset + within, dtype) for each, within, dtype in inner.scalars]
        struct.size = offset + inner.size * (1 if length is None else constants.get(length) or int(length))
        struct.alignment = max(struct.alignment, alignment)
        struct.opaque = inner.opaque
        if len(struct.scalars) > 10_000:
            raise TilingError(f"{name} has more than 10000 fields. Give the TilingData declaration alone.")
    struct.size = round_up(struct.size, struct.alignment)
    return struct
