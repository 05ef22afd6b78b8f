"""Sound, video and images without torch. Each check prints the same on a disk and in a bucket."""

import multiprocessing
import os
import signal
import zlib
from pathlib import Path

import av
import cv2
import decord
import matplotlib.pyplot as plt
import numpy as np
import pytest
import SimpleITK as sitk
import soundfile as sf

ROOT = os.environ["ROOT"]
TONE = np.sin(np.arange(8000) / 9) / 2
FRAMES = [np.full((32, 64, 3), 20 * number, np.uint8) for number in range(8)]
VOLUME = np.arange(3 * 4 * 5, dtype=np.int16).reshape(3, 4, 5)


def show(*arrays):
    print([(each.shape, zlib.crc32(np.ascontiguousarray(each))) for each in arrays])


def fails(kind, function, name):
    """With the library's own error, which names the file."""
    with pytest.raises(kind) as caught:
        function(f"{ROOT}/{name}")
    assert f"{ROOT}/{name}" in str(caught.value), caught.value


def video_writer(name):
    writer = cv2.VideoWriter(name, cv2.VideoWriter_fourcc(*"mp4v"), 8, (64, 32))
    for frame in FRAMES:
        writer.write(frame)
    return writer


def container(name, codec="mpeg4", pixels="yuv420p", **options):
    output = av.open(name, "w", **options)
    stream = output.add_stream(codec, rate=8)
    stream.width, stream.height, stream.pix_fmt = 64, 32, pixels
    for frame in [*(av.VideoFrame.from_ndarray(each, format="rgb24") for each in FRAMES), None]:
        output.mux(stream.encode(frame))
    return output


def captured(capture):
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return np.array(frames)


def check_soundfile():
    for name in ROOT + "/a.wav", Path(ROOT, "a.flac"), ROOT + "/a.mp3", ROOT + "/a.au":
        sf.write(name, TONE, 8000)
        show(sf.read(name)[0], sf.read(file=name, start=100, stop=200)[0], *sf.blocks(name, 5000))
        print(sf.info(name).frames, sf.info(name).name in (name, str(name)))
    sf.write(ROOT + "/a.vox", TONE, 8000, format="RAW", subtype="VOX_ADPCM")
    show(sf.read(ROOT + "/a.vox", frames=100)[0])
    with sf.SoundFile(ROOT + "/a.wav", "r+") as sound:
        sound.seek(10)
        sound.write(TONE[:50])
        sound.truncate(4000)
    with sf.SoundFile(ROOT + "/a.wav") as sound:  # as librosa does
        sound.seek(5)
        show(sound.read(frames=-1, dtype="float32", always_2d=False))
    sf.SoundFile(ROOT + "/dropped.wav", "x", 8000, 1).write(TONE)
    show(sf.read(ROOT + "/dropped.wav")[0])
    fails(OSError, lambda name: sf.SoundFile(name, "x", 8000, 1), "a.wav")
    Path(ROOT, "noise.wav").write_text("no sound")
    for name in "absent.wav", "noise.wav":
        fails(sf.LibsndfileError, sf.read, name)


def check_pyav():
    container(ROOT + "/a.mp4", options={"movflags": "+faststart"}).close()
    with container(Path(ROOT, "a.mkv")) as output:
        assert isinstance(output, av.container.OutputContainer)
    container(ROOT + "/%02d.png", "png", "rgb24").close()
    for name in Path(ROOT, "a.mp4"), ROOT + "/a.mkv":
        with av.open(name) as source:
            source.seek(0)
            show(np.array([frame.to_ndarray(format="rgb24") for frame in source.decode(video=0)]))
    fails(av.error.FileNotFoundError, av.open, "absent.mp4")


def check_opencv():
    video_writer(ROOT + "/a.mp4").release()
    video_writer(Path(ROOT, "dropped.mp4"))
    show(captured(cv2.VideoCapture(Path(ROOT, "dropped.mp4"))))
    writer = cv2.VideoWriter()
    for name in "first.avi", "second.avi":
        assert writer.open(filename=f"{ROOT}/{name}", fourcc=cv2.VideoWriter_fourcc(*"MJPG"), fps=8, frameSize=(64, 32))
        writer.write(FRAMES[1])
    writer.release()
    for number, frame in enumerate(FRAMES):
        cv2.imwrite(f"{ROOT}/{number:02}.png", frame)
    capture = cv2.VideoCapture()
    for name in "a.mp4", "first.avi", "second.avi", "%02d.png", "absent.mp4", "absent%d.png":
        print(capture.open(f"{ROOT}/{name}"))
        show(captured(capture))
    print(cv2.VideoWriter(ROOT + "/a.unknown", cv2.VideoWriter_fourcc(*"mp4v"), 8, (64, 32)).isOpened())


