"""Write images with Pillow and OpenCV, and read each with both. Usage: images.py ROOT"""
import hashlib
import os
import pathlib
import sys

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

ROOT = sys.argv[1]
os.makedirs(ROOT, exist_ok=True)
pixels = np.random.default_rng(0).integers(0, 256, (400, 300, 3), dtype=np.uint8)
digest = hashlib.sha256()

for suffix in ("png", "jpg", "bmp", "tiff", "webp", "ppm"):
    Image.fromarray(pixels).save(f"{ROOT}/pillow.{suffix}")
    assert cv2.imwrite(f"{ROOT}/opencv.{suffix}", pixels[..., ::-1])
    for name in (f"pillow.{suffix}", f"opencv.{suffix}"):
        with Image.open(pathlib.Path(ROOT, name)) as image:
            both = np.asarray(image), cv2.imread(f"{ROOT}/{name}", flags=cv2.IMREAD_COLOR)[..., ::-1]
        for loaded in both:
            assert loaded.shape == pixels.shape and (suffix in ("jpg", "webp") or (loaded == pixels).all())
            digest.update(loaded.tobytes())

pages = [Image.fromarray(pixels[..., channel]) for channel in range(3)]
pages[0].save(f"{ROOT}/pages.tiff", save_all=True, append_images=pages[1:], compression="tiff_lzw")
pages[0].save(f"{ROOT}/mapped.bmp")  # Pillow maps a grey, uncompressed image
assert (np.asarray(Image.open(f"{ROOT}/mapped.bmp")) == pixels[..., 0]).all()
assert cv2.imwritemulti(f"{ROOT}/again.tiff", cv2.imreadmulti(f"{ROOT}/pages.tiff", flags=cv2.IMREAD_GRAYSCALE)[1])
with Image.open(f"{ROOT}/again.tiff") as image:
    image.seek(2)
    assert (np.asarray(image) == pixels[..., 2]).all()

with open(f"{ROOT}/font.ttf", "wb") as f:
    f.write(ImageFont.load_default(12).font_bytes)
canvas = Image.new("L", (80, 30))
ImageDraw.Draw(canvas).text((0, 0), "label", 255, ImageFont.truetype(f"{ROOT}/font.ttf", 20))
assert canvas.getbbox()
digest.update(canvas.tobytes())

assert cv2.imread(f"{ROOT}/missing.png") is None and cv2.imread(f"{ROOT}/font.ttf") is None
print("RESULT", digest.hexdigest()[:16])
