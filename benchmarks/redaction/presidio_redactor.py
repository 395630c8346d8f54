"""Redacts a JSON list of texts with Presidio, for benchmarks.redaction. It runs in Presidio's own environment."""

import json
import sys
import time

import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine

# Dates, web addresses, nationalities and organisations are not measured, so finding them must not count against it.
NOT_MEASURED = {"DATE_TIME", "URL", "NRP", "ORGANIZATION"}


def redacted(text, findings):
    characters = list(text)
    for each in findings:
        characters[each.start : each.end] = "*" * (each.end - each.start)
    return "".join(characters)


def main():
    # Its check of e-mail addresses would otherwise download the list of domain endings.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())
    analyzer = AnalyzerEngine(nlp_engine=SpacyNlpEngine([{"lang_code": "en", "model_name": sys.argv[1]}]))
    entities = [name for name in analyzer.get_supported_entities("en") if name not in NOT_MEASURED]
    texts = json.load(sys.stdin)
    analyzer.analyze("The model is loaded before the clock starts.", "en", entities)
    started = time.process_time()
    results = [redacted(text, analyzer.analyze(text, "en", entities)) for text in texts]
    json.dump([results, time.process_time() - started], sys.stdout)


if __name__ == "__main__":
    main()
