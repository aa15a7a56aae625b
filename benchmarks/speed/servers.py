"""The upstream and the two gateways, each on a loopback port."""

import contextlib
import http.client
import socket
import subprocess
import sys
import time

from peers import configuration
from processes import XSSGUARD, running

WORKERS = 2
_MODULE = "/usr/lib/nginx/modules/ngx_http_modsecurity_module.so"
_NGINX = """
{main}
daemon off;
pid nginx.pid;
error_log stderr crit;
events {{}}
http {{
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  scgi_temp_path scgi;
  uwsgi_temp_path uwsgi;
  client_max_body_size 0;
  client_body_buffer_size 1m;
  large_client_header_buffers 4 128k;
  keepalive_requests 1000000;
  {http}
  server {{
    listen 127.0.0.1:{port};
    location / {{ {location} }}
  }}
}}
"""


def upstream(folder):
    """nginx with a fixed answer, so that nearly all of the work is the gateway's."""
    return _nginx(folder / "upstream", location=f"return 200 '{'Thank you. ' * 100}';")


def nginx_with_modsecurity(folder, upstream_port):
    rules = folder / "modsecurity.conf"
    rules.write_text(configuration())
    return _nginx(
        folder / "modsecurity",
        main=f"load_module {_MODULE}; worker_processes {WORKERS};",
        http=f"modsecurity on; modsecurity_rules_file {rules};"
        f"upstream site {{ server 127.0.0.1:{upstream_port}; keepalive 64; }}",
        location="proxy_pass http://site; proxy_http_version 1.1;"
        "proxy_set_header Connection ''; proxy_set_header Host $http_host;",
    )


def xssguard(folder, upstream_port=None):
    """The gateway or, with no upstream, the decision service."""
    port = _free_port()
    options = [f"--port={port}", f"--workers={WORKERS}"]
    options += [f"--upstream=http://127.0.0.1:{upstream_port}"] if upstream_port else []
    return _serving([*XSSGUARD, "serve", *options], port, folder / f"xssguard-{port}.log")


def ask(port, method="GET", body=None, headers=()):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as client:
        client.request(method, "/", body, dict(headers))
        return client.getresponse().status


def _nginx(folder, location, main="", http=""):
    folder.mkdir(exist_ok=True)
    port = _free_port()
    (folder / "nginx.conf").write_text(
        _NGINX.format(main=main, http=http, port=port, location=location)
    )
    command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return _serving(command, port, folder / "nginx.log")


@contextlib.contextmanager
def _serving(command, port, log):
    """Yields the process and its port, once it answers."""
    with (
        log.open("w") as stderr,
        running(command, stdout=subprocess.DEVNULL, stderr=stderr) as process,
    ):
        while not _answers(port):
            if process.poll() is not None:
                sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield process, port


def _answers(port):
    try:
        ask(port)
    except ConnectionError:
        return False
    return True


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
