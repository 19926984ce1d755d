import numpy as np
import pytest
from scipy.stats import chi2_contingency

from ab_pipeline.stats.splits import independence_p_value


@pytest.mark.parametrize(
    "table",
    [[[5], [9]], [[10, 10], [90, 91]], [[10, 40], [90, 60]], [[3, 9, 30], [100, 120, 110]]],
)
def test_independence_has_scipys_p_value(table):
    expected = chi2_contingency(table).pvalue
    assert independence_p_value(np.array(table, float)) == pytest.approx(expected)
