"""Requests to an object store, with errors that say what to do."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from study.errors import InputError

T = TypeVar("T")

# For each kind of store, the variables of which one gives it an identity. With none of them, its
# client would ask the cloud's metadata address.
IDENTITIES = {
    "s3": (
        "AWS_ACCESS_KEY_ID",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    ),
    "gs": (
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_SERVICE_ACCOUNT",
        "GOOGLE_SERVICE_ACCOUNT_KEY",
    ),
    "az": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_KEY", "AZURE_FEDERATED_TOKEN_FILE"),
}
MACHINE_IDENTITY = "GOODHART_MACHINE_IDENTITY"

_USUAL_PATIENCE = 3.0  # Seconds for which a request is tried again.
_PATIENCE_AT_WORK = 600.0
_LONGEST_PAUSE = 2.0
_PART_BYTES = 16 << 20
_AT_ONCE = 1000  # Names in one request to delete.

_patience = _USUAL_PATIENCE


class RefusedError(InputError):
    """The store does not let these keys do that."""


@dataclass(frozen=True)
class Listed:
    key: str
    size: int
    version: str


@contextmanager
def patiently() -> Iterator[None]:
    """Let requests wait for minutes for a store that is away, since failing would cost training."""
    global _patience
    before = _patience
    _patience = _PATIENCE_AT_WORK
    try:
        yield
    finally:
        _patience = before


class Bucket:
    """Raises FileNotFoundError for a missing file, and OSError once the store is away too long."""

    def __init__(self, scheme: str, name: str) -> None:
        self._url = f"{scheme}://{name}"
        variables = IDENTITIES[scheme]
        if not any(map(os.environ.get, (*variables, MACHINE_IDENTITY))):
            raise InputError(
                f"There are no keys for {self._url}. Set {variables[0]} and its companions. To "
                f"ask the cloud for this machine's own identity, set {MACHINE_IDENTITY}=1."
            )
        prefix = variables[0].partition("_")[0]
        settings = sorted(pair for pair in os.environ.items() if pair[0].startswith(prefix))
        self._client = self._request("", lambda: _client(self._url, tuple(settings)))

    def get(self, key: str) -> bytes:
        return self._request(key, lambda: bytes(self._client.get(key).bytes()))

    def get_part(self, key: str, start: int, end: int) -> bytes:
        return self._request(key, lambda: bytes(self._client.get_range(key, start=start, end=end)))

    def size_of(self, key: str) -> int:
        return int(self._request(key, lambda: self._client.head(key))["size"])

    def put(self, key: str, content: bytes | Path) -> None:
        self._request(key, lambda: self._client.put(key, content, chunk_size=_PART_BYTES))

    def put_if_absent(self, key: str, content: bytes) -> bool:
        """Return whether this call made the file. The `content` must be this caller's alone."""
        try:
            self._request(key, lambda: self._client.put(key, content, mode="create"))
        except FileExistsError:
            return self.get(key) == content  # An earlier try may have arrived without its reply.
        return True

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _AT_ONCE):
            some = keys[start : start + _AT_ONCE]
            self._request(some[0], lambda some=some: self._client.delete(some))  # type: ignore[misc]

    def children(self, folder: str) -> tuple[list[Listed], list[str]]:
        """Return the files and the folders that lie directly in a folder."""
        listing = self._request(folder, lambda: self._client.list_with_delimiter(folder or None))
        files = [
            Listed(file["path"], file["size"], f"{file['e_tag']} {file['last_modified']}")
            for file in listing["objects"]
            if file["path"] != folder  # Some consoles mark a folder with an empty file.
        ]
        return files, list(listing["common_prefixes"])

    def _request(self, key: str, send: Callable[[], T]) -> T:
        from obstore import exceptions

        started = time.monotonic()
        while True:
            try:
                return send()
            except (exceptions.BaseError, FileNotFoundError) as error:
                self._raise_if_lasting(error, key)
                waited = time.monotonic() - started
                if waited > _patience:
                    raise OSError(
                        f"{self._url} has not replied properly for {waited:.0f} s "
                        f"({_reason(error)}). Check its endpoint and its region"
                    ) from None
                time.sleep(min(0.1 + waited / 2, _LONGEST_PAUSE))

    def _raise_if_lasting(self, error: Exception, key: str) -> None:
        from obstore import exceptions

        if re.search("NoSuchBucket|ContainerNotFound", str(error)):
            raise InputError(f"The bucket {self._url} does not exist. Make it first.") from None
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(f"{self._url}/{key}") from None
        if isinstance(error, exceptions.AlreadyExistsError):
            raise FileExistsError(f"{self._url}/{key}") from None
        if re.search("40[13] (Unauthorized|Forbidden)", str(error)):
            raise RefusedError(
                f"{self._url}/{key} is refused to these keys ({_reason(error)}). Check the keys, "
                "what they may read and write, and the bucket's name."
            ) from None


@cache
def _client(url: str, settings: tuple[tuple[str, str], ...]) -> Any:
    """Return a client, which keeps its connections. It reads its `settings` by itself."""
    from obstore.store import from_url

    # Its own retries would leave out conditional writes, and could not be interrupted.
    never_again: Any = {"max_retries": 0}
    options: Any = {"timeout": timedelta(minutes=2), "connect_timeout": timedelta(seconds=3)}
    # These options take the place of any in the environment.
    for name, value in settings:
        if name.endswith("_ALLOW_HTTP"):
            options["allow_http"] = value
    return from_url(url, retry_config=never_again, client_options=options)


def _reason(error: Exception) -> str:
    """Return the store's own word for an error, or else its gist. The rest may quote a key."""
    code = re.search(r"<Code>(\w+)</Code>|\b(40[13] \w+)(?![\s\S]*<Code>)", str(error))
    if code:
        return code[1] or code[2]
    return re.sub(r"\?\S+", "", str(error).partition("\n")[0])[:200]
