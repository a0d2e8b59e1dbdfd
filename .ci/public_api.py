#!/usr/bin/env python3
"""Compare the `gradlift` crate's public surface, with every feature on, to public-api.txt.

A line that disappears or changes is a broken promise, and fails. So does one that is not listed
yet: `--update` adds those, and never removes any. The surface is read from rustdoc's JSON.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from signatures import Json, bounds, function, generics, path, type_of

ROOT = Path(__file__).resolve().parent.parent
LISTING = ROOT / "public-api.txt"
CRATES = [
    "gradlift",
    "gradlift_inference",
    "gradlift_runtime",
    "gradlift_solvers",
    "gradlift_stats",
    "gradlift_trace",
]
# Not exported, but they decide what an exported trait accepts, so their impls are promised too.
HIDDEN_BOUNDS = {"Row", "Writable"}
# Of the compiler's own marks, only Send and Sync are promised.
UNPROMISED = {
    "Drop",
    "Freeze",
    "RefUnwindSafe",
    "StructuralPartialEq",
    "Unpin",
    "UnsafeUnpin",
    "UnwindSafe",
}

Crate = dict[str, Json]


def output(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def documented(target: Path) -> dict[str, Crate]:
    """Rustdoc's JSON for each crate. Only rustdoc runs as unstable, so nothing is built again."""
    with tempfile.TemporaryDirectory() as folder:
        wrapper = Path(folder) / "rustdoc"
        rustdoc = shlex.quote(os.environ.get("RUSTDOC", "rustdoc"))
        wrapper.write_text(f'#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec {rustdoc} "$@"\n')
        wrapper.chmod(0o755)
        flags = {"RUSTDOC": str(wrapper), "RUSTDOCFLAGS": "-Zunstable-options --output-format=json"}
        command = ["cargo", "doc", "--quiet", "--workspace", "--all-features", "--no-deps"]
        subprocess.run(command, cwd=ROOT, env=os.environ | flags, check=True)
    return {name: json.loads((target / "doc" / f"{name}.json").read_text()) for name in CRATES}


