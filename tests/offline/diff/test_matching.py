"""Finding one function in two builds."""

import pytest

from support.synthetic.made_up import PROGRAM, Module, frame, unnamed

from .conftest import SHOP, changed, findings


def with_code(entry, cost=20):
    return changed((("main", "serve", entry), cost))


@pytest.mark.parametrize("old, new", [
    ("codec::pack.isra.0", "codec::pack.constprop.3"),
    ("shop::run::h0123456789abcdef", "shop::run::hfedcba9876543210"),
    ("Shop$$Lambda$14/0x0000000800c03000.run", "Shop$$Lambda$15/0x0000000800c04a08.run"),
    ("Shop.lambda$serve$0", "Shop.lambda$serve$2"),
    ("Shop+<Pay>d__4.MoveNext", "Shop+<Pay>d__7.MoveNext"),
    ("pay::{lambda(int)#1}::operator()", "pay::{lambda(int)#2}::operator()"),
    ("main.serve.func1", "main.serve.func3"),
])
def test_a_compilers_numbers_do_not_matter(sampled, diff, old, new):
    result = diff(sampled(with_code(old)), sampled(with_code(new, 40)))
    assert [verdict for _, verdict in findings(result)] == ["grew"] and result["moved"] == []


@pytest.mark.parametrize("old, new", [
    ("/lib/libz.so.1.2.13", "/opt/libz.so.1.3"), ("/a/libshop-1.4.so", "/b/libshop-2.0.so"),
    ("C:\\App\\Pay.DLL", "D:\\New\\pay.dll"), ("/usr/bin/old-shop", "/usr/bin/new-shop")])
def test_a_modules_version_and_place_do_not_matter(sampled, diff, old, new):
    result = diff(sampled(with_code(frame("pack", Module(old)))),
                  sampled(with_code(frame("pack", Module(new)), 40)))
    assert findings(result) == [("pack", "grew")]


def test_code_without_names_matches_by_offset_only_in_one_build(sampled, diff):
    def run(build, cost):
        library = Module("/lib/libz.so.1", build_id=build)
        return sampled(changed((("main", unnamed(library, 0x1000)), 20),
                               (("main", unnamed(library, 0x2000)), cost)))

    before = run(b"one", 20)
    assert findings(diff(before, run(b"one", 40))) == [("libz.so.1+0x2000", "grew")]
    assert findings(diff(before, run(b"two", 40))) == [("libz.so.1+*", "grew")]


def test_a_library_that_lost_its_names_did_not_change(sampled, diff):
    library = Module("/lib/libz.so.1")
    result = diff(sampled(with_code(frame("deflate", library))),
                  sampled(with_code(unnamed(library, 0x1000))))
    assert result["rows"] == []
    assert "only one recording has names for libz.so.1" in result["warnings"][0]


def test_a_renamed_function_did_not_change(sampled, diff):
    result = diff(sampled(), sampled(changed(("price", None), ("quote", 30))))
    assert result["rows"] == []
    assert result["moved"] == [{"module": "shop", "function": "price", "renamed_to": "quote"}]


def test_inlining_is_no_change_with_or_without_a_trace(sampled, diff):
    rest = changed(("price", None))
    traced = frame("serve", PROGRAM, inlined=[("price", "", 0)])
    assert diff(sampled(), sampled(rest | {("main", traced): 30}))["rows"] == []
    result = diff(sampled(), sampled(rest | {("main", "serve"): 30}))
    assert result["rows"] == []
    assert result["moved"] == [{"module": "shop", "function": "price", "renamed_to": None}]


def test_a_new_layer_between_old_functions_is_no_change(sampled, diff):
    wrapped = {(stack[0], "dispatch", *stack[1:]): cost for stack, cost in SHOP.items()}
    assert diff(sampled(), sampled(wrapped))["rows"] == []


def test_two_programs_are_refused(sampled, stackout):
    result = stackout("diff", sampled(), sampled({("start", "other"): 1}), check=False)
    assert result.returncode == 1 and "too little code in common" in result.stderr
