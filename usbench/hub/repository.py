"""A task's repository on the Hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import httpx

from usbench.plumbing.errors import UsbenchError
from usbench.tasks.task import Task


@dataclass(frozen=True)
class Repository:
    namespace: str
    task: Task

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.namespace, re.ASCII):
            raise UsbenchError(f"'{self.namespace}' is not the name of a Hub user or organisation.")

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.task.name}"

    @property
    def tag(self) -> str:
        return f"v{self.task.protocol_version}"

    def fetch(self, name: str, revision: str, folder: Path) -> Path:
        fetched = huggingface_hub.hf_hub_download(
            self.id, name, repo_type="dataset", revision=revision, local_dir=folder
        )
        return Path(str(fetched))

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """In our own words, since a server's reply may quote the request and its token."""
        try:
            yield
        except UsbenchError:
            raise
        except Exception as error:
            cause: BaseException | None = error
            while cause is not None:
                if message := self._explain(cause):
                    raise UsbenchError(message) from None
                cause = cause.__cause__
            raise

    def _explain(self, error: BaseException) -> str | None:
        login = "Log in with `hf auth login`, or set HF_TOKEN."
        if isinstance(error, errors.RevisionNotFoundError):
            return f"{self.id} has no tag {self.tag}, so it was not published for this protocol."
        if isinstance(error, errors.RemoteEntryNotFoundError):
            return f"{self.id} lacks a file that its index lists. It must be published again."
        if isinstance(error, errors.HfHubHTTPError | httpx.HTTPStatusError):
            status = error.response.status_code
            return {
                401: f"The Hub refused your token, or has no dataset {self.id}. {login}",
                403: f"Your token has no permission to do this in {self.namespace}. {login}",
                404: f"The Hub has no dataset {self.id}, or it is private. {login}",
            }.get(
                status, f"The Hub answered {status} for {self.id}. Run the command again to resume."
            )
        if isinstance(error, httpx.TransportError | errors.OfflineModeIsEnabled):
            return (
                f"The connection to the Hub failed ({type(error).__name__}). "
                "Run the command again to resume."
            )
        if isinstance(error, errors.HFValidationError):
            return f"{self.id} is not a valid name on the Hub."
        return None
