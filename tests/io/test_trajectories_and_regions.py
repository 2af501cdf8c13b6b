"""The headers and units of the tables that hold coordinates."""

import numpy as np
import pytest

from acjax.errors import InputError
from acjax.io.regions import read_regions
from acjax.io.trajectory import read_trajectory

IN_M, IN_MM = "0,-2.5,0,6\n0.25,2.5,0.5,6\n", "0,-2500,0,6000\n0.25,2500,500,6000\n"


@pytest.mark.parametrize(
    "text",
    [
        IN_M,
        "Run 7\nZeit [ms];z [m];y [mm];x [m];vx [m/s]\n"
        "250;6;500;2,5;20\n0;6;0;-2,5;20\n0;6;0;-2,5;20\nEnd\n",
        "# t x y z\n0 -2.5 0 6\n\n0.25 2.5 0.5 6",
        "time,x,y,z\ns,cm,cm,m\n0,-250,0,6\n0.25,250,50,6\n",
        "time in seconds,x in metres,y in metres,z in metres\n" + IN_M,
        "t,x [millimetres],y [millimetres],z [millimetres]\n" + IN_MM,
        "Speed in km/h: 72\nt,x,y,z\n" + IN_M,
        "Positions in mm\nt,x,y,z\n" + IN_MM,
        "# t[ms] x[mm] y[mm] z[mm]\n" + IN_MM.replace("0.25", "250"),
        "t [msec],x,y,z\n" + IN_M.replace("0.25", "250"),
        "dx/dt,x / m,y / m,z / m,t / s\n20,-2.5,0,6,0\n20,2.5,0.5,6,0.25",
        "x,y,z,timestamp\n-2.5,0,6,0\n2.5,0.5,6,0.25",
    ],
)
def test_trajectories_as_people_save_them(text, text_file):
    expected = [[0, -2.5, 0, 6], [0.25, 2.5, 0.5, 6]]
    np.testing.assert_allclose(read_trajectory(text_file(text)), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2,3\n1,2,n/a,3\n2,3,2,3", "row 2, column 3"),
        ("0,1,2,3\n0,2,2,3", "rows 1 and 2 give two places"),
        ("1,0,1,2,3\n2,1,2,2,3", "5 cells"),
        ("0,1,2,3", "two or more rows"),
        ("frame,x,y,z\n" + IN_M, "row 1: 'frame, x, y, z' does not name the time"),
        ("t,lat,lon,alt\n" + IN_M, "does not name the time, x, y and z"),
        ("t,x [mm],y,z\n" + IN_MM, "for only some of x, y and z"),
        ("t,x [px],y [px],z [px]\n" + IN_MM, "positions in px"),
    ],
)
def test_a_doubtful_trajectory_is_refused(text, message, text_file):
    with pytest.raises(InputError, match=message):
        read_trajectory(text_file(text))


@pytest.mark.parametrize(
    ("header", "numbers", "unit"),
    [
        ("name,shape,x0 in metres,y0 in metres,x1 in metres,y1 in metres", "10,30,20,50", 1),
        ("name,shape,x0 [millimetres],y0,x1,y1", "10,30,20,50", 0.001),
        ("name,shape,x0 [ft],y0 [ft],x1 [ft],y1 [ft]", "10,30,20,50", 0.3048),
        ("name,shape,x0,y0,x1,y1,unit", "10,30,20,50,cm", 0.01),
        ("Regions in inches", "10,30,20,50", 0.0254),
        ("Unit: mm", "10,30,20,50", 0.001),
        ("name,shape,az0 in deg,az1 in deg,el0 in deg,el1 in deg", "10,20,30,50", 1),
        ("name,shape,u0,u1,v0,v1", "10,20,30,50", 1),
        ("name,shape,z0,z1,x0,x1", "30,50,10,20", 1),
        ("name,shape,y0,y1,z0,z1", "10,20,30,50", 1),
    ],
)
def test_a_region_follows_the_order_and_the_unit_of_its_header(header, numbers, unit, text_file):
    (region,) = read_regions(text_file(f"{header}\nbox,rectangle,{numbers}"))
    np.testing.assert_allclose(region.outline / unit, [[10, 30], [20, 30], [20, 50], [10, 50]])


@pytest.mark.parametrize("unit", ["px", "rad"])
def test_a_region_in_pixels_or_radians_is_refused(unit, text_file):
    with pytest.raises(InputError, match=f"row 1, column 3: its unit is {unit}"):
        read_regions(text_file(f"name,shape,x [{unit}],y [{unit}],r\nfan,circle,1,1,0.1"))
