"""Importing this module makes every address but loopback unreachable."""

import ipaddress
import os
import sys

REFUSED = []


def _audit(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in ("localhost", None) and not _is_loopback(host):
        # The IBM client swallows some errors, so the attempt is recorded as well.
        REFUSED.append(host)
        raise RuntimeError(f"Tests may not reach {host!r}.")


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


sys.addaudithook(_audit)
for name in list(os.environ):
    if name.lower().endswith("_proxy") or name.startswith("QISKIT_IBM_"):
        del os.environ[name]
os.environ["NO_PROXY"] = "*"
