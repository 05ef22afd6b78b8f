import os
import sys

ROOT = os.environ.get("ROOT")


def use_everything(root):
    import shutil

    os.makedirs(root + "/d/e")
    open(root + "/d/big", "wb").write(bytes(9_000_000))
    for line in "12":
        print(line, file=open(root + "/d/log", "a"))
    open(root + "/d/big", "r+b").write(b"1")
    os.rename(root + "/d", "local")
    os.rename("local", root + "/moved")
    shutil.copy(root + "/moved/log", root + "/log")
    print(sorted(os.listdir(root + "/moved")), open(root + "/log").read().split())
    shutil.rmtree(root + "/moved")


def another_store():
    from autopatch.storage import schemes

    schemes.SCHEMES["mem"] = schemes.Scheme("mem", "tests.rigs.memory_store")
    schemes.ANY_SCHEME = "(?:mem|s3|petrel)"
    import autopatch

    autopatch.enable("petrel")
    use_everything("mem://bkt")
    print(sys.modules["tests.rigs.memory_store"].STORE.contents(), "botocore" in sys.modules)


def patches_called_by_storage():
    """Those whose nearest caller outside the standard library is storage."""
    found = set()

    def watch(frame, event, argument):
        if event == "call" and frame.f_globals["__name__"].startswith("autopatch.features."):
            caller = frame.f_back
            while caller and caller.f_globals["__name__"].partition(".")[0] in sys.stdlib_module_names:
                caller = caller.f_back
            is_patch = "importlib_bootstrap" in frame.f_code.co_filename
            if is_patch and caller and caller.f_globals["__name__"].startswith(("autopatch.storage", "autopatch.base")):
                found.add(f"{caller.f_globals['__name__']}:{caller.f_lineno} calls {frame.f_code.co_name}")

    os.listdir(ROOT)  # importing botocore is not storage's work
    sys.setprofile(watch)
    use_everything(ROOT)
    sys.setprofile(None)
    print(sorted(found))


def log_everything():
    import logging

    logging.basicConfig(level=logging.DEBUG, stream=sys.stdout, format="%(name)s %(levelname)s")
    open(ROOT + "/a", "w").write("x")
    open(ROOT + "/a").read()
    print("the program's own")
    import botocore.session

    botocore.session.Session().get_credentials()
