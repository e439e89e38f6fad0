import ast
from graphlib import TopologicalSorter

from support import ROOT

# Each may import only those before it.
LAYERS = ["version", "plumbing", "randomness", "ultrasound", "formats", "metrics", "simulation"]
LAYERS += ["signals", "tasks", "methods", "data", "enhancing", "scoring", "hub", "leaderboard"]
LAYERS += ["own_tasks", "figures", "site", "cli", "__main__"]
POSIX_ONLY = {"fcntl", "grp", "posix", "pwd", "resource", "termios", "os.fork", "os.getuid"}
POSIX_ONLY |= {"os.killpg", "os.sched_getaffinity", "os.setsid", "signal.SIGKILL", "signal.alarm"}

SOURCES = {
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for root, package in ((ROOT, "usbench"), (ROOT / "baselines", "usbench_baselines"))
    for path in (root / package).rglob("*.py")
}


def imported(tree):
    """Wherever the import stands, in a function or at the top."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)


OURS = {module: SOURCES.keys() & set(imported(tree)) for module, tree in SOURCES.items()}


def layer(module):
    if module == "usbench" or module.startswith("usbench_baselines"):
        return len(LAYERS) + (module != "usbench")
    return LAYERS.index(module.split(".")[1])


def test_imports_run_one_way():
    upward = [(a, b) for a, others in OURS.items() for b in others if layer(b) > layer(a)]
    assert upward == []


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(OURS).static_order())) == len(SOURCES)


def test_nothing_needs_posix_or_fork():
    for module, tree in SOURCES.items():
        used = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        assert not (used | set(imported(tree))) & set(POSIX_ONLY), module
        if any(name.startswith("multiprocessing") for name in imported(tree)):
            assert "get_context('spawn')" in ast.unparse(tree), module
