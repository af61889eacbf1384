"""The engine: a blind search, its record and its audit, for any task.

docs/contributing.md shows how its packages fit together.
"""

import os

__version__ = "0.3.0"


def stay_off_the_network() -> None:
    """Keep Ray and MLflow from contacting outside addresses, as they do by default.

    They read these switches when they are first imported.
    """
    switches = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled:",  # Or Ray reports that reporting is off.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    if os.environ.get("RAY_ADDRESS", "local") in ("", "local"):
        # Despite its name, this is what keeps a Ray of our own on loopback, on Linux too.
        switches["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    for name, value in switches.items():
        os.environ.setdefault(name, value)


stay_off_the_network()
