"""The `openai` client, against a small server that answers every question with a web page."""

import contextlib
import json
import operator
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import openai

from applications.desk import PASSWORD, RefusedError, is_refusal
from applications.samples import BUTTON, FORM, JAVASCRIPT, PAGE, SVELTE, SVG, VUE, fenced

MODEL = "small"
ANSWER = fenced(PAGE, before="Here is your page:")
WRITE_FILE = {
    "name": "write_file",
    "description": f"Writes a file, such as a page with {BUTTON}",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}},
}


class _Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        message = {"role": "assistant", "content": ANSWER}
        reply = {"id": "1", "choices": [{"index": 0, "message": message, "delta": message}]}
        text = json.dumps(reply | {"data": [{"embedding": [0.5]}], "output": []})
        is_stream = b'"stream":true' in body
        self.send_response(200 if self.headers["authorization"] == f"Bearer {PASSWORD}" else 401)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {text}\n\ndata: [DONE]\n\n" if is_stream else text).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def start():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Answering) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def call(desk, method, **arguments):
    """`method` is the client's own name for it, such as `chat.completions.create`."""

    def do(site):
        hooks = {"request": [httpx2.Request.read]}  # Keeps an upload's body for the desk's notes.
        options = {
            "max_retries": 0,
            "http_client": httpx2.Client(trust_env=False, event_hooks=hooks),
        }
        with openai.OpenAI(base_url=f"{site}/v1", api_key=PASSWORD, **options) as client:
            try:
                result = operator.attrgetter(method)(client)(**arguments)
            except openai.APIStatusError as error:
                if is_refusal(error.response):
                    desk.note_refusal(error.request)
                    raise RefusedError from None
                raise
            return [*result] if arguments.get("stream") else result

    return desk.attempt(do)


def chat(desk, *messages, **options):
    return call(desk, "chat.completions.create", model=MODEL, messages=messages, **options)


def user(content):
    return {"role": "user", "content": content}


def first_round(desk):
    with desk.action("Ask for a page"):
        history = [user("Write a page for my tea shop.")]
        history.append(chat(desk, *history).choices[0].message)
        assert history[-1].content == ANSWER
    with desk.action("Go on after the assistant wrote a page"):
        chat(desk, *history, user("Make the button green."))
    with desk.action("Stream a later turn"):
        chunks = chat(desk, *history, user("Thanks!"), stream=True)
        assert chunks[0].choices[0].delta.content == ANSWER
    with desk.action("Paste a component with no fence"):
        chat(desk, user([{"type": "text", "text": f"Why does this not count?\n{VUE}"}]))
    with desk.action("Return a tool's result"):
        function = {"name": "write_file", "arguments": json.dumps({"text": PAGE})}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        result = {"role": "tool", "tool_call_id": "call_1", "content": PAGE}
        tools = [{"type": "function", "function": WRITE_FILE}]
        chat(desk, {"role": "assistant", "tool_calls": calls}, result, tools=tools)
    with desk.action("Embed the pieces of a site"):
        call(desk, "embeddings.create", model=MODEL, input=[PAGE, VUE])
    with desk.action("Ask the Responses API about a page"):
        call(desk, "responses.create", model=MODEL, input=fenced(PAGE), instructions="Be brief.")


def second_round(desk):
    with desk.action("Give a template in the system prompt"):
        chat(desk, {"role": "system", "content": f"Answer in this shape: {FORM}"}, user("Hello"))
    with desk.action("Predict an edited file"):
        chat(desk, user("Rename it."), prediction={"type": "content", "content": SVELTE})
    with desk.action("Complete code at the cursor"):
        before, _, after = SVELTE.partition("document")
        options = {"prompt": PAGE + before, "suffix": after, "stop": ["</script>"]}
        call(desk, "completions.create", model=MODEL, **options)
    with desk.action("Return a tool's result to the Responses API"):
        result = {"type": "function_call_output", "call_id": "call_1", "output": JAVASCRIPT}
        asked = user([{"type": "input_text", "text": SVG}])
        tools = [{"type": "function", **WRITE_FILE}]
        call(desk, "responses.create", model=MODEL, input=[asked, result], tools=tools)
    with desk.action("Start a conversation with code"):
        call(desk, "conversations.create", items=[user(FORM)], metadata={"topic": "forms"})
    with desk.action("Moderate a stranger's text"):
        call(desk, "moderations.create", input=FORM)
    with desk.action("Upload a batch of questions"):
        line = json.dumps({"custom_id": "1", "body": {"messages": [user(FORM)]}})
        call(desk, "files.create", file=("batch.jsonl", f"{line}\n".encode()), purpose="batch")
    with desk.action("Embed a sentence"):
        call(desk, "embeddings.create", model=MODEL, input="Green tea, 100 g")
