import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

import usbench
from support import TINY, cli

ROW = "normal-007_x2"


@pytest.fixture(scope="module")
def clean(built, tmp_path_factory):
    """Bicubic's predictions, which are whole grey levels, and their scores."""
    folder = usbench.predict("bicubic", TINY, tmp_path_factory.mktemp("clean"))
    return folder, usbench.score(folder)[0].samples


@pytest.fixture
def folder(clean):
    return shutil.copytree(clean[0], Path("predictions", TINY))


def take(folder, row=ROW):
    array = np.load(folder / f"{row}.npy")
    (folder / f"{row}.npy").unlink()
    return array


def npy(change):
    return ".npy", lambda path, a: np.save(path, change(a))


def picture(suffix, mode, **options):
    return suffix, lambda path, a: Image.fromarray(a).convert(mode).save(path, **options)


def deep(array, channels=1):
    planes = [array.astype(np.uint16) * 257] * (3 if channels > 2 else 1)
    planes += [np.full(array.shape, 65535, np.uint16)] * (channels % 2 == 0)
    return np.dstack(planes).squeeze()


def shuffled_palette(path, array):
    image = Image.fromarray(255 - array).convert("P")
    image.putpalette([255 - index for index in range(256) for _ in range(3)])
    image.save(path)


def matlab_v73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["out"] = array.T.astype(float)
        file["out"].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAME = {
    **{t: npy(lambda a, t=t: a.astype(t)) for t in ("f2", "f4", "f8", ">f4", "longdouble", "i8")},
    "fortran": npy(np.asfortranarray),
    "trailing axis": npy(lambda a: a[..., None]),
    "leading axes": npy(lambda a: a[None, None]),
    "channels first": npy(lambda a: np.stack([a] * 3).astype("f4")),
    **{f"png {m}": picture(".png", m) for m in ("L", "RGB", "RGBA", "LA")},
    **{f"tiff {m}": picture(".tif", m) for m in ("L", "RGB", "RGBA", "LA", "F")},
    "lzw": picture(".tiff", "L", compression="tiff_lzw"),
    "png palette": (".png", shuffled_palette),
    "tiff palette": (".tif", shuffled_palette),
    **{
        f"16-bit png × {n}": (".png", lambda p, a, n=n: imagecodecs.imwrite(p, deep(a, n)))
        for n in (1, 2, 3, 4)
    },
    "16-bit tiff": (".tif", lambda p, a: tifffile.imwrite(p, deep(a), byteorder=">")),
    "16-bit rgb tiff": (".tif", lambda p, a: tifffile.imwrite(p, deep(a, 3), photometric="rgb")),
    "white is zero": (".tif", lambda p, a: tifffile.imwrite(p, 255 - a, photometric="miniswhite")),
    "mat": (".mat", lambda p, a: scipy.io.savemat(p, {"x": a.astype(float)}, do_compression=True)),
    "mat 7.3": (".mat", matlab_v73),
    "upper case": picture(".PNG", "L"),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_that_score_as_the_clean_file(form, folder, clean):
    suffix, write = SAME[form]
    write(folder / f"{ROW}{suffix}", take(folder))
    assert usbench.score("predictions")[0].samples == clean[1]


def test_colour_becomes_grey_as_pillow_makes_it(folder):
    colour = Image.fromarray(np.random.default_rng(0).integers(256, size=(76, 104, 3), dtype="u1"))
    take(folder)
    colour.save(folder / f"{ROW}.png")
    as_colour = usbench.score(folder)[0].samples
    colour.convert("L").save(folder / f"{ROW}.png")
    assert usbench.score(folder)[0].samples == as_colour


def test_sixteen_bits_keep_their_fractions_and_floats_are_not_rounded(folder):
    target = next(row["target"] for row in usbench.load(TINY) if row["id"] == ROW)
    levels = take(folder).astype(np.uint16) * 256 + 77
    expected = peak_signal_noise_ratio(target.astype(float), levels / 257, data_range=255)
    imagecodecs.imwrite(folder / f"{ROW}.png", np.dstack([levels] * 3))
    assert usbench.score(folder)[0].samples.scores["x2"]["psnr"][0] == pytest.approx(expected, 1e-6)


def test_stray_files_and_any_way_of_naming_the_folder(folder, clean, monkeypatch):
    for name in (".DS_Store", f"._{ROW}.npy", "Thumbs.db", "desktop.ini", "notes.txt"):
        (folder / name).write_bytes(b"\0")
    (folder / "__MACOSX").mkdir()
    assert usbench.score(folder)[0].samples == clean[1]
    assert usbench.score(folder.rename("my outputs"))[0].samples == clean[1]
    monkeypatch.chdir("my outputs")
    assert usbench.score(".")[0].samples == clean[1]


def truncated(form):
    suffix, write = SAME[form]

    def cut(path, array):
        write(path, array)
        path.write_bytes(path.read_bytes()[:-900])

    return suffix, cut


def huge_npy(path, array):
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)


