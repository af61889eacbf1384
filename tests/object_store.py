"""A real S3 server, SeaweedFS, in a network of its own. A relay on loopback is the way to it."""

import asyncio
import json
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from obstore import exceptions
from obstore.store import S3Store

from tests import needs
from tests.commands import free_port, started

SHARED = "shared"
SEALED = "sealed"
RIGHTS = {
    "admin": ["Admin"],
    "driver": [
        f"{right}:{name}" for right in ("Read", "Write", "List") for name in (SHARED, SEALED)
    ],
    "worker": [f"{right}:{SHARED}" for right in ("Read", "Write", "List")],
}
# Its sockets have fixed names in /tmp, so its own folder takes that place.
SERVER = (
    'ip link set lo up && exec 3<"$0" && mount --bind . /tmp && cd /tmp && '
    "exec /proc/self/fd/3 server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
    "-master.peers=none -master.volumeSizeLimitMB=256 -volume.max=40 -volume.minFreeSpace=0 "
    "-s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=/tmp/s3.sock"
)


class Relay:
    """Passes requests on to a socket. It can hold each up by `delay` seconds, or be away."""

    def __init__(self, socket):
        self.port = free_port()
        self.delay = 0
        self._socket = socket
        self._writers = set()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.open()

    def open(self):
        self._server = self._run(asyncio.start_server(self._serve, "127.0.0.1", self.port))

    def close(self):
        async def cut_off():
            self._server.close()
            for writer in list(self._writers):
                writer.transport.abort()

        self._run(cut_off())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _serve(self, from_client, to_client):
        self._writers.add(to_client)
        with suppress(OSError):
            from_server, to_server = await asyncio.open_unix_connection(self._socket)
            await asyncio.gather(
                self._pass_on(from_client, to_server), self._pass_on(from_server, to_client)
            )
        to_client.close()
        self._writers.discard(to_client)

    async def _pass_on(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                if self.delay and data.startswith(b"HTTP/1.1 "):  # Each reply begins so.
                    await asyncio.sleep(self.delay)
                writer.write(data)
                await writer.drain()
        writer.close()


class ObjectStore:
    def __init__(self, relay):
        self.relay = relay

    def keys_of(self, name):
        """Return the variables that a process needs in order to be this user."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.relay.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": name,
            "AWS_SECRET_ACCESS_KEY": f"secret-of-{name}",
        }

    def client(self, user, bucket):
        """Return a client that owes nothing to the product."""
        keys = self.keys_of(user)
        return S3Store(
            bucket,
            endpoint=keys["AWS_ENDPOINT_URL"],
            access_key_id=keys["AWS_ACCESS_KEY_ID"],
            secret_access_key=keys["AWS_SECRET_ACCESS_KEY"],
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def names(self, bucket, prefix):
        return [file["path"] for file in self.client("admin", bucket).list(prefix).collect()]

    def make_buckets(self):
        """Return whether that has worked. This server makes one when its admin first writes."""
        try:
            for bucket in (SHARED, SEALED):
                self.client("admin", bucket).put("made", b"x")
        except exceptions.BaseError:
            return False
        return True


@contextmanager
def object_store():
    weed = needs.program("weed")
    needs.program("ip")
    needs.root("give the S3 server a network of its own")
    # The path of pytest's own folder is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="s3-", ignore_cleanup_errors=True) as scratch:
        home = Path(scratch)
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": name, "secretKey": f"secret-of-{name}"}],
                "actions": rights,
            }
            for name, rights in RIGHTS.items()
        ]
        (home / "s3.json").write_text(json.dumps({"identities": identities}))
        command = ["unshare", "--net", "--mount", "sh", "-c", SERVER, weed]
        with started(command, home / "log", cwd=home) as server:
            store = ObjectStore(Relay(home / "s3.sock"))
            try:
                server.until(store.make_buckets)
                yield store
            finally:
                store.relay.close()
