"""Small files made by other libraries than the ones that read them."""

import io

import docx as python_docx
import pptx as python_pptx
from fpdf import FPDF


def pdf(*pages, password=None):
    document = FPDF()
    document.set_font("helvetica")
    if password:
        document.set_encryption(owner_password=password, user_password=password)
    for text in pages:
        document.add_page()
        document.multi_cell(0, text=text) if text else document.rect(10, 10, 50, 50)
    return bytes(document.output())


def docx(sections):
    document = python_docx.Document()
    for heading, text in sections.items():
        if heading:
            document.add_heading(heading)
        document.add_paragraph(text)
    return _saved(document)


def pptx(*slides):
    deck = python_pptx.Presentation()
    for title, text, notes in slides:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, text
        if notes:
            slide.notes_slide.notes_text_frame.text = notes
    return _saved(deck)


def _saved(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()
