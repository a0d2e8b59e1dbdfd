"""Evaluates the command's language on JAX, as far as the everyday programs and their like need."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import lax

from language import Node

jax.config.update("jax_enable_x64", True)

Names = dict[str, Any]
Function = Callable[..., Any]


def whole(x: Any) -> Any:
    """A static axis, count or shape."""
    if x is None:
        return None
    return tuple(int(item) for item in np.asarray(x)) if np.ndim(x) else int(x)


def indices(x: Any) -> Any:
    return jnp.asarray(x).astype(int)


def arrays(tree: Any) -> Any:
    return jax.tree.map(jnp.asarray, tree)


def power(x: Any, y: Any) -> Any:
    return x ** int(y) if isinstance(y, float) and y == int(y) else jnp.power(x, y)


def value_and_grad(f: Function) -> Function:
    def run(*args: Any) -> Any:
        value, gradient = jax.value_and_grad(f)(*arrays(args))
        return value, jax.tree.map(jnp.conj, gradient)

    return run


def while_loop(test: Function, f: Function, init: Any, max_steps: float | None = None) -> Any:
    if max_steps is None:
        return lax.while_loop(test, f, arrays(init))
    return repeat(max_steps, lambda carry: lax.cond(test(carry), f, lambda same: same, carry), init)


def repeat(steps: float, f: Function, init: Any) -> Any:
    return lax.fori_loop(0, whole(steps), lambda _, carry: f(carry), arrays(init))


def conv2d(x: Any, w: Any, stride: float = 1, padding: str = "valid") -> Any:
    layouts = ("NHWC", "HWIO", "NHWC")
    strides = (whole(stride),) * 2
    return lax.conv_general_dilated(x, w, strides, padding.upper(), dimension_numbers=layouts)


def along(f: Function, default: int | None = None) -> Function:
    return lambda x, axis=default, **options: f(jnp.asarray(x), axis=whole(axis), **options)


OPERATORS: dict[str, Function] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "@": jnp.matmul,
    "^": power,
    "or": jnp.logical_or,
    "and": jnp.logical_and,
    "<": jnp.less,
    "<=": jnp.less_equal,
    ">": jnp.greater,
    ">=": jnp.greater_equal,
    "==": jnp.equal,
    "!=": jnp.not_equal,
}
SAME = """abs sign floor ceil sqrt exp expm1 log log1p sin cos tan atan atan2 tanh hypot maximum
minimum where real imag conj outer diag tril trace einsum interp"""
BUILTINS: Names = {
    **{name: getattr(jnp, name) for name in SAME.split()},
    **{name: along(getattr(jnp, name)) for name in ("sum", "mean", "prod", "max", "min", "flip")},
    **{name: getattr(jax.nn, name) for name in ("sigmoid", "softplus", "relu")},
    **{name: along(getattr(jax.nn, name), -1) for name in ("softmax", "log_softmax")},
    **{name: getattr(jnp.linalg, name) for name in ("inv", "det", "solve")},
    **{name: getattr(jax, name) for name in ("jacfwd", "jacrev", "hessian", "vmap")},
    **{name: getattr(jnp.fft, name) for name in ("fft", "ifft", "rfft")},
    "pi": math.pi,
    "erf": jsp.special.erf,
    "lgamma": jsp.special.gammaln,
    "f32": lambda x: jnp.asarray(x).astype("float32"),
    "i64": indices,
    "complex": lambda a, b: a + 1j * b,
    "herm": lambda a: jnp.conj(a).T,
    "logsumexp": along(jsp.special.logsumexp),
    "cumsum": along(jnp.cumsum, 0),
    "unsqueeze": along(jnp.expand_dims),
    "zeros": lambda shape: jnp.zeros(whole(shape)),
    "ones": lambda shape: jnp.ones(whole(shape)),
    "eye": lambda n: jnp.eye(whole(n)),
    "arange": lambda n: jnp.arange(whole(n), dtype=float),
    "linspace": lambda a, b, n: jnp.linspace(a, b, whole(n)),
    "reshape": lambda x, shape: jnp.reshape(x, whole(shape)),
    "transpose": lambda x, axes=None: jnp.transpose(x, whole(axes)),
    "concat": lambda parts, axis=0: jnp.concatenate(parts, whole(axis)),
    "pad": lambda x, widths: jnp.pad(x, np.asarray(widths).astype(int)),
    "scatter_add": lambda x, at, rows: jnp.asarray(x).at[indices(at)].add(rows),
    "cholesky": lambda a: jnp.linalg.cholesky(jnp.tril(a) + jnp.tril(a, -1).T),
    "eigh": lambda a: tuple(jnp.linalg.eigh(a)),
    "svd": lambda a: tuple(jnp.linalg.svd(a, full_matrices=False)),
    "sort": along(jnp.sort, -1),
    "irfft": lambda x, n=None: jnp.fft.irfft(x, whole(n)),
    "logdet": lambda a: jnp.linalg.slogdet(a)[1],
    "solve_triangular": lambda a, b: jsp.linalg.solve_triangular(a, b, lower=True),
    "conv2d": conv2d,
    "key": lambda seed: jax.random.key(whole(seed)),
    "uniform": lambda key, shape: jax.random.uniform(key, whole(shape)),
    "normal": lambda key, shape: jax.random.normal(key, whole(shape)),
    "value_and_grad": value_and_grad,
    "grad": lambda f: lambda *args: value_and_grad(f)(*args)[1],
    "scan": lambda f, init, xs: lax.scan(f, arrays(init), arrays(xs)),
    "while_loop": while_loop,
    "repeat": repeat,
}


def bind(target: Node, value: Any, names: Names) -> None:
    if target[0] == "tuple":
        for part, item in zip(target[1], value, strict=True):
            bind(part, item, names)
    else:
        names[target[1]] = value


def execute(statements: list[Node], names: Names) -> Iterator[Any]:
    """The value of each statement that is not a binding."""
    for statement in statements:
        match statement:
            case ("bind", ("call", name, parameters), body):
                function = ("function", [parameter[1][1] for parameter in parameters], body)
                bind(name, evaluate(function, names), names)
            case ("bind", target, value):
                bind(target, evaluate(value, names), names)
            case _:
                yield evaluate(statement, names)


def indexed(x: Any, subscripts: list[list[Any]]) -> Any:
    if isinstance(x, tuple):
        return x[whole(subscripts[0][0])]

    def position(parts: list[Any]) -> Any:
        if len(parts) > 1:
            return slice(*map(whole, parts))
        return int(parts[0]) if isinstance(parts[0], float) else indices(parts[0])

    at = tuple(map(position, subscripts))
    is_static = isinstance(x, np.ndarray) and not any(isinstance(part, jax.Array) for part in at)
    return (x if is_static else jnp.asarray(x))[at]


def evaluate(node: Node, names: Names) -> Any:
    def value(part: Node) -> Any:
        return evaluate(part, names)

    match node:
        case ("constant", constant):
            return constant
        case ("name", name):
            return names[name]
        case ("neg", x):
            return -value(x)
        case ("not", x):
            return jnp.logical_not(value(x))
        case ("op", op, a, b):
            return OPERATORS[op](value(a), value(b))
        case ("tuple", parts):
            return tuple(map(value, parts))
        case ("stack", parts):
            items = list(map(value, parts))
            return (jnp if any(isinstance(item, jax.Array) for item in items) else np).array(items)
        case ("block", statements):
            return list(execute(statements, dict(names)))[-1]
        case ("function", parameters, body):
            seen = dict(names)
            return lambda *args: evaluate(body, seen | dict(zip(parameters, args, strict=True)))
        case ("if", test, then, otherwise):
            return lax.cond(value(test), lambda: value(then), lambda: value(otherwise))
        case ("call", f, args):
            given = [value(arg) for name, arg in args if not name]
            return value(f)(*given, **{name: value(arg) for name, arg in args if name})
        case ("index", x, subscripts):
            return indexed(value(x), [[part and value(part) for part in s] for s in subscripts])
    raise ValueError(f"cannot evaluate {node}")
