"""The assembly code of the system's libcrypto is single-stepped. Its tables are written by hand."""

import pytest

from support import full

from .tracing import starts_of

CIPHERS = "aes-128-gcm aes-256-cbc aes-128-ctr chacha20-poly1305"
DIGESTS = "sha1 sha256 sha512"
# OPENSSL_ia32cap hides features of the processor, so that older code runs. See its manual page.
PROCESSORS = {
    "native": None,
    "avx2": "~0x0:~0xffffffffe0230000",
    "avx": "~0x0:0",
    "aesni": "~0x1000000000000000:0",
    "sse2": "~0x1200020200000000:0",
}


def expect_whole(build, trace, names, processor):
    __tracebackhide__ = True
    program = build("transfers/ciphers.c", "-lcrypto")
    environment = {"OPENSSL_ia32cap": PROCESSORS[processor]} if PROCESSORS[processor] else {}
    skip = starts_of(program, "warm_up")
    traced = trace(program, f"once {names}", skip=skip, repeats=1, env=environment)
    traced.expect_exact()
    assert any(name.startswith("libcrypto") for name in traced.modules_below("main"))


def test_aes_gcm_whose_caller_keeps_its_frame_in_a_scratch_register(build, trace):
    expect_whole(build, trace, "aes-128-gcm", "native")


@pytest.mark.full
@pytest.mark.parametrize("processor", PROCESSORS)
def test_ciphers_and_digests(build, trace, processor):
    expect_whole(build, trace, f"{CIPHERS} {DIGESTS}", processor)


@pytest.mark.parametrize("processor", [full("native"), full("sse2")])
@pytest.mark.parametrize("name", ["rsa", "p256", "x25519"])
def test_the_arithmetic_of_a_handshake(build, trace, name, processor):
    expect_whole(build, trace, name, processor)
