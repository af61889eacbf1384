"""Serves the dashboard, and looks up no outside address.

Usage: python -m dashboard DIR HOST PORT [blind]
"""

import sys
from pathlib import Path
from threading import Thread

from streamlit.web import cli

from dashboard.library import Library
from dashboard.views.fronts import warm_up
from study.places.address import place_at


def serve(folder: str, host: str, port: str, *modes: str) -> None:
    options = {
        "server.address": host,
        "server.port": port,
        # Without this, Streamlit asks the internet for its address.
        "browser.serverAddress": "localhost" if host == "0.0.0.0" else host,
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
        "server.fileWatcherType": "none",
        # A full collection after every click would take as long as the chart.
        "runner.postScriptGC": "false",
        "client.toolbarMode": "viewer",
        "theme.light.primaryColor": "#0072B2",
        "theme.dark.primaryColor": "#2B8CC4",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    script = Path(__file__).with_name("app.py")

    library = Library(place_at(folder), blind="blind" in modes)
    Thread(target=warm_up, args=[library], daemon=True).start()
    cli.main(["run", str(script), *flags, "--", folder, *modes], prog_name="streamlit")


if __name__ == "__main__":
    serve(*sys.argv[1:])
