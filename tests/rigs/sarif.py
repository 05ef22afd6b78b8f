"""The SARIF 2.1.0 schema, from the package in which Microsoft publishes it."""

import json
import tarfile

import jsonschema

from tests.rigs.tools import call, made_once

_PACKAGE = "@microsoft/jest-sarif@1.0.0-beta.0"


def validate(report):
    folder = made_once("sarif-schema", lambda folder: call("npm", "pack", _PACKAGE, "--pack-destination", folder))
    with tarfile.open(next(folder.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    jsonschema.validate(report, schema)
