"""OCRBench's rule (Liu et al., 2024): a reply is right if it contains any of the known answers."""

import json

KIND = "ocr"
FORMULA = "ocr-formula"
_FORMULAS = "HME100k"  # its handwritten formulas, in which case counts and spaces do not


def rule_for(dataset: object) -> str:
    """Return the rule that grades a row from this one of OCRBench's data sets."""
    return FORMULA if dataset == _FORMULAS else KIND


def expected(answers: list[str]) -> str:
    """Pack the known answers into the one text that a question holds."""
    return json.dumps(answers, ensure_ascii=False)


def is_right(rule: str, reply: str, known: str) -> bool:
    """Say whether a reply contains any of the answers that `expected` packed into `known`."""

    def plain(text: str) -> str:
        text = text.strip().replace("\n", " ")
        if rule == FORMULA:
            return text.replace(" ", "")
        return text.lower()

    return any(plain(answer) in plain(reply) for answer in json.loads(known))
