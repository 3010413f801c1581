"""Writes and reads volumes with ITK, as 3D Slicer and ITK-SNAP do.

volumes.py make              writes one oblique ball in many forms
volumes.py judge FILE...     prints how each lies and what it holds, beside that ball
"""

import json
import random
import sys
from pathlib import Path

import SimpleITK as itk

SHAPE = (28, 24, 20)


def ball():
    image = itk.Image(SHAPE, itk.sitkUInt8)
    for at in range(image.GetNumberOfPixels()):
        x, y, z = at % SHAPE[0], at // SHAPE[0] % SHAPE[1], at // SHAPE[0] // SHAPE[1]
        image[x, y, z] = (x - 15) ** 2 + (y - 11) ** 2 + (z - 9) ** 2 < 40
    image.SetSpacing((0.8, 1.0, 1.25))
    image.SetOrigin((-20.5, 7.0, 3.25))
    image.SetDirection(itk.VersorTransform((0.2, -0.5, 0.8), 2.4).GetMatrix())
    return image


def scan():
    noise = itk.AdditiveGaussianNoise(itk.Cast(ball(), itk.sitkFloat32) * 120 + 60, 12, 0, 1)
    return itk.Round(itk.Clamp(noise, itk.sitkFloat32, 1, 255))


def write_series(folder, image, series):
    """File names and instance numbers say nothing of the order."""
    Path(folder).mkdir(exist_ok=True)
    writer = itk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    cosines = [image.GetDirection()[row * 3 + axis] for axis in (0, 1) for row in range(3)]
    for name, z in enumerate(random.Random(1).sample(range(SHAPE[2]), SHAPE[2])):
        sheet = image[:, :, z]
        tags = {
            "0008|0060": "CT",
            "0020|000e": series,
            "0020|0013": str(name),
            "0020|0032": "\\".join(
                f"{at:.6f}" for at in image.TransformIndexToPhysicalPoint((0, 0, z))
            ),
            "0020|0037": "\\".join(f"{part:.8f}" for part in cosines),
        }
        for tag, value in tags.items():
            sheet.SetMetaData(tag, value)
        writer.SetFileName(f"{folder}/{series}-{name}.dcm")
        writer.Execute(sheet)


def make():
    image = scan()
    kinds = {
        "u8.nii": itk.sitkUInt8,
        "i16.nii.gz": itk.sitkInt16,
        "f32.hdr": itk.sitkFloat32,
        "u16.nrrd": itk.sitkUInt16,
        "f64.nhdr": itk.sitkFloat64,
        "i32.mha": itk.sitkInt32,
        "u64.mhd": itk.sitkUInt64,
        "f32.tif": itk.sitkFloat32,
    }
    for name, kind in kinds.items():
        itk.WriteImage(itk.Cast(image, kind), name)
    for name in ("packed.nrrd", "packed.nhdr", "packed.mha"):
        itk.WriteImage(itk.Cast(image, itk.sitkInt16), name, useCompression=True)
    itk.WriteImage(itk.Compose([itk.Cast(image, itk.sitkUInt8)] * 3), "rgb.nrrd")
    write_series("series", itk.Cast(image, itk.sitkInt16), "1.2.3")
    for series in ("1.2.3", "1.2.4"):
        write_series("mixed", itk.Cast(image, itk.sitkInt16), series)
    Path("stack").mkdir()
    itk.WriteImage(
        itk.Cast(image, itk.sitkUInt16), [f"stack/s{z + 1}.png" for z in range(SHAPE[2])]
    )


def judge(name):
    image, truth = itk.ReadImage(name), ball()
    corners = [(0, 0, 0), (27, 0, 0), (0, 23, 0), (0, 0, 19)]
    places = [
        [part for corner in corners for part in one.TransformIndexToPhysicalPoint(corner)]
        for one in (image, truth)
    ]
    if image.GetNumberOfComponentsPerPixel() > 1:
        image = itk.VectorIndexSelectionCast(image, 1)
    least = min(image)
    return {
        "name": name,
        "offset": max(abs(a - b) for a, b in zip(*places, strict=True)),
        "wrong": sum((own > least) != kept for own, kept in zip(image, truth, strict=True)),
        "most": max(image),
        "is_scan": all(own in (least, other) for own, other in zip(image, scan(), strict=False)),
    }


if __name__ == "__main__":
    if sys.argv[1] == "make":
        make()
    else:
        print(json.dumps([judge(name) for name in sys.argv[2:]]))
