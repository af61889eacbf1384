"""Mappings that arrive as JSON or as a pickle, which is never allowed to run code."""

import collections
import io
import math
import pickle
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np

from study.errors import InputError
from study.files.opening import content_suffix, read_bytes, read_json


def read_mapping(path: Path, expected: str) -> dict[Any, Any]:
    if content_suffix(path) == ".json":
        mapping = read_json(path, dict[str, Any], expected)
    else:
        try:
            mapping = unpickle(io.BytesIO(read_bytes(path)))
        except ValueError as error:
            raise InputError(f"{path}: {error}. Save it as JSON.") from error
    if not isinstance(mapping, dict):
        raise InputError(f"{path} holds a {type(mapping).__name__} and not {expected}.")
    return mapping


def unpickle(file: IO[bytes]) -> object:
    """Raises ValueError for a pickle that is damaged or would run code."""
    try:
        # Python 2 wrote the bytes of arrays as strings, which Latin-1 carries unchanged.
        return _PlainUnpickler(file, encoding="latin1").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ValueError(f"it was refused as a pickle: {error}") from error


class _Dtype:
    """Stands in for `numpy.dtype`, whose pickled state could claim that bytes are object pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSUO":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, not of numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        version, shape, dtype, fortran, content = state
        if dtype.dtype.hasobject and not (
            isinstance(content, list) and len(content) == math.prod(shape)
        ):
            raise pickle.UnpicklingError("its array of objects is not a list of them")
        super().__setstate__((version, shape, dtype.dtype, fortran, content))


def _from_buffer(content: Any, dtype: _Dtype, shape: Any = -1, order: Any = "C") -> Any:
    content = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(content, dtype.dtype).reshape(shape, order=order)


def _not_callable(*_: object) -> NoReturn:
    raise pickle.UnpicklingError("it builds an array from raw memory")


_ADMITTED: dict[tuple[str, str], object] = {
    ("collections", "OrderedDict"): dict,
    ("collections", "defaultdict"): collections.defaultdict,
    ("builtins", "dict"): dict,
    ("builtins", "list"): list,
    ("builtins", "bytes"): lambda: b"",
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _not_callable,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: _Array(0),
    ("numpy.core.multiarray", "scalar"): lambda dtype, content: _from_buffer(content, dtype)[
        0
    ].item(),
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins"), name
        if key not in _ADMITTED:
            raise pickle.UnpicklingError(
                f"it would run {module}.{name}, and only plain containers and NumPy arrays are loaded"
            )
        return _ADMITTED[key]
