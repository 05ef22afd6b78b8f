from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


def test_disable_restores_the_very_objects(run, bucket):
    run(PROGRAMS / "enable_and_disable.py", bucket.url)

    assert bucket.keys() == ["first", "second"]
