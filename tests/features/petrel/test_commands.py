"""Helper programs on locations. ffmpeg, sox and unzip are in tests/formats."""

import re

import pytest

from autopatch.features.petrel.commands.shell import Line
from autopatch.features.petrel.commands.syntax import TooRich
from tests.rigs.cases import Program
from tests.rigs.proxy import s3_error
from tests.rigs.runner import messages

pytestmark = pytest.mark.warm

COMMANDS = Program(__file__, "programs/commands.py")


@pytest.mark.parametrize("case", COMMANDS.checks, ids=str)
def test_as_on_a_disk(run, bucket, tmp_path, case):
    expected = run(case, env={"ROOT": tmp_path / "disk"})
    result = run(case, features="petrel", env={"ROOT": f"{bucket.url}/run", "AUTOPATCH_STRICT": 1})
    assert (result.stdout, result.stderr) == (expected.stdout, expected.stderr)
    assert len(bucket.files()) == sum(path.is_file() for path in (tmp_path / "disk").rglob("*"))
    assert not [*run.cwd.iterdir(), *run.cache.glob("*/spool/*"), *run.cache.glob("*/scratch/*")]


def test_copying_moving_and_deleting_move_no_data(petrel, bucket, proxy):
    bucket.put("a/x", b"content")
    petrel("assert not os.system(f'cp -r {ROOT}/a {ROOT}/b && mv {ROOT}/b {ROOT}/c && rm -rf {ROOT}/a')")
    assert (bucket.files(), bucket.get("c/x"), proxy.bytes_fetched()) == (["c/x"], b"content", 0)


def test_a_refusal_is_no_absence(petrel, bucket, proxy):
    proxy.spoil("head get list", s3_error(403, "InvalidAccessKeyId"), times=None)
    result = petrel("print([os.system(each) >> 8 for each in (f'rm -rf {ROOT}/a', f'test -f {ROOT}/a')])")
    assert result.stdout == "[1, 2]\n" and result.stderr.count(f"{bucket.url}/a") == 2


@pytest.mark.parametrize(("redirection", "puts"), [("> {ROOT}/out", 0), ("> {ROOT}/out 2>&1", 1)], ids=["file", "log"])
def test_a_failed_upload_says_where_the_data_is(petrel, proxy, redirection, puts):
    proxy.spoil("put", s3_error(403, "AccessDenied"), times=None, skip=puts)  # a log is created at the start
    result = petrel(f"print(os.system(f'echo result {redirection}') >> 8)")
    with open(re.search(r"the data is kept in (\S+),", result.stderr)[1]) as kept:
        assert (result.stdout, kept.read()) == ("1\n", "result\n")


def test_a_program_that_fails_replaces_nothing(petrel, bucket):
    bucket.put("out", b"good")
    result = petrel("""print(os.system(f"sh -c 'echo half; exit 3' > {ROOT}/out") >> 8)""")
    assert (result.stdout, bucket.get("out")) == ("3\n", b"good")
    with open(re.search(r"stays as it was; what it wrote is kept in (\S+)", result.stderr)[1]) as kept:
        assert kept.read() == "half\n"


def test_the_runner_has_the_parents_settings_mapping_and_flushed_files(petrel, run, bucket):
    code = """
        import autopatch, subprocess
        autopatch.enable("petrel")
        record, half = open("out/run/record", "wb"), open("out/run/half", "wb")
        record.write(b"flushed"), record.flush(), half.write(bytes(1_000_000))
        subprocess.run(["cp", "-r", os.path.abspath("out/run"), ROOT + "/copy"], env={}, cwd="/", check=True)
    """
    petrel(code, features=None, env={"AUTOPATCH_PETREL_MAP": f"out={bucket.url}"})
    assert (bucket.files("copy/"), bucket.get("copy/record")) == (["record"], b"flushed")
    assert not list(run.cwd.iterdir())


@pytest.mark.parametrize(("method", "status"), [("terminate", -15), ("kill", -9)])
def test_a_signal_reaches_the_real_program(petrel, bucket, method, status):
    bucket.put("input", b"line\n")
    code = f"""
        import subprocess
        line = f"exec sh -c 'cat; exec sleep 1000' < {{ROOT}}/input"
        child = subprocess.Popen(line, shell=True, stdout=subprocess.PIPE, text=True)
        print(child.stdout.readline(), end="")
        child.{method}()
        child.communicate(timeout=60)  # until every holder of the pipe has ended
        print(child.returncode)
    """
    assert petrel(code).stdout == f"line\n{status}\n"


def test_other_commands_are_left_alone(petrel):
    code = """
        import subprocess
        os.system("mkdir made && echo a:b > made/local")
        print("autopatch.features.petrel.commands" in sys.modules, flush=True)
        subprocess.run(["echo", "cp", ROOT])
        os.system(f"echo {ROOT}/*")
        os.system(f"echo $(echo password) {ROOT}/a")
        try:
            subprocess.run(["ffmpeg", "-i", ROOT + "/a"], env={"PATH": "/absent"})
        except FileNotFoundError as error:
            print(error.filename)
    """
    result = petrel(code)
    assert re.sub(r"s3://[\w-]+", "ROOT", result.stdout) == "False\ncp ROOT\nROOT/*\npassword ROOT/a\nffmpeg\n"
    (warning,) = messages(result)
    assert "a substitution" in warning and "runs unchanged" in warning and "password" not in warning


@pytest.mark.parametrize(
    ("line", "rewritten"),
    [
        ("aws s3 cp a s3://b/*; rm a", "aws s3 cp a s3://b/*; rm a"),
        ("echo 'rm s3://b/a' # rm $(s3://b/a)", "echo 'rm s3://b/a' # rm $(s3://b/a)"),
        ("X=1 /bin/rm s3://b/a 2>/dev/null &", "X=1 RUN -- /bin/rm s3://b/a 2>/dev/null &"),
        ("rm s3://b/'[a] $(b)'*", r"RUN -- rm autopatch-pattern:s3://b/'[[]a] $(b)'\*"),
        ("O=s3://b; if ! ls $O; then :; fi", "O=s3://b; if ! RUN -- ls $O; then :; fi"),
        ("timeout 5 tar xf s3://b/a", "RUN -- timeout 5 tar xf s3://b/a"),
        ("echo s3://b/a | xargs rm", "echo s3://b/a | RUN -- xargs rm"),
        ("2>&1 python a.py >>s3://b/log", "RUN '2>&' 1 '>>' s3://b/log -- python a.py"),
        ("python a.py &>s3://b/log", "RUN '&>' s3://b/log -- python a.py"),
        ("(cd s3://b && make); make", "(exec RUN cd s3://b ' && make' && make); make"),
    ],
)
def test_rewriting(line, rewritten):
    assert Line(line, True, "", {}).rewritten("RUN") == rewritten


@pytest.mark.parametrize(
    "line",
    [
        'rm "s3://b/$(date)"',
        "rm s3://b/`date`",
        "rm 's3://b/a",
        "cat <<END > s3://b/a\nrm s3://b/a\nEND",
        "for a in s3://b/*; do rm $a; done",
        "(date; date) > s3://b/a",
        "exec > s3://b/log",
        "set -e; cd s3://b; false; rm a",
        "cd s3://b && make & rm a",
    ],
)
def test_too_rich(line):
    with pytest.raises(TooRich):
        Line(line, True, "", {}).rewritten("RUN")
