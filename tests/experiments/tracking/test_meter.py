import numpy as np

from sdulearn.experiments.tracking.meter import Meter, hardware


def test_the_meter_sees_memory_that_is_in_use():
    before = Meter(hardware("cpu")).stop()
    meter, block = Meter(hardware("cpu")), np.ones(2**25)
    after = meter.stop()
    assert after.keys() == {"wall_s", "peak_mib"}
    assert after["peak_mib"] - before["peak_mib"] > block.nbytes / 2**20 / 2
