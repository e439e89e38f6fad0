"""Print pins for the oldest versions that pyproject.toml allows, for `make test-oldest`.

With the argument `conda`, print those of Python and torch, whose old CPU builds PyPI lacks.
"""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
needed = project["dependencies"]
if unbounded := [each for each in needed if ">=" not in each]:
    sys.exit(f"pyproject.toml gives no lower bound for {', '.join(unbounded)}.")
optional = [each for extra in project["optional-dependencies"].values() for each in extra]
bounds = dict(re.findall(r"^([\w.-]+)[^;\n]*?>=([\w.]+)", "\n".join(needed + optional), re.M))
if sys.argv[1:] == ["conda"]:
    print(f"python={project['requires-python'].removeprefix('>=')} pytorch-cpu=={bounds['torch']}")
else:
    print(*(f"{name}=={version}" for name, version in bounds.items()))
