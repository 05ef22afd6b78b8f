"""What `doctor` says of other packages' requirements, of lost abilities, and with `--build`."""

import pytest

from tests.cli.test_doctor_summary import starting

pytestmark = pytest.mark.usefixtures("no_ml_libraries")

ABILITIES = """
    from autopatch.base.versions import Ability

    ALL = Ability("toy>=3", "exports are not checked", features=("onnx-check",), essential=True)
    SOME = Ability("toy>=4", "weights stay in memory", features=("lowmem", "fake-weights"))
    KEPT = Ability("toy>=2", "nothing works", features=("lowmem",), essential=True)
"""


def install(toys, name, version, *requirements):
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requirements)]
    toys.write(f"{name}-{version}.dist-info/METADATA", "\n".join(["Metadata-Version: 2.1", *lines, ""]))


def test_a_broken_requirement_is_named_and_fails_no_build(cli, toys):
    ignored = ["awscli>=1; extra == 'awscli'", "absent-library", "urllib3 (>=1.*junk)", "boto3 (>1)"]
    install(toys, "aiobotocore", "2.13.1", "botocore (<1.20,>=1.19)", *ignored)
    install(toys, "s3fs", "2024.6.1", "aioboto3")
    result = cli("doctor", features="shout", check=False)
    first, second = starting("Problem", result.stdout)
    assert first.startswith("Problem: aiobotocore: 2.13.1 needs botocore<1.20,>=1.19, found 1.")
    assert second.endswith("needs aioboto3, found none") and "pip install" in starting("  To do", result.stdout)[0]
    assert result.returncode == 1
    assert "Note: aiobotocore 2.13.1 needs botocore" in cli("doctor", "--build", features="shout").stdout


def test_a_broken_requirement_of_ours_fails_a_build(cli, toys):
    install(toys, "wrapt", "1.12.1")
    result = cli("doctor", "--build", features="shout", check=False)
    assert result.returncode == 1 and "needs wrapt>=1.14, found 1.12.1" in result.stdout


@pytest.mark.parametrize("name", ["platformdirs", "tqdm"])
def test_a_missing_requirement_of_ours_fails_a_build(cli, toys, bare_python, name):
    for link in list(toys.folder.glob(f"{name}*")):
        link.unlink()
    result = cli("doctor", "--build", features="shout", python=bare_python, check=False)
    (line,) = (each for each in starting("Problem", result.stdout) if name in each)
    assert line.endswith("found none")


def test_a_location_is_not_tried_without_what_a_transfer_needs(cli, toys, bucket):
    toys.write("platformdirs.py", "raise ImportError('it is gone')")
    result = cli("doctor", bucket.url, features="petrel", check=False)
    assert starting("Problem", result.stdout) == ["Problem: client: cannot be imported: ImportError: it is gone"]


def test_a_build_needs_no_configuration_but_a_client_that_imports(cli, toys):
    options = {"features": "petrel", "env": {"AUTOPATCH_PETREL_CONF": "/absent.conf", "AUTOPATCH_STRICT": "1"}}
    assert "credentials are not checked" in cli("doctor", "--build", **options).stdout
    toys.write("urllib3.py", "raise ImportError('urllib3 is damaged')")
    result = cli("doctor", "--build", check=False, **options)
    assert result.returncode == 1 and "Problem: client: cannot be imported: ImportError: urllib3" in result.stdout


def test_a_build_fails_if_a_patch_does_or_python_does_not_start_autopatch(cli, toys, bare_python):
    toys.tagger("tag", "toy:gone")
    result = cli("doctor", "--build", features="tag", python=bare_python, check=False)
    start_up, patch = starting("Problem", result.stdout)
    assert result.returncode == 1 and "AUTOPATCH has no effect" in start_up and "tag.tag: failed" in patch


def test_a_module_that_this_version_lacks_is_no_problem(cli, toys):
    toys.tagger("tag", "toy.later.part:f")
    assert "waiting: this version of toy has no toy.later.part" in cli("doctor", "-v", features="tag").stdout


@pytest.fixture
def abilities(toys):
    """Modules of `compat` for toy, and for libraries that are absent or broken."""
    toys.write("compat/toy_parts.py", ABILITIES)
    for name in ("absent", "broken"):
        toys.write(f"compat/{name}.py", "raise SystemExit('imported')")
    toys.write("broken.py", "raise ImportError")
    with (toys.folder / "sitecustomize.py").open("a") as file:
        file.write(f"\nimport autopatch.compat as compat; compat.__path__.append({str(toys.folder / 'compat')!r})")


@pytest.mark.parametrize(
    ("features", "problems", "limits"),
    [
        ("lowmem", [], ["lowmem: weights stay in memory (needs toy>=4, found 2.0)"]),
        ("onnx-check", ["onnx-check: exports are not checked (needs toy>=3, found 2.0)"], []),
        ("onnx", [], ["onnx-check: exports", "fake-weights: weights"]),
        ("", [], ["onnx-check: exports", "fake-weights, lowmem: weights"]),
    ],
)
def test_each_lost_ability_is_said_once(cli, abilities, features, problems, limits):
    result = cli("doctor", "--build", features=features, check=False)
    assert starting("Problem", result.stdout) == [f"Problem: {each}" for each in problems]
    for line, limit in zip(starting("Limit", result.stdout), limits, strict=True):
        assert line.startswith(f"Limit: {limit}")
    assert result.returncode == len(problems)


def test_a_missing_packaging_is_a_problem_and_no_crash(cli, toys):
    toys.write("packaging.py", "raise ImportError('it is gone')")
    result = cli("doctor", features="shout", check=False)
    assert starting("Problem", result.stdout) == ["Problem: packaging: cannot be imported: it is gone"]
