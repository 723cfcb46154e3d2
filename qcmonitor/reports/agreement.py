"""The page that `qcmonitor agreement --html` writes."""

import numpy as np

from qcmonitor.reports import agreement_words as words
from qcmonitor.reports.agreement_plots import agreement_chart, limits_picture, scatter_picture
from qcmonitor.reports.comparison import confusion_matrix
from qcmonitor.reports.render import render
from qcmonitor.stats.contingency import contingency_table
from qcmonitor.stats.findings import SELECTIONS, Agreement
from qcmonitor.stats.rater_pairs import RaterPairs

MOST_RATERS = 16


def agreement_page(found: Agreement) -> str:
    request, table, selection = found.request, found.request.table, SELECTIONS[found.scale]
    pictures, confusion, pairs = [], None, None
    if limits := words.limits_of(found):
        pictures = [limits_picture(request, limits), scatter_picture(request)]
    elif request.two:
        counts = contingency_table(table)
        pictures = [agreement_chart(request, counts, ordered=selection.graded)]
        confusion = confusion_matrix(counts, table.categories)
    else:
        pairs = _busiest(selection.pairwise(table))
    return render(
        "agreement.html.j2",
        found=found,
        description=words.description(found),
        sentence=words.paper_sentence(found),
        recommended=words.rows(found, recommended=True),
        others=words.rows(found, recommended=False),
        pictures=pictures,
        confusion=confusion,
        pairs=pairs,
        pairwise_title=selection.pairwise_title,
    )


def _busiest(pairs: RaterPairs) -> RaterPairs:
    kept = np.sort(np.argsort(-pairs.shared.diagonal(), kind="stable")[:MOST_RATERS])
    square = np.ix_(kept, kept)
    return RaterPairs(tuple(pairs.raters[i] for i in kept), pairs.estimate[square], pairs.shared[square])