def huge_png(path, array):
    content = imagecodecs.png_encode(array)
    path.write_bytes(content[:16] + struct.pack(">II", 10**6, 10**6) + content[24:])


def transparent(path, array):
    Image.fromarray(np.dstack([array, array])).save(path)


REFUSED = [
    (npy(lambda a: a[:-1]), "75 × 104, not 76 × 104"),
    (npy(lambda a: a.T), "transposed"),
    (npy(lambda a: np.where(a > 99, np.nan, a)), "NaN or infinity"),
    (npy(lambda a: np.where(a > 99, -np.inf, a)), "NaN or infinity"),
    (npy(lambda a: a.astype(object)), "object array"),
    (npy(lambda a: a + 0j), "not real numbers"),
    (npy(lambda a: a > 99), "not real numbers"),
    (npy(lambda a: a / 230), "on a 0…1 scale"),
    (npy(lambda a: a / 127.5 - 1), "on a −1…1 scale"),
    (npy(lambda a: a * 257.0), "far above 0…255"),
    (npy(lambda a: a.astype("i1")), "signed 8-bit"),
    ((".png", lambda p, a: imagecodecs.imwrite(p, a.astype("u2"))), "white is 65535"),
    ((".png", transparent), "transparent"),
    (picture(".tif", "CMYK"), "grey, RGB or palette"),
    (picture(".jpg", "L"), "not a format that is scored"),
    ((".mat", lambda p, a: scipy.io.savemat(p, {"a": a, "b": a})), "one numeric array"),
    ((".npy", lambda p, a: p.touch()), "truncated"),
    *(
        (truncated(form), "truncated")
        for form in ("f4", "png L", "tiff L", "lzw", "mat", "mat 7.3")
    ),
    # These hold no such data, so only their headers can have been read.
    ((".npy", huge_npy), "1000000 × 1000000, not"),
    ((".png", huge_png), "1000000 × 1000000, not"),
]


@pytest.mark.parametrize(("form", "cause"), REFUSED)
def test_forms_that_are_refused_by_name(form, cause, folder):
    suffix, write = form
    write(folder / f"{ROW}{suffix}", take(folder))
    message = cli("score", "predictions", ok=False).stderr
    assert cause in message
    assert f"{ROW}{suffix}" in message


def test_a_transposed_square_is_refused(built):
    path = usbench.predict("lanczos", TINY, "out", "lite") / "normal-009-lite_x2.npy"
    np.save(path, np.load(path).T)
    assert "transposed" in cli("score", "out", ok=False).stderr


def test_every_problem_is_listed_at_once(folder):
    take(folder, "benign-008_x6")
    np.save(folder / "stranger.npy", 0)
    np.save(folder / "normal-009-lite_x2.npy", 0)
    Image.fromarray(np.load(folder / f"{ROW}.npy")).save(folder / f"{ROW}.png")
    np.save(folder / "benign-010_x2.npy", take(folder, "benign-010_x2").T)
    result = cli("score", "predictions", "--json", ok=False)
    assert result.stdout == ""
    for part in ("missing", "benign-008_x6", "extra", "stranger.npy", "(from lite)", "transposed"):
        assert part in result.stderr
    assert f"{ROW}.npy and {ROW}.png" in result.stderr


def test_a_folder_scores_on_the_conditions_that_it_holds_and_names_the_others(folder):
    for path in folder.glob("*_x6.npy"):
        path.unlink()
    (result,) = usbench.score(folder)
    assert (list(result.conditions), result.lacking) == (["x1.6", "x2", "x2-noise5"], ["x6"])
    assert "not scored: x6" in repr(result)
    assert "is not scored on x6" in cli("score", folder, "--json").stderr
    assert "missing" in cli("score", folder, "--condition", "x6", ok=False).stderr
    next(folder.glob("*_x2.npy")).unlink()
    assert "missing" in cli("score", folder, ok=False).stderr


def test_an_empty_folder_says_how_predictions_are_named():
    assert "zoom-busi/benign-" in cli("score", ".", ok=False).stderr


def test_json_is_strict_even_for_a_perfect_prediction(built):
    Path(TINY).mkdir()
    for row in usbench.load(TINY, "lite"):
        np.save(f"{TINY}/{row['id']}.npy", row["target"])
    (result,) = json.loads(cli("score", ".", "--json").stdout, parse_constant=pytest.fail)
    assert (result["task"], result["split"]) == (TINY, "lite")
    assert result["conditions"]["x2"]["psnr"] == {"mean": 100, "low": 100, "high": 100}


def test_rounding_is_recorded_and_remarked_on(folder):
    assert "8-bit" in cli("score", folder).stdout
    assert usbench.score(folder)[0].prediction_dtypes == ["uint8"]
    assert "8-bit" not in cli("evaluate", "lanczos", TINY).stdout


@pytest.mark.parametrize("arguments", [["--help"], ["tasks"], ["score", "predictions"]])
def test_light_commands_import_nothing_heavy(arguments, folder):
    run = [sys.executable, "-X", "importtime", "-m", "usbench", *arguments]
    log = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "datasets", *["numpy"] * (arguments == ["--help"])}
