"""Building blocks of HTML. All text is escaped, so that a user's names cannot become markup."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from engine.figures.drawing import Drawing

STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #222; background: #fff; max-width: 58rem;
  margin: 0 auto; padding: 2rem 1.25rem 4rem; overflow-wrap: anywhere }
h1 { font-size: 2rem; margin: 0 }
h1 + p { color: #555; margin-top: .2rem }
h2 { margin-top: 2.6rem; padding-bottom: .2rem; border-bottom: 1px solid #ddd }
h3 { margin: 1.8rem 0 .4rem }
nav a { margin-right: 1.1rem; white-space: nowrap }
a { color: #0b62b0 }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, auto)); gap: .6rem;
  margin: 1.5rem 0 }
dl div { background: #f3f6f9; border-radius: .4rem; padding: .6rem .7rem }
dt { color: #555; font-size: .8rem }
dd { margin: 0; font-size: 1.35rem; font-weight: 600 }
pre { background: #f3f6f9; border-radius: .4rem; padding: .8rem 1rem; white-space: pre-wrap }
figure { margin: 2rem 0; break-inside: avoid }
figcaption { font-weight: 600; margin-bottom: .3rem }
img { max-width: 100%; height: auto }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 1.3rem .25rem 0; border-bottom: 1px solid #e4e4e4; text-align: left }
th { overflow-wrap: normal; vertical-align: bottom }
.number { text-align: right }
td.number { white-space: nowrap }
@media print { nav { display: none } h2, h3 { break-after: avoid } }
"""


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def page(title: str, generator: str, body: Iterable[str]) -> bytes:
    head = (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta name="generator" content="{escape(generator)}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
        f"{tag('title', title)}\n<style>{STYLE}</style>\n</head>\n<body>"
    )
    return b"\n".join(
        part.encode("utf-8", "backslashreplace") for part in (head, *body, "</body>\n</html>\n")
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> str:
    """Make a table. The argument `texts` is the number of text columns, which come before the numbers."""

    def line(cell: str, values: Sequence[str]) -> str:
        starts = (cell if column < texts else f'{cell} class="number"' for column in range(len(values)))
        cells = (f"<{start}>{escape(value)}</{cell}>" for start, value in zip(starts, values, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    lines = "\n".join([line("th", header), *(line("td", row) for row in rows)])
    return f'<div class="table"><table>\n{lines}\n</table></div>'


def key_figures(pairs: Iterable[tuple[str, str]]) -> str:
    return (
        "<dl>" + "".join(f"<div>{tag('dt', name)}{tag('dd', value)}</div>" for name, value in pairs) + "</dl>"
    )


def bullets(texts: Iterable[str]) -> str:
    return "<ul>" + "".join(tag("li", text) for text in texts) + "</ul>"


def figure(drawing: Drawing, png: bytes, dpi: int) -> str:
    width = round(int.from_bytes(png[16:20]) * 110 / dpi)  # Bytes 16 to 19 of a PNG hold its width in pixels.
    alt = escape(f"{drawing.title}. {drawing.note}".strip())
    image = f'<img alt="{alt}" width="{width}" src="{_data_url("image/png", png)}">'
    return f"<figure>{tag('figcaption', drawing.title)}{image}</figure>"


def download(name: str, data: bytes) -> str:
    return f'<a download="{escape(name)}" href="{_data_url("application/json", data)}">{escape(name)}</a>'


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
