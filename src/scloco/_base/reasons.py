"""Why a gene is no marker."""

from enum import IntEnum


class WhyNot(IntEnum):
    """The first rule that a gene fails. Results store these numbers, and 0 for a marker."""

    UNTESTED = 1
    NOISE = 2
    MISPLACED = 3
    RARE = 4
    FAINT = 5
    NOT_SIGNIFICANT = 6
    NOT_PREDICTED = 7
    NOT_RECURRING = 8
    NOT_CONSERVED = 9
    UNIMPORTANT = 10
    UNRECORDED = 11


#: Each as `why_not` shows it.
IN_A_FEW_WORDS = {
    WhyNot.UNTESTED: "could not be tested",
    WhyNot.NOISE: "not told from the reference",
    WhyNot.MISPLACED: "higher in another cluster",
    WhyNot.RARE: "in too few cells",
    WhyNot.FAINT: "too small a difference",
    WhyNot.NOT_SIGNIFICANT: "not significant",
    WhyNot.NOT_PREDICTED: "not backed by other genes",
    WhyNot.NOT_RECURRING: "not in every donor",
    WhyNot.NOT_CONSERVED: "not in every condition",
    WhyNot.UNIMPORTANT: "no positive importance",
    WhyNot.UNRECORDED: "reason not stored",
}
#: Each as the reason why a cluster has no markers.
FOR_A_CLUSTER = {
    WhyNot.UNTESTED: "nothing could be tested, for want of cells or of donors that have both it and its reference.",
    WhyNot.NOISE: "the split is noise or, under test='population', has no gap.",
    WhyNot.MISPLACED: "its best genes are far higher in another cluster.",
    WhyNot.RARE: "its best genes are in under a tenth of its cells.",
    WhyNot.FAINT: "its best genes differ too little to stain for.",
    WhyNot.NOT_SIGNIFICANT: "no higher gene is significant.",
    WhyNot.NOT_PREDICTED: "its best genes may only have drawn its border: the other genes do not recognise its cells.",
    WhyNot.NOT_RECURRING: "its best genes are not clearly higher in every donor.",
    WhyNot.NOT_CONSERVED: "its best genes are not higher in every condition.",
    WhyNot.UNIMPORTANT: "its best genes have no positive importance.",
}
