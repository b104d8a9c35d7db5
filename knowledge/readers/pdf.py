"""PDF: each page's text layer, and the values typed into its form fields."""

import io
import re

import pypdfium2
from pypdfium2 import raw

from knowledge.documents import Reading, Section
from knowledge.errors import UnreadableFile


def read_pdf(data: bytes) -> Reading:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableFile("It is protected by a password. Save a copy without one.") from error
        raise UnreadableFile("The PDF is damaged or was cut short. Export or copy it again.") from error
    notes = []
    fields: dict[int, list[str]] = {}
    if pdf.get_formtype() != raw.FORMTYPE_NONE:
        try:
            fields = _form_values(data)
        except Exception:  # pypdf is stricter than pdfium, and the pages are still worth having
            notes.append("Its form fields could not be read. Print it to a new PDF to include them.")
    sections, scanned = [], []
    for number, page in enumerate(pdf, 1):
        text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\r", "\n")
        text = re.sub("[\ufffe\x02]\n?", "", text)  # pdfium's marks for a word broken at the line's end
        if not text.strip() and any(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH])):
            scanned.append(str(number))
        sections.append(Section("\n".join([text, *fields.get(number, [])]), f"page {number}"))
    if scanned and not any(section.text.strip() for section in sections):
        raise UnreadableFile("It is a scan, with no text layer. Run OCR on it, then add it again.")
    if scanned:
        pages = ", ".join(scanned[:20]) + (f" and {len(scanned) - 20} more" if len(scanned) > 20 else "")
        notes.append(f"Pages that are only pictures were not read: {pages}. Run OCR on the file to include them.")
    return Reading(tuple(sections), tuple(notes))


def _form_values(data: bytes) -> dict[int, list[str]]:
    from pypdf import PdfReader

    values: dict[int, list[str]] = {}
    for number, page in enumerate(PdfReader(io.BytesIO(data)).pages, 1):
        for annotation in page.annotations or ():
            field = annotation.get_object()
            if "/T" not in field and "/Parent" in field:
                field = field["/Parent"]
            if "/T" in field and "/V" in field and isinstance(value := field["/V"], str) and value not in ("", "/Off"):
                line = f"{field.get('/TU') or field['/T']}: {value.removeprefix('/')}"
                if line not in values.setdefault(number, []):
                    values[number].append(line)
    return values
