"""Two outlines, one over the other. The scan itself is never read, so no image of a patient is shown."""

import numpy as np
from contourpy import contour_generator

from qcmonitor.arrays import Bools, Floats
from qcmonitor.monitor.outlines.detail import Outlines
from qcmonitor.reports.canvas import BLUE, DASHED, ORANGE, SOLID, Canvas, Plot, ticks

_SIDE = 230  # of the image; the panel within it is about square


def overlay_plot(outlines: Outlines) -> Plot:
    """The rater's outline is solid and the reference's dashed. Both axes have one scale."""
    extent = (np.array(outlines.shape) + 2) * outlines.pixel
    span = (0.0, 1.08 * float(extent.max()))
    marks = ticks(span, most=4)
    canvas = Canvas(span, span, x_ticks=marks, y_ticks=marks, width=_SIDE, height=_SIDE - 2)
    own, reference = outlines.planes
    for plane, colour, dashes in ((reference, BLUE, DASHED), (own, ORANGE, SOLID)):
        down, across = (_edges(plane) * outlines.pixel + (span[1] - extent + outlines.pixel) / 2).T
        canvas.line(across, span[1] - down, colour=colour, dashes=dashes)
    return canvas.plot(f"The rater’s outline over the reference’s. Dice is {outlines.dice:.2f}.")


def _edges(plane: Bools) -> Floats:
    """Rows and columns along each closed outline, with NaN between one and the next."""
    lines = contour_generator(z=np.pad(plane, 1).astype(float), line_type="ChunkCombinedNan").lines(0.5)
    points = lines[0][0]
    return np.empty((0, 2)) if points is None else np.asarray(points, float)[:, ::-1]
