"""Whether sealed scores are hidden. Any sign that they should be hides them, and only the switch shows them again."""

import streamlit as st

from dashboard.address import go

_COOKIE, _HIDDEN, _REVEALED = "goodhart_blind", "hidden", "revealed"
_HINT = "Shows only what the search itself sees, in every tab of this browser, until you switch it off here."
_REMEMBER = f'document.cookie = "{_COOKIE}=1; path=/; samesite=lax; max-age=%d";'
_YEAR = 365 * 24 * 3600
# The server sees cookies only when a tab connects, so a tab that is already open must look for itself.
_WATCH = f"""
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
    """Also brings the address and the browser into line with the answer."""
    state = st.session_state
    asked = any(text.lower() not in ("false", "0") for text in st.query_params.get_all("blind"))
    state[_HIDDEN] = always or asked or state.get(_HIDDEN, _COOKIE in st.context.cookies)
    if always:
        return True
    if state[_HIDDEN]:
        script = "window.goodhartWatch = null;" + _REMEMBER % _YEAR
        if not asked:
            go(blind="true")
    else:
        script = _REMEMBER % 0 * state.pop(_REVEALED, False) + _WATCH
    with st.container(key="script"):
        st.html(f"<script>{{{script}}}</script>", unsafe_allow_javascript=True)
    return bool(state[_HIDDEN])


def switch(always: bool) -> None:
    hint = "This server was started with --blind." if always else _HINT
    st.session_state["blind"] = st.session_state[_HIDDEN]
    st.toggle("Hide sealed scores", key="blind", help=hint, disabled=always, on_change=_switched)


def _switched() -> None:
    state = st.session_state
    state[_HIDDEN], state[_REVEALED] = state["blind"], not state["blind"]
    go(blind="true" if state["blind"] else None)
