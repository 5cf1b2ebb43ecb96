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


def trace_algorithms(build, trace, names, processor="native", bits=64):
    program = build("transfers/ciphers.c", "-lcrypto", bits=bits)
    environment = {"OPENSSL_ia32cap": PROCESSORS[processor]} if PROCESSORS[processor] else {}
    skip = starts_of(program, "warm_up")
    traced = trace(program, f"once {names}", skip=skip, repeats=1, env=environment)
    assert any(name.startswith("libcrypto") for name in traced.modules_below("main"))
    return traced


def test_aes_gcm_whose_caller_keeps_its_frame_in_a_scratch_register(build, trace):
    trace_algorithms(build, trace, "aes-128-gcm").expect_exact()


@pytest.mark.full
@pytest.mark.parametrize("processor", PROCESSORS)
def test_ciphers_and_digests(build, trace, processor):
    trace_algorithms(build, trace, f"{CIPHERS} {DIGESTS}", processor).expect_exact()


@pytest.mark.parametrize("processor", [full("native"), full("sse2")])
@pytest.mark.parametrize("name", ["rsa", "p256", "x25519"])
def test_the_arithmetic_of_a_handshake(build, trace, name, processor):
    trace_algorithms(build, trace, name, processor).expect_exact()


@pytest.mark.full
def test_the_code_for_i386_which_has_no_tables(build, trace):
    def before_a_frame_is_realigned(trace, step, found):
        return found == 1 and "libcrypto" in step.places[0].module

    traced = trace_algorithms(build, trace, f"{CIPHERS} {DIGESTS}", bits=32)
    traced.expect_exact(before_a_frame_is_realigned)
    assert sum(sample.end != "whole" for _, sample in traced.pairs) < len(traced.pairs) / 40