def check_the_last_word_on_a_name_wins():
    global abandoned
    os.makedirs(ROOT + "/unfinished")
    names = "retried.mp4", "rewritten.mp4", "removed.mp4", "before.mp4", "unfinished/a.mp4"
    abandoned = [container(ROOT + "/retried.mp4"), *(video_writer(f"{ROOT}/{name}") for name in names[1:])]
    container(ROOT + "/retried.mp4", "mjpeg", "yuvj420p").close()
    Path(ROOT, "rewritten.mp4").write_text("text")
    os.remove(ROOT + "/removed.mp4")
    os.rename(ROOT + "/before.mp4", ROOT + "/after.mp4")
    os.rename(ROOT + "/unfinished", ROOT + "/finished")
    print(sorted(os.listdir(ROOT)))


def write_without_closing(number):
    video_writer(f"{ROOT}/{number}.avi")
    container(f"{ROOT}/{number}.mp4").streams[0].container.close()


def check_a_pool_s_videos_arrive_before_its_results():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.map(write_without_closing, range(2))
    print([len(captured(cv2.VideoCapture(f"{ROOT}/{name}"))) for name in os.listdir(ROOT)])


def check_file_storage():
    for flags, key in (cv2.FILE_STORAGE_WRITE, "a"), (cv2.FILE_STORAGE_APPEND, "b"):
        storage = cv2.FileStorage(ROOT + "/camera.yml", flags)
        storage.write(key, np.eye(3))
        storage.release()
    storage = cv2.FileStorage(ROOT + "/camera.yml", cv2.FILE_STORAGE_READ)
    show(storage.getNode("a").mat())
    print(Path(ROOT, "camera.yml").read_text(), cv2.FileStorage(ROOT + "/absent.yml", 0).isOpened())


def check_decord():
    container(ROOT + "/a.mp4").close()
    sf.write(ROOT + "/a.wav", TONE, 8000)
    show(decord.VideoReader(uri=ROOT + "/a.mp4", num_threads=1).get_batch([5, 1]).asnumpy())
    show(decord.AudioReader(ROOT + "/a.wav")[:].asnumpy())
    show(decord.VideoLoader([ROOT + "/a.mp4"] * 2, decord.cpu(), (2, 32, 64, 3), 1, 0, 0).next()[0].asnumpy())
    Path(ROOT, "noise.mp4").write_text("no video")
    for name in "absent.mp4", "noise.mp4":
        fails(RuntimeError, decord.VideoReader, name)


def check_matplotlib():
    plt.imsave(ROOT + "/a.png", FRAMES[3])
    plt.imsave(Path(ROOT, "a.jpg"), FRAMES[3])
    plt.figure(figsize=(1, 1))
    for kind in "png", "svg", "pdf":
        plt.savefig(f"{ROOT}/figure.{kind}")
    show(*map(plt.imread, [ROOT + "/a.png", ROOT + "/a.jpg", Path(ROOT, "figure.png")]))
    with pytest.raises(FileNotFoundError):
        plt.imread(ROOT + "/absent.png")


def check_simpleitk():
    image = sitk.GetImageFromArray(VOLUME)
    for name in "a.nii.gz", "b.mhd", "c.hdr", "d.nhdr", "e.mha", "f.nrrd":
        sitk.WriteImage(image, Path(ROOT, name))
        show(sitk.GetArrayFromImage(sitk.ReadImage(f"{ROOT}/{name}")))
    writer, reader = sitk.ImageFileWriter(), sitk.ImageFileReader()
    writer.Execute(image, ROOT + "/packed.mhd", True, 1)
    for name in "packed.mhd", "c.img":
        reader.SetFileName(f"{ROOT}/{name}")
        reader.ReadImageInformation()
        show(sitk.GetArrayFromImage(reader.Execute()))
        assert reader.GetFileName() == f"{ROOT}/{name}"
    assert writer.GetFileName() == ROOT + "/packed.mhd"
    slices = [f"{ROOT}/{number}.mha" for number in range(3)]
    sitk.WriteImage(image, slices)
    show(sitk.GetArrayFromImage(sitk.ReadImage(slices)))
    sitk.WriteTransform(sitk.TranslationTransform(2, (1, 2)), ROOT + "/move.tfm")
    print(sitk.ReadTransform(ROOT + "/move.tfm").GetParameters())
    fails(RuntimeError, sitk.ReadImage, "absent.mhd")


