"""One deliberately vulnerable site, for ASGI and for WSGI. A path's last segment picks the page."""

import asyncio
import hashlib
import os
import threading

BOARD = {}
RELEASED = threading.Event()


def echo(method, path, query, headers, body):
    return {
        "method": method,
        "path": path,
        "query": query.decode("latin-1"),
        "headers": {name.lower(): value for name, value in headers},
        "sha256": hashlib.sha256(body).hexdigest(),
        "body": body[:4096].decode("latin-1"),
    }


def page(path, query, form):
    if path.endswith("/reflect"):
        return f"<!doctype html><p id=result>You searched for {query.get('q', '')}</p>"
    if "text" in form:
        BOARD[path] = form["text"]
    return (
        "<!doctype html><meta charset=utf-8>"
        "<form method=post><textarea name=text></textarea><button>Post</button></form>"
        f"<div id=result>{BOARD.get(path, '')}</div>"
    )


def asgi_site():
    from starlette.applications import Starlette
    from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
    from starlette.routing import Route, WebSocketRoute

    async def events():
        yield "data: first\n\n"
        await asyncio.to_thread(RELEASED.wait, 30)
        RELEASED.clear()
        yield "data: second\n\n"

    async def serve(request):
        path = request.scope["path"]
        match path.rpartition("/")[2]:
            case "events":
                return StreamingResponse(events(), media_type="text/event-stream")
            case "release":
                RELEASED.set()
                return Response()
            case "ignore-body":
                return Response("ignored")
            case "first-bytes":
                return Response((await anext(request.stream()))[:5])
            case "reflect" | "board":
                return HTMLResponse(page(path, request.query_params, await request.form()))
        query, body = request.scope["query_string"], await request.body()
        return JSONResponse(echo(request.method, path, query, request.headers.items(), body))

    async def chat(socket):
        if socket.url.path.endswith("/denied"):
            await socket.send_denial_response(Response("Log in first", 401))
            return
        offered = socket.scope["subprotocols"]
        await socket.accept(offered[-1] if offered else None, [(b"set-cookie", b"room=7")])
        while (message := await socket.receive())["type"] == "websocket.receive":
            if message.get("text") == "bye":
                await socket.close(4002, "see you")
                return
            await socket.send({**message, "type": "websocket.send"})

    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    routes = [Route("/{rest:path}", serve, methods=methods), WebSocketRoute("/{rest:path}", chat)]
    return Starlette(routes=routes)


def wsgi_site():
    from flask import Flask, Response, request

    app = Flask(__name__, static_folder=None)

    def events():
        yield "data: first\n\n"
        RELEASED.wait(30)
        RELEASED.clear()
        yield "data: second\n\n"

    @app.before_request
    def serve():
        match request.path.rpartition("/")[2]:
            case "events":
                return Response(events(), mimetype="text/event-stream")
            case "release":
                RELEASED.set()
                return ""
            case "ignore-body":
                return "ignored"
            case "first-bytes":
                return request.stream.read(5)
            case "reflect" | "board":
                return page(request.path, request.args, request.form)
        query, body = request.query_string, request.get_data()
        return echo(request.method, request.path, query, request.headers.items(), body)

    return app


def guarded_asgi_site():
    from xssguard import Guard
    from xssguard.asgi import GuardMiddleware

    return GuardMiddleware(asgi_site(), Guard(config=os.environ["SITE_CONFIG"]))


def guarded_wsgi_site():
    from xssguard import Guard
    from xssguard.wsgi import GuardMiddleware

    return GuardMiddleware(wsgi_site(), Guard(config=os.environ["SITE_CONFIG"]))
