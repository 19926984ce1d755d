import pytest


@pytest.mark.parametrize("project", ["shop", "oddly_named", "awkward"])
def test_nothing_overlaps_or_is_cut_off(read, request, project):
    build = request.getfixturevalue(project)
    reader, faults = read(build), {}

    def check(name):
        for width in (390, 920, 1440):
            reader.page.set_viewport_size({"width": width, "height": 900})
            faults[name, width] = reader.layout_faults()

    check("overview")
    for kind, table in (("experiment", "experiments"), ("synthesis", "synthesis")):
        for name in build.frames[table][kind].unique():
            reader.go(kind, name)
            check((kind, name[:20]))
    assert {page: found[:3] for page, found in faults.items() if found} == {}


def test_the_layout_check_sees_overlaps_and_overflow(read, shop):
    reader = read(shop, width=390)
    reader.page.add_style_tag(content="li { white-space: nowrap } td small { margin-top: -14px }")
    kinds = {fault.split(":")[0] for fault in reader.layout_faults()}
    assert kinds == {"cut off", "overlap", "the page scrolls sideways"}
