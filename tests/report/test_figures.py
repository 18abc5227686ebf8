import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import pytest
from headless import AWKWARD

from terahisto.report import drawing, legend, save_figure
from terahisto.report.figures import figure_bytes


def texts(figure):
    root = ElementTree.fromstring(figure_bytes(figure))
    return ["".join(node.itertext()) for node in root.iterfind(".//{*}text")]


def named_figure(name, simulated=False):
    with drawing(simulated=simulated) as (figure, axes):
        axes.plot([0, 1], label=name)
        axes.axhline(0.5)
        axes.set(title=name, xlabel=name, xticks=[0], xticklabels=[name])
        legend(axes)
    return figure


@pytest.mark.parametrize("name", [*AWKWARD, "سرطان", "\U00013000", r"\frac{$}{$}"])
def test_a_name_stays_text_in_title_label_tick_and_legend(name, tmp_path):
    figure = named_figure(name)
    assert texts(figure).count(name) == 4
    svg, pdf = save_figure(figure, tmp_path / "figure.1")
    assert (svg.name, pdf.name) == ("figure.1.svg", "figure.1.pdf")
    assert pdf.read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in pdf.read_bytes()


def test_a_control_character_leaves_the_svg_well_formed():
    assert "a\ufffdb" in texts(named_figure("a\x0bb"))


def test_the_legend_lists_only_what_was_labelled():
    assert [t.get_text() for t in named_figure("_x").axes[0].get_legend().get_texts()] == ["_x"]


@pytest.mark.parametrize("simulated", [True, False])
def test_only_simulated_figures_say_so(simulated):
    assert ("Simulated data" in texts(named_figure("a", simulated))) == simulated


@pytest.mark.parametrize(("values", "label"), [([1e-8, 1], "10⁻⁶"), ([0.01, 100], "0.1")])
def test_log_ticks_have_no_markup(values, label):
    with drawing(simulated=False) as (figure, axes):
        axes.semilogy(values)
    assert label in texts(figure)
    assert not any("$" in text for text in texts(figure))


def test_the_users_settings_neither_matter_nor_change():
    plain = figure_bytes(named_figure("$a_$"))
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        with ThreadPoolExecutor(3) as pool:
            drawn = set(pool.map(lambda name: figure_bytes(named_figure(name)), ["$a_$"] * 3))
        assert matplotlib.rcParams["font.size"] == 30
    assert drawn == {plain}


def test_drawing_leaves_pyplot_alone():
    code = (
        "import sys; from terahisto.report import drawing\n"
        "with drawing(simulated=True) as (figure, axes): axes.plot([1, 2])\n"
        "figure._repr_png_(); sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
