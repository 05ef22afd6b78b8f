from tests.rigs.cases import Program

FORKS = Program(__file__, "programs/forks.py")


def test_handlers_run_by_stage_and_pairs_nest(run):
    assert run(FORKS.order, warm=False).stdout.splitlines() == [
        "before 2, before 1, locks, reset, adopt",
        "before 2, before 1, after 1, after 2",
    ]


def test_a_handler_that_fails_is_reported_and_stops_no_other(run):
    result = run(FORKS.failure, warm=False)
    assert result.stdout == "the next one ran\nthe child's status: 1\n"
    assert "at a fork: ZeroDivisionError" in result.stderr


def test_no_other_module_registers_a_handler(pytestconfig):
    sources = (pytestconfig.rootpath / "autopatch").rglob("*.py")
    assert [path.name for path in sources if "register_at_fork" in path.read_text()] == ["forks.py"]
