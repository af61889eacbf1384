"""Whether sealed scores are hidden.

Any sign that they should be hides them, and only the switch shows them again.
"""

import streamlit as st

from dashboard.address import go

_COOKIE = "goodhart_blind"
_YEAR = 365 * 24 * 3600
_HINT = (
    "Shows only what the search itself sees, in every tab of this browser, until you switch it off "
    "here."
)

# These are keys of the session's state.
_SWITCH = "blind"
_HIDDEN = "hidden"
_JUST_REVEALED = "revealed"

# These are scripts for the browser.
_SET_COOKIE = f'document.cookie = "{_COOKIE}=1; path=/; samesite=lax; max-age={_YEAR}";'
_DELETE_COOKIE = f'document.cookie = "{_COOKIE}=1; path=/; samesite=lax; max-age=0";'
_STOP_WATCHING = "window.goodhartWatch = null;"
# The server sees cookies only when a tab connects, so a tab that is open must look for itself.
_WATCH_FOR_COOKIE = f"""
window.goodhartWatch = () => {{
    if (!document.cookie.includes("{_COOKIE}=1")) return;
    window.goodhartWatch = null;
    document.body.hidden = true;
    const address = new URL(location);
    address.searchParams.set("blind", "true");
    location.replace(address);
}};
const watch = () => window.goodhartWatch?.();
window.goodhartTimer ??= setInterval(watch, 250);
document.onvisibilitychange = window.onpageshow = watch;
"""


def is_hidden(always: bool) -> bool:
    """Return whether sealed scores are hidden, and bring the address and the cookie into line."""
    state = st.session_state
    if always:
        state[_HIDDEN] = True
        return True

    in_address = any(
        text.lower() not in ("false", "0") for text in st.query_params.get_all("blind")
    )
    was_hidden = state.get(_HIDDEN, _COOKIE in st.context.cookies)
    hidden = bool(in_address or was_hidden)
    state[_HIDDEN] = hidden

    if hidden:
        script = _STOP_WATCHING + _SET_COOKIE
    elif state.pop(_JUST_REVEALED, False):
        script = _DELETE_COOKIE + _WATCH_FOR_COOKIE
    else:
        script = _WATCH_FOR_COOKIE
    if hidden and not in_address:
        go(blind="true")
    with st.container(key="script"):
        st.html(f"<script>{{{script}}}</script>", unsafe_allow_javascript=True)
    return hidden


def switch(always: bool) -> None:
    """Draw the switch. On a server that is `always` blind, it cannot be turned off."""
    hint = "This server was started with --blind." if always else _HINT
    # Never set it to off: that reply could arrive after the reader's click, and undo it.
    if st.session_state[_HIDDEN]:
        st.session_state[_SWITCH] = True
    st.toggle("Hide sealed scores", key=_SWITCH, help=hint, disabled=always, on_change=_switched)


def _switched() -> None:
    state = st.session_state
    is_on = state[_SWITCH]
    state[_HIDDEN] = is_on
    state[_JUST_REVEALED] = not is_on
    go(blind="true" if is_on else None)
