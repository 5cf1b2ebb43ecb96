"""The services of the incidents. Each function starts one on a stage, healthy and without load, and
gives the function that starts its usual load."""

import shutil
import sys

from support import require, run
from support.cache import cached_folder
from support.languages.go import compile_go
from support.runtimes import DOTNET_SETTINGS, build_csharp, build_java, copy_files, dotnet, jdk
from support.servers import TOMCAT, postgres_folder, start_mariadb, start_postgres

from .stage import WORKLOADS

WEB_XML = """<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="5.0">
  <servlet><servlet-name>own</servlet-name><servlet-class>{}</servlet-class></servlet>
  <servlet-mapping><servlet-name>own</servlet-name><url-pattern>/</url-pattern></servlet-mapping>
</web-app>"""


def bank(stage):
    statements = stage.folder / "statements"
    run(require("dd"), "if=/dev/zero", f"of={statements}", "bs=4096", "count=1", "conv=fsync")
    stage.serve(stage.build("incidents/bank.c", "-g"), stage.port, statements)
    return lambda: stage.load("/")


def tomcat(stage, servlet="Store", options=""):
    source, application = WORKLOADS / f"{servlet}.java", stage.folder / "webapps/ROOT/WEB-INF"
    command = [require("javac"), "-g", "-cp", TOMCAT / "lib/servlet-api.jar", source]
    classes = cached_folder("java", [*map(str, command), source.read_bytes()],
                            lambda into: run(*command, "-d", into))
    copy_files(classes, application / "classes")
    (application / "web.xml").write_text(WEB_XML.format(servlet))
    (settings := stage.folder / "conf").mkdir()
    shutil.copy(WORKLOADS / "server.xml", settings)
    (settings / "catalina.properties").write_text(f"common.loader={TOMCAT}/lib/*.jar\n")
    stage.serve(require(TOMCAT / "bin/catalina.sh"), "run", env={
        "CATALINA_BASE": str(stage.folder), "CATALINA_TMPDIR": str(stage.folder),
        "CATALINA_OPTS": f"-Dport={stage.port} {options}"})
    return lambda: stage.load("/")


def asp_net(stage, source="Orders.cs"):
    program = build_csharp(stage.folder, WORKLOADS / source, "Microsoft.AspNetCore.App", 8)
    settings = DOTNET_SETTINGS | {"DOTNET_ThreadPool_ForceMaxWorkerThreads": "8",
                                  "DOTNET_ThreadPool_ForceMinWorkerThreads": "8"}
    stage.serve(dotnet(8), program, stage.port, env=settings, cwd=stage.folder)
    return lambda: stage.load("/", clients=8)


def django(stage):
    shutil.copy(WORKLOADS / "gateway.py", stage.folder)
    stage.serve(require("gunicorn"), "--chdir", stage.folder, "--workers", 3, "--bind",
                f"127.0.0.1:{stage.port}", "gateway", env={"PEER": stage.start_peer()})
    return lambda: stage.load("/")


def search(stage):
    stage.serve(compile_go(stage.folder, WORKLOADS / "search.go"), stage.port)
    return lambda: stage.load("/")


def pgbench(stage, *options):
    return [postgres_folder() / "pgbench", "-h", "127.0.0.1", "-p", stage.port, "-U", "tester",
            *options, "postgres"]


def postgresql(stage):
    stage.server = start_postgres(stage.launch, stage.folder, stage.port)
    run(*pgbench(stage, "-i", "-q"))
    load = pgbench(stage, "-n", "-c", 4, "-T", 600, "-P", 1, "-R", 400, "-b", "select-only@9", "-b",
                   "simple-update@1")
    return lambda: stage.launch_outside(*load, ready="progress")


def booking(stage):
    classes = build_java(stage.folder, WORKLOADS / "Booking.java")
    stage.serve(jdk(None) / "bin/java", "-cp", classes, "Booking", stage.port, stage.start_peer())
    return lambda: stage.load("/")


def billing(stage):
    """Its thread pool has the default limits."""
    program = build_csharp(stage.folder, WORKLOADS / "Billing.cs", "Microsoft.AspNetCore.App", 8)
    stage.serve(dotnet(8), program, stage.port, env=DOTNET_SETTINGS, cwd=stage.folder)
    return lambda: stage.load("/")


def gallery(stage, *wrap):
    stage.serve(*wrap, stage.build("incidents/gallery.cpp", "-g"), stage.port)
    return lambda: stage.load("/")


def feed(stage):
    stage.serve(compile_go(stage.folder, WORKLOADS / "feed.go"), stage.port)
    return lambda: stage.load("/")


def accounts(stage):
    stage.serve(sys.executable, WORKLOADS / "accounts.py", stage.port)
    return lambda: stage.load("/")


def mariadb(stage):
    """Its load can be another script, for workloads/incidents/sessions.py."""
    stage.server, client = start_mariadb(stage.launch, stage.folder)
    run(*client, input="create table stock (item int primary key, amount int);"
                       "insert into stock select seq, 1000000 from seq_0_to_999;")
    usual = ("select sum(amount) from stock where item > {row};\n" * 9
             + "update stock set amount = amount - 1 where item = {row};")
    return lambda script=usual, clients=4: stage.launch_outside(
        sys.executable, WORKLOADS / "sessions.py", clients, 0.01, script, *client, "-N")


SERVICES = [bank, tomcat, asp_net, django, search, postgresql, booking, billing, gallery, feed,
            accounts, mariadb]
