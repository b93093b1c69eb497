"""Summaries as JSON, checked on the way in because the kernels trust their shape."""

import numpy as np

from tailsafe.core.checks import MOST_VALUES
from tailsafe.core.summary import Summaries
from tailsafe.state.documents import Document


def summaries_to_json(summaries: Summaries) -> Document:
    return {
        "bulks": summaries.bulks.tolist(),
        "extremes": summaries.extremes.tolist(),
        "held": np.diff(summaries.starts).tolist(),
    }


def summaries_from_json(content: Document, kept: int, rows: int) -> Summaries:
    bulks = np.array(content["bulks"], np.float64).reshape(Summaries.empty(kept, rows).bulks.shape)
    held = np.array(content["held"], np.int64).reshape(rows)
    extremes = np.array(content["extremes"], np.float64).reshape(held.sum())
    counts = bulks[:, [0, -1]]
    in_one_row = np.diff(np.repeat(np.arange(rows), held.clip(0, 2 * kept))) == 0
    if not (
        np.isfinite(bulks).all()
        and np.isfinite(extremes).all()
        and ((counts >= 0) & (counts <= MOST_VALUES) & (counts % 1 == 0)).all()
        and ((held == 2 * kept) | ((held >= 0) & (held < 2 * kept) & (bulks[:, 0] == 0))).all()
        and (bulks[:, 1] > 0).all()
        and (extremes[1:] >= extremes[:-1])[in_one_row].all()
    ):
        raise ValueError("its summary is inconsistent")
    return Summaries(kept, bulks, extremes, np.concatenate(([0], np.cumsum(held))))
