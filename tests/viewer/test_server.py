import http.client
import socket
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pytest
from typer.testing import CliRunner

import terahisto as th
from terahisto.cli import app
from terahisto.viewer import Viewer, view

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewer") / "pulse.npz"
    th.io.write(path, th.Measurement(np.sin(np.arange(64.0)), 0.1 * np.arange(64)))
    return path


@pytest.fixture(scope="module")
def address(file):
    with view(file, browser=False) as viewer:
        yield urlsplit(viewer.url)


def fetch(address, path, **headers):
    """A request to the viewer under test, whatever the headers say."""
    with closing(http.client.HTTPConnection(address.hostname, address.port, timeout=60)) as link:
        link.request("GET", path, headers=headers)
        with link.getresponse() as response:
            return response.status, response.headers, response.read()


def status(address, path, **headers):
    return fetch(address, path, **headers)[0]


def test_it_listens_on_loopback_only(file, monkeypatch):
    bound, bind = [], socket.socket.bind
    monkeypatch.setattr(socket.socket, "bind", lambda s, to: bound.append(to[0]) or bind(s, to))
    with view(file, browser=False):
        assert set(bound) == {"127.0.0.1"}


@pytest.mark.parametrize("rest", ["", "ws", "static/js/bokeh.min.js", "metadata", "autoload.js"])
def test_nothing_is_served_without_the_token(address, rest):
    headers = UPGRADE if rest == "ws" else {}
    assert status(address, f"/{rest}", **headers) == 403
    assert status(address, f"{address.path[:-2]}/{rest}", **headers) == 403


def test_each_viewer_has_its_own_token(file, address):
    with view(file, browser=False) as other:
        assert status(urlsplit(other.url), address.path) == 403


def test_other_hosts_and_origins_are_refused(address):
    own = f"localhost:{address.port}"
    assert status(address, address.path, Host=own, Origin=f"http://{own}") == 200
    for rest, headers in (("", {}), ("ws", UPGRADE)):
        path = address.path + rest
        assert status(address, path, Host=f"lab.example:{address.port}", **headers) == 403
        for origin in ("http://lab.example", "null", f"http://127.0.0.1:{address.port + 1}"):
            assert status(address, path, Origin=origin, **headers) == 403


def test_no_address_gives_a_file_of_the_user(address, file):
    assert status(address, f"{address.path}static/js/bokeh.min.js") == 200
    for rest in (file.name, f"static/{file.name}", f"static/{'../' * 20}{file.as_posix()[1:]}"):
        assert status(address, address.path + rest) in (403, 404)


def test_bokeh_settings_cannot_send_the_page_elsewhere(address, monkeypatch):
    monkeypatch.setenv("BOKEH_RESOURCES", "cdn")
    _, headers, page = fetch(address, address.path)
    assert b"https://" not in page and b"http://" not in page
    assert headers["Content-Security-Policy"].startswith("default-src 'self' ")


def test_it_opens_the_browser_unless_told_not_to(file, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr(Viewer, "wait", lambda self: None)
    assert CliRunner().invoke(app, ["view", str(file), "--no-browser"]).exit_code == 0
    printed = CliRunner().invoke(app, ["view", str(file)]).output
    assert len(opened) == 1 and opened[0] in printed


def test_bad_input_is_refused_before_a_page_opens(file, address, tmp_path, monkeypatch):
    with pytest.raises(th.InputError, match=f"Port {address.port} cannot be used"):
        view(file, port=address.port, browser=False)
    with pytest.raises(th.InputError, match=r"absent\.npz"):
        view(tmp_path / "absent.npz", browser=False)
    (tmp_path / "study.csv").write_text(f"file,patient\n{file},1\n", encoding="utf-8")
    with pytest.raises(th.InputError, match="pixel_mm cannot be given"):
        view(tmp_path, pixel_mm=0.2, browser=False)
    monkeypatch.setattr("terahisto.core.errors.find_spec", lambda module: None)
    with pytest.raises(th.InputError, match=r"pip install .*\[viewer\]"):
        view(file, browser=False)
