"""A `Store` in a dict. It has one bucket, `bkt`, and records the operations that it is asked for."""

import errno
import itertools
import time

from autopatch.storage.errors import NO_BUCKET, NOT_UNDERSTOOD, error
from autopatch.storage.stores.protocol import ABSENT, Capabilities, Object, Page, Server, Written


class MemoryStore:
    def __init__(self):
        self.capabilities = Capabilities(largest_put=2**30, largest_copy=2**30, most_parts=10_000)
        self.needs_equal_parts = False
        self.obeys_conditions_in_parts = True
        self.objects = {}  # by key: the content and the version
        self.uploads = {}  # by id
        self.calls = []
        self.before = {}  # by operation: a function that runs once, ahead of its next call
        self._numbers = itertools.count()

    def contents(self):
        return {key: content for key, (content, _) in self.objects.items()}

    def _enter(self, operation, location):
        self.calls.append(operation)
        if location.bucket != "bkt":
            raise error(errno.ENOENT, location, "there is no such bucket", NO_BUCKET)
        if action := self.before.pop(operation, None):
            action()

    def _find(self, location, etag=None):
        if location.key not in self.objects:
            raise error(errno.ENOENT, location)
        content, version = self.objects[location.key]
        if etag not in (None, version.etag):
            raise error(errno.ESTALE, location)
        return content, version._replace(location=location, seen_ns=time.time_ns())

    def _store(self, location, content, attributes, expect=None):
        present = self.objects[location.key][1].etag if location.key in self.objects else ABSENT
        if expect not in (None, present):
            raise error(errno.ESTALE, location)
        version = Object(location, len(content), f'"{next(self._numbers)}"', time.time_ns(), dict(attributes))
        self.objects[location.key] = bytes(content), version
        return version.etag

    def server(self, location):
        return Server(location.cluster, f"memory:{id(self)}", self.capabilities)

    def describe_servers(self):
        return []

    def head(self, location):
        self._enter("head", location)
        return self._find(location)[1]

    def peek(self, location):
        return self.head(location) if location.key in self.objects else None

    def get(self, location, length):
        self._enter("get", location)
        content, version = self._find(location)
        return version, content[:length]

    def read(self, version, piece, write):
        self._enter("read", version.location)
        write(piece.start, memoryview(self._find(version.location, version.etag)[0])[piece.start : piece.stop])

    def put(self, location, body, attributes, expect=None):
        self._enter("put", location)
        return Written(self._store(location, body, attributes, expect))

    def try_conditions(self, location, *, afresh=False):
        self.capabilities.conditional_create = self.capabilities.conditional_replace = True

    def purge(self, location):
        self._enter("purge", location)
        self.objects.pop(location.key, None)
        self.capabilities.deletes = True
        return True

    def copy(self, version, target, attributes, *, pinned):
        self._enter("copy", target)
        content, found = self._find(version.location, version.etag if pinned else None)
        self._store(target, content, found.attributes if attributes is None else attributes)

    def delete(self, location, expect=None):
        self._enter("delete", location)
        self._find(location, expect)
        del self.objects[location.key]

    def delete_many(self, locations):
        self._enter("delete_many", locations[0])
        for location in locations:
            self.objects.pop(location.key, None)

    def pages(self, folder, prefix, *, recursive, page_size, after=""):
        self._enter("pages", folder)
        entries = {}
        for key, (_, version) in sorted(self.objects.copy().items()):
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and not recursive:
                entries[prefix + name + slash] = None
            elif key.startswith(prefix):
                entries[key] = Object(folder.at(key), version.size, version.etag, version.uploaded_ns)
        keys = [key for key in entries if key > after]
        for some in (keys[at : at + page_size] for at in range(0, len(keys), page_size)):
            yield Page([entries[key] for key in some if entries[key]], [key for key in some if not entries[key]])

    def buckets(self, root):
        return ["bkt"]

    def start_upload(self, location, attributes, *, copies):
        self._enter("start_upload", location)
        upload = _Multipart(self, str(next(self._numbers)), location, attributes)
        return self.uploads.setdefault(upload.id, upload)

    def abort_upload(self, location, upload_id, attempts=None):
        self._enter("abort_upload", location)
        self.uploads.pop(upload_id, None)

    def empty_uploads(self, location, since, until, known):
        mine = [each for each in self.uploads.values() if each.location.key == location.key and not each.parts]
        return [each.id for each in mine if since <= each.begun <= until and each.id not in known]


class _Multipart:
    was_resent = False

    def __init__(self, store, upload_id, location, attributes):
        self.store, self.id, self.location, self.attributes = store, upload_id, location, attributes
        self.begun, self.parts = time.time(), {}

    def put_part(self, number, body):
        self.store._enter("put_part", self.location)
        self.parts[str(number)] = bytes(body)
        return str(number)

    def copy_part(self, number, version, piece):
        self.store._enter("copy_part", self.location)
        self.parts[str(number)] = self.store._find(version.location, version.etag)[0][piece.start : piece.stop]
        return str(number)

    def complete(self, receipts, size, expect):
        self.store._enter("complete", self.location)
        content = b"".join(self.parts[receipt] for receipt in receipts)
        *sizes, last = (len(self.parts[receipt]) for receipt in receipts)
        if self.store.needs_equal_parts and sizes and (len(set(sizes)) > 1 or last > sizes[0]):
            raise error(errno.EIO, self.location, "parts of several sizes", NOT_UNDERSTOOD)
        expect = expect if self.store.obeys_conditions_in_parts else None
        etag = self.store._store(self.location, content, self.attributes, expect)
        del self.store.uploads[self.id]
        return Written(etag)


STORE = MemoryStore()
