import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """The environment is set before any import reads it, and subprocesses inherit it."""
    scratch = Path(tempfile.mkdtemp(prefix="usbench é "))
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    if data := os.environ.get("USBENCH_TEST_DATA"):
        os.environ["USBENCH_TEST_DATA"] = str(Path(data).resolve())
    # Anything that tried to leave loopback would be sent to a closed port on it.
    proxies = {"http_proxy": "http://127.0.0.1:9", "https_proxy": "http://127.0.0.1:9"}
    proxies["no_proxy"] = "127.0.0.1,localhost"
    os.environ |= proxies | {name.upper(): value for name, value in proxies.items()}
    # The user's token and time-outs are for the real Hub, not for the stand-in.
    for name in [name for name in os.environ if name.startswith("HF_")]:
        del os.environ[name]
    os.environ |= {
        "USBENCH_HOME": str(scratch / "home"),
        "HF_HOME": str(scratch / "huggingface"),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        # Test processes share the cores, so an idle thread must not spin on one.
        "OMP_WAIT_POLICY": "passive",
        "TINY_MANIFEST": str(scratch / "manifest.csv"),
        "PYTHONPATH": str(Path(__file__).with_name("plugins")),
    }
    from support import write_tiny_source

    write_tiny_source(scratch)


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("USBENCH_TEST_DATA"):
        pytest.skip("needs third-party data: set USBENCH_TEST_DATA (see docs/architecture.md)")
    return Path(os.environ["USBENCH_TEST_DATA"])


@pytest.fixture(scope="session")
def source():
    return Path(os.environ["TINY_MANIFEST"]).with_name("images")


@pytest.fixture(scope="session")
def built(source):
    """The tiny task's folder in the session's data folder."""
    import usbench

    return usbench.download("zoom-tiny", source=source)


@pytest.fixture
def empty_home(built, tmp_path, monkeypatch):
    monkeypatch.setenv("USBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def home(built, empty_home):
    """A data folder of the test's own, with the tiny task in it."""
    shutil.copytree(built, empty_home / built.name)
    return empty_home
