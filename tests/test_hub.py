import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import datasets
import huggingface_hub.file_download
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import usbench
from fake_hub import TOKEN, Hub, handler_for
from support import ROOT, TINY, cli, contents, planted, plugged_in, serving
from usbench.data import store
from usbench.tasks import get_task
from usbench.tasks.public_images import pixels_digest

RF = "rf-tiny"
SHARD = "data/test/test-00000-of-00001.parquet"


@pytest.fixture(scope="module")
def built_rf():
    return usbench.download(RF)


@pytest.fixture
def hub(built_rf, home, monkeypatch):
    shutil.copytree(built_rf, home / RF)
    state = Hub()
    with serving(handler_for(state)) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        # The client read HF_ENDPOINT when it was imported.
        constants = huggingface_hub.constants
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        for module in constants, huggingface_hub.file_download:  # an old client has a copy there
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)
        yield state


def fetched_again(task, home, ok=True):
    shutil.rmtree(home / task, ignore_errors=True)
    return cli("download", task, "--from", "lab", ok=ok)


def test_a_published_task_comes_back_both_ways(hub, home, built_rf):
    cli("publish", RF, "--to", "lab")
    repository = hub.repositories[f"lab/{RF}"]
    assert repository.private
    assert repository.refs["v1"] == repository.refs["main"]

    example = re.search(r"```python\n(.*?)```", repository.files()["README.md"].decode(), re.S)[1]
    script = (
        "import sys, numpy, datasets\n"
        "sys.modules['usbench'] = None\n"
        "datasets.config.USE_PARQUET_EXPORT = False\n"
        f"{example}\n"
        "numpy.savez('rows.npz', input=rows[:]['input'], target=rows[:]['target'])"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    for name, arrays in np.load("rows.npz").items():
        assert arrays.shape == (6, 1536, 128)
        assert np.array_equal(arrays, usbench.load(RF)[:][name])

    # Downloads follow the tag, not whatever is committed later.
    repository.commit({})
    fetched_again(RF, home)
    assert contents(home / RF) == contents(built_rf)


def test_a_rerun_uploads_only_what_changed(hub, home):
    cli("publish", RF, "--to", "lab")
    repository = hub.repositories[f"lab/{RF}"]
    files, commits = repository.files(), len(repository.commits)
    cli("publish", RF, "--to", "lab")
    assert (len(hub.uploads), len(repository.commits)) == (2, commits)

    repository.commit(files | {"data/test/test-00007-of-00009.parquet": b"stale"})
    cli("publish", RF, "--to", "lab")
    assert (len(hub.uploads), repository.files("v1")) == (2, files)
    assert repository.refs["v1"] == repository.refs["main"]

    rewrite(RF, "id", lambda table: table["id"])
    cli("publish", RF, "--to", "lab")
    assert [hub.blobs[blob] for blob in hub.uploads[2:]] == [repository.files("v1")[SHARD]]


def test_a_split_that_only_the_hub_has_stays_listed(hub):
    cli("publish", RF, "--to", "lab")
    files = hub.repositories[f"lab/{RF}"].files()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("usbench.hub.publish.default_splits", lambda task: ["test"])
        shutil.rmtree(store.split_folder(get_task(RF), "lite"))
        cli("publish", RF, "--to", "lab")
    assert hub.repositories[f"lab/{RF}"].files() == files


def test_a_corrupted_shard_is_rejected(hub, home):
    cli("publish", RF, "--to", "lab")
    files = hub.repositories[f"lab/{RF}"].files()
    whole = files[SHARD]
    files[SHARD] = whole[:9999] + bytes([whole[9999] ^ 1]) + whole[10000:]
    assert f"{Path(SHARD).name} is corrupt" in fetched_again(RF, home, ok=False).stderr
    assert not (home / RF).exists()
    files[SHARD] = whole
    fetched_again(RF, home)


def rewrite(task, column, values):
    """Change the test split and its index together, as a forger would."""
    path = store.task_folder(get_task(task)) / SHARD
    table = pq.read_table(path)
    changed = pa.chunked_array(values(table).chunks, table[column].type)
    pq.write_table(table.set_column(table.column_names.index(column), column, changed), path)
    store.write_index(get_task(task), "test", path.parent, [path])


@pytest.mark.parametrize(
    ("column", "values", "cause"),
    [
        ("input", lambda table: table["target"], "the input of points-test-0000_snr20 is off"),
        ("points", lambda table: table["points"][::-1], "the points of"),
        ("group", lambda table: table["id"], "ids, groups or conditions"),
    ],
)
def test_forged_rows_are_rejected_though_their_hashes_match(column, values, cause, hub, home):
    rewrite(RF, column, values)
    cli("publish", RF, "--to", "lab")
    assert cause in fetched_again(RF, home, ok=False).stderr


def test_an_index_cannot_name_a_file_elsewhere(hub, home):
    cli("publish", RF, "--to", "lab")
    files = hub.repositories[f"lab/{RF}"].files()
    index = json.loads(files["data/test/index.json"])
    index["shards"][0]["name"] = "../../README.md"
    files["data/test/index.json"] = json.dumps(index).encode()
    assert "its index is not" in fetched_again(RF, home, ok=False).stderr


def test_clinical_images_need_their_own_flag_and_are_checked_by_pixels(hub, home, built):
    assert "--allow-clinical" in cli("publish", RF, TINY, "--to", "lab", ok=False).stderr
    assert not hub.repositories
    task = get_task(TINY)
    stored = {row["id"]: row for split in task.splits for row in usbench.load(TINY, split)}
    digests = {
        split: pixels_digest(
            itemgetter("input", "target")(stored[f"{target.name}_{condition.name}"])
            for target in task.targets.listing(split)
            for condition in conditions
        )
        for split, conditions in task.splits.items()
    }
    with planted(TINY, targets=replace(task.targets, split_digests=digests)):
        cli("publish", TINY, "--to", "lab", "--allow-clinical")
        fetched_again(TINY, home)
        assert contents(home / TINY) == contents(built)
        rewrite(TINY, "input", lambda table: table["target"])
        cli("publish", TINY, "--to", "lab", "--allow-clinical")
        assert "pixels are not" in fetched_again(TINY, home, ok=False).stderr


def test_nothing_becomes_public_unasked(hub):
    cli("publish", RF, "--to", "lab")
    cli("publish", RF, "--to", "lab", "--public")
    repository = hub.repositories[f"lab/{RF}"]
    assert not repository.private
    commit = repository.commit({})
    assert "add --public" in cli("publish", RF, "--to", "lab", ok=False).stderr
    assert repository.refs["main"] == commit


def test_somebody_elses_files_are_not_replaced(hub):
    cli("publish", RF, "--to", "lab")
    hub.repositories[f"lab/{RF}"].commit({"README.md": b"my own dataset"})
    assert "holds something else" in cli("publish", RF, "--to", "lab", ok=False).stderr


@pytest.mark.parametrize(
    ("token", "namespace", "drop", "cause"),
    [
        ("", "lab", None, "needs a Hub token"),
        (TOKEN + "x", "lab", None, "refused your token"),
        (TOKEN, "others", None, "answered 403"),
        (TOKEN, "a/b", None, "not the name of a Hub user"),
        (TOKEN, "lab", "/create", "connection to the Hub failed"),
        (TOKEN, "lab", "/blobs", "connection to the Hub failed"),
        (TOKEN, "lab", "/tag", "connection to the Hub failed"),
    ],
)
def test_failures_are_explained_without_the_token(token, namespace, drop, cause, hub, caplog):
    hub.drop = drop
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_TOKEN", token)
        output = cli("publish", RF, "--to", namespace, ok=False).output
    assert cause in output
    assert TOKEN not in output + caplog.text
    hub.drop = None
    cli("publish", RF, "--to", "lab")
    assert SHARD in hub.repositories[f"lab/{RF}"].files("v1")


def test_failed_downloads_are_explained(hub, home):
    assert f"has no dataset lab/{RF}" in fetched_again(RF, home, ok=False).stderr
    hub.drop = "/revision"
    assert "connection to the Hub failed" in fetched_again(RF, home, ok=False).stderr


QUOTA = "Private repository storage limit reached"
CARD = '"license" must be one of [mit]'
TOO_LARGE = {"oid": "0", "size": 1, "error": {"code": 422, "message": "Too large\x1b[2J"}}


@pytest.mark.parametrize(
    ("refusal", "reason", "passes"),
    [
        (("/validate-yaml", 400, {"errors": [{"message": CARD}]}), CARD, False),
        (("/objects/batch", 403, {"error": QUOTA}), QUOTA, False),
        (("/objects/batch", 200, {"objects": [TOO_LARGE]}), "Too large [2J", False),
        (("/commit", 503, {"error": f"{TOKEN} waits at /a?signature=key"}), "waits at /a", True),
    ],
)
def test_a_refusal_keeps_its_reason_and_gives_no_wrong_advice(refusal, reason, passes, hub):
    hub.refuse = refusal
    message = cli("publish", RF, "--to", "lab", ok=False).stderr
    assert reason in message
    assert ("Run the command again" in message) == passes
    assert not re.search(f"Log in|{TOKEN}|signature", message)


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize("kind", [ConnectionError, TimeoutError, RuntimeError])
def test_the_built_in_errors_of_xet_are_explained(kind, hub, home, monkeypatch):
    cli("publish", RF, "--to", "lab")
    transfer = raising(kind("CAS service error"))
    monkeypatch.setattr("huggingface_hub.file_download._download_to_tmp_and_move", transfer)
    monkeypatch.setattr("huggingface_hub.HfApi.preupload_lfs_files", transfer)
    for failed in cli("publish", RF, "--to", "lab", ok=False), fetched_again(RF, home, ok=False):
        assert 'CAS service error". Run the command again' in failed.stderr


def test_an_error_of_our_own_is_not_blamed_on_the_hub(hub, monkeypatch):
    monkeypatch.setattr("usbench.hub.publish.card", raising(RuntimeError("a bug")))
    with pytest.raises(RuntimeError, match="a bug"):
        usbench.publish(RF, "lab")


def test_a_new_kind_of_targets_with_frames_of_two_sizes_needs_only_its_own_file(hub, home):
    name = "rf-chirps"
    with plugged_in(ROOT / "tests/plugins/chirps"):
        from chirp_tasks import chirp

        rows = datasets.load_dataset(str(usbench.download(name)), split="test")
        for row, shape in zip(rows.with_format("numpy"), [(32, 16), (64, 8)], strict=True):
            assert np.array_equal(row["target"], chirp(shape))
        scores = usbench.evaluate("identity", name).samples.scores
        assert scores["halved"]["worst"] == pytest.approx([0.5, 0.5], abs=1e-3)

        assert "--allow-clinical" in cli("publish", name, "--to", "lab", ok=False).stderr
        cli("publish", name, "--to", "lab", "--allow-clinical")
        fetched_again(name, home)
        assert usbench.evaluate("identity", name).samples.scores == scores

        def blank(table):
            frames = [(0 * np.array(frame)).tolist() for frame in table["target"].to_pylist()]
            return pa.chunked_array([pa.array(frames, table["target"].type)])

        rewrite(name, "target", blank)
        cli("publish", name, "--to", "lab", "--allow-clinical")
        assert "is not a chirp" in fetched_again(name, home, ok=False).stderr


def test_what_was_published_under_protocol_1_is_upgraded_and_blind_rows_are_checked(hub, home):
    name, released = "zoom-old", ROOT / "tests/released/tasks"
    with plugged_in(released):
        cli("publish", name, "--to", "lab")
        built, repository = contents(home / name), hub.repositories[f"lab/{name}"]
        repository.commit({p.as_posix(): c for p, c in contents(released / "home" / name).items()})
        repository.refs["v1"] = repository.refs["main"]
        del repository.refs["v2"]
        fetched_again(name, home)
        assert contents(home / name) == built

        def easier(table):
            conditions = table["condition"].to_pylist()
            places = [n + (each == "x2-blind") for n, each in enumerate(conditions)]
            return table["input"].take(places)

        rewrite(name, "input", easier)
        cli("publish", name, "--to", "lab")
        assert "x2-blind is not made from" in fetched_again(name, home, ok=False).stderr


def test_a_wrong_namespace_is_refused_although_the_task_is_installed(hub):
    assert "ready" not in cli("download", RF, "--from", "nobody", ok=False).output
