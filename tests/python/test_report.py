import json
from html.parser import HTMLParser
from pathlib import Path

import hone
from support import DENSE, PRODUCT, cli, finished

MARKUP = "</script><img src=x onerror=alert(1)>\"'&"


class Page(HTMLParser):
    def __init__(self, path: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict[str, str | None]]] = []
        self.text = ""
        self.trials: list[list[object]] = []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data: str) -> None:
        if self.tags and self.tags[-1][1].get("id") == "trials" and data.strip():
            self.trials = json.loads(data)
        else:
            self.text += data


def test_a_report_has_every_figure_and_needs_no_other_file() -> None:
    status, trials = finished([PRODUCT, DENSE], trials=30, task_scheduler="round-robin")
    cli("stop")
    assert cli("report", status["job"], "-o", "report.html") == {"files": ["report.html"]}
    page = Page("report.html")
    assert len([tag for tag, _ in page.tags if tag == "svg"]) == 2 * 3 + 3
    places = {f"#{fields['id']}" for tag, fields in page.tags if tag == "h2" and "id" in fields}
    assert {fields.get("src") or fields.get("href") for _, fields in page.tags} == {None, "data:,", *places}
    assert [row[8] for row in page.trials] == [trial["program"] for trial in trials]
    assert hone.Client().show(DENSE) in page.text
    assert "nan" not in Path("report.html").read_text().split("<h1>")[1].split("<script")[0].lower()
    assert "no job 9" in cli("report", 9, "-o", "report.html", status=2)["error"]


def test_names_and_messages_stay_text() -> None:
    class Rude(hone.Runner):
        name = MARKUP

        def run(self, *_: object) -> list[float]:
            raise hone.TrialError(MARKUP)

    job = hone.submit(PRODUCT, plugins=[Rude()], trials=2)
    list(job.progress())
    job.report("report.html")
    page = Page("report.html")
    assert [tag for tag, _ in page.tags if tag in ("img", "script")] == ["script", "script"]
    assert (page.trials[0][7], page.trials[0][9]) == (MARKUP, MARKUP)
    assert f"plug-in {MARKUP}" in page.text
