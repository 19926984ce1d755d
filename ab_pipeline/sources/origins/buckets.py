"""Objects in S3, Google Cloud Storage and Azure. The keys come from each cloud's usual places."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from pyarrow import fs

from ab_pipeline.config.secrets import expanded, failures_explained, holds_keys
from ab_pipeline.errors import UserError
from ab_pipeline.files import written_whole
from ab_pipeline.sources.origins.parts import Part, partition_of
from ab_pipeline.sources.origins.stores import WILDCARD, Location, Store, unless_recent

_DOWNLOADS_AT_ONCE = 8


class Bucket(Store):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        if holds_keys(f"://{location.rest}"):
            raise UserError("a `path` takes no keys.", self.advice, key=location.key)
        self.pattern = location.rest.rstrip("/")
        wildcard = WILDCARD.search(self.pattern)
        self._root = (
            self.pattern[: wildcard.start()].rpartition("/")[0] if wildcard else self.pattern
        )
        self._paths: dict[str, str] = {}

    @cached_property
    def _objects(self) -> dict[str, fs.FileInfo]:
        found = [self.system.get_file_info(self._root)]
        if not found[0].is_file:
            below = fs.FileSelector(self._root, allow_not_found=True, recursive=True)
            found = self.system.get_file_info(below)
        return {info.path: info for info in found if info.is_file}

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        folders = defaultdict(set)
        for path in self._objects:
            while len(path) > len(self._root):
                path, _, name = path.rpartition("/")
                folders[path].add(name)
        return folders

    def files(self) -> list[str]:
        return sorted(filter(self.matches, self._objects))

    def names_in(self, folder: str) -> Collection[str]:
        if folder not in self._folders:
            # Keys are often good for one prefix only, and cannot list what lies above it.
            with suppress(OSError):
                above = self.system.get_file_info(fs.FileSelector(folder))
                self._folders[folder] = {info.base_name for info in above}
        return self._folders[folder]

    def name(self, path: str) -> str:
        return self.location.shown(f"{self.location.scheme}://{path}")

    def part(self, path: str) -> Part:
        info = self._objects.get(path) or self.system.get_file_info(path)
        if not info.is_file:
            raise FileNotFoundError(f"there is no {path}")
        version = unless_recent(f"{info.size} {info.mtime_ns}", info.mtime_ns // 10**9 * 10**9)
        modified, partition = info.mtime_ns // 1000, partition_of(path)
        part = Part(self.name(path), version, modified, info.size, partition, fetch=self._fetch)
        self._paths[part.name] = path
        return part

    def delta_address(self, folder: str) -> tuple[str, dict[str, str]]:
        return f"{self.location.scheme}://{folder}", {}

    def _fetch(self, targets: Mapping[Part, Path]) -> None:
        def download(part: Part) -> None:
            written, cause = self.location.written, f"{part.name} cannot be fetched"
            with (
                failures_explained(written, cause, self.advice, self.location.key),
                written_whole(targets[part]) as draft,
                self.system.open_input_stream(self._paths[part.name], compression=None) as stream,
                draft.open("wb") as file,
            ):
                shutil.copyfileobj(stream, file, 16 << 20)

        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as workers:
            list(workers.map(download, targets))


class S3(Bucket):
    advice = (
        "Check the bucket's name and AWS_REGION, and that the keys in AWS_ACCESS_KEY_ID or"
        " AWS_PROFILE are right and have not expired."
    )

    @cached_property
    def system(self) -> fs.FileSystem:
        endpoint, region = self._endpoint, _variable("AWS_REGION", "AWS_DEFAULT_REGION")
        if not endpoint and not region:
            region = fs.resolve_s3_region(self.pattern.partition("/")[0])
        return fs.S3FileSystem(endpoint_override=endpoint, region=region, request_timeout=60)

    @property
    def _endpoint(self) -> str | None:
        return _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")

    def delta_address(self, folder: str) -> tuple[str, dict[str, str]]:
        options = {"aws_region": self.system.region}
        if self._endpoint:
            options |= {"aws_endpoint_url": self._endpoint, "aws_allow_http": "true"}
        return f"s3://{folder}", options


class GoogleCloud(Bucket):
    advice = (
        "Check the bucket's name, and that the key in GOOGLE_APPLICATION_CREDENTIALS, or your"
        " `gcloud auth application-default login`, has not expired."
    )

    @cached_property
    def system(self) -> fs.FileSystem:
        return fs.GcsFileSystem(retry_time_limit=timedelta(minutes=1))


class Azure(Bucket):
    advice = (
        "Check the container's name and AZURE_STORAGE_ACCOUNT_NAME, and that"
        " AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or your `az login` has not expired."
    )

    @cached_property
    def system(self) -> fs.FileSystem:
        return fs.AzureFileSystem(
            expanded("${AZURE_STORAGE_ACCOUNT_NAME}", self.location.key),
            account_key=_variable("AZURE_STORAGE_ACCOUNT_KEY"),
            sas_token=_variable("AZURE_STORAGE_SAS_TOKEN"),
        )


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
