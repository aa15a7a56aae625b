"""A one-file Django project. In yours, the last lines belong in wsgi.py or asgi.py.

Run: gunicorn --chdir examples/apps django_app:wsgi_application
Or:  uvicorn --app-dir examples/apps django_app:asgi_application
"""

import secrets

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.urls import path

from xssguard import asgi, wsgi

settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY=secrets.token_hex(), ALLOWED_HOSTS=["127.0.0.1", "localhost"]
)


def search(request):
    return JsonResponse({"query": request.GET.get("q", "")})


def comment(request):
    return JsonResponse({"text": request.POST["text"]})


def upload(request):
    return JsonResponse({"bytes": request.FILES["file"].size})


urlpatterns = [path("search", search), path("comments", comment), path("files", upload)]

wsgi_application = wsgi.GuardMiddleware(get_wsgi_application())
asgi_application = asgi.GuardMiddleware(get_asgi_application())
