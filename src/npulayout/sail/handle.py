"""Handle: an open device, and the choice of its back end."""

import os

from npulayout.core.errors import nearest
from npulayout.device import Bmlib, DeviceError, Simulator, Transfers
from npulayout.sail import arguments, errors

_DEFAULT_SIMULATOR = Simulator()
_BACKENDS = ("simulated", "bmlib")
_OFF, _ON = ("", "0", "false", "no", "off"), ("1", "true", "yes", "on")


class Handle:
    """An open device.

    `backend` is "simulated", "bmlib", a `device.Simulator` or a `device.Bmlib`. It defaults to the
    environment variable NPULAYOUT_BACKEND, and then to one simulator that the whole process shares.
    With `strict`, or NPULAYOUT_STRICT=1, a forgotten sync raises SyncError instead of warning.
    """

    def __init__(
        self, device_id: int, /, backend: str | Simulator | Bmlib | None = None, *, strict: bool | None = None
    ) -> None:
        self._id = arguments.integer(device_id, "The device id")
        self._strict = strict_by_default() if strict is None else arguments.flag(strict, "strict")
        try:
            self._backend = _resolve(backend)
            self._device = self._backend.open(self._id)
        except DeviceError as error:
            raise errors.SailDeviceError(str(error)) from None

    def get_device_id(self) -> int:
        """The id that this handle was opened with."""
        return self._id

    def get_sn(self) -> str:
        """The board's serial number, or "Error" if the query fails."""
        return self._device.serial_number() or "Error"

    def get_target(self) -> str:
        """The chip, such as "BM1684X", or "Error" if the query fails."""
        return self._device.target() or "Error"

    @property
    def transfers(self) -> Transfers:
        """The device's live counters, which all its handles share."""
        return self._device.transfers

    def __repr__(self) -> str:
        return f"<sail.Handle {self._id} on {type(self._backend).__name__}>"


def _resolve(backend: object) -> Simulator | Bmlib:
    origin = "backend"
    if backend is None:
        origin, backend = "NPULAYOUT_BACKEND", os.environ.get("NPULAYOUT_BACKEND", "").strip() or "simulated"
    if isinstance(backend, Simulator | Bmlib):
        return backend
    if not isinstance(backend, str):
        raise errors.TypeError(f"backend must be a name, a Simulator or a Bmlib, not {backend!r:.80}.")
    name = backend.strip().lower()
    if name not in _BACKENDS:
        raise DeviceError(f"{origin} is {backend!r:.80}; use simulated or bmlib.{nearest(name, _BACKENDS)}")
    return Bmlib() if name == "bmlib" else _DEFAULT_SIMULATOR


def strict_by_default() -> bool:
    text = os.environ.get("NPULAYOUT_STRICT", "").strip()
    if text.lower() not in _OFF + _ON:
        raise errors.SailDeviceError(f"NPULAYOUT_STRICT is {text!r:.80}; use 1 or 0.")
    return text.lower() in _ON