def check_dicom_series():
    os.makedirs(ROOT + "/scan/deeper")
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for number, pixels in enumerate(VOLUME):
        image = sitk.GetImageFromArray(pixels)
        tags = {"0008|0060": "CT", "0020|000e": "1.2.3", "0020|0013": str(number), "0020|0032": f"0\\0\\{number}"}
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(f"{ROOT}/scan/deeper/{9 - number}.dcm")
        writer.Execute(image)
    reader = sitk.ImageSeriesReader()
    print(reader.GetGDCMSeriesIDs(ROOT + "/scan/deeper"), reader.GetGDCMSeriesIDs(ROOT + "/absent"))
    names = reader.GetGDCMSeriesFileNames(ROOT + "/scan", "1.2.3", recursive=True)
    print([name.removeprefix(ROOT) for name in names])
    reader.SetFileNames(names)
    assert np.array_equal(sitk.GetArrayFromImage(reader.Execute()), VOLUME)


def leave_open():
    """With a child that ends meanwhile, and must leave the files alone."""
    global writers
    writers = video_writer(ROOT + "/a.mp4"), container(ROOT + "/b.mp4"), sf.SoundFile(ROOT + "/c.flac", "w", 8000, 1)
    child = multiprocessing.get_context("fork").Process(target=os.listdir, args=[ROOT])
    child.start()
    child.join()
    writers[2].write(TONE)


def write_in_a_worker():
    worker = multiprocessing.get_context("fork").Process(target=leave_open)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def die_in_a_worker():
    if not (child := os.fork()):
        storage = cv2.FileStorage(ROOT + "/a.yml", cv2.FILE_STORAGE_WRITE)
        storage.write("a", np.eye(200))
        os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(child, 0)


def count_what_was_left_open():
    print(*(len(captured(cv2.VideoCapture(f"{ROOT}/{name}"))) for name in ("a.mp4", "b.mp4")))
    print(sf.info(ROOT + "/c.flac").frames)


def close_refused_files():
    for close in (
        video_writer(ROOT + "/a.mp4").release,
        container(ROOT + "/b.mp4").close,
        sf.SoundFile(ROOT + "/c.wav", "w", 8000, 1).close,
    ):
        with pytest.raises(PermissionError, match="kept in"):
            close()


def fill_the_disk():
    writer = cv2.VideoWriter(ROOT + "/a.avi", cv2.VideoWriter_fourcc(*"MJPG"), 8, (512, 512))
    for _ in range(40):
        writer.write(np.random.default_rng().integers(0, 256, (512, 512, 3), np.uint8))
    with pytest.raises(OSError, match="cut short"):
        writer.release()


def read_a_little():
    assert sf.info(ROOT + "/long.wav").frames == 2**23
    assert len(sf.read(ROOT + "/long.wav", start=2**22, frames=8000)[0]) == 8000
    with av.open(ROOT + "/long.wav") as source:
        source.seek(500 * av.time_base)
        assert next(source.decode(audio=0)).time == 500


def read_during_an_outage():
    with pytest.raises(PermissionError):
        sf.read(ROOT + "/long.wav")
    with pytest.raises(PermissionError), av.open(ROOT + "/long.wav") as source:
        list(source.demux())


def read_while_the_cache_is_emptied():
    container(ROOT + "/a.mp4").close()
    for number, frame in enumerate(FRAMES):
        cv2.imwrite(f"{ROOT}/{number}.png", frame)
    captures = cv2.VideoCapture(ROOT + "/a.mp4"), cv2.VideoCapture(ROOT + "/%d.png")
    reader = decord.VideoReader(ROOT + "/a.mp4", num_threads=1)
    for cached in Path(os.environ["AUTOPATCH_CACHE_DIR"]).glob("*/objects/*"):
        cached.unlink()
    assert [len(captured(each)) for each in captures] == [8, 8]
    assert reader[7].shape == (32, 64, 3)
