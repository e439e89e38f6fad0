"""Time `usbench score` on BUSI's test split, beside a loop over the same files with scikit-image.

The loop computes only `psnr` and `ssim`; usbench also makes each row's mask and scores tissue.
Needs `usbench download zoom-busi`, and 3 GB of temporary files. Takes about two minutes.
"""

import io
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from measure import USBENCH, describe_machine, whole_process


def plain_loop(data: Path, predictions: Path) -> None:
    """In float32, which is scikit-image at its fastest."""
    scores = defaultdict(list)
    for shard in sorted(data.glob("data/test/*.parquet")):
        for batch in pq.ParquetFile(shard).iter_batches(15, columns=["id", "condition", "target"]):
            for row in batch.to_pylist():
                target = np.asarray(Image.open(io.BytesIO(row["target"]["bytes"])), np.float32)
                prediction = np.load(predictions / f"{row['id']}.npy").clip(0, 255)
                psnr = peak_signal_noise_ratio(target, prediction, data_range=255)
                ssim = structural_similarity(
                    target,
                    prediction,
                    gaussian_weights=True,
                    use_sample_covariance=False,
                    data_range=255,
                )
                scores[row["condition"]].append((float(psnr), float(ssim)))
    print(json.dumps({name: np.mean(values, axis=0).tolist() for name, values in scores.items()}))


def main() -> None:
    describe_machine()
    helps = [whole_process(*USBENCH, "--help").seconds for _ in range(5)]
    print(f"usbench --help: {np.median(helps):.2f} s")
    data = whole_process(*USBENCH, "path", "zoom-busi").output.strip()
    with tempfile.TemporaryDirectory() as folder:
        made = whole_process(*USBENCH, "predict", "lanczos", "zoom-busi", "--out", folder)
        print(f"usbench predict lanczos: {made.seconds:.1f} s, {made.gigabytes:.2f} GB")
        ours = whole_process(*USBENCH, "score", folder)
        (result,) = json.loads(whole_process(*USBENCH, "score", folder, "--json").output)
        peer = whole_process(sys.executable, __file__, data, Path(folder, "zoom-busi"))
    difference = max(
        abs(result["conditions"][condition][metric]["mean"] - mean)
        for condition, means in json.loads(peer.output).items()
        for metric, mean in zip(("psnr", "ssim"), means, strict=True)
    )
    print(f"scikit-image loop: {peer.seconds:.1f} s, {peer.gigabytes:.2f} GB")
    print(f"usbench score: {ours.seconds:.1f} s, {ours.gigabytes:.2f} GB")
    print(
        f"{peer.seconds / ours.seconds:.1f}× as fast; the means differ by at most {difference:.1e}"
    )


if __name__ == "__main__":
    plain_loop(*map(Path, sys.argv[1:])) if sys.argv[1:] else main()
