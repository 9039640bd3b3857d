"""Conversions from arrays to Qt images. All such conversions are in this module."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter, QPixmap

from engine.core.dataset import Array


def to_image(pixels: Array) -> QImage:
    """Convert an (H, W, 3) uint8 array to a QImage.

    The stride is passed because QImage otherwise assumes padded rows. The result is copied because QImage
    would share the array's memory.
    """
    pixels = np.ascontiguousarray(pixels)
    layout = QImage.Format.Format_RGB888
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], layout).copy()


def to_pixmap(pixels: Array, box: QSizeF, ratio: float) -> QPixmap:
    """Scale an image to fit `box`. Enlarged pixels stay sharp and equal in size.

    `ratio` is the device pixel ratio.
    """
    image = to_image(pixels)
    size = (
        image.size()
        .scaled((box * ratio).toSize(), Qt.AspectRatioMode.KeepAspectRatio)
        .expandedTo(QSize(1, 1))
    )
    if (factor := -(-size.width() // image.width())) > 1:
        image = image.scaled(image.size() * factor)
    smooth = Qt.TransformationMode.SmoothTransformation
    pixmap = QPixmap.fromImage(image.scaled(size, Qt.AspectRatioMode.IgnoreAspectRatio, smooth))
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


def draw_centred(painter: QPainter, pixmap: QPixmap, box: QRectF) -> QRectF:
    """Draw the pixmap in the centre of `box`, and return the rectangle that it covers."""
    target = QRectF(box.topLeft(), pixmap.deviceIndependentSize())
    target.moveCenter(box.center())
    target.moveTopLeft(target.topLeft().toPoint())
    painter.drawPixmap(target.topLeft(), pixmap)
    return target


def to_argb(colors: Array) -> Array:
    """Pack (n, 3) uint8 colours into (n,) opaque uint32 ARGB values."""
    red, green, blue = colors.astype(np.uint32).T
    values: Array = np.uint32(255 << 24) | red << 16 | green << 8 | blue
    return values


def draw_canvas(painter: QPainter, corner: QPointF, canvas: Array, ratio: float) -> None:
    """Draw an (H, W) uint32 ARGB array of device pixels. Zero is transparent."""
    image = QImage(
        canvas.data,
        canvas.shape[1],
        canvas.shape[0],
        canvas.strides[0],
        QImage.Format.Format_ARGB32_Premultiplied,
    )
    image.setDevicePixelRatio(ratio)
    painter.drawImage(corner, image)
