"""Widgets whose state is the page's address, so that a link, a reload and Back all restore the view.

Streamlit's own binding leaves a default out of the address, and drops a value that it does not know without a word.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import streamlit as st

from dashboard.drawing import say

T = TypeVar("T")


def go(**changes: object) -> None:
    """As one step of the browser's history. None takes a key out."""
    address = {key: st.query_params.get_all(key) for key in st.query_params}
    for key, value in changes.items():
        address[key] = [
            str(each)
            for each in (value if isinstance(value, list) else [value])
            if each is not None
        ]
    st.query_params.from_dict({key: values for key, values in address.items() if values})


def one_of(
    label: str,
    key: str,
    options: Sequence[T],
    default: T | None = None,
    resets: Iterable[str] = (),
    **looks: Any,
) -> T:
    """A new choice takes the keys in `resets` out of the address."""
    value = next(iter(_asked_for(label, key, options)), options[0] if default is None else default)
    bound(st.selectbox, label, key, value, resets, options=options, **looks)
    return value


def some_of(label: str, key: str, options: Sequence[T], resets: Iterable[str] = ()) -> list[T]:
    """Empty for all."""
    values = _asked_for(label, key, options)
    bound(st.multiselect, label, key, values, resets, options=options, placeholder="All")
    return values


def switch(label: str, key: str) -> bool:
    value = st.query_params.get(key, "").lower() in ("true", "1")
    bound(st.toggle, label, key, value)
    return value


def page_of(label: str, key: str, pages: int) -> int:
    text = st.query_params.get(key, "")
    value = min(max(int(text) if text.isdecimal() and len(text) < 10 else 1, 1), pages)
    bound(st.number_input, label, key, value, min_value=1, max_value=pages, width=200)
    return value


def bound(
    widget: Callable[..., object],
    label: str,
    key: str,
    value: object,
    resets: Iterable[str] = (),
    **looks: Any,
) -> None:
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    dropped = dict.fromkeys(resets)
    widget(label, key=key, on_change=lambda: go(**dropped | {key: st.session_state[key]}), **looks)


def _asked_for(label: str, key: str, options: Sequence[T]) -> list[T]:
    known, wanted = (
        {str(option): option for option in options},
        dict.fromkeys(st.query_params.get_all(key)),
    )
    if unknown := [text for text in wanted if text not in known]:
        say(st.warning, f"{label}: the address asks for {', '.join(unknown)}, which is not here.")
    return [known[text] for text in wanted if text in known]
