"""The subjects as a label: whether the features have it, and the design that differs by it."""

from dataclasses import replace

import numpy as np

from fvax.analyses.setup import design_of
from fvax.graph.budget import Subjects
from fvax.inputs import Bank, Study
from fvax.inputs.limits import MAX_OTHER_LEVELS
from fvax.kernels.summary.levels import Coding


def subject_label(study: Study) -> int | None:
    """The source whose levels are the subjects, if any. One with as many is read here to tell."""
    if study.subjects is None:
        return None
    count = study.subjects.max() + 1
    for j, levels in study.features.levels.items():
        if levels.count == count and study.group_of[j] >= 0:
            codes, of_subject = np.asarray(study.features.values[:, j]), np.empty(count)
            of_subject[study.subjects] = codes
            if (of_subject[study.subjects] == codes).all():
                return j
    return None


def other_design(study: Study, bank: Bank, label: int | None) -> Subjects | None:
    """None without subjects, or if they and another label both have too many levels."""
    if study.subjects is None:
        return None
    if label is not None:
        others = np.arange(len(study.sources)) != label
        return Subjects(design_of(study, bank.of_sources(others)), in_bank=True)
    design = design_of(study, bank)
    sizes = (int(study.subjects.max()) + 1, *design.coding.sizes)
    if sum(sizes) - max(sizes) > MAX_OTHER_LEVELS:
        return None
    # Only the whole fit is wanted, so every label may count as a covariate.
    codes, coding = (study.subjects[:, None], *design.codes), Coding(sizes, len(sizes))
    return Subjects(replace(design, codes=codes, coding=coding), in_bank=False)
