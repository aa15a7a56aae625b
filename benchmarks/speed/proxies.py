"""Each proxy's recipe under wrk, beside nginx with ModSecurity's XSS rules."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path
from statistics import median

import servers
from gateways import load, write_replay
from peers import xss_configuration
from processes import family
from tables import print_table

from xssguard.gateway.proxies.recipe_files import Recipe, write_recipe

PEER = "nginx, ModSecurity, CRS 3's XSS rules"
_LUA = "".join(
    f"load_module {servers.MODULES}/{name}_module.so;" for name in ("ndk_http", "ngx_http_lua")
)
RECIPES = (Recipe.NGINX, Recipe.HAPROXY, Recipe.TRAEFIK, Recipe.TRAEFIK_FORWARD_AUTH)
# Without these lines a proxy asks nobody, which shows the least that its recipe could cost.
_ASKING = {
    "nginx alone": r"access_by_lua_block.*",
    "haproxy alone": r"filter spoe.*|http-request (?:send-spoe|wait-for|deny).*",
    "traefik alone": r"middlewares: \[.*",
}


def report(requests, rounds, folder):
    replay, count = write_replay(requests, folder)
    fronts = (*RECIPES, *_ASKING)
    missing = [name for name in fronts if not shutil.which(re.split("[- ]", name)[0])]
    runs = {name: [] for name in (PEER, *fronts, "gateway") if name not in missing}
    in_xssguard = {name: [] for name in runs}
    with servers.upstream(folder) as (_, upstream):
        for _ in range(rounds):
            for name, results in runs.items():
                # A new service each time, because a repeat would be answered from its caches.
                with _started(name, folder, upstream) as (processes, port):
                    ours = [] if name == PEER else family(processes[0])
                    before = _cpu(ours)
                    results.append(load(processes, port, replay))
                    in_xssguard[name].append((_cpu(ours) - before) / count)
    rows = [
        _row(name, results, runs[PEER])
        | {"µs in xssguard": f"{median(in_xssguard[name]) * 1e6:,.0f}"}
        for name, results in runs.items()
    ]
    print_table(f"Proxies, {count:,} requests, medians of {rounds} rounds", rows)
    if missing:
        print(f"\nNot installed, so not measured: {', '.join(missing)}.")


def _cpu(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def _row(name, results, peers):
    ratios = [ours.rate / theirs.rate for ours, theirs in zip(results, peers, strict=True)]
    return {
        "front": name,
        "times ModSecurity": f"{median(ratios):.2f}",
        "range": f"{min(ratios):.2f} to {max(ratios):.2f}",
        **results[0]
        ._replace(
            rate=median(each.rate for each in results), cpu=median(each.cpu for each in results)
        )
        .cells(),
    }


@contextlib.contextmanager
def _started(name, folder, upstream):
    if name == PEER:
        starting = servers.nginx_with_modsecurity(
            folder, upstream, xss_configuration() + "SecResponseBodyAccess Off\n"
        )
    else:
        starting = servers.xssguard(folder, upstream if name == "gateway" else None)
    with starting as (process, port):
        if name in (PEER, "gateway"):
            yield [process], port
            return
        with _proxy(name, Path(tempfile.mkdtemp(dir=folder)), port, upstream) as (proxy, front):
            yield [process, proxy], front


def _proxy(name, folder, service, upstream):
    recipe = Recipe(name.removesuffix(" alone"))
    folder.chmod(0o755)
    port = servers.free_port()
    ours = {"8080": port, "9000": service, "8000": upstream, "/etc/nginx": folder}
    for path in write_recipe(recipe, folder):
        text = re.sub(
            r"\b(?:8080|9000|8000)\b|/etc/nginx", lambda old: str(ours[old[0]]), path.read_text()
        )
        path.write_text(re.sub(_ASKING[name], "", text) if name in _ASKING else text)
    if recipe is Recipe.NGINX:
        (folder / "nginx.conf").rename(folder / "recipe.conf")
        main = f"{_LUA} worker_processes {servers.WORKERS};"
        return servers.nginx(folder, port, "include recipe.conf;", main)
    if recipe is Recipe.HAPROXY:
        command = ["haproxy", "-db", "-f", "haproxy.cfg"]
    else:
        command = ["traefik", "--configfile=traefik.yml"]
    return servers.serving(command, port, folder / "proxy.log")
