"""A report as a reader meets it."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.sections, self.drawn, self.plan = html, [], [], {"": ""}, [], ""
        self._open, self._heading = None, ""
        self.feed(html)
        self.text = " ".join(self.sections.values())

    @classmethod
    def of(cls, result, folder):
        return cls(result.report(folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self._open = tag
        self.tags.append(tag)
        self.attributes += attributes

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, text):
        if self._open == "h2":
            self._heading = text
            self.sections.setdefault(text, "")
        elif self._open == "text":
            self.drawn.append(text)
        elif self._open == "pre":
            self.plan = text
        elif self._open != "style" and text.strip():
            self.sections[self._heading] += text.strip() + " "
