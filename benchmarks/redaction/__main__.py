"""How much personal data redaction removes from labelled texts, and how many clean texts it changes.

    python -m benchmarks.redaction [LABELLED] [--clean CLEAN] [--presidio ENV/bin/python]

LABELLED is a .txt file of templates, or a .json file: a list of {"text": …, "spans": [[KIND, VALUE], …]}, or a data
set of presidio-research as it is published. CLEAN has no personal data. It is a .txt file with a text on each line, or
a .csv file with a column `text`.

Tune the detectors on tuning.txt. unseen.txt and clean.txt, the defaults, are unseen only while nobody tunes on them.
"""

import argparse
import csv
import json
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.redaction.templates import filled, lines_of
from evalog.formats.redaction.findings import PLACEHOLDER
from evalog.formats.redaction.redactor import Redactor

KINDS = {
    "CREDIT_CARD": "Cards",
    "PHONE_NUMBER": "Phone numbers",
    "EMAIL_ADDRESS": "E-mail addresses",
    "IBAN_CODE": "IBANs",
    "NATIONAL_ID": "National ids",
    "US_SSN": "National ids",
    "US_DRIVER_LICENSE": "National ids",
    "IP_ADDRESS": "IP addresses",
    "STREET_ADDRESS": "Street addresses",
    "PERSON": "Names",
}


def read_labelled(path):
    """Returns each text with its labelled values, as (kind, value)."""
    if path.suffix == ".txt":
        return filled(path)
    if not isinstance(rows := json.loads(path.read_text()), list):
        raise SystemExit(f"{path} must hold a list of labelled texts")
    return [
        (row["text"], row["spans"])
        if "text" in row
        else (row["full_text"], [(span["entity_type"], span["entity_value"]) for span in row["spans"]])
        for row in rows
    ]


def read_clean(path):
    if path.suffix == ".txt":
        return lines_of(path)
    with path.open(newline="") as file:
        return [row["text"] for row in csv.DictReader(file)]


def words_of(text):
    return Counter(re.findall(r"\w+", PLACEHOLDER.sub(" ", text)))


def recall(labelled, redacted):
    """Counts the values of each kind, those of which no word is left, and those that are no longer intact."""
    total, whole, broken = Counter(), Counter(), Counter()
    for (text, spans), result in zip(labelled, redacted, strict=True):
        # A word of a value may also be in the rest of the text, where it may stay.
        elsewhere = words_of(text) - words_of(" ".join(value for kind, value in spans if kind in KINDS))
        left = words_of(result) - elsewhere
        for label, value in spans:
            if kind := KINDS.get(label):
                total[kind] += 1
                is_whole = not words_of(value) & left
                whole[kind] += is_whole
                broken[kind] += is_whole or value not in result
    return total, whole, broken


def with_evalog(texts):
    redactor = Redactor()
    redactor.value("The word lists are read before the clock starts, for Mary Smith.")
    started = time.process_time()
    return [redactor.value(text) for text in texts], time.process_time() - started


def with_presidio(texts, python, model):
    script = Path(__file__).with_name("presidio_redactor.py")
    # -P keeps this folder, whose modules could hide Presidio's, off the path.
    done = subprocess.run(
        [python, "-P", script, model], input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout)


def column(labelled, clean, redacted, seconds):
    total, whole, broken = recall(labelled, redacted[: len(labelled)])
    cells = {
        f"{kind} ({total[kind]})": f"{whole[kind] / total[kind]:.1%} ({broken[kind] / total[kind]:.1%})"
        for kind in dict.fromkeys(KINDS.values())
        if total[kind]
    }
    if clean:
        changed = sum(old != new for old, new in zip(clean, redacted[len(labelled) :], strict=True))
        cells[f"Clean texts changed ({len(clean)})"] = f"{changed} ({changed / len(clean):.2%})"
    return cells | {"CPU for each text": f"{seconds / len(redacted) * 1000:.2f} ms"}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("labelled", type=Path, nargs="?", default=Path(__file__).with_name("unseen.txt"))
    parser.add_argument("--clean", type=Path, default=Path(__file__).with_name("clean.txt"))
    parser.add_argument(
        "--presidio", metavar="PYTHON", help="the Python of an environment with presidio-analyzer"
    )
    parser.add_argument("--model", default="en_core_web_lg", help="the spaCy model in that environment")
    options = parser.parse_args()
    labelled, clean = read_labelled(options.labelled), read_clean(options.clean)
    texts = [text for text, _ in labelled] + clean
    columns = {"evalog": column(labelled, clean, *with_evalog(texts))}
    if options.presidio:
        columns["Presidio"] = column(labelled, clean, *with_presidio(texts, options.presidio, options.model))
    rows = [[name, *(cells[name] for cells in columns.values())] for name in columns["evalog"]]
    print_table(["Removed whole (or in part)", *columns], rows)


if __name__ == "__main__":
    main()
