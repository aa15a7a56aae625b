"""Real proxies, run with the files that `xssguard recipe` writes, and a service that can fail."""

import contextlib
import re
import sys

from runtime_servers import Server, free_port, wait_for, write_config
from support import need_program

from xssguard.gateway.proxies.recipe_files import Recipe, write_recipe

TOKEN = "0123456789abcdef-hush"
WITH_TOKEN = {"XSSGUARD_SERVICE_TOKEN": TOKEN}
_FAIL_OPEN = {
    "fail_open = false": "fail_open = true",
    "fail_open bool(false)": "fail_open bool(true)",
    "failOpen: false": "failOpen: true",
}
# A path with `crash` meets a fault of ours, and one with `endless` is never done.
_FAULTY_SERVICE = """
import sys, time
from xssguard import guard
from xssguard.gateway.run import serve
from xssguard.limits import pacer

def is_odd(request):
    return "crash" in request.path or "endless" in request.path

class Faulty(guard.Guard):
    def inspect_if_plain(self, request):
        return None if is_odd(request) else super().inspect_if_plain(request)

    def find_plain(self, items):
        found = super().find_plain(items)
        return [is_plain and not is_odd(item) for item, is_plain in zip(items, found)]

    def inspect(self, request):
        while "endless" in request.path:
            time.sleep(0.01)
            pacer.get()(1_000_000)
        return 1 / 0 if "crash" in request.path else super().inspect(request)

faulty = Faulty(config=sys.argv[1])
serve(faulty, faulty.config.server.model_copy(update={"port": int(sys.argv[2])}))
"""


def faulty_service(folder, config):
    port = free_port()
    command = [sys.executable, "-c", _FAULTY_SERVICE, write_config(folder, config), port]
    server = Server(folder, command, port, WITH_TOKEN)
    server.admin_port = port
    return server


def _nginx(folder, port):
    modules = "".join(
        f"load_module /usr/lib/nginx/modules/{name}_module.so;"
        for name in ("ndk_http", "ngx_http_lua")
    )
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "main.conf").write_text(
        f"{modules} env XSSGUARD_SERVICE_TOKEN; daemon off; master_process off; pid pid;"
        "events { worker_connections 32; }"
        f"http {{ access_log off; client_max_body_size 10m; {temporary} include nginx.conf; }}"
    )
    return [need_program("nginx"), "-e", "stderr", "-p", folder, "-c", "main.conf"]


def _haproxy(folder, port):
    return [need_program("haproxy"), "-db", "-f", "haproxy.cfg"]


def _traefik(folder, port):
    return [need_program("traefik"), "--configfile=traefik.yml"]


def _caddy(folder, port):
    (folder / "Main").write_text("{\n\tadmin off\n}\nimport Caddyfile\n")
    return [need_program("caddy"), "run", "--config", "Main", "--adapter", "caddyfile"]


_COMMANDS = {
    "nginx": _nginx,
    "haproxy": _haproxy,
    "traefik": _traefik,
    "nginx-auth-request": _nginx,
    "traefik-forward-auth": _traefik,
    "caddy": _caddy,
}


@contextlib.contextmanager
def proxy(name, folder, service_port, site_port, *, fail_open=False, env=WITH_TOKEN, edits=()):
    """Changes the ports, the folders, Traefik's wait at the start, and an operator's choices."""
    port, http2_port = free_port(), free_port()
    changes = {
        "listen 127.0.0.1:8080;": f"listen 127.0.0.1:{port}; listen 127.0.0.1:{http2_port} http2;",
        "port = 9000": f"port = {service_port}",
        "providers:\n": "providers:\n  providersThrottleDuration: 1ms\n",
        "/etc/nginx/?": f"{folder}/?",
        **{
            f":{old}": f":{new}"
            for old, new in [(8080, port), (9000, service_port), (8000, site_port)]
        },
        **(_FAIL_OPEN if fail_open else {}),
        **dict(edits),
    }
    for path in write_recipe(Recipe(name), folder):
        pattern = "|".join(map(re.escape, changes))
        path.write_text(re.sub(pattern, lambda old: changes[old[0]], path.read_text()))
    homes = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(folder))
    with Server(folder, _COMMANDS[name](folder, port), port, homes | env) as server:
        server.name, server.http2_port = name, http2_port if name == "nginx" else port
        if "traefik" in name:
            # It listens before it has read its routes.
            wait_for(lambda: server.ask("GET", "/").status != 404 or "ERR" in server.log())
        yield server
