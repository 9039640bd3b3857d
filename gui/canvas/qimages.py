"""The one place where arrays become Qt images."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter, QPixmap

from engine.core.dataset import Array


def to_image(picture: Array) -> QImage:
    """(H, W, 3) uint8. A QImage shares memory and assumes padded rows: give the stride, and copy."""
    picture = np.ascontiguousarray(picture)
    layout = QImage.Format.Format_RGB888
    return QImage(picture.data, picture.shape[1], picture.shape[0], picture.strides[0], layout).copy()


def to_pixmap(picture: Array, box: QSizeF, ratio: float) -> QPixmap:
    """As large as fits in `box`, for a screen of this pixel ratio. Enlarged pixels stay crisp and even."""
    image = to_image(picture)
    size = (
        image.size()
        .scaled((box * ratio).toSize(), Qt.AspectRatioMode.KeepAspectRatio)
        .expandedTo(QSize(1, 1))
    )
    if (whole := -(-size.width() // image.width())) > 1:
        image = image.scaled(image.size() * whole)
    smooth = Qt.TransformationMode.SmoothTransformation
    pixmap = QPixmap.fromImage(image.scaled(size, Qt.AspectRatioMode.IgnoreAspectRatio, smooth))
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


def draw_centred(painter: QPainter, pixmap: QPixmap, box: QRectF) -> QRectF:
    """Returns where it was drawn."""
    place = QRectF(box.topLeft(), pixmap.deviceIndependentSize())
    place.moveCenter(box.center())
    place.moveTopLeft(place.topLeft().toPoint())
    painter.drawPixmap(place.topLeft(), pixmap)
    return place


def to_argb(colors: Array) -> Array:
    """Colours (n, 3) uint8 as the (n,) uint32 values of a canvas."""
    red, green, blue = colors.astype(np.uint32).T
    values: Array = np.uint32(255 << 24) | red << 16 | green << 8 | blue
    return values


def draw_canvas(painter: QPainter, corner: QPointF, canvas: Array, ratio: float) -> None:
    """(H, W) uint32 in device pixels, zero where it is transparent."""
    image = QImage(
        canvas.data,
        canvas.shape[1],
        canvas.shape[0],
        canvas.strides[0],
        QImage.Format.Format_ARGB32_Premultiplied,
    )
    image.setDevicePixelRatio(ratio)
    painter.drawImage(corner, image)
