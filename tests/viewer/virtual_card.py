"""A virtual sound card: a PulseAudio server of our own, which PortAudio reaches by ALSA."""

import ctypes.util
import os
import shutil
import subprocess
import time
from pathlib import Path

NAME = "testarray"
# The order in which ALSA's plugin names channels; PulseAudio would mix those of another.
_FIRST = "front-left,front-right,rear-left,rear-right,front-center,lfe,side-left,side-right"


def missing():
    """What this machine lacks for it, if anything."""
    plugin = any(Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pulse.so"))
    needs = {
        "pulseaudio": shutil.which("pulseaudio"),
        "pulseaudio-utils": shutil.which("pacat"),
        "libasound2-plugins": plugin,
        "libportaudio2": ctypes.util.find_library("portaudio"),
    }
    return [package for package, found in needs.items() if not found]


class VirtualCard:
    """While it is plugged in, it records what `play` plays. `environment` leads programs to it."""

    def __init__(self, folder, channels, rate):
        self._socket, self._processes = folder / "socket", []
        names = [*_FIRST.split(","), *(f"aux{n}" for n in range(24))][:channels]
        self._format = {"format": "float32le", "rate": rate, "channels": channels}
        self._map = ",".join(names)
        server = f"unix:{self._socket}"
        (folder / "alsa.conf").write_text(
            f'pcm.{NAME} {{ type pulse server "{server}" device "card.monitor" }}\n'
            "pcm.default { type null }\n"  # without which PortAudio aborts
        )
        (folder / "client.conf").write_text("autospawn = no\n")
        self.environment = os.environ | {
            "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
            "PULSE_CLIENTCONFIG": str(folder / "client.conf"),
            "PULSE_SERVER": server,
            **dict.fromkeys(("PULSE_RUNTIME_PATH", "PULSE_STATE_PATH"), str(folder)),
            "PULSE_COOKIE": str(folder / "cookie"),
            # PortAudio also looks for a JACK server; it must find none of the machine's.
            "JACK_DEFAULT_SERVER": f"acjax-test-{os.getpid()}",
            "JACK_NO_START_SERVER": "1",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        }

    def _start(self, *command, **more):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._processes.append(subprocess.Popen(command, env=self.environment, **quiet, **more))
        return self._processes[-1]

    def plug_in(self):
        sink = " ".join(f"{name}={value}" for name, value in self._format.items())
        cookie = self.environment["PULSE_COOKIE"]
        self._socket.unlink(missing_ok=True)
        server = self._start(
            *("pulseaudio", "-n", "--daemonize=no", "--use-pid-file=no", "--exit-idle-time=-1"),
            *("--realtime=no", "--high-priority=no"),
            f"--load=module-null-sink sink_name=card {sink} channel_map={self._map} norewinds=1",
            f"--load=module-native-protocol-unix socket={self._socket} auth-cookie={cookie}",
        )
        while not self._socket.exists():
            assert server.poll() is None, "PulseAudio did not start"
            time.sleep(0.05)

    def play(self):
        """A pipe for float32 samples, which takes them as fast as they are played."""
        form = [f"--{name}={value}" for name, value in self._format.items()]
        options = "--raw", "--device=card", f"--channel-map={self._map}", "--latency-msec=200"
        return self._start("pacat", *options, *form, stdin=subprocess.PIPE, bufsize=0).stdin

    def unplug(self):
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()
