import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod

from stream_app.engine.model.frame import Frame
from stream_app.errors import InputError
from stream_app.registry.site_plan import EarthPoint
from trainer.surveys.earth import is_placed_grid, placed_grid

XY = np.array([[3.0, 4.0], [33.0, 44.0]])


def points(lon, lat, azimuth, apart_m):
    far_lon, far_lat, _ = Geod(ellps="WGS84").fwd(lon, lat, azimuth, apart_m)
    return EarthPoint(x=3, y=4, lat=lat, lon=lon), EarthPoint(x=33, y=44, lat=far_lat, lon=far_lon)


@settings(max_examples=20)
@given(st.floats(-179, 179), st.floats(-80, 80), st.floats(0, 360), st.sampled_from([1, 0.3048]))
def test_both_points_land_where_they_were_placed(lon, lat, azimuth, unit_m):
    given = points(lon, lat, azimuth, 50 * unit_m)
    frame = Frame.around(XY, crs := placed_grid(*given, unit_m))
    assert is_placed_grid(crs)
    assert frame.metres_per_unit == pytest.approx((unit_m, unit_m), rel=1e-4)
    assert frame.lon_lat(XY) == pytest.approx(np.array([(p.lon, p.lat) for p in given]), abs=1e-7)


def test_the_plan_keeps_its_scale_and_is_not_mirrored():
    frame = Frame.around(XY, placed_grid(*points(10, 50, np.degrees(np.arctan2(3, 4)), 56)))
    assert frame.metres_per_unit == pytest.approx((1, 1), rel=1e-4)
    origin, east, north = frame.lon_lat(np.array([[0.0, 0], [10, 0], [0, 10]]))
    assert east[0] > origin[0] + 1e-4
    assert north[1] > origin[1] + 8e-5


def test_points_that_do_not_fit_the_plan_are_refused():
    with pytest.raises(InputError, match="50 m apart on the plan, and 90 m"):
        placed_grid(*points(10, 50, 0, 90))
    assert not any(map(is_placed_grid, [None, "EPSG:3857"]))
