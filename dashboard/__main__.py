"""Serves the dashboard without any look-up of outside addresses: python -m dashboard DIR HOST PORT [blind]"""

import sys
from pathlib import Path
from threading import Thread

from streamlit.web import cli

from dashboard.library import Library
from dashboard.views.fronts import warm_up


def serve(folder: str, host: str, port: str, *modes: str) -> None:
    options = {
        "server.address": host,
        "server.port": port,
        "browser.serverAddress": "localhost"
        if host == "0.0.0.0"
        else host,  # Or Streamlit asks the internet for it.
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
        "server.fileWatcherType": "none",
        "runner.postScriptGC": "false",  # A full collection after every click takes as long as the chart.
        "client.toolbarMode": "viewer",
        "theme.light.primaryColor": "#0072B2",
        "theme.dark.primaryColor": "#2B8CC4",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    Thread(target=warm_up, args=[Library(Path(folder), "blind" in modes)], daemon=True).start()
    cli.main(
        ["run", str(Path(__file__).with_name("app.py")), *flags, "--", folder, *modes],
        prog_name="streamlit",
    )


if __name__ == "__main__":
    serve(*sys.argv[1:])
