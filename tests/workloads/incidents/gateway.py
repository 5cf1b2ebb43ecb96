"""A Django project that calls the peer at PEER. "/" is healthy, and each other path has a fault."""

import os
import urllib.request

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(SECRET_KEY="test", ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__)


def fetch_quote(delay):
    with urllib.request.urlopen(f"{os.environ['PEER']}/{delay}") as answer:
        return answer.read()


def render_page():
    return str(sum(number * number % 7 for number in range(30000)))


def index(request):
    return HttpResponse(render_page())


def quote(request):
    return HttpResponse(fetch_quote(150) + render_page().encode())


urlpatterns = [path("", index), path("quote", quote)]
application = get_wsgi_application()
