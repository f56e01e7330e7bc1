"""Every row, by the name that --only takes, in the order of running."""

from functools import partial

from . import alone_rows, problems, timing_rows
from .sampling_rows import NUTPIE, Sampling

BESIDE_PEERS = {
    "lsat7": Sampling("LSAT7, 2PL", problems.lsat7, 150, (12, 12, 12), tune=None),
    "ecpe": Sampling("ECPE, 2PL", problems.ecpe, 150, (12, 10, 10)),
    "swebench": Sampling("SWE-bench, 2PL", problems.swebench, 100, (12, 170, 5), draws=20_000),
    "pisa2009": Sampling("PISA 2009, three dimensions", problems.pisa2009, 100, (5, 200, 5), 12),
    "sat12": Sampling("SAT12, 3PL", problems.sat12, 20, (12, 10, 10)),
    "ecpe3": Sampling(
        "ECPE, 3PL", partial(problems.ecpe, family="3pl"), 60, (5, 45, 5), draws=8000
    ),
    "pisa2006": Sampling(
        "PISA 2006, 26 countries", problems.pisa2006, 10_000, (5, 200, 5), 12, against=(NUTPIE,)
    ),
    "countries": timing_rows.countries,
    "mml-pisa": timing_rows.pooled_mml,
    "mml-large": timing_rows.simulated_mml,
    "process": timing_rows.whole_process,
    "scoring": timing_rows.scoring,
    "five": Sampling("Five dimensions, simulated", problems.five_dimensions, 3, (12, 10, 10)),
}
ALONE = {
    "design": alone_rows.survey_design,
    "results": alone_rows.results,
    "ten-times": alone_rows.ten_times,
    "long-table": alone_rows.long_table,
    "command-line": alone_rows.command_line,
}
ROWS = BESIDE_PEERS | ALONE
