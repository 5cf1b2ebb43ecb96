"""A Django project in one file. DEPTH is about how many frames the hot function is under, and
DATABASE_PORT that of PostgreSQL."""

import inspect
import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import JsonResponse
from django.urls import path

settings.configure(
    SECRET_KEY="test", ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__,
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware",
                "django.middleware.common.CommonMiddleware",
                "django.middleware.csrf.CsrfViewMiddleware"],
    DATABASES={"default": {
        "ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "tester",
        "HOST": "127.0.0.1", "PORT": os.environ.get("DATABASE_PORT"), "CONN_MAX_AGE": None}})


def planted():
    total = 0
    for number in range(60000):
        total = (total + number) % 251
    return total


def layers(count):
    """A chain of that many distinct functions, which ends in `planted`."""
    inner = planted
    for number in range(count):
        scope = {"inner": inner}
        source = f"def layer{number}(): return inner()"
        exec(compile(source, f"layer{number // 3}.py", "exec"), scope)
        inner = scope[f"layer{number}"]
    return inner


chain = []


def index(request):
    if not chain:
        chain.append(layers(int(os.environ.get("DEPTH", 40)) - len(inspect.stack(0)) - 1))
    return JsonResponse({"total": chain[0]()})


def orders(request):
    rows = []
    with connection.cursor() as cursor:
        for number in range(300):
            cursor.execute("select %s, pg_sleep(0.0005)", [number])  # one query for each order
            rows.append(cursor.fetchone()[0])
    return JsonResponse({"orders": rows})


urlpatterns = [path("", index), path("orders", orders)]
application = get_wsgi_application()
