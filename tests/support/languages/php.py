"""Builds of PHP, its workloads, and the servers that run them."""

import os
import shutil
from pathlib import Path

from ..conda import conda_prefix
from ..programs import ROOT, require, run, unavailable

WORKLOADS = ROOT / "tests/workloads/languages/php"
CONDA_VERSIONS = ("7.4", "8.0", "8.1", "8.5")
# Further `php` programs to test, such as a thread-safe one.
OTHER_BUILDS = tuple(filter(None, os.environ.get("STACKOUT_PHP", "").split(os.pathsep)))

JIT = ["opcache.jit_buffer_size=32M"]
MODES = {
    "plain": None,
    "opcache": ["opcache.jit=disable"],
    "tracing": [*JIT, "opcache.jit=tracing"],
    "function": [*JIT, "opcache.jit=function"],
}

NGINX = """
daemon off; pid {state}/nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path {state}; fastcgi_temp_path {state}; proxy_temp_path {state};
    scgi_temp_path {state}; uwsgi_temp_path {state};
    server {{
        listen 127.0.0.1:{port};
        location / {{
            fastcgi_pass unix:{state}/fpm.sock;
            fastcgi_param SCRIPT_FILENAME {script};
            fastcgi_param REQUEST_METHOD $request_method;
            fastcgi_param QUERY_STRING $query_string;
        }}
    }}
}}
"""

FPM = """
error_log = {state}/fpm.log
[shop]
user = nobody
listen = {state}/fpm.sock
listen.mode = 0666
pm = static
pm.max_children = 2
pm.max_requests = {requests}
env[DEPTH] = {depth}
"""

APACHE = """
LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
LoadModule authz_core_module {modules}/mod_authz_core.so
LoadModule php_module {library}
ServerName localhost
Listen 127.0.0.1:{port}
User nobody
Group nogroup
PidFile {folder}/apache.pid
DefaultRuntimeDir {folder}
ErrorLog {folder}/apache.log
DocumentRoot {folder}
PHPIniDir {folder}
StartServers 2
MinSpareServers 1
MaxRequestWorkers 2
KeepAlive Off
MaxConnectionsPerChild 300
SetHandler application/x-httpd-php
"""


def program(build: str) -> Path:
    if build in OTHER_BUILDS:
        return Path(build)
    if build == "debian":
        return Path(require("php"))
    return conda_prefix(f"php={build}", "linux-64") / "bin/php"


def version(build: str) -> tuple[int, ...]:
    text = run(program(build), "-n", "-r", "echo PHP_MAJOR_VERSION, ' ', PHP_MINOR_VERSION;").stdout
    return tuple(map(int, text.split()))


def settings(build: str, mode: str) -> list[str]:
    chosen = MODES[mode]
    if chosen is None:
        return ["opcache.enable=0"]
    # From 8.5 it is built in. A file that is under two seconds old is otherwise not cached.
    extension = ["zend_extension=opcache"] if version(build) < (8, 5) else []
    return [*extension, "opcache.enable_cli=1", "opcache.file_update_protection=0", *chosen]


def options(build: str, mode: str) -> list[str]:
    return ["-n", *(word for setting in settings(build, mode) for word in ("-d", setting))]


def copy_workloads(folder: Path) -> Path:
    """Gives the copy, in which any account may write."""
    copy = Path(shutil.copytree(WORKLOADS, Path(folder) / "php", dirs_exist_ok=True))
    for path in (copy, copy / "jobs", copy / "state"):
        path.mkdir(exist_ok=True)
        path.chmod(0o777)
    return copy


def script_command(folder: Path, name: str, build: str, mode: str) -> list[str]:
    return [str(program(build)), *options(build, mode), str(copy_workloads(folder) / name)]


def shares_command(folder: Path, build: str = "debian", mode: str = "plain") -> list[str]:
    return script_command(folder, "shares.php", build, mode)


def service_command(folder: Path, port: int, depth: int = 40, mode: str = "opcache",
                    requests: int = 500, script: str = "service.php") -> list[str]:
    """Debian's PHP-FPM behind nginx. Each worker is replaced after so many requests."""
    copy = copy_workloads(folder)
    values = {"state": copy / "state", "script": copy / script, "port": port, "depth": depth}
    (copy / "nginx.conf").write_text(NGINX.format(**values))
    (copy / "fpm.conf").write_text(FPM.format(**values, requests=requests))
    fpm = [require("php-fpm%d.%d" % version("debian")), *options("debian", mode)]
    # FPM leaves our session unless it leads a group of processes, as each job does.
    both = 'set -m; "$1" -e stderr -c "$2" & "${@:3}" & trap "kill %1 %2" INT TERM; wait'
    return ["bash", "-c", both, "bash", require("nginx"), str(copy / "nginx.conf"),
            *fpm, "--nodaemonize", "--fpm-config", str(copy / "fpm.conf")]


def apache_command(folder: Path, port: int, mode: str) -> list[str]:
    """Debian's Apache with PHP's module, which serves each workload under its name. It needs an
    empty PHP_INI_SCAN_DIR."""
    copy, modules = copy_workloads(folder), Path("/usr/lib/apache2/modules")
    library = next(modules.glob("libphp*.so"), None)
    if not library:
        unavailable("Apache's module for PHP is not installed: run scripts/setup")
    (copy / "php.ini").write_text("\n".join(settings("debian", mode)))
    values = {"folder": copy, "modules": modules, "library": library, "port": port}
    (copy / "apache.conf").write_text(APACHE.format(**values))
    return [require("apache2"), "-DFOREGROUND", "-f", str(copy / "apache.conf")]
