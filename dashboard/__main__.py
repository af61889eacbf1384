"""Serves the dashboard without any look-up of outside addresses: python -m dashboard DIR HOST PORT"""

import sys
from importlib import import_module
from pathlib import Path

from streamlit.web import cli


def serve(folder: str, host: str, port: str) -> None:
    options = {
        "server.address": host,
        "server.port": port,
        "browser.serverAddress": "localhost" if host == "0.0.0.0" else host,  # Or Streamlit asks the internet for it.
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
        "server.fileWatcherType": "none",
        "client.toolbarMode": "viewer",
        "theme.light.primaryColor": "#0072B2",
        "theme.dark.primaryColor": "#2B8CC4",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    import_module("study.audit.report")  # Now, so that the first visitor does not wait for pandas and Altair.
    cli.main(["run", str(Path(__file__).with_name("app.py")), *flags, "--", folder], prog_name="streamlit")


if __name__ == "__main__":
    serve(*sys.argv[1:])
