"""ffmpeg, sox and unzip, as repositories call them."""

import hashlib
import os
import re
import subprocess
import wave
import zipfile

ROOT = os.environ["ROOT"]
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]


def show(*command, **options):
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, **options)
    text = (done.stdout + done.stderr).decode("latin-1").replace(ROOT, "ROOT")
    print(done.returncode, ascii(re.sub(r"0x[0-9a-f]+", "", text)))


def digest(name):
    with open(f"{ROOT}/{name}", "rb") as file:
        print(hashlib.sha256(file.read()).hexdigest())


def write_sound(name):
    with open(f"{ROOT}/{name}", "wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(200)))


def check_ffmpeg():
    os.makedirs(f"{ROOT}/frames")
    write_sound("it's a.wav")
    show(*FFMPEG, "-i", f"{ROOT}/it's a.wav", "-f", "s16le", "-ac", "1", "-")
    show(*FFMPEG, "-f", "lavfi", "-i", "testsrc=d=0.3:s=32x32:r=10", "-an", f"{ROOT}/frames/%04d.png")
    show(*FFMPEG, "-y", "-i", f"{ROOT}/frames/%04d.png", f"{ROOT}/clip.avi", "-frames:v", "1", f"{ROOT}/first.bmp")
    show(*FFMPEG, "-n", "-i", f"{ROOT}/it's a.wav", f"{ROOT}/clip.avi")
    with open(f"{ROOT}/list.txt", "w") as file:
        file.write("file 'clip.avi'\nfile clip.avi\n")
    show(*FFMPEG, "-f", "concat", "-i", "list.txt", "-c", "copy", "twice.avi", cwd=ROOT)
    show("ffprobe", "-v", "error", "-show_format", "-of", "json", f"{ROOT}/twice.avi")
    show(*FFMPEG, "-y", "-i", f"{ROOT}/absent.wav", f"{ROOT}/clip.avi")
    show(*FFMPEG, "-y", "-i", f"{ROOT}/clip.avi", "-t", "0.1", f"{ROOT}/clip.avi")
    digest("clip.avi")


def check_sox_and_unzip():
    write_sound("a.wav")
    show("sox", "-D", f"{ROOT}/a.wav", "-r", "4000", f"{ROOT}/b.wav", "trim", "0", "0.01")
    show("soxi", f"{ROOT}/b.wav")
    with zipfile.ZipFile(f"{ROOT}/a.zip", "w") as archive:
        for name in ("a.wav", "new/file"):
            archive.writestr(name, "unpacked")
    show("unzip", "-n", f"{ROOT}/a.zip", "-d", ROOT)
    for name in ("a.wav", "b.wav", "new/file"):
        digest(name)
    os.symlink("../a.wav", f"{ROOT}/new/link")
    show("zip", "-qr", f"{ROOT}/b.zip", f"{ROOT}/new", "-x", f"{ROOT}/new/f*")
    with zipfile.ZipFile(f"{ROOT}/b.zip") as archive:
        print([(os.path.basename(each.filename), each.file_size) for each in archive.infolist()])
    for name in ("b.zip", "new/link"):
        os.remove(f"{ROOT}/{name}")


def fail_over_a_good_file():
    write_sound("a.wav")
    command = [*FFMPEG, "-y", "-i", f"{ROOT}/a.wav", "-c:a", "mp2", "-ar", "1234", f"{ROOT}/good.avi"]
    assert subprocess.call(command)
