"""Install usbench from a `wheel` or a `git` URL into a new environment, and use it there.

Needs only the standard library and a package index. `git` installs the last commit.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Each command, and what its output must contain.
COMMANDS = {
    "download zoom-sim --split lite": "zoom-sim: ready",
    "train-baseline rdstn --task zoom-sim --recipe few.toml --steps 5": "model.safetensors",
    "predict swift-zoom zoom-sim --split lite --out predictions": "usbench score",
    "score predictions": "bicubic",
    "evaluate swift-rf rf-resolution --split lite --condition snr30": "point_ser",
    "leaderboard zoom-busi --split lite": "rdstn",
    "leaderboard rf-resolution --split lite --html site": "index.html",
    "export zoom-sim --split lite --condition x4 --out inputs": "index.csv",
    "enhance inputs --scale 3 --out enhanced --picture": "Wrote 8 files",
}
# Simulating the whole `train` split would take longer than all the rest.
FEW_TARGETS = 'extends = "cpu"\npairs.targets = 2\nvalidation.targets = 2\n'
LOADING = """
import datasets, sys, usbench
assert usbench.__file__.startswith(sys.prefix), usbench.__file__
print(len(datasets.load_dataset(sys.argv[1], split="lite")), "rows")
"""


def main(origin: str, folder: Path) -> None:
    venv.create(folder / "environment", with_pip=True)
    programs = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"USBENCH_HOME": str(folder / "données"), "HF_HOME": str(folder / "hub")}

    def run(program: str, *arguments: object, expected: str = "") -> None:
        print(program, shlex.join(map(str, arguments)), flush=True)
        command = [programs / program, *map(str, arguments)]
        output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
        if expected not in output:
            sys.exit(f"{output}\nThat lacks '{expected}'.")

    pip = "python", "-m", "pip", "--quiet"
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    package = next(folder.glob("*.whl")) if origin == "wheel" else f"git+{ROOT.as_uri()}"
    run(*pip, "install", "uv")
    constraints = (ROOT / "constraints.txt").as_uri()  # uv splits a path at its spaces
    run("python", "-m", "uv", "pip", "install", "--quiet", "--constraint", constraints, package)
    (folder / "few.toml").write_text(FEW_TARGETS, "utf-8")
    for line, expected in COMMANDS.items():
        run("usbench", *line.split(), expected=expected)
    run("python", "-c", LOADING, folder / "données" / "zoom-sim", expected="56 rows")
    print(f"The installation from {origin} works.")


if __name__ == "__main__":
    if sys.argv[1:] not in (["wheel"], ["git"]):
        sys.exit("Usage: check_install.py wheel|git")
    with tempfile.TemporaryDirectory(prefix="usbench é ") as scratch:
        main(sys.argv[1], Path(scratch).resolve())
