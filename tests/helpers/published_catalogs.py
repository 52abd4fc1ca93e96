"""Published catalogs in $STREAMJOBS_DATA that the tests of several runners read."""

from helpers.running import get_data_directory

# Each catalog, its options and the name of its expected output in hard-catalogs/expected
HARD_CATALOGS = [
    ("hard-catalogs/alberta.csv", "--date-column YEAR_,MONTH_,DAY_", "alberta"),
    ("catalogs/bmkg_katalog_excel.csv", "", "bmkg_katalog_excel"),
    ("hard-catalogs/geonet_cmt.csv", "", "geonet_cmt"),
    ("hard-catalogs/geonet_cmt.csv", "--min-magnitude 4", "geonet_cmt.mw-4"),
    ("hard-catalogs/iceland_vika34.txt", "", "iceland_vika34"),
    ("hard-catalogs/nrcan_fdsn.txt", "", "nrcan_fdsn"),
    ("hard-catalogs/usgs_month.zip", "", "usgs_month"),
]
FOUR_AGENCIES = [
    "catalogs/comcat_month_2020-02-29.csv",
    "catalogs/bmkg_katalog_excel.csv",
    "more-catalogs/india_ncs_ist.csv",
    "more-catalogs/taiwan_cwa_big5.csv",
]
FOUR_AGENCY_OPTIONS = [
    *("--input-timezone=UTC", "--input-timezone=*india*=Asia/Kolkata"),
    *("--input-timezone=*taiwan*=Asia/Taipei", "--encoding=*taiwan*=big5"),
]


def read_hard_catalog_output(name):
    return (get_data_directory() / f"hard-catalogs/expected/{name}.tsv").read_bytes()
