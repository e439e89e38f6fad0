"""The zoom tasks on BUSI and USenhance, whose licences are not known for sure."""

from usbench.tasks import zoom
from usbench.tasks.public_images import MANIFESTS, PublicImages
from usbench.tasks.task import About
from usbench.tasks.zoom import Zoom

ZOOM_BUSI = zoom.zoom_task(
    name="zoom-busi",
    about=About(
        summary="Arbitrary-scale zoom on breast ultrasound images",
        purpose="Enlarge a breast ultrasound image by any factor from 1.2 to 10.",
        provenance=(
            "The 780 images of the Breast Ultrasound Images dataset (BUSI), made 8-bit grey. They "
            "are split by the duplicate groups of Pawłowska, Karwat and Żołek, so that no copy of "
            "a test image is in training."
        ),
        licence=(
            "BUSI's authors ask for a citation and state no licence that we could find; its "
            "Kaggle copy says CC0. The duplicate groups are CC BY 4.0."
        ),
        limits=(
            "All come from one scanner. Many carry its logo, text or callipers, which the tissue "
            "metrics leave out and `psnr` and `ssim` count.",
            zoom.SYNTHETIC_INPUTS,
        ),
        citations=(
            "Al-Dhabyani, Gomaa, Khaled and Fahmy. Dataset of breast ultrasound images. Data in "
            "Brief 28 (2020) 104863.",
            "Pawłowska, Karwat and Żołek, doi:10.1016/j.dib.2023.109247 (the duplicate groups).",
            zoom.PAPER,
        ),
    ),
    had_protocol_1=True,
    fingerprint="2abd6ff491a5aca5",
    targets=PublicImages(
        manifest=MANIFESTS / "busi.csv",
        archive="Dataset_BUSI.zip",
        urls=(
            "https://huggingface.co/datasets/gymprathap/Breast-Cancer-Ultrasound-Images-Dataset"
            "/resolve/main/Breast-Cancer-Ultrasound-Images-Dataset.zip",
            "https://scholar.cu.edu.eg/Dataset_BUSI.zip",
        ),
        pages=(
            "https://scholar.cu.edu.eg/Dataset_BUSI.zip",
            "https://www.kaggle.com/datasets/aryashah2k/breast-ultrasound-images-dataset",
        ),
        split_digests={
            "train": "455b4da572fad854497d9486e6f7a1d9",
            "validation": "3dbfb0541c05cc113d8cc718ec8eb465",
            "test": "f1d1740d99c0d505a935e735b30df426",
            "lite": "7ec9496a495bd78dd5b85f61b5c7aa5f",
        },
    ),
    subsets=("class", "benign, malignant or normal"),
)

ZOOM_USENHANCE = zoom.zoom_task(
    name="zoom-usenhance",
    about=About(
        summary="Zoom on five organs from other scanners; no training split",
        purpose="Test how a zoom model trained on BUSI carries over to other organs and scanners.",
        provenance=(
            "The 1050 high-quality training images of the MICCAI 2023 Ultrasound Image Enhancement "
            "challenge. Their low-quality partners are not aligned with them, and are not used."
        ),
        licence="CC BY-SA according to third parties; we could not confirm it.",
        limits=(
            "Patients are not identified, so intervals treat each distinct image as independent.",
            zoom.SYNTHETIC_INPUTS,
        ),
        citations=(
            "Ultrasound Image Enhancement challenge, MICCAI 2023. "
            "https://ultrasoundenhance2023.grand-challenge.org/",
            zoom.PAPER,
        ),
    ),
    had_protocol_1=True,
    fingerprint="07ae6c740ab3f28e",
    targets=PublicImages(
        manifest=MANIFESTS / "usenhance.csv",
        archive="train_datasets.zip",
        urls=(
            "https://drive.usercontent.google.com/download"
            "?id=1RrM8YIwAENxzONSEaVZCzDkiiPMSmDxH&export=download&confirm=t",
        ),
        pages=("https://ultrasoundenhance2023.grand-challenge.org/",),
        split_digests={
            "test": "36827d0786425bdb88116e8687804a53",
            "lite": "6cbd0a040a636bfe2440b4cc6441a679",
        },
    ),
    splits={"test": tuple(map(Zoom, (1.6, 1.7, 1.8, 1.9, 2))), "lite": (Zoom(1.6), Zoom(2))},
    subsets=("organ", "breast, carotid, kidney, liver or thyroid"),
    ranges={},
)
