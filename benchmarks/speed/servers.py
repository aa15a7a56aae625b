"""The upstream and the two gateways, each on a loopback port."""

import contextlib
import http.client
import socket
import subprocess
import sys
import time

from processes import XSSGUARD, running

WORKERS = 2
MODULES = "/usr/lib/nginx/modules"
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
}}
"""


def upstream(folder):
    """nginx with a fixed answer, so that nearly all of the work is the gateway's."""
    port = free_port()
    return nginx(folder / "upstream", port, _server(port, f"return 200 '{'Thank you. ' * 100}';"))


def nginx_with_modsecurity(folder, upstream_port, configuration):
    rules = folder / "modsecurity.conf"
    rules.write_text(configuration)
    port = free_port()
    location = "proxy_pass http://site; proxy_http_version 1.1;"
    location += "proxy_set_header Connection ''; proxy_set_header Host $http_host;"
    return nginx(
        folder / "modsecurity",
        port,
        f"modsecurity on; modsecurity_rules_file {rules}; {_server(port, location)}"
        f"upstream site {{ server 127.0.0.1:{upstream_port}; keepalive 64; }}",
        f"load_module {MODULES}/ngx_http_modsecurity_module.so; worker_processes {WORKERS};",
    )


def xssguard(folder, upstream_port=None):
    """The gateway or, with no upstream, the decision service."""
    port = free_port()
    options = [f"--port={port}", f"--workers={WORKERS}"]
    options += [f"--upstream=http://127.0.0.1:{upstream_port}"] if upstream_port else []
    return serving([*XSSGUARD, "serve", *options], port, folder / f"xssguard-{port}.log")


def ask(port, method="GET", body=None, headers=()):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as client:
        client.request(method, "/", body, dict(headers))
        return client.getresponse().status


def _server(port, location):
    return f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}"


def nginx(folder, port, http, main=""):
    folder.mkdir(exist_ok=True)
    (folder / "nginx.conf").write_text(_NGINX.format(main=main, http=http))
    command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return serving(command, port, folder / "nginx.log")


@contextlib.contextmanager
def serving(command, port, log):
    """Yields the process and its port, once it answers."""
    with (
        log.open("w") as stderr,
        running(command, cwd=log.parent, stdout=subprocess.DEVNULL, stderr=stderr) as process,
    ):
        while not _answers(port):
            if process.poll() is not None:
                sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield process, port


def _answers(port):
    try:
        # Traefik listens before it has read its routes.
        return ask(port) != 404
    except ConnectionError:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
