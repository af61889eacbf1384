"""These functions read mappings from JSON or from a pickle, which is never allowed to run code."""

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
    """Read a mapping from a JSON file or a pickle. `expected` describes it to the user."""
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
    """Load a pickle of plain containers and NumPy arrays, and raise `ValueError` for any other."""
    try:
        # Python 2 wrote the bytes of arrays as strings, which Latin-1 carries unchanged.
        return _PlainUnpickler(file, encoding="latin1").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ValueError(f"it was refused as a pickle: {error}") from error


class _SafeDtype:
    """This stands in for `numpy.dtype`, whose pickled state could pass bytes off as pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSUO":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, not of numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        byte_order = state[1]
        self.dtype = self.dtype.newbyteorder(byte_order)


class _SafeArray(np.ndarray[Any, Any]):
    """This array checks its pickled state before NumPy trusts it."""

    def __setstate__(self, state: Any) -> None:
        version, shape, safe_dtype, is_fortran_order, content = state
        if safe_dtype.dtype.hasobject:
            is_full_list = isinstance(content, list) and len(content) == math.prod(shape)
            if not is_full_list:
                raise pickle.UnpicklingError("its array of objects is not a list of them")
        super().__setstate__((version, shape, safe_dtype.dtype, is_fortran_order, content))


def _array_from_buffer(content: Any, dtype: _SafeDtype, shape: Any = -1, order: Any = "C") -> Any:
    if isinstance(content, str):
        content = content.encode("latin1")
    return np.frombuffer(content, dtype.dtype).reshape(shape, order=order)


def _scalar_from_buffer(dtype: _SafeDtype, content: Any) -> Any:
    return _array_from_buffer(content, dtype)[0].item()


def _refuse_raw_array(*_: object) -> NoReturn:
    raise pickle.UnpicklingError("it builds an array from raw memory")


# These are all the names that a pickle may use, and what it gets in place of each.
_ALLOWED_NAMES: dict[tuple[str, str], object] = {
    ("collections", "OrderedDict"): dict,
    ("collections", "defaultdict"): collections.defaultdict,
    ("builtins", "dict"): dict,
    ("builtins", "list"): list,
    ("builtins", "bytes"): lambda: b"",
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    ("numpy", "dtype"): _SafeDtype,
    ("numpy", "ndarray"): _refuse_raw_array,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: _SafeArray(0),
    ("numpy.core.multiarray", "scalar"): _scalar_from_buffer,
    ("numpy.core.numeric", "_frombuffer"): _array_from_buffer,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # NumPy 2 and Python 2 have other names for these modules.
        listed_module = module.replace("numpy._core", "numpy.core")
        listed_module = listed_module.replace("__builtin__", "builtins")
        if (listed_module, name) not in _ALLOWED_NAMES:
            raise pickle.UnpicklingError(
                f"it would run {module}.{name}, "
                "and only plain containers and NumPy arrays are loaded"
            )
        return _ALLOWED_NAMES[listed_module, name]
