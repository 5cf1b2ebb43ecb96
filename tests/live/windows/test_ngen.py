"""Names for the .NET Framework's precompiled code, with a stand-in for ngen.exe."""

import shutil
import struct
import uuid
import zipfile
from typing import NamedTuple

import pytest

from support import full, shared_file
from support.processes import wait_until
from support.synthetic.shop_trace import ROOT, TID, Shop
from support.wine import windows_path

IDLE_PRIORITY_CLASS = "64"
BASE = 0x60000000


class Run(NamedTuple):
    pid: str
    priority: str
    is_in_job: str
    symbol_path: str
    verb: str
    image: str
    folder: str


class Framework:
    """The folders of the .NET Framework 4 for one word size, in Wine's C:\\windows."""

    def __init__(self, windows, build, bits):
        self.build, self.bits, self.users = build, bits, windows.with_name("users")
        self.folder = windows / f"Microsoft.NET/Framework{'64' if bits == 64 else ''}/v4.0.30319"
        self.cache = windows / f"assembly/NativeImages_v4.0.30319_{bits}"
        self.folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(build("ngen.c", bits=bits), self.folder)

    def close(self):
        for name in ("ngen.exe", "ngen.log", "hold", "fail", "starve"):
            (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(self.cache, ignore_errors=True)

    def install(self, assembly, folder=None, flags=()):
        """Like a real image, it gives its PDB a bare name, and has none beside it."""
        flags += ("-shared", "-fno-omit-frame-pointer", f"-Wl,-Xlink=-pdbaltpath:{assembly}.ni.pdb")
        built = self.build("precompiled.c", name=f"{assembly}.ni.dll", bits=self.bits, flags=flags)
        image = self.cache / (folder or assembly) / "51e29341" / built.name
        image.parent.mkdir(parents=True)
        shutil.copy(built, image)
        shutil.copy(built.with_suffix(".pdb"), f"{image}.names")
        return image

    def runs(self):
        log = self.folder / "ngen.log"
        text = log.read_text() if log.exists() else ""
        return [Run(*line.split("\t")) for line in text.split("\n")[:-1]]

    def leftovers(self, pattern=""):
        return list(self.users.glob(f"**/Temp/stackout-ngen-*{pattern}"))


@pytest.fixture
def framework(wine, build, cleanup):
    def framework(bits=64):
        made = Framework(wine.prefix / "drive_c/windows", build, bits)
        cleanup.callback(made.close)
        return made

    return framework


@pytest.fixture
def sample(build, launch, attach):
    """Starts a process that runs the image, and gives a recorder that has sampled it."""

    def sample(net, image, *arguments, **variables):
        program = build("managed.c", bits=net.bits, flags=("-fno-omit-frame-pointer",))
        pid = launch(program, image).windows_pid
        chosen = ["-p", pid, "--engine", "suspend", "-F", 499, *arguments]
        return attach(*chosen, env=variables).gather(20)

    return sample


def named_share(recording):
    return recording.stacks.through("compute").total / recording.stacks.total


@pytest.mark.parametrize("bits", [32, full(64)])
def test_only_a_sampled_image_is_named_and_sampling_does_not_wait(framework, sample, bits):
    net = framework(bits)
    net.install("System.Web")
    image = net.install("System.ServiceModel & Co", folder="System.Serv759bfb78#")
    (net.folder / "hold").touch()
    recorder = sample(net, image, _NT_SYMBOL_PATH="srv*nowhere")
    wait_until(net.runs, "ngen.exe")
    recorder.gather(60)
    (net.folder / "hold").unlink()
    recording = recorder.stop()
    assert named_share(recording) > 0.9
    [run] = net.runs()
    assert (run.priority, run.is_in_job, run.symbol_path) == (IDLE_PRIORITY_CLASS, "1", "")
    assert run.image.endswith(rf"_{bits}\System.Serv759bfb78#\51e29341\{image.name}")
    assert r"\Temp\stackout-ngen-" in run.folder and net.leftovers() == []


def test_a_real_pdb_names_samples_that_etw_delivers_last(framework, build, launch, attach, etw):
    net = framework(32)
    image = net.install("mscorlib")
    with zipfile.ZipFile(shared_file("etl/net.4.5.x86.etl.zip")) as archive:
        [member] = (name for name in archive.namelist() if name.endswith("mscorlib.ni.pdb"))
        image.with_suffix(".dll.names").write_bytes(archive.read(member))
    # The image takes the id and the size of the one that the PDB was made for.
    data, size = bytearray(image.read_bytes()), 0xFBF000
    identity = uuid.UUID("51e2934144ba15628ba5a31be2dae7dc").bytes_le + struct.pack("<I", 1)
    struct.pack_into("20s", data, data.index(b"RSDS") + 4, identity)
    struct.pack_into("<I", data, data.index(b"PE\0\0") + 80, size)
    image.write_bytes(data)

    pid = launch(build("orders.c", bits=32)).windows_pid
    recorder = attach("-p", pid, program=etw.program, env=etw.env)
    shop = Shop(pid, is_wow64=True)
    shop.image(pid, BASE, size, windows_path(image))
    for offset in range(0x300000, 0x380000, 0x8000):
        shop.sample(pid, TID, [BASE + offset, *ROOT])
    shop.write(etw.folder / "closing.etl")
    stacks = recorder.stop().folded("--module", "mscorlib.ni.dll")
    assert stacks.total == 16 and stacks.through(r"mscorlib\.ni\.dll\+.*").total == 0
    assert stacks.through(r"System\..*").total > 10


@pytest.mark.full
def test_the_targets_own_path_and_ngen_are_not_used(framework, sample, tmp_path):
    net = framework()
    planted = tmp_path / "windows"
    image = net.install("Shop")
    shutil.copytree(net.folder, planted / net.folder.relative_to(net.cache.parents[1]))
    moved = planted / image.relative_to(net.cache.parents[1])
    shutil.copytree(image.parent, moved.parent)
    # A copy of a cached image, as a hard link is, gets its names from the one in the cache.
    assert named_share(sample(net, moved, windir=windows_path(planted)).stop()) > 0.9
    assert net.runs()[0].image.lower().startswith("c:\\windows\\assembly\\")

    shutil.copy(net.install("Other"), image)
    recording = sample(net, moved).stop()
    assert named_share(recording) == 0 and "this build is not among them" in recording.log()
    assert len(net.runs()) == 1 and not list(planted.rglob("ngen.log"))


@pytest.mark.full
def test_a_pdb_that_was_given_is_not_made_again(framework, sample, tmp_path):
    net = framework()
    image = net.install("Shop")
    shutil.copy(f"{image}.names", tmp_path / "Shop.ni.pdb")
    assert named_share(sample(net, image, "--symbols", tmp_path).stop()) > 0.9
    assert net.runs() == []


@pytest.mark.full
def test_a_failure_is_explained(framework, sample):
    net = framework()
    (net.folder / "fail").write_text("half a PDB")
    recording = sample(net, net.install("Shop")).stop()
    assert "Shop.ni.dll: ngen.exe failed with the exit code 0x80004005" in recording.result.stderr
    assert recording.stacks.through(r"Shop\.ni\.dll\+.*").total > 0
    assert len(net.runs()) == 1 and net.leftovers() == []


@pytest.mark.full
def test_a_saturated_machine_gets_its_names_after_the_sampling(framework, sample):
    net = framework()
    (net.folder / "starve").touch()
    assert named_share(sample(net, net.install("Shop")).stop()) > 0.9


@pytest.mark.full
def test_ngen_that_hangs_is_ended(framework, sample, ps):
    net = framework()
    (net.folder / "hold").touch()
    recording = sample(net, net.install("Shop")).stop()
    assert "ngen.exe did not finish in time" in recording.result.stderr
    assert not ps(pid=int(net.runs()[0].pid)) and net.leftovers() == []


@pytest.mark.full
def test_a_kill_ends_ngen_and_the_next_run_removes_its_folder(framework, sample, ps):
    net = framework()
    image = net.install("Shop")
    (net.folder / "hold").touch()
    recorder = sample(net, image)
    wait_until(lambda: net.leftovers("/*/*/*.pdb"), "the PDB")
    recorder.kill()
    wait_until(lambda: not ps(pid=int(net.runs()[0].pid)), "the end of ngen.exe")
    (net.folder / "hold").unlink()
    sample(net, image).stop()
    assert net.leftovers() == []


def test_whose_folders_are_removed(wine, windows_tool):
    """A run as a service leaves them to SYSTEM. Wine cannot give a folder such an owner."""
    trusted = ["S-1-5-18", "S-1-5-32-544"]  # SYSTEM, Administrators
    others = ["S-1-1-0", "S-1-5-20", "S-1-5-32-545"]  # Everyone, NETWORK SERVICE, Users
    assert wine(windows_tool("trust_account"), *trusted, *others).stdout.split() == trusted
