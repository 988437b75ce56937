"""The command's options for a Dask cluster, and the client that they ask for."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gpuxai.errors import InputError

CONNECT_SECONDS = 10
LOOPBACK = "127.0.0.1"
TLS_OPTIONS = "--tls-ca-file, --tls-cert and --tls-key"


def add_cluster_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("several GPUs or machines").add_argument
    add("--gpus", action="store_true", help="run on all the GPUs of this machine, through dask-cuda")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this tcp:// or tls:// address")
    add("--tls-ca-file", metavar="FILE", help="the authority that signed the cluster's certificates")
    add("--tls-cert", metavar="FILE", help="this client's certificate")
    add("--tls-key", metavar="FILE", help="its private key (default for all three: Dask's configuration)")


@contextmanager
def connected(arguments: argparse.Namespace) -> Iterator[Any]:
    """A client, or None for this machine's threads. With --gpus, `arguments.device` becomes "cuda"."""
    given = {
        "tls_ca_file": arguments.tls_ca_file,
        "tls_client_cert": arguments.tls_cert,
        "tls_client_key": arguments.tls_key,
    }
    tls = {name: path for name, path in given.items() if path is not None}
    if arguments.gpus and arguments.scheduler is not None:
        raise InputError("--gpus starts a cluster on this machine, and --scheduler uses another. Give only one.")
    if arguments.gpus and arguments.device == "cpu":
        raise InputError("--gpus and --device cpu contradict each other. Give only one.")
    if tls and arguments.scheduler is None:
        raise InputError(f"{TLS_OPTIONS} need --scheduler tls://HOST:PORT.")

    if arguments.gpus:
        # Under "auto", a worker that cannot use its GPU would quietly take the CPU.
        arguments.device = "cuda"
        with _gpu_cluster() as cluster, cluster.get_client() as client:
            yield client
    elif arguments.scheduler is not None:
        with _connect(arguments.scheduler, tls) as client:
            if not client.nthreads():
                print("gpuxai: waiting for a worker to join the cluster", file=sys.stderr)
                client.wait_for_workers(1)
            yield client
    else:
        yield None


def _gpu_cluster() -> Any:
    try:
        from dask_cuda import LocalCUDACluster
    except ImportError as error:
        raise InputError(f"--gpus needs dask-cuda, which comes with the extras cuda12 and cuda13: {error}.") from None
    try:
        with _no_logging():
            # Without an address, the dashboard listens on every interface.
            return LocalCUDACluster(host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0", silence_logs=logging.ERROR)
    except Exception as error:  # NVML's and the driver's errors have no narrower base in common
        reason = error.__cause__ or error
        raise InputError(f"--gpus found no GPU that dask-cuda can start a worker on: {reason}") from None


def _connect(address: str, tls: dict[str, str]) -> Any:
    import dask
    from distributed.comm.core import CommClosedError

    if not address:
        raise InputError("--scheduler is empty. Give an address, such as tcp://127.0.0.1:8786.")
    encrypted = bool(tls or dask.config.get("distributed.comm.require-encryption"))
    if encrypted and "://" not in address:
        address = f"tls://{address}"
    if encrypted and not address.startswith("tls://"):
        asking = "the TLS options ask" if tls else "Dask's configuration asks"
        raise InputError(f"{address!r} is not a tls:// address, but {asking} for encryption. Nothing was sent.")
    by_loader = not tls and dask.config.get("distributed.client.security-loader")
    security = _security(tls) if address.startswith("tls://") and not by_loader else None
    # What the user has set, without Dask's own default, which is a long wait for a typing error.
    timeout = dask.config.get("distributed.comm.timeouts.connect", CONNECT_SECONDS, config=dask.config.collect())
    try:
        return _client(address, timeout=timeout, security=security, set_as_default=False)
    except (OSError, ValueError) as error:
        # Tornado's ValueError about SSL means that the scheduler spoke first, in the clear.
        if not isinstance(error, CommClosedError) and "SSL" not in str(error):
            raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from None
        mend = (
            "It must use TLS, and its certificate and this client's must be in date and from the same authority"
            if address.startswith("tls://")
            else f"If it uses TLS, give a tls:// address with {TLS_OPTIONS}"
        )
        raise InputError(f"The connection to the scheduler at {address!r} was turned down. {mend}.") from None


def _client(address: str, **options: Any) -> Any:
    """Made in two steps so that a failed one can be closed: left to the collector, it prints a traceback."""
    from distributed import Client

    client = Client.__new__(Client)
    with _no_logging():
        try:
            client.__init__(address, **options)
        except (OSError, ValueError):
            with suppress(AttributeError):  # it failed before it had anything to close
                client.close()
            raise
    return client


def _security(tls: dict[str, str]) -> Any:
    """The options' files, and those of Dask's configuration where an option is left out."""
    from distributed.security import Security

    for path in tls.values():
        if not Path(path).is_file():
            raise InputError(f"The TLS file {path!r} does not exist.")
    security = Security(require_encryption=True, **tls)
    if not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(f"A tls:// scheduler needs a certificate. Give {TLS_OPTIONS}, or set them in Dask's config.")
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise InputError(f"{TLS_OPTIONS} must be readable PEM files, and the key the certificate's: {error}") from None
    return security


@contextmanager
def _no_logging() -> Iterator[None]:
    """Dask and Tornado log a failure to start or connect, with tracebacks, before they raise it."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
