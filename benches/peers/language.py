"""A parser for the command's language, independent of gradlift's.

A node is a tuple whose first item is its kind.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

Node = tuple[Any, ...]
T = TypeVar("T")

END = "$"
NUMBER = r"\d+\.?\d*(?:[eE][-+]?\d+)?i?"
TOKEN = re.compile(rf'[ \t]*(?:#[^\n]*)?({NUMBER}|[A-Za-z_]\w*|"[^"]*"|[<>=!]=|\n|\S)')
POWER = {"or": 1, "and": 2, "+": 5, "-": 5, "*": 6, "/": 6, "@": 6, "^": 8}
POWER |= dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), 4)


def lex(code: str) -> list[str]:
    """The tokens, with `;` for each line break that ends a statement."""
    tokens: list[str] = []
    brackets: list[str] = []
    for token in TOKEN.findall(code):
        if token in ("(", "[", "{"):
            brackets.append(token)
        elif token in (")", "]", "}"):
            brackets.pop()
        if token != "\n":
            tokens.append(token)
        elif not brackets or brackets[-1] == "{":
            tokens.append(";")
    return [*tokens, END]


def parse(code: str) -> list[Node]:
    return Parser(lex(code)).statements(END)


class Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens, self.position = tokens, 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.position + ahead]

    def take(self) -> str:
        self.position += 1
        return self.tokens[self.position - 1]

    def eat(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def items(self, close: str, item: Callable[[], T]) -> list[T]:
        found = []
        while not self.eat(close):
            found.append(item())
            self.eat(",")
        return found

    def statements(self, close: str) -> list[Node]:
        found = []
        while not self.eat(close):
            if not self.eat(";"):
                left = self.expression()
                found.append(("bind", left, self.expression()) if self.eat("=") else left)
        return found

    def argument(self) -> tuple[str | None, Node]:
        if self.peek(1) != "=":
            return None, self.expression()
        name, _ = self.take(), self.take()
        return name, self.expression()

    def subscript(self) -> list[Node | None]:
        def part() -> Node | None:
            return None if self.peek() in (":", ",", "]") else self.expression()

        parts = [part()]
        while self.eat(":"):
            parts.append(part())
        return parts

    def expression(self, floor: int = 0) -> Node:
        left = self.prefix()
        while True:
            if self.eat("("):
                left = ("call", left, self.items(")", self.argument))
            elif self.eat("["):
                left = ("index", left, self.items("]", self.subscript))
            elif POWER.get(self.peek(), 0) > floor:
                op = self.take()
                left = ("op", op, left, self.expression(POWER[op] - (op == "^")))
            else:
                return left

    def prefix(self) -> Node:
        match token := self.take():
            case "-":
                return ("neg", self.expression(7))
            case "not":
                return ("not", self.expression(3))
            case "(":
                parts = self.items(")", self.expression)
                return parts[0] if len(parts) == 1 else ("tuple", parts)
            case "[":
                return ("stack", self.items("]", self.expression))
            case "{":
                return ("block", self.statements("}"))
            case "|":
                return ("function", self.items("|", self.take), self.expression())
            case "if":
                test, then, _ = self.expression(), self.prefix(), self.take()
                return ("if", test, then, self.prefix())
        if token[0].isdigit():
            return ("constant", float(token[:-1]) * 1j if token[-1] == "i" else float(token))
        return ("constant", token[1:-1]) if token[0] == '"' else ("name", token)
