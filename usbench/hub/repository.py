"""A task's repository on the Hub."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_tb

import huggingface_hub
from huggingface_hub import errors

from usbench.plumbing.errors import UsbenchError
from usbench.tasks.task import Task

_LOGIN = "Log in with `hf auth login`, or set HF_TOKEN."
_RETRY = "Run the command again to resume."
_PASSING_STATUSES = (408, 409, 412, 429, *range(500, 600))
_BUGS = (AssertionError, AttributeError, LookupError, NameError, TypeError)
_LONGEST_REASON = 400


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
        """Turn what the Hub's client raises into an error with its reason, and never the token."""
        try:
            yield
        except Exception as error:
            if not _is_the_hubs(error):
                raise
            raise UsbenchError(self._explain(error)) from None

    def _explain(self, error: BaseException) -> str:
        for cause in _causes(error):
            if isinstance(cause, errors.RevisionNotFoundError):
                return (
                    f"{self.id} has no tag {self.tag}, so it was not published for this protocol."
                )
            if isinstance(cause, errors.HFValidationError):
                return f"{self.id} is not a valid name on the Hub."
            if status := getattr(getattr(cause, "response", None), "status_code", None):
                return self._explain_refusal(cause, status)
        if isinstance(error, ValueError) and not isinstance(error, OSError):
            return f"The Hub refused {self.id}: {_quoted(str(error))}"
        reason = _quoted(f"{type(error).__name__}: {error}")
        return f"The connection to the Hub failed, with {reason} {_RETRY}"

    def _explain_refusal(self, refusal: BaseException, status: int) -> str:
        if isinstance(refusal, errors.EntryNotFoundError):
            return f"{self.id} lacks a file that its index lists. It must be published again."
        if status == 401:
            return f"The Hub refused your token, or has no dataset {self.id}. {_LOGIN}"
        if status == 404:
            return f"The Hub has no dataset {self.id}, or it is private. {_LOGIN}"
        words = [f"The Hub answered {status} for {self.id}."]
        if reason := getattr(refusal, "server_message", None):
            words.append(f"It says: {_quoted(reason)}")
        elif status == 403:
            words.append(f"Your token may have no permission for this. {_LOGIN}")
        if status in _PASSING_STATUSES:
            words.append(_RETRY)
        return " ".join(words)


def _is_the_hubs(error: Exception) -> bool:
    """Told by where it arose, since the client also raises built-in errors and its transport's."""
    about_a_file = isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC)
    if about_a_file or isinstance(error, _BUGS):
        return False
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(module.startswith("huggingface_hub.") for module in modules)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _quoted(text: str) -> str:
    """On one line, without the token or a signed address, which a reply may repeat."""
    text = text.replace(huggingface_hub.get_token() or "hf_", "hf_…")
    text = re.sub(r"(?<=Bearer )\S+|(?<=\w\?)\w[\w-]*=\S+", "…", text)
    printable = "".join(each if each.isprintable() else " " for each in text)
    return f'"{" ".join(printable.split())[:_LONGEST_REASON]}".'