class Surface:
    """The lines of everything that can be named through `gradlift`."""

    def __init__(self, crates: dict[str, Crate]) -> None:
        self.crates = crates
        self.homes = {
            (*entry["path"], entry["kind"]): (crate, crate["index"][key])
            for crate in crates.values()
            for key, entry in crate["paths"].items()
            if entry["crate_id"] == 0 and key in crate["index"]
        }
        self.traits = set(HIDDEN_BOUNDS)
        self.impls: list[tuple[Crate, Json]] = []

    def lines(self) -> Iterator[str]:
        top = self.crates["gradlift"]
        yield from self.item(top, top["index"][str(top["root"])], "gradlift")
        for (*_, name, kind), (crate, item) in self.homes.items():
            if kind == "trait" and name in HIDDEN_BOUNDS:
                self.note(crate, item["inner"]["trait"]["implementations"])
        for crate, block in self.impls:
            yield from self.impl(crate, block)

    def note(self, crate: Crate, impls: list[int | None]) -> None:
        self.impls += [(crate, item["inner"]["impl"]) for item in members(crate, impls)]

    def resolve(self, crate: Crate, key: int) -> tuple[Crate, Json] | None:
        """The item and its crate, unless it is the derive macro or someone else's."""
        if str(key) in crate["index"]:
            return crate, crate["index"][str(key)]
        entry = crate["paths"][str(key)]
        if entry["path"][0] not in CRATES:
            return None
        return self.homes[(*entry["path"], entry["kind"])]

    def contents(self, crate: Crate, module: Json, name: str) -> Iterator[str]:
        for child in members(crate, module["inner"]["module"]["items"]):
            if (use := child["inner"].get("use")) is None:
                yield from self.item(crate, child, f"{name}::{child['name']}")
            elif use["is_glob"]:
                if not (home := self.resolve(crate, use["id"])):
                    raise NotImplementedError(f"{name} exports {use['source']}::*")
                yield from self.contents(*home, name)
            elif name.endswith("::prelude") or not (home := self.resolve(crate, use["id"])):
                yield f"use {name}::{use['name']}"
            else:
                yield from self.item(*home, f"{name}::{use['name']}")

    def item(self, crate: Crate, item: Json, name: str) -> Iterator[str]:
        ((kind, inner),) = item["inner"].items()
        mark = "#[non_exhaustive] " if "non_exhaustive" in item["attrs"] else ""
        if kind == "module":
            yield f"mod {name}"
            yield from self.contents(crate, item, name)
        elif kind == "function":
            yield function(name, inner)
        elif kind in ("struct", "enum"):
            yield f"{mark}{kind} {name}{''.join(generics(inner['generics']))}"
            shape = inner.get("kind")
            parts = inner.get("variants", [])
            if isinstance(shape, dict):
                parts = shape["plain"]["fields"] if "plain" in shape else shape["tuple"]
            for part in members(crate, parts):
                yield from self.item(crate, part, f"{name}::{part['name']}")
            self.note(crate, inner["impls"])
        elif kind == "trait":
            self.traits.add(item["name"])
            parameters, where = generics(inner["generics"])
            parents = [parent for parent in inner["bounds"] if not self.is_private(crate, parent)]
            yield f"trait {name}{parameters}{bounds(parents, ': ')}{where}"
            for part in members(crate, inner["items"]):
                yield from self.item(crate, part, f"{name}::{part['name']}")
            self.note(crate, inner["implementations"])
        elif kind == "assoc_type":
            parameters, where = generics(inner["generics"])
            value = f" = {type_of(inner['type'])}" if inner["type"] else ""
            yield f"type {name}{parameters}{bounds(inner['bounds'], ': ')}{value}{where}"
        elif kind == "type_alias":
            yield f"type {name}{generics(inner['generics'])[0]} = {type_of(inner['type'])}"
        elif kind in ("assoc_const", "constant"):
            yield f"const {name}: {type_of(inner['type'])}"
        elif kind == "macro":
            yield f"macro {name}"
        elif kind == "struct_field":
            yield f"field {name}: {type_of(inner)}"
        elif kind == "variant" and inner["kind"] == "plain":
            yield f"variant {name}"
        else:
            raise NotImplementedError(f"{name} is a kind of {kind} that cannot be listed yet")

    def is_private(self, crate: Crate, bound: Json) -> bool:
        """Whether a supertrait is one of ours that only seals."""
        if "trait_bound" not in bound:
            return False
        entry = crate["paths"][str(bound["trait_bound"]["trait"]["id"])]["path"]
        top = self.crates["gradlift"]
        uses = (item["inner"].get("use") for item in top["index"].values())
        return entry[0].startswith("gradlift") and all(use["name"] != entry[-1] for use in uses if use)

    def impl(self, crate: Crate, block: Json) -> Iterator[str]:
        parameters, where = generics(block["generics"])
        owner, trait = type_of(block["for"]), block["trait"]
        parts = list(members(crate, block["items"]))
        if trait is None:
            for part in parts:
                for line in self.item(crate, part, part["name"]):
                    yield f"impl{parameters} {owner}{where} {{ {line} }}"
            return
        home, *_, name = crate["paths"][str(trait["id"])]["path"]
        hidden = home.startswith("gradlift") and name not in self.traits
        if not (hidden or name in UNPROMISED or block["blanket_impl"] or block["is_negative"]):
            types = [part for part in parts if "assoc_type" in part["inner"]]
            body = "; ".join(line for part in types for line in self.item(crate, part, part["name"]))
            yield f"impl{parameters} {path(trait)} for {owner}{where}" + (body and f" {{ {body} }}")


def members(crate: Crate, keys: list[int | None]) -> Iterator[Json]:
    """The items that are neither private nor hidden."""
    return (crate["index"][str(key)] for key in keys if str(key) in crate["index"])


def undocumented(lines: set[str]) -> list[str]:
    """The functions of tensors that the manual's table does not name."""
    table = set(re.findall(r"\w+", (ROOT / "docs" / "functions.md").read_text()))
    found = (re.match(r"(?:impl Tensor \{ fn |fn gradlift::(?:random::)?)(\w+)[<(]", x) for x in lines)
    names = {re.sub(r"_(axis|keepdims)$", "", match[1]) for match in found if match}
    return sorted(names - table)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="add the new lines to the file")
    update = parser.parse_args().update

    metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
    package = next(package for package in metadata["packages"] if package["name"] == "gradlift")
    current = set(Surface(documented(Path(metadata["target_directory"]))).lines())
    current |= {f"feature {name}" for name in package["features"]}
    promised = set(LISTING.read_text().splitlines())
    if update:
        promised |= current
        LISTING.write_text("".join(f"{line}\n" for line in sorted(promised)))

    faults = [f"promised, but gone or changed: {line}" for line in sorted(promised - current)]
    faults += [f"new, so run with --update: {line}" for line in sorted(current - promised)]
    faults += [f"not in docs/functions.md: {name}" for name in undocumented(current)]
    print("\n".join(faults) or f"the public API has its {len(current)} promised lines")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
