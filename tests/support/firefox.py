"""Headless Firefox, driven through its own Marionette protocol, which needs no driver program."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_PATIENCE_S = 180
_PREFERENCES = {
    "marionette.port": 0,  # any free one
    "network.dns.disabled": True,  # so that Firefox calls none of its services
    "network.proxy.type": 0,
    "network.connectivity-service.enabled": False,
    "ui.systemUsesDarkTheme": 1,
}
_KEYS = {"ArrowRight": "\ue014", "ArrowDown": "\ue015", "Enter": "\ue006"}


def _awaited(ask, what):
    deadline = time.monotonic() + _PATIENCE_S
    while not (answer := ask()):
        assert time.monotonic() < deadline, f"Firefox never had {what}"
        time.sleep(0.05)
    return answer


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.send("NewSession", timeouts={"script": _PATIENCE_S * 1000})

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox closed the connection"
            length += byte
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value", result) if isinstance(result, dict) else result

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[], sandbox=None)

    def wait_for(self, selector):
        _awaited(lambda: self.evaluate(f"!!document.querySelector({json.dumps(selector)})"), selector)

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.textContent)")

    def _element(self, selector):
        return next(iter(self.send("FindElement", using="css selector", value=selector).values()))

    def click(self, selector):
        self.send("ElementClick", id=self._element(selector))

    def type(self, selector, *keys):
        self.send("ElementSendKeys", id=self._element(selector), text="".join(_KEYS.get(key, key) for key in keys))


@contextmanager
def running_firefox(profile):
    """Its system is in dark mode."""
    lines = (f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    port_file = profile / "MarionetteActivePort"

    def port():
        assert process.poll() is None, "Firefox did not start"
        return port_file.exists() and port_file.read_text()

    try:
        address = ("127.0.0.1", int(_awaited(port, "a port")))
        with socket.create_connection(address, 2 * _PATIENCE_S) as connection, connection.makefile("rwb") as stream:
            yield Firefox(stream)
    finally:
        process.kill()  # its children end with it
        process.wait()
