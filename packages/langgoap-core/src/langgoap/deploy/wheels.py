"""Our installed packages, packed into wheels again.

The `langgoap` on PyPI is another project, so a deployment must never ask an index for ours.
These wheels need no network and no build tools, and hold exactly the code that is running.
"""

from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import distribution
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from langgoap.model.errors import DefinitionError

_WHEEL = b"Wheel-Version: 1.0\nGenerator: langgoap\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel(name: str, package: str) -> tuple[str, bytes]:
    """The file name and the content of a wheel for the distribution `name`."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise DefinitionError(f"A deployment needs the {name} package, which is not installed.")
    folder, installed = Path(spec.origin).parent, distribution(name)
    stem = f"{name.replace('-', '_')}-{installed.version}"
    files = {
        path.relative_to(folder.parent).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.suffix != ".pyc"
    }
    for part in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        if text := installed.read_text(part):
            files[f"{stem}.dist-info/{part}"] = text.encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL
    rows = [f"{path},sha256={_digest(content)},{len(content)}\n" for path, content in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "".join([*rows, f"{stem}.dist-info/RECORD,,\n"]).encode()
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(ZipInfo(path), content, ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", buffer.getvalue()


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=")
