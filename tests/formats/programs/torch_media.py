"""torch's libraries for images, sound and video. Each check prints the same on a disk and in a bucket."""

import os
import zlib
from pathlib import Path

import pytest
import torch
import torchaudio
import torchvision.io as io
from torchcodec.decoders import AudioDecoder, VideoDecoder
from torchcodec.encoders import VideoEncoder

ROOT = os.environ["ROOT"]
FRAMES = (torch.arange(8 * 3 * 32 * 48) // 200).to(torch.uint8).reshape(8, 3, 32, 48)


def show(*tensors):
    print([(each.shape, zlib.crc32(each.contiguous().numpy())) for each in tensors])


def check_images():
    io.write_png(FRAMES[0], ROOT + "/a.png")
    io.write_jpeg(FRAMES[1], Path(ROOT, "a.jpg"))
    io.write_file(filename=ROOT + "/copy.png", data=io.read_file(path=ROOT + "/a.png"))
    names = [ROOT + "/a.png", Path(ROOT, "a.jpg"), ROOT + "/copy.png"]
    show(*map(io.read_image, names), *map(io.decode_image, names))
    loader = torch.utils.data.DataLoader(names, batch_size=None, collate_fn=io.read_image, num_workers=1)
    show(*loader, torch.jit.script(io.decode_image)(io.read_file(names[0])))
    with pytest.raises(RuntimeError, match=f"No such file.*{ROOT}/absent.png"):
        io.read_image(ROOT + "/absent.png")


def load_raw(path: str):
    return torch.from_file(path, size=1), io.read_file(path)


def check_scripting():
    print(torch.jit.script(load_raw).code)


def check_sound():
    for name in ROOT + "/a.wav", Path(ROOT, "a.flac"), ROOT + "/a.mp3":
        torchaudio.save(name, torch.arange(8000).sin()[None] / 2, 8000)
        show(torchaudio.load(name)[0], torchaudio.load(uri=name, frame_offset=9, num_frames=50)[0])
        print(AudioDecoder(name).metadata.sample_rate)
    with pytest.raises(RuntimeError, match=f"{ROOT}/absent.wav"):
        torchaudio.load(ROOT + "/absent.wav")


def check_video():
    VideoEncoder(FRAMES, frame_rate=8).to_file(Path(ROOT, "a.mp4"))
    io.write_video(ROOT + "/b.mp4", FRAMES.permute(0, 2, 3, 1), 8, video_codec="mpeg4")
    show(VideoDecoder(ROOT + "/a.mp4")[5], VideoDecoder(Path(ROOT, "b.mp4"))[:])


def read_during_an_outage():
    with pytest.raises(RuntimeError, match="AccessDenied"):
        torchaudio.load(ROOT + "/long.wav")
