"""Rustdoc's JSON for types and signatures, as Rust.

Types have their bare names and parameters have none, so that moving an item between inner modules
or renaming a parameter changes no text.
"""

from collections.abc import Iterable
from typing import Any

Json = Any


def listed(parts: Iterable[str], before: str = "", after: str = "", between: str = ", ") -> str:
    """The parts between `before` and `after`, or nothing if there are none."""
    text = between.join(parts)
    return text and before + text + after


def variant(node: Json) -> tuple[str, Json]:
    return (node, None) if isinstance(node, str) else next(iter(node.items()))


def path(node: Json) -> str:
    name: str = node["path"].rsplit("::", 1)[-1]
    return name + arguments(node["args"])


def arguments(node: Json) -> str:
    if node is None:
        return ""
    kind, inner = variant(node)
    if kind == "parenthesized":
        return call(inner["inputs"], inner["output"])
    return listed([*map(term, inner["args"]), *map(constraint, inner["constraints"])], "<", ">")


def term(node: Json) -> str:
    kind, inner = variant(node)
    if kind == "type":
        return type_of(inner)
    return str(inner if kind == "lifetime" else inner["expr"])


def constraint(node: Json) -> str:
    kind, inner = variant(node["binding"])
    return f"{node['name']} = {term(inner)}" if kind == "equality" else bounds(inner, node["name"] + ": ")


def call(inputs: list[Json], output: Json) -> str:
    return f"({listed(map(type_of, inputs))})" + (f" -> {type_of(output)}" if output else "")


def bound(node: Json) -> str:
    kind, inner = variant(node)
    if kind == "trait_bound":
        return ("?" if inner["modifier"] == "maybe" else "") + path(inner["trait"])
    return str(inner) if kind == "outlives" else f"use<{listed(variant(x)[1] for x in inner)}>"


def bounds(nodes: list[Json], before: str) -> str:
    return listed(map(bound, nodes), before, between=" + ")


def type_of(node: Json) -> str:
    kind, inner = variant(node)
    match kind:
        case "generic" | "primitive":
            return str(inner)
        case "resolved_path":
            return path(inner)
        case "tuple":
            return f"({listed(map(type_of, inner))}{',' * (len(inner) == 1)})"
        case "slice":
            return f"[{type_of(inner)}]"
        case "array":
            return f"[{type_of(inner['type'])}; {inner['len']}]"
        case "borrowed_ref":
            lifetime = f"{inner['lifetime']} " if inner["lifetime"] else ""
            return f"&{lifetime}{'mut ' * inner['is_mutable']}{type_of(inner['type'])}"
        case "impl_trait":
            return bounds(inner, "impl ")
        case "dyn_trait":
            parts = [path(part["trait"]) for part in inner["traits"]] + [inner["lifetime"]]
            return listed(filter(None, parts), "dyn ", between=" + ")
        case "function_pointer":
            return "fn" + call([ty for _, ty in inner["sig"]["inputs"]], inner["sig"]["output"])
        case "qualified_path":
            return f"{type_of(inner['self_type'])}::{inner['name']}{arguments(inner['args'])}"
    raise NotImplementedError(f"a type of the kind {kind}")


def parameter(node: Json) -> str:
    kind, inner = variant(node["kind"])
    if kind == "const":
        return f"const {node['name']}: {type_of(inner['type'])}"
    if kind == "lifetime":
        return listed(inner["outlives"], f"{node['name']}: ", between=" + ") or str(node["name"])
    default = f" = {type_of(inner['default'])}" if inner["default"] else ""
    return f"{node['name']}{bounds(inner['bounds'], ': ')}{default}"


def generics(node: Json) -> tuple[str, str]:
    """The parameters in their brackets, and the `where` clause."""
    named = [x for x in node["params"] if not x["kind"].get("type", {}).get("is_synthetic")]
    predicates = [predicate["bound_predicate"] for predicate in node["where_predicates"]]
    clauses = (type_of(x["type"]) + bounds(x["bounds"], ": ") for x in predicates)
    return listed(map(parameter, named), "<", ">"), listed(clauses, " where ")


def function(name: str, node: Json) -> str:
    parameters, where = generics(node["generics"])
    inputs = node["sig"]["inputs"]
    signature = call([ty for _, ty in inputs], node["sig"]["output"])
    if inputs and inputs[0][0] == "self":
        signature = signature.replace("Self", "self", 1)
    words = "".join(f"{word} " for word in ("const", "unsafe") if node["header"][f"is_{word}"])
    return f"{words}fn {name}{parameters}{signature}{where}"
