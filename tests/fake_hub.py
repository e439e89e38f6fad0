"""As much of the Hub's HTTP interface as its real clients need to publish and load a dataset."""

import base64
import hashlib
import http.server
import json
import re
import secrets
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

TOKEN = "hf_" + "secret" * 5


def oid(name, content):
    if name.endswith(".parquet"):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def asks_for_privacy(request):
    """In the words of either an old client or a new one."""
    return request.get("private") or request.get("visibility") == "private"


@dataclass
class Repository:
    private: bool
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)

    def commit(self, files):
        # Never the same twice, or the clients' cache would answer for another test's server.
        sha = secrets.token_hex(20)
        self.commits[sha], self.refs["main"], self.refs[sha] = files, sha, sha
        return sha

    def files(self, revision="main"):
        return self.commits[self.refs[revision]]


@dataclass
class Hub:
    repositories: dict = field(default_factory=dict)
    blobs: dict = field(default_factory=dict)
    uploads: list = field(default_factory=list)
    drop: str | None = None
    """Hang up on requests whose path has this in it."""
    refuse: tuple | None = None
    """Part of a path, and the status and content with which to answer it."""


class Refusal(Exception):
    pass


def handler_for(hub):
    class Handler(http.server.BaseHTTPRequestHandler):
        created = None

        def log_message(self, *arguments):
            pass

        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = urlsplit(self.path)
            self.query, self.origin = parse_qs(url.query), f"http://{self.headers['Host']}"
            if hub.drop and hub.drop in url.path:
                return
            try:
                status, (content, headers) = 200, self.route(unquote(url.path))
            except Refusal as refusal:
                status, code = refusal.args
                # As a careless proxy might, this quotes the request.
                content = {"error": f"refused {self.headers['Authorization']}", "url": self.created}
                headers = {"X-Error-Code": code}
            if hub.refuse and hub.refuse[0] in url.path:
                _, status, content = hub.refuse
            if not isinstance(content, bytes):
                content = json.dumps(content).encode()
            if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
                status, content = 206, content[int(span[1]) : int(span[2] or len(content)) + 1]
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

        def route(self, path):
            known = self.headers["Authorization"] == f"Bearer {TOKEN}"
            if path.startswith("/blobs/"):
                hub.blobs[path[7:]] = self.body
                hub.uploads.append(path[7:])
                return {}, {}
            if path == "/api/validate-yaml":
                yaml.safe_load(json.loads(self.body)["content"].split("---")[1])
                return {}, {}
            if path == "/api/repos/create":
                return self.create(known), {}
            found = re.fullmatch(
                r"(?:/api)?/datasets/([^/]+/[^/.]+)(?:\.git)?/?([^/]*)/?(.*)", path
            )
            repository = found and hub.repositories.get(found[1])
            if not repository or (repository.private and not known):
                raise Refusal(404 if known else 401, "RepoNotFound")
            name, action, rest = found.groups()
            if action == "settings":
                repository.private = asks_for_privacy(json.loads(self.body))
                return {}, {}
            if action == "info":
                return {
                    "objects": list(map(self.upload_action, json.loads(self.body)["objects"]))
                }, {}
            revision, _, inner = (rest or "main").partition("/")
            if revision not in repository.refs:
                raise Refusal(404, "RevisionNotFound")
            return getattr(self, action.replace("-", "_") or "revision")(
                name, repository, revision, inner
            )

        def create(self, known):
            request = json.loads(self.body)
            name = f"{request['organization']}/{request['name']}"
            self.created = f"{self.origin}/datasets/{name}"
            if not known or request["organization"] != "lab":
                raise Refusal(403 if known else 401, "")
            if name in hub.repositories:
                raise Refusal(409, "")
            hub.repositories[name] = Repository(asks_for_privacy(request))
            hub.repositories[name].commit({".gitattributes": b"*.parquet filter=lfs\n"})
            return {"url": self.created}

        def upload_action(self, blob):
            upload = {"actions": {"upload": {"href": f"{self.origin}/blobs/{blob['oid']}"}}}
            return blob if blob["oid"] in hub.blobs else blob | upload

        def revision(self, name, repository, revision, inner):
            siblings = [{"rfilename": file} for file in repository.files(revision)]
            sha = repository.refs[revision]
            return {"id": name, "sha": sha, "private": repository.private, "siblings": siblings}, {}

        def preupload(self, name, repository, revision, inner):
            def mode(path):
                held = repository.files().get(path)
                kind = "lfs" if path.endswith(".parquet") else "regular"
                known = held and oid(path, held)
                return {"path": path, "uploadMode": kind, "shouldIgnore": False, "oid": known}

            return {"files": [mode(file["path"]) for file in json.loads(self.body)["files"]]}, {}

        def commit(self, name, repository, revision, inner):
            files = dict(repository.files())
            for line in map(json.loads, self.body.splitlines()):
                kind, value = line["key"], line["value"]
                if kind == "file":
                    files[value["path"]] = base64.b64decode(value["content"])
                elif kind == "lfsFile":
                    files[value["path"]] = hub.blobs[value["oid"]]
                elif kind == "deletedFile":
                    del files[value["path"]]
            sha = repository.commit(files)
            return {
                "commitOid": sha,
                "commitUrl": f"{self.origin}/datasets/{name}/commit/{sha}",
            }, {}

        def tag(self, name, repository, revision, inner):
            if self.command == "DELETE":
                del repository.refs[revision]
            elif (tag := json.loads(self.body)["tag"]) in repository.refs:
                raise Refusal(409, "")
            else:
                repository.refs[tag] = repository.refs[revision]
            return {}, {}

        def entries(self, files):
            folders = {str(p) for file in files for p in PurePosixPath(file).parents} - {"."}
            return [{"type": "directory", "path": folder, "oid": "0"} for folder in folders] + [
                {"type": "file", "path": path, "size": len(content), "oid": oid(path, content)}
                for path, content in files.items()
            ]

        def tree(self, name, repository, revision, inner):
            deep = self.query.get("recursive", [""])[0].lower() == "true"
            listed = [
                entry
                for entry in self.entries(repository.files(revision))
                if PurePosixPath(inner)
                in PurePosixPath(entry["path"]).parents[: None if deep else 1]
            ]
            if not listed:
                raise Refusal(404, "EntryNotFound")
            return listed, {}

        def paths_info(self, name, repository, revision, inner):
            wanted = parse_qs(self.body.decode())["paths"]
            return [e for e in self.entries(repository.files(revision)) if e["path"] in wanted], {}

        def resolve(self, name, repository, revision, inner):
            content = repository.files(revision).get(inner)
            if content is None:
                raise Refusal(404, "EntryNotFound")
            headers = {
                "X-Repo-Commit": repository.refs[revision],
                "ETag": f'"{oid(inner, content)}"',
            }
            return content, headers

    return Handler
