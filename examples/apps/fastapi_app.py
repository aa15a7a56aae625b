"""Run: uvicorn --app-dir examples/apps fastapi_app:app"""

from typing import Annotated

from fastapi import FastAPI, Form, UploadFile, WebSocket

from xssguard.asgi import GuardMiddleware

app = FastAPI()
app.add_middleware(GuardMiddleware)


@app.get("/search")
def search(q: str = ""):
    return {"query": q}


@app.post("/comments")
def comment(text: Annotated[str, Form()]):
    return {"text": text}


@app.post("/files")
def upload(file: UploadFile):
    return {"bytes": file.size}


@app.websocket("/chat")
async def chat(socket: WebSocket):
    await socket.accept()
    async for text in socket.iter_text():
        await socket.send_text(text)
