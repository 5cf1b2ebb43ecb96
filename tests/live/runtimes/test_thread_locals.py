"""A thread-local variable is found from the code that loads it, under each of ELF's models."""

import pytest

from support import full, run

SOURCE = "runtimes/thread_local.c"
GUARDED = "-fstack-protector-all"


@pytest.mark.parametrize("compiler", ["gcc", full("clang"), full("musl-gcc")])
@pytest.mark.parametrize("flag, loading", [
    ("-fPIE", "program"),
    full("-fPIC", "program"),  # the linker rewrites its calls
    ("-fPIC", "late"),
    full("-DLINKAGE=static", "late"),
    full("-fno-plt", "early"),
    full("-ftls-model=initial-exec", "early"),
    full("-mtls-dialect=gnu2", "early"),
    full("-mtls-dialect=gnu2", "late"),
])
def test_a_plan_loads_it(build, launch, tool, compiler, flag, loading):
    if compiler == "clang" and "dialect" in flag:
        pytest.skip("Clang has descriptors only from version 19")
    if loading == "program":
        process = launch(build(SOURCE, GUARDED, flag, compiler=compiler))
    else:
        library = build(SOURCE, GUARDED, "-shared", "-fPIC", flag, compiler=compiler)
        # Otherwise glibc gives a library that is loaded late a place among the early ones.
        env = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=0"}
        env |= {"LD_PRELOAD": str(library)} if loading == "early" else {}
        process = launch(build(SOURCE, compiler=compiler), library, env=env)
    function, thread_pointer, _ = process.outputs()[0].split()
    found = run(tool("read_thread_local"), process.pid, function, thread_pointer)
    assert found.stdout == "123456789\n"
