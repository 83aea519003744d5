"""Renders a file with GitHub's parser, and prints the tags, table cells and text that result, as JSON."""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path

import cmarkgfm


class Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.cells, self.text, self.cell_start = set(), [], "", 0

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "td":
            self.cell_start = len(self.text)

    def handle_endtag(self, tag):
        if tag == "td":
            self.cells.append(self.text[self.cell_start :])

    def handle_data(self, data):
        self.text += data

    def handle_comment(self, data):
        self.tags.add("raw HTML")


reader = Reader()
reader.feed(cmarkgfm.github_flavored_markdown_to_html(Path(sys.argv[1]).read_text()))
print(json.dumps({"tags": sorted(reader.tags), "cells": reader.cells, "text": reader.text}))
