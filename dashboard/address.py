"""Widgets whose state is the page's address, so that a link, a reload and Back restore the view.

Streamlit's own binding would leave a default out of the address, and would drop a value that it
does not know without a word.

Each request brings the address and the widgets' values as the browser had them. On a slow link,
those may be from before the last change.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from dashboard.drawing import say

T = TypeVar("T")

_LATEST = "latest_address"  # A key of the session's state.
_MOST_DIGITS = 9  # Of a page's number. Python refuses to read a very long one.


def go(**changes: object) -> None:
    """Change the address, as one step of the browser's history. None takes a key out."""
    address = dict(st.session_state[_LATEST])
    for key, change in changes.items():
        values = change if isinstance(change, list) else [change]
        address[key] = [str(value) for value in values if value is not None]
    st.query_params.from_dict({key: values for key, values in address.items() if values})
    remember()


def remember() -> None:
    st.session_state[_LATEST] = {key: st.query_params.get_all(key) for key in st.query_params}


def rerun() -> None:
    """Draw the page again, at the address that its last run left."""
    st.query_params.from_dict(st.session_state[_LATEST])
    st.rerun()


def one_of(
    label: str,
    key: str,
    options: Sequence[T],
    default: T | None = None,
    resets: Iterable[str] = (),
    **looks: Any,
) -> T:
    """Let the reader choose one option. A new choice takes the keys in `resets` out."""
    asked_for = _asked_for(label, key, options)
    usual = options[0] if default is None else default
    value = asked_for[0] if asked_for else usual
    bound(st.selectbox, label, key, value, resets, options=options, **looks)
    return value


def some_of(label: str, key: str, options: Sequence[T], resets: Iterable[str] = ()) -> list[T]:
    """Let the reader choose several options. An empty choice stands for all of them."""
    values = _asked_for(label, key, options)
    bound(st.multiselect, label, key, values, resets, options=options, placeholder="All")
    return values


def switch(label: str, key: str) -> bool:
    is_on = st.query_params.get(key, "").lower() in ("true", "1")
    bound(st.toggle, label, key, is_on)
    return is_on


def page_of(label: str, key: str, pages: int) -> int:
    """Let the reader choose a page, from 1 up to `pages`."""
    text = st.query_params.get(key, "")
    is_number = text.isdecimal() and len(text) <= _MOST_DIGITS
    asked_for = int(text) if is_number else 1
    page = min(max(asked_for, 1), pages)
    bound(st.number_input, label, key, page, min_value=1, max_value=pages, width=200)
    return page


def bound(
    widget: Callable[..., object],
    label: str,
    key: str,
    value: object,
    resets: Iterable[str] = (),
    **looks: Any,
) -> None:
    """Draw a widget that shows `value`, and writes any change of it into the address."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    dropped = dict.fromkeys(resets)

    def write_into_address() -> None:
        if _is_timed_refresh():  # Streamlit takes an outdated value for the reader's choice.
            return
        changes = dropped | {key: st.session_state[key]}
        go(**changes)

    widget(label, key=key, on_change=write_into_address, **looks)


def _is_timed_refresh() -> bool:
    """Return whether only a fragment is running. The timed refresh is the dashboard's only one."""
    context = get_script_run_ctx()
    return bool(context and context.fragment_ids_this_run)


def _asked_for(label: str, key: str, options: Sequence[T]) -> list[T]:
    """Return the options that the address names, and warn of anything else that it names."""
    known = {str(option): option for option in options}
    wanted = list(dict.fromkeys(st.query_params.get_all(key)))
    unknown = [text for text in wanted if text not in known]
    if unknown:
        say(st.warning, f"{label}: the address asks for {', '.join(unknown)}, which is not here.")
    return [known[text] for text in wanted if text in known]
