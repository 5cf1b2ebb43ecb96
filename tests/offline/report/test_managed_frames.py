"""How reports show the frames of a runtime, on a recording whose every sample is known."""

import json

import pytest

from support.synthetic.made_up import (
    COMPILED, DOTNET, INTERPRETED, JAVA, JIT, PRECOMPILED, Module, Recording, frame,
)

JVM = Module("[java]", JIT, runtime=JAVA)
CLR = Module("[dotnet]", JIT, runtime=DOTNET)


def method(name, kind, *parts, module=JVM, inlined=()):
    return frame(name, module, inlined=inlined)._replace(kind=kind, parts=parts)


@pytest.fixture
def path(tmp_path):
    recording = Recording()
    main = method("Shop.main", INTERPRETED, "/srv/shop.jar")
    hashing = [("java.lang.String.hashCode", "", 0), ("codec.Key.hash", "", 0)]
    recording.add([main, method("Shop.serve", INTERPRETED, "/srv/shop.jar")], 10)
    recording.add([main, method("Shop.serve", COMPILED, "/srv/shop.jar")], 20)
    recording.add([main, method("Shop.serve", COMPILED, "java.base", "/srv/codec.jar",
                                "/srv/shop.jar", inlined=hashing)], 30)
    recording.add([method("Cart.Main", COMPILED, "C:\\web\\Cart.dll", module=CLR),
                   method("System.String.Split", PRECOMPILED, "C:\\net\\System.Private.CoreLib.dll",
                          module=CLR)], 40)
    return recording.save(tmp_path / "managed.stackout")


def rows(stackout, path, view, columns, *flags):
    result = stackout("report", path, "--view", view, "--format", "json", *flags)
    return [tuple(row[key] for key in columns.split()) for row in json.loads(result.stdout)["rows"]]


def test_a_method_is_one_function_however_it_ran(stackout, path):
    found = rows(stackout, path, "bottom-up", "function module kind self_samples")
    assert ("Shop.serve", "shop.jar", "interpreted+compiled", 30) in found
    assert ("System.String.Split", "System.Private.CoreLib.dll", "precompiled", 40) in found
    assert rows(stackout, path, "top-down", "function total_samples")[:2] == [
        ("Shop.main", 60), ("Shop.serve", 60)]
    assert "Kind" in stackout("report", path, "--view", "bottom-up").stdout


def test_an_inlined_method_keeps_its_own_module(stackout, path):
    found = rows(stackout, path, "modules", "module total_samples system", "--module", "codec.jar")
    assert sorted(found) == [("codec.jar", 30, False), ("java.base", 30, True),
                             ("shop.jar", 30, False)]


def test_the_runtimes_libraries_are_system_code(stackout, path):
    found = rows(stackout, path, "bottom-up", "function self_samples", "--frames", "user")
    assert found == [("Cart.Main", 40), ("Shop.serve", 30), ("codec.Key.hash", 30),
                     ("Shop.main", 0)]


def test_only_compiled_frames_are_marked_so(stackout, path):
    assert sorted(stackout("export", path, "--format", "folded").stdout.splitlines()) == [
        "shop;Cart.Main_[j];System.String.Split 40",
        "shop;Shop.main;Shop.serve 10",
        "shop;Shop.main;Shop.serve_[j] 20",
        "shop;Shop.main;Shop.serve_[j];codec.Key.hash_[i];java.lang.String.hashCode_[i] 30",
    ]
