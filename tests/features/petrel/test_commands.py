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


def test_a_link_that_is_refused_or_replaced_costs_no_file(petrel, bucket):
    for name in ("kept", "out/absolute", "copy/absolute"):
        bucket.put(name, b"old")
    code = """
        from pathlib import Path
        os.mkdir("tree"), Path("tree/latest").write_text("new")
        os.symlink(os.path.abspath("tree/latest"), "tree/absolute"), os.symlink("latest", "tree/relative")
        os.symlink("../kept", ROOT + "/out/latest")
        print(os.system(f"tar cC tree . | tar xC {ROOT}/out") >> 8, os.readlink(ROOT + "/out/relative"))
        print(os.system(f"cp -r tree/. {ROOT}/copy && ln -sf $PWD/tree/latest {ROOT}/kept") >> 8)
    """
    result = petrel(code)
    assert (result.stdout, result.stderr.count("no links to the local disk")) == ("2 latest\n1\n", 2)
    names = ("kept", "out/absolute", "out/latest", "copy/absolute")
    assert list(map(bucket.get, names)) == [b"old", b"old", b"new", b"new"]


def test_the_callers_open_files_are_neither_moved_nor_deleted(petrel, run, bucket):
    bucket.put("run/old", b"")
    code = """
        os.mkdir("out")
        with open("out/log", "w") as local, open(ROOT + "/run/log", "w") as remote:
            print(os.system(f"mv out {ROOT}/run {ROOT}/done; rm -rf {ROOT}/run") >> 8)
            local.write("late"), remote.write("late")
    """
    bucket.put("done/other", b"")
    result = petrel(code)
    assert (result.stdout, result.stderr.count("open for writing; close it first")) == ("1\n", 3)
    assert bucket.files() == ["done/other", "run/log"]
    assert bucket.get("run/log") == (run.cwd / "out/log").read_bytes() == b"late"


def test_a_new_folder_is_there_for_any_program_and_cat_refuses_its_own_output(petrel, bucket):
    bucket.put("a", b"once")
    result = petrel("os.chdir(ROOT); print(os.system('mkdir -p new && echo 1 | tee new/n; cat a >> a') >> 8)")
    assert (result.stdout, result.stderr) == ("1\n1\n", "cat: a: input file is output file\n")
    assert (bucket.get("new/n"), bucket.get("a")) == (b"1\n", b"once")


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
        ("$SUDO timeout -s KILL 5 rm s3://b/a", "RUN -- $SUDO timeout -s KILL 5 rm s3://b/a"),
        ("bash -c 'rm s3://b/a'; sh -c 'make s3://b'", "RUN -- bash -c 'rm s3://b/a'; sh -c 'make s3://b'"),
        ("O=s3://b/; rm ${O%/}/a; rm ${X:-${O}}", "O=s3://b/; RUN -- rm ${O%/}/a; RUN -- rm ${X:-${O}}"),
        ("P='s3://b/a*'; rm $P", "P='s3://b/a*'; RUN -- rm autopatch-pattern:\"$P\""),
        ("C='rm a s3://b/a'; $C", "C='rm a s3://b/a'; RUN -- $C"),
        ("echo s3://b/a | (read F; rm $F)", "echo s3://b/a | (read F; RUN -- rm $F)"),
        ("echo s3://b/a | xargs rm", "echo s3://b/a | RUN -- xargs rm"),
        ("2>&1 python a.py >>s3://b/log", "RUN '2>&' 1 '>>' s3://b/log -- python a.py"),
        ("python a.py &>s3://b/log", "RUN '&>' s3://b/log -- python a.py"),
        ("(cd s3://b && make); make", "(exec RUN cd s3://b ' && make' && make); make"),
    ],
)
def test_rewriting(line, rewritten):
    assert Line(line, True, "", {}).rewritten("RUN") == rewritten


@pytest.mark.parametrize("line", ["sudo rm s3://b/a", "timeout 5 find s3://b/a -exec rm {} +", "zsh -c 'rm s3://b/a'"])
def test_a_program_out_of_reach_is_warned_of(line):
    parsed = Line(line, True, "", {})
    assert parsed.rewritten("RUN") == line
    (warning,) = parsed.warnings
    assert "`rm` after" in warning and "s3://b/a as plain text" in warning


@pytest.mark.parametrize(
    "line",
    [
        'rm "s3://b/$(date)"',
        "rm s3://b/`date`",
        "rm 's3://b/a",
        "P='s3://b/a* s3://b/c*'; rm $P",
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
