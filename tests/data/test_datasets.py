import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bayesirt as irt


def test_pisa_equals_its_files_as_pandas_reads_them():
    data = irt.datasets.pisa2006()
    table = pd.read_csv(irt.datasets.path("pisa2006_reading.csv.xz"))
    replicates = pd.read_csv(irt.datasets.path("pisa2006_replicate_weights.csv.xz"), index_col=0)
    assert_array_equal(data.to_frame(), table.filter(regex="^R"))
    assert_array_equal(data.groups[data.group_index], table.country)
    assert_array_equal(data.weight, table.weight)
    assert_array_equal(data.design.replicates, replicates.loc[table.student])
    assert "7,383 clusters, 80 replicates (variance factor 0.05)" in repr(data)
    assert data.design.separate_samples
    assert irt.datasets.pisa2006(design=False).design is None


@pytest.mark.parametrize(
    ("name", "none_right", "all_right"), [("lsat6", 3, 298), ("lsat7", 12, 308)]
)
def test_lsat_has_the_published_extreme_patterns(name, none_right, all_right):
    totals = getattr(irt.datasets, name)().to_frame().sum(axis=1)
    assert (len(totals), sum(totals == 0), sum(totals == 5)) == (1000, none_right, all_right)


def test_unknown_file():
    with pytest.raises(irt.DataError, match=r"'lsat7\.csv'"):
        irt.datasets.path("../files.py")
