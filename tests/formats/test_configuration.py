import pytest

from tests.rigs.cases import Program

PROGRAM = Program(__file__, "programs/configuration.py")


@pytest.mark.parametrize("case", [PROGRAM.save_and_parse, PROGRAM.start_runs], ids=str)
def test_same_result_and_files_as_on_a_disk(compare, case):
    compare(case)
