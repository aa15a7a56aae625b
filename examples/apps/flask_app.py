"""Run: gunicorn --chdir examples/apps flask_app:app"""

from flask import Flask, request

from xssguard.wsgi import GuardMiddleware

app = Flask(__name__)
app.wsgi_app = GuardMiddleware(app.wsgi_app)


@app.get("/search")
def search():
    return {"query": request.args.get("q", "")}


@app.post("/comments")
def comment():
    return {"text": request.form["text"]}


@app.post("/files")
def upload():
    return {"bytes": len(request.files["file"].read())}
