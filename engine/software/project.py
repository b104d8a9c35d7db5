"""The project that a run's messages add up to."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from engine.message import Message
from engine.software.code import fenced
from engine.software.documents import safe_path
from engine.software.roles import WriteDesign, WriteRequirements


@dataclass(frozen=True)
class Project:
    name: str
    files: dict[str, str]

    @classmethod
    def from_history(cls, history: Sequence[Message]) -> Self:
        """The newest version of each file, with a README where no role wrote one."""
        files = {safe_path(path): text for message in history for path, text in message.files.items()}
        data = {message.cause_by: message.data for message in history}
        requirements, design = data.get(WriteRequirements.name, {}), data.get(WriteDesign.name, {})
        title = str(requirements.get("name") or "Project")
        if files and "readme.md" not in {path.casefold().split("/")[0] for path in files}:
            parts = [f"# {title}", str(requirements.get("summary") or history[0].content)]
            if isinstance(packages := design.get("dependencies"), list) and packages:
                parts.append(f"Needs: {', '.join(map(str, packages))}.")
            if command := design.get("run_command"):
                parts += ["## Run", fenced(str(command), "sh")]
            files["README.md"] = "\n\n".join(parts) + "\n"
        return cls("-".join(re.findall(r"[^\W_]+", title.lower()))[:40].strip("-") or "project", files)

    def to_zip(self) -> bytes:
        """The files, inside one folder named after the project."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, text in sorted(self.files.items()):
                archive.writestr(f"{self.name}/{path}", text)
                archive.filelist[-1].external_attr = 0o100644 << 16  # the default would unpack as owner-only
        return buffer.getvalue()

    def write_to(self, folder: Path | str) -> None:
        """Raises `FileExistsError` rather than overwrite anything."""
        for path, text in self.files.items():
            target = Path(folder, path)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("x", encoding="utf-8", newline="") as file:
                file.write(text)
